"""Checks of arguments, worded alike everywhere."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from openadmix import defaults
from openadmix.arrays import Doubles
from openadmix.errors import InputError


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def whole_numbers(name: str, values: int | Iterable[int]) -> list[int]:
    """One or several, each at least 1, in increasing order."""
    numbers = sorted({whole_number(name, value, 1) for value in (values if isinstance(values, Iterable) else [values])})
    return numbers or [whole_number(name, values, 1)]


def number(name: str, value: object, least: float, most: float = math.inf) -> float:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        limits = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be a number {limits}, not {value!r}.")
    return float(value)


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in (choices := list(choices)):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def populations(k: object, n_samples: int = defaults.MAX_K) -> int:
    k = whole_number("K", k, 1, defaults.MAX_K)
    if k > n_samples:
        raise InputError(f"K = {k} is more than the {n_samples:,} samples. Choose a smaller K.")
    return k


def components(count: object, least: int = 1) -> int:
    return whole_number("The number of principal components", count, least, defaults.MAX_PCS)


def finite(name: str, values: object) -> Doubles:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must have no NaN or infinite value. Leave those rows out.")
    return array


def columns(name: str, values: object, n_rows: int) -> Doubles:
    """A matrix, from None, one column or several."""
    array = np.zeros((n_rows, 0)) if values is None else finite(name, values)
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise InputError(f"{name} must have {n_rows:,} rows, but has the shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array
