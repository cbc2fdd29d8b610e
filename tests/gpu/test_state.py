"""The state on the card against the CPU's. Its sweeps meet their twins in compute/test_sweep.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix.arrays import floats, triangle_places
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.cuda import CudaEngine
from openadmix.compute.gpu import calls as card_calls
from openadmix.compute.gpu import plan
from openadmix.compute.gpu.card import card, opened_card
from openadmix.compute.steps import Method, Point, Sparsity, Terms
from openadmix.io.ploidy import HaploidRegion
from support import random_calls


def problem(samples, snps, k, missing=0.05, **model):
    calls, q, p = random_calls(0, samples, snps, k, missing, **model)
    return oa.open_genotypes(calls), Point(floats(0.9 * q + 0.1 / k), floats(p.clip(0.05, 0.95)))


def assert_same_point(state, other, atol):
    for found, expected in zip(state.fetch(), other.fetch(), strict=True):
        assert_allclose(found, expected, atol=atol)


@pytest.mark.parametrize("weighted", [False, True])
def test_curvature_and_a_change_of_basis(gpu, weighted):
    # Few enough SNPs that both engines model them all. Of more, each takes its own even sample.
    (genotypes, point), rng = problem(90, 900, 3, alpha=0.1), np.random.default_rng(0)
    terms = Terms(rng.integers(1, 4, 900, np.uint8), rng.integers(1, 3, 90, np.uint8)) if weighted else Terms()
    ours, theirs = (kind(genotypes).start(point, terms).sweep(Method.EXACT_NEWTON) for kind in (CudaEngine, CpuEngine))
    assert (ours.p_gain, ours.q_gain) == pytest.approx((theirs.p_gain, theirs.q_gain), rel=1e-3)
    assert_allclose(ours.curvature.slope, theirs.curvature.slope, atol=1e-3 * np.abs(theirs.curvature.slope).max())
    for found, expected in zip(*([*sweep.curvature.q, *sweep.curvature.p] for sweep in (ours, theirs)), strict=True):
        assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())
    shift = floats(0.03 * (np.eye(3) - rng.dirichlet(np.ones(3), 3)))
    basis = floats(np.linalg.inv(np.eye(3) + shift).T)
    assert_same_point(ours.curvature.shifted(shift, basis), theirs.curvature.shifted(shift, basis), 2e-4)


def test_a_haploid_region_and_a_penalty_go_through_the_host(gpu):
    genotypes, point = problem(60, 400, 3)
    terms = Terms(haploid=HaploidRegion(np.arange(60) < 25, np.arange(400) >= 300), sparsity=Sparsity(2.0, 0.1))
    ours, theirs = (kind(genotypes).start(point, terms).sweep(Method.EXACT_NEWTON) for kind in (CudaEngine, CpuEngine))
    assert ours.loglik == pytest.approx(theirs.loglik, rel=1e-6)
    assert_same_point(ours.end, theirs.end, 2e-4)


def test_moves(gpu):
    (genotypes, point), rng = problem(3000, 20, 3), np.random.default_rng(0)
    terms = Terms(fixed_q=rng.random(3000) < 0.2, fixed_p=rng.random(20) < 0.2)
    others = [Point(floats(rng.dirichlet(np.ones(3), 3000)), floats(rng.random((20, 3)))) for _ in range(2)]
    ours, theirs = (kind(genotypes).start(point, terms) for kind in (CudaEngine, CpuEngine))
    assert ours.alignment(*map(ours.at, others)) == pytest.approx(theirs.alignment(*map(theirs.at, others)), rel=1e-5)
    for factor in (0.7, -0.5):
        assert_same_point(*(state.extrapolated(state.at(others[0]), factor) for state in (ours, theirs)), 1e-6)
    assert_array_equal(ours.proportions(), point.q)


@pytest.mark.parametrize("k", [20, 35])
def test_hessians_in_several_squares(gpu, k):
    genotypes, point = problem(150, 200, k, 0.1)
    calls, q, p = genotypes.to_numpy(), point.q.astype(float), point.p.astype(float)
    sums = CudaEngine(genotypes).halves(point, Terms(fixed_p=True), Method.EXACT_NEWTON)[1]
    gradients, hessians = twins.proportion_models(calls, q, p)
    assert_allclose(sums.gradient, gradients, rtol=1e-4, atol=1e-3)
    assert_allclose(sums.hessian[:, triangle_places(k)], hessians, rtol=1e-4, atol=1e-3)
    state = CudaEngine(genotypes).start(point, Terms())
    exact, reused = state.sweep(Method.EXACT_NEWTON), state.sweep()
    hessians = np.einsum("ij,ia,ib->jab", twins.derivatives(calls, q, p)[1], q, q, optimize=True)
    assert_allclose(exact.curvature.p.hessians[:, triangle_places(k)], hessians, rtol=1e-4, atol=1e-3)
    assert reused.loglik == pytest.approx(exact.loglik, rel=1e-3)
    moved = state.sweep(Method.EM).end.fetch()
    assert_allclose(moved.q, twins.em_proportions(calls, q, twins.em_frequencies(calls, q, p)), atol=5e-6)


def test_thinned_hessians_average_to_the_exact_ones(gpu):
    genotypes, point = problem(40, 3000, 3, 0.02, fst=0.3, alpha=0.1)
    # Samples that are nearly of one population have surprising calls.
    point = point._replace(q=floats(point.q**3 / (point.q**3).sum(axis=1, keepdims=True)))
    engine, terms = CudaEngine(genotypes), Terms(fixed_p=True)
    exact = engine.halves(point, terms, Method.EXACT_NEWTON)[1]
    thinned = [engine.halves(point, terms, Method.NEWTON)[1] for _ in range(3)]
    for sums in thinned:
        assert sums.loglik == exact.loglik
        assert_array_equal(sums.gradient, exact.gradient)
        assert (sums.hessian != exact.hessian).all()
        assert_allclose(sums.hessian[:, [0, 3, 5]], exact.hessian[:, [0, 3, 5]], rtol=0.35)
    assert_allclose(np.mean([sums.hessian for sums in thinned], axis=0), exact.hessian, rtol=1e-4, atol=1e-3)


def test_a_hessian_is_used_until_its_row_or_q_has_moved(gpu):
    genotypes, point = problem(200, 300, 3)
    state = CudaEngine(genotypes).start(point, Terms())
    first = state.sweep()
    assert np.median(np.abs(state.sweep().end.fetch().p - first.end.fetch().p)) == 0

    def share_reused(q, p, rows):
        hessians = state.at(Point(floats(q), floats(p))).sweep().curvature.p.hessians
        return (hessians == first.curvature.p.hessians).all(axis=1)[rows].mean()

    p = np.concatenate([0.5 * point.p[:100], 0.999 * point.p[100:]])
    assert share_reused(point.q, p, slice(100, None)) > 0.9
    assert share_reused(point.q, p, slice(100)) == 0
    assert share_reused(0.5 * point.q + 0.5 / 3, p, slice(None)) == 0


def test_a_fit_is_repeatable(gpu):
    genotypes, point = problem(300, 1500, 3)
    engine = CudaEngine(genotypes)
    first, second = (engine.start(point, Terms()).sweep().end.sweep() for _ in range(2))
    assert first.loglik == second.loglik
    assert_same_point(first.end, second.end, 0)


def test_the_traffic_of_a_sweep_does_not_grow_with_the_data(driver):
    def traffic(samples, snps):
        genotypes, point = problem(samples, snps, 2)
        start = CudaEngine(genotypes).start(point, Terms())
        counters = [driver(name) for name in ("bytes_copied", "waits")]
        before = [counter.value for counter in counters]
        sweep = start.sweep()
        moved = sweep.curvature.shifted(floats(np.zeros((2, 2))), floats(np.eye(2)))
        moved.alignment(start, sweep.end), moved.extrapolated(start, 0.5)
        return [counter.value - old for counter, old in zip(counters, before, strict=True)]

    assert traffic(2000, 10) == traffic(9000, 10)
    assert traffic(10, 1000) == traffic(10, 20_000)
    assert traffic(2000, 1000)[0] < 100_000


def test_a_sweep_in_chunks_and_slabs_is_the_whole_one(gpu, monkeypatch):
    (genotypes, point), rng = problem(100, 2500, 2), np.random.default_rng(0)
    terms = Terms(rng.integers(3, size=2500, dtype=np.uint8), fixed_p=rng.random(2500) < 0.2)
    whole = CudaEngine(genotypes).start(point, terms).sweep()
    monkeypatch.setattr(card_calls, "RESIDENT_SHARE", 30_000 / card().free_bytes())
    monkeypatch.setattr(card_calls, "SLAB_BYTES", 10_000)
    monkeypatch.setattr(plan, "CHUNK_BYTES", 100_000)
    engine = CudaEngine(genotypes)
    pieces = engine.start(point, terms).sweep()
    assert 0 < len(engine.upload.calls().resident) < 1000
    assert pieces.loglik == pytest.approx(whole.loglik, rel=1e-8)
    assert_same_point(pieces.end, whole.end, 2e-5)


def test_more_chunks_need_no_more_allocations_or_waits(driver, monkeypatch):
    genotypes, point = problem(40, 2000, 2)

    def calls_of_the_driver(chunk_bytes):
        monkeypatch.setattr(plan, "CHUNK_BYTES", chunk_bytes)
        start = CudaEngine(genotypes).start(point, Terms())
        counters = [driver(name) for name in ("launches", "allocations", "waits")]
        before = [counter.value for counter in counters]
        start.sweep()
        return [counter.value - old for counter, old in zip(counters, before, strict=True)]

    one, many = calls_of_the_driver(10**6), calls_of_the_driver(30_000)
    assert one[0] < many[0]
    assert one[1:] == many[1:]


@pytest.mark.parametrize("pools", [0, 1])
def test_genotypes_larger_than_the_card_are_streamed(driver, pools):
    genotypes, point = problem(1600, 3200, 2)
    whole = CudaEngine(genotypes).start(point, Terms()).sweep()
    card().trim()
    driver("memory").value, driver("pools").value = (before := driver("used").value) + 1_700_000, pools
    opened_card.cache_clear()
    engine = CudaEngine(genotypes)
    streamed = engine.start(point, Terms()).sweep()
    assert 0 < len(engine.upload.calls().resident) < 3000
    assert streamed.loglik == pytest.approx(whole.loglik, rel=1e-8)
    assert_same_point(streamed.end, whole.end, 2e-5)
    del streamed, engine
    opened_card.cache_clear()
    assert driver("used").value == before
