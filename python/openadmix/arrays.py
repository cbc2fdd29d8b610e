"""The array types that pass between modules."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Labels = NDArray[np.int32]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Counts = NDArray[np.uint32]


def floats(values: ArrayLike) -> Floats:
    """The form that the kernels take. An array that has it already is not copied."""
    return np.ascontiguousarray(values, dtype=np.float32)


def spread(length: int, count: int) -> Indices:
    """Up to `count` evenly spaced indices below `length`."""
    count = min(count, length)
    return np.arange(count, dtype=np.int64) * length // max(count, 1)
