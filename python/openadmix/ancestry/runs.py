"""Repeated fits from different starts, and the modes that they fall into."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from openadmix.ancestry.ascent import Ascent
from openadmix.ancestry.given import Known, start_from_known
from openadmix.ancestry.levels import coarse_start, random_start, start_from_neighbours
from openadmix.ancestry.matching import match_columns, similarity, with_columns
from openadmix.ancestry.optimiser import Optimiser
from openadmix.ancestry.starts import em_start, on_simplex
from openadmix.ancestry.views import View
from openadmix.arrays import Floats
from openadmix.compute.checkpoint import Checkpoint, Record
from openadmix.compute.engine import Engine
from openadmix.compute.steps import Point, Sparsity, Terms

# The mean similarity of their columns at which two runs are one mode.
SAME_MODE = 0.97
# A run that comes this near to the first run's Q, in root mean square, is climbing the same hill.
SAME_OPTIMUM = 0.001
# Offers go up the range of K and down again, until none is taken or they have done so this many times.
OFFER_ROUNDS = 2
# A neighbour's offer that ends no more than this much higher has found the same optimum.
SAME_HEIGHT = 0.1
NO_ROWS = np.zeros((0, 0), np.float32)


class Run(NamedTuple):
    number: int
    """From 1."""
    q: Floats
    """With its columns in the order of the best run's."""
    loglik: float
    """As `Fit.loglik`, without any penalty."""
    converged: bool
    mode: int
    """From 1 for the best run's."""
    similarity: float
    """To the best run: the mean over columns, 1 where they are equal."""
    objective: float
    """What was maximised, and so what ranks the runs: the log-likelihood less any penalty."""


class Optimum(NamedTuple):
    q: Floats
    p: Floats
    """Empty once a better run is known."""
    loglik: float
    """Less any penalty. Checkpoints hold it under this name."""
    converged: bool
    sweeps: int
    seconds: float

    @classmethod
    def of(cls, record: Record) -> Optimum:
        return cls(record["q"], record["p"], *(record[name].item() for name in cls._fields[2:]))


class _Job(NamedTuple):
    k: int
    number: int
    first: Optimum | None

    @property
    def name(self) -> str:
        return f"run/{self.k}/{self.number}"


@dataclass(frozen=True)
class Runner:
    terms: Terms
    known_q: Known | None
    known_p: Known | None
    optimiser: Optimiser
    checkpoint: Checkpoint

    def optima(self, engine: Engine, ks: Sequence[int], runs: int) -> dict[int, list[Optimum]]:
        """For each K, the result of each run."""
        found: dict[int, dict[int, Optimum]] = {k: {} for k in ks}
        # The largest K takes longest, so on a cluster it starts first.
        self._finish(engine, [_Job(k, 0, None) for k in reversed(ks)], found)
        later = [_Job(k, n, found[k][0]._replace(p=NO_ROWS)) for k in reversed(ks) for n in range(1, runs)]
        self._finish(engine, later, found)
        if len(ks) > 1:
            self._exchange(engine, found)
        return {k: [found[k][number] for number in range(runs)] for k in ks}

    def _exchange(self, engine: Engine, found: dict[int, dict[int, Optimum]]) -> None:
        """Offers each K's best fit to its neighbours. A better result counts as that K's first run."""
        ks, searches = sorted(found), self.optimiser.start == "search"
        waiting = set(ks) if not self.checkpoint.get("exchanged") else set()
        for k in (ks + ks[::-1]) * OFFER_ROUNDS:
            if k not in waiting:
                continue
            waiting.remove(k)
            place, best = ks.index(k), best_of([*found[k].values()])
            beside = [best_of([*found[other].values()]) for other in ks[max(place - 1, 0) : place + 2] if other != k]
            start = None
            if searches and k > 1:
                start = start_from_neighbours(
                    self._view(engine), best.q, [own.q for own in beside], self.optimiser.seed
                )
            offers = [self._climb(engine, start)] if start else []
            # The smaller model lies within this one, so this one's maximum is no lower.
            if place and best_of([best, *offers]).loglik < beside[0].loglik and not self.terms.sparsity:
                offers.append(self._climb(engine, _with_spare_populations(beside[0], k)))
            if offers and (better := best_of(offers)).loglik > best.loglik + SAME_HEIGHT * (
                not place or best.loglik >= beside[0].loglik
            ):
                self._keep(_Job(k, 0, None), better._replace(seconds=better.seconds + found[k][0].seconds), found[k])
                waiting |= set(ks[max(place - 1, 0) : place + 2]) - {k}
        self.checkpoint.put("exchanged", done=True)

    def _climb(self, engine: Engine, start: Point) -> Optimum:
        started = time.perf_counter()
        return self._summit(self.optimiser.climb(engine.on(engine.genotypes), self.terms, start), started)

    def _summit(self, ascent: Ascent, started: float) -> Optimum:
        (point, loglik), converged = ascent.finish(), ascent.has_converged(self.optimiser.tol)
        return Optimum(*point, loglik, converged, ascent.sweeps, time.perf_counter() - started)

    def _view(self, engine: Engine) -> View:
        return View(engine, replace(self.terms, sparsity=None)).for_search()

    def _keep(self, job: _Job, optimum: Optimum, own: dict[int, Optimum]) -> None:
        own[job.number] = optimum
        self.checkpoint.put(job.name, **optimum._asdict())
        for number in sorted(own, key=lambda number: (-own[number].loglik, number))[1:]:
            own[number] = own[number]._replace(p=NO_ROWS)
            self.checkpoint.put(job._replace(number=number).name, **own[number]._asdict())

    def _finish(self, engine: Engine, jobs: list[_Job], found: dict[int, dict[int, Optimum]]) -> None:
        for job in jobs:
            if (record := self.checkpoint.get(job.name)) and "loglik" in record:
                found[job.k][job.number] = Optimum.of(record)
        for job, optimum in engine.each(self._run, [job for job in jobs if job.number not in found[job.k]]):
            self._keep(job, optimum, found[job.k])

    def _run(self, engine: Engine, job: _Job) -> Optimum:
        started, first = time.perf_counter(), job.first
        engine = engine.on(engine.genotypes)

        def has_joined(ascent: Ascent) -> bool:
            if first is None or ascent.loglik > first.loglik or not first.converged:
                return False
            q = ascent.q
            return bool(np.square(q[:, match_columns(q, first.q)] - first.q).mean() < SAME_OPTIMUM**2)

        def stop(ascent: Ascent) -> bool:
            self.checkpoint.put_later(job.name, lambda: ascent.ahead._asdict() | {"sweeps": ascent.sweeps})
            return has_joined(ascent)

        saved = self.checkpoint.get(job.name)
        sweeps = saved["sweeps"].item() if saved else 0
        ascent = self.optimiser.climb(
            engine, self.terms, Point(saved["q"], saved["p"]) if saved else self._start(engine, job), stop, sweeps
        )
        if first and has_joined(ascent):
            return first._replace(sweeps=ascent.sweeps, seconds=time.perf_counter() - started)
        return self._summit(ascent, started)

    def _start(self, engine: Engine, job: _Job) -> Point:
        """The first run searches. The others start at random, so that they are free to end elsewhere."""
        seed, view = self.optimiser.seed, self._view(engine)
        rng = np.random.default_rng([seed, job.number] if job.number else seed)
        if self.known_q or self.known_p:
            return start_from_known(engine, view.terms, self.known_q, self.known_p, rng, at_random=job.number > 0)
        if self.optimiser.start == "em":
            point = em_start(engine, view.terms, job.k, rng)
        else:
            point = (random_start if job.number else coarse_start)(view, job.k, rng)
        return with_columns(point, np.argsort(point.q.sum(axis=0), stable=True, descending=True))


def _with_spare_populations(optimum: Optimum, k: int) -> Point:
    """The same h from K populations, of which the new ones share the first's samples unevenly."""
    spare = k - optimum.q.shape[1]
    shares = optimum.q[:, :1] * np.random.default_rng(k).dirichlet(np.ones(spare + 1), len(optimum.q))
    return Point(
        on_simplex(np.hstack([optimum.q[:, 1:], shares])), optimum.p[:, [*range(1, k - spare), *[0] * (spare + 1)]]
    )


def best_of(optima: Sequence[Optimum]) -> Optimum:
    return max(optima, key=lambda optimum: optimum.loglik)


def in_modes(optima: Sequence[Optimum], best_q: Floats, sparsity: Sparsity | None) -> tuple[Run, ...]:
    """Best first. A run joins the first mode whose best run it resembles."""

    def run(number: int, optimum: Optimum, q: Floats, mode: int, likeness: float) -> Run:
        penalty = sparsity.value(optimum.q) if sparsity else 0
        return Run(number, q, optimum.loglik + penalty, optimum.converged, mode, likeness, optimum.loglik)

    if len(optima) == 1:
        return (run(1, optima[0], best_q, 1, 1.0),)
    runs: list[Run] = []
    leaders: list[Floats] = []
    for number, optimum in sorted(enumerate(optima, 1), key=lambda pair: -pair[1].loglik):
        q = optimum.q[:, match_columns(optimum.q, best_q)]
        mode = next((m for m, leader in enumerate(leaders) if _likeness(q, leader) >= SAME_MODE), len(leaders))
        if mode == len(leaders):
            leaders.append(q)
        runs.append(run(number, optimum, q, mode + 1, _likeness(q, best_q)))
    return tuple(runs)


def _likeness(q: Floats, other: Floats) -> float:
    matched = q[:, match_columns(q, other)]
    return float(similarity(matched.astype(np.float64), other.astype(np.float64)).diagonal().mean())
