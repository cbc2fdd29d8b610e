"""The scan, against plain algebra and a known truth."""

import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import openadmix as oa
from association.cohorts import cases, polygenic, projection, sibships, standardised, with_noise
from openadmix.association.mixed import solvers
from openadmix.association.scan import scanning
from openadmix.association.scan.significance import student_log_p
from openadmix.compute.cpu import CpuEngine
from support import random_calls, write_bed

SIZE, SNPS = 400, 1600
CHROMOSOMES = np.repeat(["1", "2", "3", "4"], SNPS // 4)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    calls, rng = sibships(0, 100, 4, SNPS), np.random.default_rng(0)
    y = with_noise(rng, polygenic(rng, calls), 0.5) + 0.5 * standardised(calls)[:, 7]
    return oa.open_genotypes(write_bed(tmp_path_factory.mktemp("scan") / "a", calls, CHROMOSOMES)), calls, y


@pytest.fixture
def iterating(monkeypatch):
    return lambda: monkeypatch.setattr(solvers, "EXACT_SAMPLES", 0)


def deviates(table):
    return (table["beta"] / table["standard_error"]).to_numpy()


def test_it_is_generalised_least_squares_without_the_chromosome(study):
    genotypes, calls, y = study
    age = np.random.default_rng(1).normal(size=SIZE)
    found = oa.scan(genotypes, y + age, age)["trait"]
    fixed = np.column_stack([np.ones(SIZE), age])
    for snp in (7, 500, SNPS - 1):
        kinship = oa.kinship(calls[:, CHROMOSOMES[snp] != CHROMOSOMES]).to_numpy()
        matrix, x = (
            projection(kinship / kinship.diagonal().mean(), found.heritability.estimate, fixed)[0],
            calls[:, snp],
        )
        beta = x @ matrix @ y / (x @ matrix @ x)
        se = np.sqrt((y - beta * x) @ matrix @ (y - beta * x) / (SIZE - 3) / (x @ matrix @ x))
        row = found.table.row(snp, named=True)
        assert (row["beta"], row["standard_error"]) == pytest.approx((beta, se), rel=1e-3)
        assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(beta / se), SIZE - 3), rel=0.01)
        assert (row["effect_allele_frequency"], row["n"]) == pytest.approx((x.mean() / 2, SIZE))


@pytest.mark.parametrize("kind", ["normal", "binary", "skewed", "grouped", "given"])
def test_iterations_give_the_exact_scan(study, iterating, kind):
    genotypes, _, y = study
    y = {"binary": cases(y, 0.3), "skewed": np.exp(y)}.get(kind, y)
    options = {"grouped": {"grouping": np.arange(SIZE) // 8}, "given": {"kinship": oa.kinship(genotypes)}}.get(kind, {})
    exact = oa.scan(genotypes, y, **options).table.drop_nulls()
    iterating()
    iterative = oa.scan(genotypes, y, **options).table.drop_nulls()
    assert exact["p_value"].arg_min() == iterative["p_value"].arg_min() == 7
    assert np.corrcoef(deviates(exact), deviates(iterative))[0, 1] > 0.998
    assert np.mean(deviates(iterative) ** 2) == pytest.approx(np.mean(deviates(exact) ** 2), rel=0.03)


@pytest.mark.parametrize("is_exact", [True, False])
def test_traits_share_passes_and_keep_their_own_samples(study, iterating, monkeypatch, is_exact):
    genotypes, calls, y = study
    rng = np.random.default_rng(2)
    traits = {
        "a": y,
        "b": with_noise(rng, polygenic(rng, calls), 0.3),
        "gaps": np.where(np.arange(SIZE) % 5, y, np.nan),
    }
    traits["ill"] = cases(y, 0.4)
    passes, product = [], CpuEngine.product
    monkeypatch.setattr(
        CpuEngine, "product", lambda *given, **named: passes.append(len(given[1])) or product(*given, **named)
    )
    if not is_exact:
        iterating()
    together, shared = oa.scan(genotypes, traits), sum(passes)
    for name, values in traits.items():
        assert_allclose(together[name].table["beta"], oa.scan(genotypes, values).table["beta"], rtol=0.01, atol=0.004)
    assert (together["gaps"].n_samples, together["ill"].family) == (320, "binomial")
    assert together.table["trait"].n_unique() == 4
    assert is_exact or shared < 0.6 * (sum(passes) - shared)


def test_a_trait_that_fails_ends_the_others(study, iterating, monkeypatch):
    def failing(*_):
        raise oa.InputError("no")

    iterating()
    monkeypatch.setattr(scanning, "tests_of", failing)
    before = set(threading.enumerate())
    with pytest.raises(oa.InputError, match="no"):
        oa.scan(study[0], np.column_stack([study[2], cases(study[2], 0.5)]), quiet=True)
    for thread in set(threading.enumerate()) - before:
        thread.join()


@pytest.mark.parametrize("kind", ["normal", "log-normal", "few cases"])
def test_p_values_hold_for_rare_alleles_under_structure(kind):
    (common, q, _), rng = random_calls(0, 800, 1000, 2, alpha=0.05), np.random.default_rng(3)
    rare = rng.binomial(2, q @ rng.dirichlet([0.5, 0.5], 6000).T * 0.02).astype(np.int8)
    genotypes, found = oa.open_genotypes(np.hstack([common, rare])), []
    kinship = oa.kinship(common)
    for _ in range(3):
        y = with_noise(rng, polygenic(rng, common) + 2 * q[:, 0], 0.3)
        y = {"normal": y, "log-normal": np.exp(1.5 * y), "few cases": cases(y, 0.02)}[kind]
        found += oa.scan(genotypes, y, kinship=kinship).table["p_value"][1000:].drop_nulls().to_list()
    assert np.mean(np.array(found) < 1e-3) < 1.6e-3
    # With 16 cases a test can take few values, so one that is valid must fall short of its level.
    assert (0.01 if kind == "few cases" else 0.03) < np.mean(np.array(found) < 0.05) < 0.06


def test_the_effect_on_a_binary_trait_is_a_log_odds_ratio():
    rng = np.random.default_rng(0)
    calls = np.column_stack([rng.binomial(2, 0.03, 1500), random_calls(0, 1500, 300, 1)[0]])
    y = rng.random(1500) < 1 / (1 + np.exp(3.5 - 2 * calls[:, 0]))
    row = oa.scan(calls, y).table.row(0, named=True)
    assert row["beta"] == pytest.approx(2, abs=2 * row["standard_error"])
    assert row["standard_error"] < 0.4


@pytest.mark.parametrize(("deviate", "freedom"), [(45.0, 100_000), (90.0, 2000), (1e9, 40)])
def test_p_values_below_any_float(deviate, freedom):
    start = stats.t.logpdf(deviate, freedom)
    rest = integrate.quad(lambda u: np.exp(stats.t.logpdf(deviate * u, freedom) - start), 1, 3, points=[1.001, 1.05])[0]
    assert student_log_p(np.array([deviate]), freedom)[0] == pytest.approx(np.log(2 * deviate * rest) + start, abs=1e-3)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["7"] * SNPS, "one chromosome, so each of 10 stretches"),
        (["0"] * SNPS, "not named, so each of 20 runs"),
        ([f"contig{j // 4}" for j in range(SNPS)], "400 contigs were left out of the kinship in 20 groups"),
    ],
)
def test_what_is_left_out_is_said(study, tmp_path, names, words):
    found = oa.scan(write_bed(tmp_path / "b", study[1][:200], names), study[2][:200])
    assert words in found.summary()
    assert found.table["p_value"].arg_min() == 7
    assert len(oa.manhattan_plot(found).axes[0].lines) == 3


@pytest.mark.parametrize("is_exact", [True, False])
def test_x_is_adjusted_for_sex_and_counts_a_males_allele_once(study, tmp_path, iterating, is_exact):
    rng, is_male = np.random.default_rng(4), np.arange(SIZE) % 2 == 0
    x = np.where(is_male[:, None], 2 * rng.binomial(1, 0.3, (SIZE, 200)), rng.binomial(2, 0.3, (SIZE, 200)))
    # Some pipelines call a male's one allele as a heterozygote, which ties the SNP to sex.
    x[is_male, 100:] //= 2
    prefix = write_bed(tmp_path / "x", np.hstack([study[1], x]), [*CHROMOSOMES, *["X"] * 200], sex=2 - is_male)
    if not is_exact:
        iterating()
    found = oa.scan(prefix, study[2] + 3 * is_male + x[:, 0], quiet=True)
    table = found.table[SNPS:]
    assert table["beta"][0] == pytest.approx(1, abs=0.2)
    assert np.mean(deviates(table[1:]) ** 2) < 1.3
    assert table["effect_allele_frequency"][1] == pytest.approx((x[~is_male, 1].sum() + x[is_male, 1].sum() / 2) / 600)
    assert "sex as a covariate" in found.summary()


def test_the_command_writes_the_catalogs_table_and_figures(cli, study):
    calls, y = study[1].copy(), study[2]
    calls[:, 9], calls[:40, 10] = 0, -1
    genotypes = oa.open_genotypes(write_bed("a", calls, CHROMOSOMES))
    strong = calls[:, 23] + np.random.default_rng(0).normal(0, 0.03, SIZE)
    columns = {"y": y, "so/strong": strong, "site": np.resize(["a", "b"], SIZE), "snp": calls[:, 30]}
    genotypes.samples.select("IID", **columns).reverse().write_csv("t.csv")
    output = cli("scan", "a", "--pheno", "t.csv", "--pheno-name", "Y,so/strong", "--covar", "t.csv")
    assert all(words in output for words in ("for rs7 at 1:701", "heritability is", "inflation factor is"))
    table = pl.read_csv("a.y.scan.tsv", separator="\t", null_values="NA")
    assert " ".join(table.columns) == (
        "chromosome base_pair_location effect_allele other_allele beta standard_error effect_allele_frequency "
        "p_value rsid n"
    )
    assert {9, 30} <= set(table["p_value"].is_null().arg_true())
    assert table["n"][10] == SIZE - 40
    given = pl.DataFrame({"IID": genotypes.samples["IID"], "y": y}).reverse()
    found = oa.scan(genotypes, given, np.column_stack([np.arange(SIZE) % 2, calls[:, 30]]), quiet=True)
    assert_allclose(table["p_value"], found.table["p_value"], rtol=1e-3)
    tiny = pl.read_csv("a.so_strong.scan.tsv", separator="\t", infer_schema=False)["p_value"][23].split("e")
    assert 1 <= float(tiny[0]) < 10
    assert int(tiny[1]) < -308
    assert json.loads(Path("a.y.scan.json").read_text())["inflation"] == pytest.approx(found["y"].inflation, rel=1e-3)
    assert all(Path(f"a.y.{name}.png").stat().st_size for name in ("manhattan", "qq"))
    found.save("b")
    assert_array_equal(pl.read_csv("b.y.scan.tsv", separator="\t")["rsid"], table["rsid"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones(SIZE), {}, "trait: The phenotype does not vary"),
        (np.arange(SIZE - 1), {}, "must have 400 rows"),
        (np.full(SIZE, np.nan), {}, "No sample has a value"),
        (["a"] * SIZE, {}, "must be numbers"),
        (np.arange(SIZE), {"family": "binomial"}, "0/1 or 1/2"),
        (np.arange(SIZE), {"kinship": np.eye(SIZE) + 3 * np.eye(SIZE)[::-1]}, "far from positive"),
    ],
)
def test_bad_input_is_refused(study, y, options, message):
    with pytest.raises(oa.InputError, match=message):
        oa.scan(study[0], y, **options)


def test_variants_that_are_not_tested_or_not_drawn_are_counted():
    calls = np.random.default_rng(0).integers(3, size=(50, 60))
    calls[:, -1] = 0
    genotypes = oa.open_genotypes(calls)
    positions = np.where(np.arange(60) < 4, -9, 1000 * np.arange(60))
    genotypes = replace(genotypes, variants=genotypes.variants.with_columns(chromosome=pl.lit("1"), position=positions))
    found = oa.scan(genotypes, np.random.default_rng(0).normal(size=50))
    assert "beyond the covariates: 1." in found.summary()
    (axes,) = oa.manhattan_plot(found).axes
    assert "4 variants of unknown position" in axes.get_xlabel()
    assert sum(len(line.get_xdata()) for line in axes.lines[:2]) == 55
