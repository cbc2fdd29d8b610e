"""Restricted maximum likelihood, for the ratio of each random effect's variance to that of the noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles, floats
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.mixed.krylov import Krylov, Quadrature
from openadmix.association.mixed.responses import MOST_SHARE
from openadmix.association.mixed.solvers import PROBE_TOLERANCE, TOLERANCE, Solver
from openadmix.association.mixed.space import Space

LEAST_JUDGED = 0.25
GRID, REFINEMENTS = 33, 4


class Slopes(NamedTuple):
    """Of the log-likelihood in the ratios, with the noise's variance at its best."""

    gradient: Doubles
    information: Doubles
    """The average of the observed and the expected (Gilmour et al. 1995)."""

    def step(self, ratios: Doubles) -> Doubles:
        """Newton's, as far as no ratio falls below 0."""
        step, is_free = -ratios, (ratios > 0) | (self.gradient > 0)
        while is_free.any():
            pull = self.gradient[is_free] + self.information[np.ix_(is_free, ~is_free)] @ ratios[~is_free]
            step = -ratios
            step[is_free] = np.linalg.pinv(self.information[np.ix_(is_free, is_free)], 1e-9, True) @ pull
            if (ratios + step >= 0).all():
                return step
            is_free[(ratios + step).argmin()] = False
        return -ratios


def slopes_at(solver: Solver, space: Space, parts: Sequence[Kinship], values: Doubles, solved: Doubles) -> Slopes:
    """`solved` is the solver's answer for the `values`, which are in the space."""
    noise = float(values @ solved) / space.freedom
    pushed = np.vstack([space.kinship(part)(solved[None]) for part in parts])
    gains = pushed @ solved
    information = pushed @ solver.solve(pushed).T - np.outer(gains, gains) / (values @ solved)
    return Slopes((gains / noise - solver.traces(parts)) / 2, (information + information.T) / (4 * noise))


def best_ratio(krylov: Krylov, values: Doubles) -> tuple[float, Quadrature]:
    """For one kinship: the ratio, and the kinship's spectrum.

    One run of the Lanczos method gives the likelihood at every ratio.
    """
    own = Quadrature(krylov.values, (krylov.vectors @ values) ** 2)
    for _, (ritz, *probes) in krylov.lanczos(np.vstack([floats(values), krylov.probes])):
        spectrum = krylov.spectrum(probes)
        squares = Quadrature(np.append(own.nodes, ritz.values), np.append(own.weights, ritz.start**2))
        ratio = _search(spectrum, squares, krylov.scale)
        # The errors of a quadratic form are the squares of a solution's. A small ratio must not end the search early.
        judged = max(ratio, LEAST_JUDGED / krylov.scale)
        if ritz.error(judged) < np.sqrt(TOLERANCE * PROBE_TOLERANCE) and probes[0].error(judged) < PROBE_TOLERANCE:
            break
    return ratio, spectrum


def information_in(spectrum: Quadrature, ratio: float) -> float:
    """What is expected about the ratio of one kinship."""
    shares = spectrum.nodes / (1 + ratio * spectrum.nodes)
    return float(spectrum.weights @ (shares - np.average(shares, weights=spectrum.weights)) ** 2 / 2)


def _search(spectrum: Quadrature, squares: Quadrature, scale: float) -> float:
    """On ever finer grids of the random effect's share, the first of which covers its whole range."""
    least = min(spectrum.nodes.min(), squares.nodes.min()) / scale
    low, high = 0.0, MOST_SHARE / (1 - min(least, 0))
    for _ in range(REFINEMENTS):
        shares = np.linspace(low, high, GRID)
        ratios = (shares / (1 - shares) / scale)[:, None]
        square = (1 / (1 + ratios * squares.nodes)) @ squares.weights
        misfit = spectrum.weights.sum() * np.log(square)
        best = int((np.log1p(ratios * spectrum.nodes) @ spectrum.weights + misfit).argmin())
        low, high = shares[max(best - 1, 0)], shares[min(best + 1, GRID - 1)]
    return float(ratios[best, 0])
