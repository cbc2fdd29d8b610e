"""What the path asks of a loss. Each one fits its own unpenalised terms, so the path sees only the selected part."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from openadmix.arrays import Doubles, Indices
from openadmix.compute.blas import Reals


class Nuisance(NamedTuple):
    """All of a fit but its penalised coefficients."""

    fixed: Doubles
    """The intercept where the features are at their means, and then the covariates' coefficients."""
    loglik: float
    df: int
    eta: float = 0.0
    """With `sigma2`, for the kinship as it was given."""
    sigma2: float = np.nan
    heritability: float = 0.0
    dual_scale: float = 0.0
    """The random effect is this times the kinship times the loss's slope."""


class Loss(Protocol):
    reach: float
    """How far a fitted value may move before the quadratic model is not to be trusted."""

    is_growing: bool
    """Whether slopes and curvatures are out of date once more columns are rotated."""
    width: int
    """The coordinates of a rotated row."""
    room: float
    """How many features it can rotate."""

    def rotate(self, rows: Reals) -> Reals:
        """From samples into the coordinates of `slope` and `hessian`."""

    def slope(self, fitted: Doubles) -> Doubles:
        """Refits the nuisance to this penalised part, and says how fast the loss falls along each of its entries."""

    def hessian(self) -> Callable[[Reals], Reals]:
        """Multiplies rows by the curvature as it is now."""

    def nuisance(self) -> Nuisance: ...

    def state(self) -> Any:
        """What `by_sample` needs to know of the last slope."""

    def by_sample(self, states: Sequence[Any]) -> Doubles:
        """Those slopes, for the samples."""


class Outcome(Protocol):
    def loss(self, samples: Indices | None = None) -> Loss: ...

    def error(self, train: Indices, test: Indices, nuisance: Nuisance, slope: Doubles, fitted: Doubles) -> float:
        """The mean over held-out samples, whose penalised part is `fitted`."""
