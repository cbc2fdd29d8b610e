"""The step that alternating updates are slowest to make: Q → QA with P → PA⁻ᵀ.

Such a change of basis leaves every h as it is, so only the rows that meet a bound feel it. The sweep's quadratic
models say what those rows gain or lose, and the best A is found on them without reading a genotype.
"""

from collections.abc import Callable

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Doubles, floats, spread
from openadmix.compute.steps import Curvature, Point

MODELLED_SAMPLES = 2000
MAX_EVALUATIONS = 15
# The search ends when its next step promises less than this share of what it has gained.
LEAST_PROGRESS = 0.003


def change_basis(point: Point, curvature: Curvature, damping: float) -> tuple[Point, float]:
    """A better point than the sweep's own, and how much better the models expect it to be.

    `damping` is the price of the move, as a share of what moving Q alone would cost.
    """
    q_models, all_samples, p_models, other_slope, pressure = curvature
    n_samples, k = point.q.shape
    # With K near the number of samples or SNPs, solving the models costs as much as a sweep.
    evaluations = min(
        MAX_EVALUATIONS, n_samples * len(point.p) // (k * (min(n_samples, MODELLED_SAMPLES) + len(p_models.rows)))
    )
    if evaluations < 2:
        return point, 0.0
    sampled = min(n_samples, MODELLED_SAMPLES)
    samples = all_samples if sampled == n_samples else q_models.take(spread(n_samples, sampled)).solver(simplex=True)
    snps = p_models.solver(simplex=False)
    sample_weight, snp_weight = n_samples / sampled, len(point.p) / len(p_models.rows)

    def modelled(shift: Doubles) -> tuple[float, Doubles]:
        (q_slope, q_gain), (p_slope, p_gain) = samples.probe(floats(shift)), snps.probe(floats(-shift.T))
        return sample_weight * q_gain + snp_weight * p_gain, sample_weight * q_slope - snp_weight * p_slope.T

    # The sampled rows give the curvature, but the slope is a small difference of large sums, and takes all rows.
    still = np.zeros((k, k))
    base, sampled_slope = modelled(still)
    slope = all_samples.probe(floats(still))[0] + other_slope
    correction = slope - sampled_slope
    left, right = _whitening(
        q_models.rows.astype(np.float64),
        q_models.hessians[:: 1 + n_samples // MODELLED_SAMPLES].mean(axis=0, dtype=np.float64),
    )

    def objective(whitened: Doubles) -> tuple[float, Doubles]:
        shift = left @ whitened @ right
        gain, slope = modelled(shift)
        gain += float(np.vdot(correction, shift) - damping / 2 * np.vdot(whitened, whitened)) - base
        return gain, left.T @ (slope + correction) @ right.T - damping * whitened

    whitened, gain = _climb(objective, left.T @ slope @ right.T, evaluations)
    shift = left @ whitened @ right
    # A shift of norm below 1 keeps A invertible.
    shift /= max(1.0, 2 * float(np.abs(np.linalg.eigvals(shift)).max()))
    q = all_samples.solve(floats(shift))[0]
    p = _core.rebase(runtime.workers(), point.p, pressure, floats(np.linalg.inv(np.eye(k) + shift).T))
    return Point(q, p), gain


def _whitening(q: Doubles, mean_hessian: Doubles) -> tuple[Doubles, Doubles]:
    """L and R for which moving Q alone by Q·LZR costs about ½‖Z‖². The rows of R add up to 0, as a shift's must."""
    k = q.shape[1]
    hessian = np.zeros((k, k))
    hessian[np.triu_indices(k)] = mean_hessian
    hessian += np.triu(hessian, 1).T
    contrasts = np.linalg.qr(np.ones((k, 1)), mode="complete")[0][:, 1:]
    return _inverse_root(q.T @ q), (contrasts @ _inverse_root(contrasts.T @ hessian @ contrasts)).T


def _inverse_root(matrix: Doubles) -> Doubles:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors / np.sqrt(np.maximum(values, 1e-6 * max(values[-1], 1.0))))


def _climb(
    objective: Callable[[Doubles], tuple[float, Doubles]], slope: Doubles, evaluations: int
) -> tuple[Doubles, float]:
    """A few steps of L-BFGS up from 0. SciPy's would take longer to import than a small fit takes to run."""
    position, value = np.zeros_like(slope), 0.0
    history: list[tuple[Doubles, Doubles, float]] = []
    direction = 2 * slope
    for _ in range(evaluations):
        promise = float(np.vdot(slope, direction))
        if not promise > max(LEAST_PROGRESS * value, 1e-5):
            break
        new_value, new_slope = objective(position + direction)
        change = slope - new_slope
        bend = float(np.vdot(direction, change))
        if not new_value > value + 1e-4 * promise:
            direction = direction * min(max(promise / bend if bend > 0 else 0, 0.1), 0.5)
            continue
        if bend > 0:
            history.append((direction, change, bend))
        position, value, slope = position + direction, new_value, new_slope
        direction = _quasi_newton(history, slope) if history else 2 * direction
    return position, value


def _quasi_newton(history: list[tuple[Doubles, Doubles, float]], slope: Doubles) -> Doubles:
    direction, weights = slope.copy(), []
    for step, change, bend in reversed(history):
        weights.append(np.vdot(step, direction) / bend)
        direction -= weights[-1] * change
    _, change, bend = history[-1]
    direction *= bend / np.vdot(change, change)
    for step, change, bend in history:
        direction += (weights.pop() - np.vdot(change, direction) / bend) * step
    return direction
