"""The talk's two simulation studies, and held-out prediction in mice if mouse_hs1940 is in the work folder."""

import itertools

import numpy as np

import openadmix as oa
from harness import WORK, choose, clocked, print_header, print_row
from openadmix import _core, runtime

METHODS = {"mixed": "mixed", "two-step": "two-step", "pcs": "lasso with PCs"}
# The baselines choose λ by cross-validation, so the mixed model is shown with that too.
CHOICES = [("mixed", "hdbic"), *((method, "cv") for method in METHODS)]
REPLICATES = 5


def replicate(eta: float, causal: int, overlap: bool, seed: int) -> list[tuple[int, int, float]]:
    """800 samples to fit and 200 to predict, 5,000 candidates, and a kinship from 10,000 SNPs."""
    rng = np.random.default_rng(seed)
    calls = oa.simulate(1000, 15_000, 10, fst=0.1, alpha=0.1, seed=seed, quiet=True).genotypes.to_numpy()
    x, markers = calls[:, :5000], calls[:, 5000:].copy()
    markers[:, : causal * overlap] = x[:, : causal * overlap]
    kinship = oa.kinship(markers, quiet=True).to_numpy()
    effect = np.linalg.cholesky(eta * kinship + (1 - eta) * np.eye(1000)) @ rng.normal(size=1000)
    y, results = x[:, :causal] @ rng.normal(size=causal) + effect, []
    for method, criterion in CHOICES:
        given = (None, None) if method == "pcs" else (kinship[:800, :800], kinship[800:, :800])
        model = oa.MixedLasso(method=method, criterion=criterion, quiet=True).fit(x[:800], y[:800], given[0])
        error = np.sqrt(np.mean((y[800:] - model.predict(x[800:], given[1])) ** 2))
        results.append((np.count_nonzero(model.coef_[:causal]), np.count_nonzero(model.coef_[causal:]), error))
    return results


def structure() -> None:
    """Each cell is the true positives, the false positives and the RMSE."""
    print_header("η", "causal", "in the kinship", *(f"{METHODS[method]}, {by.upper()}" for method, by in CHOICES))
    for eta, (causal, overlap) in itertools.product((0.1, 0.3), ((0, False), (50, False), (50, True))):
        means = np.mean([replicate(eta, causal, overlap, seed) for seed in range(REPLICATES)], axis=0)
        print_row(eta, causal, "yes" if overlap else "no", *("{:.0f}, {:.0f}, {:.2f}".format(*mean) for mean in means))


def gradient() -> None:
    """From a start of ones, with 5 effects among 10,005 columns and an intercept. The talk gives no n; it is 1,000."""
    rng, truth = np.random.default_rng(0), np.pad([1.23, 3, 4, 5, 6, 59], (0, 10_000))
    x = np.column_stack([np.ones(1000), rng.normal(size=(1000, 10_005))])
    y, start = x @ truth + rng.normal(0, np.linalg.norm(truth) / np.sqrt(3), 1000), np.ones(len(truth))
    gram, lambdas = np.float32(x.T) @ np.float32(x) / 1000, np.append(0, np.full(10_005, 0.6))
    print_header("penalty", "solver", "iterations", "seconds", "selected")
    for shape, solver in itertools.product((("scad", 3.7), ("mcp", 2.5)), ("ag", "ista", "cd")):
        settings = {"shape": shape, "solver": solver, "tolerance": 0.01, "target": 0.01, "max_iterations": 10**5}
        arguments = runtime.workers(), gram, x.T @ (y - x @ start) / 1000, start, lambdas
        seconds, (solved, _, iterations) = clocked(lambda a=arguments, s=settings: _core.minimise(*a, **s))
        print_row(shape[0], solver, f"{iterations:,}", f"{seconds:.1f}", np.count_nonzero(solved[1:]))


def mice() -> None:
    if not (WORK / "mouse_hs1940.bed").exists():
        return
    genotypes = oa.open_genotypes(WORK / "mouse_hs1940")
    y = genotypes.samples["phenotype"].cast(float, strict=False).to_numpy()
    folds = np.array_split(np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(y))), 5)
    print_header("method", "RMSE of CD8", "selected", "seconds a fit")
    for method, name in METHODS.items():
        errors, sizes, times = [], [], []
        for test in folds:
            train, model = (
                np.setdiff1d(np.concatenate(folds), test),
                oa.MixedLasso(method=method, criterion="cv", quiet=True),
            )
            times.append(clocked(lambda m=model, t=train: m.fit(genotypes.subset(t), y[t]))[0])
            errors += list(y[test] - model.predict(genotypes.subset(test)))
            sizes.append(np.count_nonzero(model.coef_))
        print_row(name, f"{np.sqrt(np.mean(np.square(errors))):.4f}", f"{np.mean(sizes):.0f}", f"{np.mean(times):.1f}")


if __name__ == "__main__":
    choose(__doc__, structure, gradient, mice)
