"""The penalised mixed model against plain algebra, and each of its peers' faults."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import openadmix as oa
import twins
from openadmix import _core, machine, runtime
from openadmix.arrays import floats
from openadmix.association.kinship.pedigree import relatives_matrix
from openadmix.association.mixed import covariance
from support import child, random_calls


def study(seed=0, size=160, snps=400, missing=0.0):
    """Calls, a trait with three causal SNPs and a random effect, and a kinship from other SNPs."""
    calls, rng = random_calls(seed, size, snps + 1500, 3, missing)[0], np.random.default_rng([seed, 2])
    calls[:, :snps] = calls[:, np.argsort(-calls[:, :snps].clip(0).std(axis=0), kind="stable")]
    kinship = oa.kinship(calls[:, snps:]).to_numpy() + 1 / size
    effect = np.linalg.cholesky(kinship + 1e-4 * np.eye(size)) @ rng.normal(size=size)
    return calls[:, :snps], calls[:, :3].clip(0) @ [1.4, -1.4, 1.4] + effect + rng.normal(size=size), kinship


def assert_stationary(model, x, y, kinship, covariates=None):
    """The three conditions of the mixed model, with V formed whole."""
    inverse = np.linalg.inv(model.eta_ * kinship + (1 - model.eta_) * np.eye(len(y)))
    residuals = y - model.predict(x, covariates=covariates, random_effect=False)
    weighted = inverse @ residuals
    slopes = (x - x.mean(axis=0)).T @ weighted / np.maximum(x.std(axis=0), 1e-9) / np.trace(inverse)
    assert_allclose(slopes[model.coef_ != 0], model.lambda_ * np.sign(model.coef_[model.coef_ != 0]), rtol=1e-3)
    assert np.abs(slopes).max() < 1.001 * model.lambda_
    assert_allclose(
        np.column_stack([np.ones(len(y)), *([] if covariates is None else [covariates])]).T @ weighted, 0, atol=1e-3
    )
    assert model.sigma2_ == pytest.approx(residuals @ weighted / len(y), rel=1e-4)
    assert_allclose(model.random_effects_, model.eta_ * kinship @ weighted, atol=1e-3)
    change = kinship - np.eye(len(y))
    assert np.vdot(inverse, change) == pytest.approx(weighted @ change @ weighted / model.sigma2_, abs=0.02)


@pytest.mark.parametrize(
    ("size", "banded"), [(160, False), (129, True), (200, True), (40, True), (600, False), (600, True)]
)
def test_the_fit_is_stationary(size, banded, monkeypatch):
    monkeypatch.setattr(covariance, "SPECTRAL_SAMPLES", 0 if banded else 2000)
    x, y, kinship = study(size, size)
    covariates = np.random.default_rng(0).normal(size=(size, 2))
    model = oa.MixedLasso(criterion="bic", quiet=True).fit(x, y, kinship, covariates)
    if 0.011 < model.path_.filter("chosen")["heritability"].item() < 0.98:
        assert_stationary(model, x, y, kinship, covariates)
    assert size == 40 or model.coef_[:3].all()


def test_families_and_factors_fit_as_their_dense_sum():
    rng, (x, y, _) = np.random.default_rng(0), study()
    pairs = np.array([(0, 1), (1, 2), (0, 2), (5, 150), (7, 9), *((i, i + 40) for i in range(20, 50))])
    kinship = oa.Kinship(
        sparse=relatives_matrix(160, pairs, np.full(len(pairs), 0.5)), factors=rng.normal(0, 0.3, (160, 3))
    )
    y = y + 2 * kinship.factors @ [1, -1, 1]
    parts, whole = (oa.MixedLasso().fit(x, y, form) for form in (kinship, kinship.to_numpy()))
    assert_allclose(parts.path_["eta"], whole.path_["eta"], atol=1e-4)
    assert_allclose(parts.coef_, whole.coef_, atol=1e-4)
    assert_allclose(parts.random_effects_, whole.random_effects_, atol=1e-4)


def test_a_low_rank_keeps_the_variance_of_the_other_directions_and_the_relatives():
    calls = random_calls(0, 150, 8000, 3)[0]
    calls[-1] = child(np.random.default_rng(9), calls[0], calls[1])
    dense, low = oa.kinship(calls).to_numpy(), oa.kinship(calls, rank=2, quiet=True).to_numpy()
    ours, theirs = np.linalg.eigvalsh(low), np.linalg.eigvalsh(dense)
    assert_allclose(ours[-2:], theirs[-2:], rtol=0.01)
    assert np.median(ours) == pytest.approx(theirs[:-2].mean(), rel=0.01)
    assert low[0, -1] == pytest.approx(dense[0, -1], abs=0.06)


def test_principal_components_are_the_kinships_eigenvectors():
    calls = random_calls(0, 200, 3000, 4)[0]
    values, vectors = np.linalg.eigh(oa.kinship(calls).to_numpy())
    for source in (calls, oa.kinship(calls)):
        components = oa.principal_components(source, 3)
        assert_allclose(components.eigenvalues, values[:-4:-1], rtol=1e-4)
        assert_allclose(np.abs(components.vectors.T @ vectors[:, :-4:-1]), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("scale", [0.01, 50])
def test_scaling_the_kinship_changes_no_prediction(scale):
    x, y, kinship = study()
    plain, scaled = (oa.MixedLasso().fit(x[:140], y[:140], s * kinship[:140, :140]) for s in (1, scale))
    assert_allclose(
        scaled.predict(x[140:], scale * kinship[140:, :140]), plain.predict(x[140:], kinship[140:, :140]), atol=1e-6
    )
    assert scaled.heritability_ == pytest.approx(plain.heritability_)
    assert scaled.eta_ * scaled.sigma2_ * scale == pytest.approx(plain.eta_ * plain.sigma2_)


@pytest.mark.parametrize("solver", ["cd", "ag"])
@pytest.mark.parametrize("share", [1, 0.4, 0])
def test_with_eta_at_0_it_is_the_plain_penalised_fit(share, solver):
    x, y, kinship = study()
    options = {"penalty": "elastic-net", "l1_ratio": share, "lambdas": [0.2], "standardize": False, "solver": solver}
    plain = ElasticNet(0.2, l1_ratio=share, tol=1e-12, max_iter=10**5) if share else Ridge(0.2 * len(y))
    model = oa.MixedLasso(eta=0, **options).fit(x, y, kinship)
    assert_allclose(model.coef_, plain.fit(x.astype(float), y).coef_, atol=2e-5)
    assert model.intercept_ == pytest.approx(plain.intercept_, abs=1e-3)


def test_the_path_stops_at_saturation_and_says_so():
    x, y, kinship = study()
    model = oa.MixedLasso(criterion="bic", lambda_min_ratio=1e-4).fit(x, y, kinship)
    assert "saturated" in model.stop_reason_
    assert model.path_["selected"].max() < 80
    assert 3 <= np.count_nonzero(model.coef_) < 15


def test_cross_validation_splits_samples_first():
    x, y, kinship = study()
    model, errors = oa.MixedLasso(criterion="cv", folds=4, lambdas=[0.3], random_state=3).fit(x, y, kinship), []
    order = np.argsort(np.random.default_rng(3).random(len(y)))
    for test in (order[fold::4] for fold in range(4)):
        train = np.setdiff1d(order, test)
        fold = oa.MixedLasso(lambdas=[0.3]).fit(x[train], y[train], kinship[np.ix_(train, train)])
        errors.append(np.mean((y[test] - fold.predict(x[test], kinship[np.ix_(test, train)])) ** 2))
    assert model.path_["cv"][0] == pytest.approx(np.mean(errors), rel=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
def test_packed_and_dense_agree_with_missing_calls_and_constant_columns(standardize):
    x, y, _ = study(missing=0.05)
    x[:, 5], x[:, 6] = 2, -1
    forms = oa.open_genotypes(x), np.where(x < 0, np.nan, x)
    packed, dense = (oa.MixedLasso(standardize=standardize, criterion="bic").fit(form, y) for form in forms)
    assert_allclose(packed.coef_path_.toarray(), dense.coef_path_.toarray(), atol=1e-4)
    assert_allclose(packed.predict(forms[0]), dense.predict(forms[1]), atol=1e-4)
    assert not packed.coef_path_[:, [5, 6]].count_nonzero()


@pytest.mark.parametrize("options", [{}, {"method": "two-step", "folds": 3}, {"rank": 3}])
def test_the_features_give_new_samples_their_random_effect(options):
    x, y, _ = study(snps=1500)
    y = y + 20 * oa.principal_components(x, 1).vectors[:, 0]
    model = oa.MixedLasso(quiet=True, **options).fit(x, y)
    effect = model.predict(x) - model.predict(x, random_effect=False)
    assert effect.std() > 0.05
    assert_allclose(effect, model.random_effects_, atol=1e-4)


def with_twins(pairs, heritability):
    """Ancestry explains a fifth of the trait, and what twins share explains `heritability`."""
    (calls, q, _), rng = random_calls(0, 1200, 1500, 3), np.random.default_rng(pairs)
    rows = np.arange(2 * pairs).reshape(-1, 2)
    genetic, ancestry = rng.normal(0, np.sqrt(heritability), 1200), np.sqrt(0.2) * q[:, 0] / q[:, 0].std()
    for values in (calls, genetic, ancestry):
        values[rows[:, 1]] = values[rows[:, 0]]
    y = ancestry + genetic + rng.normal(0, np.sqrt(0.8 - heritability), 1200)
    return calls, y, relatives_matrix(1200, rows, np.ones(pairs))


@pytest.mark.parametrize(("pairs", "shared", "expected"), [(0, 0.4, 0.2), (2, 0, 0.2), (400, 0, 0.2), (400, 0.4, 0.6)])
def test_a_low_rank_takes_no_residual_variance_for_heritability(pairs, shared, expected):
    calls, y, _ = with_twins(pairs, shared)
    model = oa.MixedLasso(rank=2, n_lambdas=1, quiet=True).fit(oa.open_genotypes(calls), y)
    assert model.heritability_ == pytest.approx(expected, abs=0.08)


def test_at_low_rank_the_relatives_of_new_samples_add_to_their_components():
    calls, y, relatives = with_twins(400, 0.4)
    model = oa.MixedLasso(rank=2, n_lambdas=3).fit(calls, y, 3 * relatives)
    effect = model.predict(calls, 3 * relatives) - model.predict(calls, random_effect=False)
    assert_allclose(effect, model.random_effects_, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"penalty": "elastic-net"},
        {"penalty": "ridge", "n_lambdas": 10, "folds": 3},
        {"penalty": "scad"},
        {"penalty": "mcp"},
        ({"penalty": "mcp"}, {"gamma": 10}),
        ({"penalty": "elastic-net"}, {"l1_ratio": 0.9}),
        {"penalty_factors": np.arange(400) % 2 + 1},
        {"standardize": False},
        {"n_lambdas": 7},
        {"lambda_min_ratio": 0.5},
        {"max_features": 1},
        {"criterion": "cv"},
        ({"criterion": "cv"}, {"folds": 3}),
        ({"criterion": "cv", "folds": 3}, {"random_state": 5}),
        {"eta": "null"},
        {"eta": 0.9},
        {"pcs": 2},
        {"rank": 2},
        {"kinship_snps": 100},
        {"criterion": "hdbic"},
        {"fdr": 0.5},
        {"method": "pcs", "folds": 3},
        {"method": "two-step", "folds": 3},
        {"tol": 0.1},
        ({"tol": 0.01}, {"solver": "ag"}),
    ],
    ids=str,
)
def test_each_option_changes_the_result(change):
    (base, change), (x, y, _) = change if isinstance(change, tuple) else ({}, change), study(snps=400)
    before, after = (oa.MixedLasso(quiet=True, **options).fit(x, y) for options in (base, base | change))
    assert not (np.allclose(before.coef_, after.coef_, atol=1e-5) and before.path_[:, -4:].equals(after.path_[:, -4:]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 3}, "gamma is for"),
        ({"l1_ratio": 0.5}, "l1_ratio is for"),
        ({"penalty": "scad", "gamma": 1.5}, "gamma"),
        ({"penalty": "ridge", "criterion": "bic"}, "only cross-validation"),
        ({"method": "pcs", "eta": 0.5}, "without a random effect"),
        ({"family": "binomial"}, "0/1 or 1/2"),
        ({"eta": 1.5}, "eta"),
        ({"fdr": 0.1, "criterion": "bic"}, "fdr is for"),
        ({"lambdas": [-1]}, "lambdas"),
        ({"penalty_factors": [1]}, "penalty_factors"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(oa.InputError, match=message):
        oa.MixedLasso(**options).fit(*study()[:2])


def test_penalty_factors_of_0_and_infinity():
    x, y, kinship = study()
    factors = np.ones(400)
    factors[[0, 9]] = np.inf, 0
    path = oa.MixedLasso(penalty_factors=factors).fit(x, y, kinship).coef_path_.toarray()
    assert not path[:, 0].any()
    assert path[:, 9].all()
    assert np.count_nonzero(path[0]) == 1


@pytest.mark.parametrize("banded", [False, True])
def test_a_bad_kinship_is_refused_and_a_slightly_indefinite_one_is_named(banded, monkeypatch, capsys):
    monkeypatch.setattr(covariance, "SPECTRAL_SAMPLES", 0 if banded else 2000)
    x, y, kinship = study()
    values, vectors = np.linalg.eigh(kinship)
    lowest = np.outer(vectors[:, 0], vectors[:, 0])
    for wrong, message in [
        (np.tril(kinship), "not symmetric"),
        (scipy.sparse.csr_array(np.tril(kinship)), "not symmetric"),
        (kinship - 2 * lowest, "far from positive"),
        (kinship.max() - kinship, "far from positive"),
        (scipy.sparse.csr_array(np.eye(160) + 3 * np.eye(160)[::-1]), "far from positive"),
        (kinship[1:, 1:], "shape"),
        (np.where(kinship < -0.1, np.nan, kinship), "missing"),
    ]:
        with pytest.raises(oa.InputError, match=message):
            oa.MixedLasso().fit(x, y, wrong)
    assert oa.MixedLasso().fit(x, y, kinship - (values[0] + 0.05 * kinship.diagonal().mean()) * lowest).coef_[:3].all()
    assert "eigenvalues down to -0.05" in capsys.readouterr().err


def test_several_random_effects_get_their_shares():
    rng, (x, y, kinship) = np.random.default_rng(0), study(size=400)
    litters, other = rng.integers(130, size=400), study(1, 400)[2]
    effects = rng.normal(0, 2, 130)[litters]
    model = oa.MixedLasso().fit(x, y + effects, [kinship, other], grouping=litters)
    assert model.shares_[2] > 0.5 > model.shares_[0] > model.shares_[1]
    assert sum(model.shares_) == pytest.approx(1)
    predicted = model.predict(x, [kinship, other], grouping=litters) - model.predict(x, random_effect=False)
    assert_allclose(predicted, model.random_effects_, atol=1e-6)
    assert np.corrcoef(model.random_effects_, effects)[0, 1] > 0.7


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
@pytest.mark.parametrize("solver", ["cd", "ag"])
def test_a_binary_trait_without_its_random_effect_is_logistic_with_ten_components(penalty, solver):
    x, y, _ = study(size=500)
    cases = (y > np.quantile(y, 0.7)) + 1
    model = oa.MixedLasso(penalty=penalty, solver=solver, criterion="bic", eta=0).fit(x, cases)
    assert (model.family_, model.path_["df"][0]) == ("binomial", 11)
    residuals, sizes = cases - 1 - model.predict(x), model.coef_ * x.std(axis=0)
    slopes = (x - x.mean(axis=0)).T @ residuals / np.maximum(x.std(axis=0), 1e-9) / 500
    assert twins.violations(sizes, slopes, model.lambda_, (penalty, 3)).max() < 1e-5
    assert model.coef_[:3].all()
    assert abs(residuals.sum()) < 1e-3


def test_separable_classes_end_the_path_without_a_warning():
    x = random_calls(0, 100, 200, 2)[0]
    model = oa.MixedLasso(penalty="mcp", pcs=0, quiet=True).fit(x, x[:, 0] > 1)
    assert_array_equal(np.flatnonzero(model.coef_), [0])


def test_a_working_set_that_outgrows_memory_ends_the_path(monkeypatch):
    x, y, _ = study()
    monkeypatch.setattr(machine, "usable_memory", lambda: 300_000)
    assert "no memory" in oa.MixedLasso(eta=0, max_features=400).fit(x, y).stop_reason_
    with pytest.raises(oa.MemoryLimitError, match="Ridge"):
        oa.MixedLasso(eta=0, penalty="ridge").fit(x, y)


@pytest.mark.parametrize("seed", range(24))
def test_each_solver_ends_at_a_stationary_point(seed):
    rng = np.random.default_rng(seed)
    size, shape = (
        int(rng.choice([1, 5, 16, 70])),
        [("elastic-net", 1), ("elastic-net", 0.3), ("scad", 3.7), ("mcp", 3)][seed % 4],
    )
    x = rng.normal(size=(100, size)) + rng.normal(size=(100, 1))
    gram, slope, start = floats(x.T @ x / 100), rng.normal(size=size), rng.normal(size=size) * (seed % 3)
    lambdas, iterations = rng.choice([0, 0.5, 1], size), {}
    for solver in ("cd", "ag", "ista"):
        options = {"shape": shape, "solver": solver, "tolerance": 1e-4, "target": 1e-4, "max_iterations": 10**6}
        solved, first, iterations[solver] = _core.minimise(runtime.workers(), gram, slope, start, lambdas, **options)
        assert first == pytest.approx(twins.violations(start, slope, lambdas, shape).max())
        assert twins.violations(solved, slope - gram @ (solved - start), lambdas, shape).max() < 1e-3
    assert size < 70 or iterations["ag"] < iterations["ista"]


@pytest.mark.parametrize("seed", range(5))
def test_decoding_against_its_twin(seed):
    calls = random_calls(seed, 31 * seed + 3, 150, 2, 0.1)[0]
    coding = floats(np.random.default_rng(seed).normal(size=(150, 3)))
    expected = np.take_along_axis(np.pad(coding, ((0, 0), (0, 1))), calls.T.astype(int), axis=1)
    assert_array_equal(oa.open_genotypes(calls).packed.decode(runtime.workers(), coding), expected)


@parametrize_with_checks([oa.MixedLasso(quiet=True, family="gaussian")])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
def test_linked_snps_and_an_eta_that_swings_converge(data, penalty):
    x = oa.open_genotypes(data / "mouse_hs1940/mouse_hs1940").subset(slice(300), slice(3000, 3600)).to_numpy()
    y = x[:, [5, 200, 400]] @ [1, -1, 1] + np.random.default_rng(3).normal(0, 0.1, 300)
    model = oa.MixedLasso(penalty=penalty, quiet=True).fit(x, y)
    assert "converge" not in model.stop_reason_
    assert np.std(y - model.predict(x)) < 0.15
