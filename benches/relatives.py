"""Finding relatives, against a known truth and beside KING's kinship, and how long that takes in a biobank."""

import resource

import numpy as np

import openadmix as oa
from harness import OPENADMIX, WORK, choose, panel, print_header, print_row, timed

SNPS, FST, OTHERS = 20_000, 0.15, 100


def truth() -> None:
    """Each case stands beside 100 unrelated samples from each of three populations."""
    rng = np.random.default_rng(7)
    root = rng.uniform(0.05, 0.95, SNPS)
    a, b, c = rng.beta(root * (1 / FST - 1), (1 - root) * (1 / FST - 1), (3, SNPS))

    def draw(frequencies: np.ndarray, count: int, inbreeding: float = 0.0) -> np.ndarray:
        first, second = rng.binomial(1, frequencies, (2, count, SNPS))
        return first + np.where(rng.random(first.shape) < inbreeding, first, second)

    def child(mother: np.ndarray, father: np.ndarray) -> np.ndarray:
        return rng.binomial(1, mother / 2) + rng.binomial(1, father / 2)

    parents, grandparents = draw(a, 40, 0.5), draw(a, 40).reshape(2, 20, -1)
    cases = {
        "40 F1 hybrids": ([child(draw(a, 40), draw(b, 40))], {}),
        "parents at F = 0.5, and their children": (
            [parents, child(parents[:20], parents[20:])],
            {(parent, 40 + parent % 20): 1 for parent in range(40)},
        ),
        "cousins whose other parents are of two other populations": (
            [child(child(*grandparents), draw(own, 20)) for own in (b, c)],
            {(cousin, 20 + cousin): 3 for cousin in range(20)},
        ),
    }
    others = [draw(own, OTHERS) for own in (a, b, c)]
    print_header("samples", "pairs", "right degree", "false", "KING: right degree", "KING: false")
    for name, (parts, expected) in cases.items():
        cells = []
        for estimator in ("adjusted", "king"):
            pairs = oa.find_relatives(np.vstack([*parts, *others]), estimator=estimator, quiet=True).pairs
            rows = pairs.select("IID1", "IID2", "DEGREE").rows()
            found = {tuple(int(iid.removeprefix("sample")) - 1 for iid in row[:2]): row[2] for row in rows}
            cells += [len(found.items() & expected.items()), len(found.keys() - expected.keys())]
        print_row(name, len(expected), *cells)


def speed_on(name: str) -> None:
    print_header("panel", "option", "CPU seconds")
    for option in ("--relatives", "--king"):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        timed(OPENADMIX, "kinship", panel(name), "--low-rank", "--pcs", 0, option, "-o", WORK / "relatives", "-q")
        print_row(name, option, f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.0f}")


def tenth() -> None:
    speed_on("tenth")


def biobank() -> None:
    speed_on("biobank")


if __name__ == "__main__":
    choose(__doc__, truth, tenth, biobank)
