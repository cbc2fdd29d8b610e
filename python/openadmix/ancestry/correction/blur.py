"""The density t^(α − 1) of a proportion under a Dirichlet prior, seen through noise of unit size."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles

# The table covers this range of what is seen, in these steps. Above it the noise no longer matters.
LOWEST, HIGHEST, STEP = -12.0, 12.0, 0.1
SEEN = np.linspace(LOWEST, HIGHEST, round((HIGHEST - LOWEST) / STEP) + 1)
# The edges of the bins of the true value. They are finest near 0, where the density may be unbounded.
EDGES = np.r_[0, 0.01, 0.04, np.arange(0.1, 2 * HIGHEST, 0.15)]


def log_noise(u: Doubles, tails: float) -> Doubles:
    """The log density of Student's t with so many degrees of freedom, scaled to a variance of 1."""
    scale = math.lgamma((tails + 1) / 2) - math.lgamma(tails / 2) - math.log((tails - 2) * math.pi) / 2
    return np.asarray(scale - (tails + 1) / 2 * np.log1p(u * u / (tails - 2)))


@cache
def _kernel(tails: float) -> Doubles:
    return np.exp(log_noise(SEEN[:, None] - (EDGES[1:] + EDGES[:-1]) / 2, tails))


def _table(alpha: float, tails: float) -> Doubles:
    return np.asarray(np.log(_kernel(tails) @ np.diff(EDGES**alpha) / alpha))


class Blurred(NamedTuple):
    """Where some values lie in the table, so that it can be read for any α."""

    cells: np.ndarray[tuple[int, ...], np.dtype[np.intp]]
    offsets: Doubles
    """From the cell's start, in steps. Below the table it carries on in a straight line."""
    above: Doubles
    """Each value over `HIGHEST`, or 1 if that is more."""
    tails: float

    @classmethod
    def at(cls, u: Doubles, tails: float) -> Blurred:
        places = (np.minimum(u, HIGHEST) - LOWEST) / STEP
        cells = places.clip(0, len(SEEN) - 2).astype(np.intp)
        return cls(cells, places - cells, np.maximum(u / HIGHEST, 1), tails)

    def log_density(self, alpha: float) -> Doubles:
        table = _table(alpha, self.tails)
        return np.asarray(
            table[self.cells] + self.offsets * np.diff(table)[self.cells] + (alpha - 1) * np.log(self.above)
        )

    def slope(self, alpha: float) -> Doubles:
        """Of the log density."""
        inside = np.diff(_table(alpha, self.tails))[self.cells] / STEP
        return np.asarray(np.where(self.above > 1, (alpha - 1) / (self.above * HIGHEST), inside))


def log_volumes(k: int, alpha: float) -> Doubles:
    """The integral of the density over a face with 1, 2 and up to K populations."""
    return np.array([size * math.lgamma(alpha) - math.lgamma(size * alpha) for size in range(1, k + 1)])


def log_faces(k: int) -> Doubles:
    """The number of faces with 1, 2 and up to K populations."""
    return np.array([math.log(math.comb(k, size)) for size in range(1, k + 1)])
