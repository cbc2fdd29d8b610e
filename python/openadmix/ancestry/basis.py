"""The step that alternating updates are slowest to make: Q → QA with P → PA⁻ᵀ.

Such a change of basis leaves every h as it is, so only the rows that meet a bound feel it. The sweep's quadratic
models say what those rows gain or lose, and the best A is found on them without reading a genotype.
"""

from functools import cache

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Indices, contrasts, floats, triangle_places
from openadmix.compute.state import Curvature, State

# The models are only near the truth, so their best change of basis need not be found exactly.
MAX_EVALUATIONS = 15


def change_basis(end: State, curvature: Curvature, shape: tuple[int, int], damping: float) -> tuple[State, float]:
    """A better state than the `end` of the sweep, and how much better the models expect it to be.

    `shape` is the samples and SNPs. `damping` is the price of the move, as a share of what moving Q alone would cost.
    """
    q_models, p_models, slope, shifted = curvature
    (n_samples, n_snps), (sampled, k) = shape, q_models.rows.shape
    # With K near the number of samples or SNPs, solving the models costs as much as a sweep.
    evaluations = min(MAX_EVALUATIONS, n_samples * n_snps // (k * (sampled + len(p_models.rows))))
    if evaluations < 2 or k == 1:
        return end, 0.0
    weights = n_samples / sampled, n_snps / len(p_models.rows)
    q = q_models.rows.astype(np.float64)
    whitening = _whitening(weights[0] * q.T @ q, q_models.hessians.mean(axis=0, dtype=np.float64))
    models = q_models.solver(simplex=True), p_models.solver(simplex=False)
    shift, gain = _core.best_shift(runtime.workers(), models, weights, slope, whitening, damping, evaluations)
    # A shift of norm below 1 keeps A invertible.
    if np.abs(shift).sum(axis=1).max() > 0.5:
        shift /= max(1.0, 2 * float(np.abs(np.linalg.eigvals(shift)).max()))
    return shifted(floats(shift), floats(np.linalg.inv(np.eye(k) + shift).T)), gain


def _whitening(gram: Doubles, mean_hessian: Doubles) -> tuple[Doubles, Doubles]:
    """L and R for which moving Q alone by Q·LZR costs about ½‖Z‖². The rows of R add up to 0, as a shift's must."""
    places, axes = _patterns(len(gram))
    return _inverse_root(gram), (axes @ _inverse_root(axes.T @ mean_hessian[places] @ axes)).T


@cache
def _patterns(k: int) -> tuple[Indices, Doubles]:
    return triangle_places(k), contrasts(k)


def _inverse_root(matrix: Doubles) -> Doubles:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors / np.sqrt(np.maximum(values, 1e-6 * max(values[-1], 1.0))))
