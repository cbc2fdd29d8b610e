"""Work on each sample's K × K matrix, a few samples at a time on every thread."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from openadmix import runtime

# The entries of the widest argument in one chunk, so that NumPy's temporaries stay in cache.
CHUNK_ENTRIES = 1 << 16


def by_chunks(work: Callable[..., tuple[NDArray[Any], ...]], *arrays: NDArray[Any]) -> list[NDArray[Any]]:
    """The arguments and the results have a row for each sample."""
    rows = max(1, CHUNK_ENTRIES // max(int(np.prod(array.shape[1:])) for array in arrays))

    def chunk(start: int) -> tuple[NDArray[Any], ...]:
        return work(*(array[start : start + rows] for array in arrays))

    results = runtime.in_parallel(chunk, range(0, max(len(arrays[0]), 1), rows))
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]
