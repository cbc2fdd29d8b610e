"""Residuals, narrow populations and relatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import openadmix as oa
import twins
from openadmix import _core, runtime
from openadmix.arrays import floats
from openadmix.compute.relatives import related_pairs
from support import child, random_calls, random_shape, separate_populations


@pytest.mark.parametrize("seed", range(20))
def test_residual_sums_against_their_twin(seed):
    calls, q, p = random_calls(seed, *random_shape(seed))
    groups = np.random.default_rng(seed).integers(4, size=len(q), dtype=np.int32)
    sums = _core.residual_sums(runtime.workers(), oa.open_genotypes(calls).packed, floats(q), floats(p), groups, 4)
    residuals = np.where(calls < 0, 0, calls - 2 * q @ p.T).T
    assert_allclose(sums, np.stack([residuals, residuals**2], axis=1) @ np.eye(4)[groups], atol=1e-3)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_too_small_a_k_shows_and_the_true_k_does_not_with_populations_of_ten(missing):
    calls, labels = separate_populations(0, [10] * 5, 20_000, missing=missing)
    true, small = (oa.residual_correlation(oa.fit(calls, k), calls, labels) for k in (5, 4))
    assert true.names == ("P0", "P1", "P2", "P3", "P4")
    assert np.abs(true.correlation).max() < 0.005
    assert small.correlation.diagonal().max() > 0.025


def test_without_labels_samples_are_compared():
    calls = random_calls(0, 150, 20_000, 3, fst=0.1)[0]
    calls[:20] = np.random.default_rng(0).binomial(1, calls[:20] / 2) * 2
    true, small = (oa.residual_correlation(oa.fit(calls, k, quiet=True), calls) for k in (3, 2))
    assert (true.correlation.shape, true.by_population) == ((120, 120), False)
    assert np.nanstd(true.correlation) < 1.2 / np.sqrt(20_000) < np.nanstd(small.correlation) / 2


def test_other_genotypes_are_refused():
    calls = random_calls(0, 30, 200, 2)[0]
    with pytest.raises(oa.InputError, match="not the genotypes that were fitted"):
        oa.residual_correlation(oa.fit(calls, 2), calls[1:])


def test_a_handful_and_a_family_are_named_and_a_small_population_is_not():
    rng = np.random.default_rng(9)
    calls = separate_populations(0, [60, 60, 12, 3], 8000, fst=0.15)[0]
    calls = np.vstack([calls, [child(rng, calls[0], calls[1]) for _ in range(10)]])
    assert sorted(oa.narrow_populations(oa.fit(calls, 5), calls).values()) == [
        "one family of 12 samples",
        "only 3 samples",
    ]


@pytest.mark.parametrize("seed", range(12))
def test_pair_counts_against_their_twin(seed):
    calls = random_calls(seed, *random_shape(seed))[0]
    pairs = np.random.default_rng(seed).integers(len(calls), size=(50, 2), dtype=np.uint32)
    counts = _core.pair_counts(runtime.workers(), oa.open_genotypes(calls).packed, pairs)
    assert_array_equal(counts, twins.pair_counts(calls)[*pairs.T])


@pytest.mark.parametrize("missing", [0, 0.3])
def test_relatives_to_the_third_degree_are_found_among_populations(missing):
    rng = np.random.default_rng(9)
    calls = list(separate_populations(1, [100, 100], 30_000, fst=0.2)[0])
    line = [0]
    for spouse in (1, 2, 3):
        calls.append(child(rng, calls[line[-1]], calls[spouse]))
        line.append(len(calls) - 1)
    calls = np.array([*calls, calls[150]])
    calls[rng.random(calls.shape) < missing] = -1
    pairs = related_pairs(oa.open_genotypes(calls))
    found = dict(zip(map(tuple, pairs.rows.tolist()), pairs.kinship, strict=True))
    expected = {(0, 200): 1, (1, 200): 1, (200, 201): 1, (2, 201): 1, (201, 202): 1, (3, 202): 1, (150, 203): 0}
    expected |= {(0, 201): 2, (1, 201): 2, (200, 202): 2, (2, 202): 2, (0, 202): 3, (1, 202): 3}
    assert found == pytest.approx({pair: 0.5 ** (degree + 1) for pair, degree in expected.items()}, abs=0.02)
