"""What a fit, a projection or a range of fits returns."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from openadmix import _core, runtime
from openadmix.aims.selection import Aims
from openadmix.ancestry.bootstrap import Bootstrap
from openadmix.ancestry.carriers import narrow_populations
from openadmix.ancestry.choice import Recommendation, recommend, scores_table
from openadmix.ancestry.correction.estimator import Reference
from openadmix.ancestry.correction.intervals import intervals_table
from openadmix.ancestry.crossvalidation import CrossValidation
from openadmix.ancestry.describing import descriptions
from openadmix.ancestry.model import Model
from openadmix.ancestry.records import Record, comparable
from openadmix.ancestry.residuals import Residuals, residual_correlation
from openadmix.ancestry.runs import Run
from openadmix.ancestry.study_files import save_study
from openadmix.arrays import Doubles, Floats
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import Labels, as_levels, name_of
from openadmix.io.named_rows import remember_samples
from openadmix.notebook import summary_html

# The parts of a record that say where a fit came from.
ORIGIN_KEYS = (
    *("inputs", "filters", "dropped", "sample_list", "supervised", "labels", "model"),
    *("aims_score", "version", "finished"),
)


class Checks(NamedTuple):
    """What was found by going back to the genotypes with a finished fit."""

    residuals: Residuals | None
    narrow_populations: dict[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Ancestry proportions and allele frequencies, with what is known of their quality.

    Examples
    --------
    >>> fit = oa.fit("cohort.bed", 3)
    >>> fit.ancestry.columns
    ['FID', 'IID', 'pop1', 'pop2', 'pop3']
    >>> fit.save("study")
    """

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
    labels: pl.DataFrame | None = None
    """Each sample's `population`, and perhaps `superpopulation`, if the fit was given labels."""
    origin: Mapping[str, Any] = field(default_factory=dict)
    """The input files, the filters and what they dropped, and the version of openadmix."""
    _bounds: Floats | None = None
    _reference: Reference | None = None
    _genotypes: Genotypes | None = None
    _checks: Checks | None = None
    _study: tuple[Floats, ...] = ()

    def __post_init__(self) -> None:
        remember_samples(self.q, self.samples)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what the checks found, in place of the genotypes."""
        return vars(self) | {"_checks": self.checks, "_genotypes": None}

    def __repr__(self) -> str:
        return f"<Fit: {self.summary()}>"

    def _repr_html_(self) -> str:
        return summary_html(self.summary(), self.ancestry)

    def save(self, prefix: str | os.PathLike[str], *, labels: Labels | None = None) -> None:
        """Writes the files of `openadmix fit`, such as PREFIX.3.Q, as `Study.save` does."""
        Study({self.k: self}).save(prefix, labels=labels)

    def labelled(self, labels: Labels | None) -> Self:
        """The same fit, with these populations for its tables and figures."""
        if labels is None:
            return self
        return replace(self, labels=as_levels(labels, self.samples), origin={**self.origin, "labels": name_of(labels)})

    def summary(self) -> str:
        """The line that the command prints."""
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
        """The number of populations."""
        return int(self.q.shape[1])

    @property
    def ancestry(self) -> pl.DataFrame:
        """FID, IID and the proportions."""
        refuse_forks()
        return self.samples.select("FID", "IID").hstack(pl.from_numpy(self.q, list(self.populations), orient="row"))

    @property
    def intervals(self) -> pl.DataFrame | None:
        """FID, IID, `calls`, and for each population its proportion, `_se`, `_low` and `_high` (95%). None for "ml"."""
        if self._bounds is None:
            return None
        return self.samples.select("FID", "IID", "calls").hstack(
            intervals_table(self.q, self._bounds, self.populations)
        )

    @property
    def model(self) -> Model:
        """The allele frequencies, onto which `project` can place other samples."""
        texts = () if self.labels is None or self.k == 1 else descriptions(self.q, self.labels["population"])
        return Model(self.variants, self._frequencies, self.populations, self._reference, texts)

    @cached_property
    def checks(self) -> Checks:
        """The correlation of the `residuals`, and any `narrow_populations`, as those two functions give them."""
        if self._checks or self._genotypes is None:
            return self._checks or Checks(None, {})
        populations = None if self.labels is None else self.labels["population"]
        return Checks(
            residual_correlation(self, self._genotypes, populations), narrow_populations(self, self._genotypes)
        )

    @property
    def record(self) -> Record:
        """The figures, inputs and options that PREFIX.K.json holds."""
        options = dict(self.options)
        return {
            **self.scores,
            "populations": self.populations,
            "estimator": self.estimator,
            "uncorrected": self.uncorrected,
            "from_likelihoods": self.from_likelihoods,
            "objective": self.objective,
            "converged": self.converged,
            "sweeps": self.sweeps,
            "seconds": round(self.seconds, 3),
            "cv_folds": self.cv and self.cv.folds,
            "unconverged_folds": self.cv and self.cv.unconverged,
            "unconverged_replicates": self.bootstrap and self.bootstrap.unconverged,
            "block_snps": self.bootstrap and self.bootstrap.block_snps,
            "runs": [{name: value for name, value in run._asdict().items() if name != "q"} for run in self.runs],
            "samples": len(self.q),
            "variants": len(self.variants),
            "variants_used": int(self.variants["used"].sum()),
            "dataset": self.dataset,
            "markers": self.markers,
            **{name: self.origin[name] for name in ORIGIN_KEYS if name in self.origin},
            "seed": options.pop("seed"),
            "options": options,
        }

    @property
    def aic(self) -> float:
        """Akaike's information criterion, at the maximum. Lower is better."""
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with each call as one observation. Lower is better."""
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
        return _core.fst(runtime.workers(), self._frequencies if used.all() else self._frequencies[used])

    @property
    def _frequencies(self) -> Floats:
        if not len(self.p):
            raise InputError(
                f"The files of K = {self.k} hold no allele frequencies. Those are in the model's own study."
            )
        return self.p


class Study(Mapping[int, Fit]):
    """A `Fit` for each K, in increasing order, as `fit_range` and `load_study` return them.

    Examples
    --------
    >>> study = oa.fit_range("cohort.bed", range(2, 5), cv=True)
    >>> study.recommended_k
    3
    >>> study[3].q.shape
    (120, 3)
    """

    def __init__(self, fits: Mapping[int, Fit], prefix: str | None = None, left_out: Sequence[int] = ()) -> None:
        # Each knows the others' proportions, so that all figures of the study put its samples in one order.
        together = tuple(fit.q for fit in fits.values())
        self._fits = {k: replace(fit, _study=together) if len(fits) > 1 else fit for k, fit in fits.items()}
        self.prefix = prefix
        """Of the files that it was loaded from, if any."""
        self._left_out = left_out

    def __getitem__(self, k: int) -> Fit:
        return self._fits[k]

    def __iter__(self) -> Iterator[int]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        return f"<Study: K = {', '.join(map(str, self))}>"

    def _repr_html_(self) -> str:
        return summary_html(str(self.recommended or repr(self)[1:-1]), self.table)

    def save(self, prefix: str | os.PathLike[str], *, labels: Labels | None = None) -> None:
        """Writes the files that `openadmix fit` would, for `load_study`, `openadmix plot` and other programs.

        Parameters
        ----------
        prefix : str or path
            The files are PREFIX.3.Q and so on. Any of those names that exist are replaced.
        labels : path, dict, list or column, optional
            The samples' populations, in place of any that the fit was given.
        """
        save_study(self.labelled(labels), prefix)

    def labelled(self, labels: Labels | None) -> Study:
        """The same fits, with these populations for their tables and figures."""
        if labels is None:
            return self
        first = next(iter(self.values())).labelled(labels)
        fits = {
            k: replace(fit, labels=first.labels, origin={**fit.origin, "labels": name_of(labels)})
            for k, fit in self.items()
        }
        return Study(fits, self.prefix, self._left_out)

    @property
    def omission(self) -> str:
        """A sentence about any K under the same prefix that was not loaded."""
        ks = ", ".join(map(str, self._left_out))
        return ks and f"Left out K = {ks}, which came from other genotypes or filters than the latest fit."

    @property
    def table(self) -> pl.DataFrame:
        """For each K, the scores by which to choose among them."""
        refuse_forks()
        return scores_table(fit.scores for fit in self.values())

    @property
    def recommended(self) -> Recommendation | None:
        """None unless several values of K were cross-validated."""
        return recommend(comparable(fit.record for fit in self.values()))

    @property
    def recommended_k(self) -> int | None:
        """The smallest K that predicts hidden calls as well as any, or None without cross-validation."""
        recommended = self.recommended
        return recommended.k if recommended else None
