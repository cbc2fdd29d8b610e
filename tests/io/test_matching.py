"""A model's variants in another cohort."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import openadmix as oa
from openadmix.io.alleles import match_variants
from support import random_calls, write_bed, write_vcf

CALLS = random_calls(0, 30, 200, 2)[0]


def variants(*others, named=False):
    """Thirty SNPs, and then others as CHROM:POS:REF:ALT."""
    sites = [site.split(":") for site in (*(f"1:{n + 1}:G:A" for n in range(30)), *others)]
    frame = pl.DataFrame(sites, ["chromosome", "position", "a2", "a1"], orient="row").cast({"position": pl.Int64})
    return frame.with_columns(id=pl.format("rs{}", "position") if named else pl.lit("."))


def pairs(model, cohort):
    return {(int(a), int(b), bool(swap)) for a, b, swap in zip(*match_variants(model, cohort), strict=True) if a >= 30}


@pytest.mark.parametrize(
    ("model", "cohort", "expected"),
    [
        (["1:50:A:AT"], ["1:50:AT:A"], []),
        (["1:50:AT:A"], ["1:50:A:."], []),
        (["1:50:A:AT", "1:50:AT:A"], ["1:50:AT:A", "1:50:A:AT"], [(30, 31), (31, 30)]),
        (["1:50:A:C", "1:50:A:C"], ["1:50:A:C", "1:50:A:C", "2:1:A:C"], [(30, 30), (31, 31)]),
        (["X:50:A:C", "chrM:9:A:C"], ["26:9:A:C", "23:50:A:C"], [(30, 31), (31, 30)]),
        (["25:50:A:C", "23:99:A:C"], ["chrX:50:A:C", "chrX:99:A:C", "2:1:A:C"], [(30, 30), (31, 31)]),
        (["38:5:A:C", "X:50:A:C"], ["39:50:A:C", "38:5:A:C"], [(30, 31), (31, 30)]),
        (["23:5:A:C", "X:50:A:C"], ["23:50:A:C"], []),
    ],
)
def test_indels_repeats_and_numbered_chromosomes(model, cohort, expected):
    assert pairs(variants(*model), variants(*cohort)) == {(*pair, False) for pair in expected}


def test_an_indel_is_swapped_only_where_the_snps_are():
    model = variants("1:50:A:AT", named=True)
    assert pairs(model, variants("1:50:AT:A", named=True)) == set()
    assert pairs(model, model.with_columns(a1="a2", a2="a1")) == {(30, 30, True)}


def test_dummy_alleles_have_no_strand():
    model = variants(named=True).with_columns(chromosome=pl.lit("0"), position=0, a1=pl.lit("C"))
    assert match_variants(model, model[5:].reverse()).reference.tolist() == list(range(29, 4, -1))


def rewritten(change):
    """The VCF of `CALLS`, with each record's fields turned into any number of records."""
    lines = write_vcf(Path("new.vcf"), CALLS).read_text().splitlines()
    records = ("\t".join(fields) for line in lines[4:] for fields in change(line.split("\t")))
    end = '##INFO=<ID=END,Number=1,Type=Integer,Description="x">'
    Path("new.vcf").write_text("\n".join([*lines[:3], end, lines[3], *records]) + "\n")
    return "new.vcf"


def third_allele(fields):
    """Every fifth SNP shares its record with a deletion, which comes first."""
    if int(fields[1]) % 500 != 1:
        return [fields]
    return [[*fields[:3], "GT", "G,AT", *fields[5:9], *(call.replace("1", "2") for call in fields[9:])]]


def in_blocks(fields):
    """The first sample, as a gVCF."""
    position, call = int(fields[1]), fields[9]
    if call == "0/0" and position > 1:
        return [["1", str(position - 9), ".", "T", "<NON_REF>", ".", ".", f"END={position + 9}", *fields[8:]]]
    return [[*fields[:2], ".", "G", "A,<NON_REF>", *fields[5:]]]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("change", [third_allele, in_blocks])
def test_a_models_snps_are_found_in_multiallelic_records_and_blocks(cli, bcftools, change, binary):
    fit, path = oa.fit(write_bed("a", CALLS), 2), rewritten(change)
    if binary:
        bcftools("view", "-Ob", "-o", path := "new.bcf", "new.vcf")
    result = oa.project(fit, oa.filter_genotypes(path, keep=["id0"], chromosomes="1"))
    assert len(result.p) == 200
    assert_allclose(result.q, oa.project(fit, oa.open_genotypes("a").subset([0])).q, atol=1e-5)


def test_blocks_are_refused_if_the_model_does_not_show_which_allele_is_ref(cli):
    model, swap = oa.fit(write_bed("a", CALLS), 2).model, pl.int_range(pl.len()) % 3 == 0
    turned = model.variants.with_columns(
        a1=pl.when(swap).then("a2").otherwise("a1"), a2=pl.when(swap).then("a1").otherwise("a2")
    )
    with pytest.raises(oa.InputError, match="gvcf2vcf"):
        oa.project(oa.Model(turned, model.p, model.populations), rewritten(in_blocks))


def test_a_score_needs_some_of_its_variants(cli, capsys):
    calls = CALLS.copy()
    calls[0], calls[1, 0] = -1, -1
    cohort = oa.open_genotypes(write_bed("a", calls))
    weights = cohort.variants.with_columns(mean=1.0, beta=(np.arange(200) == 0) * 2.0, background=0.0)
    model = oa.ScoreModel(weights, "gaussian", 5.0)
    assert oa.score(model, cohort)["score"].to_list() == [None, 5, *(3 + 2 * calls[2:, 0])]
    assert "None of the selected variants is called in 2 samples (id0, id1)" in capsys.readouterr().err
    with pytest.raises(oa.InputError, match="none of the 1 variants"):
        oa.score(model, cohort.subset(variants=slice(1, None)))
