import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import openadmix as oa
import twins
from openadmix.aims.packed import PackedFeatures
from openadmix.aims.skfr import sparse_kmeans
from openadmix.compute.cpu import CpuEngine
from support import random_calls


def features_of(calls):
    return PackedFeatures(CpuEngine(oa.open_genotypes(calls)))


@pytest.mark.parametrize("seed", range(10))
def test_without_missing_calls_it_is_algorithm_1a(seed):
    k = 2 + seed % 3
    calls = random_calls(seed, 90 + 40 * seed, 300, k)[0]
    x, start = twins.standardise(calls), (np.arange(len(calls)) % k).astype(np.int32)
    labels, previous = start, None
    while not np.array_equal(labels, previous):
        previous = labels
        labels, centres, ranking = twins.paper_skfr_step(x, labels, np.zeros((k, 300)), 40)
    result = sparse_kmeans(features_of(calls), start, k, 40)
    assert_array_equal(result.labels, labels)
    assert_array_equal(result.ranking, ranking)
    assert_allclose(result.centres.T, centres[:, ranking], atol=1e-9)


@pytest.mark.parametrize("seeding", ["pca", "kmeans++"])
@pytest.mark.parametrize("seed", range(8))
def test_with_missing_calls_it_ends_at_a_fixed_point_of_algorithm_1b(seed, seeding):
    k = 2 + seed % 4
    calls = random_calls(seed, 70 + 9 * seed, 350, k, missing=0.05 * seed)[0]
    calls[:, 0], calls[:, 1] = 2, -1
    x, aims = twins.standardise(calls), oa.select_aims(calls, k, 50, seeding=seeding, seed=seed)
    centres = np.zeros((k, 350))
    centres[:, aims.ranking] = aims.centers
    labels, new_centres, ranking = twins.paper_skfr_step(x, aims.clusters, centres, 50)
    assert_array_equal(labels, aims.clusters)
    assert set(ranking) == set(aims.ranking)
    assert_allclose(new_centres, centres, atol=1e-9)
    assert aims.loss == pytest.approx(np.nansum((x - centres[labels]) ** 2))
    assert (np.diff(aims.scores) <= 0).all()


def test_following_a_few_moves_equals_counting_again():
    calls = random_calls(0, 700, 200, 3, 0.1)[0]
    features, labels = features_of(calls), (np.arange(700) % 3).astype(np.int32)
    features.scores(labels, 3)
    labels = np.where(np.isin(np.arange(700), [1, 2, 650]), 0, labels)
    assert_array_equal(features.scores(labels, 3), features_of(calls).scores(labels, 3))


@pytest.mark.parametrize("seeding", ["pca", "kmeans++"])
def test_no_cluster_is_empty_even_among_clones(seeding):
    assert set(oa.select_aims(np.ones((5, 9), int), 5, 3, seeding=seeding).clusters) == set(range(5))


@pytest.mark.parametrize(("k", "n_aims", "message"), [(1, 5, "at least 2"), (2, 401, "from 400"), (2, 0, "at least 1")])
def test_impossible_requests(cohort, k, n_aims, message):
    with pytest.raises(oa.InputError, match=message):
        oa.select_aims(cohort[0], k, n_aims)


@pytest.mark.parametrize("seed", range(1, 6))
def test_clusters_are_the_superpopulations_of_1000_genomes(data, seed):
    aims = oa.select_aims(data / "1kg_phase3/1kg_phase3", 5, 5000, seed=seed)
    labels = pl.read_csv(data / "1kg_phase3/labels.tsv", separator="\t")
    truth = aims.genotypes.samples.join(labels, on="IID", maintain_order="left")["superpop"].to_numpy()
    assert adjusted_rand_score(truth, aims.clusters) >= 0.85
    assert adjusted_rand_score(truth[truth != "AMR"], aims.clusters[truth != "AMR"]) >= 0.98
