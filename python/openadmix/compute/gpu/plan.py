"""What the two halves of a sweep share: a fit's terms on the card, and the arrays into which its sums go."""

import math
from enum import IntEnum

import numpy as np

from openadmix.arrays import Bytes, Flags
from openadmix.compute.gpu.arrays import CardArray
from openadmix.compute.gpu.calls import CardCalls
from openadmix.compute.gpu.card import card
from openadmix.compute.gpu.launching import kernels, parts_to_fill_card, strip, tile
from openadmix.compute.steps import Terms

# Of the free memory, the most for each of: the samples' sums, a chunk of SNPs' sums, and the SNPs' stored Hessians.
SUMS_SHARE = 0.2
# Of a chunk's sums. At K = 8 this is for a million SNPs, which fill any card.
CHUNK_BYTES = 1 << 30


class Mode(IntEnum):
    """As in kernels/sums.cu."""

    SCORE = 0
    NEWTON = 1
    EM = 2


class CardPlan:
    """All that stays the same from one sweep of a fit to the next."""

    def __init__(self, calls: CardCalls, terms: Terms, k: int) -> None:
        self.calls, self.terms, self.k, self.launch = calls, terms, k, kernels(k).launch
        self.pairs = math.comb(k + 1, 2)
        self.fixed_q = _on_card(terms.fixed_q, calls.samples) if np.any(terms.fixed_q) else None
        self.fixed_p = _on_card(terms.fixed_p, calls.snps) if np.any(terms.fixed_p) else None
        self.snp_weights = None if terms.snp_weights is None else _on_card(terms.snp_weights, calls.snps)
        ploidy = np.broadcast_to(2 if terms.ploidy is None else terms.ploidy, calls.samples)
        self.sample_weights = CardArray.of(ploidy[:, None] / 2)
        self.room = int(SUMS_SHARE * card().free_bytes())
        self._row_sums = k + self.pairs + 1
        # A SNP has its sums in f64, as much again for its solver, and a few rows.
        self.chunk_snps = max(1, min(calls.snps, min(self.room, CHUNK_BYTES) // (24 * self._row_sums)))

    def squares(self, mode: Mode) -> int:
        """The blocks that share one row's sums."""
        strips = -(-self.k // strip(self.k))
        return {Mode.SCORE: 1, Mode.NEWTON: math.comb(strips + 1, 2), Mode.EM: strips}[mode]

    def new_totals(self, mode: Mode, count: int, others: int) -> CardArray:
        """Parts × sums × `count` rows, for sums over this many `others`. They must be cleared."""
        most = min(-(-others // tile(self.k)), self.room // (16 * self._row_sums * count))
        parts = parts_to_fill_card(count, most, self.squares(mode))
        return CardArray.empty(parts, self._row_sums, count, dtype=np.float64)


def _on_card(values: Bytes | Flags | bool, length: int) -> CardArray:
    return CardArray.of(np.broadcast_to(values, length), np.uint8)
