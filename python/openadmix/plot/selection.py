"""Figures of a penalised path, and of times to events."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike

from openadmix.arrays import Doubles, Indices, spread
from openadmix.association.lasso.result import Selection
from openadmix.association.survival.hazards import FollowUp, PersonMoments
from openadmix.plot.canvas import Size, figure_of, new_axes
from openadmix.plot.style import PALETTE, WIDTH, colours, shortened, styled

MAX_LINES = 1500
MAX_POINTS = 5000
CRITERIA = {"refit": "Refitted deviance, plus prices", "hdbic": "HDBIC", "bic": "BIC", "cv": "Cross-validation error"}


def _against_lambda(axes: Axes, name: str) -> None:
    axes.set(xscale="log", xlabel="λ", ylabel=name)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    axes.invert_xaxis()


@styled()
def path_plot(selection: Selection) -> Figure:
    """Each coefficient against λ. Those of the chosen model are in colour."""
    path, strengths = selection.coefficient_path, selection.walk.table["lambda"].to_numpy()
    entered = np.unique(path.indices)
    entered = (
        entered[np.argsort(abs(path[:, entered]).max(axis=0).toarray().ravel(), descending=True)[:MAX_LINES]][::-1]
        if len(entered)
        else entered
    )
    shades = np.where(np.isin(entered, selection.model.features), PALETTE[0], "#C8C8C8")
    lines = [np.column_stack([strengths, values]) for values in path[:, entered].toarray().T]
    axes = new_axes((WIDTH / 2, 2.6))
    axes.add_collection(LineCollection(lines, colors=shades.tolist(), linewidths=0.6))
    axes.plot(strengths, np.zeros(len(strengths)), color="black", lw=0.4)
    axes.axvline(selection.strength, color=PALETTE[5], lw=0.8, ls="--")
    _against_lambda(axes, "Effect of each allele" + " on the normal scores" * selection.is_by_ranks)
    return figure_of(axes)


@styled()
def criterion_plot(selection: Selection) -> Figure:
    table, name = selection.walk.table, selection.criterion
    axes = new_axes((WIDTH / 2, 2.6))
    errors = table["cv_se"] if name == "cv" else None
    axes.errorbar(table["lambda"], table[name], errors, color=PALETTE[0], ecolor="#C8C8C8", marker="o", ms=2, lw=0.8)
    axes.axvline(
        selection.strength, color=PALETTE[5], lw=0.8, ls="--", label=f"{len(selection.model.features):,} selected"
    )
    _against_lambda(axes, CRITERIA[name])
    axes.legend()
    return figure_of(axes)


@styled()
def risk_plot(
    times: ArrayLike,
    risks: Mapping[str, ArrayLike],
    *,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draws curves of absolute risk over time.

    Parameters
    ----------
    times : array
        The times at which the risks were found.
    risks : dict
        A name for each curve, such as a row of `CaseBase.risk`.
    size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> oa.risk_plot([1, 2, 3], {"treated": [0.1, 0.15, 0.2], "untreated": [0.2, 0.3, 0.4]}).savefig("risk.png")
    """
    axes = new_axes((WIDTH / 2, 2.6), size, dpi, ax)
    lines = [
        axes.plot(times, np.ravel(risk), color=c, lw=1)[0]
        for risk, c in zip(risks.values(), colours(len(risks)), strict=True)
    ]
    axes.set(xlabel="Time", ylabel="Absolute risk", ylim=(0, None))
    axes.legend(lines, [shortened(str(name)) for name in risks])
    axes.margins(x=0)
    return figure_of(axes)


@styled()
def population_time_plot(
    time: ArrayLike,
    event: ArrayLike,
    entry: ArrayLike | None = None,
    moments: PersonMoments | None = None,
    *,
    size: Size = None,
    dpi: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draws how many people are at risk over time as an area, with each event as a point at a random height in it.

    Parameters
    ----------
    time, event, entry : array
        As for `CaseBase.fit`.
    moments : optional
        The `moments_` of a `CaseBase` fit, to draw the moments that were sampled as controls.
    size, dpi, ax
        As for `bar_plot`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import polars as pl
    >>> traits = pl.read_csv("traits.tsv", separator="\\t")
    >>> oa.population_time_plot(traits["time"], traits["event"]).savefig("follow-up.png")
    """
    follow_up, rng = FollowUp.of(time, event, entry), np.random.default_rng(0)
    starts, stops = np.sort(follow_up.entry), np.sort(follow_up.time)

    def at_risk(moment: Doubles) -> Indices:
        return np.searchsorted(starts, moment) - np.searchsorted(stops, moment)

    axes = new_axes((WIDTH / 2, 2.6), size, dpi, ax)
    grid = np.linspace(starts[0], stops[-1], 1001)[1:]
    axes.fill_between(grid, at_risk(grid), color="#E4E4E4", lw=0)
    causes = range(1, follow_up.cause.max() + 1)
    series = {} if moments is None else {"base series": ("#AAAAAA", moments.time[moments.cause == 0])}
    for cause, colour in zip(causes, colours(len(causes)), strict=True):
        series[f"cause {cause}" if len(causes) > 1 else "event"] = colour, follow_up.time[follow_up.cause == cause]
    for name, (colour, times) in series.items():
        shown = times[spread(len(times), MAX_POINTS)]
        axes.plot(
            shown,
            rng.random(len(shown)) * at_risk(shown),
            ".",
            color=colour,
            ms=2 if name == "base series" else 4,
            mew=0,
            label=name,
        )
    axes.set(xlabel="Time", ylabel="People at risk", ylim=(0, None))
    axes.margins(x=0)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(len(series), 4), markerscale=2)
    return figure_of(axes)
