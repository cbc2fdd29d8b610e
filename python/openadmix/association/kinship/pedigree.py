"""Relatives as a sparse matrix, and the families that they form."""

import heapq
from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse

from openadmix import runtime
from openadmix.arrays import Doubles, Flags, Indices
from openadmix.compute.relatives import DEGREES

# Each family is diagonalised, and then held dense.
LARGEST_FAMILY = 1000


def relatives_matrix(size: int, pairs: Indices, values: Doubles, diagonal: Doubles | None = None) -> Any:
    upper = scipy.sparse.coo_array((values, tuple(pairs.T)), (size, size))
    return scipy.sparse.csr_array(
        upper + upper.T + scipy.sparse.diags_array(np.ones(size) if diagonal is None else diagonal)
    )


def families_of(relatives: Any) -> Indices:
    """A number for each sample, shared by all whom any chain of relatives links."""
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(relatives, directed=False)[1], np.int64)


def _is_one_pedigree(relatives: Any) -> bool:
    """As in a breed, a cross or an isolate, where relatives do not fall into small families."""
    return bool(np.bincount(families_of(relatives)).max() > LARGEST_FAMILY)


def closest(relatives: Any) -> Any:
    """Without the most distant degrees, as far as is needed to break one large pedigree into families."""
    entries, kept = relatives.tocoo(), relatives
    for least in (*DEGREES[-2::-1], np.inf):
        if not _is_one_pedigree(kept):
            break
        near = (entries.data > 2 * least) | (entries.row == entries.col)
        kept = scipy.sparse.csr_array((entries.data[near], (entries.row[near], entries.col[near])), entries.shape)
    if kept is not relatives:
        runtime.note(
            f"The relatives form one large pedigree, so only the closest "
            f"{(kept.nnz - kept.shape[0]) // 2:,} pairs "
            f"are kept. "
            "A dense kinship suits such a population better."
        )
    return kept


def unrelated_set(pairs: Indices, calls: Indices) -> Flags:
    """Keeps whoever has the fewest relatives left, or among equals the most calls, and drops those relatives."""
    relatives: dict[int, set[int]] = defaultdict(set)
    for first, second in pairs.tolist():
        relatives[first].add(second)
        relatives[second].add(first)
    kept, queue = np.ones(len(calls), bool), sorted((len(own), -calls[i], i) for i, own in relatives.items())
    while queue:
        for dropped in relatives.pop(heapq.heappop(queue)[2], set()):
            kept[dropped] = False
            for other in relatives.pop(dropped, set()) & relatives.keys():
                relatives[other].discard(dropped)
                heapq.heappush(queue, (len(relatives[other]), -calls[other], other))
    return kept
