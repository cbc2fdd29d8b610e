"""The rows of a figure from files of proportions, with whatever lies beside them."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from openadmix import runtime
from openadmix.ancestry.loading import load_study
from openadmix.ancestry.result import Fit
from openadmix.arrays import Doubles
from openadmix.errors import InputError
from openadmix.io.qfiles import Proportions, read_together

ENDING = re.compile(r"(\.\d+)?(\.ancestry\.tsv|\.[^./\\]*)$")


def default_prefix(name: str) -> str:
    """study for study.3.Q, and for the prefix study itself."""
    return (ENDING.sub("", Path(name).name) or "ancestry") if os.path.exists(name) else Path(name).name


def study_prefix(name: str) -> str:
    return str(Path(name).with_name(default_prefix(name)))


def read_panels(names: Sequence[str], fam: str | None) -> dict[str, Fit | Proportions]:
    """Rows in order of K. A prefix stands for all its fits, and a file of a fit brings its labels, names and order."""
    names = list(dict.fromkeys(names))
    if len(names) == 1 and not os.path.exists(names[0]) and not names[0].endswith(".Q"):
        return {f"K = {k}": fit for k, fit in load_study(names[0]).items()}
    matrices, samples = read_together(names, fam)
    ks, stems = Counter(q.shape[1] for q in matrices), [default_prefix(name) for name in names]
    distinct = len({*zip(stems, (q.shape[1] for q in matrices), strict=True)}) == len(names)
    fits = _fits_beside(names[0])

    def part(q: Doubles) -> Fit | Proportions:
        fit = fits.get(q.shape[1])
        is_its_own = fit and samples is not None and samples["IID"].equals(fit.samples["IID"]) and np.allclose(fit.q, q)
        return fit if fit and is_its_own else Proportions(q, samples)

    return {
        f"K = {q.shape[1]}" + (f", {stem if distinct else name}" if ks[q.shape[1]] > 1 else ""): part(q)
        for name, stem, q in sorted(zip(names, stems, matrices, strict=True), key=lambda row: row[2].shape[1])
    }


def _fits_beside(name: str) -> dict[int, Fit]:
    with suppress(InputError), runtime.hushed():
        return dict(load_study(study_prefix(name)))
    return {}
