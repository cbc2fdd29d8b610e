"""The figures by which a study is judged: the choice of K, the residuals and Fst."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from openadmix import checks
from openadmix.ancestry.choice import scores_table, shortfalls
from openadmix.ancestry.records import comparable
from openadmix.ancestry.residuals import Residuals
from openadmix.ancestry.result import Fit, Study
from openadmix.errors import InputError
from openadmix.plot.canvas import Size, extent, figure_of, inches, new_axes
from openadmix.plot.panels import Panels, as_study, as_written
from openadmix.plot.ranks import Order
from openadmix.plot.style import (
    FONT,
    PALETTE,
    SMALLEST_FONT,
    WIDTH,
    fitted,
    font_for,
    line_height,
    shortened,
    styled,
    text_width,
)

type Fits = Study | Fit | str | os.PathLike[str]

# The scale of a residual map is never finer than this, or noise would look like a finding.
LEAST_CORRELATION = 0.02
NAMED_GROUPS = 130
# In inches: a map's usual side, and its colour bar with the text beside it.
MAP_SIDE, COLOUR_BAR = 3.4, 0.75


@styled()
def cv_plot(
    study: Fits,
    error: Literal["both", "cv", "prediction"] = "both",
    *,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draws the error in predicting hidden calls against K, with a ring round the recommended K.

    Parameters
    ----------
    study : Study or path
        Fits with `cv`, or the prefix of their files.
    error : {"both", "cv", "prediction"}
        "prediction" is the error on which the recommendation rests. A K whose whisker reaches down to the lowest
        point predicts as well as any. "cv" is ADMIXTURE's cross-validation error, with its standard errors.
    size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> oa.cv_plot(oa.fit_range("cohort.bed", [2, 3], cv=True), size="85mm").savefig("cv.pdf")
    """
    checks.one_of("error", error, ("both", "cv", "prediction"))
    study = as_study(study)
    records = {record["k"]: record for record in comparable(fit.record for fit in study.values())}
    if not len(
        scores := scores_table(records.values()).drop_nulls("cv_error" if error == "both" else f"{error}_error")
    ):
        raise InputError("The study was not cross-validated, so it has no curve. Fit it with --cv, or cv=True.")
    ks, curves = scores["k"].to_numpy(), []
    if error != "cv" and not scores["prediction_error"].has_nulls():
        margins = shortfalls([records[k]["stretch_errors"] for k in ks])[1]
        curves.append(("Prediction error", scores["prediction_error"], margins))
    if error != "prediction":
        curves.append(("ADMIXTURE's CV error", scores["cv_error"], scores["cv_se"].to_numpy()))
    axes = new_axes((WIDTH / 2, 2.2), size, dpi, ax)
    for place, (name, values, whiskers) in enumerate(curves):
        own, colour = (axes.twinx(), "0.5") if place else (axes, PALETTE[0])
        own.errorbar(ks, values, whiskers, color=colour, marker="o", ms=3, lw=1, capsize=2, ls=":" if place else "-")
        own.set_ylabel(name, color=colour)
    if (is_chosen := ks == study.recommended_k).any():
        axes.plot(
            ks[is_chosen], curves[0][1].filter(is_chosen), "o", ms=8, mfc="none", color=PALETTE[5], label="Recommended"
        )
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, borderaxespad=0)
    axes.set_xlabel("K")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure_of(axes)


def residual_plot(
    study: Fits,
    k: int | None = None,
    *,
    order: Order = None,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draws the correlation of what a fit leaves unexplained. A red block shares ancestry that the fit lacks.

    The groups are the populations if the fit was given labels, and otherwise up to 120 samples.

    Parameters
    ----------
    study : Study, Fit or path
        The fits, or the prefix of their files.
    k : int, optional
        Which one to draw. By default the recommended K, or else the largest.
    order, size, dpi, ax
        As for `bar_plot`. The groups stand in the order of the bars.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> oa.residual_plot(oa.fit("cohort.bed", 2, labels="labels.tsv")).savefig("residuals.png")
    """
    study = as_study(study)
    if (residuals := chosen_fit(study, k).checks.residuals) is None:
        raise InputError("This fit has no residuals. A projection has none, and a loaded fit needs its residuals.tsv.")
    return draw_residuals(residuals, Panels.of(study, order=order), True, size, dpi, ax)


@styled()
def draw_residuals(
    residuals: Residuals,
    panels: Panels,
    is_named: bool,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    shown = [group.name for group in panels.arrangement.populations]
    if not residuals.by_population and panels.samples is not None:
        shown = panels.samples["IID"][panels.arrangement.order].to_list()
    places = {name: place for place, name in enumerate(shown)}
    order = np.argsort([places.get(name, len(places)) for name in residuals.names], stable=True)
    correlation = as_written(residuals.correlation)[np.ix_(order, order)]
    limit = max(LEAST_CORRELATION, float(np.quantile(np.abs(np.nan_to_num(correlation)), 0.995)))
    names = [residuals.names[index] for index in order] if is_named and len(order) <= NAMED_GROUPS else []
    axes = _map_axes(names, len(order), size, dpi, ax)
    shades = colormaps["RdBu_r"].with_extremes(bad="#CCCCCC")
    image = axes.imshow(correlation, shades, vmin=-limit, vmax=limit, interpolation="nearest", aspect="auto")
    if not len(axes.get_xticks()):
        axes.set_xlabel(f"{len(order)} {'populations' if residuals.by_population else 'samples'}, as in the bars")
    figure_of(axes).colorbar(image, ax=axes, shrink=0.8, label="Correlation of residuals", extend="both")
    return figure_of(axes)


@styled()
def fst_plot(
    study: Fits,
    k: int | None = None,
    *,
    colors: str | Iterable[Any] | None = None,
    names: str | Sequence[str] | None = None,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draws Fst between the ancestral populations of a fit, each marked with the colour of its bars.

    Parameters
    ----------
    study : Study, Fit or path
        The fits, or the prefix of their files.
    k : int, optional
        Which one to draw. By default the recommended K, or else the largest.
    colors, names, size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> oa.fst_plot(oa.fit("cohort.bed", 3), names=["A", "B", "C"]).savefig("fst.png")
    """
    study = as_study(study)
    fit, panels = chosen_fit(study, k), Panels.of(study).with_key(colors, names)
    columns = panels.columns[list(study).index(fit.k)]
    fst, titles = fit.fst[np.ix_(columns, columns)], panels.names[: fit.k] or [fit.populations[c] for c in columns]
    axes = _map_axes(titles, fit.k, size, dpi, ax)
    image = axes.imshow(
        np.ma.masked_where(np.eye(fit.k, dtype=bool), fst), "Greys", vmin=0, vmax=1.4 * fst.max() or 1, aspect="auto"
    )
    cell = 0.6 * min(extent(axes)) / fit.k
    font = min(FONT, FONT * cell / text_width("0.000"))
    for a in range(fit.k):
        axes.fill_between([a - 0.5, a + 0.5], a - 0.5, a + 0.5, color=panels.colours[a], lw=0)
        for b in range(fit.k if font >= SMALLEST_FONT else 0):
            shade = "white" if fst[a, b] > 0.75 * fst.max() else "black"
            axes.text(b, a, f"{fst[a, b]:.3f}" * (a != b), size=font, color=shade, ha="center", va="center")
    figure_of(axes).colorbar(image, ax=axes, shrink=0.8, label="Fst" + " of the AIMs" * bool(fit.options.get("aims")))
    return figure_of(axes)


def chosen_fit(study: Study, k: int | None) -> Fit:
    if k is not None:
        checks.one_of("k", k, study)
    return study[k or study.recommended_k or max(study)]


def _map_axes(names: Sequence[str], count: int, size: Size, dpi: float | None, ax: Axes | None) -> Axes:
    """For a square of `count` rows and columns, with their names if there is room."""
    longest = max((text_width(shortened(name)) for name in names), default=0)
    side = max(MAP_SIDE, line_height() * len(names) + longest + 0.2)
    width, height = inches(size)
    axes = new_axes(
        (side + COLOUR_BAR, side),
        (width, width - COLOUR_BAR) if width and not height and width <= 24 else size,
        dpi,
        ax,
    )
    figure = figure_of(axes)
    side = min(figure.get_figwidth() - COLOUR_BAR, figure.get_figheight()) if ax is None else 0.75 * min(extent(axes))
    margin = min(longest, 0.35 * side)
    font = font_for(count, side - margin - 0.15)
    ticks = [fitted(name, margin, font) for name in names] if font >= SMALLEST_FONT else []
    axes.set_xticks(range(len(ticks)), ticks, rotation=90, size=font)
    axes.set_yticks(range(len(ticks)), ticks, size=font)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(True)
    return axes
