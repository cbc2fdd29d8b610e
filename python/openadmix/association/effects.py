"""Several random effects as one, with their shares set at the null fit."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.association.gaussian import Trait
from openadmix.association.kinship import Kinship

# Of the log-odds of a share, and of log-likelihood.
SHARE_PRECISION, LOGLIK_PRECISION = 0.05, 0.01
MOST_ODDS = 7.0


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
        return -Trait(values, covariates, mixed(odds)[0], "null").loss().nuisance().loglik

    free = len(parts) - 1
    simplex = np.vstack([np.zeros(free), -1.5 * np.eye(free)])
    options = {"initial_simplex": simplex, "xatol": SHARE_PRECISION, "fatol": LOGLIK_PRECISION}
    return mixed(
        minimize(cost, simplex[0], method="Nelder-Mead", bounds=[(-MOST_ODDS, MOST_ODDS)] * free, options=options).x
    )
