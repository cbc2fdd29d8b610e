from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import openadmix as oa
from support import random_calls, write_bed


def kept(view):
    return [int(name[2:]) for name in view.variants["id"]]


def test_filters_keep_what_plink2_keeps(tmp_path, plink2, capsys):
    calls, rng = random_calls(0, 50, 600, 2)[0], np.random.default_rng(0)
    calls[rng.random(calls.shape) < 0.4 * rng.random((50, 1)) * rng.random(600)] = -1
    prefix = write_bed(tmp_path / "a", calls, np.repeat(["1", "2", "3", "4", "5", "6"], 100))
    lists = {
        "keep": [f"fam id{i}" for i in range(45)],
        "remove": ["fam id3", "fam nobody"],
        "extract": [f"rs{j}" for j in range(30, 590)],
        "exclude": ["rs40 rs41", "rs300"],
    }
    for name, lines in lists.items():
        (tmp_path / name).write_text("\n".join(lines))
    options = {name: tmp_path / name for name in lists} | {"mind": 0.17, "geno": 0.15, "maf": 0.1, "mac": 9}
    plink2(
        "--bfile",
        prefix,
        *(w for n, v in options.items() for w in (f"--{n}", v)),
        "--chr",
        "1-3,6",
        "--make-bed",
        "--out",
        tmp_path / "b",
    )
    ours, theirs = oa.filter_genotypes(prefix, chromosomes="1-3,chr6", **options), oa.open_genotypes(tmp_path / "b")
    assert ours.samples.equals(theirs.samples)
    assert kept(ours) == kept(theirs)
    assert_array_equal(ours.to_numpy(), theirs.to_numpy())
    assert "--remove dropped 1 samples, leaving 44" in capsys.readouterr().err


def test_lists_from_python(cohort):
    view = oa.filter_genotypes(cohort[0], keep=["id5", "id2"], exclude=["rs1"], chromosomes=[1])
    assert_array_equal(view.to_numpy(), np.delete(cohort[1][[2, 5]], 1, axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chromosomes": "7"}, "--chr leaves none"),
        ({"maf": 5}, "--maf must be"),
        ({"indep_pairwise": (5, 9, 0.2)}, "window"),
    ],
)
def test_bad_filters(cohort, options, message):
    with pytest.raises(oa.InputError, match=message):
        oa.filter_genotypes(cohort[0], **options)


def test_one_per_contig_takes_the_best_called_variant_that_varies(tmp_path):
    calls = np.array([[2, 1, 1, 1, 0], [2, -1, 0, 0, 0], [2, 0, 0, 1, 0]])
    assert kept(oa.filter_genotypes(write_bed(tmp_path / "a", calls, list("aaaab")), one_per_contig=True)) == [2, 4]


def twin_prune(calls, shares_window, threshold):
    def correlation(a, b):
        both = (a >= 0) & (b >= 0)
        return np.corrcoef(a[both], b[both])[0, 1] ** 2 if both.any() and a[both].std() * b[both].std() else 0

    def minor(column):
        return round(0.5 - abs(column[column >= 0].mean() - 1) / 2, 12)

    live = []
    for j, column in enumerate(calls.T):
        if len(set(column[column >= 0])) < 2:
            continue
        for i in [i for i in reversed(live) if shares_window(i, j)]:
            if correlation(calls[:, i], column) > threshold + 1e-9:
                if minor(column) <= minor(calls[:, i]):
                    break
                live.remove(i)
        else:
            live.append(j)
    return live


@pytest.mark.parametrize("seed", range(8))
def test_pruning_against_its_twin(tmp_path, seed):
    rng = np.random.default_rng(seed)
    calls = random_calls(seed, 40 + 31 * seed, 200, 2)[0]
    for j in range(1, 200):
        calls[:, j] = np.where(
            rng.random(len(calls)) < rng.random(), calls[:, rng.integers(max(0, j - 25), j)], calls[:, j]
        )
    calls[rng.random(calls.shape) < [0, 0.005, 0.02, 0.3][seed // 2]] = -1
    prefix = write_bed(tmp_path / "a", calls, ["1"] * 150 + ["2"] * 50)
    if seed % 2:
        settings, near = ("2kb", 0.3), lambda i, j: j - i <= 20
    else:
        settings, near = (12, 5, 0.3), lambda i, j: j < i // 5 * 5 + 12
    expected = twin_prune(calls, lambda i, j: (i < 150) == (j < 150) and near(i, j), 0.3)
    assert kept(oa.filter_genotypes(prefix, indep_pairwise=settings)) == expected


def test_pruning_real_data_keeps_as_many_as_plink2_and_leaves_it_nothing_to_do(data, plink2, cli):
    source, settings = data / "1kg_phase3/1kg_phase3", ("--chr", "1-3", "--indep-pairwise", "500kb", 1, 0.2)
    cli("convert", source, *settings, "--out", "ours")
    plink2("--bfile", source, *settings, "--out", "theirs")
    plink2("--bfile", "ours", *settings, "--out", "again")
    assert Path("again.prune.out").read_text() == ""
    assert oa.open_genotypes("ours").n_variants == pytest.approx(
        len(Path("theirs.prune.in").read_text().split()), rel=0.02
    )
