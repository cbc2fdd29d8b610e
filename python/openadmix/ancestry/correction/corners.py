"""Step 3: where the corners of the simplex lie. The genotypes cannot tell Q from QA, but who is unmixed can."""

import math
from typing import NamedTuple

import numpy as np

from openadmix import _core
from openadmix.ancestry.correction.blur import Blurred, log_faces, log_noise, log_volumes
from openadmix.ancestry.correction.coordinates import Coordinates
from openadmix.arrays import Doubles, Floats, contrasts, spread

# Corners have K² numbers, for which this many evenly spaced samples are enough.
SAMPLES = 3000
# Real groups scatter about a face with heavier tails than the normal: those of Student's t with this many degrees.
TAILS = 12
# The standard deviation of the prior on each entry of the change of basis.
CHANGE_SD = 0.1
# Three things are fitted beside the basis, each between limits, outside which the objective has no maximum: each
# face's scatter beyond the noise, the log odds that a proportion is 0, and the Dirichlet parameter of the rest.
LOWS, HIGHS = np.array([0.0, -5.0, 0.3]), np.array([0.08, 5.0, 1.0])
# Each is a logistic curve of a number with a normal prior, of this mean and standard deviation.
SHAPE_MEANS, SHAPE_SDS = np.array([-3.0, 0.0, 1.0]), np.array([1.5, 1.0, 1.5])
# The search for the corners ends after so many steps, or at so small a gain of log posterior.
EVALUATIONS, LEAST_GAIN = 200, 1e-3
# The step of the difference that gives the slope by α.
NUDGE = 1e-4


def from_references(references: Coordinates, known: Floats) -> Doubles:
    """The basis in which samples of known ancestry have, on average, that ancestry."""
    weighted = known.T / np.maximum(total := references.variances.sum(axis=1), np.median(total))
    return np.asarray(np.linalg.lstsq(weighted @ references.z, weighted @ known)[0])


class Faces(NamedTuple):
    basis: Doubles
    scatter: Doubles
    """For each population, the standard deviation of its proportion, beyond the noise, in samples that lack it."""
    alpha: float


def from_faces(coordinates: Coordinates) -> Faces:
    """The likeliest, if each proportion is either 0 or as under a Dirichlet(α), and is seen through its noise."""
    search = _Faces(coordinates.take(spread(len(coordinates.z), SAMPLES)))
    change, _, shapes = search.unpacked(_core.maximise(search.objective, search.size, EVALUATIONS, LEAST_GAIN))
    return Faces(np.eye(len(change)) + change, shapes[:-2], float(shapes[-1]))


class _Faces:
    def __init__(self, coordinates: Coordinates) -> None:
        self._z, covariance = coordinates
        n, k = self._z.shape
        self.size = k * (k - 1) + k + 2
        self._stacked, self._axes = covariance.reshape(n * k, k), contrasts(k)
        self._means, self._sds, self._lows, self._highs = np.repeat(
            [SHAPE_MEANS, SHAPE_SDS, LOWS, HIGHS], [k, 1, 1], axis=1
        )
        # In these units the objective bends about equally in every direction.
        precisions = 1 / np.maximum(coordinates.variances.mean(axis=1), 1e-8)
        bending = (self._z.T * np.minimum(precisions, np.median(precisions))) @ self._z + np.eye(k) / CHANGE_SD**2
        values, vectors = np.linalg.eigh(bending)
        self._left, self._units = vectors / np.sqrt(values), np.repeat([3, 1, 3], [k, 1, 1]) / math.sqrt(n)

    def unpacked(self, x: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The change of basis, and the other three as free numbers and as values."""
        k = len(self._left)
        change, shapes = np.split(x, [k * (k - 1)])
        free = self._means + self._units * shapes
        values = self._lows + (self._highs - self._lows) * (1 + np.tanh(free / 2)) / 2
        return self._left @ change.reshape(k, k - 1) @ self._axes.T, free, values

    def objective(self, x: Doubles) -> tuple[float, Doubles]:
        """The log posterior and its slope."""
        z, (n, k), (change, free, shapes) = self._z, self._z.shape, self.unpacked(x)
        basis, misfits = np.eye(k) + change, (free - self._means) / self._sds
        sign, volume = np.linalg.slogdet(basis)
        if sign <= 0:
            return -math.inf, -x
        scatter, log_odds, alpha = shapes[:k], shapes[k], shapes[-1]
        turned = (self._stacked @ basis.astype(np.float32)).reshape(n, k, k)
        own = np.maximum(np.einsum("ab,iab->ib", basis.astype(np.float32), turned), 1e-12)
        sd = np.sqrt(own + scatter**2)
        u, log_sd = z @ basis / sd, np.log(sd)
        blurred = Blurred.at(u, TAILS)

        def inside(alpha: float) -> Doubles:
            return np.asarray(blurred.log_density(alpha) + (alpha - 1) * log_sd)

        def masses(alpha: float) -> Doubles:
            return np.asarray(log_faces(k) + log_volumes(k, alpha) + log_odds * np.arange(k)[::-1])

        on_face, off_face = log_odds + log_noise(u, TAILS) - log_sd, inside(alpha)
        density, total = np.logaddexp(on_face, off_face), np.logaddexp.reduce(masses(alpha))
        value = density.sum() + n * (volume - total) - (np.square(change / CHANGE_SD).sum() + misfits @ misfits) / 2

        share, nudged = np.exp(on_face - density), alpha + NUDGE
        by_u = (1 - share) * blurred.slope(alpha) - share * (TAILS + 1) * u / (TAILS - 2 + u * u)
        by_variance = ((1 - share) * (alpha - 1) - share - by_u * u) / sd**2
        by_basis = z.T @ (by_u / sd) + np.einsum("iab,ib->ab", turned, by_variance.astype(np.float32))
        by_basis += n * np.linalg.inv(basis).T - change / CHANGE_SD**2
        by_odds = share.sum() - n * np.exp(masses(alpha) - total) @ np.arange(k)[::-1]
        by_alpha = np.vdot(1 - share, inside(nudged) - off_face) - n * (np.logaddexp.reduce(masses(nudged)) - total)
        by_shapes = np.r_[by_variance.sum(axis=0) * scatter, by_odds, by_alpha / NUDGE]
        by_shapes *= (shapes - self._lows) * (self._highs - shapes) / (self._highs - self._lows)
        by_shapes -= misfits / self._sds
        return float(value), np.r_[(self._left.T @ by_basis @ self._axes).ravel(), self._units * by_shapes]
