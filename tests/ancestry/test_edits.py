"""Adding and removing populations, and racing climbs, against plain formulas."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from openadmix.ancestry import edits, race
from openadmix.arrays import floats
from openadmix.compute.steps import Point
from support import random_calls


@pytest.fixture(params=range(3))
def point(request):
    _, q, p = random_calls(request.param, 80, 400, 5, fst=0.05)
    return Point(floats(q), floats(0.2 + 0.6 * p))


def standardised(p, of):
    pooled = of.mean(axis=1, keepdims=True)
    return (p - pooled) / np.sqrt(pooled * (1 - pooled) / 2 + 1e-3)


def test_a_removal_hands_its_share_on_and_keeps_the_expected_genotypes_as_near_as_it_can(point):
    for removal in edits.removals(point, merges=True):
        gone, (q, p) = removal.columns[0], removal.apply(point)
        assert removal.shares[gone] == 0
        assert_allclose(q, np.delete(point.q + np.outer(point.q[:, gone], removal.shares), gone, axis=1), atol=1e-4)
        assert_allclose(removal.proportions(point.q), q, atol=1e-6)
        assert_allclose(p, np.linalg.lstsq(q, point.q @ point.p.T)[0].T, atol=1e-4)
        lost = q @ standardised(p, point.p).T - point.q @ standardised(point.p, point.p).T
        assert removal.loss == pytest.approx(np.square(lost).sum() / 2, rel=2e-3)


def test_a_population_goes_to_the_mixture_that_is_most_like_it(point):
    p = point.p.copy()
    p[:, 1] = 0.7 * p[:, 0] + 0.3 * p[:, 3]
    removals = edits.removals(Point(point.q, p), merges=False)
    assert [removal.columns for removal in removals] == [(0,), (1,), (2,), (3,), (4,)]
    assert_allclose(removals[1].shares, [0.7, 0, 0, 0.3, 0], atol=2e-3)
    assert removals[1].loss < 1e-3 * removals[2].loss


def test_the_cheapest_merges_are_offered_unless_a_removal_is_one_already(point):
    p = point.p.copy()
    p[:, 4] = 0.97 * p[:, 2] + 0.03 * p[:, 4]
    point, merges = Point(point.q, p), {}
    for a, b in set(zip(*np.triu_indices(5, 1), strict=True)) - {(2, 4)}:
        q, h = np.delete(point.q + np.outer(point.q[:, a], np.eye(5)[b]), a, axis=1), point.q @ standardised(p, p).T
        merges[a, b] = np.linalg.lstsq(q, h)[1].sum()
    offered = edits.removals(point, merges=True)[5:]
    assert [merge.columns for merge in offered] == sorted(merges, key=merges.get)[:3]
    assert all(merge.shares[merge.columns[1]] == 1 for merge in offered)


def test_each_group_that_a_fit_lacks_gets_an_axis_and_then_a_population():
    groups, rng = np.repeat(np.arange(4), [40, 40, 4, 4]), np.random.default_rng(0)
    members = np.eye(4)[groups]
    q = floats(np.eye(2)[groups % 2])
    scores = members * [9, 9, 3, 3] @ np.linalg.qr(rng.normal(size=(4, 4)))[0] + rng.normal(0, 0.01, (88, 4))
    scores[:, :] = scores - q @ np.linalg.lstsq(q, scores)[0] + q @ rng.normal(0, 50, (2, 4))
    axes = edits.unexplained(q, scores, 30, 5)
    assert sorted(map(tuple, (axes > 0.3).T), reverse=True) == [tuple(groups == 2), tuple(groups == 3)]
    assert [edits.unexplained(q, scores, *limits).shape[1] for limits in ((30, 1), (400, 5))] == [1, 0]
    grown = edits.with_populations(q, axes[:, np.argsort(axes.argmax(axis=0))])
    assert_allclose(grown, members, atol=0.02)


def test_a_sample_half_way_along_an_axis_gets_part_of_the_new_population():
    q, axis = floats(np.tile([0.25, 0.75], (4, 1))), np.array([[2.0], [1], [-1], [0]])
    share = np.array([[1], [5 / 9], [0], [0]])
    assert_allclose(edits.with_populations(q, axis), np.hstack([q * (1 - share), share]), atol=1e-4)


def climber(*heights):
    """An ascent that passes through these heights and has converged at the last."""

    def step():
        own.gain, own.loglik, own.sweeps = heights[own.sweeps] - own.loglik, heights[own.sweeps], own.sweeps + 1
        own.expected = heights[min(own.sweeps, len(heights) - 1)] - own.loglik

    own = SimpleNamespace(
        loglik=-math.inf, sweeps=0, step=step, has_converged=lambda tol: tol > 0 and own.sweeps == len(heights)
    )
    return own


def test_a_race_is_won_from_behind_and_spares_those_that_cannot_win():
    early, late, poor = climber(-10, -9, -8.9, -8.8), climber(-30, -20, -12, -6, -5, -4.9), climber(-99, -98, -97)
    entrants = [*map(race.Entrant.of, (early, late, poor)), race.Entrant(-50, pytest.fail)]
    assert race.race(entrants) == (1, late)
    assert (early.sweeps, late.sweeps, poor.sweeps) == (1, 4, 1)


def test_a_race_gives_its_winner_the_least_sweeps_and_no_more_than_it_needs():
    for least, heights, sweeps in ((1, range(9), 1), (3, range(9), 3), (3, range(2), 2), (99, range(99), 40)):
        assert race.race([race.Entrant.of(climber(*heights))], least)[1].sweeps == sweeps


@pytest.mark.parametrize(("heights", "steps", "bound"), [((0, 2, 9), 1, 6), ((0, 8, 9, 10), 2, 20), ((0, 8), 2, 8)])
def test_a_climb_is_credited_with_three_more_gains(heights, steps, bound):
    ascent = climber(*heights)
    for _ in range(steps):
        ascent.step()
    assert race.upper_bound(ascent) == bound


@pytest.mark.parametrize("seed", range(4))
def test_axes_have_a_length_of_1_and_are_counted_by_their_eigenvalues(seed):
    scores = np.eye(40)[:, :3] * [10, 6, 3] * (-1) ** seed
    axes = edits.unexplained(floats(np.eye(40)[:, 39:]), scores[np.roll(np.arange(40), seed)], 30, 5)
    assert_allclose(axes, np.eye(40)[:, seed : seed + 2], atol=1e-9)


def test_each_axis_is_scaled_on_its_own_and_no_share_is_above_1():
    q, axes = floats(np.ones((5, 1))), np.array([[2.0, 0], [1, 0], [0, 30], [0, 0], [0, 0]])
    assert_allclose(edits.with_populations(q, axes)[:3], [[0, 1, 0], [4 / 9, 5 / 9, 0], [0, 0, 1]], atol=1e-4)
