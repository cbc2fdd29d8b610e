"""Per-cluster markers, paths, the gap statistic and the dense estimator."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import openadmix as oa
import twins
from support import random_calls, random_shape, write_bed


@pytest.mark.parametrize("missing", [0, 0.2])
def test_each_cluster_keeps_its_own_best_markers(missing):
    calls = random_calls(0, 150, 400, 3, missing)[0]
    x, aims = twins.standardise(calls), oa.select_aims(calls, 3, 30, per_cluster=True)
    centres = np.zeros((3, 400))
    for cluster, centre in enumerate(centres):
        rows = x[aims.clusters == cluster]
        means = np.nanmean(rows, axis=0)
        best = np.argsort(-(~np.isnan(rows)).sum(axis=0) * means**2)[:30]
        centre[best] = means[best]
    assert_allclose(aims.centers, centres[:, aims.ranking], atol=1e-9)
    distances = np.nansum((x[:, None] - centres) ** 2, axis=2)
    assert_array_equal(distances.argmin(axis=1), aims.clusters)
    assert aims.loss == pytest.approx(distances.min(axis=1).sum())
    assert aims.table["clusters"].str.contains("2").sum() == 30


def test_a_path_runs_from_most_markers_to_fewest(cli, cohort):
    cli("aims", cohort[0], "-k", 3, "--aims", "50,200,100")
    tables = [pl.read_csv(f"cohort.{level}.aims.tsv", separator="\t") for level in (200, 100, 50)]
    assert [len(table) for table in tables] == [200, 100, 50]
    assert tables[0]["id"].equals(oa.select_aims(cohort[0], 3, 200).table["id"])
    assert Path("cohort.aims.tsv").read_text() == Path("cohort.50.aims.tsv").read_text()


def test_markers_chosen_on_some_samples_serve_everyone_even_without_ids(cli, cohort):
    bim = Path(f"{cohort[0]}.bim")
    bim.write_text("".join(f"1 . 0 {j + 1} A G\n" for j in range(400)))
    Path("some").write_text("".join(f"id{i}\n" for i in range(40)))
    cli("aims", cohort[0], "-k", 3, "--aims", 70, "--keep", "some")
    assert "61 samples x 70 variants" in cli("fit", cohort[0], "-k", 3, "--extract", "cohort.aims.tsv")


def shuffled(genotypes, seed):
    return replace(genotypes, packed=genotypes.packed.shuffled(seed))


@pytest.mark.parametrize("seed", range(10))
def test_a_shuffle_keeps_each_snps_calls_and_is_the_same_in_every_view(seed):
    n, m, k, missing = random_shape(seed)
    genotypes = oa.open_genotypes(random_calls(seed, n + 3, m, k, missing)[0]).subset(slice(3, None))
    view = shuffled(genotypes, seed)
    assert_array_equal(np.sort(view.to_numpy(), axis=0), np.sort(genotypes.to_numpy(), axis=0))
    assert_array_equal(view.subset(slice(None, None, 2), slice(None, None, 3)).to_numpy(), view.to_numpy()[::2, ::3])


def test_a_shuffle_is_uniform():
    calls = shuffled(oa.open_genotypes(np.tile([[0], [0], [1], [2]], 24_000)), 1).to_numpy()
    _, counts = np.unique(calls, axis=1, return_counts=True)
    assert len(counts) == 12
    assert_allclose(counts, 2000, atol=200)


def test_the_gap_finds_the_true_k_and_none_in_noise(cli, tmp_path):
    calls = random_calls(0, 200, 2000, 4, 0.02, alpha=0.02)[0]
    cli("aims", write_bed(tmp_path / "a", calls), "-k", "2-7", "--aims", 200)
    record = json.loads(Path("a.gap.json").read_text())
    assert (record["k"], [row["k"] for row in record["curve"]]) == (4, [1, 2, 3, 4, 5, 6, 7])
    assert pl.read_csv("a.clusters.tsv", separator="\t")["cluster"].n_unique() == 4
    noise = write_bed(tmp_path / "b", np.random.default_rng(0).permuted(calls, axis=0))
    assert "K = 1" in cli("aims", noise, "-k", "2-7", "--aims", 200, "--out", "a")
    assert not Path("a.aims.tsv").exists()


def test_the_sparsity_gap_stops_where_the_informative_markers_do():
    calls = np.hstack([random_calls(0, 150, 100, 3, fst=0.5, alpha=0.02)[0], random_calls(1, 150, 1900, 1)[0]])
    gap = oa.gap_statistic(calls, 3, [50, 500, 2000])
    assert (gap.k, gap.n_aims) == (3, 50)


@parametrize_with_checks([oa.SparseKMeans(), oa.SparseKMeans(3, seeding="kmeans++", per_cluster=True, n_init=3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("per_cluster", [False, True])
@pytest.mark.parametrize(("dtype", "missing"), [(np.float64, 0), (np.float32, 0.1)])
def test_dense_and_packed_agree(per_cluster, dtype, missing):
    calls = random_calls(0, 160, 900, 4, missing, alpha=0.05)[0]
    calls[:, 5] = 2
    matrix = np.where(calls < 0, np.nan, calls).astype(dtype)
    packed = oa.select_aims(calls, 4, 50, per_cluster=per_cluster)
    dense = oa.SparseKMeans(4, 50, per_cluster=per_cluster, n_init=10, random_state=1).fit(matrix)
    assert_array_equal(dense.labels_, packed.clusters)
    assert_array_equal(dense.ranking_, packed.ranking)
    assert dense.inertia_ == pytest.approx(packed.loss, rel=1e-5)
    assert_array_equal(dense.predict(matrix), dense.labels_)
    if not per_cluster:
        assert_allclose(
            dense.cluster_centers_[0, dense.ranking_],
            np.nanmean(matrix[dense.labels_ == 0], 0)[dense.ranking_],
            atol=1e-5,
        )
