"""A fit's Q and P, kept where its engine computes, so that only small sums pass through Python."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

from openadmix.arrays import Doubles, Floats
from openadmix.compute.steps import Method, Point, Quadratics

# A change of basis has K² unknowns, so this many evenly spaced rows show its curvature well enough.
MODELLED_SAMPLES = 2000


class Curvature(NamedTuple):
    """What a Newton sweep learnt about the changes of basis Q → Q(I + S), P → P(I + S)⁻ᵀ, for a K × K shift S."""

    q: Quadratics
    """Around up to `MODELLED_SAMPLES` evenly spaced rows of the old Q."""
    p: Quadratics
    """Around an even sample of the rows of the new P."""
    slope: Doubles
    """The derivative of the models' gain by the shift at 0, over all rows of Q and P, with any penalty."""
    shifted: Callable[[Floats, Floats], State]
    """From S and (I + S)⁻ᵀ: the best Q under the shift, with the new P in the new basis."""


class Sweep(NamedTuple):
    midway: State
    """The old Q with the new P."""
    end: State
    """The new Q and P."""
    loglik: float
    """Of `midway`, less any penalty."""
    p_gain: float
    """What the step of P gained by its model, or NaN after EM."""
    q_gain: float
    curvature: Curvature | None = None
    """Given when all rows are free."""


class State(ABC):
    """A point of one fit. It never changes: each step gives a new state, which shares what did not move."""

    @abstractmethod
    def sweep(self, method: Method = Method.NEWTON) -> Sweep:
        """A step for P, then one for Q."""

    @abstractmethod
    def score(self) -> float:
        """The log-likelihood, less any penalty."""

    @abstractmethod
    def extrapolated(self, previous: Self, factor: float) -> Self:
        """self + factor × (self − previous), kept inside the bounds. Fixed rows stay."""

    @abstractmethod
    def alignment(self, first: Self, second: Self) -> float:
        """The inner product of Q's moves from `first` and from `second` to here."""

    @abstractmethod
    def at(self, point: Point) -> Self:
        """Another point of the same fit."""

    @abstractmethod
    def proportions(self) -> Floats:
        """Q alone, which on a cluster costs nothing to fetch."""

    @abstractmethod
    def fetch(self) -> Point:
        """Q and P, in this process's memory."""
