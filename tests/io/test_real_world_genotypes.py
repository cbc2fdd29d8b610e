"""Genotypes as GATK, Stacks, EIGENSOFT and PLINK leave them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import openadmix as oa
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.variants_only import refuse_variants_only
from support import counts_of, random_calls, write_bed, write_eigenstrat, write_ped, write_vcf

FIELDS = {"DP": "1,Type=Integer", "AD": "R,Type=Integer", "PL": "G,Type=Integer", "DS": "1,Type=Float"}


def vcf_of(*records, header=""):
    """Each record is POS, ALT, FORMAT and three calls."""
    top = write_vcf(Path("a.vcf"), np.zeros((3, 0), int)).read_text()
    header += "".join(f'##FORMAT=<ID={key},Number={kind},Description="x">\n' for key, kind in FIELDS.items())
    lines = ("1 {} . G {} . . . {}\n".format(*record.split(" ", 2)).replace(" ", "\t") for record in records)
    Path("a.vcf").write_text(top.replace("##FORMAT", header + "##FORMAT") + "".join(lines))
    return "a.vcf"


@pytest.mark.parametrize("binary", [False, True])
def test_a_reference_call_without_reads_is_missing(cli, bcftools, capsys, binary):
    records = {
        "1 A GT:DP 0/0:0 0/0:10 0/1:0": [-1, 2, 1],
        "2 A GT:AD:DP:PL 0/0:0,0:0:0,0,0 0|0:0,0:.:0,0,0 0/0:4,0:4:0,9,99": [-1, -1, 2],
        "3 A GT:PL:DP 0:0,0:0 0/0:0,0,0:3 0/0": [-1, 2, 2],
        "4 A GT:PL 0/0:0,0,0 0/0:0,3,30 0/0:.": [-1, 2, 2],
        "5 A GT:DP:DS 0/0:0:0.1 0/0:0:0 1/1:0:2": [2, 2, 0],
        "6 A,<NON_REF> GT 0/1 0/2 0/0": [1, -1, 2],
        "7 <*> GT:DP 0/0:0 0/0:5 0/0:5": [-1, 2, 2],
    }
    path = vcf_of(*records)
    if binary:
        bcftools("view", "-Ob", "-o", path := "a.bcf", "a.vcf")
    genotypes = oa.open_genotypes(path)
    assert_array_equal(genotypes.to_numpy().T, list(records.values()))
    assert genotypes.variants["a1"].to_list() == [*"AAAAAA."]
    assert "6 calls of 0/0 rest on no read" in capsys.readouterr().err


@pytest.mark.parametrize(
    "odd", ["2 A GT 0/2 0/0 0/0", "2 . GT 0/1 0/0 0/0", "x A GT 0/0 0/0 0/0", "2 A GT 0/0 0/0", "2 A GT 0/0/1 0/0 0/0"]
)
def test_one_odd_record_is_skipped_but_many_are_refused(cli, capsys, odd):
    genotypes = oa.open_genotypes(vcf_of("1 A GT 0/0 0/1 1/1", odd, "1e+05 A GT 1/1 0/1 0/0"))
    assert_array_equal(genotypes.to_numpy().T, [[2, 1, 0], [0, 1, 2]])
    assert genotypes.variants["position"].to_list() == [1, 100_000]
    assert "skipped 1 odd records (the first is line 10:" in capsys.readouterr().err
    with pytest.raises(oa.InputError, match="29 more are odd too"):
        oa.open_genotypes(vcf_of("1 A GT 0/0 0/1 1/1", *[odd] * 30))


def test_a_plain_vcf_that_ends_inside_a_record_is_refused(cli):
    path = Path(vcf_of("1 A GT 0/0 0/1 1/1", "2 A GT 0/0 0/1 1/1"))
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(oa.InputError, match="cut short"):
        oa.open_genotypes(path)


@pytest.mark.parametrize(
    "line",
    [
        '##FORMAT=<ID=PSL,Number=P,Type=String,Description="x">',
        '##FORMAT=<ID=LAD,Number=LR,Type=Integer,Description="x">',
        '##FORMAT=<ID=X,Number=-1,Type=Integer,Description="x">',
        "##INFO=<ID=X,Number=1,Type=Integer>",
        r'##INFO=<ID=X,Number=1,Type=String,Description="a \"b\" C:\dir IDX=99999999,">',
    ],
)
def test_bcf_headers_that_bcftools_accepts(cli, bcftools, line):
    bcftools("view", "-Ob", "-o", "a.bcf", vcf_of("1 A GT 0/0 0/1 1/1", header=line + "\n"))
    assert_array_equal(oa.open_genotypes("a.bcf").to_numpy().T, [[2, 1, 0]])


@pytest.mark.parametrize("kind", ["vcf", "bed", "ped"])
def test_calls_of_variant_sites_only_are_refused_in_any_format(cli, kind):
    calls = random_calls(0, 30, 400, 3)[0]
    model = oa.fit(write_bed("full", calls), 3)
    only = np.where(calls == 2, -1, calls)
    path = write_vcf("a.vcf", only) if kind == "vcf" else {"bed": write_bed, "ped": write_ped}[kind]("a", only)
    assert "0/0 calls are lacking" in cli("fit", path, "-k", 3, status=1)
    with pytest.raises(oa.InputError, match="0/0 calls are lacking"):
        oa.project(model, path)


def test_a_few_such_samples_are_named_but_a_cross_passes():
    calls, rng = random_calls(0, 30, 400, 3)[0], np.random.default_rng(0)
    calls[:2] = np.where(calls[:2] == 2, -1, calls[:2])
    with pytest.raises(oa.InputError, match=r"2 samples \(sample1, sample2\)"):
        refuse_variants_only(oa.open_genotypes(calls))
    backcross = np.where(rng.random((30, 400)) < 0.6 * rng.random(400), -1, rng.integers(2, size=(30, 400)))
    assert oa.select_aims(backcross, 2, 10).n_aims == 10


def test_eigensofts_ignored_and_unknown_populations(cli):
    calls = random_calls(0, 12, 60, 2)[0]
    write_eigenstrat("a", calls, packed=True)
    names = ["Ignore", "???", *"AAAAABBBBB"]
    Path("a.ind").write_text("".join(f"id{i} U {name}\n" for i, name in enumerate(names)))
    assert "K = 2, 11 samples" in cli("fit", "a.geno", "--supervised", "fid")
    assert_array_equal(oa.open_genotypes("a.geno").to_numpy(), calls[1:])


@pytest.mark.parametrize("suffix", ["ind", "snp"])
def test_a_reordered_list_is_refused_by_eigensofts_hash(cli, data, suffix):
    for end in ("ind", "snp", "packedancestrymapgeno"):
        Path(f"a.{end}").write_bytes((data / f"formats/eigensoft_toy/example.{end}").read_bytes())
    cli("convert", "a.packedancestrymapgeno")
    Path(f"a.{suffix}").write_text("\n".join(Path(f"a.{suffix}").read_text().splitlines()[::-1]))
    assert "--no-hash-check" in cli("convert", "a.packedancestrymapgeno", status=1)
    cli("convert", "a.packedancestrymapgeno", "--no-hash-check", "--out", "b")


@pytest.mark.parametrize(("fid", "between", "within"), [("Lake A", "\t", "\t"), ("Lake A", "\t", " "), ("f", " ", "")])
def test_ped_files_with_comments_spaces_in_names_and_compound_calls(cli, fid, between, within):
    calls = random_calls(0, 8, 6, 2, 0.1)[0]
    write_ped("a", calls)
    rows = np.array([within.join(call) for call in ("AA", "AG", "GG", "00")])[calls]
    lines = (between.join([fid, f"id{i}", *"0000", *row]) for i, row in enumerate(rows))
    Path("a.ped").write_text("# Stacks\n" + "\n".join(lines))
    Path("a.map").write_text("# Stacks v2; PLINK v1.07\n" + Path("a.map").read_text())
    genotypes = oa.open_genotypes("a.ped")
    assert_array_equal(counts_of(genotypes, "G"), calls)
    assert set(genotypes.samples["FID"]) == {fid}


def test_a_bim_without_centimorgans_and_a_fam_with_spaces_or_another_encoding(cli):
    clean = oa.open_genotypes(write_bed("a", random_calls(0, 4, 6, 2)[0]))
    Path("a.bim").write_text(Path("a.bim").read_text().replace("\t0\t", "\t"))
    Path("a.fam").write_text(text := "".join(f"Sámi\tSample {i}\t0\t0\t1\t17{i}\n" for i in range(4)), "utf-8")
    genotypes = oa.open_genotypes("a")
    assert genotypes.variants.equals(clean.variants)
    assert genotypes.samples.row(3) == ("Sámi", "Sample 3", "0", "0", "1", "173")
    for data, cause in ((text.encode("cp1252"), "not UTF-8"), (text.replace("\t", " ").encode(), "hold spaces")):
        Path("a.fam").write_bytes(data)
        with pytest.raises(oa.InputError, match=cause):
            oa.open_genotypes("a")


def with_sex_chromosomes(names):
    """Of 40 samples, every other one is male. An autosome has 200 variants, and X, Y and MT have 50, 40 and 10."""
    calls = random_calls(0, 40, 300, 2)[0]
    calls[::2, 200:] &= 2
    calls[1::2, 250:290] = -1
    return oa.open_genotypes(write_bed("a", calls, np.repeat(names, [200, 50, 40, 10]), sex=[1, 2] * 20))


@pytest.mark.parametrize("names", [("1", "X", "Y", "MT"), ("22", "23", "24", "26"), ("38", "39", "40", "42")])
def test_sex_chromosomes_by_name_or_by_any_species_numbers(cli, names):
    genotypes = with_sex_chromosomes(names)
    assert find_autosomes(genotypes).sum() == 200
    kept = oa.filter_genotypes(genotypes, mind=0.02, geno=0.1)
    assert (kept.n_samples, kept.n_variants) == (40, 300)
    x = "39" if names[0] == "38" else "23"
    for wanted, count in {f"1-{x}": 250, "1-X": 250, x: 50, "chrX,M": 60}.items():
        assert oa.filter_genotypes(genotypes, chromosomes=wanted).n_variants == count


def test_a_chromosome_that_is_not_there_is_named(cli):
    with_sex_chromosomes(("1", "X", "Y", "MT"))
    assert "'2L' matches no chromosome" in cli("convert", "a", "--chr", "1,2L", "--out", "b")
