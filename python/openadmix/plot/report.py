"""One offline page about a study."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import PolyCollection

from openadmix import runtime
from openadmix.ancestry.records import Record, comparable
from openadmix.ancestry.result import Fit, Study
from openadmix.components.result import PCA
from openadmix.errors import InputError
from openadmix.io.labels import Labels, name_of, read_labels
from openadmix.io.named_rows import samples_among
from openadmix.io.results import ResultSet, read_result
from openadmix.io.tables import IdColumn
from openadmix.plot import charts
from openadmix.plot.bars import draw_bars
from openadmix.plot.checks import chosen_fit, cv_plot, draw_residuals
from openadmix.plot.methods import methods_paragraph, references
from openadmix.plot.page import Markup, caption, image, page, swatch, table, tag
from openadmix.plot.panels import Ancestry, Panels, as_study, as_written
from openadmix.plot.ranks import Order
from openadmix.plot.report_pca import pca_of, pca_section
from openadmix.plot.report_populations import population_table
from openadmix.plot.scatter import as_pca

LISTED_SAMPLES = 200


def write_report(
    prefix: Ancestry,
    out: str | os.PathLike[str] | None = None,
    *,
    labels: Labels | None = None,
    label_columns: Sequence[str] = (),
    id_column: IdColumn = (),
    order: Order = None,
    sample_order: Order = None,
    colors: str | Iterable[Any] | None = None,
    names: str | Sequence[str] | None = None,
    pca: PCA | str | os.PathLike[str] | bool = True,
    sample_ids: bool = False,
    threads: int | None = None,
    quiet: bool = False,
) -> Path:
    """Writes one page, which needs no network, with a study's figures, tables and checks, and a paragraph of methods.

    Parameters
    ----------
    prefix : Study, Fit, path or array
        The fits, or the prefix of their files. A bare array of proportions gives only the bars and their means.
    out : str or path, optional
        The page's name. For a prefix it is by default PREFIX.html, which is then replaced only if openadmix wrote it.
    labels : path, dict, list or column, optional
        The samples' populations, in place of the fit's.
    label_columns, id_column
        As for `read_labels`, if `labels` is a file.
    order, sample_order, colors, names
        As for `bar_plot`. They hold for every figure and table.
    pca : PCA, path or bool
        Principal components to show. By default they are those saved under the same prefix, or else are found
        from the fit's input files, if those are still there.
    sample_ids : bool
        Whether samples may be named. By default none is, so that the page can be shared.
    threads, quiet
        As for `fit`.

    Returns
    -------
    pathlib.Path
        The page.

    Examples
    --------
    >>> oa.write_report(oa.fit_range("cohort.bed", [2, 3], labels="labels.tsv"), "study.html").name
    'study.html'
    """
    with runtime.running(threads, quiet):
        study = as_study(prefix) if isinstance(prefix, Study | Fit | str | os.PathLike) else None
        if not (name := out or (study and study.prefix)):
            raise InputError("out must give the page's name, such as 'study.html', since these fits have no prefix.")
        results = ResultSet(os.fspath(name).removesuffix(".html" if out else ""), [".html"], guarded=not out)
        results.check()
        source, table = study or prefix, None
        if (
            isinstance(labels, str | os.PathLike)
            and (samples := samples_among([*study.values()] if study else [prefix])) is not None
        ):
            labels, table = (
                read_labels(labels, samples, label_columns, id_column=id_column),
                (str(name_of(labels)), id_column),
            )
        panels = Panels.of(source, labels, None, order, sample_order, table)
        if not sample_ids and panels.labels is not None and panels.samples is not None:
            hidden = [level.name for level in panels.labels if _gives_away(level, panels.samples)]
            panels = panels.without_labels(hidden) if hidden else panels
        axes = as_pca(pca) if not isinstance(pca, bool) else pca_of(study) if pca and study else None
        title = f"Ancestry: {results.prefix.name}"
        parts = _Report(study, panels.with_key(colors, names), sample_ids).parts(title, axes)
        with results, results.open(".html") as file:
            file.write(page(title, parts).encode())
    return results.paths[".html"]


def _gives_away(names: pl.Series, samples: pl.DataFrame) -> bool:
    """FIDs that are taken as labels are often the samples' own IDs."""
    alone = names.filter(names.is_unique())
    return bool(alone.is_in(samples["IID"].implode()).any() or 2 * len(alone) > len(samples))


class _Report:
    def __init__(self, study: Study | None, panels: Panels, shows_ids: bool) -> None:
        self._study, self._shows_ids = study, shows_ids
        self._fits = dict(study or {})
        self._records = {k: fit.record for k, fit in self._fits.items()}
        self._columns = {len(columns): columns for columns in panels.columns}
        self._shown = chosen_fit(study, None).k if study else max(self._columns)
        widest = self._columns[max(self._columns)]
        self._panels = panels if panels.names else replace(panels, names=[f"pop{column + 1}" for column in widest])
        self._has_names = bool(panels.names)

    def parts(self, title: str, axes: PCA | None) -> Iterator[Markup]:
        study, panels = self._study, self._panels
        yield tag("h1", title)
        yield tag("p", f"{len(panels.features):,} samples. ", tag("strong", str((study and study.recommended) or "")))
        if warnings := list(self._warnings()):
            yield tag("ul", *(tag("li", warning) for warning in warnings))
        yield from self._bars()
        yield from pca_section(axes, panels)
        yield tag("h2", "Populations")
        yield from population_table(panels, self._shown, self._names(self._shown), self._fits.get(self._shown))
        if study:
            yield from self._intervals()
            yield from self._choice(study)
            yield from self._checks()
            yield from self._aims(study)
            yield from self._dropped()
            yield tag("h2", "Methods")
            yield tag("p", methods_paragraph(self._records))
            yield tag("h2", "References to cite")
            yield tag("ul", *(tag("li", text) for text in references(self._records, axes is not None)))

    def _names(self, k: int) -> list[str]:
        """In the order of the colours."""
        if self._has_names or k not in self._fits:
            return self._panels.names[:k]
        return [self._fits[k].populations[column] for column in self._columns[k]]

    def _details(self, k: int, *parts: Markup) -> Markup:
        return tag("details", tag("summary", f"K = {k}"), *parts, **({"open": ""} if k == self._shown else {}))

    def _warnings(self) -> Iterator[str]:
        if self._study and self._study.omission:
            yield self._study.omission
        for k, record in self._records.items():
            if not record["converged"]:
                yield f"K = {k} did not converge."
            if names := record["uncorrected"]:
                yield f"At K = {k}, the proportions of {', '.join(names)} could not be corrected."
            for kind in ("folds", "replicates"):
                if count := record[f"unconverged_{kind}"]:
                    yield f"At K = {k}, {count:,} of the {kind} did not converge."
            for name, carriers in self._fits[k].checks.narrow_populations.items():
                yield f"At K = {k}, {name} is carried by {carriers}, and may not be an ancestry."
        few_calls, samples = self._panels.few_calls, self._panels.samples
        if few_calls is not None and samples is not None and (count := int(few_calls.sum())):
            ids = samples["IID"].filter(few_calls).head(LISTED_SAMPLES)
            listed = f": {', '.join(ids)}{', ...' * (count > len(ids))}" if self._shows_ids else ""
            yield f"Too few calls for the proportions to mean much, in {count:,} of the samples{listed}."

    def _bars(self) -> Iterator[Markup]:
        figure = draw_bars(self._panels, self._shows_ids and self._panels.samples is not None)
        for layers in figure.findobj(PolyCollection):
            layers.set_rasterized(True)
        yield tag("h2", "Ancestry proportions")
        yield image(figure, "Stacked bars of ancestry proportions, a row for each K")
        yield caption(
            "Each bar is a sample. Unless an order was given, samples and populations stand like beside like."
        )

    def _intervals(self) -> Iterator[Markup]:
        tables = {k: fit.intervals for k, fit in self._fits.items() if k > 1 and fit.intervals is not None}
        if tables:
            yield tag("h2", "95% intervals")
            yield caption(
                "For each population, the samples in order of their proportion (line), with their intervals (band). "
                "Where a band stays clear of 0, chance alone does not explain that ancestry."
            )
        for k, intervals in tables.items():
            values = as_written(intervals[:, -4 * k :]).reshape(-1, k, 4)[:, self._columns[k]][:, :, [0, 2, 3]]
            figure = charts.interval_bands(values, self._names(k), self._panels.colours[:k])
            yield self._details(k, image(figure, f"Intervals at K = {k}"))

    def _choice(self, study: Study) -> Iterator[Markup]:
        alike, figures = comparable(self._records.values()), []
        yield tag("h2", "Choice of K, and agreement between runs")
        if recommended := study.recommended:
            figures.append(image(cv_plot(study, "cv"), "Cross-validation error by K"))
            if all(record["stretch_errors"] for record in alike if record["cv_error"] is not None):
                figures.append(image(cv_plot(study, "prediction"), "Prediction error with shrunk frequencies, by K"))
                ties = ", ".join(map(str, recommended.ties))
                yield tag(
                    "p",
                    f"A near tie: K = {ties} predicts hidden calls about as well as K = {recommended.k}. The data "
                    "do not settle the choice among these, so show the bars of each."
                    if ties
                    else f"There is no near tie with K = {recommended.k} among the values tried.",
                )
        if runs := {k: record["runs"] for k, record in self._records.items() if len(record["runs"]) > 1}:
            figures.append(image(charts.run_agreement(runs), "Each run's similarity to the best, by K"))
        yield tag("div", *figures, class_="side")
        heads = "K", "CV error", "SE", "log-likelihood", "AIC", "BIC", "runs in each mode"
        yield tag("div", table(heads, map(_score_row, self._records.values())), class_="side")
        yield caption("Lower CV error, AIC and BIC are better. The first mode is the best run's, and is drawn in blue.")
        if apart := sorted(set(self._records) - {record["k"] for record in alike}):
            ks = ", ".join(map(str, apart))
            yield caption(f"K = {ks} had other markers or options, so those scores do not compare with the rest.")

    def _checks(self) -> Iterator[Markup]:
        yield tag("h2", "Fst and residuals")
        yield caption(
            "Residuals are corrected for the correlation that fitting P induces, so a good fit is near white. "
            "A red block is a group that shares ancestry which this K does not capture."
        )
        for k, fit in self._fits.items():
            runtime.status(f"Drawing K = {k}")
            if parts := [*self._residuals(fit), *self._fst(fit)]:
                yield self._details(k, tag("div", *parts, class_="side"))

    def _residuals(self, fit: Fit) -> Iterator[Markup]:
        if residuals := fit.checks.residuals:
            members = pl.Series(residuals.names).gather(np.repeat(np.arange(len(residuals.names)), residuals.sizes))
            is_named = self._shows_ids or (residuals.by_population and not _gives_away(members, fit.samples))
            unit = "populations" if residuals.by_population else "samples"
            figure = draw_residuals(residuals, self._panels, is_named)
            yield image(figure, f"Correlation of residuals between {unit} at K = {fit.k}")

    def _fst(self, fit: Fit) -> Iterator[Markup]:
        if fit.k > 1 and len(fit.p) and "model" not in fit.origin:
            fst = fit.fst[np.ix_(self._columns[fit.k], self._columns[fit.k])]
            names = list(map(swatch, self._panels.colours, self._names(fit.k), strict=False))
            rows = ([names[a], *(f"{value:.3f}" for value in fst[a, :a])] for a in range(1, fit.k))
            inflated = [caption("From AIMs, which inflate Fst.")] if fit.options.get("aims") else []
            yield tag("div", table(["Fst", *names[:-1]], rows), *inflated)

    def _aims(self, study: Study) -> Iterator[Markup]:
        totals, aims = [own["aims_score"] for own in self._records.values() if own.get("aims_score")], None
        if selection := study[max(study)].aims:
            aims = selection.table
        elif totals and study.prefix and (path := Path(f"{study.prefix}.aims.tsv")).exists():
            aims = read_result(path, ("chromosome", "position", "score"))
            aims = aims.cast({"position": pl.Int64, "score": pl.Float64}, strict=False)
        # `openadmix aims` may since have written another selection under this prefix.
        if aims is not None and any(math.isclose(own, aims["score"].sum(), abs_tol=1e-6 * len(aims)) for own in totals):
            figure = charts.aims_along_genome(aims.with_columns(score=pl.Series(as_written(aims["score"]))))
            yield tag("h2", "Ancestry-informative markers")
            yield image(figure, "The score of each marker along the genome")
            yield caption(f"The {len(aims):,} markers. A score is the part of the clustering loss that one removes.")

    def _dropped(self) -> Iterator[Markup]:
        record = self._records[self._shown]
        lines = list(record.get("dropped", ()))
        if aside := record["variants"] - record["variants_used"]:
            lines.append(f"{aside:,} variants on sex or mitochondrial chromosomes took no part in the proportions.")
        yield tag("h2", "What was dropped")
        yield (
            tag("ul", *(tag("li", line) for line in lines))
            if lines
            else tag("p", "No sample or variant is on record as dropped.")
        )


def _score_row(record: Record) -> list[str]:
    errors = ("" if record[name] is None else f"{record[name]:.5f}" for name in ("cv_error", "cv_se"))
    modes = np.bincount([run["mode"] for run in record["runs"]])[1:]
    fits = (f"{record[name]:,.0f}".replace("-", "−") for name in ("loglik", "aic", "bic"))
    return [str(record["k"]), *errors, *fits, " + ".join(map(str, modes))]
