"""Ancestry-informative markers and ancestry proportions, at biobank scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from openadmix.errors import InputError, MemoryLimitError, OpenAdmixError, OutputError

if TYPE_CHECKING:
    from openadmix.aims.estimator import SparseKMeans
    from openadmix.aims.gap import Gap, gap_statistic
    from openadmix.aims.selection import Aims, aims_path, select_aims
    from openadmix.ancestry.fitting import fit
    from openadmix.ancestry.matching import match_columns
    from openadmix.ancestry.model import Model, load_model
    from openadmix.ancestry.projection import project
    from openadmix.ancestry.result import Fit
    from openadmix.evaluate.metrics import agreement, compare, rmse, softmax_scores
    from openadmix.evaluate.simulation import Simulation, panel_parameters, simulate
    from openadmix.io.filters import filter_genotypes
    from openadmix.io.genotypes import Genotypes
    from openadmix.io.labels import read_labels
    from openadmix.io.qfiles import read_q
    from openadmix.io.sources import open_genotypes

__all__ = [
    "Aims",
    "Fit",
    "Gap",
    "Genotypes",
    "InputError",
    "MemoryLimitError",
    "Model",
    "OpenAdmixError",
    "OutputError",
    "Simulation",
    "SparseKMeans",
    "agreement",
    "aims_path",
    "compare",
    "filter_genotypes",
    "fit",
    "gap_statistic",
    "load_model",
    "match_columns",
    "open_genotypes",
    "panel_parameters",
    "project",
    "read_labels",
    "read_q",
    "rmse",
    "select_aims",
    "simulate",
    "softmax_scores",
]

# Imported on first use, so that the command can answer --help, and set thread limits, before NumPy loads.
_HOMES = {
    "aims.selection": ("Aims", "aims_path", "select_aims"),
    "aims.estimator": ("SparseKMeans",),
    "aims.gap": ("Gap", "gap_statistic"),
    "ancestry.matching": ("match_columns",),
    "evaluate.metrics": ("agreement", "compare", "rmse", "softmax_scores"),
    "io.qfiles": ("read_q",),
    "ancestry.fitting": ("fit",),
    "ancestry.result": ("Fit",),
    "ancestry.model": ("Model", "load_model"),
    "ancestry.projection": ("project",),
    "io.filters": ("filter_genotypes",),
    "io.labels": ("read_labels",),
    "evaluate.simulation": ("Simulation", "panel_parameters", "simulate"),
    "io.genotypes": ("Genotypes",),
    "io.sources": ("open_genotypes",),
    "_core": ("__version__",),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"openadmix.{module}"), name)
        raise AttributeError(f"module 'openadmix' has no attribute {name!r}")
