"""How a fit climbs, and when it stops."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

from openadmix import checks
from openadmix.ancestry.acceleration import Acceleration
from openadmix.ancestry.ascent import Ascent
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Method, Point, Terms

MethodName = Literal["newton", "em"]
Start = Literal["search", "em"]


@dataclass(frozen=True)
class Optimiser:
    start: Start
    method: MethodName
    acceleration: Acceleration
    secants: int
    tol: float
    max_sweeps: int
    refit_tol: float | None
    refit_sweeps: int | None
    seed: int

    def __post_init__(self) -> None:
        checks.one_of("start", self.start, get_args(Start))
        checks.one_of("method", self.method, get_args(MethodName))
        checks.one_of("acceleration", self.acceleration, get_args(Acceleration))
        checks.whole_number("secants", self.secants, 1, 50)
        checks.number("tol", self.tol, 0)
        checks.whole_number("max_sweeps", self.max_sweeps, 1)
        checks.number("refit_tol", self.refit_tol or 0, 0)
        checks.whole_number("refit_sweeps", 1 if self.refit_sweeps is None else self.refit_sweeps, 1)
        checks.whole_number("seed", self.seed, 0)

    def for_refits(self, usual_tol: float) -> Self:
        """For the folds of cross-validation, or the bootstrap's replicates."""
        tol = usual_tol if self.refit_tol is None else self.refit_tol
        return replace(self, tol=tol, max_sweeps=self.refit_sweeps or self.max_sweeps)

    def climb(
        self,
        engine: Engine,
        terms: Terms,
        start: Point,
        stop: Callable[[Ascent], bool] = lambda _: False,
        sweeps: int = 0,
    ) -> Ascent:
        """`sweeps` were made before this start was reached."""
        method = Method.EM if self.method == "em" else Method.NEWTON
        ascent = Ascent(engine, terms, start, self.acceleration, method, self.secants)
        del start
        ascent.sweeps = sweeps
        ascent.run(self.tol, max(self.max_sweeps, sweeps + 1), stop)
        return ascent
