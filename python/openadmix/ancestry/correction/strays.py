"""Reference samples that carry the wrong label. One among a few would move its population's corner far."""

import numpy as np

from openadmix.ancestry.correction.coordinates import Coordinates
from openadmix.ancestry.starts import on_simplex
from openadmix.arrays import Flags, Floats

# The others of its label must outnumber it.
LEAST_REFERENCES = 3
# A stray lies this many times as far from its label's centre as noise, or the usual reference, does.
FAR = 4.0
WHOLLY = 0.99


def likelier_labels(coordinates: Coordinates, q: Floats, known: Flags) -> Floats:
    """Q, in which each reference that is far from its label's others, and nearer another label, belongs to that."""
    rows = np.flatnonzero(known & (q.max(axis=1) > WHOLLY))
    labels, own, sizes = np.unique(q[rows].argmax(axis=1), return_inverse=True, return_counts=True)
    if len(labels) < 2:
        return q
    z = coordinates.z[rows]
    centres = np.array([np.median(z[own == label], axis=0) for label in range(len(labels))])
    distances = np.column_stack([np.linalg.norm(z - centre, axis=1) for centre in centres])
    apart, nearest = distances[np.arange(len(rows)), own], distances.argmin(axis=1)
    usual = np.array([np.median(apart[own == label]) for label in range(len(labels))])[own]
    noise = np.sqrt(coordinates.variances[rows].sum(axis=1))
    is_stray = (nearest != own) & (sizes[own] >= LEAST_REFERENCES) & (apart > FAR * np.maximum(usual, noise))
    q = q.copy()
    q[rows[is_stray]] = on_simplex(np.eye(q.shape[1])[labels[nearest[is_stray]]])
    return q
