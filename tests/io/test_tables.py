import numpy as np
import polars as pl
import pytest

import openadmix as oa

SAMPLES = pl.DataFrame({"FID": ["f1", "f1", "f2", "f3"], "IID": ["007", "NA", "7", "x y"]})
PLAIN = SAMPLES.with_columns(IID=pl.Series(["007", "NA", "7", "x"]))
LABELS = ["Han", "Yoruba", None, "Han"]


@pytest.fixture
def read(tmp_path):
    def read(text, samples=PLAIN, columns=()):
        (tmp_path / "t.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return oa.read_labels(tmp_path / "t.txt", samples, columns)

    return read


@pytest.mark.parametrize("separator", ["\t", ",", ";", " ", "   ", ", "])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    "top", ["", "IID|pop\n", "\ufeffSample_ID|Population\n", "Table S1\n\n#iid|pop\n", "who|where\n"]
)
def test_a_table_as_people_save_it(read, separator, ending, top):
    text = top + 'x|Han\nstranger|Mars\n"NA"|"Yoruba"\n7|-\n007|Han'
    assert read(text.replace("|", separator).replace("\n", ending))["population"].to_list() == LABELS


@pytest.mark.parametrize(
    "text",
    [
        "Han\nYoruba\n-\nHan\n",
        "Han\r\nYoruba\r\n\r\nHan",
        "Han\n\nYoruba\n\n?\n\nHan\n\n",
        "f1 007 Han\nf1 NA Yoruba\nf3 x Han\n",
        "0 007 Han\n0 NA Yoruba\n0 x Han\n0 x Han\n",
        "pop,IID,FID\nHan,007,f1\nYoruba,NA,f1\nNA,7,f2\nHan,x,f3\n,,\n",
        "Han\t007\nYoruba\tNA\nHan\tx\n",
    ],
)
def test_other_layouts(read, text):
    assert read(text)["population"].to_list() == LABELS


def test_spaces_inside_values(read):
    assert read("x y\tSouth Asia\n7\tEast Asia\n", SAMPLES)["population"].to_list() == [
        None,
        None,
        "East Asia",
        "South Asia",
    ]
    assert read("East Asia\nEast Asia\nAfrica\n-\n")["population"].to_list() == [
        "East Asia",
        "East Asia",
        "Africa",
        None,
    ]


def test_repeated_iids_need_fids(read):
    samples = pl.DataFrame({"FID": ["a", "b"], "IID": ["1", "1"]})
    assert read("b 1 B\na 1 A\n", samples)["population"].to_list() == ["A", "B"]
    with pytest.raises(oa.InputError, match="needs a column of FIDs"):
        read("1 A\n", samples)


def test_nested_columns_and_chosen_ones(read):
    text = "IID,region,pop\n007,Asia,Han\nNA,Asia,Dai\n7,Africa,Esan\n"
    assert read(text).row(0, named=True) == {"population": "Han", "superpopulation": "Asia"}
    assert read(text, columns=["REGION"]).row(0, named=True) == {"population": "Asia"}
    assert oa.read_labels("fid", PLAIN)["population"].equals(PLAIN["FID"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pop\nA\nA\nB\nB\n", "exactly one line for each of the 4 samples"),
        ("a,A\nb,A\nc,B\nd,B\n", "names none of the samples"),
        ("a A\nb A\nc B\nd B\n", "names none of the samples"),
        ("X,A\nna,B\n", "letter case"),
        ("x,A\n7,B\nx,B\n", "lines 1 and 3 differ about sample x"),
        ("x A\n7 B\nNA South Asia\n", "line 3 has 3 fields"),
        ("IID,a,b\nx,1,1\n7,1,2\nNA,2,1\n", "--label-column"),
        ("x,Han\n7,han\n", "Han differ only in letter case"),
        ('x,"two\nlines"\n7,B\n', "line 1 opens a quote"),
        ("x,7,A\n7,x,B\n", "could both be the IDs"),
        ("007\nNA\n7\nx\n", "only sample IDs"),
        ("x,A\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_table_gets_its_cause(read, text, message):
    with pytest.raises(oa.InputError, match=message):
        read(text)


def test_damage_gives_a_message_or_labels(read):
    rng, pieces = np.random.default_rng(0), [*'\t,; "\n\n\r#\0', "007", "NA", "x", "IID", "FID", "pop", "1", "*", "^a$"]
    refused = 0
    for _ in range(1500):
        try:
            assert len(read("".join(rng.choice(pieces, rng.integers(25))))) == 4
        except oa.InputError:
            refused += 1
    assert 0 < refused < 1500


def test_real_label_files(data):
    anolis, radseq = oa.open_genotypes(data / "anolis/anolis"), oa.open_genotypes(data / "radseq/radseq")
    assert oa.read_labels(data / "anolis/meta.csv", anolis.samples, ["pop"])["population"].n_unique() == 3
    assert not oa.read_labels(data / "radseq/popmap.txt", radseq.samples)["population"].has_nulls()
    with pytest.raises(oa.InputError, match="punc_"):
        oa.read_labels(data / "anolis/plot_order.csv", anolis.samples)
