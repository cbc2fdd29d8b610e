"""Step 4: back to the simplex. A proportion is 0 unless the sample's calls say otherwise."""

from functools import partial
from typing import NamedTuple

import numpy as np

from openadmix.ancestry.correction.blur import LOWEST, Blurred, log_faces, log_volumes
from openadmix.ancestry.correction.chunks import by_chunks
from openadmix.ancestry.correction.coordinates import Coordinates
from openadmix.arrays import Doubles, Floats, spread

# How common it is to have one, two or more ancestries is learnt from this many samples, in so many rounds of EM.
SAMPLES, ROUNDS = 2000, 30
# A proportion is reported as 0 if it is less likely than this to be present. At a half, real traces would be lost.
PRESENT = 0.15
# The noise is taken as normal here, which is Student's t with this many degrees.
TAILS = 1e4


class Mixing(NamedTuple):
    """A prior on a sample's proportions."""

    shares: Doubles
    """Of samples with K ancestries, K − 1, and so on down to one."""
    alpha: float
    """The Dirichlet parameter of those that a sample has."""

    @classmethod
    def even(cls, k: int) -> Mixing:
        return cls(np.full(k, 1 / k), 1.0)

    @classmethod
    def learnt(cls, coordinates: Coordinates, alpha: float) -> Mixing:
        evidence = _paths(alpha, *coordinates.take(spread(len(coordinates.z), SAMPLES)))[0]
        shares = cls.even(evidence.shape[1]).shares
        for _ in range(ROUNDS):
            shares = (_posterior(evidence, shares).sum(axis=0) + 2 / len(shares)) / (len(evidence) + 2)
        return cls(shares, alpha)


def proportions(coordinates: Coordinates, mixing: Mixing) -> Doubles:
    """The posterior mean, less the populations that are probably absent."""
    return by_chunks(partial(_estimates, mixing), *coordinates)[0]


def _estimates(mixing: Mixing, z: Doubles, covariance: Floats) -> tuple[Doubles]:
    evidence, means = _paths(mixing.alpha, z, covariance)
    weights = _posterior(evidence, mixing.shares)
    presence = np.einsum("il,ila->ia", weights, means > 0)
    is_present = presence >= np.minimum(PRESENT, presence.max(axis=1, keepdims=True))
    q = np.einsum("il,ila->ia", weights, means) * is_present
    return (q / q.sum(axis=1, keepdims=True),)


def _posterior(evidence: Doubles, shares: Doubles) -> Doubles:
    weights = np.exp(evidence - evidence.max(axis=1, keepdims=True)) * shares
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _paths(alpha: float, z: Doubles, covariance: Floats) -> tuple[Doubles, Doubles]:
    """Takes away each sample's least evident population, again and again. Gives each set's log evidence and mean."""
    (n, k), rows = z.shape, np.arange(len(z))
    own, present = Coordinates(z, covariance), np.ones((n, k), bool)
    evidence, means, absent = np.empty((n, k)), np.empty((n, k, k)), np.zeros(n)
    for level in range(k):
        sd = np.sqrt(own.variances)
        u = own.z / sd
        blurred = Blurred.at(np.maximum(u, LOWEST), TAILS)
        densities = blurred.log_density(alpha)
        # Below the table the normal's own fall goes on.
        beyond = (np.minimum(u, LOWEST) ** 2 - LOWEST**2) / 2
        evidence[:, level] = absent + ((densities + (alpha - 1) * np.log(sd) - beyond) * present).sum(axis=1)
        mean = sd * np.exp(blurred.log_density(alpha + 1) - densities) * present
        means[:, level] = mean / mean.sum(axis=1, keepdims=True)
        least = np.where(present, u, np.inf).argmin(axis=1)
        absent -= (u[rows, least] ** 2 + np.log(2 * np.pi * sd[rows, least] ** 2)) / 2
        own, present[rows, least] = own.given(least, 0.0), False
    return evidence - (log_faces(k) + log_volumes(k, alpha))[::-1], means
