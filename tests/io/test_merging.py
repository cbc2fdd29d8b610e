"""Sets of different samples, merged."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import openadmix as oa
from support import counts_of, random_calls, write_bed, write_vcf

CALLS = random_calls(0, 21, 300, 2, 0.03)[0]
IDS = [f"id{i}" for i in range(21)]


def part(tmp_path, samples, calls=CALLS, **columns):
    genotypes = oa.open_genotypes(write_bed(tmp_path / f"from{samples.start}", calls[samples], ids=IDS[samples]))
    return replace(genotypes, variants=genotypes.variants.with_columns(**columns))


def test_alleles_are_swapped_and_flipped_and_the_rest_dropped(tmp_path, capsys):
    swapped = part(tmp_path, slice(5, 12), np.where(CALLS < 0, -1, 2 - CALLS), a1="a2", a2="a1", id=pl.lit("."))
    flipped = part(tmp_path, slice(12, 21), a1=pl.lit("T"), a2=pl.lit("C"))
    parts = [
        part(tmp_path, slice(0, 5)),
        swapped.subset(variants=slice(None, 9, -1)),
        flipped.subset(variants=slice(280)),
    ]
    merged = oa.merge(parts)
    assert_array_equal(merged.to_numpy(), CALLS[:, 10:280])
    assert merged.variants.equals(parts[0].variants[10:280])
    assert merged.samples["IID"].to_list() == IDS
    said = capsys.readouterr().err
    assert all(words in said for words in ("290 with swapped alleles", "270 on the other strand", "dropped 30 of 300"))
    merged.write_bed(tmp_path / "all")
    assert_array_equal(oa.open_genotypes(tmp_path / "all").to_numpy(), CALLS[:, 10:280])


def test_an_allele_that_the_first_set_lacks_is_taken_from_the_next(tmp_path):
    calls = CALLS.copy()
    calls[:5, :10] = 2
    first = part(tmp_path, slice(0, 5), calls, a1=pl.when(pl.col("position") < 1000).then(pl.lit("0")).otherwise("a1"))
    merged = oa.merge([first, part(tmp_path, slice(5, 21), a1=pl.lit("T"), a2=pl.lit("C"))])
    assert_array_equal(merged.to_numpy(), calls)
    assert merged.variants["a1"].unique().to_list() == ["A"]


def test_two_builds_and_repeated_samples_are_refused(tmp_path):
    uneven = pl.int_range(pl.len()) ** 2 + 1
    first = part(tmp_path, slice(0, 9), position=uneven)
    with pytest.raises(oa.InputError, match="another genome build"):
        oa.merge([first, part(tmp_path, slice(9, 21), id=pl.lit("."), position=uneven + 5000)])
    with pytest.raises(oa.InputError, match=r"samples in common.*id8\."):
        oa.merge([first, part(tmp_path, slice(8, 21))])
    with pytest.raises(oa.InputError, match="two or more"):
        oa.merge([first])


def test_the_command_merges_formats_and_filters_the_result(cli):
    write_bed("a", CALLS[:9]), write_vcf("b.vcf", CALLS[9:], IDS[9:])
    Path("out.txt").write_text("id0\n")
    cli("merge", "a.bed", "a.bim", "b.vcf", "--remove", "out.txt")
    assert_array_equal(oa.open_genotypes("a.merged").to_numpy(), CALLS[1:])
    assert "it is an input" in cli("merge", "a", "b.vcf", "--out", "a", status=1)


def test_real_panels_keep_their_calls_by_allele(data):
    hapmap, kg = (oa.open_genotypes(data / name / name) for name in ("hapmap3_957", "1kg_phase1"))
    others = kg.subset(~kg.samples["IID"].is_in(hapmap.samples["IID"].implode()))
    merged = oa.merge([hapmap, others])
    assert (merged.n_samples, merged.n_variants) == (1485, 14_079)
    for source, calls in zip((hapmap, others), np.split(merged.to_numpy(), [957]), strict=True):
        rows = merged.variants.join(source.variants.with_row_index(), on="id", maintain_order="left")["index"]
        assert_array_equal(counts_of(source.subset(variants=rows), merged.variants["a2"]), calls)
