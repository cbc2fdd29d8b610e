"""How much a sample's calls can say of its ancestry."""

import numpy as np

from openadmix.arrays import Doubles, contrasts, spread
from openadmix.compute.steps import Point

# Enough to give a sum over SNPs to a few per cent.
JUDGED_SNPS = 2000


def rough_errors(point: Point, alleles: Doubles) -> Doubles:
    """Samples × K standard errors, for samples with so many alleles called, at SNPs like the average one."""
    p, axes = point.p[spread(len(point.p), JUDGED_SNPS)].astype(np.float64), contrasts(point.p.shape[1])
    mean = p.mean(axis=1, keepdims=True)
    differences = p @ axes / np.sqrt(mean * (1 - mean))
    information = differences.T @ differences / len(p) + 1e-9 * np.eye(axes.shape[1])
    variances = np.einsum("ab,ab->a", axes @ np.linalg.inv(information), axes)
    return np.asarray(np.sqrt(variances / np.maximum(alleles, 1e-9)[:, None]))
