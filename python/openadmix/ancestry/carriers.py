"""Populations of a fit that stand for a few samples, rather than for an ancestry."""

from typing import TYPE_CHECKING

from openadmix import runtime
from openadmix.ancestry.families import FAMILY_SHARE, family_sizes, few_carriers
from openadmix.ancestry.residuals import fitted_view
from openadmix.compute.relatives import SCREENED_SNPS
from openadmix.io.sources import Source

if TYPE_CHECKING:
    from openadmix.ancestry.result import Fit

HANDFUL = 5


def narrow_populations(
    fit: Fit, genotypes: Source, *, threads: int | None = None, quiet: bool = False
) -> dict[str, str]:
    """By name, those that only a handful of samples or one family carries, each with a phrase that says which."""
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
