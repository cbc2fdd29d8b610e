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
