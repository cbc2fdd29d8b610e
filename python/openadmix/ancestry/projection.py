"""Ancestry of new samples in the populations of an earlier fit."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from openadmix import runtime
from openadmix.ancestry.fitting import fit
from openadmix.ancestry.model import Model, load_model
from openadmix.ancestry.precision import rough_errors
from openadmix.ancestry.result import Fit
from openadmix.compute.steps import Point
from openadmix.errors import InputError
from openadmix.io.alleles import shared_variants
from openadmix.io.sources import FilePath, Source, open_genotypes

RECORDED = ("estimator", "bootstrap", "ploidy", "haploid", "tol", "max_sweeps", "seed")
# With a standard error above this, even an estimate of 0 or 1 has every proportion within its 95% interval.
MEANINGLESS_SE = 0.5


def project(
    model: Fit | Model | FilePath,
    genotypes: Source,
    *,
    threads: int | None = None,
    quiet: bool = False,
    **options: Any,
) -> Fit:
    """Estimates new samples' ancestry in the populations of an earlier fit, which stay as they are.

    Variants are matched by ID or position, allowing for swapped alleles and for the other strand.

    Parameters
    ----------
    model : Fit, Model or path
        The earlier fit, or its PREFIX.K.model file.
    genotypes : path, array or Genotypes
        The new samples.
    threads, quiet
        As for `fit`.
    **options
        These of `fit`: `estimator`, `bootstrap`, `ploidy`, `haploid`, `tol`, `max_sweeps`, `seed`, `checkpoint`,
        `resume`, `device`, `client` and `scratch`.

    Returns
    -------
    Fit
        Its `variants` are those that matched the model's.

    Examples
    --------
    >>> oa.project(oa.fit("cohort.bed", 3), "new.vcf.gz").q.shape
    (6, 3)
    """
    if unknown := sorted(set(options) - {*RECORDED, "checkpoint", "resume", "device", "client", "scratch", "labels"}):
        raise TypeError(f"project() got an unexpected keyword argument {unknown[0]!r}")
    with runtime.running(threads, quiet):
        name = os.fspath(model) if isinstance(model, str | os.PathLike) else "a model in memory"
        model = model.model if isinstance(model, Fit) else model if isinstance(model, Model) else load_model(model)
        genotypes = open_genotypes(genotypes, scratch=options.get("scratch"))
        used = np.flatnonzero(model.variants["used"])
        shared, match = shared_variants(model.variants[used], genotypes)
        # In the model's order, linked variants lie together however the cohort's file is sorted.
        order = np.argsort(match.reference, stable=True)
        shared, rows, swapped = shared.subset(variants=order), used[match.reference[order]], match.swapped[order]
        p = model.p[rows]
        p[swapped] = 1 - p[swapped]
        reference = model.reference and model.reference.of_variants(rows, swapped)
        if not reference and options.get("estimator", "corrected") == "corrected":
            runtime.note(
                "The model holds only maximum-likelihood frequencies, so the projection is not corrected and has no "
                "intervals. With few reference samples that draws everyone towards an even mixture. Fit them again."
            )
        matched = Model(shared.variants, p, model.populations, reference)
        result = fit(shared, p.shape[1], fixed_p=matched, all_chromosomes=True, **options)
    if (
        result.k > 1
        and rough_errors(Point(result.q, p), 2.0 * result.samples["calls"].to_numpy()).min() > MEANINGLESS_SE
    ):
        raise InputError(
            f"The {len(p):,} variants that the genotypes share with the model say almost nothing of any sample's "
            "ancestry. Give genotypes that cover more of the model's variants."
        )
    options = {option: result.options[option] for option in RECORDED}
    return replace(result, options=options, origin={"model": name, **result.origin}, _genotypes=None)
