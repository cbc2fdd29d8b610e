"""Packed genotypes on the card. Those that fit stay there, and the rest are made again for each sweep."""

import itertools
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from openadmix import _core, runtime
from openadmix.arrays import Counts, Floats, Indices, Labels, floats
from openadmix.compute.gpu import rows
from openadmix.compute.gpu.arrays import CardArray, rows_of
from openadmix.compute.gpu.card import card
from openadmix.compute.gpu.launching import PRODUCT_COLUMNS, THREADS, kernels, parts_to_fill_card

# Of the free memory: the most for the calls that stay, and for each of two slabs that the others pass through. The rest
# is for Q, P and a sweep's sums.
RESIDENT_SHARE, SLAB_SHARE = 0.7, 0.02
# Four billion calls keep a card busy for milliseconds, so larger slabs would save nothing.
SLAB_BYTES = 1 << 30
WORD_CALLS = 16

type Filler = Callable[[slice, CardArray, _core.CardMark], None]
"""Puts these SNPs at the start of an array, once the card has passed the mark."""


class CardCalls:
    def __init__(self, packed: _core.Packed, larger: Self | None = None) -> None:
        """If the calls are among those of `larger`, they are cut out of it on the card and not sent."""
        self.packed, self.snps, self.samples = packed, packed.snps, packed.samples
        # The host makes rows of 64-bit words.
        self.words = 2 * -(-packed.samples // (2 * WORD_CALLS))
        self._cuttable, self._cut = larger._cutter(packed, self.words) if larger else (0, None)
        room = card().free_bytes() / (4 * self.words)
        self._slab_snps = max(1, min(int(SLAB_SHARE * room), SLAB_BYTES // (4 * self.words)))
        # Cutting is so quick that a view which does not fit may as well leave the room to others.
        kept = self.snps if self.snps <= RESIDENT_SHARE * room else 0 if self._cuttable else int(RESIDENT_SHARE * room)
        self.resident = CardArray.empty(kept, self.words, dtype=np.uint32)
        self._fill(slice(0, kept), self.resident, card().mark())

    @property
    def is_resident(self) -> bool:
        return len(self.resident) == self.snps

    def chunks(self, most: int) -> Iterator[tuple[slice, CardArray]]:
        """Runs of at most `most` SNPs, in order. Each array lasts for the kernels launched before the next is asked."""
        for snps in _runs(0, len(self.resident), most):
            yield snps, self.resident[snps]
        if self.is_resident:
            return
        # While kernels read one slab, the other is filled.
        most = min(most, self._slab_snps)
        slabs = [CardArray.empty(most, self.words, dtype=np.uint32) for _ in range(2)]
        marks = [card().mark()] * 2
        first_sent = max(len(self.resident), self._cuttable)
        runs = itertools.chain(_runs(len(self.resident), first_sent, most), _runs(first_sent, self.snps, most))
        for turn, snps in zip(itertools.cycle((0, 1)), runs):
            self._fill(snps, slabs[turn], marks[turn])
            yield snps, slabs[turn]
            marks[turn] = card().mark()

    def counts(self, labels: Labels, clusters: int) -> Counts:
        """As `Engine.counts`."""
        bits = np.zeros((clusters, self.words * WORD_CALLS, 2), bool)
        bits[:, : self.samples, 0] = labels == np.arange(clusters)[:, None]
        members = CardArray.of(np.packbits(bits.reshape(clusters, -1), 1, "little").view(np.uint32), np.uint32)
        counts = CardArray.zeros(self.snps, clusters, 3, dtype=np.uint32)
        for snps, calls in self.chunks(self.snps):
            count = snps.stop - snps.start
            grid = count, parts_to_fill_card(count, self.words // THREADS, clusters), clusters
            kernels().launch("count_by_snp", grid, calls, members, counts[snps], count, self.words)
        return counts.fetch()

    def sample_counts(self) -> Indices:
        counts = CardArray.zeros(self.samples, 3, dtype=np.uint32)
        for snps, calls in self.chunks(self.snps):
            count = snps.stop - snps.start
            grid = self.samples, parts_to_fill_card(self.samples, count // THREADS), 1
            kernels().launch("count_by_sample", grid, calls, counts, count, self.samples, self.words)
        return counts.fetch().astype(np.int64)

    def product(self, coding: Floats, operand: Floats, *, by_snp: bool) -> Floats:
        """As `Engine.product`, for calls that are resident."""
        count, length = (self.snps, self.samples) if by_snp else (self.samples, self.snps)
        if coding.shape != (self.snps, 3) or len(operand) != length:
            raise ValueError(f"coding and operand have the wrong shapes, {coding.shape} and {operand.shape}")
        # The second code of a .bed is a missing call.
        values = CardArray.of(np.insert(floats(coding), 1, 0, axis=1))
        sums = CardArray.empty(parts_to_fill_card(count, length // THREADS), count, PRODUCT_COLUMNS, dtype=np.float64)
        kernel, grid = "product_by_snp" if by_snp else "product_by_sample", (count, len(sums), 1)
        result = np.empty((count, operand.shape[1]), np.float32)
        for columns in _runs(0, operand.shape[1], PRODUCT_COLUMNS):
            width = columns.stop - columns.start
            padded = CardArray.of(np.pad(operand[:, columns], ((0, 0), (0, PRODUCT_COLUMNS - width))))
            kernels().launch(kernel, grid, self.resident, values, padded, sums, self.snps, self.samples, self.words)
            result[:, columns] = rows.added(sums).fetch()[0, :, :width]
        return result

    def _fill(self, snps: slice, calls: CardArray, after: _core.CardMark) -> None:
        (self._send if self._cut is None or snps.stop > self._cuttable else self._cut)(snps, calls, after)

    def _send(self, snps: slice, calls: CardArray, after: _core.CardMark) -> None:
        card().send(runtime.workers(), self.packed, (snps.start, snps.stop), calls.memory, after)

    def _cutter(self, view: _core.Packed, words: int) -> tuple[int, Filler | None]:
        """How many of the view's first SNPs are resident here, and what cuts them out."""
        if (places := _core.places_in(view, self.packed)) is None:
            return 0, None
        snp_places, sample_places = CardArray.of(places[0], np.uint32), _unless_in_order(places[1])
        tape = starts = stored_samples = None
        if mask := places[2]:
            tape, starts = (CardArray.of(array.view(np.uint32), np.uint32) for array in mask[:2])
            stored_samples = _unless_in_order(mask[2])

        def fill(snps: slice, calls: CardArray, after: _core.CardMark) -> None:
            count = snps.stop - snps.start
            source = self.resident, self.words, snp_places[snps], sample_places
            fold = tape, rows_of(starts, snps), stored_samples
            kernels().launch("cut_out", count * words, *source, *fold, calls, count, view.samples, words)

        return int(np.append(places[0] >= len(self.resident), True).argmax()), fill


def _unless_in_order(places: Counts) -> CardArray | None:
    return None if np.array_equal(places, np.arange(len(places))) else CardArray.of(places, np.uint32)


def _runs(start: int, stop: int, most: int) -> Iterator[slice]:
    return (slice(first, min(stop, first + most)) for first in range(start, stop, max(1, most)))
