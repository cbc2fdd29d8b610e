"""The covariance of a random effect, held as any sum of a dense, a sparse and a low-rank part."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse
from scipy.linalg import issymmetric

from openadmix.arrays import Doubles, Indices
from openadmix.association.blas import Reals, times
from openadmix.errors import InputError
from openadmix.io.labels import as_labels

ASYMMETRY = 1e-4
LOW_RANK_GROUPS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Kinship:
    """dense + sparse + factors · factors', on the scale of GCTA: about 1 on the diagonal and ½ for siblings."""

    dense: Reals | None = None
    sparse: Any = None
    factors: Doubles | None = None
    """Samples × rank."""

    def __repr__(self) -> str:
        parts = (name for name, part in vars(self).items() if part is not None)
        return f"<Kinship: {len(self):,} samples, {' + '.join(parts)}>"

    def __len__(self) -> int:
        return int(next(part.shape[0] for part in vars(self).values() if part is not None))

    def __matmul__(self, vector: Reals) -> Doubles:
        total = np.zeros(vector.shape)
        if self.dense is not None:
            total += times(self.dense, vector)
        if self.sparse is not None:
            total += self.sparse @ vector
        if self.factors is not None:
            total += self.factors @ (self.factors.T @ vector)
        return total

    @classmethod
    def of(cls, matrix: object, n_samples: int, name: str = "The kinship") -> Kinship:
        """From a user's dense or SciPy sparse matrix, which is checked."""
        if isinstance(matrix, Kinship):
            kinship, shape = matrix, (len(matrix),) * 2
        elif scipy.sparse.issparse(matrix):
            kinship = cls(sparse=scipy.sparse.csr_array(matrix, dtype=np.float64))
            shape = kinship.sparse.shape
        else:
            dense = np.asarray(matrix)
            kinship, shape = cls(dense if dense.dtype == np.float32 else np.asarray(dense, np.float64)), dense.shape
        if shape != (n_samples, n_samples):
            raise InputError(f"{name} has the shape {shape}, but there are {n_samples:,} samples.")
        if not np.isfinite(kinship @ np.ones(n_samples)).all():
            raise InputError(f"{name} holds values that are missing or infinite.")
        if not (scale := kinship.mean_diagonal) > 0:
            raise InputError(f"{name} has a mean diagonal of {scale:g}. It must be a covariance, not a distance.")
        # Comparing products with a few vectors is far quicker than comparing entries, and nearly always enough.
        probes = np.random.default_rng(0).standard_normal((n_samples, 4))
        if kinship.dense is not None:
            gap = np.abs(times(kinship.dense, probes) - times(kinship.dense.T, probes)).max()
            symmetric = gap < ASYMMETRY * scale or issymmetric(kinship.dense, atol=ASYMMETRY * scale)
        else:
            symmetric = kinship.sparse is None or abs(kinship.sparse - kinship.sparse.T).max() < ASYMMETRY * scale
        if not symmetric:
            raise InputError(f"{name} is not symmetric. Give both triangles, with rows and columns in one order.")
        return kinship

    @classmethod
    def of_groups(cls, groups: Iterable[object], n_samples: int) -> Self:
        """1 between the members of a group, such as a cohort or a litter."""
        labels = as_labels(groups, n_samples)
        if labels.has_nulls():
            raise InputError("Every sample needs a group.")
        by_size = labels.alias("group").value_counts().sort("count", "group", descending=True)["group"]
        codes = labels.cast(pl.Enum(by_size)).to_physical().to_numpy()
        members = scipy.sparse.csc_array((np.ones(n_samples), (np.arange(n_samples), codes)))
        large, small = members[:, :LOW_RANK_GROUPS], members[:, LOW_RANK_GROUPS:]
        return cls(sparse=scipy.sparse.csr_array(small @ small.T), factors=large.toarray())

    @classmethod
    def mixture(cls, parts: Iterable[tuple[float, Kinship]]) -> Self:
        dense, sparse, factors = [], [], []
        for weight, part in parts:
            dense += [] if part.dense is None else [float(weight) * part.dense]
            sparse += [] if part.sparse is None else [weight * part.sparse]
            factors += [] if part.factors is None else [np.sqrt(weight) * part.factors]
        first, second = (sum(terms[1:], terms[0]) if terms else None for terms in (dense, sparse))
        return cls(first, second, np.hstack(factors) if factors else None)

    @property
    def mean_diagonal(self) -> float:
        total = sum(part.diagonal().sum(dtype=np.float64) for part in (self.dense, self.sparse) if part is not None)
        return float(total + (0 if self.factors is None else np.square(self.factors).sum())) / len(self)

    def take(self, rows: Indices) -> Kinship:
        return Kinship(
            None if self.dense is None else self.dense.take(rows, axis=0).take(rows, axis=1),
            None if self.sparse is None else self.sparse[rows][:, rows],
            None if self.factors is None else self.factors[rows],
        )

    def to_numpy(self, kind: type[np.floating[Any]] = np.float64) -> Reals:
        """A new samples × samples array."""
        matrix = np.zeros((len(self),) * 2, kind) if self.dense is None else self.dense.astype(kind)
        if self.sparse is not None:
            entries = self.sparse.tocoo()
            matrix[entries.row, entries.col] += entries.data
        if self.factors is not None:
            matrix += times(self.factors.astype(kind), self.factors.T)
        return matrix
