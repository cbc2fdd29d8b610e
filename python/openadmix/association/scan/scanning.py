"""Testing every variant for association with each of some traits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import polars as pl

from openadmix import checks, runtime
from openadmix.arrays import Doubles, Flags, Indices
from openadmix.association.design import PackedDesign
from openadmix.association.kinship.markers import Markers, thinned
from openadmix.association.kinship.matrix import Kinship, require_definite
from openadmix.association.mixed import solvers
from openadmix.association.mixed.heritability import Heritability
from openadmix.association.mixed.null import NullModel
from openadmix.association.mixed.responses import Family, Quantity, Response, response_of
from openadmix.association.mixed.structure import Adjusting, Structure
from openadmix.association.mixed.tails import Tails, has_long_tails, normal_scores
from openadmix.association.scan import sex
from openadmix.association.scan.groups import groups_of
from openadmix.association.scan.passes import SharedDesign, SharedPasses
from openadmix.association.scan.result import LOG_COLUMN, Scan, TraitScan
from openadmix.association.scan.scores import Fitted, IterativeScan, Variants, exact_scores
from openadmix.association.scan.significance import Tests, tests_of
from openadmix.compute.cpu import CpuEngine
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes


@dataclass(eq=False, repr=False, kw_only=True)
class Scanning(Adjusting):
    """`scan` describes the fields."""

    family: Family = "auto"


class Cohort(NamedTuple):
    """With a row for each sample. A trait is NaN where it is missing, and nothing else is missing."""

    genotypes: Genotypes
    traits: Mapping[str, Doubles]
    covariates: Doubles
    kinships: Sequence[Kinship]
    groupings: Sequence[Kinship]


class _ScanJob(NamedTuple):
    """One null model, and the variants that are tested against it."""

    trait: str
    response: Response
    is_by_ranks: bool
    is_autosomal: bool


class _Done(NamedTuple):
    tests: Tests
    heritability: Heritability


def scan_cohort(cohort: Cohort, settings: Scanning) -> Scan:
    checks.one_of("family", settings.family, get_args(Family))
    for kinship in cohort.kinships:
        if kinship.dense is not None:
            require_definite(kinship)
    genome = _Genome(cohort, settings)
    by_samples: dict[bytes, dict[str, Doubles]] = {}
    for name, values in cohort.traits.items():
        by_samples.setdefault(np.isnan(values).tobytes(), {})[name] = values
    subsets = [_Subset(genome, traits) for traits in by_samples.values()]
    large = [(subset, job) for subset in subsets if not subset.is_exact for job in subset.jobs]
    finished = iter(genome.passes.each([partial(subset.iterate, job) for subset, job in large]))
    scans: dict[str, TraitScan] = {}
    for subset in subsets:
        scans |= subset.assembled(subset.solve_exactly() if subset.is_exact else [next(finished) for _ in subset.jobs])
    options = asdict(settings)
    provenance = {"inputs": [str(path) for path in cohort.genotypes.files], "seed": options.pop("random_state")}
    return Scan({name: scans[name] for name in cohort.traits}, genome.left_out, provenance | {"options": options})


class _Genome:
    """What all the traits share."""

    def __init__(self, cohort: Cohort, settings: Scanning) -> None:
        self.cohort, self.settings, genotypes = cohort, settings, cohort.genotypes
        self.is_autosomal: Flags = np.ones(genotypes.n_variants, bool)
        if not settings.all_chromosomes:
            self.is_autosomal = find_autosomes(genotypes)
        self.autosomes = genotypes.subset(variants=self.is_autosomal)
        self.markers = thinned(np.arange(self.autosomes.n_variants), settings.kinship_snps)
        self.passes = SharedPasses(PackedDesign(CpuEngine(self.autosomes.subset(variants=self.markers)), False))
        self.groups, self.left_out = groups_of(self.autosomes.variants)
        self.marker_groups: Indices | None = self.groups[self.markers]
        if cohort.kinships or settings.rank:
            self.groups, self.marker_groups = 0 * self.groups, None
            self.left_out = "Nothing was left out of the kinship, since it " + (
                "was given. A variant that is in it loses some power." if cohort.kinships else "is of low rank."
            )
        if not self.is_autosomal.all():
            self.left_out += " Variants on no autosome were tested with the whole kinship, and " + (
                "with sex as a covariate." if sex.sex_columns(genotypes).any() else "no sex was recorded to adjust for."
            )


class _Subset:
    """The traits that are known for the same samples."""

    def __init__(self, genome: _Genome, traits: Mapping[str, Doubles]) -> None:
        self._genome, cohort, first = genome, genome.cohort, next(iter(traits))
        self._rows = rows = np.flatnonzero(~np.isnan(traits[first]))
        self.is_exact = len(rows) <= solvers.EXACT_SAMPLES
        responses = {
            name: _naming(name, partial(response_of, values[rows], cohort.covariates[rows], genome.settings.family))
            for name, values in traits.items()
        }
        self._genotypes = cohort.genotypes.subset(rows)
        is_whole = len(rows) == cohort.genotypes.n_samples
        self._kinships, self._groupings = (
            [part if is_whole else part.take(rows) for part in parts] for parts in cohort[3:]
        )
        design = SharedDesign(genome.passes, rows)
        self._markers = Markers(design, genome.markers, genome.autosomes.n_variants)
        is_thinned = len(genome.markers) < genome.autosomes.n_variants
        tested = PackedDesign(CpuEngine(genome.autosomes.subset(rows)), True) if is_thinned else design
        self._variants = {True: Variants(tested, genome.groups, genome.marker_groups)}
        if not genome.is_autosomal.all():
            others = self._genotypes.subset(variants=~genome.is_autosomal)
            self._variants[False] = Variants(
                PackedDesign(CpuEngine(others), True), np.zeros(others.n_variants, np.int64), None
            )
        self._structure = Structure(
            genome.autosomes.subset(rows), genome.settings, self._kinships or [None], self._groupings, self._markers
        )
        self._structure = self._structure.prepared()
        components = self._structure.covariates()
        self.jobs = [
            job for name, own in responses.items() for job in self._jobs(name, own.with_covariates(components))
        ]

    def _jobs(self, name: str, response: Response) -> Iterator[_ScanJob]:
        """A skewed trait has one for its effects, and one for its p-values."""
        _naming(name, partial(response.linearised, np.zeros(response.n_samples)))
        for is_autosomal, variants in self._variants.items():
            if variants.design.scale.any():
                own = response if is_autosomal else response.with_covariates(sex.sex_columns(self._genotypes))
                # A trait that sex alone explains leaves nothing to test on the sex chromosomes.
                if not is_autosomal and _is_explained(own):
                    continue
                yield _ScanJob(name, own, False, is_autosomal)
                if isinstance(own, Quantity) and (scores := normal_scores(own)):
                    yield _ScanJob(name, scores, True, is_autosomal)

    def iterate(self, job: _ScanJob) -> _Done:
        structure, variants = self._structure.prepared(), self._variants[job.is_autosomal]
        null = structure.null(job.response)
        scores = IterativeScan(null, variants, self._genome.settings.random_state).scores()
        return _Done(
            tests_of(scores, variants.design, structure.dispersion(null), self._tails(job, null), _is_binary(job)),
            structure.heritability(null),
        )

    def solve_exactly(self) -> list[_Done]:
        fits, tails, heritabilities, done = [], [], [], {}
        with runtime.threaded_blas(len(self._rows)):
            for job in self.jobs:
                null = self._structure.null(job.response)
                fits.append(Fitted(null.space, null.values, self._structure.effects, null.ratios))
                tails.append((self._structure.dispersion(null), self._tails(job, null)))
                heritabilities.append(self._structure.heritability(null))
            for is_autosomal, variants in self._variants.items():
                own = [place for place, job in enumerate(self.jobs) if job.is_autosomal == is_autosomal]
                for place, scores in zip(
                    own, exact_scores([fits[place] for place in own], variants) if own else (), strict=True
                ):
                    tests = tests_of(scores, variants.design, *tails[place], _is_binary(self.jobs[place]))
                    done[place] = _Done(tests, heritabilities[place])
        return [done[place] for place in range(len(self.jobs))]

    def _tails(self, job: _ScanJob, null: NullModel) -> Tails | None:
        """Not for the job that gives only the effects of a skewed trait."""
        return Tails.of(null) if job.is_by_ranks or _is_binary(job) else None

    def _is_skewed_by_one_variant(self, pairs: Sequence[tuple[_ScanJob, _Done]]) -> bool:
        """Then the trait is normal but for a major gene, whose evidence the ranks would understate."""
        (job, done), variants = pairs[0], self._variants[True]
        if not any(other.is_by_ranks for other, _ in pairs) or not isinstance(job.response, Quantity):
            return False
        top = (rows := variants.not_rare())[[np.nan_to_num(done.tests.log_p[rows]).argmin()]]
        column = np.asarray(variants.design.columns(top, np.float64).T, np.float64)
        return not has_long_tails(job.response.with_covariates(column).residuals)

    def assembled(self, finished: Sequence[_Done]) -> dict[str, TraitScan]:
        genome, count = self._genome, self._genotypes.n_variants
        calls, frequencies = np.zeros((2, count))
        for is_autosomal, variants in self._variants.items():
            own, moments = genome.is_autosomal == is_autosomal, variants.design.moments
            calls[own] = moments.calls
            frequencies[own] = moments.mean / 2 if is_autosomal else sex.frequencies(variants.design.engine.genotypes)
        scans = {}
        for name in dict.fromkeys(job.trait for job in self.jobs):
            beta, se, log_p = np.full((3, count), np.nan)
            pairs = [(job, done) for job, done in zip(self.jobs, finished, strict=True) if job.trait == name]
            if pairs[0][0].is_autosomal and self._is_skewed_by_one_variant(pairs):
                pairs = [pair for pair in pairs if not pair[0].is_by_ranks]
            for job, done in pairs:
                own = genome.is_autosomal == job.is_autosomal
                log_p[own] = done.tests.log_p
                if not job.is_by_ranks:
                    beta[own], se[own] = done.tests.beta, done.tests.se
            if np.isnan(log_p).all():
                raise InputError(f"No variant varies among the samples of {name}, beyond what the covariates explain.")
            table = self._genotypes.variants.select(
                "chromosome",
                base_pair_location="position",
                effect_allele="a2",
                other_allele="a1",
                beta=beta,
                standard_error=se,
                effect_allele_frequency=np.where(calls > 0, frequencies, np.nan),
                p_value=np.exp(log_p),
                rsid="id",
                n=calls.astype(np.int64),
                **{LOG_COLUMN: np.abs(log_p) / np.log(10)},
            )
            job, done = [pair for pair in pairs if pair[0].is_autosomal][-1]
            table = table.with_columns(pl.col(pl.Float64).fill_nan(None))
            scans[name] = TraitScan(
                name, table, job.response.family, len(self._rows), done.heritability, job.is_by_ranks
            )
        return scans


def _is_binary(job: _ScanJob) -> bool:
    return job.response.family == "binomial"


def _is_explained(response: Response) -> bool:
    try:
        response.linearised(np.zeros(response.n_samples))
    except InputError:
        return True
    return False


def _naming[Result](trait: str, work: Callable[[], Result]) -> Result:
    try:
        return work()
    except InputError as error:
        raise InputError(f"{trait}: {error}") from None
