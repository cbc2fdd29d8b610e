"""Lets several fits share their passes over the genotypes.

Each fit runs in a thread of its own, as if it were alone. The calling thread waits until all of them need a product,
and makes those in one pass. Rows that are equal, such as the random probes of traits with the same samples, count once.
"""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import NamedTuple

import numpy as np

from openadmix import runtime
from openadmix.arrays import Floats, Indices, floats
from openadmix.association.design import PackedDesign
from openadmix.compute.blas import Reals

# More rows than this in a pass, or fits at once, take memory and save no more time.
MOST_ROWS, MOST_FITS = 128, 12


class _Request(NamedTuple):
    rows: Floats
    by_snp: bool
    answer: Future[Floats]


class SharedPasses:
    def __init__(self, design: PackedDesign) -> None:
        """`design` has all the samples of any fit."""
        self.design = design
        self._requests: SimpleQueue[_Request | None] | None = None
        self._turns = Semaphore(runtime.workers().threads)

    def each[Result](self, fits: Sequence[Callable[[], Result]]) -> list[Result]:
        if len(fits) == 1:
            return [fits[0]()]
        return [
            result for start in range(0, len(fits), MOST_FITS) for result in self._together(fits[start:][:MOST_FITS])
        ]

    def product(self, rows: Reals, *, by_snp: bool) -> Reals:
        if self._requests is None:
            return self.design.slopes(rows) if by_snp else self.design.combine(rows)
        self._requests.put(request := _Request(floats(rows), by_snp, Future()))
        self._turns.release()
        try:
            return request.answer.result()
        finally:
            self._turns.acquire()

    def _together[Result](self, fits: Sequence[Callable[[], Result]]) -> list[Result]:
        results: list[Future[Result]] = [Future() for _ in fits]
        requests = self._requests = SimpleQueue()

        def work(fit: Callable[[], Result], result: Future[Result]) -> None:
            with self._turns:
                try:
                    result.set_result(fit())
                except BaseException as error:
                    result.set_exception(error)
            requests.put(None)

        for fit, result in zip(fits, results, strict=True):
            Thread(target=work, args=(fit, result), daemon=True, context=copy_context()).start()
        running, waiting = len(fits), list[_Request]()
        try:
            while running or waiting:
                if not running:
                    # Second halves of a product with the kinship go first, which brings the fits back into step.
                    by_snp = all(request.by_snp for request in waiting)
                    self._answer(served := [request for request in waiting if request.by_snp == by_snp])
                    running, waiting = len(served), [request for request in waiting if request.by_snp != by_snp]
                request, running = requests.get(), running - 1
                if request is not None:
                    waiting.append(request)
                for result in results:
                    if result.done():
                        result.result()
        except BaseException:
            _cancel(waiting, running, requests)
            raise
        finally:
            self._requests = None
        return [result.result() for result in results]

    def _answer(self, requests: Sequence[_Request]) -> None:
        distinct: list[Floats] = []
        known: dict[int, int] = {}

        def place_of(row: Floats) -> int:
            place = known.setdefault(zlib.crc32(row.data), len(distinct))
            if place < len(distinct) and np.array_equal(row, distinct[place]):
                return place
            distinct.append(row)
            return len(distinct) - 1

        places = [[place_of(row) for row in request.rows] for request in requests]
        multiply = self.design.slopes if requests[0].by_snp else self.design.combine
        passes = (multiply(np.array(distinct[start:][:MOST_ROWS])) for start in range(0, len(distinct), MOST_ROWS))
        products = [row for rows in passes for row in floats(rows)]
        answers = [floats([products[place] for place in own]) for own in places]
        for request, answer in zip(requests, answers, strict=True):
            request.answer.set_result(answer)


def _cancel(waiting: Sequence[_Request], running: int, requests: SimpleQueue[_Request | None]) -> None:
    """Ends each fit at its next product."""
    running += sum(request.answer.cancel() for request in waiting)
    while running:
        if (request := requests.get()) is None:
            running -= 1
        else:
            request.answer.set_exception(CancelledError())


class SharedDesign(PackedDesign):
    """Some of the samples of shared passes, standardised among themselves."""

    def __init__(self, passes: SharedPasses, rows: Indices) -> None:
        whole = passes.design
        is_whole = len(rows) == whole.n_samples
        super().__init__(whole.engine if is_whole else whole.engine.on(whole.engine.genotypes.subset(rows)), True)
        self._passes, self._rows, self._scale = passes, slice(None) if is_whole else rows, floats(self.scale)
        # What centring on all the samples leaves in a column of these, on average over its calls and its gaps.
        self._shift = floats((self.mean - whole.mean) * self.moments.calls / self.n_samples)

    def slopes(self, by_sample: Reals) -> Reals:
        padded = np.zeros((len(by_sample), self._passes.design.n_samples), np.float32)
        padded[:, self._rows] = by_sample
        products = self._passes.product(padded, by_snp=True)
        if self._shift.any():
            products -= padded.sum(axis=1, keepdims=True) * self._shift
        return products * self._scale

    def combine(self, weights: Reals) -> Reals:
        scaled = floats(weights) * self._scale
        products = self._passes.product(scaled, by_snp=False)[:, self._rows]
        return np.asarray(products - np.vecdot(scaled, self._shift)[:, None])
