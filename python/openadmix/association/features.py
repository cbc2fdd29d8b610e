"""Packed genotypes and dense matrices, treated alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from openadmix.arrays import Doubles, Indices, floats
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.moments import centring
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import Source, open_calls
from openadmix.io.variants_only import refuse_variants_only

Features = Genotypes | NDArray[Any]


def cohort_of(source: Source) -> Genotypes:
    """Genotypes that are fit to estimate from."""
    refuse_variants_only(genotypes := open_calls(source, "Association or kinship"))
    return genotypes


def shape_of(features: Features) -> tuple[int, int]:
    return (features.n_samples, features.n_variants) if isinstance(features, Genotypes) else features.shape[:2]


def part_of(features: Features, samples: Indices | None = None, columns: Indices | None = None) -> Features:
    if isinstance(features, Genotypes):
        return features.subset(samples, columns)
    features = features if columns is None or len(columns) == features.shape[1] else features[:, columns]
    return features if samples is None else features[samples]


def linear(features: Features, columns: Indices, weights: Doubles, mean: Doubles) -> Doubles:
    """Σ weight × (value − mean) over these columns, which are in order. A missing value adds nothing."""
    if not len(columns):
        return np.zeros(shape_of(features)[0])
    if not isinstance(features, Genotypes):
        return np.asarray(np.nan_to_num(features[:, columns] - mean, copy=False) @ weights)
    engine = CpuEngine(features.subset(variants=columns))
    return engine.product(centring(mean), floats(weights[:, None]), by_snp=False)[:, 0].astype(np.float64)
