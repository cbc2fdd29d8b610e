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
    """The root-mean-square difference between two sets of proportions, once their columns are matched.

    Parameters
    ----------
    q, reference : array
        Samples × K proportions. The one with fewer populations gets empty ones.

    Returns
    -------
    float

    Examples
    --------
    >>> round(oa.rmse([[0.9, 0.1], [0.1, 0.9]], [[0, 1], [1, 0]]), 3)
    0.1
    """
    q, reference = padded(q, reference)
    return float(np.sqrt(np.mean((q[:, match_columns(q, reference)] - reference) ** 2)))


class Agreement(NamedTuple):
    ari: float
    nmi: float


def agreement(clusters: ArrayLike, labels: ArrayLike) -> Agreement:
    """Measures how well two groupings of the samples agree, whatever their groups are called.

    Parameters
    ----------
    clusters, labels : array
        Each sample's group in one grouping and in the other.

    Returns
    -------
    ari, nmi : float
        The adjusted Rand index and the normalised mutual information. Both are 1 if the groupings are the same.

    Examples
    --------
    >>> oa.agreement([0, 0, 1, 1], ["south", "south", "north", "north"])
    Agreement(ari=1.0, nmi=1.0)
    """
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    return Agreement(
        float(adjusted_rand_score(labels, clusters)), float(normalized_mutual_info_score(labels, clusters))
    )


class Classification(NamedTuple):
    accuracy: float
    cross_entropy: float
    """Summed over samples, as in the paper."""


def softmax_scores(q: ArrayLike, labels: ArrayLike) -> Classification:
    """Measures how well the samples' labels can be told from their proportions, as in Ko et al. (2023).

    A softmax classifier (L2, C = 1) is trained on the proportions, and scored on the same samples.

    Parameters
    ----------
    q : array
        Samples × K proportions.
    labels : array
        Each sample's population.

    Returns
    -------
    accuracy : float
        The share of samples that it labels rightly.
    cross_entropy : float
        Summed over the samples. Lower is better.

    Examples
    --------
    >>> oa.softmax_scores([[1, 0], [0.9, 0.1], [0.1, 0.9], [0, 1]], ["a", "a", "b", "b"]).accuracy
    1.0
    """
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
    """Compares several estimates of the same samples' ancestry with the first, and with known labels.

    Parameters
    ----------
    estimates : dict
        A name for each samples × K array of proportions.
    labels : path, dict, list or column, optional
        Each sample's population, or None where it is unknown.
    samples : DataFrame, optional
        The rows' FID and IID, such as `fit.samples`. It is needed to join labels that carry IDs.

    Returns
    -------
    DataFrame
        A row for each estimate, with the `columns` that match the first's, their `similarity` and the `rmse`. Its `ari`
        and `nmi` are those of `agreement`, with each sample put in its largest population.

    Examples
    --------
    >>> truth = oa.simulate(100, 2000, 3)
    >>> len(oa.compare({"truth": truth.q, "estimate": oa.fit(truth.genotypes, 3).q}))
    2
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
