"""What a fit or a projection returns."""

import math
from dataclasses import dataclass

import polars as pl

from openadmix.aims.selection import Aims
from openadmix.ancestry.model import Model
from openadmix.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    q: Floats
    """Samples × K ancestry proportions."""
    p: Floats
    """Variants × K frequencies of the allele `a2`."""
    populations: tuple[str, ...]
    """The names of the columns."""
    samples: pl.DataFrame
    """The rows of Q: FID, IID, `calls` used, `ploidy`, and whether the sample has `few_calls`."""
    variants: pl.DataFrame
    """The rows of P, with whether each was `used` to estimate Q."""
    loglik: float
    """Over the variants that were used."""
    n_parameters: int
    """Those that were free."""
    converged: bool
    sweeps: int
    """Over all the variants that were used; those over thinned views are not counted."""
    seconds: float
    options: dict[str, object]
    aims: Aims | None = None

    def __repr__(self) -> str:
        return f"<Fit: {self.summary()}>"

    def summary(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        return (
            f"K = {self.k}, {len(self.q):,} samples x {self.variants['used'].sum():,} variants: "
            f"log-likelihood {self.loglik:.2f}, {state} after {self.sweeps} sweeps, {self.seconds:.1f} s"
        )

    @property
    def k(self) -> int:
        return int(self.q.shape[1])

    @property
    def ancestry(self) -> pl.DataFrame:
        """FID, IID and the proportions."""
        return self.samples.select("FID", "IID").hstack(pl.from_numpy(self.q, list(self.populations), orient="row"))

    @property
    def model(self) -> Model:
        return Model(self.variants, self.p, self.populations)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Each call is one observation."""
        return self.n_parameters * math.log(self.samples["calls"].sum()) - 2 * self.loglik
