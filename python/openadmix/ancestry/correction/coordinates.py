"""Step 2: each sample's unbounded proportions, from frequencies that its own calls had no part in."""

import math
from typing import NamedTuple, Self

import numpy as np

from openadmix.ancestry.correction.chunks import by_chunks
from openadmix.ancestry.views import View
from openadmix.arrays import Doubles, Flags, Floats, Indices, contrasts, floats, triangle_places
from openadmix.compute.regression import Predictors

# Scores are added along about this many stretches of the SNPs, each far longer than linkage reaches in a whole genome.
STRETCHES = 200
# The stretches' scatter is blended with the model's, which counts as this many stretches for each population.
MODEL_STRETCHES = 2
# A sample with no calls gets this variance, which is far wider than the simplex.
WIDEST = 25.0


class Coordinates(NamedTuple):
    z: Doubles
    """Samples × K. Each row adds up to 1, but may be negative."""
    covariance: Floats
    """Samples × K × K."""

    @classmethod
    def of(cls, view: View, q: Floats, predictors: Predictors) -> tuple[Self, Floats]:
        """With the predictors that were used, as they would be given."""
        # A power of two, so that stretches end where blocks of SNPs do.
        linked = 1 << max(0, round(math.log2(view.shape[1] / STRETCHES)))
        regressed = view.engine.regress(q, view.terms, predictors, linked)
        steps, covariance = by_chunks(_solved, regressed.sums, q)
        return cls(q + steps, covariance), regressed.predictors

    @property
    def variances(self) -> Doubles:
        return np.asarray(np.maximum(np.einsum("iaa->ia", self.covariance), 1e-12), np.float64)

    def take(self, rows: Indices | Flags) -> Coordinates:
        return Coordinates(self.z[rows], self.covariance[rows])

    def in_basis(self, basis: Doubles) -> Coordinates:
        narrow = basis.astype(np.float32)
        return Coordinates(self.z @ basis, narrow.T @ self.covariance @ narrow)

    def widened(self, scatter: Doubles) -> Coordinates:
        """With about this much more spread in each proportion, such that they still add up to 1."""
        k = len(scatter)
        centring = np.eye(k) - 1 / k
        return Coordinates(self.z, self.covariance + floats(centring * scatter**2 @ centring * k / max(k - 1, 1)))

    def given(self, columns: Indices, values: Doubles | float) -> Coordinates:
        """Each sample's, if its own one of `columns` is known to have its value."""
        rows = np.arange(len(self.z))
        shared = self.covariance[rows, columns]
        slopes = shared / np.maximum(shared[rows, columns], 1e-12)[:, None]
        z = self.z - slopes * (self.z[rows, columns] - values)[:, None]
        return Coordinates(z, self.covariance - slopes[:, :, None] * shared[:, None, :])


def _solved(sums: Floats, q: Floats) -> tuple[Doubles, Floats]:
    """The regression's step, and its sandwich covariance."""
    k = q.shape[1]
    pairs, places, axes = k * (k + 1) // 2, triangle_places(k), contrasts(k)
    score, information, squares, crosses, sizes, count = np.split(
        sums.astype(np.float64), np.cumsum([k, pairs, pairs, k, 1]), axis=1
    )
    information, count = information[:, places], count[:, :, None]
    # The scores of the stretches scatter about their shares of the whole score, which go by their information.
    share = score / np.maximum(np.einsum("iaa->i", information), 1e-30)[:, None]
    mixed = share[:, :, None] * (crosses - sizes * share / 2)[:, None, :]
    scatter = squares[:, places] - mixed - mixed.mT
    inverse = axes @ np.linalg.inv(axes.T @ information @ axes + np.eye(k - 1) / WIDEST) @ axes.T
    sandwich = inverse @ scatter @ inverse
    # Linkage and inbreeding raise the variance by about one factor in every direction.
    freedom, weight = np.maximum(count - 1, 0), MODEL_STRETCHES * k
    excess = np.maximum(np.einsum("iab,iab->i", inverse, scatter), 0)[:, None, None] / max(k - 1, 1)
    inflation = (excess * count + MODEL_STRETCHES) / (freedom + MODEL_STRETCHES)
    covariance = (count * sandwich + weight * inflation * inverse) / (freedom + weight)
    return np.einsum("iab,ib->ia", inverse, score), covariance.astype(np.float32)
