"""The kernels: compiled when first needed, and called with the types that their source declares."""

import re
import struct
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openadmix import _core
from openadmix.compute.gpu.arrays import CardArray
from openadmix.compute.gpu.card import card
from openadmix.compute.gpu.nvrtc import machine_code

THREADS = 128
# Those of one call of a product. Eight fill two loads of 16 bytes.
PRODUCT_COLUMNS = 8
# Enough to keep each multiprocessor full, and the last wave of blocks a small part of the whole.
BLOCKS_PER_PROCESSOR = 24

ELEMENT_TYPES = {
    "float": np.float32,
    "double": np.float64,
    "int": np.int32,
    "unsigned": np.uint32,
    "Word": np.uint32,
    "Byte": np.uint8,
}
NUMBER_FORMATS = {"int": "<i", "Index": "<q", "float": "<f", "bool": "<?"}

type Argument = CardArray | float | None


def strip(k: int) -> int:
    """The side of the largest square of a Hessian that fits in a thread's registers, beside its row."""
    return k if k <= 16 else 10 if k <= 20 else 12 if k <= 24 else 8


def tile(k: int) -> int:
    """The rows that pass through shared memory at once. They must fit in its 48 kB."""
    return THREADS if k <= 64 else 32


def parts_to_fill_card(rows: int, length: int, blocks_per_row: int = 1) -> int:
    """Into how many parts to split each row's sum of `length` pieces, so that few rows still keep the card busy."""
    blocks = max(1, -(-rows // THREADS) * blocks_per_row)
    return max(1, min(length, -(-BLOCKS_PER_PROCESSOR * card().processors // blocks)))


class Program(NamedTuple):
    source: str
    options: list[str]


def program(k: int | None, capability: int) -> Program:
    """The sweep's kernels are compiled for one K, so that a thread's sums are in registers. None is for the rest."""
    names, sizes = ["common", "rows", "calls"], {"PRODUCT_COLUMNS": PRODUCT_COLUMNS}
    if k is not None:
        names, sizes = ["common", "sums", "qp", "steps"], {"K": k, "STRIP": strip(k), "TILE": tile(k)}
    source = "".join((Path(__file__).with_name("kernels") / f"{name}.cu").read_text() for name in names)
    constants = sorted({**_core.kernel_constants(), **sizes, "THREADS": THREADS}.items())
    options = [f"--gpu-architecture=sm_{capability}", "--std=c++17", "--ftz=true"]
    return Program(source, options + [f"-D{name}={value}" for name, value in constants])


class Kernels:
    def __init__(self, program: Program) -> None:
        self._module = card().load(machine_code(*program))
        self._parameters = {
            name: re.findall(r"(\w+)(\*?) \w+(?:,|$)", parameters)
            for name, parameters in re.findall(r"^KERNEL (\w+)\((.*?)\)", program.source, re.MULTILINE | re.DOTALL)
        }

    def launch(self, kernel: str, grid: int | tuple[int, int, int], *arguments: Argument) -> None:
        """The grid's first side is in threads, and the others are in blocks. None is a null pointer."""
        threads, y, z = grid if isinstance(grid, tuple) else (grid, 1, 1)
        pairs = zip(self._parameters[kernel], arguments, strict=True)
        words = [(_address if pointer else _number)(kind, argument) for (kind, pointer), argument in pairs]
        if threads and y and z:
            self._module.launch(kernel, (-(-threads // THREADS), y, z), THREADS, words)


def _address(kind: str, array: Argument) -> int:
    if array is None:
        return 0
    if not isinstance(array, CardArray) or array.dtype != ELEMENT_TYPES[kind]:
        raise TypeError(f"{array} is no array of {kind}")
    return array.address


def _number(kind: str, number: Argument) -> int:
    return int.from_bytes(struct.pack(NUMBER_FORMATS[kind], number), "little")


@cache
def _loaded(k: int | None) -> Kernels:
    return Kernels(program(k, card().capability))


_loading: dict[int | None, threading.Lock] = {}


def kernels(k: int | None = None) -> Kernels:
    """Threads that want the same ones wait for one compilation."""
    with _loading.setdefault(k, threading.Lock()):
        return _loaded(k)
