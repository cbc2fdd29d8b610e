"""What people would write for the features that have no peer: python baselines.py JOB ARGUMENTS."""

import sys
from pathlib import Path

import numpy as np


def kmeans(prefix: str, k: str) -> None:
    """One start, on the standardised matrix."""
    from sklearn.cluster import KMeans

    size = len(Path(f"{prefix}.fam").read_text().splitlines())
    packed = np.fromfile(f"{prefix}.bed", np.uint8, offset=3).reshape(-1, -(-size // 4))
    values = np.float32([0, np.nan, 1, 2])[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
    calls = values[packed].reshape(len(packed), -1)[:, :size]
    calls = (calls - np.nanmean(calls, axis=1, keepdims=True)) / np.nanstd(calls, axis=1, keepdims=True)
    KMeans(int(k), n_init=1, random_state=0).fit(np.nan_to_num(calls).T)


def bars(name: str, out: str) -> None:
    """A rectangle for each sample and population."""
    from matplotlib.figure import Figure

    q, figure = np.loadtxt(name), Figure(figsize=(7, 2))
    q, axes = q[np.lexsort((q.max(axis=1), q.argmax(axis=1)))], figure.subplots()
    for heights, tops in zip(q.T, q.cumsum(axis=1).T, strict=True):
        axes.bar(range(len(q)), heights, 1, tops - heights)
    figure.savefig(out, dpi=300)


def compare(first: str, second: str) -> None:
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    a, b = np.loadtxt(first), np.loadtxt(second)
    b = b[:, linear_sum_assignment(a.T @ b, maximize=True)[1]]
    clusters = a.argmax(axis=1), b.argmax(axis=1)
    print(np.sqrt(np.mean((a - b) ** 2)), adjusted_rand_score(*clusters), normalized_mutual_info_score(*clusters))


if __name__ == "__main__":
    {"kmeans": kmeans, "bars": bars, "compare": compare}[sys.argv[1]](*sys.argv[2:])
