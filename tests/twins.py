"""Plain float64 versions of the Rust steps. Calls are samples × SNPs, with -1 for missing."""

import numpy as np

BOUND = 1e-5
MAX_SHRINK = 0.75


def alleles(calls, weights=1.0):
    """The weighted copies of A2 and of A1."""
    called = (calls >= 0) * weights
    return called * calls, called * (2.0 - calls)


def loglik(calls, q, p, weights=1.0):
    a2, a1 = alleles(calls, weights)
    h = np.asarray(q, float) @ np.asarray(p, float).T
    return float((a2 * np.log(h) + a1 * np.log1p(-h)).sum())


def derivatives(calls, q, p, weights=1.0):
    a2, a1 = alleles(calls, weights)
    h = q @ p.T
    return a2 / h - a1 / (1 - h), a2 / h**2 + a1 / (1 - h) ** 2


def solve_qp(gradient, hessian, lower, upper, simplex):
    """Maximises g·d − ½ d'Hd by a primal active-set method, from d = 0."""
    k = len(gradient)
    hessian = hessian + np.diag(1e-6 + 1e-9 * hessian.diagonal())
    step, held = np.zeros(k), np.zeros(k, bool)
    for _ in range(50 * k):
        free = np.flatnonzero(~held)
        slope = gradient - hessian @ step
        system = np.pad(hessian[np.ix_(free, free)], (0, 1), constant_values=float(simplex))
        system[-1, -1] = not simplex
        *direction, multiplier = np.linalg.solve(system, np.append(slope[free], 0))
        direction = np.array(direction)
        moving = np.abs(direction) > 1e-13
        room = np.full(len(free), np.inf)
        room[moving] = (np.where(direction > 0, upper[free], lower[free]) - step[free])[moving] / direction[moving]
        step[free] += min(1, room.min(initial=1)) * direction
        if room.min(initial=1) < 1:
            held[free[room.argmin()]] = True
            continue
        pull = (gradient - hessian @ step - multiplier) * np.where(step - lower < upper - step, 1, -1) * held
        if pull.max() <= 1e-9:
            return step
        held[pull.argmax()] = False
    raise AssertionError("the twin's quadratic program did not settle")


def newton_row(row, gradient, hessian, simplex):
    reach = MAX_SHRINK / np.sqrt(hessian.diagonal() + 1e-6)
    lower = np.minimum(np.maximum(BOUND - row, -np.maximum(reach, MAX_SHRINK * row)), 0)
    upper = np.maximum(np.minimum(1 - BOUND - row, np.maximum(reach, MAX_SHRINK * (1 - row))), 0)
    return row + solve_qp(gradient, hessian, lower, np.full_like(row, np.inf) if simplex else upper, simplex)


def newton_frequencies(calls, q, p, sample_weights):
    residual, curvature = derivatives(calls, q, p, sample_weights[:, None])
    rows = []
    for row, gradient, w in zip(p, residual.T @ q, curvature.T, strict=True):
        softening = np.sqrt(1 + np.maximum(gradient * (1 - 2 * row), 0) / (2 * sample_weights @ q))
        rows.append(newton_row(row, gradient, (q.T * w) @ q / np.outer(softening, softening), simplex=False))
    return np.array(rows)


def proportion_models(calls, q, p, weights=1.0):
    residual, curvature = derivatives(calls, q, p, weights)
    centred = p - p.mean(axis=1, keepdims=True)
    return residual @ centred, np.einsum("ij,ja,jb->iab", curvature, centred, centred, optimize=True)


def em_frequencies(calls, q, p, weights=1.0):
    a2, a1 = alleles(calls, weights)
    h = q @ p.T
    counted, other = p * ((a2 / h).T @ q), (1 - p) * ((a1 / (1 - h)).T @ q)
    return np.divide(counted, counted + other, out=p.copy(), where=counted + other > 0).clip(BOUND, 1 - BOUND)


def em_proportions(calls, q, p, weights=1.0):
    a2, a1 = alleles(calls, weights)
    h = q @ p.T
    shares = q * ((a2 / h) @ p + (a1 / (1 - h)) @ (1 - p))
    totals = shares.sum(axis=1, keepdims=True)
    return np.divide(shares, totals, out=q.copy(), where=totals > 0).clip(BOUND)


def standardise(calls):
    """With NaN for missing, and 0 for a SNP that does not vary."""
    x = np.ma.masked_less(calls.astype(float), 0)
    return np.where(calls < 0, np.nan, ((x - x.mean(axis=0)) / x.std(axis=0, ddof=1)).filled(0))


def paper_skfr_step(x, labels, centres, sparsity):
    """One round of the paper's Algorithm 1B, which is 1A where nothing is missing. Centres are K × SNPs."""
    y = np.where(np.isnan(x), centres[labels], x)
    members = np.eye(len(centres))[labels]
    centres = members.T @ y / members.sum(axis=0)[:, None]
    ranking = np.argsort(-members.sum(axis=0) @ centres**2, kind="stable")
    centres[:, ranking[sparsity:]] = 0
    return ((y[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1), centres, ranking[:sparsity]


def fst(p):
    a, b = p.astype(float)[:, :, None], p.astype(float)[:, None, :]
    weights = (a + b) / 2 * (1 - (a + b) / 2)
    return (weights * (a - b) ** 2 / (a * (1 - b) + b * (1 - a))).sum(axis=0) / weights.sum(axis=0)


def pair_counts(calls):
    """Samples × samples × 5: both heterozygous, opposite, each one's heterozygotes, and both called."""
    none, one, two, called = ((x).astype(float) for x in (calls == 0, calls == 1, calls == 2, calls >= 0))
    return np.stack([one @ one.T, none @ two.T + two @ none.T, one @ called.T, called @ one.T, called @ called.T], -1)


def violations(coefficients, slopes, strength, shape):
    """How far each coefficient is from stationary, where the loss falls along it at its slope."""
    (name, parameter), size = shape, np.abs(coefficients)
    if name == "scad":
        derivative = np.minimum(strength, np.maximum(parameter * strength - size, 0) / (parameter - 1))
    elif name == "mcp":
        derivative = np.maximum(strength - size / parameter, 0)
    else:
        derivative = strength * (1 if name == "lasso" else parameter + (1 - parameter) * size)
    return np.where(
        size > 0, np.abs(slopes - np.sign(coefficients) * derivative), np.maximum(np.abs(slopes) - derivative, 0)
    )


def shrunk_frequencies(calls, q, weights, precision):
    """Each SNP's ridge regression about its mean, and the pooled frequency."""
    rows = []
    for g in calls.T:
        w, y = weights * (g >= 0), np.maximum(g, 0) / 2
        mean = w @ y / w.sum() if w.any() else 0.5
        deviations = np.linalg.solve((q.T * w) @ q + precision, q.T @ (w * (y - mean)))
        rows.append([*(mean + deviations), (2 * w @ y + 0.5) / (2 * w.sum() + 1)])
    return np.array(rows)


def regression_sums(calls, q, weights, precision=None, given=None):
    """Each sample's score and information, by really leaving it out. Also each call's part of the score."""
    predictors = shrunk_frequencies(calls, q, weights, precision) if given is None else given
    parts, information = np.zeros((*calls.shape, q.shape[1])), np.zeros((*q.shape, q.shape[1]))
    for i, j in np.argwhere(calls >= 0):
        p, pooled, freedom, error = predictors[j, :-1], predictors[j, -1], 1.0, 1.0
        if given is None:
            w, y = weights * (calls[:, j] >= 0), np.maximum(calls[:, j], 0) / 2
            mean, leverage = w @ y / w.sum(), q[i] @ np.linalg.solve((q.T * w) @ q + precision, q[i])
            w[i] = 0
            p = mean + np.linalg.solve((q.T * w) @ q + precision, q.T @ (w * (y - mean)))
            pooled, freedom = (2 * w @ y + 0.5) / (2 * w.sum() + 1), 1 - weights[i] * leverage
            error = np.sqrt(leverage * pooled * (1 - pooled) / 2)
        h = p @ q[i]
        a, b = (max(x, np.clip(1.5 * error, 0.1 * m, 0.6 * m)) for x, m in ((h, pooled), (1 - h, 1 - pooled)))
        weight = 2 * weights[i] * freedom / (a * b)
        parts[i, j] = weight * (calls[i, j] / 2 - h) * (p - h)
        information[i] += weight * np.outer(p - h, p - h)
    return parts, information


def entry_terms(likelihoods, q, p):
    """Each entry's log-likelihood, slope and curvature by h. Likelihoods are samples × SNPs × 3."""
    none, one, two = np.moveaxis(likelihoods, 2, 0)
    h = np.asarray(q, float) @ np.asarray(p, float).T
    total = none * (1 - h) ** 2 + 2 * one * h * (1 - h) + two * h**2
    slope = 2 * ((one - none) * (1 - h) + (two - one) * h) / total
    return np.log(total), slope, slope**2 - 2 * (none - 2 * one + two) / total


def em_with_likelihoods(likelihoods, q, p, steps, moves_p=True):
    for _ in range(steps):
        h = q @ p.T
        copies = 2 * h + entry_terms(likelihoods, q, p)[1] * h * (1 - h)
        counted, other = copies / h, (2 - copies) / (1 - h)
        shares = q * (counted @ p + other @ (1 - p))
        if moves_p:
            p = (p * (counted.T @ q) / (p * (counted.T @ q) + (1 - p) * (other.T @ q))).clip(BOUND, 1 - BOUND)
        q = shares / shares.sum(axis=1, keepdims=True)
    return q, p
