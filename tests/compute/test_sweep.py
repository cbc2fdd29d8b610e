"""The sweep against its twins, on each engine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix import _core, runtime
from openadmix.arrays import floats
from openadmix.compute.cpu import CpuEngine, Plan
from openadmix.compute.steps import Fold, Method, Point, Quadratics, Terms
from support import random_calls, random_shape


class Case:
    """Random calls and a random point. Odd seeds add weights, ploidy, a fold and fixed rows."""

    def __init__(self, seed, shape=None, kind=CpuEngine):
        n, m, k, missing = shape or random_shape(seed)
        self.calls, q, p = random_calls(seed, n, m, k, missing)
        rng = np.random.default_rng(seed)
        self.point = Point(
            floats(0.7 * q + 0.3 * rng.dirichlet(np.ones(k), n)), floats(0.8 * p + 0.2 * rng.random((m, k)))
        )
        self.q, self.p = (rows.astype(float) for rows in self.point)
        self.engine, self.terms = kind(oa.open_genotypes(self.calls)), Terms()
        self.sample_weights, self.snp_weights = np.ones(n), np.ones(m)
        self.fixed_q, self.fixed_p = np.zeros(n, bool), np.zeros(m, bool)
        if seed % 2:
            ploidy, snp_weights = rng.integers(1, 3, n, np.uint8), rng.poisson(1, m).astype(np.uint8)
            self.sample_weights, self.snp_weights = ploidy / 2, snp_weights.astype(float)
            self.fixed_q, self.fixed_p = rng.random(n) < 0.2, rng.random(m) < 0.2
            self.terms = Terms(snp_weights, ploidy, Fold(1, 4, seed), self.fixed_q, self.fixed_p)
            self.calls = self.engine.genotypes.packed.masked(*self.terms.fold).unpack(runtime.workers()).T
        self.still_p = self.fixed_p | (self.snp_weights == 0)
        self.weights = np.outer(self.sample_weights, self.snp_weights)


@pytest.mark.parametrize("seed", range(40))
def test_score(seed, engine_kind):
    case = Case(seed, kind=engine_kind)
    expected = twins.loglik(case.calls, case.q, case.p, case.weights)
    assert case.engine.score(case.point, case.terms) == pytest.approx(expected, rel=1e-7, abs=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_em_sweep(seed, engine_kind):
    case = Case(seed, kind=engine_kind)
    sweep = case.engine.start(case.point, case.terms).sweep(Method.EM)
    p = np.where(
        case.still_p[:, None], case.p, twins.em_frequencies(case.calls, case.q, case.p, case.sample_weights[:, None])
    )
    q = np.where(case.fixed_q[:, None], case.q, twins.em_proportions(case.calls, case.q, p, case.weights))
    assert_allclose(sweep.end.fetch().p, p, atol=2e-6)
    assert_allclose(sweep.end.fetch().q, q, atol=5e-6)
    assert sweep.loglik == pytest.approx(twins.loglik(case.calls, case.q, p, case.weights), rel=1e-6, abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_newton_sweep(seed, engine_kind):
    # Enough calls that every row's step is unique.
    n, m, k, missing = random_shape(seed)
    case = Case(seed, (n + 12 * k, m % 150 + 25 * k, k, missing), engine_kind)
    sweep = case.engine.start(case.point, case.terms).sweep(Method.EXACT_NEWTON)
    p = np.where(
        case.still_p[:, None], case.p, twins.newton_frequencies(case.calls, case.q, case.p, case.sample_weights)
    )
    assert_allclose(sweep.end.fetch().p, p, atol=1e-3)
    assert_array_equal(sweep.end.fetch().p[case.still_p], case.point.p[case.still_p])

    p = sweep.end.fetch().p.astype(float)
    # In float32, 1 − 1e-5 is off by 0.1% of its distance from 1, and so is each carrier's likelihood there.
    assert sweep.loglik == pytest.approx(twins.loglik(case.calls, case.q, p, case.weights), rel=1e-6, abs=0.03)
    gradients, hessians = twins.proportion_models(case.calls, case.q, p, case.weights)
    hessians += hessians.diagonal(axis1=1, axis2=2).min(axis=1)[:, None, None] / k
    q = [twins.newton_row(*row, simplex=True) for row in zip(case.q, gradients, hessians, strict=True)]
    assert_allclose(sweep.end.fetch().q, np.where(case.fixed_q[:, None], case.q, q), atol=1e-3)
    assert_array_equal(sweep.end.fetch().q[case.fixed_q], case.point.q[case.fixed_q])


@pytest.mark.parametrize("simplex", [False, True])
@pytest.mark.parametrize("k", [2, 3, 9, 40, 128])
def test_quadratic_programs(k, simplex):
    rng = np.random.default_rng(k)
    count = 19 if k < 100 else 3
    rows = floats(rng.dirichlet(np.full(k, 0.5), count).clip(1e-5) if simplex else rng.uniform(1e-5, 0.99, (count, k)))
    factors = rng.random((count, 3 * k, k)) ** 4
    hessians, gradients = factors.transpose(0, 2, 1) @ factors, rng.normal(size=(count, k)) * np.sqrt(k)
    solved, gain, _ = Quadratics(rows, gradients, hessians[:, *np.triu_indices(k)]).solver(simplex=simplex).solve()
    if simplex:
        hessians += hessians.diagonal(axis1=1, axis2=2).min(axis=1)[:, None, None] / k
    expected = np.array(
        [twins.newton_row(*row, simplex) for row in zip(rows.astype(float), gradients, hessians, strict=True)]
    )
    assert_allclose(solved, expected, atol=1e-3)
    steps = expected - rows
    assert gain == pytest.approx(
        (gradients * steps).sum() - np.einsum("ia,iab,ib", steps, hessians, steps) / 2, rel=1e-3
    )


@pytest.mark.parametrize("simplex", [False, True])
def test_the_slope_of_a_shift_is_that_of_its_gain(simplex):
    rng = np.random.default_rng(1)
    rows = rng.dirichlet(np.full(4, 0.3), 300).clip(1e-5)
    models = Quadratics(rows, rng.normal(size=rows.shape), np.tile(np.eye(4)[np.triu_indices(4)], (300, 1)))
    solver = models.solver(simplex=simplex)
    shift, direction = (m - m.mean(axis=1, keepdims=True) for m in 0.02 * rng.normal(size=(2, 4, 4)))
    rise = solver.solve(floats(shift + 0.05 * direction))[1] - solver.solve(floats(shift - 0.05 * direction))[1]
    assert rise / 0.1 == pytest.approx(np.vdot(solver.solve(floats(shift))[2], direction), rel=0.02)


def test_moves_stop_short_of_the_bounds():
    rng, workers = np.random.default_rng(2), runtime.workers()
    rows, previous = (floats(rng.dirichlet(np.ones(3), 5000)) for _ in range(2))

    def limited(target):
        return np.clip(np.clip(target, rows / 4, 1 - (1 - rows) / 4), 1e-5, 1 - 1e-5)

    expected = limited(rows + 0.6 * (rows - previous))
    assert_allclose(_core.extrapolate(workers, rows, previous, 0.6, simplex=False), expected, atol=1e-6)
    expected = (expected / expected.sum(axis=1, keepdims=True)).clip(1e-5)
    assert_allclose(_core.extrapolate(workers, rows, previous, 0.6, simplex=True), expected, atol=1e-6)
    basis, multipliers = floats(np.eye(3) + 0.2 * rng.normal(size=(3, 3))), floats(rng.random(rows.shape) < 0.3)
    assert_allclose(
        _core.rebase(workers, rows, multipliers, basis), np.where(multipliers, rows, limited(rows @ basis)), atol=1e-6
    )


def test_thinned_hessians_are_near_the_exact_ones():
    calls, q, p = random_calls(3, 40, 12_000, 3, 0.02, fst=0.3, alpha=0.1)
    arguments = runtime.workers(), oa.open_genotypes(calls).packed, floats(q.clip(1e-3)), floats(p.clip(1e-4, 0.99))
    exact, thinned = (_core.sweep(*arguments, Plan(moves_p=False, thinning=n)) for n in (1, 8))
    assert_array_equal(thinned["q_gradient"], exact["q_gradient"])
    assert_allclose(thinned["q_hessian"][:, [0, 3, 5]], exact["q_hessian"][:, [0, 3, 5]], rtol=0.35)


@pytest.mark.parametrize("stored_snps", [300, 700])
def test_stored_hessians_give_the_same_step_at_the_same_point(stored_snps):
    case = Case(0, (50, 700, 4, 0.05))
    stored = np.zeros((stored_snps, 14), np.float32)
    arguments = runtime.workers(), case.engine.genotypes.packed, *case.point
    first, second = (_core.sweep(*arguments, Plan(), stored) for _ in range(2))
    assert stored[:256, 0].all()
    assert np.median(np.abs(first["p"] - second["p"])) < 1e-5
    assert second["loglik"] == pytest.approx(first["loglik"], rel=1e-3)


def passes(case, workers):
    packed, (q, p) = case.engine.genotypes.packed, case.point
    outcome = _core.sweep(workers, packed, q, p, Plan(thinning=3))
    solved = _core.Models(workers, q, outcome["q_gradient"], outcome["q_hessian"], simplex=True).solve()
    coding = floats(p[:, :3])
    products = packed.product(workers, coding, q, True), packed.product(workers, coding, p, False)
    return outcome["p"], outcome["loglik"], outcome["p_gain"], *solved, *products, packed.counts_by_sample(workers)


@pytest.mark.parametrize("shape", [(70, 40_000, 4, 0.02), (3000, 600, 9, 0.0)])
def test_threads_change_nothing(shape):
    case = Case(0, shape)
    for threads in (2, 7):
        for one, many in zip(passes(case, _core.Workers(1)), passes(case, _core.Workers(threads)), strict=True):
            assert_array_equal(one, many)


@pytest.mark.parametrize("simd", _core.simd_levels())
def test_simd_levels_agree(simd):
    case = Case(0, (150, 900, 7, 0.05))
    for best, other in zip(passes(case, _core.Workers(2)), passes(case, _core.Workers(2, simd)), strict=True):
        assert_allclose(other, best, rtol=1e-4, atol=2e-4)


def test_arrays_of_the_wrong_shape_or_order_are_refused():
    case = Case(0, (20, 30, 3, 0))
    with pytest.raises(ValueError, match="shape"):
        case.engine.score(Point(case.point.q[1:], case.point.p), Terms())
    with pytest.raises(ValueError, match="C-contiguous"):
        case.engine.halves(Point(np.asfortranarray(case.point.q), case.point.p), Terms(), Method.SCORE)
