"""One offline page about all the fits under a prefix."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.collections import PolyCollection

from openadmix import runtime
from openadmix.ancestry.choice import recommend
from openadmix.ancestry.files import Record, Stored, read_records
from openadmix.ancestry.matching import aligning_orders
from openadmix.arrays import Floats, Indices, floats
from openadmix.errors import InputError
from openadmix.io.labels import read_labels
from openadmix.io.qfiles import read_q
from openadmix.io.results import ResultSet, read_result
from openadmix.io.tables import IdColumn
from openadmix.plot import charts
from openadmix.plot.bars import bar_plot
from openadmix.plot.methods import methods_paragraph
from openadmix.plot.ordering import linkage_order
from openadmix.plot.page import Markup, caption, image, page, table, tag
from openadmix.plot.style import colours

LISTED_SAMPLES = 200


def write_report(
    prefix: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    labels: str | os.PathLike[str] | None = None,
    label_columns: Sequence[str] = (),
    id_column: IdColumn = (),
    sample_ids: bool = False,
    threads: int | None = None,
    quiet: bool = False,
) -> Path:
    """Writes PREFIX.html from what `openadmix fit` wrote, and returns its path.

    `labels` is a table to use in place of the fit's. No sample is named unless `sample_ids` is set.
    `out` is another name for the page. Without it, a PREFIX.html that openadmix did not write is never replaced.
    """
    with runtime.running(threads, quiet):
        prefix = os.fspath(prefix)
        if not (stored := read_records(prefix)):
            raise InputError(f"There is no fit under {prefix}, such as {prefix}.3.json. Give the --out of a fit.")
        results = ResultSet(os.fspath(out or prefix).removesuffix(".html" if out else ""), [".html"], guarded=not out)
        results.check()
        if stored.left_out:
            runtime.note(_left_out(stored))
        samples = read_result(Path(f"{prefix}.samples.tsv"), ("FID", "IID", "few_calls"))
        levels = samples.select(pl.col("^.*population$"))
        if labels:
            levels = read_labels(labels, samples, label_columns, id_column=id_column)
        report = _Report(prefix, stored, samples, levels, sample_ids)
        with results, results.open(".html") as file:
            file.write(page(f"Ancestry: {Path(prefix).name}", report.parts()).encode())
    return results.paths[".html"]


def _left_out(stored: Stored) -> str:
    ks = ", ".join(map(str, stored.left_out))
    return f"Left out K = {ks}, which came from other genotypes or filters than the latest fit."


class _Report:
    def __init__(self, prefix: str, stored: Stored, samples: pl.DataFrame, levels: pl.DataFrame, ids: bool) -> None:
        self._prefix, self._stored, self._samples, self._ids = prefix, stored, samples, ids
        self._levels = [level for level in levels if not self._gives_away(level)]
        self._few_calls = np.asarray(samples["few_calls"] == "true")
        self._map_orders: dict[tuple[str, ...], Indices] = {}
        self._recommendation = recommend(stored.comparable)
        self._q = {k: self._proportions(k) for k in stored.records}
        self._shown = self._recommendation.k if self._recommendation else max(self._q)
        self._orders = dict(zip(self._q, aligning_orders(list(self._q.values())), strict=True))

    def parts(self) -> Iterator[Markup]:
        yield tag("h1", f"Ancestry: {Path(self._prefix).name}")
        yield tag("p", f"{len(self._samples):,} samples. ", tag("strong", str(self._recommendation or "")))
        if warnings := list(self._warnings()):
            yield tag("ul", *(tag("li", warning) for warning in warnings))
        yield from self._bars()
        yield from self._intervals()
        yield from self._choice()
        yield from self._checks()
        yield from self._aims()
        yield tag("h2", "Methods")
        yield tag("p", methods_paragraph(self._stored))

    def _gives_away(self, names: pl.Series) -> bool:
        """FIDs that are taken as labels are often the samples' own IDs."""
        alone = names.filter(names.is_unique())
        return not self._ids and bool(
            alone.is_in(self._samples["IID"].implode()).any() or 2 * len(alone) > len(self._samples)
        )

    def _proportions(self, k: int) -> Floats:
        q = read_q(path := f"{self._prefix}.{k}.Q").q
        if q.shape != (len(self._samples), k):
            raise InputError(f"{path} is not for the samples in {self._prefix}.samples.tsv. Fit K = {k} again.")
        return floats(q)

    def _warnings(self) -> Iterator[str]:
        if self._stored.left_out:
            yield _left_out(self._stored)
        for k, record in self._stored.records.items():
            if not record["converged"]:
                yield f"K = {k} did not converge."
            if names := record.get("uncorrected"):
                yield f"At K = {k}, the proportions of {', '.join(names)} could not be corrected."
            for kind in ("folds", "replicates"):
                if count := record.get(f"unconverged_{kind}"):
                    yield f"At K = {k}, {count:,} of the {kind} did not converge."
            for name, carriers in record.get("narrow_populations", {}).items():
                yield f"At K = {k}, {name} is carried by {carriers}, and may not be an ancestry."
        if count := int(self._few_calls.sum()):
            ids = self._samples["IID"].filter(self._few_calls).head(LISTED_SAMPLES)
            listed = f": {', '.join(ids)}{', ...' * (count > len(ids))}" if self._ids else ""
            yield f"Too few calls for the proportions to mean much, in {count:,} of the samples{listed}."

    def _bars(self) -> Iterator[Markup]:
        widest = max(self._q)
        names = [self._stored.records[widest]["populations"][column] for column in self._orders[widest]]
        figure = bar_plot(
            {f"K = {k}": q[:, self._orders[k]] for k, q in self._q.items()},
            pl.DataFrame(self._levels) if self._levels else None,
            few_calls=self._few_calls,
            legend=names,
            sample_ids=self._samples["IID"].to_list() if self._ids else (),
        )
        for layers in figure.findobj(PolyCollection):
            layers.set_rasterized(True)
        yield tag("h2", "Ancestry proportions")
        yield image(figure, "Stacked bars of ancestry proportions, a row for each K")
        yield caption("Samples and populations are ordered by complete-linkage clustering of their proportions.")

    def _intervals(self) -> Iterator[Markup]:
        paths = {k: path for k in self._q if (path := Path(f"{self._prefix}.{k}.intervals.tsv")).exists() and k > 1}
        if not paths:
            return
        yield tag("h2", "95% intervals")
        yield caption(
            "For each population, the samples in order of their proportion (line), with their intervals (band). "
            "Where a band stays clear of 0, chance alone does not explain that ancestry."
        )
        for k, path in paths.items():
            values = read_result(path)[:, -4 * k :].cast(pl.Float32, strict=False).to_numpy().reshape(-1, k, 4)
            names = [self._stored.records[k]["populations"][column] for column in self._orders[k]]
            figure = charts.interval_bands(values[:, self._orders[k]][:, :, [0, 2, 3]], names)
            state = {"open": ""} if k == self._shown else {}
            yield tag("details", tag("summary", f"K = {k}"), image(figure, f"Intervals at K = {k}"), **state)

    def _choice(self) -> Iterator[Markup]:
        scores, records = self._stored.scores, self._stored.records
        yield tag("h2", "Choice of K, and agreement between runs")
        figures = []
        if len(validated := scores.drop_nulls("cv_error")) > 1:
            curve = charts.cv_curve(validated, self._recommendation and self._recommendation.k)
            figures.append(image(curve, "Cross-validation error by K"))
            if not validated["prediction_error"].has_nulls():
                curve = charts.prediction_curve(validated, self._recommendation and self._recommendation.k)
                figures.append(image(curve, "Prediction error with shrunk frequencies, by K"))
        if runs := {k: record["runs"] for k, record in records.items() if len(record.get("runs", ())) > 1}:
            figures.append(image(charts.run_agreement(runs), "Each run's similarity to the best, by K"))
        yield tag("div", *figures, class_="side")
        heads = "K", "CV error", "SE", "log-likelihood", "AIC", "BIC", "runs in each mode"
        yield tag("div", table(heads, map(_score_row, records.values())), class_="side")
        yield caption("Lower CV error, AIC and BIC are better. The first mode is the best run's, and is drawn in blue.")
        if apart := sorted(set(records) - set(scores["k"])):
            ks = ", ".join(map(str, apart))
            yield caption(f"K = {ks} had other markers or options, so those scores do not compare with the rest.")

    def _checks(self) -> Iterator[Markup]:
        yield tag("h2", "Fst and residuals")
        yield caption(
            "Residuals are corrected for the correlation that fitting P induces, so a good fit is near white. "
            "A red block is a group that shares ancestry which this K does not capture."
        )
        for k, record in self._stored.records.items():
            runtime.status(f"Drawing K = {k}")
            if panels := [*self._residuals(k), *self._fst(k, record, self._orders[k])]:
                state = {"open": ""} if k == self._shown else {}
                yield tag("details", tag("summary", f"K = {k}"), tag("div", *panels, class_="side"), **state)

    def _residuals(self, k: int) -> Iterator[Markup]:
        if (path := Path(f"{self._prefix}.{k}.residuals.tsv")).exists():
            groups = read_result(path, ("samples",))
            by_sample, names = groups.columns[0] == "IID", groups[:, 0]
            hidden = not self._ids and (by_sample or self._gives_away(names.gather(_members(groups))))
            correlation = groups[:, 2:].cast(pl.Float64, strict=False).to_numpy()
            unit = "samples" if by_sample else "populations"
            # The smallest K leaves the most structure, so its order serves all.
            order = self._map_orders.setdefault(tuple(names), linkage_order(np.nan_to_num(correlation)))
            figure = charts.residual_map(correlation, order, () if hidden else names.fill_null("NA").to_list(), unit)
            yield image(figure, f"Correlation of residuals between {unit} at K = {k}")

    def _fst(self, k: int, record: Record, order: Indices) -> Iterator[Markup]:
        if (path := Path(f"{self._prefix}.{k}.fst.tsv")).exists():
            fst = read_result(path)[:, 1:].cast(pl.Float64, strict=False).to_numpy()[np.ix_(order, order)]
            names = [
                tag("span", tag("span", class_="swatch", style=f"background: {colour}"), record["populations"][column])
                for colour, column in zip(colours(k), order, strict=True)
            ]
            rows = ([names[a], *(f"{value:.3f}" for value in fst[a, :a])] for a in range(1, k))
            inflated = [caption("From AIMs, which inflate Fst.")] if record["options"].get("aims") else []
            yield tag("div", table(["Fst", *names[:-1]], rows), *inflated)

    def _aims(self) -> Iterator[Markup]:
        totals = [record["aims_score"] for record in self._stored.records.values() if record.get("aims_score")]
        if totals and (path := Path(f"{self._prefix}.aims.tsv")).exists():
            aims = read_result(path, ("chromosome", "position", "score"))
            aims = aims.cast({"position": pl.Int64, "score": pl.Float64}, strict=False)
            # `openadmix aims` may since have written another selection under this prefix.
            if any(math.isclose(total, aims["score"].sum(), abs_tol=1e-6 * len(aims)) for total in totals):
                yield tag("h2", "Ancestry-informative markers")
                yield image(charts.aims_along_genome(aims), "The score of each marker along the genome")
                yield caption(
                    f"The {len(aims):,} markers. A score is the part of the clustering loss that one removes."
                )


def _members(groups: pl.DataFrame) -> Indices:
    """Each group's row, once for each of its samples."""
    return np.repeat(np.arange(len(groups)), groups["samples"].cast(pl.Int64).to_numpy())


def _score_row(record: Record) -> list[str]:
    errors = ("" if record.get(name) is None else f"{record[name]:.5f}" for name in ("cv_error", "cv_se"))
    modes = np.bincount([run["mode"] for run in record.get("runs", [{"mode": 1}])])[1:]
    fits = (f"{record[name]:,.0f}".replace("-", "−") for name in ("loglik", "aic", "bic"))
    return [str(record["k"]), *errors, *fits, " + ".join(map(str, modes))]
