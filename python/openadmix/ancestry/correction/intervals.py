"""95% intervals for the proportions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix.arrays import Floats

# Student's t at 97.5%, for errors that come from about 200 stretches of the genome.
SPAN = 1.97


class Errors(NamedTuple):
    centres: Floats
    """Samples × K estimates without bounds, which are unbiased even near 0 and 1."""
    se: Floats

    def bounds(self, q: Floats) -> Floats:
        """Samples × K × (error, low, high). An interval is cut at 0 and 1, and widened to hold its proportion."""
        centres = self.centres.clip(0, 1)
        # Beyond a bound, an interval would shrink to nothing, although the sample is no better known for that.
        low = np.minimum(np.minimum(self.centres - SPAN * self.se, centres - self.se), q).clip(0, 1)
        high = np.maximum(np.maximum(self.centres + SPAN * self.se, centres + self.se), q).clip(0, 1)
        return np.stack([self.se, low, high], axis=2)


def intervals_table(q: Floats, bounds: Floats, names: Sequence[str]) -> pl.DataFrame:
    columns = [f"{name}{ending}" for name in names for ending in ("", "_se", "_low", "_high")]
    return pl.from_numpy(np.dstack([q, bounds]).reshape(len(q), -1), _distinct(columns), orient="row")


def _distinct(columns: list[str]) -> list[str]:
    """A population may be named as another's column is."""
    taken: dict[str, None] = {}
    for name in columns:
        while name in taken or name in ("calls", "population", "superpopulation"):
            name = f"_{name}"
        taken[name] = None
    return list(taken)
