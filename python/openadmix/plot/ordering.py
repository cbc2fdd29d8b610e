"""Putting like beside like, by complete-linkage clustering."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage

from openadmix.arrays import Floats, Indices, spread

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


def linkage_order(points: NDArray[np.floating]) -> Indices:
    """At each fork of the tree, the branch that is lower on the points' main axis comes first."""
    if len(points) < 2:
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


def arrange(features: Floats, labels: pl.DataFrame | None) -> Arrangement:
    """Samples within populations, populations within superpopulations, and those. `labels` has one level or both."""
    if labels is None:
        return Arrangement(linkage_order(features), [Group("", 0, len(features))], [])
    table = pl.DataFrame({"fine": labels[:, 0], "coarse": labels[:, 1] if labels.width > 1 else None})
    table = table.with_columns(pl.col("fine").fill_null(UNLABELLED)).with_row_index()
    members = table.group_by("coarse", "fine", maintain_order=True).agg("index")
    rows = [indices.to_numpy().astype(np.int64) for indices in members["index"]]
    means = np.array([features[indices].mean(axis=0) for indices in rows])
    families = members.with_row_index("row").group_by("coarse", maintain_order=True).agg("row").rows()
    order, populations, superpopulations, position = [], [], [], 0
    for family in linkage_order(np.array([means[own].mean(axis=0) for _, own in families])):
        (name, own), first = families[family], position
        for group in np.array(own)[linkage_order(means[own])].tolist():
            order.append(rows[group][linkage_order(features[rows[group]])])
            populations.append(Group(members["fine"][group], position, position := position + len(rows[group])))
        if name is not None:
            superpopulations.append(Group(name, first, position))
    return Arrangement(np.concatenate(order), populations, superpopulations)
