"""TGENO, and the text formats of ecology, plant breeding and consumer tests."""

import gzip
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.io.formats import lines
from support import counts_of, random_calls, write_bed, write_eigenstrat

CALLS = random_calls(0, 14, 400, 2, 0.05)[0]
IDS, LOCI = [f"id{i}" for i in range(14)], [f"rs{j}" for j in range(400)]
POPULATIONS = ["1"] * 8 + ["2"] * 6


def structure(rows=2, header=LOCI, leading=lambda i: [IDS[i], POPULATIONS[i]], codes="1 2 -9", gap="\t"):
    """The first of the codes is the allele that `CALLS` counts."""
    counted, other, missing = codes.split()
    pairs = np.array([[other, other], [counted, other], [counted, counted], [missing, missing]])[CALLS]
    body = ([*leading(i), *row] for i, own in enumerate(pairs) for row in (own.T if rows == 2 else [own.ravel()]))
    return "".join(gap.join(row) + "\n" for row in [*([header] if header else []), *body])


def genepop(calls=("0202", "0102", "0101", "0000"), loci=", ", ids=IDS, pop="Pop", wrap=400):
    text = "A title, with a comma\n" + loci.join(LOCI) + "\n"
    for i, row in enumerate(np.array(calls)[CALLS]):
        wrapped = "\n".join(" ".join(row[start : start + wrap]) for start in range(0, len(row), wrap))
        text += f"{pop}\n" * (i in (0, 8)) + f"{ids[i]} , {wrapped}\n"
    return text


def hapmap(calls=("AA", "AG", "GG", "NN"), alleles="G/A", strand="+"):
    header = ["rs#", "alleles", "chrom", "pos", "strand", "assembly#", "center", "prot", "assay", "panel", "QCcode"]
    sites = ([f"rs{j}", alleles, "1", str(100 * j + 1), strand, *["NA"] * 6] for j in range(400))
    rows = [header + IDS, *([*site, *row] for site, row in zip(sites, np.array(calls)[CALLS.T], strict=True))]
    return "".join("\t".join(row) + "\n" for row in rows)


def lea(calls, gap):
    return "".join(gap.join(row) + "\n" for row in np.array(list("2109"))[calls])


def consumer(header="# rsid\tchromosome\tposition\tgenotype", row="rs{}\t1\t{}\t{}{}", missing="--", sample=0):
    calls = np.array(["AA", "AG", "GG", missing])[CALLS[sample]]
    return f"# Made up\n{header}\n" + "".join(row.format(j, 100 * j + 1, *call) + "\n" for j, call in enumerate(calls))


def opened(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    return oa.open_genotypes(tmp_path / name)


FILES = {
    "two rows.str": structure(),
    "one row.str": structure(1, gap=" "),
    "no loci.str": structure(header=None),
    "one row, no loci.stru": structure(1, header=None),
    "headed.str": structure(header=["ID", "Pop", *LOCI], gap=","),
    "named twice.str": structure(1, header=[f"{locus}_{copy}" for locus in LOCI for copy in (1, 2)]),
    "plink.strct_in": structure(1, codes="1 2 0", gap=" ").replace("\n", "\n-1" + " 100" * 399 + "\n", 1),
    "ipyrad.ustr": structure(header=None, leading=lambda i: [IDS[i], POPULATIONS[i], "", "", ""], codes="0 3 -9"),
    "fast.str": structure(header=None, leading=lambda i: [IDS[i], POPULATIONS[i], *"0000"]),
    "letters.str": structure(leading=lambda i: [IDS[i], f"Site {POPULATIONS[i]}"], codes="A G NA"),
    "plain.gen": genepop(),
    "listed.genepop": genepop(("120120", "100120", "100100", "000000"), loci="\n", pop="POP", wrap=70),
    "plain.hmp.txt": hapmap(),
    "iupac.hmp.txt": hapmap(("A", "R", "G", "N")),
    "reverse.txt": hapmap(("T/T", "T/C", "c/c", "--"), "C/T", "-"),
    "lea.geno": lea(CALLS.T, ""),
    "lea.lfmm": lea(CALLS, " "),
}
CONSUMERS = {
    "23andme.txt": consumer(),
    "ancestry.txt": consumer("rsid\tchromosome\tposition\tallele1\tallele2", "rs{}\t1\t{}\t{}\t{}", "00"),
    "myheritage.csv": consumer("RSID,CHROMOSOME,POSITION,RESULT", '"rs{}","1","{}","{}{}"'),
}


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_calls(tmp_path, name):
    for text in (FILES[name], "\ufeff" + FILES[name].replace("\n", "\r\n\r\n")):
        genotypes = opened(tmp_path, name, text)
        assert_array_equal(genotypes.to_numpy(), CALLS)
    if not name.startswith("lea"):
        assert genotypes.samples["IID"].to_list() == IDS
    if ".txt" in name:
        assert genotypes.variants.row(1) == ("1", "rs1", 0.0, 101, "A", "G")
    elif not name.startswith("lea"):
        assert [label[-1] for label in oa.read_labels("fid", genotypes.samples)["population"]] == POPULATIONS


@pytest.mark.parametrize("rows", [1, 2])
def test_structure_without_populations_or_names_of_loci(tmp_path, rows):
    genotypes = opened(tmp_path, "a.str", structure(rows, header=None, leading=lambda i: [IDS[i]]))
    assert_array_equal(genotypes.to_numpy(), CALLS)


def test_genepop_names_populations_by_their_samples(tmp_path):
    samples = opened(tmp_path, "a.gen", genepop(ids=["North Bay"] * 8 + ["South"] * 6)).samples
    assert samples[[0, 8], :2].rows() == [("North Bay", "North Bay_1"), ("South", "South_9")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.str", "x y z\na 1 1 1\na 2 2 1\nb 1 3 2\nb 1 3 -9\n"),
        ("a.gen", "title\nx,y,z\npop\na, 0102 0102 01\nb, 0101 0303 00\n"),
    ],
)
def test_a_locus_of_three_alleles_is_skipped_and_counted(tmp_path, capsys, name, text):
    genotypes = opened(tmp_path, name, text)
    assert genotypes.variants["id"].to_list() == ["x", "z"]
    assert_array_equal(genotypes.to_numpy(), [[1, 2], [2, -1]])
    assert "skipped 1 loci with more than two alleles" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.str", "x y\na 1 140 96\na 1 144 98\nb 2 148 100\nb 2 152 96\n", "microsatellites"),
        ("a.gen", "title\nx,y\npop\na, 140144 096098\nb, 148152 100096\n", "microsatellites"),
        ("a.str", structure().replace("\t2\n", "\n", 1), r"line \d+ has 401 fields"),
        ("a.str", structure().rsplit("id13", 1)[0], "id13"),
        ("a.str", "".join(structure().splitlines(True)[::2]), "does not fit"),
        ("a.str", "".join(structure(header=None).splitlines(True)[::2]), "two alleles for each locus"),
        ("a.gen", genepop().replace("0102", "102", 1), "leading zeros"),
        ("a.gen", genepop(("202", "102", "101", "0")), "leading zeros"),
        ("a.gen", genepop().replace(" 0102", "", 1), "line 4 has 399 calls"),
        ("a.gen", "1 rs1 100 A G 1 0 0 0 0.9 0.1\n", "plink2 --gen"),
        ("a.hmp.txt", hapmap().replace("AG", "1", 1), "line .* has '1'"),
        ("a.hmp.txt", hapmap().replace("\tpanel", "").replace("\tNA", "", 1), "11 columns"),
        ("a.txt", consumer(row="rs{}\t1\t{}"), "has no calls"),
        ("a.lfmm", "0 1 2\n0 0.5 1\n", "line 2 has '0.5'"),
        ("a.geno", "012\n01\n", "line 2 has 2 calls"),
        ("a.txt", consumer() + "rs9\t1\n", "line 403"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(oa.InputError, match=message):
        opened(tmp_path, name, text)


@pytest.mark.parametrize("name", CONSUMERS)
def test_a_consumer_file_is_projected_as_its_calls_are(tmp_path, name):
    genotypes = opened(tmp_path, name, CONSUMERS[name] + "i1\t1\t9\tDI\n")
    assert genotypes.samples["IID"].to_list() == [Path(name).stem]
    assert_array_equal(counts_of(genotypes, "G"), CALLS[:1])
    panel = oa.open_genotypes(write_bed(tmp_path / "panel", CALLS))
    model = oa.fit(panel, 2).model
    assert_allclose(oa.project(model, genotypes).q, oa.project(model, panel.subset([0])).q, atol=1e-3)


def test_people_merge_although_each_file_names_only_their_own_alleles(tmp_path):
    merged = oa.merge([opened(tmp_path, f"p{sample}.txt", consumer(sample=sample)) for sample in range(3)])
    called = (CALLS[:2] >= 0).any(axis=0)
    assert_array_equal(counts_of(merged, "G"), CALLS[:3, called])


def test_compressed_files_are_read_up_to_the_limit(tmp_path, monkeypatch):
    (tmp_path / "a.str.gz").write_bytes(gzip.compress(structure().encode()))
    with zipfile.ZipFile(tmp_path / "me.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("genome.txt", consumer())
    assert_array_equal(oa.open_genotypes(tmp_path / "a").to_numpy(), CALLS)
    assert_array_equal(counts_of(oa.open_genotypes(tmp_path / "me.zip"), "G"), CALLS[:1])
    monkeypatch.setattr(lines, "HELD_BYTES", len(structure()) // 2)
    with pytest.raises(oa.InputError, match="more than the 2 GiB"):
        oa.open_genotypes(tmp_path / "a")


def write_tgeno(prefix, calls):
    path = write_eigenstrat(prefix, calls, packed=True)
    codes = np.pad(calls % 4, ((0, 0), (0, -calls.shape[1] % 4))).astype(np.uint8)
    body = sum(codes[:, place::4] << 6 - 2 * place for place in range(4)).tobytes()
    path.write_bytes("TGENO {:7} {:7} 0 0".format(*calls.shape).encode().ljust(48, b"\0") + body)
    return path


@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (32, 256), (33, 257), (250, 20_001)])
def test_tgeno_of_any_shape(tmp_path, shape):
    calls = np.random.default_rng(0).integers(-1, 3, shape, np.int8)
    assert_array_equal(oa.open_genotypes(write_tgeno(tmp_path / "a", calls)).to_numpy(), calls)


@pytest.mark.parametrize("name", [*FILES, *CONSUMERS, "packed.tgeno", "packed.str.gz"])
def test_corrupted_input_is_read_or_refused_plainly(tmp_path, name):
    rng, path = np.random.default_rng(0), tmp_path / name
    if name == "packed.tgeno":
        clean = write_tgeno(tmp_path / "packed", CALLS).read_bytes()
    else:
        clean = gzip.compress(structure().encode()) if name.endswith(".gz") else (FILES | CONSUMERS)[name].encode()
    for _ in range(25):
        # Headers are short, so they are hit more often.
        start = int(len(clean) * rng.random() ** 3)
        end = start + rng.choice([0, 1, 5, 2000, len(clean)])
        path.write_bytes(
            clean[:start] + bytes(rng.choice(list(b"019-AN,; \t\n#\0\xff"), rng.integers(4)).tolist()) + clean[end:]
        )
        with suppress(oa.InputError):
            genotypes = oa.open_genotypes(path, quiet=True)
            assert genotypes.to_numpy().shape == (len(genotypes.samples), len(genotypes.variants))


def test_real_files_agree_across_their_formats(data):
    toy, study = data / "formats/eigensoft_toy", data / "formats/stacks"
    assert_array_equal(*(oa.open_genotypes(toy / f"example.{end}").to_numpy() for end in ("tgeno", "eigenstratgeno")))
    vcf = oa.open_genotypes(study / "populations.snps.vcf")
    for end in ("geno", "lfmm"):
        assert_array_equal(oa.open_genotypes(study / f"populations.snps.{end}").to_numpy(), vcf.to_numpy())
    # These two have the alleles of the locus's own strand.
    turned = vcf.variants["a2"].replace(dict(zip("ACGT", "TGCA", strict=True)))
    reference = turned.zip_with(vcf.variants["id"].str.ends_with("-"), vcf.variants["a2"])
    for name in ("populations.stru", "populations.snps.gen"):
        genotypes = oa.open_genotypes(study / name)
        order = [genotypes.samples["IID"].index_of(iid) for iid in vcf.samples["IID"]]
        assert_array_equal(counts_of(genotypes, reference)[order], vcf.to_numpy())
        assert genotypes.samples["FID"].n_unique() == 14
