"""The groups of variants that are left out of the kinship in turn."""

from typing import NamedTuple

import numpy as np
import polars as pl

from openadmix.arrays import Indices
from openadmix.io.chromosomes import plain_names

# Each group costs a solve. This many are enough for the chromosomes of a dog or a chicken.
MOST_CHROMOSOMES = 40
# Of contigs, and of the stretches of one chromosome: few enough that linkage seldom crosses from one to the next.
GROUPS, STRETCHES = 20, 10
UNNAMED = ("0", ".", "UN", "NA")


class Groups(NamedTuple):
    labels: Indices
    """From 0 up, for each variant."""
    description: str
    """What is left out as a variant is tested."""


def groups_of(variants: pl.DataFrame) -> Groups:
    chromosomes = plain_names(variants["chromosome"])
    names, count = chromosomes.unique(maintain_order=True), len(variants)
    contig = chromosomes.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    if len(names) == 1:
        is_named = names[0] not in UNNAMED
        order = np.argsort(variants["position"].to_numpy(), stable=True) if is_named else np.arange(count)
        labels = _numbered(np.argsort(order) * (STRETCHES if is_named else GROUPS) // count)
        cause = "There is one chromosome" if is_named else "The chromosomes are not named"
        parts = "stretches of it" if is_named else "runs of variants in the order of the file"
        return Groups(labels, f"{cause}, so each of {labels.max() + 1} {parts} was left out of the kinship in turn.")
    if len(names) <= MOST_CHROMOSOMES:
        return Groups(contig, "Each variant's chromosome was left out of the kinship as it was tested.")
    sizes = np.bincount(contig)
    labels = _numbered((sizes.cumsum() - sizes // 2 - 1)[contig] * GROUPS // count)
    groups = f"{labels.max() + 1} groups"
    return Groups(
        labels, f"The {len(names):,} contigs were left out of the kinship in {groups}, each as it was tested."
    )


def _numbered(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]
