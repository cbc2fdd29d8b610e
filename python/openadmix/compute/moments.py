"""Each SNP's calls, mean and spread."""

from typing import NamedTuple, Self

import numpy as np

from openadmix.arrays import Counts, Doubles, Floats, floats
from openadmix.compute.engine import Engine


class Moments(NamedTuple):
    calls: Doubles
    mean: Doubles
    """In copies of A2; 1 where there is no call."""
    squares: Doubles
    """The sum of squared deviations from the mean."""

    @classmethod
    def of_counts(cls, counts: Counts) -> Self:
        none, one, two = counts.T.astype(np.float64)
        calls, total = none + one + two, one + 2 * two
        mean = np.divide(total, calls, out=np.ones_like(total), where=calls > 0)
        return cls(calls, mean, np.maximum(one + 4 * two - total * mean, 0))

    @classmethod
    def of(cls, engine: Engine) -> Self:
        return cls.of_counts(engine.genotypes.variant_counts)

    def inverse_sd(self) -> Doubles:
        """By the sample SD of the observed calls; 0 for a SNP that does not vary."""
        return np.sqrt(np.divide(self.calls - 1, self.squares, out=np.zeros_like(self.mean), where=self.squares > 0))

    def coding(self, scale: Doubles | float) -> Floats:
        """The coding under which an engine's product sees scale × (g − mean)."""
        return centring(self.mean, scale)


def centring(mean: Doubles, scale: Doubles | float = 1.0) -> Floats:
    return floats(np.column_stack([scale * (copies - mean) for copies in range(3)]))
