"""What a fit, a projection or a range of fits returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.aims.selection import Aims
from openadmix.ancestry.bootstrap import Bootstrap
from openadmix.ancestry.choice import Recommendation, recommend, scores_table
from openadmix.ancestry.correction.estimator import Reference
from openadmix.ancestry.correction.intervals import Errors
from openadmix.ancestry.crossvalidation import CrossValidation
from openadmix.ancestry.model import Model
from openadmix.ancestry.runs import Run
from openadmix.arrays import Doubles, Floats
from openadmix.forks import refuse_forks


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Ancestry proportions and allele frequencies, with what is known of their quality."""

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
    """The maximum, over the variants that were used. Corrected proportions lie a little below it."""
    n_parameters: int
    """Those that were free."""
    converged: bool
    sweeps: int
    """Over all the variants that were used; those over thinned views are not counted."""
    seconds: float
    """For all runs, without cross-validation and the bootstrap."""
    options: dict[str, object]
    aims: Aims | None
    objective: float
    """What was maximised: the log-likelihood less any penalty."""
    runs: tuple[Run, ...]
    """Best first, each with its maximum-likelihood proportions. This fit comes from the best."""
    fitted_p: bool
    """False after a projection."""
    dataset: str
    """A digest of the genotypes, before any choice of AIMs."""
    markers: str
    """The same for the variants that were used."""
    cv: CrossValidation | None = None
    bootstrap: Bootstrap | None = None
    estimator: str = "ml"
    """What `q` holds: "corrected" proportions, or those of maximum likelihood, "ml"."""
    uncorrected: tuple[str, ...] = ()
    """The populations that a corrected fit had to leave as maximum likelihood has them."""
    from_likelihoods: bool = False
    """Whether genotype likelihoods were fitted. A sample's `calls` are then its sites that have a read."""
    _errors: Errors | None = None
    _reference: Reference | None = None

    def __repr__(self) -> str:
        return f"<Fit: {self.summary()}>"

    def summary(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        agreeing = sum(run.mode == 1 for run in self.runs)
        return (
            f"K = {self.k}, {len(self.q):,} samples x {self.variants['used'].sum():,} variants: "
            f"log-likelihood {self.loglik:.2f}, {state} after {self.sweeps} sweeps, {self.seconds:.1f} s"
            + ("; corrected proportions" if self.estimator == "corrected" else "; maximum-likelihood proportions")
            + (f"; {agreeing} of {len(self.runs)} runs in the best mode" if len(self.runs) > 1 else "")
            + (f"; CV error {self.cv.error:.5f} (SE {self.cv.se:.5f})" if self.cv else "")
        )

    @property
    def k(self) -> int:
        return int(self.q.shape[1])

    @property
    def ancestry(self) -> pl.DataFrame:
        """FID, IID and the proportions."""
        refuse_forks()
        return self.samples.select("FID", "IID").hstack(pl.from_numpy(self.q, list(self.populations), orient="row"))

    @property
    def intervals(self) -> pl.DataFrame | None:
        """FID, IID, `calls`, and for each population its proportion, `_se`, `_low` and `_high` (95%). None for "ml"."""
        if self._errors is None:
            return None
        return self.samples.select("FID", "IID", "calls").hstack(self._errors.table(self.q, self.populations))

    @property
    def model(self) -> Model:
        return Model(self.variants, self.p, self.populations, self._reference)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Each call is one observation."""
        return self.n_parameters * math.log(self.samples["calls"].sum()) - 2 * self.loglik

    @property
    def scores(self) -> dict[str, Any]:
        """What a choice of K rests on."""
        error, se, stretches = (self.cv.error, self.cv.se, self.cv.stretch_errors) if self.cv else (None, None, ())
        fits = {"loglik": self.loglik, "aic": self.aic, "bic": self.bic}
        predictions = {"prediction_error": sum(stretches) if stretches else None, "stretch_errors": stretches or None}
        return {
            "k": self.k,
            "cv_error": error,
            "cv_se": se,
            **fits,
            **predictions,
            "families": self.cv and self.cv.families,
        }

    @property
    def fst(self) -> Doubles:
        """K × K, between the populations, over the variants that were used. AIMs inflate it."""
        used = np.asarray(self.variants["used"])
        return _core.fst(runtime.workers(), self.p if used.all() else self.p[used])


class Study(Mapping[int, Fit]):
    """A fit for each K, in increasing order."""

    def __init__(self, fits: Mapping[int, Fit]) -> None:
        self._fits = dict(fits)

    def __getitem__(self, k: int) -> Fit:
        return self._fits[k]

    def __iter__(self) -> Iterator[int]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        return f"<Study: K = {', '.join(map(str, self))}>"

    @property
    def table(self) -> pl.DataFrame:
        refuse_forks()
        return scores_table(fit.scores for fit in self.values())

    @property
    def recommended(self) -> Recommendation | None:
        """None unless several values of K were cross-validated."""
        return recommend(fit.scores for fit in self.values())

    @property
    def recommended_k(self) -> int | None:
        recommended = self.recommended
        return recommended.k if recommended else None
