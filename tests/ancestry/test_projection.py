import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.evaluate.metrics import rmse
from support import random_calls, write_bed, write_vcf

COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True))


def rebuilt(calls, variants):
    return replace(oa.open_genotypes(calls), variants=variants)


def recoded(genotypes, swap, flip):
    """The same people, with some alleles swapped and some on the other strand."""
    calls, alleles = genotypes.to_numpy(), pl.col("a1", "a2")
    variants = genotypes.variants.with_columns(
        a1=pl.when(pl.Series(swap)).then("a2").otherwise("a1"), a2=pl.when(pl.Series(swap)).then("a1").otherwise("a2")
    ).with_columns(pl.when(pl.Series(flip)).then(alleles.replace(COMPLEMENT)).otherwise(alleles))
    return replace(rebuilt(np.where(swap & (calls >= 0), 2 - calls, calls), variants), samples=genotypes.samples)


@pytest.fixture(scope="module")
def reference():
    """A panel whose every tenth SNP is A/T, and its fit."""
    rng = np.random.default_rng(0)
    panel = oa.open_genotypes(random_calls(0, 90, 2000, 3, 0.01)[0])
    alleles = np.where(np.arange(2000) % 10, rng.choice(["G", "C"], 2000), "T")
    positions = np.cumsum(rng.integers(1, 5000, 2000))
    panel = replace(
        panel,
        variants=panel.variants.with_columns(chromosome=pl.lit("1"), position=positions, a1=pl.lit("A"), a2=alleles),
    )
    return panel, oa.fit(panel, 3)


def with_columns(genotypes, **columns):
    return replace(genotypes, variants=genotypes.variants.with_columns(**columns))


@pytest.mark.parametrize("by_position", [False, True])
@pytest.mark.parametrize(("flipped", "matched"), [(0, 2000), (1, 2000), (0.3, 1800)])
def test_order_alleles_and_strand_are_mended(reference, capsys, by_position, flipped, matched):
    (panel, fit), rng = reference, np.random.default_rng(1)
    cohort = recoded(panel, rng.random(2000) < 0.4, rng.random(2000) < flipped).subset(variants=rng.permutation(2000))
    if by_position:
        cohort = with_columns(cohort, id=pl.lit("."), chromosome=pl.lit("chr1"))
    result = oa.project(fit, cohort)
    assert len(result.p) == matched
    assert f"Matched {matched:,} of the model's 2,000" in capsys.readouterr().err
    assert_allclose(result.q, oa.project(fit, panel).q, atol=1e-3 if matched == 2000 else 0.08)


def test_ids_carry_a_match_across_builds(reference):
    panel, fit = reference
    moved = with_columns(panel, position=pl.col("position") + 777)
    assert_allclose(oa.project(fit, moved).q, oa.project(fit, panel).q, atol=1e-3)


@pytest.mark.parametrize("moved", ["shifted", "mostly shifted", "scattered", "dense"])
def test_another_build_without_ids_is_refused(reference, moved):
    (panel, fit), rng = reference, np.random.default_rng(2)
    old = panel.variants["position"].to_numpy()
    position = {
        "shifted": old + 1,
        "mostly shifted": old + 777 * (np.arange(2000) > 100),
        "scattered": old + rng.integers(900, size=2000),
        "dense": rng.permutation(old),
    }[moved]
    with pytest.raises(oa.InputError, match="genome build"):
        oa.project(fit, with_columns(panel, id=pl.lit("."), position=position))


def test_a_variants_only_vcf_is_refused_but_a_full_one_is_not(cohort, tmp_path):
    prefix, calls = cohort
    fit = oa.fit(prefix, 3, estimator="ml")
    assert_allclose(oa.project(fit, write_vcf(tmp_path / "a.vcf", calls[:1])).q, fit.q[:1], atol=1e-3)
    with pytest.raises(oa.InputError, match=r"0/0 calls are lacking in 1 sample \(id0\)"):
        oa.project(fit, write_vcf(tmp_path / "b.vcf", np.where(calls[:1] == 2, -1, calls[:1])))


def test_the_commands(cli, cohort):
    cli("fit", cohort[0], "-k", 3, "--estimator", "ml")
    Path("few").write_text("id1\nid2\n")
    cli("project", "cohort.3.model", cohort[0], "--keep", "few")
    assert_allclose(np.loadtxt("cohort.projected.3.Q"), np.loadtxt("cohort.3.Q")[1:3], atol=1e-3)
    assert not list(Path().glob("cohort.projected.3.[Pm]*"))
    assert "is an input" in cli("project", "cohort.3.model", cohort[0], "--out", "cohort", status=1)
    assert "not a whole model" in cli("project", "cohort.3.P", cohort[0], status=1)


def test_format_1_models_open_whole(tmp_path):
    variants = pl.DataFrame(
        {"chromosome": ["1"], "id": ["a"], "cm": [0.5], "position": [9], "a1": ["A"], "a2": ["G"], "used": [True]}
    )
    table = variants.with_columns(p1=pl.lit(0.25, pl.Float32), p2=pl.lit(0.5, pl.Float32))
    for version in (1, 3):
        record = {"format": version, "populations": ["x", "y"], "version": "9"}
        table.write_parquet(tmp_path / f"{version}.model", metadata={"openadmix": json.dumps(record)})
    oa.load_model(tmp_path / "1.model").save(tmp_path / "again.model")
    model = oa.load_model(tmp_path / "again.model")
    assert (model.variants.equals(variants), model.p.tolist(), model.populations) == (True, [[0.25, 0.5]], ("x", "y"))
    with pytest.raises(oa.InputError, match="newer format"):
        oa.load_model(tmp_path / "3.model")


@pytest.fixture(scope="module")
def hapmap(data):
    fit, cohort = oa.fit(data / "hapmap3_957/hapmap3_957", 4), oa.open_genotypes(data / "1kg_phase1/1kg_phase1")
    both = cohort.samples.with_row_index().join(fit.samples.with_row_index(), on="IID")
    return fit, cohort.subset(both["index"]), fit.q[both["index_right"]]


def test_people_in_both_real_panels_get_their_ancestry_back(hapmap):
    (fit, cohort, expected), rng = hapmap, np.random.default_rng(0)
    assert len(expected) == 564
    assert np.sqrt(np.mean((oa.project(fit, cohort).q - expected) ** 2)) < 0.012
    m = cohort.n_variants
    mangled = recoded(cohort, np.zeros(m, bool), rng.random(m) < 1 / 3).subset(variants=rng.permutation(m))
    assert np.sqrt(np.mean((oa.project(fit, mangled).q - expected) ** 2)) < 0.015


def test_one_sample_and_a_sparse_pseudo_haploid_one(hapmap):
    (fit, cohort, expected), rng = hapmap, np.random.default_rng(0)
    calls = cohort.subset([0]).to_numpy()
    # As PLINK 1 exports one sample: an allele that it lacks is 0, and the one that it has is A2.
    export = recoded(cohort.subset([0]), calls[0] == 0, np.zeros(calls.size, bool))
    export = with_columns(export, a1=pl.when(pl.Series(calls[0] == 1)).then("a1").otherwise(pl.lit("0")))
    assert_allclose(oa.project(fit, export).q[0], expected[0], atol=0.03)
    ancient = np.where(rng.random(calls.shape) < 0.02, np.where(calls == 1, rng.choice([0, 2], calls.shape), calls), -1)
    assert oa.project(fit, rebuilt(ancient, cohort.variants)).q.argmax() == expected[0].argmax()


def test_pseudo_haploid_samples_get_no_component_of_their_own():
    calls, q, _ = random_calls(0, 240, 6000, 4, fst=0.08, alpha=0.02)
    ancient, rng = np.arange(240) % 3 == 0, np.random.default_rng(0)
    calls[ancient] = np.where(calls[ancient] == 1, rng.choice([0, 2], calls[ancient].shape), calls[ancient])
    result = oa.fit(calls, 4)
    assert_array_equal(result.samples["ploidy"] == 1, ancient)
    assert rmse(result.q, q) < 0.06
    spare = oa.fit(calls, 5).q
    assert (spare[ancient].sum(axis=0) / spare.sum(axis=0)).max() < 0.6


@pytest.mark.parametrize("named", [3, 2])
def test_supervised(cli, tmp_path, named):
    calls, q, _ = random_calls(0, 150, 2500, 3, alpha=0.1)
    labels = [["Zulu", "Han", "Basque"][row.argmax()] if row[:named].max() > 0.99 else "-" for row in q]
    Path("a.pop").write_text("\n".join(labels))
    Path("drop").write_text("id149")
    cli("fit", write_bed(tmp_path / "a", calls), "--supervised", "a.pop", "--remove", "drop", *["-k", 3] * (named < 3))
    table = pl.read_csv("a.3.ancestry.tsv", separator="\t")
    assert table.columns[2:] == [*dict.fromkeys(label for label in labels if label != "-"), "pop3"][:3]
    assert all(table[label][i] > 0.9999 for i, label in enumerate(labels[:-1]) if label != "-")
    assert_allclose(table.select("Zulu", "Han"), q[:-1, :2], atol=0.1)


def test_either_side_can_be_fixed():
    calls = random_calls(0, 60, 25_000, 3)[0]
    fit = oa.fit(calls, 3, estimator="ml")
    given_p, given_q = oa.fit(calls, 3, fixed_p=fit.p), oa.fit(calls, 3, fixed_q=fit.q)
    assert_array_equal(given_p.p, fit.p)
    assert_allclose(given_p.q, fit.q, atol=1e-3)
    assert_allclose(given_q.q, fit.q, atol=1e-6)
    assert_allclose(given_q.p, fit.p, atol=5e-3)
    assert given_p.n_parameters + given_q.n_parameters == fit.n_parameters


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"supervised": ["a", "b", "c"] + [None] * 58}, "cannot hold the 3 labels"),
        ({"supervised": ["a"]}, "1 labels for 61 samples"),
        ({"fixed_q": np.ones((61, 2))}, "add up to 1"),
        ({"fixed_p": np.full((400, 2), 1.5)}, "from 0 to 1"),
        ({"fixed_p": np.ones((2, 400))}, "shape"),
    ],
)
def test_bad_known_rows(cohort, options, message):
    with pytest.raises(oa.InputError, match=message):
        oa.fit(cohort[0], 2, **options)
