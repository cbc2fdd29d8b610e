"""Close relatives, and a set of samples without any."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from openadmix import checks, runtime
from openadmix.arrays import Counts, Doubles, Flags
from openadmix.association.features import cohort_of
from openadmix.association.kinship.pedigree import unrelated_set
from openadmix.association.kinship.residual import adjusted_pairs
from openadmix.compute.relatives import DEGREES, related_pairs
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.sources import Source

Estimator = Literal["adjusted", "king"]

# Even among inbred lines, a pair with this kinship is a duplicate with some errors.
SURE_DUPLICATE = 0.48


class Relatives(NamedTuple):
    pairs: pl.DataFrame
    """With KING's columns. KINSHIP is ¼ for siblings, and DEGREE is 0 for duplicates."""
    unrelated: Flags
    """A large set of samples among which there is no such pair."""


def find_relatives(
    genotypes: Source,
    *,
    estimator: Estimator = "adjusted",
    all_chromosomes: bool = False,
    threads: int | None = None,
    quiet: bool = False,
) -> Relatives:
    """Finds pairs of relatives to the third degree (first cousins), and a large set of samples without any.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes.
    estimator : {"adjusted", "king"}
        "adjusted" compares each sample with what its own ancestry predicts, and holds under admixture and inbreeding.
        "king" is the KING-robust kinship, as plink2 computes it.
    all_chromosomes, threads, quiet
        As for `fit`.

    Returns
    -------
    pairs : DataFrame
        With KING's columns. KINSHIP is ¼ for siblings, and DEGREE is 0 for duplicates.
    unrelated : array of bool
        The samples to keep, so that no pair is left.

    Examples
    --------
    >>> pairs, unrelated = oa.find_relatives("cohort.bed")
    >>> len(pairs), int(unrelated.sum())
    (0, 120)
    """
    with runtime.running(threads, quiet):
        checks.one_of("estimator", estimator, get_args(Estimator))
        genotypes = cohort_of(genotypes)
        genotypes = genotypes if all_chromosomes else genotypes.subset(variants=find_autosomes(genotypes))
        if estimator == "king" and (untestable := genotypes.sample_counts[:, 1] == 0).any():
            runtime.note(f"No heterozygotes, so no relative can be found, for {genotypes.name_samples(untestable)}.")
        rows, kinship, counts = (related_pairs if estimator == "king" else adjusted_pairs)(genotypes)
    least_of_duplicates = DEGREES[0] if estimator == "king" else _least_of_duplicates(kinship, counts)
    ids = genotypes.samples.select("FID", "IID")
    first, second = (ids[rows[:, side]].select(pl.all().name.suffix(str(side + 1))) for side in (0, 1))
    pairs = first.hstack(second).with_columns(
        NSNP=counts[:, 4],
        HETHET=counts[:, 0] / counts[:, 4],
        IBS0=counts[:, 1] / counts[:, 4],
        KINSHIP=kinship,
        DEGREE=(kinship[:, None] <= np.array(DEGREES[1:])).sum(axis=1) + (kinship <= least_of_duplicates),
    )
    return Relatives(pairs, unrelated_set(rows, genotypes.sample_counts.sum(axis=1)))


def _least_of_duplicates(kinship: Doubles, counts: Counts) -> Doubles:
    """An inbred parent and its selfed child are nearly duplicates, so the bar rises with the pair's inbreeding."""
    both, opposite, first, second, _ = counts.T.astype(np.float64)
    variance = (first + second - 2 * both + 4 * opposite) / np.maximum(1 - 2 * kinship, 1e-3)
    inbreeding = (variance - first - second) / np.maximum(variance + first + second, 1)
    return np.asarray(np.interp(inbreeding, (0, 0.5), (DEGREES[0], SURE_DUPLICATE)))
