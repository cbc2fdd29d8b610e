"""Cohorts with a known truth, by the model of Pritchard, Stephens and Donnelly."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix import checks, defaults, machine, runtime
from openadmix.arrays import Doubles, floats
from openadmix.compute.cpu import CpuEngine
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.formats.spool import chunks, spooling
from openadmix.io.genotypes import Genotypes, numbered
from openadmix.io.labels import as_labels
from openadmix.io.packing import open_rows
from openadmix.io.sources import FilePath, Source, open_calls

# These are the paper's.
LEAST_FREQUENCY = 0.005
WEAK_FST = 0.01
PANEL_MAF = 0.01
LEAST_FST = 1e-4


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated cohort with its true ancestry, as `simulate` returns it.

    Examples
    --------
    >>> truth = oa.simulate(100, 2000, k=3)
    >>> truth.q.shape, truth.p.shape
    ((100, 3), (2000, 3))
    """

    genotypes: Genotypes
    q: Doubles
    p: Doubles
    """Frequencies of the allele `a2`, as in a fit."""


def simulate(
    n_samples: int,
    n_variants: int,
    k: int,
    *,
    frequency: ArrayLike | None = None,
    fst: ArrayLike = defaults.FST,
    weak: bool = False,
    alpha: float = defaults.ALPHA,
    missing: float = 0.0,
    seed: int = defaults.SEED,
    scratch: FilePath | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> Simulation:
    """Simulates an admixed cohort whose true ancestry is known.

    The populations drift from one ancestor, as in the model of Balding and Nichols. SNPs are unlinked.

    Parameters
    ----------
    n_samples, n_variants, k : int
        The numbers of samples, SNPs and populations.
    frequency, fst : float or array
        The ancestor's allele frequency, by default uniform from 0.05 to 0.95, and each population's drift from it.
        Arrays as long as the variants are used as they are. From any others, such as those of `panel_parameters`,
        pairs are drawn at random.
    weak : bool
        Draw each variant's Fst from 0 to 0.01 instead.
    alpha : float
        Ancestry is Dirichlet(`alpha`). Near 0 most samples are unmixed, and above 1 most are deep mixtures.
    missing : float
        The share of calls that are missing.
    scratch : path, optional
        The folder for the nameless file that holds the genotypes.
    seed, threads, quiet
        As for `fit`.

    Returns
    -------
    Simulation
        The genotypes, and the true Q and P.

    Examples
    --------
    >>> truth = oa.simulate(200, 5000, k=3, fst=0.1)
    >>> oa.rmse(oa.fit(truth.genotypes, 3).q, truth.q) < 0.05
    True
    """
    checks.whole_number("The number of variants", n_variants, 1)
    k = checks.populations(k, checks.whole_number("The number of samples", n_samples, 1))
    checks.number("alpha", alpha, 1e-4, 1e6)
    checks.number("missing", missing, 0, 1)
    machine.require_memory((n_samples + n_variants) * (24 * k + 200), "This simulation", "Ask for a smaller one.")
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    drift = _per_variant(rng, n_variants, frequency, fst, weak)
    p, q = rng.beta(*drift, (n_variants, k)), rng.dirichlet(np.full(k, alpha), n_samples)
    by_sample = floats(q.T)
    with (
        runtime.running(threads, quiet),
        spooling(Path("simulation"), None if scratch is None else Path(scratch)) as spool,
    ):
        for rows in chunks(n_variants, 16 * n_samples):
            runtime.status(f"Simulating variant {rows.start + 1:,} of {n_variants:,}")
            h = floats(p[rows]) @ by_sample
            draws = rng.random(h.shape, np.float32)
            calls = (draws < h * h).astype(np.int8) + (draws < h * (2 - h))
            if missing:
                calls[rng.random(h.shape, np.float32) < missing] = -1
            spool.append(calls)
        return Simulation(numbered(open_rows(spool.path, n_variants, n_samples)), q, p)


def _per_variant(
    rng: np.random.Generator, n_variants: int, frequency: ArrayLike | None, fst: ArrayLike, weak: bool
) -> tuple[Doubles, Doubles]:
    """The two shapes of each variant's beta distribution."""
    given = [np.ravel(values).astype(np.float64) for values in (0.5 if frequency is None else frequency, fst)]
    lengths = {len(values) for values in given} - {1}
    if len(lengths) > 1 or 0 in lengths or not all(((values >= 0) & (values <= 1)).all() for values in given):
        raise InputError("frequency and fst must be from 0 to 1, and equally long if both are arrays.")
    pairs = np.column_stack(np.broadcast_arrays(*given))
    ancestral, drift = (pairs if len(pairs) == n_variants else rng.choice(pairs, n_variants)).T
    ancestral = rng.uniform(0.05, 0.95, n_variants) if frequency is None else ancestral
    ancestral = ancestral.clip(LEAST_FREQUENCY, 1 - LEAST_FREQUENCY)
    size = 1 / (rng.uniform(0, WEAK_FST, n_variants) if weak else drift).clip(1e-9, 0.999) - 1
    return (ancestral * size)[:, None], ((1 - ancestral) * size)[:, None]


def panel_parameters(genotypes: Source, labels: Iterable[object]) -> tuple[Doubles, Doubles]:
    """Measures real SNPs, so that `simulate` can make others like them.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        The real panel. Its autosomal SNPs with a minor allele frequency of at least 0.01 are used.
    labels : list or column
        Each sample's population, in order, or None to leave it out.

    Returns
    -------
    frequency, fst : array
        Each SNP's allele frequency, and Weir and Cockerham's Fst between the populations.

    Examples
    --------
    >>> frequency, fst = oa.panel_parameters("cohort.bed", 40 * ["north"] + 40 * ["middle"] + 40 * ["south"])
    >>> oa.simulate(50, 1000, 3, frequency=frequency, fst=fst).genotypes
    <Genotypes: 50 samples x 1,000 variants>
    """
    genotypes = open_calls(genotypes, "A panel to simulate from")
    groups = (as_labels(labels, genotypes.samples).rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    if groups.max() < 1:
        raise InputError("Fst needs at least two different labels.")
    engine = CpuEngine(genotypes.subset(variants=find_autosomes(genotypes)))
    counts = engine.counts(groups, int(groups.max()) + 1).astype(np.float64)
    sizes, copies = counts.sum(axis=2), counts @ [0, 1, 2]
    pooled = copies.sum(axis=1) / np.maximum(2 * sizes.sum(axis=1), 1)
    usable = (np.minimum(pooled, 1 - pooled) >= PANEL_MAF) & (sizes.min(axis=1) > 1)
    if not usable.any():
        raise InputError(f"No SNP has a MAF of {PANEL_MAF} or more and two or more calls in each population.")
    sizes, copies, p, r = sizes[usable], copies[usable], pooled[usable], sizes.shape[1]
    # The components of variance in equations 2 to 4 of Weir and Cockerham (1984).
    n = sizes.mean(axis=1)
    n_c = (r * n - (sizes**2).sum(axis=1) / (r * n)) / (r - 1)
    s2 = (sizes * (copies / (2 * sizes) - p[:, None]) ** 2).sum(axis=1) / ((r - 1) * n)
    h = counts[usable, :, 1].sum(axis=1) / (r * n)
    within = p * (1 - p) - (r - 1) / r * s2
    a = n / n_c * (s2 - (within - h / 4) / (n - 1))
    b = n / (n - 1) * (within - (2 * n - 1) / (4 * n) * h)
    return p, np.clip(a / (a + b + h / 2), LEAST_FST, 1)
