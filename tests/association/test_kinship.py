"""The kinship with missing calls, relatives under admixture and inbreeding, and the kernels behind both."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
from openadmix import _core, runtime
from openadmix.arrays import floats
from openadmix.components import spectrum
from openadmix.compute.moments import centring
from support import child, random_calls, random_shape, separate_populations, write_bed


def degrees(calls, **options):
    pairs = oa.find_relatives(np.array(calls, np.int8), quiet=True, **options).pairs
    rows = pairs.select("IID1", "IID2", "DEGREE").rows()
    return {(int(a.removeprefix("sample")) - 1, int(b.removeprefix("sample")) - 1): degree for a, b, degree in rows}


def draw(rng, frequencies, count, inbreeding=0.0):
    first, second = rng.binomial(1, frequencies, (2, count, len(frequencies)))
    return first + np.where(rng.random(first.shape) < inbreeding, first, second)


@pytest.fixture(scope="module")
def populations():
    return random_calls(0, 1, 8000, 3)[2].T


@pytest.mark.parametrize("parents", [0, 30, 200])
def test_hybrids_are_not_relatives(populations, parents):
    rng = np.random.default_rng(0)
    hybrids = child(rng, draw(rng, populations[0], 40), draw(rng, populations[1], 40))
    calls = np.vstack([hybrids, *(draw(rng, own, parents) for own in populations[:2])])
    assert not degrees(calls)
    assert len(degrees(calls, estimator="king")) > 700


@pytest.mark.parametrize("selfed", [False, True])
@pytest.mark.parametrize("of_others", [0, 0.5])
def test_inbred_parents_and_children_are_of_the_first_degree(populations, selfed, of_others):
    rng = np.random.default_rng(1)
    parents = draw(rng, populations[0], 20, 0.5)
    children = child(rng, parents[:10], parents[:10] if selfed else parents[10:])
    calls = np.vstack([parents, children, draw(rng, populations[0], 60, of_others), parents[-1:]])
    expected = {(parent, 20 + parent % 10): 1 for parent in range(10 if selfed else 20)}
    assert degrees(calls) == expected | {(19, 90): 0} | ({} if selfed else {(29, 90): 1})


def test_a_few_inbred_parents_among_many_others_are_no_components(populations):
    rng = np.random.default_rng(4)
    parents = draw(rng, populations[0], 40, 0.5)
    calls = np.vstack([parents, child(rng, parents[:20], parents[20:]), *(draw(rng, own, 100) for own in populations)])
    assert degrees(calls) == {(parent, 40 + parent % 20): 1 for parent in range(40)}


@pytest.mark.parametrize("others", [30, 120])
def test_cousins_of_very_different_ancestry_are_found(populations, others):
    rng = np.random.default_rng(2)
    grandparents = draw(rng, populations[0], 40).reshape(2, 20, -1)
    cousins = [child(rng, child(rng, *grandparents), draw(rng, own, 20)) for own in populations[1:]]
    found = degrees(np.vstack([*cousins, *(draw(rng, own, others) for own in populations)]))
    assert found.items() <= {(i, 20 + i): 3 for i in range(20)}.items()
    assert len(found) >= 18


def test_small_populations_are_not_families_and_large_families_are_not_populations(populations):
    assert not degrees(separate_populations(0, [2, 3, 4, 5] * 5, 8000, fst=0.15)[0])
    rng = np.random.default_rng(3)
    founders = draw(rng, populations[0], 32)
    siblings = child(rng, np.tile(founders[0], (20, 1)), np.tile(founders[1], (20, 1)))
    assert degrees([*siblings, *founders[2:]]) == {(a, b): 1 for b in range(20) for a in range(b)}
    assert degrees([*founders[:2], siblings[0]]) == {(0, 2): 1, (1, 2): 1}


def test_the_kinship_counts_only_shared_calls_as_plink2_does(cli, plink2):
    calls = random_calls(0, 60, 900, 2, 0.02)[0]
    calls[1], calls[:, 5] = calls[0], 0
    calls[:2][np.random.default_rng(0).random((2, 900)) < 0.5] = -1
    plink2("--bfile", write_bed("a", calls), "--make-grm-bin", "--out", "p")
    cli("kinship", "a")
    for suffix in ("grm.bin", "grm.N.bin"):
        assert_allclose(np.fromfile(f"a.{suffix}", "<f4"), np.fromfile(f"p.{suffix}", "<f4"), atol=1e-5)
    assert np.fromfile("a.grm.bin", "<f4")[1] > 0.8


def test_components_that_do_not_converge_are_named(monkeypatch, capsys):
    calls = random_calls(0, 300, 2000, 3)[0]
    oa.principal_components(calls, 4)
    assert "converge" not in capsys.readouterr().err
    monkeypatch.setattr(spectrum, "MOST_ROUNDS", 6)
    oa.principal_components(calls, 4)
    assert "did not converge: 3, 4." in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(8))
def test_shared_calls_against_their_twin(seed):
    samples, snps, k, missing = random_shape(seed)
    calls = random_calls(seed, samples, 7 * snps, k, missing)[0]
    called = (calls >= 0) * 1.0
    assert_array_equal(_core.shared_calls(runtime.workers(), oa.open_genotypes(calls).packed), called @ called.T)


@pytest.mark.parametrize("simd", _core.simd_levels())
@pytest.mark.parametrize("size", [1, 33, 100])
def test_similar_sketches_against_their_twin(size, simd):
    rng = np.random.default_rng(size)
    signs = rng.normal(size=(size, 8192)) + rng.uniform(0, 0.5, (size, 1)) * rng.normal(size=8192) > 0
    agreements = [(2.0 * signs[:, :bits] - 1) @ (2.0 * signs[:, :bits] - 1).T for bits in (4096, 8192)]
    passes = [total >= 0.05 * bits - 2.3 * np.sqrt(bits) for total, bits in zip(agreements, (4096, 8192), strict=True)]
    found = _core.similar_sketches(_core.Workers(2, simd), np.packbits(signs, axis=1).view(np.uint64), 0.05)
    assert sorted(found.tolist()) == np.argwhere(np.triu(passes[0] & passes[1], 1)).tolist()


@pytest.mark.parametrize("simd", _core.simd_levels())
@pytest.mark.parametrize(
    ("size", "snps", "width", "missing"), [(256, 256, 8, 0), (301, 1111, 17, 0.05), (6200, 270, 35, 0.6)]
)
def test_products_by_tables_against_their_twin(size, snps, width, missing, simd):
    rng, calls = np.random.default_rng(size), random_calls(size, size, snps, 2, missing)[0]
    packed = oa.open_genotypes(calls).packed
    for coding in (centring(rng.uniform(0, 2, snps), rng.normal(size=snps)), floats(rng.normal(size=(snps, 3)))):
        values = np.take_along_axis(np.pad(coding, ((0, 0), (0, 1))), calls.T.astype(int), axis=1)
        for by_snp, matrix in ((True, values), (False, values.T)):
            operand = floats(rng.normal(size=(matrix.shape[1], width)))
            one, three = (packed.product(_core.Workers(threads, simd), coding, operand, by_snp) for threads in (1, 3))
            assert_allclose(one, matrix @ operand, atol=2e-3)
            assert_array_equal(one, three)
