"""The null model: covariates and random effects, for any kind of trait and any number of samples.

Selection, scores and the scan all use it. A binary trait or a time to an event is fitted through a linear model that
stands in for it, and the two are renewed in turn. Each sample is linearised at what the *other* samples predict for
it. Penalised quasi-likelihood takes the sample's own fitted value there, and so finds a third of the true variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.association.kinship.matrix import IndefiniteError, Kinship
from openadmix.association.mixed import solvers
from openadmix.association.mixed.krylov import Krylov
from openadmix.association.mixed.reml import Slopes, best_ratio, information_in, slopes_at
from openadmix.association.mixed.responses import Linear, Response
from openadmix.association.mixed.space import Space

MAX_ROUNDS = 30
# The log-likelihood that a further step may still promise, times two. Its root is that step in standard errors.
EXACT_GAIN, ITERATIVE_GAIN = 1e-4, 1e-2
# The change of the random effects, in log-odds and as a root mean square, at which the weights are left as they are.
SETTLED_EFFECTS = 0.04
# Each set of weights gives a sound model, and with few cases they would swing for ever. So the renewals are few, and
# each goes only this share of the way.
RENEWALS, DAMPING = 5, 0.8
# They also end once the weights have fallen to this share. Relatives then tell each other's trait so surely that a
# few who differ would outweigh all the rest. On simulated twins the variance held at 0.55, and vanished at 0.45.
LEAST_WEIGHT_LEFT = 0.75
# Of one random effect in log-odds within a round, where weights are too small to be trusted with more.
LONGEST_MOVE = 2.0
# REML starts from a heritability near a quarter, which is usual.
FIRST_RATIO = 0.3
NEWTON_STEPS = 8
# Variances above this share of their bound may have been held back by it, since each renewal of the weights moves it.
NEAR_THE_BOUND = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class NullModel:
    """Var(trait) = noise × (Σ ratio × kinship + W⁻¹), where W holds the weights of `linear`."""

    response: Response
    parts: Sequence[Kinship]
    ratios: Doubles
    linear: Linear
    space: Space
    solver: solvers.Solver
    information: Doubles
    """About the ratios."""

    @cached_property
    def values(self) -> Doubles:
        """Those of `linear`, in the space."""
        return self.space.values_of(self.linear)

    @cached_property
    def solved(self) -> Doubles:
        return np.asarray(self.solver.solve(self.values[None])[0])

    @property
    def noise(self) -> float:
        return float(self.values @ self.solved) / self.space.freedom

    @property
    def dual(self) -> Doubles:
        """Each random effect is its ratio times its kinship times this. For a quantity it is the residuals."""
        return self.solved * self.space.roots

    @cached_property
    def random_effects(self) -> Doubles:
        return self.kinship @ self.dual * self.total if self.total else np.zeros(self.space.size)

    @cached_property
    def _doubt(self) -> float:
        """The variance of a sample's random effect given the other samples, over the noise's, if all have the same."""
        weights, doubt, target = self.space.roots**2, 0.0, self.solver.trace() / self.space.freedom
        for _ in range(NEWTON_STEPS):
            diagonal = 1 / (1 + doubt * weights)
            doubt += (diagonal.mean() - target) / np.mean(weights * diagonal**2)
        return doubt

    @property
    def held_out_effects(self) -> Doubles:
        """What each sample's random effect would be without its own trait."""
        return self.random_effects - self._doubt * self.dual

    def dispersion(self, genomic: Sequence[Kinship]) -> float:
        """The variance of a SNP's score, over what the model gives it. `genomic` are the parts that stand for SNPs."""
        weights, dispersion = self.space.roots**2, 1.0
        if self.linear.weights is not None:
            # `noise` is a mean over all samples, which with few cases depends on whether any falls where few are
            # expected. A score depends on each sample in proportion to its weight.
            expected = self.noise * self.space.freedom * np.mean(weights / (1 + self._doubt * weights))
            dispersion = float(self.dual @ self.dual / expected)
        if genomic and self.total * weights.mean() > NEAR_THE_BOUND * _most_ratio(self.response):
            # REML makes the SNPs' mean chi-square 1, unless its bound holds it back. That happens where clones or
            # litters all but share one value, and every SNP would look significant beside so little noise.
            squares = sum(self.space.kinship(part)(self.solved[None])[0] @ self.solved for part in genomic)
            dispersion = max(dispersion, float(squares / self.noise / self.solver.traces(genomic).sum()))
        return dispersion

    @property
    def coefficients(self) -> Doubles:
        """The intercept, and then one for each covariate."""
        return self.response.coefficients(self.random_effects if self.linear.weights is None else self.held_out_effects)

    @cached_property
    def scales(self) -> Doubles:
        return np.array([part.mean_diagonal for part in self.parts])

    @property
    def total(self) -> float:
        """The variance of all the random effects, over the noise's."""
        return float(self.ratios @ self.scales)

    @property
    def mixing(self) -> Doubles:
        """The weight of each part in `kinship`."""
        return _mixing(self.ratios, self.scales)

    @cached_property
    def kinship(self) -> Kinship:
        """All the random effects as one, with a mean diagonal of 1."""
        return Kinship.mixture(zip(self.mixing, self.parts, strict=True))

    def slopes(self, parts: Sequence[Kinship]) -> Slopes:
        """Along these kinships, which need not be in the model."""
        return slopes_at(self.solver, self.space, parts, self.values, self.solved)


def fit_null(
    response: Response,
    parts: Sequence[Kinship],
    seed: int | None,
    *,
    ratios: Doubles | None = None,
    hold: bool = False,
    renewals: int = RENEWALS,
) -> NullModel:
    """`ratios` are where to start. With `hold`, the ratios stay."""
    effects = np.zeros(response.n_samples)
    linear = response.linearised(effects)
    space, scales = Space.of(linear), np.array([part.mean_diagonal for part in parts])
    if not parts:
        return NullModel(response, parts, scales, linear, space, solvers.NoEffect(space), np.zeros((0, 0)))
    is_exact = space.size <= solvers.EXACT_SAMPLES and all(part.markers is None for part in parts)
    most, first_weight = _most_ratio(response), np.mean(space.roots**2)
    ratios = min(FIRST_RATIO, most / 2) / scales / len(parts) / np.mean(space.roots**2) if ratios is None else ratios
    step, rise = np.zeros(len(parts)), 0.0
    for round_ in range(MAX_ROUNDS):
        runtime.status(f"Fitting the null model: round {round_ + 1}")
        weighted = scales * np.mean(space.roots**2)
        is_searched = not is_exact and not hold and (len(parts) == 1 or not round_)
        try:
            null = _solved_at(response, parts, ratios, linear, space, seed, is_exact, most if is_searched else None)
            gain, ratios = 0.0, null.ratios
            if not hold and not (is_searched and len(parts) == 1):
                slopes = null.slopes(parts)
                null.information[:] = slopes.information
                step, rise = _next_step(slopes, ratios, weighted, most, step, rise)
                gain = float(step @ slopes.information @ step)
            is_renewed = (
                linear.weights is not None
                and round_ < renewals
                and linear.weights.mean() > LEAST_WEIGHT_LEFT * first_weight
            )
            moved = null.held_out_effects - effects if is_renewed else np.zeros(1)
        except IndefiniteError:
            if hold or round_ > MAX_ROUNDS // 2:
                raise
            ratios, most = ratios / 2, 0.9 * float(ratios @ weighted)
            continue
        if gain < (EXACT_GAIN if is_exact else ITERATIVE_GAIN) and np.sqrt(np.mean(moved**2)) < SETTLED_EFFECTS:
            break
        ratios = np.maximum(ratios + step * (gain > 0), 0)
        if is_renewed:
            effects = effects + DAMPING * np.clip(moved, -LONGEST_MOVE, LONGEST_MOVE)
            space = Space.of(linear := response.linearised(effects))
    else:
        runtime.note(f"The variances of the random effects had not settled after {MAX_ROUNDS} rounds, and may be off.")
    return null


def _most_ratio(response: Response) -> float:
    return response.most_share / (1 - response.most_share)


def _solved_at(
    response: Response,
    parts: Sequence[Kinship],
    ratios: Doubles,
    linear: Linear,
    space: Space,
    seed: int | None,
    is_exact: bool,
    search_up_to: float | None,
) -> NullModel:
    """At these ratios, or at the multiple of them that a search finds best."""
    information = np.zeros((len(parts),) * 2)
    if is_exact:
        exact = solvers.Exact(Kinship.mixture(zip(ratios, parts, strict=True)), space)
        return NullModel(response, parts, ratios, linear, space, exact, information)
    scales = np.array([part.mean_diagonal for part in parts])
    mixing, total = _mixing(ratios, scales), float(ratios @ scales)
    kinship = Kinship.mixture(zip(mixing, parts, strict=True))
    krylov = Krylov(space.kinship(kinship), space, float(np.mean(space.roots**2)), seed)
    spectrum = None
    if search_up_to is not None:
        total, spectrum = best_ratio(krylov, space.values_of(linear))
        total = min(total, search_up_to / krylov.scale)
        information = information_in(spectrum, total) * np.outer(scales, scales)
    solver = solvers.Iterative(krylov, total, spectrum)
    return NullModel(response, parts, total * mixing, linear, space, solver, information)


def _mixing(ratios: Doubles, scales: Doubles) -> Doubles:
    return np.asarray(ratios / total if (total := ratios @ scales) > 0 else 1 / scales / len(scales))


def _next_step(
    slopes: Slopes, ratios: Doubles, scales: Doubles, most: float, last_step: Doubles, last_rise: float
) -> tuple[Doubles, float]:
    """The step, and the slope of the log-likelihood along it."""
    step, back = slopes.step(ratios), -float(slopes.gradient @ last_step)
    # Where the last step went far past the top, the secant between the two slopes is a better guide than Newton. It
    # goes back no more than half way, since a kinship of low rank is so steep at 0 that the step would be undone.
    if back > last_rise / 2 > 0:
        step = -last_step * min(back / (back + last_rise), 0.5)
    elif (growth := 1 - float(step @ scales) / (1 + float(ratios @ scales))) < 1:
        # The likelihood is nearer a parabola in the random effects' share of variance than in their ratio.
        step = step / max(growth, 0.25)
    goal = np.maximum(ratios + step, 0)
    step = goal * min(1, most / max(float(goal @ scales), 1e-300)) - ratios
    return step, float(slopes.gradient @ step)
