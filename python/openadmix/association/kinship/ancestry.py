"""Each sample's expected genotypes, from principal components of samples that are not related to each other."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from openadmix import _core, runtime
from openadmix.arrays import Doubles, Flags, Floats, Indices, floats, spread
from openadmix.association.design import PackedDesign
from openadmix.association.kinship.markers import Markers, Weighted
from openadmix.association.kinship.pedigree import unrelated_set
from openadmix.compute.blas import times
from openadmix.compute.eigen import leading
from openadmix.compute.relatives import DEGREES

# Enough to show a population that is a five-hundredth of the cohort. Smaller ones are told by their heterozygosity.
TRAINING_SAMPLES, TRAINING_SNPS = 2000, 30_000
MOST_COMPONENTS, ROUNDS = 44, 6
# Eigenvalues, beside the variance of one sample. A sibship of seven stays below the first. A group of four or more with
# less than the second shares too little to pass for cousins.
BROAD, FAINT = 4.0, 1.3
# Noise ends 1.25 interquartile ranges above the median eigenvalue, and somewhat later with linkage.
NOISE_EDGE = 2.0
SPECTRUM_SAMPLES = 500
# KING's kinship of F1 hybrids is about half the Fst of their parents' populations, so this is beyond them.
SURE_KINSHIP = 0.2
# Beside what their heterozygosity predicts, the distance of two unrelated samples of one population lies within these.
NEAREST, FARTHEST = 0.93, 1.12
# Less inbreeding than this, as a ratio of variance to heterozygosity, may be only the mark of small populations.
LEAST_INBREEDING = 1.15
# Where the correlations of all pairs scatter by more than this beyond chance, structure is too fine for components.
MOST_SCATTER = 0.025
LEAST_UNRELATED = 5


class Yardstick(NamedTuple):
    """Tells a family from a population that the components miss, by how far apart a correlated pair is.

    Two who are unrelated are as far apart as they are heterozygous, and relatives are nearer. Inbred relatives may be
    farther, but so may neighbours where structure is fine.
    """

    inbreeding: float
    """The usual variance within a population, over the heterozygosity. It is (1 + F) / (1 − F)."""
    is_structure_fine: bool

    def is_family(self, distances: Doubles, heterozygosities: Doubles) -> Flags:
        """`heterozygosities` is pairs × 2."""
        if self.is_structure_fine:
            return np.asarray(distances < NEAREST * 2 * heterozygosities.min(axis=1))
        expected = self.inbreeding * heterozygosities.sum(axis=1)
        return np.asarray((distances < NEAREST * expected) | (distances > FARTHEST * expected))


class Ancestry(NamedTuple):
    """The expected genotypes, less each SNP's mean, are `scores @ loadings`."""

    scores: Doubles
    """Samples × terms, the first of which is constant."""
    loadings: Floats
    """Terms × SNPs."""
    is_training: Flags
    inverse_gram: Doubles
    """Of the training samples' scores."""
    yardstick: Yardstick

    @classmethod
    def of(cls, design: PackedDesign) -> Self | None:
        """`design` is centred and not scaled. With too few unrelated samples there are no frequencies to be had."""
        genotypes = design.engine.genotypes
        calls = genotypes.sample_counts.sum(axis=1)
        eligible = np.flatnonzero(calls >= np.median(calls) / 2)
        rows = eligible[spread(len(eligible), TRAINING_SAMPLES)]
        common = np.argsort(design.moments.squares, stable=True, descending=True)[
            : max(TRAINING_SNPS, design.n_features // 2)
        ]
        view = genotypes.subset(rows, np.sort(common)[spread(len(common), TRAINING_SNPS)])
        if not (own := PackedDesign(design.engine.on(view), False)).scale.any():
            return None
        covariance = _covariance(own)
        suspects, yardstick = _suspects(covariance, own)
        kept = unrelated_set(suspects, calls[rows])
        if kept.sum() < LEAST_UNRELATED:
            return None
        centred = _centred(covariance[np.ix_(kept, kept)])
        vectors, values, floor = _Components.of(centred, _bulk(centred)[0])
        is_training = np.zeros(design.n_samples, bool)
        is_training[rows[kept]] = True
        terms = np.vstack([np.ones(kept.sum()), vectors * np.sqrt(kept.sum())])
        inverse_gram = np.linalg.pinv(terms @ terms.T)
        # A missing call counts as the mean, so each sum is divided by the share of calls that it has.
        rates = np.maximum(calls, 1) / design.n_features
        on_samples = np.zeros((len(terms), design.n_samples))
        on_samples[:, is_training] = inverse_gram @ terms / rates[is_training]
        loadings = floats(design.slopes(on_samples))
        return cls(
            _scores(design, loadings, terms, is_training, rates, floor / values),
            loadings,
            is_training,
            inverse_gram,
            yardstick,
        )


def _scores(
    design: PackedDesign, loadings: Floats, terms: Doubles, is_training: Flags, rates: Doubles, noise: Doubles
) -> Doubles:
    """By least squares on the loadings, less the part of their squares that is `noise`, which would shrink scores."""
    gram = times(loadings, loadings.T).astype(np.float64)
    products = (
        design.combine(loadings[1:]).T / rates[:, None] - gram[0, 1:] if len(noise) else np.zeros((len(rates), 0))
    )
    scores = np.column_stack([np.ones(len(rates)), products @ np.linalg.pinv(gram[1:, 1:]) / (1 - noise)])
    scores[is_training] = terms.T
    return scores


def _covariance(design: PackedDesign) -> Floats:
    """For each call that a pair shares."""
    markers = Markers(design, np.arange(design.n_features), design.n_features)
    with runtime.threaded_blas(design.n_samples):
        products = Weighted(markers, design.scale).products(np.float32)
    return floats(products / np.maximum(_core.shared_calls(runtime.workers(), design.engine.genotypes.packed), 1))


def _heterozygosity(design: PackedDesign) -> Doubles:
    counts = design.engine.genotypes.sample_counts
    return np.asarray(counts[:, 1] / np.maximum(counts.sum(axis=1), 1))


def _centred(matrix: Floats) -> Floats:
    means = matrix.mean(axis=0)
    return floats(matrix - means - means[:, None] + means.mean())


def _bulk(covariance: Floats) -> tuple[float, float]:
    """The median eigenvalue and the edge of the noise, from some samples' spectrum. The edge grows as their root."""
    rows = spread(len(covariance), SPECTRUM_SAMPLES)
    low, middle, high = np.percentile(eigh(covariance[np.ix_(rows, rows)], eigvals_only=True)[1:], [25, 50, 75])
    return float(middle), float(middle + NOISE_EDGE * (high - low) * np.sqrt(len(covariance) / len(rows)))


class _Components(NamedTuple):
    vectors: Doubles
    values: Doubles
    floor: float
    """The mean of the other eigenvalues."""

    @classmethod
    def of(cls, centred: Floats, middle: float) -> Self:
        """Those that stand clear of the noise, whose median eigenvalue is given.

        An inbred sample varies more than the rest, and would be a component by itself. So all get the same variance.
        """
        size, level = len(centred), centred.copy()
        values, vectors, _ = leading(lambda rows: times(rows, centred), size, 1, 0, ROUNDS // 2)
        own = centred.diagonal() - ((values - middle) * (values > BROAD * middle)) @ vectors**2
        level[np.diag_indices(size)] -= own - np.median(own)
        (middle, edge), most = _bulk(level), min(MOST_COMPONENTS, size // 3)
        values, vectors, _ = leading(lambda rows: times(rows, level), size, MOST_COMPONENTS, 0, ROUNDS)
        count = min(int((values > max(FAINT * middle, edge)).sum()), most)
        floor = float(np.trace(level) - values[:count].sum()) / max(size - 1 - count, 1)
        return cls(vectors[:count], values[:count], floor)

    def taken_from(self, centred: Floats, least: float) -> Floats:
        """What is left when those above `least` are lowered to the floor."""
        vectors, values = floats(self.vectors[self.values > least]), self.values[self.values > least]
        return floats(centred - times(floats(vectors.T * (values - self.floor)), vectors))


def _suspects(covariance: Floats, design: PackedDesign) -> tuple[Indices, Yardstick]:
    """The pairs that may be relatives, and so must not both shape the components."""
    heterozygosity, centred = _heterozygosity(design), _centred(covariance)
    # Structure and relatives move few eigenvalues, so the median one is the variance within a population.
    noise = _bulk(centred)[0]
    components = _Components.of(centred, noise)
    rest = components.taken_from(centred, BROAD * noise)
    inbreeding = noise / max(float(np.median(heterozygosity)), 1e-3 * noise, 1e-30)
    is_fine = _is_scattered(_correlation(components.taken_from(centred, 0)), design)
    yardstick = Yardstick(inbreeding if inbreeding > LEAST_INBREEDING else 1.0, is_fine)
    # Small families stay in what the broad components leave.
    pairs = np.argwhere(np.triu(_correlation(rest) > 1.5 * DEGREES[-1], 1))
    small = pairs[yardstick.is_family(_distances(rest, pairs), heterozygosity[pairs])]
    # A large one is a broad component itself. KING finds it, once hybrids are denied their extra heterozygotes.
    capped, own = floats(np.clip(heterozygosity, 1e-9, np.median(heterozygosity) + 1e-9)), covariance.diagonal()
    king = 0.5 - (own + own[:, None] - 2 * covariance) / (4 * np.minimum(capped, capped[:, None]))
    large = (king > SURE_KINSHIP) | (king > DEGREES[-2]) & (_correlation(covariance) > 2 * DEGREES[-2])
    return np.vstack([small, np.argwhere(np.triu(large, 1))]), yardstick


def _is_scattered(correlations: Floats, design: PackedDesign) -> bool:
    """The standard deviation is taken from the middle two thirds, which relatives do not reach."""
    rows = spread(len(correlations), SPECTRUM_SAMPLES)
    low, high = np.percentile(correlations[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)], [16, 84])
    shared = (design.moments.calls.mean() / design.n_samples) ** 2
    return bool(((high - low) / 2) ** 2 - 1 / (independent_snps(design) * shared) > MOST_SCATTER**2)


def independent_snps(design: PackedDesign) -> float:
    """How many SNPs of equal variance would give a correlation as precisely, if none were linked."""
    squares = design.moments.squares
    return float(squares.sum() ** 2 / (squares @ squares))


def _correlation(covariance: Floats) -> Floats:
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    return floats(covariance / spreads / spreads[:, None])


def _distances(covariance: Floats, pairs: Indices) -> Doubles:
    return np.asarray(covariance.diagonal()[pairs].sum(axis=1) - 2 * covariance[*pairs.T], np.float64)
