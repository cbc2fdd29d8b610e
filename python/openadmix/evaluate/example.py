"""A small made-up study, on which the manual's examples run."""

import gzip
import os
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from openadmix import runtime
from openadmix.arrays import Doubles
from openadmix.io.formats.bed_writing import PLINK_SUFFIXES, is_written, write_plink
from openadmix.io.genotypes import Genotypes, from_array, sample_frame
from openadmix.io.results import ResultSet

SITES = {"north": 58.0, "middle": 52.0, "south": 45.0}
SITE_SAMPLES, NEW_SAMPLES, SNPS, CHROMOSOMES = 40, 6, 3000, 10
FST, MIXED_SHARE, MISSING, DEPTH, READ_ERROR = 0.1, 0.25, 0.02, 2.0, 0.01


def write_example(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Writes a small simulated study to try things on. Every example in the manual uses it.

    It has 120 samples from the sites north, middle and south, of which a quarter are admixed, at 3,000 SNPs.

    - cohort.bed (with .bim and .fam) and cohort.vcf.gz hold their genotypes, and new.vcf.gz those of six others.
    - reads.beagle.gz holds the same samples as genotype likelihoods at a depth of 2, and bams.txt their names.
    - labels.tsv gives each sample's site, and sites.tsv its latitude too. known.tsv labels only 45 unadmixed ones.
    - traits.tsv has `height`, on which snp1500 has a large effect, `disease`, `age`, and a `time` to an `event`.

    Parameters
    ----------
    folder : str or path
        Where to write. A file of one of these names is replaced only if it has the same contents or is openadmix's.

    Returns
    -------
    list of pathlib.Path
        The files.

    Examples
    --------
    >>> len(oa.write_example())
    11
    """
    rng, count = np.random.default_rng(1), SITE_SAMPLES * len(SITES)
    sites = np.r_[np.repeat(np.arange(len(SITES)), SITE_SAMPLES), np.arange(NEW_SAMPLES) % len(SITES)]
    q, p = _proportions(sites, rng), _frequencies(rng)
    copies = np.asarray(rng.binomial(2, q @ p.T))
    everyone = _named(from_array(np.where(rng.random(copies.shape) < MISSING, -1, copies)))
    cohort, new = everyone.subset(slice(count)), everyone.subset(slice(count, None))
    labels = cohort.samples.select("IID", population=np.array(list(SITES))[sites[:count]])
    tables = {
        "labels.tsv": labels,
        "sites.tsv": labels.with_columns(
            latitude=pl.Series(np.take([*SITES.values()], sites[:count]) + rng.normal(size=count)).round(2)
        ),
        "known.tsv": labels.filter(np.arange(count) % SITE_SAMPLES < 15),
        "traits.tsv": labels.select("IID", **_traits(copies[:count], q[:count], rng)),
    }
    texts = {name: table.write_csv(separator="\t").encode() for name, table in tables.items()}
    texts["bams.txt"] = "".join(f"bams/{name}.bam\n" for name in labels["IID"]).encode()
    packed = {
        "cohort.vcf.gz": _vcf(cohort),
        "new.vcf.gz": _vcf(new),
        "reads.beagle.gz": _beagle(cohort, copies[:count], rng),
    }
    texts |= {name: gzip.compress(text.encode(), 1, mtime=0) for name, text in packed.items()}
    paths = []
    with runtime.running(quiet=True):
        # Nothing in these files says who wrote them, but one that is just what would be written is safe to replace.
        sets = {
            name: ResultSet(Path(folder, name), [""], guarded=not _holds(Path(folder, name), text))
            for name, text in texts.items()
        }
        prefix = os.fspath(Path(folder, "cohort"))
        plink = ResultSet(prefix, PLINK_SUFFIXES, guarded=not is_written(prefix, cohort))
        for results in (plink, *sets.values()):
            results.check()
        with plink:
            write_plink(plink, "", cohort)
        for name, results in sets.items():
            with results, results.open("") as file:
                file.write(texts[name])
            paths += results.written
    return [*plink.written, *paths]


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _proportions(sites: NDArray[np.int64], rng: np.random.Generator) -> Doubles:
    """The last of each site's samples have some ancestry from a neighbouring site."""
    is_mixed = np.arange(len(sites)) % SITE_SAMPLES >= (1 - MIXED_SHARE) * SITE_SAMPLES
    share, corners = (is_mixed * rng.uniform(0.15, 0.5, len(sites)))[:, None], np.eye(len(SITES))
    neighbours = np.where(sites == 1, rng.choice([0, 2], len(sites)), 1)
    return np.asarray((1 - share) * corners[sites] + share * corners[neighbours])


def _frequencies(rng: np.random.Generator) -> Doubles:
    ancestral = rng.uniform(0.1, 0.9, (SNPS, 1))
    p = rng.beta(ancestral * (1 / FST - 1), (1 - ancestral) * (1 / FST - 1), (SNPS, len(SITES)))
    p[SNPS // 2 - 1] = 0.5
    return p.clip(0.001, 0.999)


def _named(genotypes: Genotypes) -> Genotypes:
    chromosome, place = np.divmod(np.arange(SNPS), SNPS // CHROMOSOMES)
    variants = genotypes.variants.with_columns(
        chromosome=pl.Series(chromosome + 1).cast(pl.String),
        position=100_000 * (place + 1),
        a1=pl.lit("A"),
        a2=pl.lit("G"),
    )
    count = genotypes.n_samples - NEW_SAMPLES
    names = [
        f"s{number + 1:03}" if number < count else f"new{number - count + 1}" for number in range(genotypes.n_samples)
    ]
    return Genotypes(genotypes.packed, sample_frame(names), variants)


def _traits(copies: NDArray[np.int64], q: Doubles, rng: np.random.Generator) -> dict[str, pl.Series]:
    """All are driven by one SNP, and differ between the sites."""
    count, signal = len(q), 1.2 * (copies[:, SNPS // 2 - 1] - 1) + q[:, 0] - q[:, 2]
    onset, end = 5 * rng.exponential(size=count) / np.exp(signal), rng.uniform(2, 10, count)
    columns = {
        "height": (170 + 5 * (signal + 0.8 * rng.normal(size=count))).round(1),
        "disease": (signal + rng.logistic(size=count) > 0.5).astype(int),
        "age": rng.integers(20, 70, count),
        "time": (np.minimum(onset, end) + 0.01).round(2),
        "event": (onset < end).astype(int),
    }
    return {name: pl.Series(values) for name, values in columns.items()}


def _vcf(genotypes: Genotypes) -> str:
    head = ["##fileformat=VCFv4.2", *(f"##contig=<ID={number + 1}>" for number in range(CHROMOSOMES))]
    head.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    head.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *genotypes.samples["IID"]]))
    sites = genotypes.variants.select("chromosome", "position", "id", "a2", "a1").rows()
    calls = np.array(["1/1", "0/1", "0/0", "./."])[genotypes.to_numpy().T].tolist()
    lines = ("\t".join([*map(str, site), ".", ".", ".", "GT", *row]) for site, row in zip(sites, calls, strict=True))
    return "\n".join([*head, *lines, ""])


def _beagle(genotypes: Genotypes, copies: NDArray[np.int64], rng: np.random.Generator) -> str:
    shares, reads = np.array([READ_ERROR, 0.5, 1 - READ_ERROR]), rng.poisson(DEPTH, copies.T.shape)
    counted = rng.binomial(reads, shares[copies.T])[..., None]
    likelihoods = shares**counted * (1 - shares) ** (reads[..., None] - counted)
    columns = pl.from_numpy((likelihoods / likelihoods.sum(axis=2, keepdims=True)).reshape(SNPS, -1))
    table = genotypes.variants.select(pl.format("{}_{}", "chromosome", "position"), a1=0, a2=2).hstack(columns)
    head = "\t".join(["marker\tallele1\tallele2", *(f"Ind{n}\tInd{n}\tInd{n}" for n in range(len(copies)))])
    return f"{head}\n" + table.write_csv(separator="\t", include_header=False, float_precision=6)
