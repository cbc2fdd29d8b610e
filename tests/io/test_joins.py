"""Which row goes to which sample, where IDs are numbers, joined, misspelt or given in Python."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix.io.labels import as_labels
from openadmix.io.traits import Traits, covariates_of
from openadmix.io.values import join_values
from support import random_calls, write_bed, write_vcf

NUMBERED = pl.DataFrame({"FID": [str(n // 3 + 1) for n in range(24)], "IID": [str(n + 1) for n in range(24)]})
NAMED = pl.DataFrame({"FID": ["f", "f", "g", "g"], "IID": ["a", "b", "c", "d"]})


@pytest.fixture
def numbered(cli):
    write_bed("a", random_calls(0, 24, 100, 2)[0])
    Path("a.fam").write_text("".join(f"{fid} {iid} 0 0 0 -9\n" for fid, iid in NUMBERED.rows()))
    return oa.open_genotypes("a")


def file(text, name="t.txt"):
    Path(name).write_text(text, "utf-8")
    return name


@pytest.mark.parametrize("text", ["5 14\n6 17\n21 61\n", "5 14\n6 17\n", "#FID\tIID\n5\t14\n6\t17\n", "14\n17\n"])
def test_plinks_lists_of_numeric_ids(numbered, text):
    assert oa.filter_genotypes(numbered, keep=file(text)).samples["IID"].to_list() == ["14", "17"]
    assert oa.filter_genotypes(numbered, remove=file(text)).n_samples == 22


@pytest.mark.parametrize(
    ("text", "id_column", "kept"),
    [("3 9\n4 2\n8 1\n", "1", "348"), ("a,b\n3,9\n4,2\n", "B", "29"), ("FID IID\n1 2\n7 9\n", "FID,IID", "2")],
)
def test_two_readings_are_refused_until_the_column_is_named(cli, numbered, text, id_column, kept):
    assert "--id-column" in cli("convert", "a", "--keep", file(text), "--out", "b", status=1)
    cli("convert", "a", "--keep", "t.txt", "--id-column", id_column, "--out", "b")
    assert "".join(oa.open_genotypes("b").samples["IID"]) == kept


@pytest.mark.parametrize(
    "text",
    [
        ",y\n" + "".join(f"{n},{n}.5\n" for n in range(24)),
        "subject,rank,y\n" + "".join(f"s{n},{n + 1},{n}.5\n" for n in range(24)),
        "".join(f"s{n} {24 - n} {n}.5\n" for n in range(24)),
    ],
)
def test_numbers_that_match_by_chance_are_no_ids(cli, text):
    with pytest.raises(oa.InputError, match="--id-column"):
        Traits.read(file(text), NUMBERED)


def test_a_list_may_come_through_a_pipe(numbered):
    source, sink = os.pipe()
    os.write(sink, b"".join(Path("a.fam").read_bytes().splitlines(keepends=True)[:9]))
    os.close(sink)
    assert oa.filter_genotypes(numbered, keep=f"/dev/fd/{source}").n_samples == 9
    os.close(source)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FID IID y z\nf a 1 2\nf b  3\ng c 4 5\n", "line 3 has 3 fields, not 4"),
        ("IID\ty\tz\na\t1\t2\nb\t3\nc\t4\t5\n", "line 3 has 2 fields, not 3"),
        ("a Europe\nb East Asia\nc East Africa\n", "line 1 has 2 fields, not 3"),
        ("sample pop\na East Asia\nb East Africa\n", "line 2 has 3 fields, not 2"),
        ("site\nA\n\nB\nB\n", "'site', may be one"),
        ("site\nA\nA\nB\n\n", "'site', may be one"),
        ("pop\nA\nA\nB\n", "'pop', may be one"),
        ("a,Han\nb,Han.\n", "a final '.'"),
        ("a,A\nB,B\n", "'B' differs from the sample 'b' only in letter case"),
    ],
)
def test_tables_that_would_shift_or_lose_values_are_refused(cli, text, cause):
    with pytest.raises(oa.InputError, match=cause):
        oa.read_labels(file(text), NAMED)


def test_what_is_missing_and_what_is_a_level(cli):
    table = file("IID,pop,smoking,dose\na,!Xun,none,None\nb,???,light,2\nc,ǂKhomani,NA,3\nd,#N/A,light,4.5\n")
    assert oa.read_labels(table, NAMED, ["pop"])["population"].to_list() == ["!Xun", None, "ǂKhomani", None]
    columns = covariates_of([Traits.read(table, NAMED)], ["smoking", "dose"], [], [])
    assert_array_equal(columns["smoking=none"], [1, 0, np.nan, 0])
    assert_array_equal(columns["dose"], [np.nan, 2, 3, 4.5])


@pytest.mark.parametrize(
    "text",
    [
        "IID,pop,note\na,A,w\nb,A,x\nc,B,y\nd,B,z\n",
        "IID,batch,pop\na,w,A\nb,w,A\nc,w,B\nd,w,B\n",
        "pop,IID,\nA,a,0\nA,b,1\nB,c,2\nB,d,3\n",
    ],
)
def test_remarks_and_row_numbers_are_no_labels(cli, text):
    assert oa.read_labels(file(text), NAMED).to_dict(as_series=False) == {"population": [*"AABB"]}


def test_every_join_is_reported_and_an_emptied_population_named(cli):
    write_vcf("a.vcf", random_calls(0, 6, 60, 2)[0], [f"s{n} " for n in range(6)])
    labels = file("s0 \tA\ns1 \tA\ns2\tB\ns3\tB\ns4\tC\nother\tC\n")
    output = cli("fit", "a.vcf", "-k", 2, "--labels", labels, "--remove", file("s4\n", "gone"))
    assert "t.txt: 5 of 6 rows match a sample. Not among the samples: other. Samples without a row: s5." in output
    assert "--remove left no sample of C." in output


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("  #eigvals: 1.9\n  g:c 0.3 Control\n  f:a 0.1 Control\n", "a b c d"),
        ("FID IID y\ng c 0.3\nf a 0.1\n", "f_a f_b g_c g_d"),
        ("g c 0.3\nf a 0.1\n", "f_a f_b g_c g_d"),
        ("IID,y\nc,0.3\na,0.1\n", "a_a b_b c_c d_d"),
        ("0.1\nNA\n0.3\n-9\n", "a b c d"),
    ],
)
def test_joined_ids_and_none(cli, text, ids):
    (values,) = covariates_of(
        [Traits.read(file(text), NAMED.with_columns(IID=pl.Series(ids.split())))], [], [], []
    ).values()
    assert_array_equal(values, [0.1, np.nan, 0.3, np.nan])


def test_gemmas_covariates_go_in_order_but_unknown_ids_never_do(cli):
    traits = Traits.read(file("".join(f"1\t{n}.5\n" for n in range(24))), NUMBERED)
    assert_array_equal(traits.numbers("2"), np.arange(24) + 0.5)
    with pytest.raises(oa.InputError, match="names none of the samples"):
        Traits.read(file("".join(f"{n + 100}\t{n}.5\n" for n in range(24))), NUMBERED)


@pytest.mark.parametrize(
    "text",
    [
        "#FID1 IID1 FID2 IID2 KINSHIP\n0 b 0 a 0.25\n0 c 0 a 0.25\n",
        "INDV1\tINDV2\tRELATEDNESS_PHI\na\ta\t0.5\na\tb\t0.25\nb\ta\t0.25\nc\ta\t0.25\nb\td\t-0.1\n",
        "FID1 IID1 FID2 IID2 PI_HAT\nf a f b 0.5\nf a g c 0.5\n",
        "d d 1\na a 1\nb b 1\nb a 0.5\nc c 1\nc a 0.5\n",
    ],
)
def test_tables_of_pairs_in_which_a_parent_recurs(cli, text):
    expected = np.eye(4)
    expected[0, 1:3] = expected[1:3, 0] = 0.5
    assert_allclose(oa.read_kinship(file(text), NAMED).to_numpy(), expected)


def test_pairs_of_unknown_scale_are_refused(cli):
    with pytest.raises(oa.InputError, match="scale"):
        oa.read_kinship(file("a b 0.25\na c 0.25\nb c 0.1\nc d 0.1\n"), NAMED)


SERIES = pd.Series(["C", "A", "B", "X"], index=["c", "a", "b", "x"], name="pop")


@pytest.mark.parametrize(
    "labels",
    [
        SERIES,
        SERIES.astype("category").sort_values(),
        SERIES.to_dict(),
        SERIES.to_frame(),
        SERIES.rename_axis("sample").reset_index(),
        {("g", "c"): "C", ("f", "a"): "A", ("f", "b"): "B"},
        pl.DataFrame({"pop": [*"BCA"], "IID": [*"bca"], "FID": [*"fgf"]}),
        pl.DataFrame({"animal": [*"bca"], "pop": [*"BCA"]}),
        pd.Series(["A", "B", "C", pd.NA]),
    ],
)
def test_labels_from_python_are_joined_on_the_ids_that_they_carry(labels):
    assert as_labels(labels, NAMED).to_list() == ["A", "B", "C", None]


def test_an_index_of_numbers():
    values = pd.Series(np.arange(24.0), index=np.arange(24) + 1).sort_values(ascending=False)
    assert_array_equal(join_values("y", values, NUMBERED)[:, 0], np.arange(24))
    assert join_values("y", values.reset_index(drop=True), NUMBERED) is None
    with pytest.raises(oa.InputError, match="IDs or row numbers"):
        join_values("y", values.reset_index(drop=True).sort_values(), NUMBERED)


def test_a_sorted_series_labels_the_right_samples(cohort):
    genotypes, labels = oa.open_genotypes(cohort[0]), np.resize([*"BAC"], 61)
    series = pd.Series(labels, index=genotypes.samples["IID"].to_list()).sort_values()
    fit = oa.fit(genotypes, 3, supervised=series)
    assert_array_equal(np.array(fit.populations)[fit.q.argmax(axis=1)], labels)
    assert oa.compare({"fit": fit.q}, series, samples=fit.samples)["label_ari"].item() == 1
    with pytest.raises(oa.InputError, match=r"samples=fit\.samples"):
        oa.bar_plot({"fit": fit.q.copy()}, series)
