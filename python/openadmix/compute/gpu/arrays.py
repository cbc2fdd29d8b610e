"""Arrays in the card's memory."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from openadmix import _core
from openadmix.compute.gpu.card import card


@dataclass(frozen=True, eq=False, slots=True)
class CardArray:
    """In C order. Its memory is freed after the last kernel that was given it."""

    memory: _core.CardMemory
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0

    @classmethod
    def empty(cls, *shape: int, dtype: DTypeLike = np.float32) -> Self:
        return cls(card().allocate(math.prod(shape) * np.dtype(dtype).itemsize), shape, np.dtype(dtype))

    @classmethod
    def zeros(cls, *shape: int, dtype: DTypeLike = np.float32) -> Self:
        array = cls.empty(*shape, dtype=dtype)
        array.memory.clear()
        return array

    @classmethod
    def of(cls, values: NDArray[Any], dtype: DTypeLike = np.float32) -> Self:
        array = cls.empty(*values.shape, dtype=dtype)
        array.memory.write(np.ascontiguousarray(values, dtype).reshape(-1).view(np.uint8))
        return array

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Self:
        """A run of rows, to give to a kernel."""
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        shape = rows.stop - rows.start, *self.shape[1:]
        return replace(self, shape=shape, offset=self.offset + rows.start * row_bytes)

    @property
    def address(self) -> int:
        return self.memory.address + self.offset

    def fetch(self) -> NDArray[Any]:
        values = np.empty(self.shape, self.dtype)
        self.memory.read(values.reshape(-1).view(np.uint8))
        return values


def rows_of(array: CardArray | None, rows: slice) -> CardArray | None:
    return None if array is None else array[rows]
