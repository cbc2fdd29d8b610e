"""Cohorts and traits with a known truth, made without the product."""

import numpy as np

from support import random_calls


def sibships(seed, families, size, snps, fst=0.1):
    """Calls of full siblings, whose parents come from three populations."""
    rng, parents = np.random.default_rng([seed, 3]), random_calls(seed, 2 * families, snps, 3, fst=fst, alpha=0.05)[0]
    gametes = rng.binomial(1, np.repeat(parents.reshape(families, 1, 2, snps), size, axis=1) / 2)
    return gametes.sum(axis=2).reshape(-1, snps).astype(np.int8)


def standardised(calls):
    values = np.ma.masked_less(calls, 0)
    return np.ma.filled((values - values.mean(axis=0)) / values.std(axis=0), 0)


def polygenic(rng, calls):
    """With a variance of 1."""
    values = standardised(calls) @ rng.normal(size=calls.shape[1])
    return values / values.std()


def with_noise(rng, genetic, heritability):
    return np.sqrt(heritability) * genetic + np.sqrt(1 - heritability) * rng.normal(size=len(genetic))


def cases(liability, share):
    return 1.0 * (liability > np.quantile(liability, 1 - share))


def projection(kinship, share, covariates):
    """The matrix P of a mixed model in which the kinship has this share, and log det V + log det C'V⁻¹C."""
    whole = share * kinship + (1 - share) * np.eye(len(kinship))
    inverse = np.linalg.inv(whole)
    core = covariates.T @ inverse @ covariates
    logdet = np.linalg.slogdet(whole)[1] + np.linalg.slogdet(core)[1]
    return inverse - inverse @ covariates @ np.linalg.solve(core, covariates.T @ inverse), logdet
