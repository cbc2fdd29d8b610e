import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from support import counts_of, random_calls, random_shape, write_bed, write_eigenstrat, write_ped, write_vcf

FORMATS = ["vcf", "gzip", "bgzip", "bcf", "plain bcf", "pgen", "pvar.zst", "ped", "geno", "packed geno"]


@pytest.fixture
def write(tmp_path, request):
    def write(kind, calls):
        prefix = tmp_path / "data"
        if kind == "ped":
            return write_ped(prefix, calls)
        if kind.endswith("geno"):
            return write_eigenstrat(prefix, calls, packed=kind != "geno")
        vcf = write_vcf(tmp_path / "data.vcf", calls)
        if kind == "vcf":
            return vcf
        if kind in ("pgen", "pvar.zst"):
            options = ["vzs"] * (kind == "pvar.zst")
            request.getfixturevalue("plink2")("--vcf", vcf, "--make-pgen", *options, "--out", prefix)
            return tmp_path / "data.pgen"
        path = tmp_path / ("data.bcf" if "bcf" in kind else "data.vcf.gz")
        if kind == "gzip":
            path.write_bytes(gzip.compress(vcf.read_bytes(), 1))
        else:
            request.getfixturevalue("bcftools")(
                "view", "-O", {"bgzip": "z", "bcf": "b"}.get(kind, "u"), "-o", path, vcf
            )
        if kind == "plain bcf" and path.read_bytes().startswith(b"\x1f\x8b"):
            path.write_bytes(gzip.decompress(path.read_bytes()))
        return path

    return write


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_calls_that_were_written(write, kind, seed):
    n, m, k, missing = random_shape(seed)
    calls = random_calls(seed, n, m, k, missing)[0]
    genotypes = oa.open_genotypes(write(kind, calls))
    assert_array_equal(counts_of(genotypes, "G"), calls)
    assert genotypes.samples["IID"].to_list() == [f"id{i}" for i in range(n)]
    assert genotypes.variants.select("chromosome", "id", "position").rows() == [
        ("1", f"rs{j}", 100 * j + 1) for j in range(m)
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_q(write, cohort, kind):
    assert_allclose(oa.fit(write(kind, cohort[1]), 3).q, oa.fit(cohort[0], 3).q, atol=1e-4 if kind == "ped" else 0)


@pytest.mark.parametrize("kind", ["vcf", "gzip", "bgzip", "bcf"])
def test_files_of_many_batches(write, kind):
    calls = np.random.default_rng(0).integers(-1, 3, (1001, 2500), np.int8)
    assert_array_equal(oa.open_genotypes(write(kind, calls), threads=1).to_numpy(), calls)


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_gives_a_message_or_genotypes_and_never_a_crash(write, kind):
    calls, rng = random_calls(0, 9, 60, 2, 0.1)[0], np.random.default_rng(0)
    files = oa.open_genotypes(path := write(kind, calls)).files
    refused = 0
    # pgenlib's own parsers are not ours to test.
    for file in files[2:] if kind.startswith("p") and path.suffix == ".pgen" else files:
        whole = file.read_bytes()
        for trial in range(150):
            data, place = bytearray(whole), rng.integers(len(whole))
            data[place : None if trial % 3 == 0 else place + trial % 4] = (
                rng.bytes(trial % 3 * 2) if trial % 7 else b"\xff" * 4
            )
            file.write_bytes(data)
            try:
                assert oa.open_genotypes(path).to_numpy().max() <= 2
            except oa.InputError as error:
                refused += 1
                assert "data." in str(error)  # noqa: PT017
        file.write_bytes(whole)
    assert refused > 30
    assert not list(path.parent.glob(".*"))


@pytest.mark.parametrize("kind", ["gzip", "bgzip", "bcf", "geno", "packed geno", "pgen"])
def test_a_file_cut_short_is_never_taken_for_whole(write, kind):
    path = write(kind, random_calls(0, 40, 900, 2)[0])
    whole = path.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 28, len(whole) - 2):
        path.write_bytes(whole[:length])
        with pytest.raises(oa.InputError, match=path.name):
            oa.open_genotypes(path)


def vcf_of(tmp_path, *records):
    path = write_vcf(tmp_path / "a.vcf", np.zeros((3, 0), int))
    lines = (f"1 {j + 1} . G {record[0]} . . . {record[1]}\n".replace(" ", "\t") for j, record in enumerate(records))
    path.write_text(path.read_text() + "".join(lines))
    return path


@pytest.mark.parametrize("binary", [False, True])
def test_phased_haploid_and_half_missing_calls(tmp_path, capsys, request, binary):
    records = (
        ("A", "GT 0|1 1|0 1|1"),
        ("A", "GT 0 1 ."),
        ("A,C", "GT 0/2 1/1 0/0"),
        ("A", "GT ./1 0/. 1"),
        (".", "GT 0/0 . 0"),
    )
    path = vcf_of(tmp_path, *records)
    if binary:
        request.getfixturevalue("bcftools")("view", "-Ob", "-o", path := tmp_path / "a.bcf", tmp_path / "a.vcf")
    assert_array_equal(oa.open_genotypes(path).to_numpy().T, [[1, 1, 0], [2, 0, -1], [-1, -1, 0], [2, -1, 2]])
    assert "skipped 1 multi-allelic" in capsys.readouterr().err


def test_a_vcf_with_more_fields_crlf_and_blank_lines(tmp_path):
    path = vcf_of(tmp_path, ("A", "GT:DP 0/1:12 ./.:. 1/1"), ("A", "DS 1 1 1"), ("AT", "GT |0|1 0/0 0/0"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert_array_equal(oa.open_genotypes(path).to_numpy().T, [[1, -1, 0], [1, 2, 2]])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("GT 0/0 0/0/1/1 0/0", "line 5: sample id1 has a call of ploidy 4"),
        ("GT 0/0 0/0 0/2", "line 5: sample id2 has allele 2"),
        ("GT 0/0 0/0", "line 5: it has 11 tab-separated columns, but the header has 12"),
        ("GT 0/0 0/0 0/0 0/0", "13 tab-separated columns"),
        ("GT 0/0 A/G 0/0", "not a genotype"),
        ("DS 0 1 2", "only 1 records with no GT"),
    ],
)
def test_bad_records_are_named(tmp_path, record, message):
    with pytest.raises(oa.InputError, match=message):
        oa.open_genotypes(vcf_of(tmp_path, ("A", record)))


def test_ped_alleles(tmp_path, capsys):
    (tmp_path / "a.map").write_text("1 a 5\n1 b 6\n1 c 7\n1 d 8\n")
    lines = "f x 0 0 1 -9 1 2 a C  T 0 AT AT", "f y 0 0 2 -9\t2 2\tG G\tT T\tat A"
    (tmp_path / "a.ped").write_text("\r\n".join(lines))
    genotypes = oa.open_genotypes(tmp_path / "a")
    assert genotypes.variants.select("id", "a1", "a2").rows() == [("a", "1", "2"), ("c", "0", "T"), ("d", "A", "AT")]
    assert_array_equal(genotypes.to_numpy(), [[1, -1, 2], [2, 2, 1]])
    assert "1 variants with more than two alleles" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"), [("a.bgen", "plink2 --bgen"), ("a.tped", "--tfile"), ("a.xyz", "not known")]
)
def test_other_formats_are_refused_with_the_way_to_convert_them(tmp_path, name, message):
    (tmp_path / name).touch()
    with pytest.raises(oa.InputError, match=message):
        oa.open_genotypes(tmp_path / name)


def test_formats_mix_in_a_collection_but_variants_may_not_repeat(tmp_path):
    calls = random_calls(0, 6, 40, 2)[0]
    vcf = write_vcf(tmp_path / "a.vcf", calls[::-1, :25], [f"id{5 - i}" for i in range(6)])
    assert_array_equal(
        oa.open_genotypes([vcf, write_bed(tmp_path / "b", calls[:, 25:], first_snp=25)]).to_numpy(), calls[::-1]
    )
    with pytest.raises(oa.InputError, match=r"rs23 at 1:2301 is in both .*a.vcf and .*c.bed, as are 1 others"):
        oa.open_genotypes([vcf, write_bed(tmp_path / "c", calls[:, 23:], ["chr1"] * 17, first_snp=23)])


def test_convert_keeps_the_packed_form_and_nothing_else(cli, tmp_path):
    calls = random_calls(0, 3, 20, 2)[0]
    assert "blanks" in cli("convert", write_vcf(tmp_path / "my.data.vcf", calls, ["a b", "c", "d"]))
    assert sorted(path.name for path in Path().iterdir()) == ["my.data.bed", "my.data.bim", "my.data.fam"]
    assert_array_equal(oa.open_genotypes("my.data").to_numpy(), calls)
    assert "is an input" in cli("convert", "my.data", "--maf", 0.1, status=1)


ORACLES = {
    **{f"{name}/{name}.bed": "--bfile" for name in ("hapmap3", "hapmap3_957", "1kg_phase1", "1kg_phase3")},
    **{f"{name}/{name}.bed": "--bfile" for name in ("anolis", "radseq", "mouse_hs1940")},
    "radseq/radseq.ped": "--pedmap",
    "formats/pgen/all_ploidy.pgen": "--pfile",
    "formats/pgen/chr21_phase3_start.pgen": "--pfile",
}


@pytest.mark.parametrize("name", ORACLES)
def test_real_files_as_plink2_reads_them(data, plink2, tmp_path, name):
    genotypes, out = oa.open_genotypes(data / name), tmp_path / "out"
    source = [ORACLES[name], (data / name).with_suffix(""), *["vzs"] * name.endswith("pgen")]
    plink2(*source, "--allow-extra-chr", "--max-alleles", 2, "--make-bed", "--out", out)
    theirs = np.loadtxt(f"{out}.bim", str, comments=None)
    codes = np.fromfile(f"{out}.bed", np.uint8, offset=3).reshape(len(theirs), -1, 1) >> np.uint8([0, 2, 4, 6]) & 3
    expected = np.int8([0, -1, 1, 2])[codes].reshape(len(theirs), -1)[:, : genotypes.n_samples].T
    # plink2 drops variants at negative positions.
    genotypes = genotypes.subset(variants=genotypes.variants["position"] >= 0)
    assert genotypes.variants["id"].to_list() == theirs[:, 1].tolist()
    assert_array_equal(counts_of(genotypes, theirs[:, 5]), expected)


def test_real_files_as_bcftools_reads_them(data, bcftools):
    paths = [*data.glob("**/*.vcf.gz"), *data.glob("**/*.bcf")]
    assert len(paths) >= 6
    for path in paths:
        lines = bcftools("query", "-u", "-e", "N_ALT>1", "-f", r"%CHROM %POS %REF[ %GT:%DP]\n", path).splitlines()
        rows = [["." if call == "0/0:0" else call.split(":")[0] for call in line.split()] for line in lines]
        genotypes = oa.open_genotypes(path)
        assert genotypes.variants.select("chromosome", "position", "a2").rows() == [
            (r[0], int(r[1]), r[2]) for r in rows
        ]
        copies = {c: -1 if "." in c else c.count("0") * (2 if len(c) == 1 else 1) for row in rows for c in set(row[3:])}
        assert_array_equal(genotypes.to_numpy().T, [[copies[call] for call in row[3:]] for row in rows])


@pytest.mark.parametrize("suffix", ["eigenstratgeno", "packedancestrymapgeno", "ancestrymapgeno", "ped"])
def test_eigensofts_example(data, suffix):
    bed, other = (oa.open_genotypes(data / f"formats/eigensoft_toy/example.{end}") for end in ("bed", suffix))
    alleles = (
        bed.variants["a2"].replace(dict(zip("ACGT", "1234", strict=True))) if suffix == "ped" else bed.variants["a2"]
    )
    assert_array_equal(counts_of(other, alleles), bed.to_numpy())
    assert other.samples.select("IID", "sex").equals(bed.samples.select("IID", "sex"))


@pytest.mark.parametrize(("name", "suffix"), [("anolis", ".vcf.gz"), ("radseq", ".ped")])
def test_radseq_fits_straight_from_its_text(cli, data, name, suffix):
    assert ", converged" in cli("fit", data / name / f"{name}{suffix}", "-k", 3)
