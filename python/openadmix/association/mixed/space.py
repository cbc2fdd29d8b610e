"""The space in which the null model is solved: noise has one variance in all directions, and covariates have none."""

from collections.abc import Callable

import numpy as np

from openadmix.arrays import Doubles
from openadmix.association.covariates import Unpenalised, orthonormal
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.mixed.responses import Linear
from openadmix.compute.blas import Reals, times

type Multiply = Callable[[Reals], Reals]


class Space:
    """Samples are multiplied by the roots of their weights, and covariates are projected out. Vectors are rows."""

    def __init__(self, roots: Doubles, basis: Doubles) -> None:
        self.roots, self.basis = roots, basis
        self.size = len(roots)
        self.freedom = self.size - len(basis)

    @classmethod
    def of(cls, linear: Linear) -> Space:
        roots = np.ones(len(linear.values)) if linear.weights is None else np.sqrt(linear.weights)
        return cls(roots, orthonormal(Unpenalised(linear.covariates).rows * roots))

    def project(self, rows: Reals) -> Reals:
        basis = self.basis.astype(rows.dtype, copy=False)
        return rows - times(times(rows, basis.T), basis)

    def enter(self, rows: Reals) -> Reals:
        return self.project(rows * self.roots.astype(rows.dtype))

    def values_of(self, linear: Linear) -> Doubles:
        return np.asarray(self.enter(linear.values[None] - linear.values.mean())[0], np.float64)

    def acting(self, multiply: Multiply) -> Multiply:
        """From a product with a kinship, its product with rows that are in this space."""
        return lambda rows: self.enter(multiply(rows * self.roots.astype(rows.dtype)).astype(rows.dtype, copy=False))

    def kinship(self, kinship: Kinship) -> Multiply:
        return self.acting(lambda rows: (kinship @ rows.T).T)
