"""Several random effects as one, with their shares set at the null fit."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.association.kinship.matrix import Kinship
from openadmix.association.lasso.gaussian import Trait

# Of the log-odds of a share, and of log-likelihood.
SHARE_PRECISION, LOGLIK_PRECISION = 0.05, 0.01
MOST_ODDS = 7.0
# Of log-likelihood. A variance that is 0 gains this much about one time in forty.
EVIDENT = 2.0


def combined(parts: Sequence[Kinship], values: Doubles, covariates: Doubles) -> tuple[Kinship, Doubles]:
    """The mixture, and the weight of each part in it. One part is left as it is."""
    if len(parts) == 1:
        return parts[0], np.ones(1)
    from scipy.optimize import minimize

    scales = np.array([part.mean_diagonal for part in parts])

    def mixed(odds: Doubles) -> tuple[Kinship, Doubles]:
        weights = softmax([0, *odds]) / scales
        return Kinship.mixture(zip(weights, parts, strict=True)), weights

    def cost(odds: Doubles) -> float:
        runtime.status("Sharing the variance among the random effects")
        return -_null_loglik(mixed(odds)[0], values, covariates)

    free = len(parts) - 1
    simplex = np.vstack([np.zeros(free), -1.5 * np.eye(free)])
    options = {"initial_simplex": simplex, "xatol": SHARE_PRECISION, "fatol": LOGLIK_PRECISION}
    return mixed(
        minimize(cost, simplex[0], method="Nelder-Mead", bounds=[(-MOST_ODDS, MOST_ODDS)] * free, options=options).x
    )


def with_evident_relatives(
    components: Kinship, relatives: Kinship, values: Doubles, covariates: Doubles
) -> tuple[Kinship, Doubles]:
    """`combined`, unless the trait shows no likeness of relatives. Their variance could then be any of the residual."""
    weights = np.array([1 / components.mean_diagonal, 0])
    alone = Kinship.mixture([(weights[0], components)])
    if relatives.sparse.nnz > len(values):
        both = combined([components, relatives], values, covariates)
        if _null_loglik(both[0], values, covariates) > _null_loglik(alone, values, covariates) + EVIDENT:
            return both
        runtime.note("The relatives are too few, or too unalike in the trait, to have a random effect of their own.")
    return alone, weights


def _null_loglik(kinship: Kinship, values: Doubles, covariates: Doubles) -> float:
    return Trait(values, covariates, kinship, "null").loss().nuisance().loglik
