from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import openadmix as oa
from openadmix import machine
from openadmix.io.formats.bed_writing import write_plink
from openadmix.io.results import ResultSet
from support import random_calls, random_shape, write_bed


@pytest.mark.parametrize("on_network", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_views_read_the_right_calls_mapped_or_not(tmp_path, monkeypatch, seed, on_network):
    monkeypatch.setattr(machine, "is_on_network", lambda _: on_network)
    n, m, k, missing = random_shape(seed)
    calls, rng = random_calls(seed, n, m, k, missing)[0], np.random.default_rng(seed)
    genotypes = oa.open_genotypes(write_bed(tmp_path / "a", calls))
    assert_array_equal(genotypes.to_numpy(), calls)
    for samples, snps in (
        (rng.random(n) < 0.7, rng.random(m) < 0.3),
        (rng.integers(n, size=40), rng.integers(m, size=200)),
    ):
        view = genotypes.subset(samples, snps).subset(slice(None, None, 2), slice(1, None))
        assert_array_equal(view.to_numpy(), calls[samples][:, snps][::2, 1:])
        assert view.samples["IID"].to_list() == [f"id{i}" for i in np.arange(n)[samples][::2]]
        assert view.variants["id"].to_list() == [f"rs{j}" for j in np.arange(m)[snps][1:]]


def test_a_read_file_fits_as_a_mapped_one_does(cohort, monkeypatch):
    mapped = oa.fit(cohort[0], 3)
    monkeypatch.setattr(machine, "is_on_network", lambda _: True)
    assert_array_equal(oa.fit(cohort[0], 3).q, mapped.q)


@pytest.mark.parametrize("suffix", ["", ".bed", ".bim", ".fam"])
def test_a_set_opens_by_any_of_its_names(tmp_path, suffix):
    calls = random_calls(0, 5, 7, 2)[0]
    assert_array_equal(oa.open_genotypes(f"{write_bed(tmp_path / 'v1.2.pruned', calls)}{suffix}").to_numpy(), calls)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace("\t", "   ").replace("\n", " \n\n"),
        lambda text: text.replace(" ", "\t").rstrip(),
        lambda text: text.replace("\t101\t", "\t1.01e+02\t"),
    ],
)
def test_tables_as_people_save_them(cohort, resave):
    clean = oa.open_genotypes(cohort[0])
    for path in clean.files[1:]:
        path.write_bytes(resave(path.read_text()).encode())
    resaved = oa.open_genotypes(cohort[0])
    assert resaved.samples.equals(clean.samples)
    assert resaved.variants.equals(clean.variants)


def test_ids_stay_text(tmp_path):
    ids = ["007", "NA", "1e5", '"quoted', "#1", "é"]
    assert oa.open_genotypes(write_bed(tmp_path / "a", np.ones((6, 2), int), ids=ids)).samples["IID"].to_list() == ids


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda data: data[:-1], "cut short"),
        (".bed", lambda data: data + b"\0", "not one set"),
        (".bed", lambda data: b"", "does not start as"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "sample-major"),
        (".bim", lambda data: data[: data.rindex(b"1\trs")], "399 variants"),
        (".bim", lambda data: data.replace(b"\t201\tA", b"\t201"), "line 3 has 5 fields"),
        (".bim", lambda data: data.replace(b"\t201\t", b"\tx\t"), "variant 3 has the position 'x'"),
        (".fam", lambda data: data.replace(b"id1 ", b"id 1 "), "line 2 has 7 fields"),
        (".fam", lambda data: data[: data.rindex(b"fam")], "60 samples"),
        (".fam", lambda data: b"\n", "empty"),
    ],
)
def test_damage_is_named(cohort, suffix, damage, message):
    path = Path(f"{cohort[0]}{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(oa.InputError, match=message) as caught:
        oa.open_genotypes(cohort[0])
    assert path.name in str(caught.value)


def test_a_fam_that_lacks_a_sample_of_the_last_byte_is_refused(tmp_path):
    prefix = write_bed(tmp_path / "a", random_calls(0, 8, 200, 2)[0])
    fam = Path(f"{prefix}.fam")
    fam.write_text("".join(fam.read_text().splitlines(keepends=True)[1:]))
    with pytest.raises(oa.InputError, match="more samples than the 7"):
        oa.open_genotypes(prefix)


def test_a_missing_file_is_named(cohort):
    Path(f"{cohort[0]}.bim").unlink()
    with pytest.raises(oa.InputError, match=r"cohort\.bim"):
        oa.open_genotypes(cohort[0])


def test_a_file_cut_short_after_opening_is_an_error_and_not_a_crash(cohort):
    genotypes = oa.open_genotypes(cohort[0])
    genotypes.files[0].write_bytes(b"")
    with pytest.raises(oa.InputError, match="changed size"):
        oa.fit(genotypes, 2)


def test_a_collection_is_joined_on_sample_id(tmp_path):
    calls, order = random_calls(0, 37, 300, 2, 0.1)[0], np.random.default_rng(0).permutation(37)
    first = write_bed(tmp_path / "chr1", calls[:, :130])
    second = write_bed(tmp_path / "chr2", calls[order, 130:], ["2"] * 170, [f"id{i}" for i in order], first_snp=130)
    joined = oa.open_genotypes([first, f"{first}.bim", second])
    assert_array_equal(joined.to_numpy(), calls)
    assert_array_equal(joined.subset(slice(5, 30), slice(100, 200)).to_numpy(), calls[5:30, 100:200])
    assert_array_equal(oa.fit(joined, 2).q, oa.fit(calls, 2).q)


def test_a_collection_with_other_samples_is_refused(tmp_path):
    first = write_bed(tmp_path / "chr1", np.ones((2, 3), int))
    second = write_bed(tmp_path / "chr2", np.ones((2, 3), int), ids=["id0", "other"], first_snp=3)
    with pytest.raises(oa.InputError, match=r"id1 is in .*chr1.bed but not in .*chr2.bed"):
        oa.open_genotypes([first, second])


def test_a_written_set_has_the_bytes_that_plink_would_write(cohort, tmp_path):
    prefix, calls = cohort
    with ResultSet(tmp_path / "cut", [".bed", ".bim", ".fam"]) as results:
        write_plink(results, "", oa.open_genotypes(prefix).subset(slice(2, 45), slice(0, 90)))
    write_bed(tmp_path / "expected", calls[2:45, :90])
    assert (tmp_path / "cut.bed").read_bytes() == (tmp_path / "expected.bed").read_bytes()
    assert oa.open_genotypes(tmp_path / "cut").variants.equals(oa.open_genotypes(tmp_path / "expected").variants)


def test_arrays():
    assert_array_equal(oa.open_genotypes(np.array([[0, 1, np.nan], [2, -9, 1]])).to_numpy(), [[0, 1, -1], [2, -1, 1]])
    assert_array_equal(oa.open_genotypes(np.ma.masked_equal([[0, 9]], 9)).to_numpy(), [[0, -1]])
    with pytest.raises(oa.InputError, match=r"\[0, 1\] is 0.5"):
        oa.open_genotypes(np.array([[0, 0.5]]))
    with pytest.raises(oa.InputError, match="shape"):
        oa.open_genotypes(np.zeros(3))
