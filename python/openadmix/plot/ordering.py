"""The order of a figure's samples: as it is asked for, and otherwise like beside like, by complete linkage."""

from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage

from openadmix.arrays import Doubles, Floats, Indices, spread

# A larger group is clustered through this many of its members, and each of the rest joins its nearest.
ANCHORS = 600
ROWS_AT_ONCE = 4096
UNLABELLED = "unlabelled"


class Group(NamedTuple):
    name: str
    start: int
    stop: int


class Arrangement(NamedTuple):
    order: Indices
    populations: list[Group]
    """Spans of `order`. Without labels there is one, with no name."""
    superpopulations: list[Group]


class Ranks(NamedTuple):
    """For each sample, numbers by which its population and it are sorted. NaN comes last."""

    of_populations: Doubles
    of_samples: Doubles


class _Members(NamedTuple):
    family: str | None
    name: str
    rows: Indices


def linkage_order(points: NDArray[np.floating]) -> Indices:
    """At each fork of the tree, the branch that is lower on the points' main axis comes first."""
    if len(points) < 2 or (points == points[0]).all():
        return np.arange(len(points))
    anchors = points[spread(len(points), ANCHORS)].astype(np.float64)
    centred = anchors - anchors.mean(axis=0)
    axis = np.linalg.svd(centred, full_matrices=False)[2][0]
    axis *= -np.sign(axis[np.abs(axis).argmax()])
    branches = [([leaf], height) for leaf, height in enumerate(centred @ axis)]
    for fork in linkage(anchors, "complete")[:, :2].astype(int):
        (first, low), (second, high) = sorted((branches[i] for i in fork), key=lambda pair: pair[1] / len(pair[0]))
        branches.append((first + second, low + high))
    leaves = np.array(branches[-1][0])
    if len(anchors) == len(points):
        return leaves
    ordered = anchors[leaves].astype(np.float32)
    halves = np.square(ordered).sum(axis=1) / 2
    chunks = (points[start : start + ROWS_AT_ONCE] for start in range(0, len(points), ROWS_AT_ONCE))
    return np.argsort(np.concatenate([(chunk @ ordered.T - halves).argmax(axis=1) for chunk in chunks]), kind="stable")


def arrange(features: Floats, labels: pl.DataFrame | None, ranks: Ranks | None = None) -> Arrangement:
    """Samples within populations, populations within superpopulations, and those. `labels` has one level or both.

    Whatever the `ranks` leave open goes by likeness.
    """
    groups = [_Members(None, "", np.arange(len(features)))] if labels is None else _by_likeness(features, labels)
    groups = [group._replace(rows=group.rows[linkage_order(features[group.rows])]) for group in groups]
    if ranks:
        groups.sort(key=lambda group: _mean(ranks.of_populations[group.rows]))
        groups = [own._replace(rows=own.rows[np.argsort(ranks.of_samples[own.rows], stable=True)]) for own in groups]
    stops = list(accumulate(len(group.rows) for group in groups))
    populations = [Group(own.name, stop - len(own.rows), stop) for own, stop in zip(groups, stops, strict=True)]
    superpopulations = []
    for family, run in groupby(zip(groups, populations, strict=True), lambda pair: pair[0].family):
        spans = [span for _, span in run]
        superpopulations += [] if family is None else [Group(family, spans[0].start, spans[-1].stop)]
    return Arrangement(np.concatenate([group.rows for group in groups]), populations, superpopulations)


def _by_likeness(features: Floats, labels: pl.DataFrame) -> list[_Members]:
    table = pl.DataFrame({"fine": labels[:, 0], "coarse": labels[:, 1] if labels.width > 1 else None})
    table = table.with_columns(pl.col("fine").fill_null(UNLABELLED)).with_row_index()
    members = table.group_by("coarse", "fine", maintain_order=True).agg("index")
    groups = [_Members(family, name, np.array(rows, np.int64)) for family, name, rows in members.rows()]
    means = np.array([features[group.rows].mean(axis=0) for group in groups])
    families = members.with_row_index("row").group_by("coarse", maintain_order=True).agg("row")["row"].to_list()
    order = linkage_order(np.array([means[own].mean(axis=0) for own in families]))
    return [groups[families[family][place]] for family in order for place in linkage_order(means[families[family]])]


def _mean(ranks: Doubles) -> float:
    known = ranks[np.isfinite(ranks)]
    return float(known.mean()) if len(known) else np.inf
