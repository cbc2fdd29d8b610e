"""Step 1: how far the populations' frequencies stray from one another, which sets how far each SNP's are shrunk."""

from collections.abc import Callable

import numpy as np

from openadmix.ancestry.views import View
from openadmix.arrays import Doubles, contrasts, floats, spread, triangle_places
from openadmix.compute.regression import Predictors
from openadmix.compute.steps import Point

# The prior has K²/2 numbers. It is taken from as many SNPs as give this many calls, within these limits.
CALLS, LEAST_SNPS, MOST_SNPS = 10_000_000, 2_000, 30_000
# The rounds end when the prior's variances change by less than this share.
MAX_ROUNDS, SETTLED = 8, 0.01
# In units of one sample's noise: an Fst of about 5e-6, and of about 1.
LEAST_VARIANCE, MOST_VARIANCE = 1e-5, 50.0
# The frequency that all populations share is left almost free: its prior is worth this many samples.
LEVEL_SAMPLES = 0.002


def fitted_prior(whole: View, point: Point) -> Predictors:
    """By MacKay's fixed point: the prior under which the shrunk frequencies spread as far as it expects them to."""
    (n_samples, n_snps), k = whole.shape, point.q.shape[1]
    axes, places, pairs = contrasts(k), triangle_places(k), k * (k + 1) // 2
    snps = spread(n_snps, min(max(CALLS // n_samples, LEAST_SNPS), MOST_SNPS))
    view, p = whole.part(np.arange(n_samples), snps), point.p[snps].astype(np.float64)
    pooled = p @ point.q.mean(axis=0)
    standardised = p @ axes / np.sqrt(pooled * (1 - pooled) / 2 + 1e-3)[:, None]
    variance = _mapped(standardised.T @ standardised / len(snps), _within_limits)

    def prior() -> Predictors:
        return Predictors(floats(axes @ np.linalg.inv(variance) @ axes.T + LEVEL_SAMPLES / k**2))

    for _ in range(MAX_ROUNDS if k > 1 else 0):
        moments = view.engine.regress(point.q, view.terms, prior()).moments
        residual, freedom, count = moments[2 * pairs :]
        if not residual > 0:
            break
        seen, uncertain = (axes.T @ moments[start + places] @ axes / count for start in (0, pairs))
        root, inverse_root = _mapped(variance, np.sqrt), _mapped(variance, lambda values: values**-0.5)
        expected = inverse_root @ (variance - uncertain) @ inverse_root
        scaling = _mapped(expected, lambda values: np.maximum(values, 1e-4) ** -0.5) @ inverse_root
        ratio = scaling @ seen @ scaling.T * freedom / residual
        variance = _mapped(root @ ratio @ root, _within_limits)
        if np.abs(ratio - np.eye(k - 1)).max() < SETTLED:
            break
    return prior()


def _within_limits(values: Doubles) -> Doubles:
    return values.clip(LEAST_VARIANCE, MOST_VARIANCE)


def _mapped(matrix: Doubles, function: Callable[[Doubles], Doubles]) -> Doubles:
    """A function of a symmetric matrix, through its eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * function(values) @ vectors.T)
