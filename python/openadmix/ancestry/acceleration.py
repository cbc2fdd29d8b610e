"""Ways to go further than a sweep went. Whoever uses one checks the likelihood of what it proposes."""

from collections import deque
from typing import Literal, Protocol

import numpy as np

from openadmix import _core, runtime
from openadmix.ancestry.basis import change_basis
from openadmix.arrays import Floats, floats
from openadmix.compute.steps import Point, Sweep

Acceleration = Literal["momentum", "quasi-newton", "none"]

LEAST_DAMPING = 0.01
# While the expected gain falls to less than this share at each sweep, momentum only overshoots.
BRISK = 0.2


class Accelerator(Protocol):
    def propose(self, start: Point, sweep: Sweep) -> tuple[Point, float]:
        """Where to sweep next, and any gain that it expects beyond the sweep's own."""

    def retreat(self, failed: bool) -> None:
        """The last proposal gained far less than expected or, if `failed`, lost."""


def extrapolate(point: Point, previous: Point, factor: float) -> Point:
    """point + factor × (point − previous), kept inside the bounds."""
    q, p = (
        rows if rows is old else _core.extrapolate(runtime.workers(), rows, old, factor, simplex=simplex)
        for rows, old, simplex in zip(point, previous, (True, False), strict=True)
    )
    return Point(q, p)


class Plain:
    def propose(self, start: Point, sweep: Sweep) -> tuple[Point, float]:
        return sweep.point, 0.0

    def retreat(self, failed: bool) -> None:
        pass


class Momentum:
    """The best change of basis, and then Nesterov's momentum with restarts."""

    def __init__(self) -> None:
        self._previous: Point | None = None
        self._run = 0
        self._expected = 0.0
        self._damping = LEAST_DAMPING

    def propose(self, start: Point, sweep: Sweep) -> tuple[Point, float]:
        point, gain = sweep.point, 0.0
        if (point.p is start.p or point.q is start.q) and not np.isnan(sweep.q_gain):
            # With one side fixed the rows are independent, and Newton's method needs no help.
            return point, gain
        if sweep.curvature and point.q.shape[1] > 1:
            point, gain = change_basis(point, sweep.curvature, self._damping)
            self._damping = max(LEAST_DAMPING, 0.6 * self._damping)
        previous, self._previous = self._previous, point
        expected, self._expected = self._expected, sweep.q_gain + gain
        if self._expected < BRISK * expected or (previous and np.vdot(point.q - start.q, point.q - previous.q) < 0):
            self._run = 0
        factor = self._run / (self._run + 2)
        self._run += 1
        return extrapolate(point, previous, factor) if previous and factor else point, gain

    def retreat(self, failed: bool) -> None:
        self._damping = min(1.0, 4 * self._damping)
        self._run //= 4 if failed else 2
        if failed:
            self._previous = None


class QuasiNewton:
    """The secant method of Zhou, Alexander and Lange (2011), which leaps after every second sweep."""

    def __init__(self, secants: int) -> None:
        self._origin: Point | None = None
        self._secants: deque[tuple[Floats, Floats]] = deque(maxlen=secants)

    def propose(self, start: Point, sweep: Sweep) -> tuple[Point, float]:
        if self._origin is None:
            self._origin = start
            return sweep.point, 0.0
        origin, once, twice = (np.concatenate(point).ravel() for point in (self._origin, start, sweep.point))
        self._origin = None
        self._secants.append((once - origin, twice - once))
        u, v = (np.array(side, np.float64) for side in zip(*self._secants, strict=True))
        leap = once + np.linalg.lstsq(u @ (u - v).T, u @ u[-1])[0] @ v
        mirrored = floats(2 * twice - leap).reshape(-1, start.q.shape[1])
        return extrapolate(sweep.point, Point(*np.split(mirrored, [len(start.q)])), 1.0), 0.0

    def retreat(self, failed: bool) -> None:
        if failed:
            self._origin = None


def new_accelerator(name: Acceleration, secants: int) -> Accelerator:
    return Momentum() if name == "momentum" else QuasiNewton(secants) if name == "quasi-newton" else Plain()
