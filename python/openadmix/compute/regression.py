"""What the pass behind the corrected estimator takes and gives. rust/admixture/src/regression describes the sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openadmix.arrays import Doubles, Floats, Indices


class Predictors(NamedTuple):
    """Either the K × K precision of a prior on each SNP's frequencies, or the frequencies themselves."""

    values: Floats
    given: bool = False
    """Then `values` has a row for each SNP: its K frequencies, and the pooled one."""

    def take(self, snps: Indices | slice) -> Predictors:
        return Predictors(self.values[snps], True) if self.given else self


class Regressed(NamedTuple):
    predictors: Floats
    moments: Doubles
    sums: Floats

    @classmethod
    def joined(cls, places: Sequence[Indices], parts: Sequence[Regressed]) -> Regressed:
        """From those of several sets of SNPs."""
        if len(parts) == 1:
            return parts[0]
        rows, moments, sums = zip(*parts, strict=True)
        return cls(np.concatenate(rows)[np.argsort(np.concatenate(places))], np.sum(moments, 0), np.sum(sums, 0))
