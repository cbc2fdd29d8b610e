"""Whether frequencies that came without variant names are really those of the genotypes' variants."""

import numpy as np

from openadmix.ancestry.result import Fit
from openadmix.arrays import Doubles
from openadmix.compute.moments import Moments
from openadmix.errors import InputError
from openadmix.io.genotypes import Genotypes

# In standard deviations.
EVIDENT = 5.0
WINDOWS, WINDOW_SNPS = 40, 300
# Drift moves few frequencies this far, and fewer still to just where the other allele's would be.
FAR, NEAR, LEAST_CALLS, STRAY_SHARE = 0.4, 0.1, 20, 0.05


def check_orientation(fit: Fit, genotypes: Genotypes, name: str) -> None:
    """Compares each variant's frequency in the genotypes with the one that a fit with P held predicts."""
    moments = Moments.of_counts(genotypes.variant_counts)
    called = moments.calls > 0
    seen, expected = moments.mean[called] / 2, (fit.p @ fit.q.mean(axis=0))[called].astype(np.float64)
    agreement, noise = _correlation(seen, expected), 1 / np.sqrt(len(seen))
    mend = "openadmix project matches variants and alleles by itself."
    telling = (moments.calls[called] >= LEAST_CALLS) & (np.abs(1 - 2 * expected) > FAR)
    swapped = int((telling & (np.abs(seen - expected) > FAR) & (np.abs(seen + expected - 1) < NEAR)).sum())
    if agreement < -EVIDENT * noise and (seen - 0.5) @ (expected - 0.5) < 0:
        raise InputError(f"{name} holds the frequencies of the other allele. They must be those of A2. {mend}")
    # If the rows matched, a variant's sampling error would be all that weakened the correlation.
    sampling = np.mean(expected * (1 - expected) / (2 * moments.calls[called]))
    attainable = np.sqrt(expected.var() / (expected.var() + sampling))
    count = min(WINDOWS, max(1, len(seen) // WINDOW_SNPS))
    windows = np.array(
        [_correlation(*pair) for pair in zip(*(np.array_split(x, count) for x in (seen, expected)), strict=True)]
    )
    usual, window_noise = np.quantile(windows, 0.8), noise * np.sqrt(count)
    unrelated = abs(agreement) < attainable / 20 + 2 * noise and attainable - agreement > 2 * EVIDENT * noise
    partly = ((windows < usual / 4) & (usual - windows > EVIDENT * window_noise)).any()
    far = int((telling & (np.abs(seen - expected) > FAR)).sum())
    if swapped > max(EVIDENT, STRAY_SHARE * telling.sum(), far / 2):
        raise InputError(
            f"{name} holds the frequency of the other allele for at least {swapped:,} variants. PLINK swaps alleles "
            f"unless it is given --keep-allele-order. {mend}"
        )
    if unrelated or partly:
        which = "The rows" if unrelated else "Some rows"
        raise InputError(f"{which} of {name} are in another order than the variants, or are for others. {mend}")


def _correlation(a: Doubles, b: Doubles) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / max(np.sqrt((a @ a) * (b @ b)), 1e-30))
