"""Reading genotype likelihoods from Beagle, VCF and BCF files."""

import gzip
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from support import beagle_text, random_calls, random_reads, write_vcf

CALLS = random_calls(0, 21, 150, 2)[0]
READS = random_reads(0, CALLS, 2)
TEXT = beagle_text(READS)


def opened(folder, text, name="a.beagle", **options):
    data = text.encode() if isinstance(text, str) else text
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return oa.open_genotypes(folder / name, **options)


def vcf_text(likelihoods, keys="GT:PL", header=""):
    logs = np.log10(likelihoods / likelihoods.max(axis=2, keepdims=True))[..., ::-1]
    fields = {
        "GT": lambda own: ["0/0", "0/1", "1/1"][own.argmax()] if own.any() else "./.",
        "PL": lambda own: ",".join(f"{-10 * value + 0:.0f}" for value in own),
        "GL": lambda own: ",".join(f"{value:.4f}" for value in own),
        "DS": lambda own: "1",
    }
    kinds = {"GT": "1,Type=String", "PL": "G,Type=Integer", "GL": "G,Type=Float", "DS": "1,Type=Float"}
    lines = [f"##fileformat=VCFv4.2{header}", "##contig=<ID=1>"]
    lines += [f'##FORMAT=<ID={key},Number={kind},Description="">' for key, kind in kinds.items()]
    lines.append(
        "\t".join(
            [
                *["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"],
                *(f"id{i}" for i in range(len(logs))),
            ]
        )
    )
    for j, row in enumerate(logs.swapaxes(0, 1)):
        cells = (":".join(fields[key](own) for key in keys.split(":")) for own in row)
        lines.append("\t".join(["1", str(100 * j + 1), ".", "G", "A", ".", ".", ".", keys, *cells]))
    return "\n".join(lines) + "\n"


def with_cells(change):
    return "".join("\t".join(change(number, line.split("\t"))) + "\n" for number, line in enumerate(TEXT.splitlines()))


WRITINGS = {
    "angsd": TEXT,
    "spaces": TEXT.replace("\t", "  "),
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n",
    "commas": TEXT.replace("\t", ","),
    "decimal commas": TEXT.replace("\t", ";").replace(".", ","),
    "letters": TEXT.replace("\t0\t2\t", "\ta\tG\t"),
    "no header": TEXT.split("\n", 1)[1],
    "no last newline": TEXT[:-1],
    "joined with headers": TEXT.replace("\n1_5001", "\n" + TEXT.split("\n")[0] + "\n1_5001"),
    "r": with_cells(lambda n, cells: [f'"{c}"' for c in cells] if n == 0 else [f'"{cells[0]}"', *cells[1:]]),
    "pandas": with_cells(
        lambda n, cells: (
            [c + ["", ".1", ".2"][i % 3] * (i > 2) for i, c in enumerate(cells)]
            if n == 0
            else [*cells[:3], *(f"{float(cell):g}" for cell in cells[3:])]
        )
    ),
    "exponents, unscaled": with_cells(
        lambda n, cells: [*cells[:3], *(f"{7 * float(c):e}" if n else c for c in cells[3:])]
    ),
}


@pytest.mark.parametrize("writing", WRITINGS)
@pytest.mark.parametrize("name", ["a.beagle", "a.beagle.gz"])
def test_a_beagle_file_as_people_save_it(tmp_path, writing, name):
    genotypes = opened(tmp_path, WRITINGS[writing], name)
    assert_allclose(genotypes.likelihoods(), READS, atol=1e-3)
    assert genotypes.samples["IID"].to_list() == [f"Ind{i}" for i in range(21)]
    assert genotypes.variants.select("chromosome", "position", "a1", "a2").row(1) == ("1", 101, "A", "G")


def test_a_beagle_file_is_known_by_its_contents_and_its_contigs_may_hold_underscores(tmp_path):
    genotypes = opened(tmp_path, TEXT.replace("\n1_", "\nscaffold_7_"), "reads.txt.gz")
    assert genotypes.variants.select("chromosome", "position").row(2) == ("scaffold_7", 201)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends inside its header"),
        ("My study\n" + TEXT, "line 1 has 2 columns"),
        (TEXT[:-30], "line 151: it has 63 columns.*cut short"),
        (TEXT.replace("\t0.", "\t-0."), "line 2: sample Ind0 has .* not logarithms"),
        (
            with_cells(lambda n, cells: [str(n), *cells] if n else cells),
            "line 2: it has 67 columns, but the first line has 66",
        ),
    ],
    ids=range(5),
)
def test_a_faulty_beagle_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(oa.InputError, match=message):
        opened(tmp_path, text)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "text"), [("a.beagle", TEXT), ("a.vcf", vcf_text(READS))], ids=["beagle", "vcf"])
def test_damage_gives_likelihoods_or_a_message(tmp_path, seed, name, text):
    rng, outcomes = np.random.default_rng(seed), []
    for _ in range(25):
        data = np.frombuffer(text.encode(), np.uint8).copy()
        data[rng.integers(len(data), size=3)] = rng.choice([*b"\t\n,:-e.9\0\xff"], 3)
        try:
            outcomes.append(np.isfinite(opened(tmp_path, data.tobytes(), name, quiet=True).likelihoods()).all())
        except oa.InputError as error:
            outcomes.append(name in str(error))
    assert all(outcomes)


@pytest.mark.parametrize("line", ["{}", "/data/my run/{}.bam\r", '"{}"', "{}.CRAM"])
def test_samples_are_named_from_a_list(tmp_path, line):
    names = [f"fox.{i}" for i in range(21)]
    (tmp_path / "list").write_text("\n".join(map(line.format, names)) + "\n\n")
    assert opened(tmp_path, TEXT, sample_list=tmp_path / "list").samples["IID"].to_list() == names


@pytest.mark.parametrize(
    ("lines", "message"),
    [(["a", "b"], "2 names"), (["a"] * 21, "two samples the name a"), (["a b"], "line 1 has more")],
)
def test_a_list_that_does_not_fit_is_refused(tmp_path, lines, message):
    (tmp_path / "list").write_text("\n".join(lines))
    with pytest.raises(oa.InputError, match=message):
        opened(tmp_path, TEXT, sample_list=tmp_path / "list")


@pytest.mark.parametrize(("keys", "error"), [("GT:PL", 0.03), ("GT:GL", 1e-3), ("GT:PL:GL", 1e-3), ("PL", 0.03)])
def test_vcf_and_bcf_give_the_likelihoods_of_ref(tmp_path, bcftools, keys, error):
    genotypes = opened(tmp_path, vcf_text(READS, keys), "a.vcf")
    assert_allclose(genotypes.likelihoods(), READS, atol=error)
    bcftools("view", tmp_path / "a.vcf", "-Ob", "-o", tmp_path / "a.bcf")
    assert_array_equal(oa.open_genotypes(tmp_path / "a.bcf").likelihoods(), genotypes.likelihoods())


@pytest.mark.parametrize(
    ("depth", "keys", "header", "expected"),
    [
        (2, "GT:PL", "", True),
        ([1] + [30] * 20, "GT:PL", "", True),
        (30, "GT:PL", "", False),
        (30, "PL", "", True),
        (2, "GT:DS:GL", "", False),
        (2, "GT:GL", '\n##source="Stacks v2.60"', False),
    ],
)
def test_the_depth_chooses_between_calls_and_likelihoods(tmp_path, capsys, depth, keys, header, expected):
    text = vcf_text(random_reads(1, CALLS, depth), keys, header)
    assert opened(tmp_path, text, "a.vcf").has_likelihoods == expected
    assert (
        "using the genotype likelihoods" if expected else "using the calls"
    ) in capsys.readouterr().err or keys == "PL"
    assert opened(tmp_path, text, "a.vcf", likelihoods=True).has_likelihoods


def test_odd_lists_of_likelihoods(tmp_path):
    start = vcf_text(READS[:5, :0])
    records = [
        "A\t.\t.\t.\tGT:PL\t0:0,10\t0/1:.\t./.:0,0,0\t./.:10,0,10\t1/1",
        "A,<*>\t.\t.\t.\tPL\t0,10,20,30,30,30\t30,30,30,30,30,0\t.\t0,0,0,0,0,0\t20,10,0,30,30,30",
    ]
    found = opened(
        tmp_path, start + "".join(f"1\t{n}\t.\tG\t{r}\n" for n, r in enumerate(records, 1)), "a.vcf", likelihoods=True
    )
    flat = [1, 1, 1]
    expected = [
        [[0.1, 0.55, 1], [0, 1, 0], flat, [0.1, 1, 0.1], [1, 0, 0]],
        [[0.01, 0.1, 1], flat, flat, flat, [1, 0.1, 0.01]],
    ]
    assert_allclose(found.likelihoods().swapaxes(0, 1), expected / np.sum(expected, axis=2, keepdims=True), atol=1e-3)


def test_work_that_needs_calls_takes_a_vcfs_and_refuses_the_rest(tmp_path):
    both = opened(tmp_path, vcf_text(READS), "a.vcf").subset(slice(3, None), slice(10, None))
    calls = oa.open_genotypes(tmp_path / "a.vcf", likelihoods=False).subset(slice(3, None), slice(10, None))
    assert_array_equal(pickle.loads(pickle.dumps(both)).called().likelihoods(), calls.likelihoods())
    assert_array_equal(oa.kinship(both).to_numpy(), oa.kinship(calls).to_numpy())
    beagle = opened(tmp_path, TEXT)
    for name, work in {
        "kinship": oa.kinship,
        "--aims": lambda own: oa.fit(own, 2, aims=20),
        "--haploid": lambda own: oa.fit(own, 2, ploidy=1),
        "AIMs": lambda own: oa.select_aims(own, 2, 20),
        "A .bed file": lambda own: own.write_bed(tmp_path / "out"),
        "--calls": lambda own: oa.open_genotypes(own.files[0], likelihoods=False),
    }.items():
        with pytest.raises(oa.InputError, match=f"{name}.* needs called genotypes"):
            work(beagle)
    with pytest.raises(oa.InputError, match="has no genotype likelihoods"):
        oa.open_genotypes(write_vcf(tmp_path / "calls.vcf", CALLS), likelihoods=True)


def test_likelihoods_of_any_value_are_kept_to_a_few_per_cent():
    values = np.random.default_rng(0).dirichlet([0.5] * 3, (200, 500))
    kept = oa.open_genotypes(values).likelihoods()
    assert np.abs(kept / values - 1)[values > 0.01].mean() < 0.015
    assert np.abs(kept - values).max() < 0.012


def test_the_frequency_filter_is_not_misled_by_errors_in_reads():
    calls = np.random.default_rng(0).binomial(2, np.repeat([0, 0.15], 30), (400, 60))
    kept = oa.filter_genotypes(random_reads(0, calls, 3, error=0.04), maf=0.03)
    assert kept.variants["position"].to_list() == list(range(31, 61))
