"""Each variant's score x'Py and its variance x'Px, where P is that of the null model without the variant's group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs

from openadmix import runtime
from openadmix.arrays import Doubles, Floats, Indices, floats
from openadmix.association.covariates import orthonormal
from openadmix.association.design import PackedDesign
from openadmix.association.kinship.markers import CHUNK_SNPS, Weighted
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.mixed.null import NullModel
from openadmix.association.mixed.solvers import Iterative, cholesky
from openadmix.association.mixed.space import Space
from openadmix.association.mixed.structure import Effect
from openadmix.compute.blas import Reals, precision, times
from openadmix.compute.eigen import BLOCK

# Residuals. The first is the error of a test in its own SDs, and the square of the second that of a variance.
SCORE_TOLERANCE, VARIANCE_TOLERANCE = 1e-2, 4e-2
# Variants whose variance is found exactly, to calibrate the rest: more are added until its mean is this precise.
FEWEST_CALIBRATING, MOST_CALIBRATING, CALIBRATION_ERROR = 8, 160, 0.008
# With fewer copies of an allele, a test hangs on single samples.
LEAST_COPIES = 20
# Where the groups' shares of the kinship differ by more than this, the calibration follows the share.
UNEVEN_SHARES = 0.15
# A variant with less than this share of its variance left is a mixture of the covariates.
LEAST_LEFT = 1e-3
CHUNK_VARIANTS = 1 << 17


class Scores(NamedTuple):
    """For each variant, in units of its SD. The variance is NaN where there is no test."""

    scores: Doubles
    variances: Doubles
    squares: Doubles
    """y'Py."""
    freedom: int

    @classmethod
    def empty(cls, count: int, freedom: int) -> Scores:
        scores, variances, squares = np.full((3, count), np.nan)
        return cls(scores, variances, squares, freedom)


class Variants(NamedTuple):
    """Those to be tested."""

    design: PackedDesign
    groups: Indices
    marker_groups: Indices | None
    """The group of each marker of the kinship, or None if none is left out."""

    def not_rare(self) -> Indices:
        moments = self.design.moments
        copies = np.minimum(moments.mean, 2 - moments.mean) * moments.calls * (moments.squares > 0)
        return np.flatnonzero(copies >= min(LEAST_COPIES, copies.max()))

    def members(self, chunk: int) -> list[tuple[int, Indices]]:
        rows = [np.flatnonzero(self.groups == group) for group in range(self.groups.max() + 1)]
        return [
            (group, own[start : start + chunk]) for group, own in enumerate(rows) for start in range(0, len(own), chunk)
        ]


class Fitted(NamedTuple):
    """What an exact scan needs of a null model, which itself holds matrices of samples × samples."""

    space: Space
    values: Doubles
    effects: Sequence[Effect]
    ratios: Doubles


def exact_scores(fits: Sequence[Fitted], variants: Variants) -> list[Scores]:
    """For traits with the same samples and markers, which share the reading of genotypes and each group's kinship."""
    design, kind = variants.design, precision(variants.design.n_samples)
    results = [Scores.empty(design.n_features, fit.space.freedom) for fit in fits]
    solve = get_blas_funcs("trsm", dtype=kind)
    for group, members in variants.members(design.n_features):
        runtime.status(f"Testing group {group + 1} of {variants.groups.max() + 1}")
        without = {
            id(effect.kinship): _without(effect, variants, group) for effect in fits[0].effects if effect.markers
        }
        for fit, result in zip(fits, results, strict=True):
            parts = (without.get(id(effect.kinship), effect.kinship) for effect in fit.effects)
            lower = cholesky(Kinship.mixture(zip(fit.ratios, parts, strict=True)), fit.space)

            def whitened(rows: Reals, lower: Reals = lower) -> Reals:
                return np.asarray(solve(1, lower, rows.astype(kind).T, lower=True, overwrite_b=True).T)

            space = Space(fit.space.roots, orthonormal(whitened(fit.space.basis).astype(np.float64)))
            values = space.project(whitened(fit.values[None]).astype(np.float64))[0]
            for start in range(0, len(members), CHUNK_SNPS):
                chunk = members[start : start + CHUNK_SNPS]
                columns = fit.space.enter(raw := design.columns(chunk, kind))
                is_left = np.vecdot(columns, columns) > LEAST_LEFT * np.vecdot(raw, raw * space.roots.astype(kind) ** 2)
                columns = space.project(whitened(columns))
                result.scores[chunk], result.squares[chunk] = times(columns, values), values @ values
                result.variances[chunk] = np.where(is_left, np.vecdot(columns, columns), np.nan)
    return results


def _without(effect: Effect, variants: Variants, group: int) -> Kinship:
    """The other groups' markers take up the left-out one's share, so that relatives stay as alike as they were."""
    if effect.markers is None or effect.kinship.dense is None or variants.marker_groups is None:
        return effect.kinship
    own = effect.markers._replace(weights=effect.markers.weights * (variants.marker_groups == group))
    rest = effect.kinship.dense - own.dense(effect.kinship.dense.dtype.type)
    rest *= _stretch(own.weights.sum() / effect.markers.weights.sum())
    return Kinship(rest)


def _stretch[Share: (float, Doubles)](share: Share) -> Share:
    return (share < 1 - 1e-6) / np.maximum(1 - share, 1e-6)


class IterativeScan:
    """Solves for the trait once for each group, and takes variances from a model of P that a few exact ones calibrate.

    The model has the leading eigenvectors of the kinship, so it knows which variants differ between populations.
    """

    def __init__(self, null: NullModel, variants: Variants, seed: int | None) -> None:
        assert isinstance(null.solver, Iterative)
        self._null, self._krylov, self._variants = null, null.solver.krylov, variants
        self._rng, self._count = np.random.default_rng(seed), int(variants.groups.max()) + 1
        self._markers, self._shares = null.kinship.markers, np.zeros(self._count)
        if self._markers is not None and variants.marker_groups is not None:
            weights = self._markers.weights
            self._shares = np.bincount(variants.marker_groups, weights, self._count) / weights.sum()

    def scores(self) -> Scores:
        null, design = self._null, self._variants.design
        chosen = self._calibrating(FEWEST_CALIBRATING + -(self._count + FEWEST_CALIBRATING) % BLOCK)
        solved, ratios = self._solve(chosen, with_trait=True)
        while len(ratios) < MOST_CALIBRATING and ratios.std() > CALIBRATION_ERROR * ratios.mean() * np.sqrt(
            len(ratios)
        ):
            chosen = np.append(chosen, more := self._calibrating(2 * BLOCK))
            ratios = np.append(ratios, self._solve(more, with_trait=False)[1])
        calibration, shares = np.full(self._count, ratios.mean()), self._shares[self._variants.groups[chosen]]
        if np.ptp(shares) > UNEVEN_SHARES:
            calibration = np.polyval(np.polyfit(shares, ratios, 1), self._shares)

        result = Scores.empty(design.n_features, null.space.freedom)
        for group, members in self._variants.members(CHUNK_VARIANTS):
            runtime.status(f"Testing group {group + 1} of {self._count}")
            result.scores[members], variances = self._of_members(members, solved[group])
            result.variances[members], result.squares[members] = (
                calibration[group] * variances,
                null.values @ solved[group],
            )
        return result

    def _calibrating(self, count: int) -> Indices:
        return self._rng.choice(self._variants.not_rare(), count)

    def _solve(self, chosen: Indices, *, with_trait: bool) -> tuple[Floats, Doubles]:
        """The trait's solution for each group, and the chosen variants' true variances over those of the model."""
        null, krylov, count = self._null, self._krylov, self._count * with_trait
        columns = floats(null.space.enter(self._variants.design.columns(chosen, np.float32)))
        groups = np.append(np.arange(count), self._variants.groups[chosen])
        rows = np.vstack([np.tile(floats(null.values), (count, 1)), columns])
        guesses, images = np.zeros((2, *rows.shape), np.float32)
        if with_trait:
            guesses[:count] = null.solved
            images[:count] = self._times(guesses[:1], groups[:count])
        tolerances = np.where(np.arange(len(rows)) < count, SCORE_TOLERANCE, VARIANCE_TOLERANCE)
        solved = krylov.solve(
            rows, null.total, tolerances, lambda own, which: self._times(own, groups[which]), (guesses, images)
        )
        rough = np.vecdot(columns, krylov.roughly_solve(columns, np.full(len(columns), null.total)))
        # A variant that is among the covariates has no variance to compare.
        ratios = np.divide(np.vecdot(columns, solved[count:]), rough, out=np.ones(len(rough)), where=rough > 0)
        return solved[:count], ratios

    def _times(self, rows: Floats, groups: Indices) -> Reals:
        """Each row, or else the one row, times the kinship without each of these groups."""
        kinship, marker_groups = self._null.kinship, self._variants.marker_groups
        others = Kinship(kinship.dense, kinship.sparse, kinship.factors)

        def multiply(rows: Reals) -> Reals:
            rest = np.broadcast_to((others @ rows.T).T, (len(groups), rows.shape[1]))
            if not isinstance(self._markers, Weighted):
                return floats(rest)
            if marker_groups is None:
                return floats(rest + self._markers.times(rows))
            scales = floats((marker_groups != groups[:, None]) * floats(_stretch(self._shares))[groups, None])
            return floats(rest + self._markers.times(rows, scales))

        return self._null.space.acting(multiply)(rows)

    def _of_members(self, members: Indices, solved: Floats) -> tuple[Reals, Doubles]:
        """Their scores, and the model's variances."""
        design, space, krylov, ratio = self._variants.design, self._null.space, self._krylov, self._null.total
        engine, coding = design.engine.on(design.engine.genotypes.subset(variants=members)), design.coding[members]
        rows = np.vstack([solved, krylov.vectors, space.basis]) * space.roots
        scores, along, fixed = np.split(
            engine.product(coding, floats(rows.T), by_snp=True), [1, 1 + len(krylov.values)], 1
        )
        whole = np.full(len(members), float(design.n_samples)) * (design.scale[members] > 0)
        if self._null.linear.weights is not None:
            whole[:] = engine.product(coding**2, floats(space.roots[:, None] ** 2), by_snp=True)[:, 0]
        left = whole - np.vecdot(fixed, fixed)
        rest = np.maximum(left - np.vecdot(along, along), 0)
        variances = rest / (1 + ratio * krylov.floor) + along**2 @ (1 / (1 + ratio * krylov.values))
        return scores[:, 0], np.where(left > LEAST_LEFT * whole, variances, np.nan)
