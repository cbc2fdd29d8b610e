"""Traits and covariates that are given in Python, put in the order of the samples."""

import numpy as np
import polars as pl

from openadmix.association.features import Features
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes
from openadmix.io.values import join_values


def joined(name: str, values: object, features: Features, *, complete: bool = True) -> pl.DataFrame | None:
    """None where the values go by position: they carry no IDs, or the features are an array, which has none."""
    if isinstance(features, Genotypes):
        return join_values(name, values, features.samples, complete=complete)
    if isinstance(values, dict):
        raise InputError(f"{name} is a dict, but an array names no samples to join it to. Give it in the rows' order.")
    return None


def in_order[Values](name: str, values: Values, features: Features) -> Values | np.ndarray:
    """Joined on their IDs if they carry any, and then with one dimension if they are one column."""
    if (frame := joined(name, values, features)) is None:
        return values
    return frame.to_series().to_numpy() if frame.width == 1 else frame.to_numpy()
