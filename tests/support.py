"""Test data, made without the product."""

from pathlib import Path

import numpy as np


def random_calls(seed, n_samples, n_snps, k, missing=0.0, fst=0.15, alpha=0.3):
    """Samples × SNPs copies of A2 with -1 for missing, and the true Q and P."""
    rng = np.random.default_rng(seed)
    root = rng.uniform(0.05, 0.95, (n_snps, 1))
    p = rng.beta(root * (1 / fst - 1), (1 - root) * (1 / fst - 1), (n_snps, k))
    q = rng.dirichlet(np.full(k, alpha), n_samples)
    calls = rng.binomial(2, np.clip(q @ p.T, 0, 1)).astype(np.int8)
    calls[rng.random(calls.shape) < missing] = -1
    return calls, q, p


def random_shape(seed):
    """Samples, SNPs, K and missingness, on both sides of the sizes of a word, a panel and a block."""
    rng = np.random.default_rng(seed)
    return (
        int(rng.choice([1, 3, 15, 16, 17, 33, 64, 130, 300])),
        int(rng.choice([1, 5, 16, 31, 128, 129, 700, 1500])),
        int(rng.choice([1, 2, 3, 5, 7, 8, 13])),
        float(rng.choice([0, 0.05, 0.6])),
    )


def write_bed(prefix, calls, chromosomes=None, ids=None, sex=None, first_snp=0):
    n_samples, n_snps = calls.shape
    codes = np.pad(np.array([0, 2, 3, 1], np.uint8)[calls.T], ((0, 0), (0, -n_samples % 4)))
    packed = sum(codes[:, place::4] << 2 * place for place in range(4))
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.astype(np.uint8).tobytes())
    chromosomes = ["1"] * n_snps if chromosomes is None else chromosomes
    bim = (f"{name}\trs{j}\t0\t{100 * j + 1}\tA\tG\n" for j, name in enumerate(chromosomes, first_snp))
    Path(f"{prefix}.bim").write_text("".join(bim))
    ids = [f"id{i}" for i in range(n_samples)] if ids is None else ids
    sex = [0] * n_samples if sex is None else sex
    Path(f"{prefix}.fam").write_text("".join(f"fam {iid} 0 0 {s} -9\n" for iid, s in zip(ids, sex, strict=True)))
    return prefix


def write_vcf(path, calls, ids=None):
    """The same samples and variants as `write_bed` gives."""
    ids = [f"id{i}" for i in range(len(calls))] if ids is None else ids
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">']
    lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids]))
    for j, row in enumerate(np.array(["1/1", "0/1", "0/0", "./."])[calls.T]):
        lines.append("\t".join(["1", str(100 * j + 1), f"rs{j}", "G", "A", ".", ".", ".", "GT", *row]))
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def write_ped(prefix, calls):
    rows = np.array(["A A", "A G", "G G", "0 0"])[calls]
    Path(f"{prefix}.ped").write_text("".join(f"fam id{i} 0 0 0 -9 {' '.join(row)}\n" for i, row in enumerate(rows)))
    Path(f"{prefix}.map").write_text("".join(f"1 rs{j} 0 {100 * j + 1}\n" for j in range(calls.shape[1])))
    return Path(f"{prefix}.ped")


def write_eigenstrat(prefix, calls, packed):
    n_samples, n_snps = calls.shape
    Path(f"{prefix}.ind").write_text("".join(f"  id{i} U fam\n" for i in range(n_samples)))
    Path(f"{prefix}.snp").write_text("".join(f"  rs{j} 1 0.0 {100 * j + 1} G A\n" for j in range(n_snps)))
    if packed:
        record = max(48, -(-n_samples // 4))
        codes = np.pad(calls.T % 4, ((0, 0), (0, 4 * record - n_samples))).astype(np.uint8)
        body = sum(codes[:, place::4] << 6 - 2 * place for place in range(4)).tobytes()
        data = f"GENO {n_samples:7} {n_snps:7} 0 0".encode().ljust(record, b"\0") + body
    else:
        data = "".join("".join(row) + "\n" for row in np.array(list("0129"))[calls.T]).encode()
    Path(f"{prefix}.geno").write_bytes(data)
    return Path(f"{prefix}.geno")


def counts_of(genotypes, alleles):
    """The copies of the given allele of each variant."""
    calls = genotypes.to_numpy()
    return np.where((genotypes.variants["a2"].to_numpy() == np.asarray(alleles)) | (calls < 0), calls, 2 - calls)


def separate_populations(seed, sizes, n_snps, fst=0.05, missing=0.0):
    """Calls of unadmixed samples, and each one's label."""
    rng = np.random.default_rng([seed, 1])
    p = random_calls(seed, 1, n_snps, len(sizes), fst=fst)[2]
    members = np.repeat(np.arange(len(sizes)), sizes)
    calls = rng.binomial(2, p[:, members].T).astype(np.int8)
    calls[rng.random(calls.shape) < missing] = -1
    return calls, [f"P{member}" for member in members]


def child(rng, mother, father):
    return (rng.binomial(1, mother / 2) + rng.binomial(1, father / 2)).astype(np.int8)


def random_reads(seed, calls, depth, error=0.01):
    """Samples × SNPs × 3 likelihoods that add up to 1, from reads of these genotypes. `depth` may be by sample."""
    rng, share = np.random.default_rng(seed), np.array([error, 0.5, 1 - error])
    reads = rng.poisson(np.reshape(depth, (-1, 1)), calls.shape) * (calls >= 0)
    counted = rng.binomial(reads, share[calls])[..., None]
    likelihoods = share**counted * (1 - share) ** (reads[..., None] - counted)
    return likelihoods / likelihoods.sum(axis=2, keepdims=True)


def beagle_text(likelihoods):
    """The same variants as `write_bed` gives, as ANGSD writes them."""
    lines = ["\t".join(["marker", "allele1", "allele2", *np.repeat([f"Ind{i}" for i in range(len(likelihoods))], 3)])]
    for j, row in enumerate(likelihoods.swapaxes(0, 1)):
        lines.append("\t".join([f"1_{100 * j + 1}", "0", "2", *(f"{value:.6f}" for value in row.ravel())]))
    return "\n".join(lines) + "\n"
