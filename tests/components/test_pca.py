import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import openadmix as oa
from support import random_calls, random_reads, separate_populations, write_bed


def exact(calls, count):
    """Eigenvectors, eigenvalues and their shares, for calls of which none is missing."""
    p = calls.mean(axis=0) / 2
    x = np.divide(calls - 2 * p, np.sqrt(2 * p * (1 - p)), out=np.zeros(calls.shape), where=calls.std(axis=0) > 0)
    values, vectors = np.linalg.eigh(x @ x.T / calls.shape[1])
    return vectors[:, ::-1][:, :count], values[::-1][:count], values[::-1][:count] / values.sum()


def like(vectors, reference):
    return vectors * np.sign(np.sum(vectors * reference, axis=0))


def worst_shift(vectors, reference, groups):
    """Of a group's mean, as a share of the component's range."""
    shifts = [(vectors - reference)[groups == group].mean(axis=0) for group in np.unique(groups)]
    return float(np.max(np.abs(shifts) / np.ptp(reference, axis=0)))


@pytest.mark.parametrize("shape", [(12, 300), (90, 40), (200, 1500)])
def test_complete_calls_give_the_exact_components(shape):
    calls = random_calls(1, *shape, 3)[0]
    found, (vectors, values, shares) = oa.pca(calls, 6), exact(calls, 6)
    assert_allclose(like(found.vectors, vectors), vectors, atol=1e-4)
    assert_allclose(found.eigenvalues, values, rtol=1e-4)
    assert_allclose(found.explained, shares, rtol=1e-4)
    standardised = (calls - found.variants["mean"].to_numpy()) * found.variants["scale"].to_numpy()
    assert_allclose(standardised @ found.axes, found.vectors * np.sqrt(values), atol=1e-4)


def test_the_command_gives_plink2s_scores_and_kinship_gives_the_same(cli, data, plink2):
    plink2("--bfile", data / "hapmap3_957/hapmap3_957", "--geno", 0, "--autosome", "--make-bed", "--out", "full")
    plink2("--bfile", "full", "--pca", 10, "--out", "theirs")
    cli("pca", "full", "-o", "ours")
    cli("kinship", "full", "--low-rank", "-o", "kin")
    ours, theirs = (np.loadtxt(f"{name}.eigenvec", usecols=range(2, 12)) for name in ("ours", "theirs"))
    assert_allclose(like(ours, theirs), theirs, atol=1e-4)
    assert_allclose(np.loadtxt("ours.eigenval"), np.loadtxt("theirs.eigenval"), rtol=1e-4)
    assert Path("kin.eigenvec").read_text() == Path("ours.eigenvec").read_text()


@pytest.fixture(scope="module")
def hapmap(data):
    genotypes = oa.open_genotypes(data / "hapmap3_957/hapmap3_957")
    labels = oa.read_labels(data / "hapmap3_957/labels.tsv", genotypes.samples)["population"].to_numpy()
    return genotypes.to_numpy(), labels, oa.pca(genotypes, 2).vectors


@pytest.mark.parametrize("kept", [0.5, 0.1])
@pytest.mark.parametrize("who", ["a third", "one population", "a batch"])
def test_missing_calls_do_not_move_people(hapmap, kept, who):
    (calls, labels, whole), rng = hapmap, np.random.default_rng(0)
    thin = np.isin(labels, ["YRI", "JPT"]) if who == "one population" else rng.random(len(calls)) < 1 / 3
    gaps = rng.random(calls.shape[1] if who == "a batch" else calls.shape) > kept
    found = like(oa.pca(np.where(thin[:, None] & gaps, -1, calls)).vectors[:, :2], whole)
    assert worst_shift(found, whole, np.char.add(labels.astype(str), thin.astype(str))) < 0.05


@pytest.mark.parametrize("kept", [1, 0.1])
def test_people_who_are_left_out_are_projected_to_their_place(hapmap, kept):
    (calls, labels, _), rng = hapmap, np.random.default_rng(1)
    out = rng.random(len(calls)) < 1 / 3
    found = oa.pca(calls[~out], project=np.where(rng.random(calls[out].shape) < kept, calls[out], -1)).vectors[:, :2]
    inside, new = np.split(found, [np.count_nonzero(~out)])
    means = {name: inside[labels[~out] == name].mean(axis=0) for name in np.unique(labels)}
    assert worst_shift(new, np.array([means[name] for name in labels[out]]), labels[out]) < 0.05


@pytest.mark.parametrize("missing", [0, 0.3])
def test_projection_undoes_the_shrinkage_of_a_small_weak_panel(missing):
    calls, labels = separate_populations(0, [120, 120], 6000, fst=0.01, missing=missing)
    inside, is_first = np.arange(240) % 4 == 0, np.array(labels) == "P0"
    axes = oa.pca(calls[inside], 2)
    distances = [
        own[first, 0].mean() - own[~first, 0].mean()
        for own, first in ((axes.vectors, is_first[inside]), (axes.project(calls[~inside]).vectors, is_first[~inside]))
    ]
    assert axes.shrinkage[0] < 0.45
    assert distances[1] == pytest.approx(distances[0], rel=0.15)


def test_a_projection_follows_swapped_alleles_and_the_files_hold_everything(cli):
    calls = random_calls(2, 80, 900, 3, 0.05)[0]
    write_bed("panel", calls[:60])
    write_bed(
        "new", np.where(calls[60:] < 0, -1, 2 - calls[60:])[:, 100:], ids=[f"n{i}" for i in range(20)], first_snp=100
    )
    Path("new.bim").write_text(Path("new.bim").read_text().replace("A\tG", "G\tA"))
    Path("labels.tsv").write_text("id1\tfirst\nn1\tsecond\n")
    assert "20 projected" in cli("pca", "panel", "--pcs", 3, "--project", "new", "--labels", "labels.tsv")
    expected = oa.pca(calls[:60], 3, project=np.where(np.arange(900) < 100, -1, calls[60:]))
    loaded = oa.load_pca("panel")
    assert_allclose(loaded.vectors, expected.vectors, atol=1e-3)
    assert_allclose(loaded.project("new").vectors, loaded.vectors[60:], atol=1e-5)
    assert loaded.samples.filter("projected")["population"].drop_nulls().to_list() == ["second"]
    assert json.loads(Path("panel.pca.json").read_text())["explained"] == pytest.approx(expected.explained)
    assert Path("panel.pca.png").exists()


def test_more_components_than_the_data_have_and_samples_without_calls():
    calls = random_calls(0, 10, 200, 2, 0.1)[0]
    calls[0] = -1
    found = oa.pca(calls, project=calls)
    assert np.isfinite(found.vectors).all()
    assert np.abs(found.vectors).max() < 10
    with pytest.raises(oa.InputError, match="No marker varies"):
        oa.pca(np.ones((5, 20)))


def test_thin_samples_do_not_crowd_out_the_weaker_components(hapmap):
    calls, rng = hapmap[0], np.random.default_rng(2)
    thin = rng.random(len(calls)) < 1 / 3
    whole, found = oa.pca(calls, 8), oa.pca(np.where(thin[:, None] & (rng.random(calls.shape) > 0.1), -1, calls), 8)
    assert_allclose(found.eigenvalues[:5], whole.eigenvalues[:5], rtol=0.2)
    assert np.linalg.svd(found.vectors[:, :5].T @ whole.vectors[:, :5], compute_uv=False).min() > 0.9


@pytest.mark.parametrize("kind", ["pseudo-haploid", "low depth"])
def test_a_few_noisy_samples_get_no_components_of_their_own(kind):
    calls, labels = separate_populations(0, [40, 40, 40], 4000, fst=0.015)
    is_noisy, rng = np.arange(120) % 40 == 1, np.random.default_rng(0)
    if kind == "low depth":
        found = oa.pca(random_reads(0, calls, np.where(is_noisy, 0.7, 15)), 3)
    else:
        found = oa.pca(np.where(is_noisy[:, None], 2 * rng.binomial(1, calls / 2), calls), 3)
    assert np.square(found.vectors[is_noisy]).sum(axis=0).max() < 0.25
    members = np.equal.outer(labels, np.unique(labels)).astype(float)
    assert np.linalg.lstsq(members, found.vectors[:, :2])[1].max() < 0.1


def test_axes_from_a_handful_of_samples_take_no_projection():
    calls = random_calls(0, 12, 500, 3)[0]
    with pytest.raises(oa.InputError, match="Axes from 4 samples are too few"):
        oa.pca(calls[:4], project=calls[4:])
    assert np.abs(oa.pca(calls[:10], project=calls[10:]).vectors).max() < 2
