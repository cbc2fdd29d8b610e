"""The array types that pass between modules."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Labels = NDArray[np.int32]
type Flags = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]
type Counts = NDArray[np.uint32]


def floats(values: ArrayLike) -> Floats:
    """The form that the kernels take. An array that has it already is not copied."""
    return np.require(np.asarray(values), np.float32, ["C", "A"])


def spread(length: int, count: int, offset: float = 0.0) -> Indices:
    """Up to `count` evenly spaced indices below `length`, the first of them `offset` of a space from 0."""
    count = min(count, length)
    return (np.arange(count, dtype=np.int64) * length + int(offset * length)) // max(count, 1)


def triangle_places(k: int) -> Indices:
    """K × K: where each entry of a symmetric matrix lies in its upper triangle, by rows."""
    places = np.zeros((k, k), np.int64)
    places[np.triu_indices(k)] = np.arange(k * (k + 1) // 2)
    return np.maximum(places, places.T)


def contrasts(k: int) -> Doubles:
    """K × (K − 1): orthonormal columns that each add up to 0."""
    return np.linalg.qr(np.ones((k, 1)), mode="complete")[0][:, 1:]
