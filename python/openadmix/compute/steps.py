"""What goes into a sweep, and what comes out."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Bytes, Doubles, Flags, Floats, Indices, floats
from openadmix.io.ploidy import HaploidRegion

# A change of basis has K² unknowns, so this many evenly spaced SNPs show its curvature well enough.
MODELLED_SNPS = 1000


class Fold(NamedTuple):
    """One of `folds` random parts of the calls. Its calls are hidden or, if `held_out`, are the only ones seen."""

    number: int
    folds: int
    seed: int
    held_out: bool = False


class Sparsity(NamedTuple):
    """ADMIXTURE's penalty on Q: weight × Σ log(1 + q/ε) / log(1 + 1/ε)."""

    weight: float
    epsilon: float

    def value(self, q: Floats) -> float:
        return float(self.weight * np.log1p(q / np.float64(self.epsilon)).sum() / np.log1p(1 / self.epsilon))

    def slope(self, q: Floats) -> Floats:
        """The penalty is concave, so a step that gains against this tangent gains against the penalty too."""
        return floats(self.weight / np.log1p(1 / self.epsilon) / (q + self.epsilon))


@dataclass(frozen=True, eq=False)
class Terms:
    """What a pass counts, and which rows it may move."""

    snp_weights: Bytes | None = None
    """How many times each SNP counts. One that does not keeps its row."""
    ploidy: Bytes | None = None
    """The alleles that each sample's calls count for: 1 or 2."""
    fold: Fold | None = None
    fixed_q: Flags | bool = False
    fixed_p: Flags | bool = False
    haploid: HaploidRegion | None = None
    """Calls that count for one allele, whatever `ploidy` says."""
    sparsity: Sparsity | None = None

    @cached_property
    def all_free(self) -> bool:
        return not (np.any(self.fixed_q) or np.any(self.fixed_p))

    @cached_property
    def _all_fixed(self) -> tuple[bool, bool]:
        return bool(np.all(self.fixed_q)), bool(np.all(self.fixed_p))

    def moves_q(self, method: Method) -> bool:
        return method is not Method.SCORE and not self._all_fixed[0]

    def moves_p(self, method: Method) -> bool:
        return method is not Method.SCORE and not self._all_fixed[1]

    def subset(self, samples: Indices | slice, snps: Indices | slice) -> Self:
        return replace(
            self,
            snp_weights=None if self.snp_weights is None else self.snp_weights[snps],
            ploidy=None if self.ploidy is None else self.ploidy[samples],
            fixed_q=self.fixed_q if isinstance(self.fixed_q, bool) else self.fixed_q[samples],
            fixed_p=self.fixed_p if isinstance(self.fixed_p, bool) else self.fixed_p[snps],
            haploid=self.haploid and HaploidRegion(self.haploid.samples[samples], self.haploid.snps[snps]),
        )


class Point(NamedTuple):
    q: Floats
    p: Floats


class Method(Enum):
    NEWTON = auto()
    """With Hessians estimated or used again where that is safe. The gradients are always exact."""
    EXACT_NEWTON = auto()
    EM = auto()
    SCORE = auto()
    """Nothing moves."""


class Quadratics(NamedTuple):
    """Models of the log-likelihood around some rows of Q or P. Hessians are upper triangles, by rows."""

    rows: Floats
    gradients: Floats
    hessians: Floats

    def take(self, rows: Indices) -> Quadratics:
        return Quadratics(*(array[rows] for array in self))

    def weighted(self, weights: Bytes) -> Quadratics:
        return Quadratics(self.rows, self.gradients * weights[:, None], self.hessians * weights[:, None])

    def solver(self, *, simplex: bool) -> _core.Models:
        return _core.Models(runtime.workers(), *map(floats, self), simplex=simplex)


class FrequencyStep(NamedTuple):
    """The first half of a sweep, with Q held."""

    p: Floats
    gain: float
    """By its models."""
    multipliers: Floats
    """The gradient, where a bound holds it. Only a Newton step gives it."""
    slope: Doubles
    """K × K: multipliers' × P, with each SNP's weight. P's bounds add it to the derivative by a change of basis."""
    models: Quadratics | None
    """Around an even sample of the new rows, after a Newton step."""


class SampleSums(NamedTuple):
    """The second half: sums over SNPs, at the old Q and the new P."""

    loglik: float
    gradient: Floats
    """Up to a constant in each row. For EM, the factors that multiply Q."""
    hessian: Floats


type Halves = tuple[FrequencyStep, SampleSums]
