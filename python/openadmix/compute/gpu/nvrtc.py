"""Compiling CUDA C with NVRTC, and keeping the result on disk."""

import ctypes
import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from openadmix.errors import DeviceError

# In the wheels from PyPI. What NVRTC 12 compiles runs on more cards and drivers, so it comes first.
WHEEL_LIBRARIES = ("cuda_nvrtc/lib/libnvrtc.so.12", "cuda_nvrtc/bin/nvrtc64_120_0.dll", "cu13/lib/libnvrtc.so.13")
TOOLKIT_LIBRARIES = ("libnvrtc.so.12", "libnvrtc.so.13", "nvrtc64_120_0.dll", "nvrtc64_130_0.dll")


class Compiled(NamedTuple):
    code: bytes
    """Machine code. PTX would not do, since a driver rejects that of a toolchain newer than itself."""
    log: str


def library_path() -> str:
    """The one that OPENADMIX_NVRTC names, or else a wheel's, since a system's toolkit may be older than its card."""
    if given := os.environ.get("OPENADMIX_NVRTC"):
        return given
    package = find_spec("nvidia")
    for name in WHEEL_LIBRARIES:
        for folder in package.submodule_search_locations or () if package else ():
            if (path := Path(folder, name)).is_file():
                return str(path)
    for name in TOOLKIT_LIBRARIES:
        with suppress(DeviceError):
            _library(name)
            return name
    raise DeviceError("NVRTC, which compiles the kernels, was not found. Install openadmix with the extra [cuda].")


@cache
def _library(path: str) -> ctypes.CDLL:
    try:
        # NVRTC asks for its builtins by name, which finds a wheel's only once they are loaded.
        for builtins in Path(path).parent.glob("*nvrtc-builtins*") if Path(path).is_absolute() else ():
            if not {".alt", ".a"} & set(builtins.suffixes):
                ctypes.CDLL(builtins)
        return ctypes.CDLL(path)
    except OSError as error:
        raise DeviceError(f"NVRTC cannot be loaded: {error}. Check OPENADMIX_NVRTC, or reinstall it.") from None


def compile_source(source: str, options: Sequence[str]) -> Compiled:
    nvrtc, program = _library(library_path()), ctypes.c_void_p()

    def output(name: str) -> bytes:
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{name}Size"](program, ctypes.byref(size))
        nvrtc[f"nvrtcGet{name}"](program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.raw

    words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None)
    try:
        status = status or nvrtc.nvrtcCompileProgram(program, len(options), words)
        log = output("ProgramLog").decode(errors="replace").strip("\0\n")
        if status:
            raise DeviceError(f"NVRTC cannot compile for this GPU. A newer one may. It gives error {status}: {log}")
        return Compiled(output("CUBIN"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def machine_code(source: str, options: Sequence[str]) -> bytes:
    """From the cache if it is there. A cache that is damaged, or cannot be written, costs only time."""
    key = hashlib.sha256("\0".join([library_path(), source, *options]).encode()).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "openadmix")
    path = folder / f"{key}.kernels"
    with suppress(OSError):
        digest, _, code = path.read_bytes().partition(b"\n")
        if digest == _digest(code):
            return code
    code = compile_source(source, options).code
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        # Jobs that start together must each see a whole file or none.
        with tempfile.NamedTemporaryFile(dir=folder, delete_on_close=False) as file:
            file.write(_digest(code) + b"\n" + code)
            file.close()
            os.replace(file.name, path)
    return code


def _digest(code: bytes) -> bytes:
    return hashlib.sha256(code).hexdigest().encode()
