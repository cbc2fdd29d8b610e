"""Fits in which some of Q or P is known: supervised, or with one side fixed."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import _core
from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.levels import COARSE_GAIN, COARSE_SWEEPS, coarse_start
from openadmix.ancestry.starts import frequencies_from_proportions, on_simplex, proportions_from_frequencies
from openadmix.ancestry.views import View
from openadmix.arrays import Flags, Floats, Indices, floats, spread
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point, Terms
from openadmix.errors import InputError
from openadmix.io.labels import Labels, as_labels

# With P fixed, the first steps are taken on one SNP in this many, if that leaves enough.
THINNING = 12
LEAST_THINNED_SNPS = 2000


class Known(NamedTuple):
    rows: Flags
    values: Floats
    """Meaningless outside `rows`."""

    @classmethod
    def of(cls, name: str, matrix: ArrayLike, shape: tuple[int, int]) -> Self:
        """A row of NaN is unknown."""
        values = floats(matrix)
        if values.shape != shape:
            raise InputError(f"{name} must have the shape {shape}, not {values.shape}.")
        rows = ~np.isnan(values[:, 0])
        if not rows.any() or not np.array_equal(((values >= 0) & (values <= 1)).ravel(), np.repeat(rows, shape[1])):
            raise InputError(
                f"{name} must hold rows of numbers from 0 to 1, and NaN throughout any row to be estimated."
            )
        values = values if rows.all() else np.nan_to_num(values, nan=1 / shape[1])
        return cls(rows, np.clip(values, _core.BOUND, 1 - _core.BOUND))

    def take(self, rows: Flags | Indices) -> Known:
        return Known(self.rows[rows], self.values[rows])


def known_proportions(matrix: ArrayLike, shape: tuple[int, int]) -> Known:
    known = Known.of("fixed_q", matrix, shape)
    if not np.allclose(known.values.sum(axis=1), 1, atol=0.01):
        raise InputError("Each row of fixed_q must add up to 1.")
    return known._replace(values=on_simplex(known.values))


def labelled_proportions(labels: Labels, samples: pl.DataFrame | int, k: int | None) -> tuple[Floats, tuple[str, ...]]:
    """Q with NaN for unlabelled samples, and its columns: the labels as they first appear, then any others."""
    series = as_labels(labels, samples)
    names = series.drop_nulls().unique(maintain_order=True).to_list()
    k = len(names) if k is None else k
    if not names or len(names) > k:
        raise InputError(f"K = {k} cannot hold the {len(names)} labels of a supervised fit: {', '.join(names[:10])}.")
    if clashes := {"FID", "IID"} & set(names):
        raise InputError(f"The label {clashes.pop()} is the name of an ID column. Is it a header?")
    q = np.full((len(series), k), np.nan, np.float32)
    q[series.is_not_null()] = np.eye(k)[series.drop_nulls().cast(pl.Enum(names)).to_physical()]
    spare = (name for number in range(len(names) + 1, 2 * k + 2) if (name := f"pop{number}") not in names)
    return q, (*names, *(next(spare) for _ in range(k - len(names))))


def start_from_known(
    engine: Engine, terms: Terms, q: Known | None, p: Known | None, rng: np.random.Generator, at_random: bool
) -> Point:
    """A start that holds the known rows. The others follow from those, unless they are to start `at_random`."""
    genotypes, free = engine.genotypes, replace(terms, fixed_q=False, fixed_p=False)
    if at_random and (known := q or p):
        proportions = on_simplex(rng.random((genotypes.n_samples, known.values.shape[1])))
    elif p is not None and p.rows.any():
        snps = np.flatnonzero(p.rows)
        proportions = _projected(
            engine.on(genotypes.subset(variants=snps)), free.subset(slice(None), snps), p.values[snps]
        )
    elif q is None:
        raise InputError("No row of fixed_p is for a variant that the fit uses.")
    elif q.rows.all():
        proportions = q.values
    elif q.values[q.rows].max(axis=0).min() > 0.01:
        reference = engine.on(genotypes.subset(samples=q.rows))
        frequencies = frequencies_from_proportions(reference, q.values[q.rows])
        proportions = proportions_from_frequencies(engine, frequencies)
    else:
        # Some population has no known member, so it has to be found.
        return coarse_start(View(engine, replace(terms, fixed_p=False), q.values).for_search(), q.values.shape[1], rng)
    if q is not None:
        proportions = np.where(q.rows[:, None], q.values, proportions)
    if p is not None and p.rows.all():
        return Point(proportions, p.values)
    frequencies = frequencies_from_proportions(engine, proportions)
    return Point(proportions, frequencies if p is None else np.where(p.rows[:, None], p.values, frequencies))


def _projected(engine: Engine, terms: Terms, p: Floats) -> Floats:
    if len(p) < THINNING * LEAST_THINNED_SNPS:
        return proportions_from_frequencies(engine, p)
    snps = spread(len(p), len(p) // THINNING)
    view, terms = (
        engine.on(engine.genotypes.subset(variants=snps)),
        replace(terms.subset(slice(None), snps), fixed_p=True),
    )
    ascent = Ascent(view, terms, Point(proportions_from_frequencies(view, p[snps]), p[snps]))
    ascent.run(COARSE_GAIN * p.shape[1] / len(snps), COARSE_SWEEPS)
    # More SNPs will lift some proportions off the bound, from which Newton's method rises only slowly.
    return on_simplex(np.maximum(ascent.q, 0.001))
