"""The search among optima. benches/optima.py is the same comparison over many panels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import cut_tree, ward

import openadmix as oa
from openadmix.ancestry import candidates, runs
from openadmix.ancestry.effort import doubt
from openadmix.ancestry.search import Search
from openadmix.compute.steps import Point
from support import random_calls, separate_populations

pytestmark = pytest.mark.full_search


def private_alleles(seed, sizes=(20, 20, 4, 4), snps=300):
    """Large groups with rare private alleles, and small groups with common ones, which a PCA favours."""
    rng = np.random.default_rng(seed)
    members, frequencies = np.repeat(np.arange(len(sizes)), sizes), [0.25 if size > 10 else 0.9 for size in sizes]
    owners = np.repeat(np.arange(len(sizes)), [snps if size > 10 else snps // 3 for size in sizes])
    return rng.binomial(2, (members[:, None] == owners) * np.take(frequencies, owners)).astype(np.int8), members


def ml(calls, k, **options):
    return oa.fit(calls, k, estimator="ml", quiet=True, **options)


@pytest.mark.parametrize("seed", range(3))
def test_private_alleles_do_not_mislead_it(seed):
    calls, members = private_alleles(seed)
    result = ml(calls, 2, seed=seed)
    assert result.loglik > ml(calls, 2, start="em", runs=20).loglik - 0.1
    assert result.q[members == 0].argmax(axis=1).mean() == 1 - result.q[members == 1].argmax(axis=1).mean()


def test_it_also_searches_beside_labels():
    calls, members = private_alleles(0, (20, 20, 20, 4, 4))
    labels = ["a" if index < 5 else None for index in range(len(calls))]
    result = ml(calls, 3, supervised=labels)
    assert len({result.q[members == group].mean(axis=0).argmax() for group in range(3)}) == 3
    assert result.q[:5, 0].min() > 0.999


def test_ipyrad_reaches_the_best_known_optimum(data):
    assert ml(data / "ipyrad/ipyrad.vcf.gz", 4).loglik > -57611.0 - 10


def test_threads_do_not_change_it():
    calls = private_alleles(1)[0]
    one, two = (ml(calls, 3, threads=threads) for threads in (1, 2))
    assert_array_equal(one.q, two.q)


def test_effort_follows_doubt(monkeypatch):
    rounds, try_all = [], Search.try_all
    monkeypatch.setattr(Search, "try_all", lambda *arguments: rounds.append(1) or try_all(*arguments))
    clear = ml(random_calls(0, 1500, 2500, 3, fst=0.05)[0], 3)
    assert not rounds
    doubtful = ml(private_alleles(0)[0], 2)
    assert len(rounds) >= 2
    assert doubt(Point(clear.q, clear.p)) < 0.1 < 0.9 < doubt(Point(doubtful.q, doubtful.p))


def test_runs_report_a_second_mode():
    # Any two of four equally distant populations can share a column.
    calls = separate_populations(0, [30] * 4, 1500, fst=0.2)[0]
    result = ml(calls, 3, runs=10)
    assert len({run.mode for run in result.runs}) > 1
    assert result.loglik < ml(calls, 3).loglik + 0.1


def test_a_range_mends_a_poor_fit_from_its_neighbours(monkeypatch):
    calls, search = private_alleles(0)[0], runs.coarse_start
    best = ml(calls, 2).loglik

    def misled(view, k, rng):
        poor = np.eye(2, dtype=np.float32)[(np.arange(48) >= 44).astype(int)].clip(1e-5)
        return view.from_proportions(poor).ahead if k == 2 else search(view, k, rng)

    monkeypatch.setattr(runs, "coarse_start", misled)
    assert ml(calls, 2).loglik < best - 100
    assert oa.fit_range(calls, [2, 3], estimator="ml", quiet=True)[2].loglik > best - 0.1


def test_the_likelihood_never_falls_as_k_rises(monkeypatch):
    calls, search = private_alleles(0)[0], runs.coarse_start

    def stuck(view, k, rng):
        poor = np.eye(3, dtype=np.float32)[np.digitize(np.arange(48), [46, 47])].clip(1e-5)
        return view.from_proportions(poor).ahead if k == 3 else search(view, k, rng)

    monkeypatch.setattr(runs, "coarse_start", stuck)
    monkeypatch.setattr(runs, "start_from_neighbours", lambda *_: None)
    study = oa.fit_range(calls, [2, 3], estimator="ml", quiet=True)
    assert ml(calls, 3).loglik < study[2].loglik <= study[3].loglik


def test_the_tree_is_wards():
    points = np.random.default_rng(0).normal(size=(30, 3))
    ours, theirs = candidates._ward_tree(points), cut_tree(ward(points))[:, ::-1].T
    for mine, expected in zip(ours, theirs, strict=True):
        assert_array_equal(mine[:, None] == mine, expected[:, None] == expected)
