from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix import machine
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.levels import coarse_start
from openadmix.ancestry.matching import match_columns
from openadmix.ancestry.starts import em_start
from openadmix.ancestry.views import View
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.steps import Fold, Method, Terms
from openadmix.evaluate.metrics import rmse
from support import random_calls, random_shape

# These are tests of the maximum. Its correction has its own.
fit = partial(oa.fit, estimator="ml")


def assert_is_an_optimum(calls, result):
    q, p = result.q.astype(float), result.p.astype(float)
    assert result.converged
    assert_allclose(q.sum(axis=1), 1, atol=1e-5)
    assert min(q.min(), p.min(), 1 - p.max()) >= 0.99e-5
    weights = result.samples["ploidy"].to_numpy()[:, None] / 2
    assert result.loglik == pytest.approx(twins.loglik(calls, q, p, weights), rel=1e-6, abs=5e-3)
    for _ in range(5):
        p = twins.em_frequencies(calls, q, p, weights)
        q = twins.em_proportions(calls, q, p, weights)
    assert twins.loglik(calls, q / q.sum(axis=1, keepdims=True), p, weights) < result.loglik + 0.05


@pytest.mark.parametrize("seed", range(30))
def test_any_shape_reaches_an_optimum(seed):
    n, m, k, missing = random_shape(seed)
    calls = random_calls(seed, max(n, k), m, k, missing)[0]
    calls[0, 0] = 1
    assert_is_an_optimum(calls, fit(calls, k, seed=seed))


@pytest.mark.parametrize("k", [33, 128])
def test_large_k(k):
    calls = random_calls(0, 130, 40, k, 0.02)[0]
    result = fit(calls, k, max_sweeps=15)
    assert result.loglik == pytest.approx(twins.loglik(calls, result.q, result.p), rel=1e-4)
    assert result.loglik > fit(calls, k // 2, max_sweeps=15).loglik


@pytest.mark.parametrize(("n", "m"), [(150, 40_000), (9000, 700)])
def test_thinned_levels_lead_to_the_truth(n, m):
    calls, q, _ = random_calls(0, n, m, 3, 0.02, fst=0.3)
    result = fit(calls, 3)
    assert_is_an_optimum(calls, result)
    assert rmse(result.q, q) < 0.04


@pytest.mark.parametrize("acceleration", ["momentum", "quasi-newton", "none"])
def test_the_papers_start_and_every_acceleration_reach_the_same_optimum(acceleration):
    calls = random_calls(1, 150, 1500, 3, 0.02)[0]
    default, other = fit(calls, 3), fit(calls, 3, start="em", acceleration=acceleration)
    assert other.loglik == pytest.approx(default.loglik, abs=0.05)
    assert rmse(other.q, default.q) < 2e-3


def test_empty_and_monomorphic_rows_are_kept(capsys):
    calls = random_calls(0, 41, 600, 2, 0.1)[0]
    calls[:, 0], calls[:, 1], calls[:, 2], calls[7] = 0, 2, -1, -1
    result = fit(calls, 2)
    assert_is_an_optimum(calls, result)
    assert_allclose(result.p[:3], [[1e-5] * 2, [1 - 1e-5] * 2, [0.5] * 2], atol=1e-6)
    assert_array_equal(result.q[7], 0.5)
    assert result.samples.filter("few_calls")["IID"].to_list() == ["sample8"]
    assert "sample8" in capsys.readouterr().err


def test_haploid_samples_count_once():
    calls = random_calls(0, 60, 1200, 2)[0] & 2
    inferred, diploid = fit(calls, 2), fit(calls, 2, ploidy=2)
    assert (inferred.samples["ploidy"] == 1).all()
    assert inferred.loglik == pytest.approx(diploid.loglik / 2, abs=0.01)
    assert_allclose(inferred.q, diploid.q, atol=2e-3)


def test_threads_do_not_change_a_fit():
    calls = random_calls(0, 200, 9000, 4, 0.02)[0]
    one, two = (fit(calls, 3, aims=4000, threads=threads) for threads in (1, 2))
    assert_array_equal(one.q, two.q)
    assert_array_equal(one.p, two.p)
    assert one.loglik == two.loglik


def test_results_are_not_copied_from_rust(cohort):
    result = fit(cohort[0], 3)
    assert not result.q.flags.owndata
    assert not result.p.flags.owndata


def test_a_fit_cut_short_says_so(cohort, capsys):
    assert not fit(cohort[0], 3, start="em", max_sweeps=2).converged
    assert "did not converge" in capsys.readouterr().err


def converge(calls, terms, k=3, start=None):
    engine = CpuEngine(oa.open_genotypes(calls))
    ascent = Ascent(engine, terms, start or coarse_start(View(engine, terms), k, np.random.default_rng(0)))
    assert ascent.run(1e-10, 500)
    return ascent.finish()


def test_weights_fit_as_repeated_snps_do():
    calls = random_calls(0, 100, 900, 3)[0]
    weights = np.random.default_rng(0).poisson(1, 900).astype(np.uint8)
    weighted, loglik = converge(calls, Terms(snp_weights=weights))
    repeated, expected = converge(np.repeat(calls, weights, axis=1), Terms())
    assert loglik == pytest.approx(expected, abs=0.02)
    assert rmse(weighted.q, repeated.q) < 1e-3


def test_a_fold_hides_its_calls_from_a_refit():
    calls, fold = random_calls(0, 100, 900, 3)[0], Fold(0, 4, 1)
    hidden = oa.open_genotypes(calls).packed.masked(*fold).unpack(oa.runtime.workers()).T < 0
    start = converge(calls, Terms())[0]
    first, second = (converge(c, Terms(fold=fold), start=start) for c in (calls, np.where(hidden, 0, calls)))
    assert_array_equal(first[0].q, second[0].q)


def test_fixed_rows_stay_while_the_rest_converge():
    engine, rng = CpuEngine(oa.open_genotypes(random_calls(0, 100, 900, 3)[0])), np.random.default_rng(0)
    start, terms = (
        em_start(engine, Terms(), 3, rng),
        Terms(fixed_q=rng.random(100) < 0.1, fixed_p=rng.random(900) < 0.1),
    )
    ascent = Ascent(engine, terms, start)
    assert ascent.run(1e-9, 500)
    assert_array_equal(ascent.ahead.q[terms.fixed_q], start.q[terms.fixed_q])
    assert_array_equal(ascent.ahead.p[terms.fixed_p], start.p[terms.fixed_p])


def test_failed_newton_steps_fall_back_on_em():
    class Clumsy(CpuEngine):
        def halves(self, point, terms, method):
            methods.append(method)
            step, sums = super().halves(point, terms, method)
            return step, sums if method is Method.EM or len(methods) == 1 else sums._replace(loglik=np.nan)

    methods, engine = [], Clumsy(oa.open_genotypes(random_calls(0, 40, 200, 2)[0]))
    ascent = Ascent(engine, Terms(), em_start(CpuEngine(engine.genotypes), Terms(), 2, np.random.default_rng(0)))
    ascent.step()
    first = ascent.loglik
    ascent.run(0, 5)
    assert methods == [Method.NEWTON] * 3 + [Method.EXACT_NEWTON, Method.EM]
    assert ascent.loglik > first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 62}, "more than the 61 samples"),
        ({"k": 0}, "from 1 to 128"),
        ({"k": 2.5}, "whole number"),
        ({"k": 2, "tol": np.nan}, "tol"),
        ({"k": 2, "start": "svd"}, "'search', 'em'"),
        ({"k": 2, "ploidy": 4}, "ploidy"),
        ({"k": 2, "seed": -1}, "seed"),
        ({"k": 2, "threads": 0}, "threads"),
    ],
)
def test_bad_arguments(cohort, arguments, message):
    with pytest.raises(oa.InputError, match=message):
        fit(cohort[0], **arguments)


def test_a_job_too_large_for_memory_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**9)
    with pytest.raises(oa.MemoryLimitError, match=r"needs about \d+\.\d GB .* may use 1.0 GB"):
        fit(np.ones((20_000, 10), np.int8), 128)


ADMIXTURE_LOGLIKS = {1: -4169323.01, 2: -3835365.43, 3: -3799887.17, 4: -3789058.69, 5: -3778955.72}


@pytest.mark.parametrize("k", ADMIXTURE_LOGLIKS)
def test_hapmap3_against_admixture(data, k):
    result = fit(data / "hapmap3/hapmap3", k, all_chromosomes=True)
    assert result.loglik > ADMIXTURE_LOGLIKS[k] - 0.1
    if k <= 3:
        assert result.loglik < ADMIXTURE_LOGLIKS[k] + 0.1
        q, p = (np.loadtxt(data / f"hapmap3/admixture/hapmap3.{k}.{name}", ndmin=2) for name in "QP")
        order = match_columns(result.q, q)
        assert_allclose(result.q[:, order], q, atol=0.002)
        assert_allclose(result.p[:, order], p, atol=0.005)


@pytest.mark.parametrize("name", ["anolis", "radseq", "mouse_hs1940"])
def test_awkward_real_data(data, name):
    genotypes = oa.open_genotypes(data / name / name).subset(slice(300))
    assert_is_an_optimum(genotypes.to_numpy(), fit(genotypes, 3))
