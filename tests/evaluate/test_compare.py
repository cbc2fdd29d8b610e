import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax

import openadmix as oa
from openadmix.ancestry.matching import similarity

Q = np.random.default_rng(0).dirichlet(np.full(3, 0.3), 40).round(4)


def test_similarity_is_the_papers():
    a, b = np.array([[1, 0.5, 0, 0]]).T, np.array([[0.5, 0.5, 0.5, 1e-5]]).T
    assert similarity(a, b)[0, 0] == pytest.approx(1 - np.sqrt(0.5 / (2 * 3)))


def test_columns_are_matched_before_the_error_is_taken():
    assert_array_equal(oa.match_columns(Q[:, [2, 0, 1]], Q), [1, 2, 0])
    assert oa.rmse(Q[:, ::-1] + 0.01, Q) == pytest.approx(0.01)
    merged = np.column_stack([Q[:, 0], Q[:, 1] + Q[:, 2]])
    assert oa.rmse(merged, Q) == pytest.approx(oa.rmse(Q, merged))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_is_a_penalised_softmax(classes):
    truth = Q.argmax(axis=1) % classes

    def entropy(weights):
        weights = weights.reshape(4, classes)
        return -log_softmax(Q @ weights[:3] + weights[3], axis=1)[np.arange(40), truth].sum()

    best = minimize(lambda w: entropy(w) + w[: 3 * classes] @ w[: 3 * classes] / 2, np.zeros(4 * classes))
    assert oa.softmax_scores(Q, truth).cross_entropy == pytest.approx(entropy(best.x), rel=1e-3)


def lines(rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        lines(Q, " "),
        lines(Q, "\t").replace("\n", "\t\r\n\r\n"),
        lines(Q, ","),
        lines(Q, ";").replace(".", ","),
        lines(Q.T, "\t"),
        "Run 3\n\nV1,V2,V3\n" + lines(Q, ","),
        "0,1,2\n" + lines(Q, ","),
        "FID IID a b c\n" + lines([(1, i, *row) for i, row in enumerate(Q)], " "),
        '"V1" "V2" "V3"\n' + lines([(f'"s{i}"', *row) for i, row in enumerate(Q)], " "),
        "a,b,c,IID,note\n" + lines([(*row, f"s{i}", "ok") for i, row in enumerate(Q)], ","),
    ],
    ids=range(10),
)
def test_q_files_as_programs_write_them(tmp_path, text):
    (tmp_path / "a.Q").write_bytes(text.encode())
    assert_allclose(oa.read_q(tmp_path / "a.Q").q, Q)


def test_a_first_row_of_whole_numbers_is_no_header(tmp_path):
    (tmp_path / "a.Q").write_text("0 1 0\n0.5 0.25 0.25\n")
    assert len(oa.read_q(tmp_path / "a.Q").q) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [("0.5 0.5\n0.5\n0.5 0.5\n", "line 2 has 1"), ("0.5 0.5\n0.9 0.9\n0.5 0.5\n", "line 2 is not"), ("\n", "empty")],
)
def test_damaged_q_files(tmp_path, text, message):
    (tmp_path / "a.Q").write_text(text)
    with pytest.raises(oa.InputError, match=message):
        oa.read_q(tmp_path / "a.Q")


def test_the_command_joins_labels_through_the_ids_beside_a_fit(cli, cohort):
    cli("fit", cohort[0], "-k", 3)
    q = np.loadtxt("cohort.3.Q")
    np.savetxt("other.Q", q[:, ::-1])
    Path("pops").write_text(lines([(f"id{i}", "abc"[q[i].argmax()]) for i in reversed(range(61))], ","))
    row = pl.read_csv(
        io.StringIO(cli("compare", "cohort.3.Q", "other.Q", "--labels", "pops", "-q")), separator="\t"
    ).row(1, named=True)
    assert (row["columns"], row["rmse"], row["similarity"], row["ari"], row["label_nmi"]) == ("3,2,1", 0, 1, 1, 1)
    assert "--fam" in cli("compare", "other.Q", "--labels", "pops", status=1)
    assert "accuracy" in cli("compare", "other.Q", "--labels", "pops", "--fam", f"{cohort[0]}.fam")


def test_aims_classify_the_superpopulations_of_1000_genomes(data):
    fit = oa.fit(data / "1kg_phase3/1kg_phase3", 8, aims=5000)
    labels = oa.read_labels(data / "1kg_phase3/labels.tsv", fit.samples)["superpopulation"].to_numpy()
    assert oa.softmax_scores(fit.q, labels).accuracy >= 0.98
    assert oa.softmax_scores(fit.q[labels != "AMR"], labels[labels != "AMR"]).accuracy >= 0.995
