"""Close relatives, and a set of samples without any."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Flags, Indices
from openadmix.compute.relatives import DEGREES, related_pairs
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.sources import Source, open_genotypes


class Relatives(NamedTuple):
    pairs: pl.DataFrame
    """With KING's columns. KINSHIP is ¼ for siblings, and DEGREE is 0 for duplicates."""
    unrelated: Flags
    """A large set of samples among which there is no such pair."""


def find_relatives(
    genotypes: Source, *, all_chromosomes: bool = False, threads: int | None = None, quiet: bool = False
) -> Relatives:
    """Pairs to the third degree, by the KING-robust kinship, which population structure does not inflate."""
    with runtime.running(threads, quiet):
        genotypes = open_genotypes(genotypes)
        genotypes = genotypes if all_chromosomes else genotypes.subset(variants=find_autosomes(genotypes))
        if (untestable := genotypes.sample_counts[:, 1] == 0).any():
            runtime.note(f"No heterozygotes, so no relative can be found, for {genotypes.name_samples(untestable)}.")
        rows, kinship, counts = related_pairs(genotypes)
    ids = genotypes.samples.select("FID", "IID")
    first, second = (ids[rows[:, side]].select(pl.all().name.suffix(str(side + 1))) for side in (0, 1))
    pairs = first.hstack(second).with_columns(
        NSNP=counts[:, 4],
        HETHET=counts[:, 0] / counts[:, 4],
        IBS0=counts[:, 1] / counts[:, 4],
        KINSHIP=kinship,
        DEGREE=(kinship[:, None] <= np.array(DEGREES)).sum(axis=1),
    )
    return Relatives(pairs, unrelated_set(rows, genotypes.sample_counts.sum(axis=1)))


def unrelated_set(pairs: Indices, calls: Indices) -> Flags:
    """Keeps whoever has the fewest relatives left, or among equals the most calls, and drops those relatives."""
    relatives: dict[int, set[int]] = defaultdict(set)
    for first, second in pairs.tolist():
        relatives[first].add(second)
        relatives[second].add(first)
    kept, queue = np.ones(len(calls), bool), sorted((len(own), -calls[i], i) for i, own in relatives.items())
    while queue:
        for dropped in relatives.pop(heapq.heappop(queue)[2], set()):
            kept[dropped] = False
            for other in relatives.pop(dropped, set()) & relatives.keys():
                relatives[other].discard(dropped)
                heapq.heappush(queue, (len(relatives[other]), -calls[other], other))
    return kept
