"""Populations of a fit that stand for a few samples, rather than for an ancestry."""

from typing import TYPE_CHECKING

from openadmix import runtime
from openadmix.ancestry.families import FAMILY_SHARE, family_sizes, few_carriers
from openadmix.ancestry.residuals import fitted_view
from openadmix.compute.relatives import SCREENED_SNPS
from openadmix.io.sources import Source

if TYPE_CHECKING:
    from openadmix.ancestry.result import Fit

# So few samples can be fitted by their own alleles alone.
HANDFUL = 5


def narrow_populations(
    fit: Fit, genotypes: Source, *, threads: int | None = None, quiet: bool = False
) -> dict[str, str]:
    """Finds populations of a fit that stand for one family or a handful of samples, and not for an ancestry.

    Parameters
    ----------
    fit : Fit
        The fit to check.
    genotypes : path, array or Genotypes
        Those that were fitted.
    threads, quiet
        As for `fit`.

    Returns
    -------
    dict
        For the name of each such population, a phrase that says who carries it.

    Examples
    --------
    >>> oa.narrow_populations(oa.fit("cohort.bed", 3), "cohort.bed")
    {}
    """
    found = {}
    with runtime.running(threads, quiet):
        view = None
        for name, carriers in zip(fit.populations, map(few_carriers, fit.q.T), strict=True):
            if carriers is None:
                continue
            if len(carriers) <= HANDFUL:
                found[name] = f"only {len(carriers)} sample{'s' * (len(carriers) > 1)}"
                continue
            view = view or fitted_view(fit, genotypes, SCREENED_SNPS)[0]
            if (size := family_sizes(view, carriers).max()) >= FAMILY_SHARE * len(carriers):
                found[name] = f"one family of {size} samples"
    return found
