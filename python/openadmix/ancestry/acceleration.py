"""Ways to go further than a sweep went. Whoever uses one checks the likelihood of what it proposes."""

from collections import deque
from typing import Literal, Protocol

import numpy as np

from openadmix.ancestry.basis import change_basis
from openadmix.arrays import Floats, floats
from openadmix.compute.state import State, Sweep
from openadmix.compute.steps import Point

Acceleration = Literal["momentum", "quasi-newton", "none"]

# A change of basis that cost nothing could run off along directions that no bound resists.
LEAST_DAMPING = 0.01
# While the expected gain falls to less than this share at each sweep, momentum only overshoots.
BRISK = 0.2


class Accelerator(Protocol):
    def propose(self, start: State, sweep: Sweep) -> tuple[State, float]:
        """Where to sweep next, and any gain that it expects beyond the sweep's own."""

    def retreat(self, failed: bool) -> None:
        """The last proposal gained far less than expected or, if `failed`, lost."""


class Plain:
    def propose(self, start: State, sweep: Sweep) -> tuple[State, float]:
        return sweep.end, 0.0

    def retreat(self, failed: bool) -> None:
        pass


class Momentum:
    """The best change of basis, and then Nesterov's momentum with restarts."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._previous: State | None = None
        self._run = 0
        self._expected = 0.0
        self._damping = LEAST_DAMPING

    def propose(self, start: State, sweep: Sweep) -> tuple[State, float]:
        point, gain = sweep.end, 0.0
        if sweep.curvature:
            point, gain = change_basis(point, sweep.curvature, self._shape, self._damping)
            self._damping = max(LEAST_DAMPING, 0.6 * self._damping)
        previous, self._previous = self._previous, point
        expected, self._expected = self._expected, sweep.q_gain + gain
        if self._expected < BRISK * expected or (previous and point.alignment(start, previous) < 0):
            self._run = 0
        factor = self._run / (self._run + 2)
        self._run += 1
        return point.extrapolated(previous, factor) if previous and factor else point, gain

    def retreat(self, failed: bool) -> None:
        self._damping = min(1.0, 4 * self._damping)
        self._run //= 4 if failed else 2
        if failed:
            self._previous = None


class QuasiNewton:
    """The secant method of Zhou, Alexander and Lange (2011), which leaps after every second sweep."""

    def __init__(self, secants: int) -> None:
        self._origin: State | None = None
        self._secants: deque[tuple[Floats, Floats]] = deque(maxlen=secants)

    def propose(self, start: State, sweep: Sweep) -> tuple[State, float]:
        if self._origin is None:
            self._origin = start
            return sweep.end, 0.0
        points = [state.fetch() for state in (self._origin, start, sweep.end)]
        origin, once, twice = (np.concatenate(point).ravel() for point in points)
        self._origin = None
        self._secants.append((once - origin, twice - once))
        u, v = (np.array(side, np.float64) for side in zip(*self._secants, strict=True))
        leap = once + np.linalg.lstsq(u @ (u - v).T, u @ u[-1])[0] @ v
        mirrored = floats(2 * twice - leap).reshape(-1, points[0].q.shape[1])
        return sweep.end.extrapolated(start.at(Point(*np.split(mirrored, [len(points[0].q)]))), 1.0), 0.0

    def retreat(self, failed: bool) -> None:
        if failed:
            self._origin = None


def new_accelerator(name: Acceleration, secants: int, shape: tuple[int, int], independent: bool) -> Accelerator:
    """With one side fixed the rows are `independent`, and Newton's method needs no momentum."""
    if name == "quasi-newton":
        return QuasiNewton(secants)
    return Momentum(shape) if name == "momentum" and not independent else Plain()
