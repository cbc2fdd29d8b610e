"""Ancestry of new samples in the populations of an earlier fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from openadmix import runtime
from openadmix.ancestry.fitting import fit
from openadmix.ancestry.model import Model, load_model
from openadmix.ancestry.result import Fit
from openadmix.errors import InputError
from openadmix.io.alleles import match_variants
from openadmix.io.genotypes import Genotypes
from openadmix.io.sources import VARIANT_CALLS, FilePath, Source, open_genotypes

RECORDED = ("bootstrap", "ploidy", "haploid", "tol", "max_sweeps", "seed")
LEAST_CALLS = 50
# People of any population have two reference alleles at a third or more of common SNPs.
LEAST_REFERENCE_HOMOZYGOTES = 0.01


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
        match = match_variants(model.variants[used], genotypes.variants)
        shared = genotypes.subset(variants=match.cohort)
        _refuse_variants_only(shared)
        p = model.p[used[match.reference]]
        p[match.swapped] = 1 - p[match.swapped]
        result = fit(shared, p.shape[1], fixed_p=p, all_chromosomes=True, **options)
    return replace(result, populations=model.populations, options={name: result.options[name] for name in RECORDED})


def _refuse_variants_only(shared: Genotypes) -> None:
    if not any(path.name.lower().endswith((*VARIANT_CALLS, ".pgen")) for path in shared.files):
        return
    calls, reference_homozygotes = shared.sample_counts.sum(axis=1), shared.sample_counts[:, 2]
    lacking = (calls >= LEAST_CALLS) & (reference_homozygotes < LEAST_REFERENCE_HOMOZYGOTES * calls)
    if lacking.any():
        raise InputError(
            f"{shared.files[0]} lists only the sites that differ from the reference genome: 0/0 calls are lacking in "
            f"{shared.name_samples(lacking)}, which would bias the ancestry. Call every site of the model, "
            "for example with bcftools call without --variants-only."
        )
