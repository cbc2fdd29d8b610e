"""Ancestry of new samples in the populations of an earlier fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from openadmix import runtime
from openadmix.ancestry.fitting import fit
from openadmix.ancestry.model import Model, load_model
from openadmix.ancestry.result import Fit
from openadmix.io.alleles import shared_variants
from openadmix.io.sources import FilePath, Source, open_genotypes

RECORDED = ("bootstrap", "ploidy", "haploid", "tol", "max_sweeps", "seed")


def project(
    model: Fit | Model | FilePath,
    genotypes: Source,
    *,
    threads: int | None = None,
    quiet: bool = False,
    **options: Any,
) -> Fit:
    """Estimates Q with the model's P held. The result's variants are the cohort's that matched the model's.

    These options of `fit` apply: `bootstrap`, `ploidy`, `haploid`, `tol`, `max_sweeps`, `seed`, `checkpoint`,
    `resume`, `device`, `client` and `scratch`.
    """
    if unknown := sorted(set(options) - {*RECORDED, "checkpoint", "resume", "device", "client", "scratch"}):
        raise TypeError(f"project() got an unexpected keyword argument {unknown[0]!r}")
    with runtime.running(threads, quiet):
        model = model.model if isinstance(model, Fit) else model if isinstance(model, Model) else load_model(model)
        genotypes = open_genotypes(genotypes, scratch=options.get("scratch"))
        used = np.flatnonzero(model.variants["used"])
        shared, match = shared_variants(model.variants[used], genotypes)
        p = model.p[used[match.reference]]
        p[match.swapped] = 1 - p[match.swapped]
        result = fit(shared, p.shape[1], fixed_p=p, all_chromosomes=True, **options)
    return replace(result, populations=model.populations, options={name: result.options[name] for name in RECORDED})
