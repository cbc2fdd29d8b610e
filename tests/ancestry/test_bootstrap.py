import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.ancestry.bootstrap import Blocks
from support import random_calls


def variants(sizes, gap):
    positions = np.concatenate([gap * np.arange(1, size + 1) for size in sizes])
    return pl.DataFrame({"chromosome": np.repeat(np.arange(len(sizes)), sizes).astype(str), "position": positions})


@pytest.mark.parametrize(
    ("sizes", "gap", "length"),
    [([3000, 1500, 30], 200_000, 50), ([600, 400], 100, 20), ([1000], 0, 20), ([1, 2, 5] * 100, 10, 16)],
)
def test_blocks_weigh_all_snps_alike_and_are_at_least_fifty(sizes, gap, length):
    blocks, rng = Blocks.of(variants(sizes, gap)), np.random.default_rng(0)
    assert blocks.length == length
    assert (blocks.sizes / np.minimum(blocks.sizes, blocks.length)).sum() >= 50
    draws = np.array([blocks.draw(rng) for _ in range(1500)])
    assert_allclose(draws.mean(axis=0), 1, atol=0.12)
    # No block crosses to the next contig, so each holds a whole number of them.
    for size, own in zip(sizes, np.split(draws, np.cumsum(sizes)[:-1], axis=1), strict=True):
        assert not (own.sum(axis=1) % min(size, length)).any()
        assert size > length or (own == own[:, :1]).all()


def test_blocks_follow_positions_in_an_unsorted_file():
    table, shuffle = variants([300, 200], 10**6), np.random.default_rng(0).permutation(500)
    ordered, shuffled = (Blocks.of(t).draw(np.random.default_rng(1)) for t in (table, table[shuffle]))
    assert_array_equal(shuffled, ordered[shuffle])


def test_too_few_variants_are_refused():
    with pytest.raises(oa.InputError, match="at least 50 variants"):
        oa.fit(random_calls(0, 20, 49, 2)[0], 2, bootstrap=True)


def test_standard_errors_are_admixtures(data):
    result = oa.fit(data / "hapmap3/hapmap3", 3, all_chromosomes=True, bootstrap=50)
    q, se = (np.loadtxt(data / f"hapmap3/admixture/hapmap3.3.{ending}") for ending in ("Q", "Q_se"))
    assert 0.8 < np.median(result.bootstrap.se[:, oa.match_columns(result.q, q)][se > 0.005] / se[se > 0.005]) < 1.25


@pytest.mark.parametrize("name", ["anolis", "radseq"])
def test_contigs_and_unplaced_variants_have_standard_errors(data, name):
    assert oa.fit(data / name / f"{name}.bed", 3, bootstrap=30).bootstrap.se.max() > 0.005


def test_a_projections_intervals_cover_the_truth():
    calls, q, p = random_calls(0, 200, 3000, 3, alpha=3)
    genotypes = oa.open_genotypes(calls)
    model = oa.Model(genotypes.variants.with_columns(used=True), p.astype(np.float32).clip(1e-5, 1 - 1e-5), "abc")
    result = oa.project(model, genotypes, bootstrap=100)
    assert 0.9 < np.mean(np.abs(result.q - q) < 1.96 * result.bootstrap.se) < 0.98
    assert np.abs(result.bootstrap.bias).mean() < 0.3 * result.bootstrap.se.mean()


def test_project_writes_standard_errors(cli, cohort):
    cli("fit", cohort[0], "-k", 3)
    cli("project", "cohort.3.model", cohort[0], "--bootstrap", 10)
    assert np.loadtxt("cohort.projected.3.Q_se").max() > 0.01


@pytest.mark.parametrize(("megabases", "length"), [(0, 20), (0.1, 20), (0.55, 18), (1, 10), (2.5, 4), (50, 1)])
def test_a_block_has_the_snps_of_10_megabases_and_no_more_than_a_fiftieth(megabases, length):
    # The third contig has no positions, and the others start far from 0.
    places = np.r_[100 + np.arange(11), 500 + np.arange(11), np.zeros(978)] * megabases * 1e6
    table = pl.DataFrame({"chromosome": np.repeat(["1", "2", "3"], [11, 11, 978]), "position": places.astype(int)})
    assert Blocks.of(table).length == length
