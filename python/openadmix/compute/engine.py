"""The passes over genotypes on which every method is built, whatever hardware makes them."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Protocol, Self

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Bytes, Counts, Flags, Floats, Indices, Labels, floats
from openadmix.io.genotypes import Genotypes


class Fold(NamedTuple):
    """One of `count` random parts of the calls. Its calls are hidden or, if `held_out`, are the only ones seen."""

    number: int
    folds: int
    seed: int
    held_out: bool = False


@dataclass(frozen=True, eq=False)
class Terms:
    """What a pass counts, and which rows it may move."""

    snp_weights: Bytes | None = None
    """How many times each SNP counts."""
    ploidy: Bytes | None = None
    """The alleles that each sample's calls count for: 1 or 2."""
    fold: Fold | None = None
    fixed_q: Flags | bool = False
    fixed_p: Flags | bool = False

    @property
    def all_free(self) -> bool:
        return not (np.any(self.fixed_q) or np.any(self.fixed_p))

    def subset(self, samples: Indices | slice, snps: Indices | slice) -> Self:
        return replace(
            self,
            snp_weights=None if self.snp_weights is None else self.snp_weights[snps],
            ploidy=None if self.ploidy is None else self.ploidy[samples],
            fixed_q=self.fixed_q if isinstance(self.fixed_q, bool) else self.fixed_q[samples],
            fixed_p=self.fixed_p if isinstance(self.fixed_p, bool) else self.fixed_p[snps],
        )


class Point(NamedTuple):
    q: Floats
    p: Floats


class Method(Enum):
    NEWTON = auto()
    """With Hessians estimated or used again where that is safe. The gradients are always exact."""
    EXACT_NEWTON = auto()
    EM = auto()


class Quadratics(NamedTuple):
    """Models of the log-likelihood around some rows of Q or P. Hessians are upper triangles, by rows."""

    rows: Floats
    gradients: Floats
    hessians: Floats

    def take(self, rows: Indices) -> "Quadratics":
        return Quadratics(*(array[rows] for array in self))

    def solver(self, *, simplex: bool) -> _core.Models:
        return _core.Models(runtime.workers(), *map(floats, self), simplex=simplex)


class Curvature(NamedTuple):
    """What a Newton sweep learnt, beyond its step."""

    q: Quadratics
    """Around the old Q."""
    q_solver: _core.Models
    p: Quadratics
    """Around a sample of the rows of the new P."""
    pressure: Floats
    """The gradient of all of P, where a bound holds it."""


class Sweep(NamedTuple):
    point: Point
    """The new Q and P."""
    loglik: float
    """Of the old Q with the new P."""
    p_gain: float
    """What the step of P gained by its model, or NaN after EM."""
    q_gain: float
    curvature: Curvature | None = None
    """Given when all rows are free."""


class Engine(Protocol):
    @property
    def genotypes(self) -> Genotypes: ...

    def on(self, genotypes: Genotypes) -> "Engine":
        """A new engine of this kind, with nothing cached."""

    def sweep(self, point: Point, terms: Terms, method: Method = Method.NEWTON) -> Sweep:
        """A step for P, then one for Q."""

    def score(self, point: Point, terms: Terms) -> float:
        """The log-likelihood."""

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool, fold: Fold | None = None) -> Floats:
        """G'·operand if `by_snp`, or else G·operand, for samples × SNPs G.

        In G, g copies of SNP j are `coding[j, g]`, and a missing call is 0.
        """

    def counts(self, labels: Labels, clusters: int, fold: Fold | None = None) -> Counts:
        """SNPs × clusters × 3: the samples with 0, 1 and 2 copies. A negative label leaves its sample out."""
