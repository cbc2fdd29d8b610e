"""The covariance of a random effect, held as any sum of a dense, a sparse, a low-rank and a packed part."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse
from scipy.linalg import issymmetric

from openadmix.arrays import Doubles, Indices
from openadmix.association.kinship.markers import Weighted
from openadmix.compute.blas import Reals, times
from openadmix.compute.eigen import leading
from openadmix.errors import InputError
from openadmix.io.labels import as_labels

# What writing a matrix with a few decimals can cause, as a share of its diagonal.
ASYMMETRY = 1e-4
LOW_RANK_GROUPS = 100
# No pair can share more than one of them has. Noise may show a little more, but not this many times as much.
IMPOSSIBLE = 1.5
# In a dense matrix, an eigenvalue below this beside a mean of 1 is not just the mark of missing calls.
FAR_FROM_DEFINITE, DEFINITE_ROUNDS = -1.0, 6


class IndefiniteError(InputError):
    def __init__(self, name: str = "The kinship") -> None:
        super().__init__(
            f"{name} is far from positive semi-definite, so it is no covariance. Check that it is not a matrix of "
            "distances, and that its rows and columns are in one order."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Kinship:
    """A samples × samples kinship, as `kinship` and `read_kinship` return it.

    It is the sum of a `dense` part, a `sparse` part and `factors` times their transpose, any of which may be absent.

    Examples
    --------
    >>> oa.kinship("cohort.bed", rank=2).diagonal().shape
    (120,)
    """

    dense: Reals | None = None
    sparse: Any = None
    factors: Doubles | None = None
    """Samples × rank."""
    markers: Weighted | None = None
    """A part that is never formed, and multiplies by passes over the genotypes."""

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
            total += times(self.factors, times(self.factors.T, vector))
        if self.markers is not None:
            total += self.markers.times(np.atleast_2d(vector.T)).T.reshape(vector.shape)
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
        if kinship.sparse is not None and abs(kinship.sparse).max() > IMPOSSIBLE * kinship.diagonal().max():
            raise IndefiniteError(name)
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
        dense, sparse, factors, markers = [], [], [], []
        for weight, part in parts:
            markers += [] if part.markers is None else [part.markers._replace(weights=weight * part.markers.weights)]
            dense += [] if part.dense is None else [float(weight) * part.dense]
            sparse += [] if part.sparse is None else [weight * part.sparse]
            factors += [] if part.factors is None else [np.sqrt(weight) * part.factors]
        first, second = (sum(terms[1:], terms[0]) if terms else None for terms in (dense, sparse))
        packed = markers[0]._replace(weights=np.sum([part.weights for part in markers], axis=0)) if markers else None
        return cls(first, second, np.hstack(factors) if factors else None, packed)

    def as_dense(self, kind: type[np.floating[Any]]) -> Reals:
        """For reading only: it is copied, and has this type, only if it has other parts."""
        is_alone = self.sparse is None and self.factors is None and self.markers is None
        return self.dense if is_alone and self.dense is not None else self.to_numpy(kind)

    def diagonal(self) -> Doubles:
        """Each sample's kinship with itself: about 1 plus its inbreeding."""
        total = np.zeros(len(self)) if self.factors is None else np.square(self.factors).sum(axis=1)
        for part in (self.dense, self.sparse, self.markers):
            total += 0 if part is None else part.diagonal()
        return total

    @property
    def mean_diagonal(self) -> float:
        return float(self.diagonal().mean())

    def scaled(self, by_sample: Doubles) -> Kinship:
        """Each row and each column times its sample's number. The markers' part must have been formed."""
        assert self.markers is None
        if (by_sample == 1).all():
            return self
        both = scipy.sparse.diags_array(by_sample)
        own = by_sample if self.dense is None else by_sample.astype(self.dense.dtype)
        return Kinship(
            None if self.dense is None else self.dense * own * own[:, None],
            None if self.sparse is None else scipy.sparse.csr_array(both @ self.sparse @ both),
            None if self.factors is None else self.factors * by_sample[:, None],
        )

    def take(self, rows: Indices) -> Self:
        return type(self)(
            None if self.dense is None else self.dense.take(rows, axis=0).take(rows, axis=1),
            None if self.sparse is None else self.sparse[rows][:, rows],
            None if self.factors is None else self.factors[rows],
            None if self.markers is None else self.markers.take(rows),
        )

    def to_numpy(self, kind: type[np.floating[Any]] = np.float64) -> Reals:
        """A new samples × samples array."""
        matrix = np.zeros((len(self),) * 2, kind) if self.dense is None else self.dense.astype(kind)
        if self.sparse is not None:
            entries = self.sparse.tocoo()
            matrix[entries.row, entries.col] += entries.data
        if self.factors is not None:
            matrix += times(self.factors.astype(kind), self.factors.T)
        if self.markers is not None:
            matrix += self.markers.dense(kind)
        return matrix


class LowRank(Kinship):
    """Principal components as `factors`, and close relatives as `sparse`. A fit gives each a variance of its own."""


def listed(kinship: Any) -> list[Any]:
    """What a user gave as none, one or several."""
    is_list = isinstance(kinship, list | tuple) and all(
        part is None or hasattr(part, "__matmul__") and np.ndim(part) != 1 for part in kinship
    )
    return [] if kinship is None else list(kinship) if is_list else [kinship]


def require_definite(kinship: Kinship) -> None:
    """A few products are enough to show a direction whose variance is far below 0."""
    least = -leading(lambda rows: -(kinship @ rows.T).T, len(kinship), 1, 0, DEFINITE_ROUNDS).values[0]
    if least < FAR_FROM_DEFINITE * kinship.mean_diagonal:
        raise IndefiniteError
