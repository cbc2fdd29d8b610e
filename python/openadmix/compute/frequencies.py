"""P, kept beside the genotypes of its SNPs: in this process, or in several parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Flags, Floats, Indices, spread
from openadmix.compute.steps import MODELLED_SNPS, Halves, Method, Point, Quadratics, SampleSums, Terms


class SnpSums(NamedTuple):
    """What is left of a step of P once its rows are put aside. None of it grows with the SNPs."""

    gain: float
    slope: Doubles
    models: Quadratics | None
    by_sample: SampleSums


class Frequencies(ABC):
    """It never changes."""

    @abstractmethod
    def stepped(self, q: Floats, method: Method) -> tuple[Self, SnpSums]:
        """The part of a sweep that reads genotypes."""

    @abstractmethod
    def extrapolated(self, previous: Self, factor: float) -> Self: ...

    @abstractmethod
    def rebased(self, basis: Floats) -> Self:
        """P × basis, except where the step that led here left a frequency pressed against its bound."""

    @abstractmethod
    def fetch(self) -> Floats: ...


@dataclass(frozen=True, eq=False)
class LocalFrequencies(Frequencies):
    halves: Callable[[Point, Terms, Method], Halves]
    terms: Terms
    p: Floats
    multipliers: Floats | None = None

    def stepped(self, q: Floats, method: Method) -> tuple[Self, SnpSums]:
        step, sums = self.halves(Point(q, self.p), self.terms, method)
        moved = replace(self, p=step.p, multipliers=step.multipliers) if self.terms.moves_p(method) else self
        return moved, SnpSums(step.gain, step.slope, step.models, sums)

    def extrapolated(self, previous: Self, factor: float) -> Self:
        p = extrapolated_rows(self.p, previous.p, factor, self.terms.fixed_p, simplex=False)
        return replace(self, p=p, multipliers=None)

    def rebased(self, basis: Floats) -> Self:
        return replace(self, p=_core.rebase(runtime.workers(), self.p, self.multipliers, basis), multipliers=None)

    def fetch(self) -> Floats:
        return self.p


@dataclass(frozen=True, eq=False)
class SplitFrequencies(Frequencies):
    """Sets of SNPs that have terms or engines of their own."""

    places: Sequence[Indices]
    parts: Sequence[Frequencies]

    def stepped(self, q: Floats, method: Method) -> tuple[Self, SnpSums]:
        parts, sums = zip(*(part.stepped(q, method) for part in self.parts), strict=True)
        total = sum(map(len, self.places))
        shares = (share_of_models(own, len(place) / total) for own, place in zip(sums, self.places, strict=True))
        return replace(self, parts=parts), add_sums(*shares)

    def extrapolated(self, previous: Self, factor: float) -> Self:
        pairs = zip(self.parts, previous.parts, strict=True)
        return replace(self, parts=[part.extrapolated(old, factor) for part, old in pairs])

    def rebased(self, basis: Floats) -> Self:
        return replace(self, parts=[part.rebased(basis) for part in self.parts])

    def fetch(self) -> Floats:
        return np.concatenate([part.fetch() for part in self.parts])[np.argsort(np.concatenate(self.places))]


def extrapolated_rows(rows: Floats, previous: Floats, factor: float, fixed: Flags | bool, *, simplex: bool) -> Floats:
    if rows is previous:
        return rows
    moved = _core.extrapolate(runtime.workers(), rows, previous, factor, simplex=simplex)
    moved[fixed] = rows[fixed]
    return moved


def share_of_models(sums: SnpSums, share: float) -> SnpSums:
    """For a part that has this share of all the SNPs, so that the parts' models together are an even sample."""
    models = sums.models and sums.models.take(spread(len(sums.models.rows), int(np.ceil(share * MODELLED_SNPS))))
    return sums._replace(models=models)


def add_sums(*parts: SnpSums) -> SnpSums:
    gains, slopes, models, by_sample = zip(*parts, strict=True)
    present = [own for own in models if own]
    return SnpSums(
        sum(gains),
        sum(slopes[1:], slopes[0]),
        Quadratics(*map(np.concatenate, zip(*present, strict=True))) if present else None,
        SampleSums(*(sum(terms[1:], terms[0]) for terms in zip(*by_sample, strict=True))),
    )
