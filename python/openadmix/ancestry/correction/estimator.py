"""The corrected estimator: from the maximum-likelihood fit to proportions without its bias, and their errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from openadmix import runtime
from openadmix.ancestry.correction import corners, support
from openadmix.ancestry.correction.blending import blended
from openadmix.ancestry.correction.coordinates import Coordinates
from openadmix.ancestry.correction.intervals import Errors
from openadmix.ancestry.correction.prior import fitted_prior
from openadmix.ancestry.correction.strays import likelier_labels
from openadmix.ancestry.starts import on_simplex
from openadmix.ancestry.views import View
from openadmix.arrays import Doubles, Flags, Floats, Indices, floats
from openadmix.compute.regression import Predictors
from openadmix.compute.steps import Point

# A population is left as maximum likelihood has it if it amounts to fewer whole samples than this, since its
# members cannot be left out in turn, or if its usual standard error is above this.
LEAST_MEMBERS, WORST_SE = 1.5, 0.3
# A sample with less than this share in the corrected populations says nothing of their corners.
LEAST_TRUSTED_SHARE = 0.5
# Another round is made, up to this many, if this share of the samples moved by this much and so many errors.
MAX_ROUNDS, MISPLACED_SHARE, FAR_MOVE, FAR_ERRORS = 4, 0.01, 0.1, 4.0
# With this share of its main proportion left, a sample's second round gave no smaller error in simulations.
KEPT_SHARE = 0.75
# A projection starts far from its answer, so its weights are taken again from its first result.
PROJECTION_ROUNDS = 2
# Without labels, a trace of admixture that noise hides moves a corner. This is its variance, as a share of the noise.
FACE_VARIANCE = 0.25


class Reference(NamedTuple):
    """What a corrected projection needs. It holds no one's genotypes."""

    predictors: Floats
    """For each variant, K frequencies that predict a new sample's calls without bias, and the pooled frequency."""
    corner_variances: Doubles
    """K × K: the variance that the error of each corner (rows) gives to each proportion there."""

    def of_variants(self, rows: Indices, swapped: Flags) -> Reference:
        """For some variants, of which some count the other allele."""
        return self._replace(predictors=np.where(swapped[:, None], 1 - self.predictors[rows], self.predictors[rows]))


class Correction(NamedTuple):
    q: Floats
    errors: Errors
    trusted: Flags
    """The populations that were corrected."""
    reference: Reference


def corrected(view: View, ml: Point) -> Correction:
    """The rows in `view.terms.fixed_q` are known, and keep their values."""
    runtime.status(f"K = {ml.q.shape[1]}: correcting the proportions")
    known = np.broadcast_to(view.terms.fixed_q, len(ml.q))
    if not known.any():
        return _rounds(view, ml)
    relabelled = likelier_labels(Coordinates.of(view, ml.q, fitted_prior(view, ml))[0], ml.q, known)
    if not (strays := (relabelled != ml.q).any(axis=1)).any():
        return _rounds(view, ml)
    runtime.note(
        f"The genotypes fit another label far better in {view.engine.genotypes.name_samples(strays)}. Such a sample "
        "keeps its label in the results, but is not used as a reference for the others. Check its label."
    )
    found = _rounds(replace(view, terms=replace(view.terms, fixed_q=known & ~strays)), Point(relabelled, ml.p))
    found.q[strays], found.errors.centres[strays], found.errors.se[strays] = ml.q[strays], ml.q[strays], 0
    return found


def _rounds(view: View, ml: Point) -> Correction:
    q = ml.q
    for _ in range(MAX_ROUNDS):
        correction = _round(view, ml, q)
        # A sample that was far out of place has misled the others, through the frequencies. One that keeps most of
        # its main population, or gains in it from many small losses, has not.
        is_kept = (q == q.max(axis=1, keepdims=True)) & (correction.q > KEPT_SHARE * q)
        moves, q = np.where(is_kept, 0, np.abs(correction.q - q)), correction.q
        if ((moves > FAR_MOVE) & (moves > FAR_ERRORS * correction.errors.se)).any(axis=1).mean() <= MISPLACED_SHARE:
            break
    if view.engine.genotypes.has_likelihoods and (free := ~np.broadcast_to(view.terms.fixed_q, len(q))).any():
        q[free] = blended(view.engine.genotypes, q[free], correction.errors.se[free], ml.q[free])
    return correction


def _round(view: View, ml: Point, q: Floats) -> Correction:
    """The four steps, from the proportions `q`."""
    (n, k), known = q.shape, np.broadcast_to(view.terms.fixed_q, len(q))
    raw, predictors = Coordinates.of(view, q, fitted_prior(view, Point(q, ml.p)))
    trusted = (np.square(q, dtype=np.float64).sum(axis=0) > LEAST_MEMBERS) & _is_precise(raw)
    trusted &= trusted.sum() > 1
    inner, share = _among(raw, ml.q, trusted)
    usable, among = share > LEAST_TRUSTED_SHARE, np.ix_(trusted, trusted)
    is_anchored = bool(trusted.all() and np.linalg.eigvalsh(q[known].T @ q[known])[0] > LEAST_MEMBERS)

    basis, scatter, alpha = np.eye(k), np.zeros(trusted.sum()), 1.0
    if is_anchored:
        basis = corners.from_references(raw.take(known), q[known])
    elif usable.sum() > trusted.sum() > 1:
        # Leaving a sample out draws it inwards, most of all in a small population. This undoes that, roughly.
        rough = corners.from_references(inner.take(usable), floats(q[:, trusted] / share[:, None])[usable])
        fine, scatter, alpha = corners.from_faces(inner.take(usable).in_basis(rough))
        basis[among] = rough @ fine
    placed, q = raw.in_basis(basis), ml.q.copy()
    if trusted.any():
        inner = inner.in_basis(basis[among]).widened(scatter)
        mixing = support.Mixing.learnt(inner.take(usable & ~known), alpha)
        q[:, trusted] = share[:, None] * support.proportions(inner, mixing)
    q = np.where(known[:, None], ml.q, on_simplex(q))

    anchors = known if is_anchored else np.ones(n, bool)
    corner_variances = _corner_variances(q[anchors], placed.take(anchors), is_anchored)
    predictors[:, :k] = predictors[:, :k] @ floats(np.linalg.inv(basis).T)
    se = np.where(known[:, None], 0, _standard_errors(placed, q, corner_variances))
    centres = np.where(known[:, None] | ~trusted | ~usable[:, None], q, placed.z)
    return Correction(q, Errors(floats(centres), floats(se)), trusted, Reference(predictors, corner_variances))


def projected(view: View, q: Floats, reference: Reference) -> Correction:
    """For samples that took no part in the `reference`. Each one's result owes nothing to the others."""
    for _ in range(PROJECTION_ROUNDS):
        placed = Coordinates.of(view, q, Predictors(reference.predictors, given=True))[0]
        q = on_simplex(support.proportions(placed, support.Mixing.even(q.shape[1])))
    se = _standard_errors(placed, q, reference.corner_variances)
    return Correction(q, Errors(floats(placed.z), floats(se)), np.ones(q.shape[1], bool), reference)


def _is_precise(coordinates: Coordinates) -> Flags:
    return np.asarray(np.median(coordinates.variances, axis=0) < WORST_SE**2)


def _among(coordinates: Coordinates, q: Floats, trusted: Flags) -> tuple[Coordinates, Doubles]:
    """The coordinates within the trusted populations, given the others' proportions, and the share that is left."""
    if trusted.all():
        return coordinates, np.ones(len(q))
    for column in np.flatnonzero(~trusted)[: len(trusted) - 1]:
        coordinates = coordinates.given(np.full(len(q), column), q[:, column].astype(np.float64))
    share = np.maximum(q[:, trusted].sum(axis=1, dtype=np.float64), 1e-5)
    covariance = coordinates.covariance[:, trusted][:, :, trusted] / floats(share**2)[:, None, None]
    return Coordinates(coordinates.z[:, trusted] / share[:, None], covariance), share


def _corner_variances(q: Floats, coordinates: Coordinates, is_anchored: bool) -> Doubles:
    """A corner is a mean over the samples near it, and so has their variance over their number."""
    weights = np.square(q, dtype=np.float64).T
    members = np.maximum(weights.sum(axis=1, keepdims=True), 1)
    usual = 1 / (weights @ (1 / coordinates.variances) / members + 1e-9)
    # References show how far real members of a population lie from its corner, beyond their noise.
    beyond = (
        weights @ (np.square(coordinates.z - q) - coordinates.variances) / members
        if is_anchored
        else FACE_VARIANCE * usual
    )
    return np.asarray(np.minimum(usual / members + np.maximum(beyond, 0), 1))


def _standard_errors(coordinates: Coordinates, q: Floats, corner_variances: Doubles) -> Doubles:
    return np.asarray(np.sqrt(coordinates.variances + np.square(q) @ corner_variances))
