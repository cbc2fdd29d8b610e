"""Moves and sums of arrays of rows on the card. Sums are in f64, and in an order that the shapes alone decide."""

import math

import numpy as np

from openadmix.arrays import Floats
from openadmix.compute.gpu.arrays import CardArray
from openadmix.compute.gpu.launching import kernels

# A thread adds this many terms in each round of a sum, so that three rounds take a quarter of a million.
TERMS_PER_THREAD = 64
# Enough to fill any card, with 4 MB of sums between them.
MOST_THREADS = 1 << 19


def extrapolated(
    rows: CardArray, previous: CardArray, factor: float, fixed: CardArray | None, *, simplex: bool
) -> CardArray:
    if rows is previous:
        return rows
    moved, (count, k) = CardArray.empty(*rows.shape), rows.shape
    kernels().launch("extrapolate", count, rows, previous, fixed, moved, count, k, factor, simplex)
    return moved


def rebased(p: CardArray, multipliers: CardArray, basis: Floats) -> CardArray:
    moved, (count, k) = CardArray.empty(*p.shape), p.shape
    kernels().launch("rebase", count * k, p, multipliers, CardArray.of(basis), moved, count, k)
    return moved


def spread_rows(rows: CardArray, most: int, step: int = 1) -> Floats:
    """Fetches the rows that `spread` would choose among every `step`-th one."""
    length, width = -(-len(rows) // step), rows.shape[1]
    taken = CardArray.empty(min(most, length), width)
    kernels().launch("take_rows", len(taken) * width, rows, taken, len(taken), length, step, width)
    return taken.fetch()


def added(rows: CardArray) -> CardArray:
    """The sum over the first axis, which keeps the length 1."""
    width = math.prod(rows.shape[1:])
    while len(rows) != 1:
        sums = _parts(len(rows), *rows.shape[1:])
        kernels().launch("add_rows", len(sums) * width, rows, sums, len(rows), width, len(sums))
        rows = sums
    return rows


def total(values: CardArray) -> float:
    return float(added(values).fetch().item())


def outer_sum(left: CardArray, right: CardArray, weights: CardArray | None = None) -> CardArray:
    """left' × diag(weights) × right, after an axis of length 1."""
    sums = _parts(len(left), left.shape[1], right.shape[1])
    threads = math.prod(sums.shape)
    kernels().launch("add_outer_products", threads, left, right, weights, sums, len(left), *sums.shape[1:], len(sums))
    return added(sums)


def alignment(here: CardArray, first: CardArray, second: CardArray) -> float:
    """The inner product of the moves from `first` and from `second` to `here`."""
    sums = _parts(count := math.prod(here.shape))
    kernels().launch("add_products_of_moves", len(sums), here, first, second, sums, count, len(sums))
    return total(sums)


def _parts(count: int, *shape: int) -> CardArray:
    parts = min(-(-count // TERMS_PER_THREAD), MOST_THREADS // max(1, math.prod(shape)))
    return CardArray.empty(max(1, parts), *shape, dtype=np.float64)
