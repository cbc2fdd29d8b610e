"""kinship, select and score, from files."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.association.kinship.pedigree import unrelated_set
from support import child, random_calls, write_bed, write_vcf

SIZE = 200


def read(name):
    return pl.read_csv(name, separator="\t")


def write_table(name, separator="\t", **columns):
    pl.DataFrame({"IID": [f"id{i}" for i in range(SIZE)], **columns}).write_csv(name, separator=separator)


@pytest.fixture
def trait(cli):
    rng, calls = np.random.default_rng(9), random_calls(0, SIZE, 4000, 3)[0]
    calls[-2:] = [child(rng, calls[0], calls[1]) for _ in range(2)]
    write_bed("a", calls)
    y = calls[:, :2] @ [1.5, -1.5] + calls[:, 100:] @ rng.normal(0, 0.03, 3900) + rng.normal(0, 0.5, SIZE)
    write_table("pheno.tsv", y=y)
    return calls, y


def test_kinship_writes_gctas_files_components_and_relatives(cli, trait):
    assert "5 pairs of relatives" in cli("kinship", "a", "--relatives", "--pcs", 3)
    expected = oa.kinship("a").to_numpy()
    assert_allclose(np.fromfile("a.grm.bin", "<f4"), expected[np.tril_indices(SIZE)], atol=1e-6)
    assert Path("a.grm.N.bin").stat().st_size == Path("a.grm.bin").stat().st_size
    assert_allclose(np.loadtxt("a.eigenval")[:2], np.linalg.eigvalsh(expected)[:-3:-1], rtol=1e-4)
    assert read("a.eigenvec").columns == ["#FID", "IID", "PC1", "PC2", "PC3"]
    assert read("a.relatives.tsv")["DEGREE"].to_list() == [1] * 5
    assert "198 samples" in cli("convert", "a", "--keep", "a.unrelated.tsv", "--out", "b")
    assert "grm" not in cli("kinship", "a", "--low-rank")
    assert Path("a.grm.bin").exists()


def test_plink2_agrees_on_relatives_and_its_kinships_are_read(cli, trait, plink2):
    plink2("--bfile", "a", "--make-king-table", "--make-grm-bin", "--out", "p")
    plink2("--bfile", "a", "--make-rel", "square", "--out", "p")
    cli("kinship", "a", "--king")
    samples = oa.open_genotypes("a").samples
    ours, theirs = (oa.read_kinship(name, samples).to_numpy() for name in ("a.relatives.tsv", "p.kin0"))
    assert_allclose(theirs[ours > 0], ours[ours > 0], atol=1e-5)
    assert ours[0, -1] == pytest.approx(0.5, abs=0.06)
    assert_allclose(oa.read_kinship("p", samples).to_numpy(), oa.read_kinship("p.rel", samples).to_numpy(), atol=1e-5)


def test_an_unrelated_set_is_independent_and_cannot_grow():
    rng = np.random.default_rng(0)
    pairs = np.unique(np.sort(rng.integers(300, size=(400, 2)), axis=1), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    kept = unrelated_set(pairs, rng.integers(100, size=300))
    assert not kept[pairs].all(axis=1).any()
    assert set(np.flatnonzero(~kept)) <= set(pairs[kept[pairs].any(axis=1)].ravel())
    assert_array_equal(unrelated_set(np.array([[0, 1], [0, 2], [3, 4]]), np.array([9, 1, 1, 1, 2])), [0, 1, 1, 0, 1])


@pytest.mark.parametrize("numeric", [False, True])
def test_every_form_of_kinship_is_matched_by_id(cli, numeric):
    rng, ids = np.random.default_rng(0), [str(i + 1) if numeric else f"s{i}" for i in range(6)]
    matrix = np.round(np.cov(rng.normal(size=(6, 50))), 6)
    order, samples = [4, 0, 5, 2], pl.DataFrame({"FID": "f", "IID": ids})
    lower = list(zip(*np.tril_indices(6), strict=True))
    for stem in "abc":
        Path(f"{stem}.grm.id").write_text("".join(f"f\t{name}\n" for name in ids))
    matrix[np.tril_indices(6)].astype("<f4").tofile("a.grm.bin")
    Path("b.grm.sp").write_text("".join(f"{i}\t{j}\t{matrix[i, j]}\n" for i, j in lower))
    Path("c.grm.gz").write_bytes(
        gzip.compress("".join(f"{i + 1} {j + 1} 50 {matrix[i, j]}\n" for i, j in lower).encode())
    )
    rows = [list(map(str, row)) for row in matrix]
    named = [[name, *row] for name, row in zip(ids, rows, strict=True)]
    texts = {
        "pandas.csv": "\n".join(map(",".join, [["", *ids], *named])),
        "headed.csv": "\n".join(map(",".join, [["IID", *ids], *named])),
        "r.txt": "\n".join(map(" ".join, [[f'"{name}"' for name in ids], *named])),
        "columns.tsv": "\n".join(map("\t".join, [ids, *rows])),
        "reordered.csv": "\n".join(",".join(row[:1] + row[:0:-1]) for row in [["IID", *ids], *named]),
        "rows.txt": "\n".join(map(" ".join, named)),
        "german.csv": "Kinship\r\n" + "\r\n\r\n".join(";".join(["f", *row]).replace(".", ",") for row in named),
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    for name in ("a", "a.grm.bin", "a.grm.id", "b", "c.grm.gz", *texts):
        assert_allclose(
            oa.read_kinship(name, samples[order]).to_numpy(), matrix[np.ix_(order, order)], atol=1e-6, err_msg=name
        )
        with pytest.raises(oa.InputError, match="do not match"):
            oa.read_kinship(name, samples.with_columns(IID="x" + pl.col("IID")))
    np.savetxt("bare.txt", matrix)
    assert_allclose(oa.read_kinship("bare.txt", samples, rows=np.array(order)).to_numpy(), matrix[np.ix_(order, order)])
    Path("a.grm.bin").write_bytes(b"short")
    Path("empty.txt").touch()
    np.savetxt("lower.txt", np.tril(matrix))
    Path("gap.txt").write_text(texts["rows.txt"].replace(rows[0][0], "NA"))
    for name, message in [
        ("gap.txt", "line 1 is not a row"),
        ("a", "size"),
        ("empty.txt", "square"),
        ("lower.txt", "symmetric"),
        ("no", "Cannot read"),
    ]:
        with pytest.raises(oa.InputError, match=message):
            oa.read_kinship(name, samples)


def test_select_writes_what_plink2_and_score_agree_on(cli, trait, plink2):
    calls, y = trait
    assert "Selected 2 of 4,000" in cli("select", "a", "--pheno", "pheno.tsv")
    selected, model = read("a.selected.tsv"), oa.MixedLasso().fit(oa.open_genotypes("a"), y)
    assert selected.columns[:4] == ["CHR", "SNP", "EFFECT_ALLELE", "BETA"]
    assert_allclose(selected["BETA"], model.coef_[:2])
    assert_allclose(read("a.effects.tsv")["random_effect"], model.random_effects_)
    assert all(Path(f"a.{name}.png").stat().st_size for name in ("path", "criterion"))

    # The new cohort has its variants in another order, and its alleles the other way round.
    lines = write_vcf(Path("new.vcf"), 2 - calls).read_text().replace("\tG\tA\t", "\tA\tG\t").splitlines()
    Path("new.vcf").write_text("\n".join(lines[:4] + lines[:3:-1]) + "\n")
    cli("score", "a.model", "new.vcf")
    scores = read("new.scores.tsv")
    assert_allclose(scores["score"], model.predict(calls), atol=1e-4)
    assert_allclose(scores["background"], model.random_effects_, atol=1e-4)
    assert_allclose(oa.score(model.model_, "new.vcf")["score"], scores["score"], atol=1e-6)
    plink2("--bfile", "a", "--score", "a.selected.tsv", 2, 3, 4, "header", "cols=+scoresums", "--out", "p")
    sums = read("p.sscore")["SCORE1_SUM"]
    assert_allclose(sums - sums.mean(), scores["selected"], atol=1e-4)
    Path("lost.txt").write_text("rs0\n")
    assert "1 of the 2 selected variants are absent" in cli("score", "a.model", "a", "--exclude", "lost.txt")
    assert "right kind" in cli("project", "a.model", "a", status=1)


def test_a_kinship_from_a_file_gives_the_same_model(cli, trait):
    cli("kinship", "a", "--relatives")
    cli("select", "a", "--pheno", "pheno.tsv")
    cli("select", "a", "--pheno", "pheno.tsv", "--kinship", "a.grm.bin", "--out", "b")
    assert_allclose(*(oa.score(f"{stem}.model", "a")["score"] for stem in "ab"), atol=1e-3)
    cli("select", "a", "--pheno", "pheno.tsv", "--rank", 20, "--out", "c")
    cli("select", "a", "--pheno", "pheno.tsv", "--kinship", "a.relatives.tsv", "--out", "d")
    assert_allclose(read("c.path.tsv")["eta"], read("d.path.tsv")["eta"], atol=1e-3)


def test_covariates_of_every_kind_and_missing_values(cli, trait):
    _, y = trait
    site, age = np.resize(["north", "south", "east"], SIZE).tolist(), np.arange(SIZE) % 17 + 30.5
    values = [str(value) for value in y + 3 * (np.array(site) == "south") + 0.2 * age]
    values[3:7], site[6:9] = ["-9", "NA", "", "-9.0"], ["NA", "", "."]
    write_table("pheno.csv", ",", other=age, Height=values)
    write_table("covar.csv", ";", site=site, age=[str(a).replace(".", ",") for a in age], batch=np.arange(SIZE) % 3)
    cli("fit", "a", "-k", 3)
    tables = "--pheno", "pheno.csv", "--pheno-name", "height", "--covar", "covar.csv", "--covar", "a.3.ancestry.tsv"
    output = cli("select", "a", *tables, "--categorical", "batch")
    assert "Dropped 4 samples with a missing phenotype.\nDropped 2 samples with a missing covariate." in output
    record = json.loads(Path("a.select.json").read_text())
    assert (record["samples"], record["selected"]) == (194, 2)
    effects = record["covariates"]
    assert effects["age"] == pytest.approx(0.2, abs=0.06)
    assert effects["site=south"] == pytest.approx(3, abs=0.8)
    assert (effects["pop3"], len(effects)) == (0, 8)
    cli("select", "a", *tables, "--covar-name", "age", "--group", "site")
    assert json.loads(Path("a.select.json").read_text())["shares"][1] > 0.3


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), ("Control", "case"), ("FALSE", "TRUE")])
def test_binary_codings(cli, trait, codes):
    write_table("pheno.tsv", y=np.array(codes)[(trait[1] > np.median(trait[1])) * 1])
    assert "logistic" in cli("select", "a", "--pheno", "pheno.tsv", "--criterion", "bic")
    assert_array_equal(np.sign(read("a.selected.tsv")["BETA"][:2]), [1, -1])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": [0, 1, 2, 1]}, "", "--family binomial if 0 is missing"),
        ({"y": ["1.5", "2", "<5", "3"]}, "", "'<5', which is no number"),
        ({"y": ["1,234", "999", "2,500", "12"]}, "", "decimals or thousands"),
        ({"y": [1, 2, 3, 4], "z": [1, 2, 3, 4]}, "", "several columns: y, z"),
        ({"y": [1, 2, 3, 4]}, "--pheno-name z", "no column 'z'"),
        ({"y": [3, 3, 3, 3]}, "", "does not vary"),
        ({"y": ["NA"] * 4}, "", "No sample has a value"),
        ({"FID": [7, 8, 9, 11]}, "", "only sample IDs"),
        ({"y": [0, 1, 0, 1]}, "--method pcs --rank 3", "without a random effect"),
        ({"y": [1, 2, 3, 5], "x": ["a", "A", "b", "b"]}, "--pheno-name y --covar t.tsv", "letter case"),
        ({"y": [1, 2, 3, 5], "x": ["1", "2", "3", "x"]}, "--pheno-name y --covar t.tsv", "'x', which is no number"),
        ({"t": [1, -2, 3, 4], "e": [0, 1, 0, 1]}, "--time t --event e", "negative"),
        ({"t": [1, 2, 3, 4], "e": [0, 1, 0, 7]}, "--time t --event e", "code 7 is unknown"),
        ({"t": [1, 2, 3, 4], "e": [0, 0, 0, 0]}, "--time t --event e", "no events"),
    ],
)
def test_bad_tables_are_refused(cli, trait, columns, options, message):
    write_table("t.tsv", **{name: values * (SIZE // 4) for name, values in columns.items()})
    assert message in cli("select", "a", "--pheno", "t.tsv", *options.split(), status=1)
    assert not list(Path().glob("a.sel*"))


def test_options_of_the_other_model_are_refused(cli, trait):
    write_table("t.tsv", t=np.arange(SIZE) + 1, e=np.arange(SIZE) % 2)
    assert "--hazard does not apply" in cli("select", "a", "--pheno", "pheno.tsv", "--hazard", "spline", status=2)
    assert "--method does not apply" in cli(
        "select", "a", "--pheno", "t.tsv", "--time", "t", "--event", "e", "--method", "pcs", status=2
    )
    assert "go together" in cli("select", "a", "--pheno", "t.tsv", "--time", "t", status=2)


def test_time_to_event(cli, trait):
    calls, rng = trait[0], np.random.default_rng(0)
    onset, age = rng.exponential(size=SIZE) / np.exp(1.5 * calls[:, 0] - 2), rng.normal(size=SIZE)
    write_table("t.tsv", years=np.minimum(onset, 5), ill=(onset < 5) * 1, age=age)
    Path("keep.txt").write_text("rs9\n")
    options = "--time", "years", "--event", "ill", "--covar", "t.tsv", "--always", "keep.txt"
    assert "hazard model" in cli("select", "a", "--pheno", "t.tsv", *options)
    assert read("a.selected.tsv")["SNP"].to_list() == ["rs0", "rs9"]
    assert list(json.loads(Path("a.select.json").read_text())["covariates"]) == ["log(time)", "age"]
    assert all(Path(f"a.{name}.png").exists() for name in ("risk", "poptime"))
    cli("select", "a", "--pheno", "pheno.tsv", "--out", "a")
    assert not Path("a.risk.png").exists()


def test_time_before_entry_is_not_time_at_risk(cli, trait):
    # The hazard is constant. Counted from 0, it would seem to rise steeply, as no event can come before entry.
    rng = np.random.default_rng(0)
    entry = rng.uniform(4, 8, SIZE)
    write_table("t.tsv", first=entry, last=entry + rng.exponential(0.5, SIZE), ill=np.ones(SIZE, int))
    slopes = []
    for words in (["--entry", "first"], []):
        cli("select", "a", "--pheno", "t.tsv", "--time", "last", "--event", "ill", "--eta", 0, *words, "-o", "a")
        slopes.append(json.loads(Path("a.select.json").read_text())["covariates"]["log(time)"])
    assert abs(slopes[0]) < 1 < 3 < slopes[1]
