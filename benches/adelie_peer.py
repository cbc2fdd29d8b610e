"""The peer's side of the regressions. It runs in adelie's own environment, and replaces its input with its result."""

import sys
import time

import adelie
import numpy as np


def mixed(arrays: dict[str, np.ndarray], threads: int) -> np.ndarray:
    """An eigendecomposition, a rotation, and a weighted lasso with the intercept unpenalised."""
    x = arrays["x"]
    columns = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)])
    kinship = arrays["kinship"] if "kinship" in arrays else columns @ columns.T / columns.shape[1]
    eigenvalues, vectors = np.linalg.eigh(kinship)
    weights = 1 / (arrays["eta"] * eigenvalues + 1 - arrays["eta"])
    loss = adelie.glm.gaussian(vectors.T @ arrays["y"], weights=weights / weights.sum())
    options = {"penalty": np.append(0.0, np.ones(x.shape[1])), "intercept": False}
    return path((columns.T @ vectors).T, loss, arrays, threads, **options)[:, 1:]


def logistic(arrays: dict[str, np.ndarray], threads: int) -> np.ndarray:
    """On a row of genotypes for each person-moment."""
    x, terms = arrays["x"], arrays["terms"]
    standardised = [(columns - columns.mean(axis=0)) / columns.std(axis=0) for columns in (terms, x)]
    expanded = np.asfortranarray(np.hstack([standardised[0], standardised[1][arrays["rows"]]]))
    penalty = np.append(np.zeros(terms.shape[1]), np.ones(x.shape[1]))
    return path(expanded, adelie.glm.binomial(arrays["y"]), arrays, threads, penalty=penalty)[:, terms.shape[1] :]


def path(x: np.ndarray, loss: object, arrays: dict[str, np.ndarray], threads: int, **options: object) -> np.ndarray:
    settings = {"lmda_path": arrays["lambdas"], "early_exit": False, "progress_bar": False, "n_threads": threads}
    return adelie.grpnet(x, loss, **settings, **options).betas.toarray()


if __name__ == "__main__":
    job, inputs = {"mixed": mixed, "logistic": logistic}[sys.argv[1]], dict(np.load(sys.argv[2]))
    seconds = []
    for threads in inputs["threads"]:
        started = time.perf_counter()
        coefficients = job(inputs, int(threads))
        seconds.append(time.perf_counter() - started)
    np.savez(sys.argv[2], seconds=min(seconds), last=coefficients[-1])
