"""Population structure from genotypes, and association that adjusts for it, at biobank scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from openadmix.errors import DeviceError, InputError, MemoryLimitError, OpenAdmixError, OutputError

if TYPE_CHECKING:
    from openadmix.aims.estimator import SparseKMeans
    from openadmix.aims.gap import Gap, gap_statistic
    from openadmix.aims.selection import Aims, aims_path, select_aims
    from openadmix.ancestry.fitting import fit, fit_range
    from openadmix.ancestry.matching import match_columns
    from openadmix.ancestry.model import Model, load_model
    from openadmix.ancestry.projection import project
    from openadmix.ancestry.result import Fit, Study
    from openadmix.association.estimators import CaseBaseLasso, MixedLasso
    from openadmix.association.kinship.components import principal_components
    from openadmix.association.kinship.genomic import kinship
    from openadmix.association.kinship.matrix import Kinship
    from openadmix.association.kinship.reading import read_kinship
    from openadmix.association.kinship.relatives import find_relatives
    from openadmix.association.scan.api import scan
    from openadmix.association.scan.result import Scan, TraitScan
    from openadmix.association.scoring import ScoreModel, load_score_model, score
    from openadmix.association.survival.casebase import CaseBase
    from openadmix.evaluate.carriers import narrow_populations
    from openadmix.evaluate.metrics import agreement, compare, rmse, softmax_scores
    from openadmix.evaluate.residuals import residual_correlation
    from openadmix.evaluate.simulation import Simulation, panel_parameters, simulate
    from openadmix.io.filters import filter_genotypes
    from openadmix.io.genotypes import Genotypes
    from openadmix.io.labels import read_labels
    from openadmix.io.merging import merge
    from openadmix.io.qfiles import read_q
    from openadmix.io.sources import open_genotypes
    from openadmix.plot.bars import bar_plot
    from openadmix.plot.report import write_report
    from openadmix.plot.scan import manhattan_plot, qq_plot
    from openadmix.plot.selection import population_time_plot, risk_plot

__all__ = [
    "Aims",
    "CaseBase",
    "CaseBaseLasso",
    "DeviceError",
    "Fit",
    "Gap",
    "Genotypes",
    "InputError",
    "Kinship",
    "MemoryLimitError",
    "MixedLasso",
    "Model",
    "OpenAdmixError",
    "OutputError",
    "Scan",
    "ScoreModel",
    "Simulation",
    "SparseKMeans",
    "Study",
    "TraitScan",
    "agreement",
    "aims_path",
    "bar_plot",
    "compare",
    "filter_genotypes",
    "find_relatives",
    "fit",
    "fit_range",
    "gap_statistic",
    "kinship",
    "load_model",
    "load_score_model",
    "manhattan_plot",
    "match_columns",
    "merge",
    "narrow_populations",
    "open_genotypes",
    "panel_parameters",
    "population_time_plot",
    "principal_components",
    "project",
    "qq_plot",
    "read_kinship",
    "read_labels",
    "read_q",
    "residual_correlation",
    "risk_plot",
    "rmse",
    "scan",
    "score",
    "select_aims",
    "simulate",
    "softmax_scores",
    "write_report",
]

# Imported on first use, so that the command can answer --help, and set thread limits, before NumPy loads.
_HOMES = {
    "_core": ("__version__",),
    "aims.estimator": ("SparseKMeans",),
    "aims.gap": ("Gap", "gap_statistic"),
    "aims.selection": ("Aims", "aims_path", "select_aims"),
    "ancestry.fitting": ("fit", "fit_range"),
    "ancestry.matching": ("match_columns",),
    "ancestry.model": ("Model", "load_model"),
    "ancestry.projection": ("project",),
    "ancestry.result": ("Fit", "Study"),
    "association.survival.casebase": ("CaseBase",),
    "association.estimators": ("CaseBaseLasso", "MixedLasso"),
    "association.kinship.components": ("principal_components",),
    "association.kinship.genomic": ("kinship",),
    "association.kinship.matrix": ("Kinship",),
    "association.kinship.reading": ("read_kinship",),
    "association.kinship.relatives": ("find_relatives",),
    "association.scan.api": ("scan",),
    "association.scan.result": ("Scan", "TraitScan"),
    "association.scoring": ("ScoreModel", "load_score_model", "score"),
    "evaluate.carriers": ("narrow_populations",),
    "evaluate.metrics": ("agreement", "compare", "rmse", "softmax_scores"),
    "evaluate.residuals": ("residual_correlation",),
    "evaluate.simulation": ("Simulation", "panel_parameters", "simulate"),
    "io.filters": ("filter_genotypes",),
    "io.genotypes": ("Genotypes",),
    "io.labels": ("read_labels",),
    "io.merging": ("merge",),
    "io.qfiles": ("read_q",),
    "io.sources": ("open_genotypes",),
    "plot.bars": ("bar_plot",),
    "plot.report": ("write_report",),
    "plot.scan": ("manhattan_plot", "qq_plot"),
    "plot.selection": ("population_time_plot", "risk_plot"),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"openadmix.{module}"), name)
        raise AttributeError(f"module 'openadmix' has no attribute {name!r}")
