"""What sparse K-means needs of its data."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from openadmix.arrays import Doubles, Indices, Labels


class Products(NamedTuple):
    """X'·operand and X·operand, for a part X of the matrix with 0 for missing values."""

    by_feature: Callable[[Doubles], Doubles]
    by_sample: Callable[[Doubles], Doubles]


class Features(Protocol):
    """A standardised samples × features matrix, with missing values."""

    n_samples: int
    n_features: int
    total: float
    """The sum of squares."""

    def scores(self, labels: Labels, k: int) -> Doubles:
        """The loss that each feature removes: Σ over clusters of observed values × centre²."""

    def totals(self, features: Indices) -> tuple[Doubles, Doubles]:
        """Features × clusters: the sum and the number of observed values, for the labels that were last scored."""

    def distances(self, features: Indices, centres: Doubles) -> Doubles:
        """Samples × clusters: the squared distance over observed values, less that from the origin."""

    def row(self, sample: int) -> Doubles:
        """With 0 for a missing value."""

    def squared_norms(self) -> Doubles: ...

    def part(self, samples: Indices, features: Indices) -> Products: ...
