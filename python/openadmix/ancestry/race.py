"""Climbing several starts only as far as it takes to tell which is best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from openadmix.ancestry.ascent import Ascent

# An ascent is credited with this many more sweeps as good as its last.
OPTIMISM = 3.0
# The gain left, for each call, at which an optimum's height is known well enough to compare it.
SETTLED = 1e-6
# Among groups that are only noise, a race could go on for very long.
RACE_SWEEPS = 40


def upper_bound(ascent: Ascent, optimism: float = OPTIMISM) -> float:
    """The highest log-likelihood that it might reach."""
    if ascent.has_converged(SETTLED):
        return ascent.loglik
    return ascent.loglik + optimism * max(ascent.expected, ascent.gain / 2 if ascent.gain < math.inf else 0)


@dataclass
class Entrant:
    upper_bound: float
    begin: Callable[[], Ascent]
    ascent: Ascent | None = None

    @classmethod
    def of(cls, ascent: Ascent) -> Self:
        return cls(math.inf, lambda: ascent)

    def advance(self) -> None:
        ascent = self.ascent = self.ascent or self.begin()
        ascent.step()
        self.upper_bound = upper_bound(ascent)


def race(entrants: Sequence[Entrant], least_sweeps: int = 1) -> tuple[int, Ascent]:
    """Advances the entrant with the highest upper bound until one stands above the bounds of all the others."""
    for _ in range(RACE_SWEEPS):
        lead, *others = sorted(entrants, key=lambda entrant: -entrant.upper_bound)
        if lead.ascent and (
            lead.ascent.has_converged(SETTLED)
            or (lead.ascent.sweeps >= least_sweeps and all(other.upper_bound <= lead.ascent.loglik for other in others))
        ):
            break
        lead.advance()
    begun = [(index, entrant.ascent) for index, entrant in enumerate(entrants) if entrant.ascent]
    return max(begun, key=lambda pair: pair[1].loglik)
