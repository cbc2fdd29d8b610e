"""Smooth hazards: their terms in time, the sampling of person-moments, and absolute risk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from openadmix import checks, machine
from openadmix.arrays import Doubles, Indices
from openadmix.errors import InputError

Hazard = Literal["exponential", "gompertz", "weibull", "spline"]

MAX_CAUSES = 20
# Cells of the integral: even ones, and ones that shrink towards 0, where a Weibull hazard may be infinite.
EVEN_CELLS, SHRINKING_CELLS, SHORTEST = 500, 500, 1e-60
GAUSS_POINTS = 3


class FollowUp(NamedTuple):
    """Rows that are each at risk over (entry, time]."""

    time: Doubles
    cause: Indices
    """0 where the row ends without an event."""
    entry: Doubles

    @classmethod
    def of(cls, time: ArrayLike, event: ArrayLike, entry: ArrayLike | None = None) -> Self:
        stop, codes = checks.finite("The times", time), checks.finite("The events", event)
        start = np.zeros_like(stop) if entry is None else checks.finite("The times of entry", entry)
        if stop.ndim != 1 or not stop.shape == codes.shape == start.shape:
            raise InputError("Times, events and times of entry must each be one number for each row.")
        if min(stop.min(initial=0), start.min(initial=0)) < 0:
            raise InputError(f"Times cannot be negative, but one is {min(stop.min(), start.min()):g}.")
        if (early := (stop < start) | ((stop == start) & (codes != 0))).any():
            raise InputError(
                f"Follow-up must end after it starts, but in {early.sum():,} rows it does not, such as from "
                f"{start[early][0]:g} to {stop[early][0]:g}. Leave out those who had the event by the time of entry."
            )
        return cls(stop, causes_of(codes), start)


def causes_of(codes: Doubles) -> Indices:
    found = np.unique(codes[codes != 0])
    if not len(found):
        raise InputError("There are no events: every row is censored.")
    rule = "Use 0 for censored, and 1, 2 and so on for the causes, with none left out."
    if len(odd := found[(found != np.arange(1, len(found) + 1)) | (found > MAX_CAUSES)]):
        raise InputError(f"The event code {odd[0]:g} is unknown. {rule}")
    if len(found) == 2 and codes.all():
        raise InputError(f"The event codes are 1 and 2 with no 0, so 1 could mean censored or a cause. {rule}")
    return codes.astype(np.int64)


class PersonMoments(NamedTuple):
    """The cases at their event times, and then the base series."""

    row: Indices
    time: Doubles
    cause: Indices
    offset: float

    @classmethod
    def sample(cls, follow_up: FollowUp, ratio: float, width: int, seed: int | None) -> Self:
        """`ratio` base moments for each event, uniform over all the time at risk. `width` is the model's terms."""
        cases, lengths = np.flatnonzero(follow_up.cause), follow_up.time - follow_up.entry
        count = round(checks.number("ratio", ratio, 1, 1e6) * len(cases))
        machine.require_memory(count * 40 * (width + 4), f"A base series of {count:,} moments", "Use a lower ratio.")
        rng = np.random.default_rng(seed)
        rows = np.repeat(np.arange(len(lengths)), rng.multinomial(count, lengths / lengths.sum()))
        times = follow_up.time[rows] - rng.random(count) * lengths[rows]
        return cls(
            np.concatenate([cases, rows]),
            np.concatenate([follow_up.time[cases], times]),
            np.pad(follow_up.cause[cases], (0, count)),
            float(np.log(lengths.sum() / count)),
        )


@dataclass(frozen=True, eq=False)
class TimeTerms:
    hazard: Hazard
    knots: Doubles
    """In log time."""

    @classmethod
    def of(cls, hazard: Hazard, event_times: Doubles, df: int) -> Self:
        checks.one_of("hazard", hazard, get_args(Hazard))
        quantiles = np.linspace(0.05, 0.95, checks.whole_number("spline_df", df, 1, 20) + 1)
        knots = np.unique(np.quantile(np.log(event_times), quantiles))
        if hazard == "spline" and len(knots) < 2:
            raise InputError("A spline needs events at different times. Choose another hazard.")
        return cls(hazard, knots)

    @property
    def names(self) -> list[str]:
        splines = [f"spline{number}" for number in range(1, len(self.knots))]
        return {"exponential": [], "gompertz": ["time"], "weibull": ["log(time)"], "spline": splines}[self.hazard]

    def __call__(self, time: Doubles) -> Doubles:
        """A row for each time. The spline is natural and cubic in log time, so it ends as Weibull hazards do."""
        if self.hazard != "spline":
            return np.column_stack([np.log(time) if self.hazard == "weibull" else time])[:, : len(self.names)]
        from scipy.interpolate import CubicSpline

        basis = CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:], bc_type="natural")
        inside = np.clip(np.log(time), self.knots[0], self.knots[-1])
        return np.asarray(basis(inside) + (np.log(time) - inside)[:, None] * basis(inside, 1))


def cumulative_incidence(
    log_hazards: Callable[[Doubles], Doubles], times: ArrayLike, start: float, breaks: ArrayLike = ()
) -> Doubles:
    """Causes × times: the risk by each time, of someone who is free of all events at `start`.

    `log_hazards` gives causes × its times, and may jump at the `breaks`.
    """
    ends = checks.finite("The times", times).ravel()
    if not len(ends) or ends.min() < checks.number("start", start, 0):
        raise InputError(f"Risk is for one or more times from {start:g} on.")
    last = max(ends.max(), SHORTEST)
    cuts = (
        np.linspace(start, last, EVEN_CELLS),
        last * np.geomspace(SHORTEST, 1, SHRINKING_CELLS),
        ends,
        np.ravel(breaks),
    )
    edges = np.unique(np.clip(np.concatenate(cuts), start, last))
    nodes, weights = np.polynomial.legendre.leggauss(GAUSS_POINTS)
    halves = np.diff(edges)[:, None] / 2
    rates = np.exp(np.minimum(log_hazards((edges[:-1, None] + halves * (1 + nodes)).ravel()), 600))
    amounts = (rates.reshape(len(rates), -1, GAUSS_POINTS) * halves) @ weights
    total = amounts.sum(axis=0)
    reaching = np.exp(-np.pad(total.cumsum(), (1, 0))[:-1])
    incidence = (reaching * -np.expm1(-total) * amounts / np.maximum(total, 1e-300)).cumsum(axis=1)
    return np.pad(incidence, ((0, 0), (1, 0)))[:, np.searchsorted(edges, ends)]
