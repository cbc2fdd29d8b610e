"""Principal components of genotypes."""

import numpy as np
import polars as pl

from openadmix import checks, defaults, runtime
from openadmix.arrays import Doubles, floats
from openadmix.components import gaps
from openadmix.components.result import PCA, sample_table
from openadmix.components.spectrum import NEGLIGIBLE, leading_axes, noise_in, usual_signs
from openadmix.compute.blas import Reals
from openadmix.compute.cpu import CpuEngine
from openadmix.compute.moments import Moments
from openadmix.errors import InputError
from openadmix.io.chromosomes import find_autosomes
from openadmix.io.genotypes import Genotypes
from openadmix.io.labels import Labels, labelled
from openadmix.io.ploidy import lacks_heterozygotes
from openadmix.io.sources import Source, open_genotypes
from openadmix.io.variants_only import refuse_variants_only

# However clear a component is, a SNP that is called in few of the samples along it gets a smaller loading.
LEAST_DOUBT = 0.05


def pca(
    genotypes: Source,
    pcs: int = defaults.PCS,
    *,
    project: Source | None = None,
    labels: Labels | None = None,
    all_chromosomes: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
    quiet: bool = False,
) -> PCA:
    """Finds the main axes of genetic variation, and each sample's place on them.

    With complete diploid calls the result is that of `plink2 --pca`. A sample with missing calls is placed by the
    calls that it has, and so is not drawn towards the centre. Pseudo-haploid and low-depth samples weigh less.

    Parameters
    ----------
    genotypes : path, array or Genotypes
        Anything that `open_genotypes` takes. Prune linked SNPs first, or some axes will follow single regions.
    pcs : int
        How many principal components to find.
    project : path, array or Genotypes, optional
        Other samples to place on these axes without changing them, such as ancient ones.
    labels : path, dict, list or column, optional
        Each sample's population, for the figure.
    all_chromosomes : bool
        Count sex and mitochondrial chromosomes too.
    seed : int
        For the random start, which matters only to components that are mostly noise.
    threads, quiet
        As for `fit`.

    Returns
    -------
    PCA
        The scores, the loadings and each component's share of the variance. `pca_plot` draws it.

    Examples
    --------
    >>> axes = oa.pca("cohort.bed", 3)
    >>> axes.scores.columns
    ['FID', 'IID', 'PC1', 'PC2', 'PC3']
    """
    with runtime.running(threads, quiet):
        count, genotypes = checks.components(pcs), labelled(open_genotypes(genotypes), labels)
        refuse_variants_only(genotypes)
        genotypes = genotypes if all_chromosomes else genotypes.subset(variants=find_autosomes(genotypes))
        options = {"pcs": count, "all_chromosomes": all_chromosomes}
        result = _components(genotypes, count, seed, {**genotypes.provenance, "seed": seed, "options": options})
        return result if project is None else result.with_projected(project)


def _components(genotypes: Genotypes, count: int, seed: int, origin: dict[str, object]) -> PCA:
    engine, (n_samples, n_snps) = CpuEngine(genotypes), (genotypes.n_samples, genotypes.n_variants)
    moments = Moments.of(engine)
    if not moments.squares.any():
        raise InputError("No marker varies, so there are no principal components to be found.")
    variance = moments.mean * (1 - moments.mean / 2) * n_snps
    scale = np.sqrt(np.divide(1, variance, out=np.zeros(n_snps), where=moments.squares > 0))
    coding, calls = moments.coding(scale), np.maximum(genotypes.sample_counts.sum(axis=1), 1)
    squares = engine.product(np.square(coding), np.ones((n_snps, 1), np.float32), by_snp=False)[:, 0]
    trust = _trust(genotypes, squares * n_snps / calls)
    # With these weights every sample has the same noise, however few or poor its calls are.
    weights = np.sqrt(trust * n_snps / calls)
    spreads = weights / trust

    def multiply(rows: Reals) -> Reals:
        loadings = engine.product(coding, floats((rows * weights).T), by_snp=True)
        return np.asarray(engine.product(coding, loadings, by_snp=False).T * weights)

    values, vectors = leading_axes(multiply, (n_samples, n_snps), count, seed)
    real = values > NEGLIGIBLE * values[0]
    noise = noise_in(multiply, values[real], vectors[:, real], float(squares @ weights**2), n_snps, seed)
    total = n_samples * np.sum(moments.squares * scale**2 / np.maximum(moments.calls, 1))
    mean, loadings, shrinkage = moments.mean, np.zeros((n_snps, len(values))), np.ones(len(values))
    if (moments.calls == n_samples).all() and (trust == 1).all():
        loadings[:, real] = engine.product(coding, floats(vectors[:, real] / np.sqrt(values[real])), by_snp=True)
        shrinkage[real] = noise.shrinkage
    else:
        rough, doubts = vectors[:, real] * np.sqrt(values[real]) * spreads[:, None], 1 / noise.shrinkage - 1
        scores, own, mean = gaps.refined(engine, scale, rough, np.clip(doubts, LEAST_DOUBT, 1), trust)
        # A sample with few calls has a noisy score, which must not make a component of noise seem large.
        inflation = np.square(scores).sum(axis=0) / np.square(scores / spreads[:, None]).sum(axis=0)
        vectors[:, real], values[real], loadings[:, real] = _orthogonal(scores / inflation ** (noise.share / 2), own)
        lengths = np.linalg.norm(scores @ (own.T @ loadings[:, real]), axis=0)
        shrinkage[real] = noise.shrinkage * lengths / np.maximum(np.sqrt(values[real]), 1e-12)
    signs = usual_signs(vectors)
    variants = genotypes.variants.with_columns(mean=pl.Series(mean), scale=pl.Series(scale))
    samples = sample_table(genotypes, projected=False)
    return PCA(samples, vectors * signs, values, values / total, variants, floats(loadings * signs), shrinkage, origin)


def _trust(genotypes: Genotypes, variances: Doubles) -> Doubles:
    """The weight of each sample's calls. A few that are noisier than the rest would get components of their own.

    A pseudo-haploid call has twice the variance of another. With likelihoods it depends on the sample's depth.
    """
    if genotypes.has_likelihoods:
        trust = 1 / np.maximum(variances, np.median(variances[variances > 0]) / 2)
    else:
        trust = np.where(lacks_heterozygotes(genotypes), 0.5, 1.0)
    return np.asarray(trust / trust.max())


def _orthogonal(scores: Doubles, loadings: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The vectors, eigenvalues and loadings of the whole matrix that these stand for."""
    (left, left_factor), (right, right_factor) = np.linalg.qr(scores), np.linalg.qr(loadings)
    turn_left, singular, turn_right = np.linalg.svd(left_factor @ right_factor.T)
    return left @ turn_left, singular**2, right @ turn_right.T
