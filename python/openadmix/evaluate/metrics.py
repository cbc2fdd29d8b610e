"""How near one estimate of ancestry is to another, and to known labels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from openadmix.ancestry.matching import as_proportions, match_columns, padded, similarity
from openadmix.errors import InputError
from openadmix.forks import refuse_forks
from openadmix.io.labels import Labels, levels_of_rows
from openadmix.io.named_rows import samples_among


def rmse(q: ArrayLike, reference: ArrayLike) -> float:
    """The root-mean-square difference after matching columns. The one with fewer populations gets empty ones."""
    q, reference = padded(q, reference)
    return float(np.sqrt(np.mean((q[:, match_columns(q, reference)] - reference) ** 2)))


class Agreement(NamedTuple):
    ari: float
    nmi: float


def agreement(clusters: ArrayLike, labels: ArrayLike) -> Agreement:
    """The adjusted Rand index and the normalised mutual information of two partitions."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    return Agreement(
        float(adjusted_rand_score(labels, clusters)), float(normalized_mutual_info_score(labels, clusters))
    )


class Classification(NamedTuple):
    accuracy: float
    cross_entropy: float
    """Summed over samples, as in the paper."""


def softmax_scores(q: ArrayLike, labels: ArrayLike) -> Classification:
    """How well a softmax classifier (L2, C = 1) on Q tells the labels that it was trained on."""
    from sklearn.linear_model import LogisticRegression

    classes, truth = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("A classifier needs at least two different labels.")
    # For two classes scikit-learn fits one weight vector, which is the softmax at half the penalty.
    classifier = LogisticRegression(alpha=0.5 if len(classes) == 2 else 1.0, tol=1e-8, max_iter=5000)
    log_chances = classifier.fit(q, truth).predict_log_proba(q)
    return Classification(
        float(np.mean(log_chances.argmax(axis=1) == truth)), -float(log_chances[np.arange(len(truth)), truth].sum())
    )


def compare(
    estimates: Mapping[str, ArrayLike], labels: Labels | None = None, *, samples: pl.DataFrame | None = None
) -> pl.DataFrame:
    """A row for each named Q: how it agrees with the first, and with the labels where those are not None.

    ARI and NMI take each sample's largest proportion as its cluster. `columns` are those that match the first's.
    Labels that carry IDs are joined to `samples`, such as `fit.samples`, which names the rows of Q.
    """
    refuse_forks()
    matrices = {name: as_proportions(q) for name, q in estimates.items()}
    first = next(iter(matrices.values()))
    samples = samples_among(estimates.values()) if samples is None else samples
    names = None if labels is None else levels_of_rows(labels, len(first), samples)[:, 0]
    rows = []
    for name, q in matrices.items():
        order = match_columns(*padded(q, first))[: first.shape[1]]
        real = order < q.shape[1]
        row: dict[str, object] = {
            "name": name,
            "k": q.shape[1],
            "columns": ",".join(str(column + 1) if column < q.shape[1] else "-" for column in order),
            "similarity": float(similarity(first, q)[real, order[real]].mean()),
            "rmse": rmse(q, first),
            **agreement(q.argmax(axis=1), first.argmax(axis=1))._asdict(),
        }
        if names is not None:
            known, truth = q[np.asarray(names.is_not_null())], names.drop_nulls().to_numpy()
            row |= {f"label_{key}": value for key, value in agreement(known.argmax(axis=1), truth)._asdict().items()}
            row |= softmax_scores(known, truth)._asdict()
        rows.append(row)
    return pl.DataFrame(rows)
