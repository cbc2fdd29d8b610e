import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.special import expit
from sklearn.base import clone

import openadmix as oa
import twins
from openadmix.association.survival.hazards import cumulative_incidence
from support import random_calls


def weibull(rng, log_ratio, shape=1.5):
    onset, end = (
        (rng.exponential(size=len(log_ratio)) / np.exp(log_ratio)) ** (1 / shape),
        rng.uniform(0, 2, len(log_ratio)),
    )
    return np.minimum(onset, end), (onset < end).astype(int)


def assert_within(model, truth):
    assert (np.abs(model.coef_ - truth) < 3.5 * model.se_).all(), (model.coef_, model.se_)


def test_delayed_entry_removes_the_bias_of_truncation():
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=8000), rng.uniform(0, 0.7, 8000)
    time, event = weibull(rng, 0.5 * x)
    seen = time > entry
    model = oa.CaseBase(ratio=20).fit(x[seen], time[seen], event[seen], entry[seen])
    assert_within(model, [np.log(1.5), 0.5, 0.5])
    assert (model.moments_.time > entry[seen][model.moments_.row]).all()
    assert oa.CaseBase(ratio=20).fit(x[seen], time[seen], event[seen]).coef_[1] > 0.8


def test_an_exposure_that_changes():
    rng = np.random.default_rng(0)
    switch, clock = rng.uniform(0, 2, 4000), rng.exponential(size=4000) / 0.4
    onset = np.where(clock < switch, clock, switch + (clock - switch) / 3)
    later = onset > switch
    start, stop = np.append(np.zeros(4000), switch[later]), np.append(np.minimum(onset, switch), onset[later])
    exposed, event = np.arange(len(start)) >= 4000, np.append(~later, np.ones(later.sum()))
    model = oa.CaseBase("exponential", ratio=20).fit(exposed, stop, event, start)
    assert_within(model, np.log([0.4, 3]))
    before, after = np.exp(model.coef_.cumsum())
    assert_allclose(model.risk([[0], [1]], [0.5, 2], changes=[1]), -np.expm1([[-before / 2, -before - after]]))
    assert model.risk([1], 2, start=1.5).item() == pytest.approx(-np.expm1(-after / 2))


def test_an_effect_that_changes_with_time():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=5000)
    time, event = weibull(rng, np.zeros(5000), 1 + group)
    model = oa.CaseBase(ratio=20, time_interactions=["treated"]).fit(pl.DataFrame({"treated": group}), time, event)
    assert model.terms_ == ["(Intercept)", "log(time)", "treated", "treated:log(time)"]
    assert_within(model, [0, 0, np.log(2), 1])
    row = model.summary().row(2, named=True)
    assert row["low"] < row["hazard_ratio"] < row["high"]
    assert row["hazard_ratio"] == pytest.approx(np.exp(row["estimate"]))


def test_a_spline_follows_a_hazard_that_rises_and_falls():
    onset = np.random.default_rng(0).lognormal(0, 0.7, 5000)
    times, errors = np.array([0.4, 0.7, 1, 2, 4]), {}
    for hazard in ("spline", "weibull"):
        risk = oa.CaseBase(hazard, ratio=20).fit(None, np.minimum(onset, 5), onset < 5).risk(None, times)
        errors[hazard] = np.abs(risk - (onset[:, None] < times).mean(axis=0)).max()
    assert errors["spline"] < 0.015 < errors["weibull"]


def test_incidence_against_a_differential_equation():
    def rates(time):
        return np.array([0.3 * time**-0.7, 0.1 * np.exp(time)])

    # With time = u⁴, the first hazard is finite.
    solution = solve_ivp(
        lambda u, risk: (1 - risk.sum()) * rates(u**4) * 4 * u**3, (1e-12, 3**0.25), [0, 0], rtol=1e-10, atol=1e-12
    )
    assert_allclose(
        cumulative_incidence(lambda t: np.log(rates(t)), [0, 3], 0), np.outer(solution.y[:, -1], [0, 1]), atol=1e-4
    )


def test_the_seed_fixes_the_sample():
    time, event = weibull(np.random.default_rng(0), np.zeros(200))
    first, other = (oa.CaseBase(random_state=seed).fit(None, time, event) for seed in (1, 2))
    assert_array_equal(first.coef_, clone(first).fit(None, time, event).coef_)
    assert (first.coef_ != other.coef_).all()
    assert len(first.moments_.row) == 101 * event.sum()


@pytest.mark.parametrize(
    ("time", "event", "entry", "message"),
    [
        ([1, -2, 3], [1, 0, 1], None, "negative"),
        ([1, 2, 3], [0, 0, 0], None, "no events"),
        ([1, 2, 3], [1, 9, 0], None, "code 9 is unknown"),
        ([1, 2, 3], [1, 0.5, 0], None, "code 0.5"),
        ([1, 2, 3], [1, -1, 0], None, "code -1"),
        ([1, 2, 3], [1, 2, 1], None, "1 could mean censored"),
        ([1, 2, 3], ["dead", "alive", "dead"], None, "must be numbers"),
        ([1, np.nan, 3], [1, 0, 1], None, "NaN"),
        ([1, 0, 3], [1, 1, 0], None, "end after it starts"),
        ([1, 2, 3], [1, 0, 1], [0, 2.5, 0], "end after it starts"),
        ([1, 2, 3], [1, 0], None, "one number for each row"),
    ],
)
def test_bad_follow_up_is_refused(time, event, entry, message):
    with pytest.raises(oa.InputError, match=message):
        oa.CaseBase().fit(None, time, event, entry)


def test_terms_that_cannot_be_estimated_are_named(capsys):
    time, event = weibull(np.random.default_rng(0), np.zeros(200))
    with pytest.raises(oa.InputError, match="x2 is constant"):
        oa.CaseBase().fit(np.column_stack([time > 1, time <= 1]), time, event)
    oa.CaseBase().fit((event == 0) & (np.arange(200) < 50), time, event)
    assert "no finite estimate for x1" in capsys.readouterr().err


@pytest.fixture(scope="module")
def followed():
    calls, rng = random_calls(0, 900, 500, 3)[0], np.random.default_rng(9)
    age, calls = rng.normal(size=900), calls[:, np.argsort(-calls.std(axis=0))]
    return calls, age, *weibull(rng, (calls[:, :3] - 1) @ [0.6, -0.6, 0.6] + 0.4 * age - 1)


def test_the_penalised_fit_is_that_of_the_expanded_matrix(followed):
    calls, age, time, event = followed
    genotypes = oa.open_genotypes(calls)
    model = oa.CaseBaseLasso(pcs=0, eta=0, criterion="hdbic").fit(genotypes, time, event, covariates=age)
    rows, times, causes, offset = model.moments_
    odds = (
        offset
        + model._selection.model.fixed[:2] @ [np.ones(len(rows)), np.log(times)]
        + model.predict(genotypes, age)[rows]
    )
    residuals, sd = causes - expit(odds), calls.std(axis=0)
    assert_allclose(np.array([np.log(times), age[rows]]) @ residuals, 0, atol=1e-3)
    slopes = (calls - calls.mean(axis=0))[rows].T @ residuals / np.maximum(sd, 1e-9) / 900
    assert twins.violations(model.coef_ * sd, slopes, model.lambda_, ("lasso", 1)).max() < 1e-5
    assert model.coef_[:3].all()
    assert np.count_nonzero(model.coef_) < 6
    assert model.risk(genotypes, time, age).diagonal().mean() == pytest.approx(-np.expm1(-event.mean()), abs=0.08)


def test_folds_are_made_by_person(followed):
    calls, _, time, event = followed
    shuffled = np.random.default_rng(0).permutation(900)
    # A person's moments on both sides of a split would make noise look predictive.
    person, half = np.tile(shuffled, 2), time / 2
    options = {"entry": np.append(0 * half, half), "person": person}
    model = oa.CaseBaseLasso(criterion="cv", folds=4, eta=0, quiet=True)
    model.fit(calls, np.append(half, time), np.append(0 * event, event), **options)
    assert model.path_["cv"].min() > model.path_["cv"][0] - 0.01
    assert model.path_["cv"][-1] > model.path_["cv"][0] + 0.02


def test_one_cause_among_several(followed):
    calls, _, time, event = followed
    causes = np.where(event, 2, np.arange(900) % 2)
    with pytest.raises(oa.InputError, match="Name the cause"):
        oa.CaseBaseLasso().fit(calls, time, causes)
    assert_array_equal(
        oa.CaseBaseLasso(cause=2).fit(calls, time, causes).coef_, oa.CaseBaseLasso().fit(calls, time, event).coef_
    )


def test_the_plots_show_the_events_and_the_curves(followed):
    _, age, time, event = followed
    model, times = oa.CaseBase(ratio=2).fit(age, time, event), np.linspace(0, 2, 20)
    figure = oa.population_time_plot(time, event, moments=model.moments_)
    base, events = figure.axes[0].lines
    assert (len(base.get_xdata()), len(events.get_xdata())) == (2 * event.sum(), event.sum())
    assert (events.get_ydata() <= (time >= events.get_xdata()[:, None]).sum(axis=1)).all()
    figure = oa.risk_plot(times, {"_young": model.risk([-1], times), "old": model.risk([1], times)})
    assert_array_equal(figure.axes[0].lines[1].get_ydata(), model.risk([1], times)[0])
    figure.savefig(io.BytesIO())
