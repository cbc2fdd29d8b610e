"""V = ηK + (1 − η)I for a kinship that is never formed, as far as the columns of a fit can see it.

One run of the Lanczos method for a column x gives x'V⁻¹z for every earlier column z, at every η. Those products are
kept as polynomials in the log-odds of η. A vector is then a list of coefficients, one for each column.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy.special import expit, logit

from openadmix.arrays import Doubles, Floats, floats
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.mixed.covariance import LEAST_ETA, MOST_ETA, Covariance, FitResiduals
from openadmix.association.mixed.krylov import Krylov, Ritz
from openadmix.association.mixed.solvers import PROBE_TOLERANCE
from openadmix.association.mixed.space import Space
from openadmix.compute.blas import Reals, times

MOST_COLUMNS = 4096
# Over the widest range of η these reproduce V⁻¹ to five digits.
TERMS = 16
# Selected features take variance from the random effect, so η seldom rises. It may by this much, in log-odds.
HEADROOM, LEAST_TOP = 1.0, 0.2
# Residuals. A product of two columns is wrong by the square of the first, and a slope by the second, in its own SDs.
COLUMN_TOLERANCE, SLOPE_TOLERANCE = 1.5e-2, 1e-2
# Outweighs what those errors could take from the difference of two linked SNPs.
RIDGE = 2e-4


class Interpolated(Covariance):
    is_growing = True

    def __init__(self, kinship: Kinship, roots: Doubles, ratio: float, seed: int | None) -> None:
        """`ratio` is that of the null model, for this kinship as it is."""
        self.scale, self.width, self._roots = float(np.mean(kinship.diagonal() * roots**2)), MOST_COLUMNS, roots
        space, self._ratio = Space(roots, np.zeros((0, len(roots)))), max(ratio * self.scale, LEAST_TOP)
        self._krylov = Krylov(space.kinship(Kinship.mixture([(1 / self.scale, kinship)])), space, 1.0, seed)
        self._spectrum = self._krylov.spectrum(self._converged(self._krylov.probes, lambda _: None, PROBE_TOLERANCE))
        highest = MOST_ETA / (1 - min(self._spectrum.nodes.min(), 0))
        self.most_eta = min(float(expit(np.log(self._ratio) + HEADROOM)), highest)
        self._domain = logit([LEAST_ETA, self.most_eta])
        self._columns: list[Floats] = []
        self._apart = np.zeros((0, len(self._krylov.values)))
        self._terms = np.zeros((TERMS, 0, 0))

    def rotate(self, rows: Reals) -> Reals:
        """Takes them as new columns."""
        old, new = len(self._apart), len(self._apart) + len(rows)
        self._columns.append(scaled := floats(rows * self._roots))
        self._apart = np.vstack([self._apart, times(scaled, self._krylov.vectors.T)])
        crossed: list[Reals] = []

        def cross(basis: Floats) -> None:
            crossed.append(np.hstack([times(basis, columns.T) for columns in self._columns]))

        # The first are the trait and the covariates, which the likelihood itself is made of.
        found = self._converged(scaled, cross, COLUMN_TOLERANCE if old else COLUMN_TOLERANCE / 5)
        points = chebyshev.chebpts1(TERMS)
        etas = expit(np.interp(points, (-1, 1), self._domain))[:, None]
        mixtures = np.array([ritz.start / (etas * ritz.values + 1 - etas) @ ritz.vectors.T for ritz in found])
        products = (mixtures @ np.stack(crossed, axis=1)).swapaxes(0, 1)
        products += self._apart[old:] / (etas * self._krylov.values + 1 - etas)[:, None] @ self._apart.T
        products[:, :, old:] = (products[:, :, old:] + products[:, :, old:].mT) / 2
        products[:, np.arange(len(rows)), np.arange(old, new)] *= 1 + RIDGE * bool(old)
        terms = np.tensordot(np.linalg.inv(chebyshev.chebvander(points, TERMS - 1)), products, 1)
        self._terms = np.pad(self._terms, ((0, 0), (0, len(rows)), (0, len(rows))))
        self._terms[:, old:], self._terms[:, :, old:] = terms, terms.mT
        return np.eye(len(rows), self.width, old, rows.dtype)

    def factor(self, eta: float) -> tuple[float, Callable[[Reals], Reals]]:
        """The function gives each row's products with all the columns, through V⁻¹."""
        place = np.interp(logit(eta), self._domain, (-1, 1))
        products = np.tensordot(chebyshev.chebvander(place, TERMS - 1)[0], self._terms, 1)

        def solve(rows: Reals) -> Reals:
            solved = np.zeros_like(rows)
            solved[:, : len(products)] = times(rows[:, : len(products)].astype(np.float64), products)
            return solved

        return self.logdet(eta), solve

    def logdet(self, eta: float) -> float:
        return float(np.log(eta * self._spectrum.nodes + 1 - eta) @ self._spectrum.weights)

    def derivatives(self, residuals: FitResiduals, solve: Callable[[Reals], Reals]) -> tuple[float, float]:
        own = residuals.values[: len(self._apart)]
        curve = Chebyshev(times(self._terms.reshape(-1, len(own)), own).reshape(TERMS, -1) @ own, self._domain)
        return float(curve.deriv()(logit(residuals.eta))), float(curve.deriv(2)(logit(residuals.eta)))

    def by_sample(self, residuals: Sequence[FitResiduals]) -> Doubles:
        mixtures, etas = floats([part.values for part in residuals]), np.array([part.eta for part in residuals])
        starts = np.cumsum([0, *map(len, self._columns)])
        parts = zip(starts, self._columns, strict=False)
        rows = np.sum([times(floats(mixtures[:, start : start + len(own)]), own) for start, own in parts], axis=0)
        return np.asarray(
            self._krylov.solve(rows, etas / (1 - etas), SLOPE_TOLERANCE) * self._roots / (1 - etas[:, None])
        )

    def _converged(self, rows: Floats, visit: Callable[[Floats], None], tolerance: float) -> list[Ritz]:
        for basis, found in self._krylov.lanczos(rows):
            visit(basis)
            if max(ritz.error(self._ratio) for ritz in found) < tolerance:
                break
        return found
