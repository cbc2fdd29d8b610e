"""The report's table of populations."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtrit

from openadmix.ancestry.result import Fit
from openadmix.plot.page import Markup, caption, swatch, table, tag
from openadmix.plot.panels import Panels, as_written

MOST_ROWS = 500


def population_table(panels: Panels, k: int, names: Sequence[str], fit: Fit | None) -> Iterator[Markup]:
    """Each one's size, missing calls and mean ancestry, in the order of the bars."""
    place = [q.shape[1] for q in panels.matrices].index(k)
    q, (order, groups, _) = panels.matrices[place].astype(np.float64), panels.arrangement
    se = np.zeros_like(q)
    if fit and fit.intervals is not None:
        se = as_written(fit.intervals[:, -4 * k :]).reshape(-1, k, 4)[:, panels.columns[place], 1].astype(np.float64)
    missing = None if fit is None else 1 - fit.samples["calls"].to_numpy() / fit.variants["used"].sum()
    rows = []
    for name, start, stop in groups[:MOST_ROWS]:
        own, count = order[start:stop], stop - start
        means, chance = q[own].mean(axis=0), 1.96 * np.sqrt(np.square(se[own]).mean(axis=0) / count)
        scatter = stdtrit(count - 1, 0.975) * q[own].std(axis=0, ddof=1) / np.sqrt(count) if count > 1 else 0
        cells = (
            f"{mean:.2f}" + f" ({max(mean - half, 0):.2f}–{min(mean + half, 1):.2f})" * bool(count > 1 or half)
            for mean, half in zip(means, np.maximum(scatter, chance), strict=True)
        )
        rows.append([name or "all", f"{count:,}", *([] if missing is None else [f"{missing[own].mean():.1%}"]), *cells])
    heads = ["population", "samples", *(["missing"] * bool(fit)), *map(swatch, panels.colours, names, strict=False)]
    yield tag("div", table(heads, rows), class_="side")
    yield caption(
        f"Mean ancestry at K = {k}, with a 95% interval for the mean. That comes from the differences among a "
        "population's samples, and is no narrower than their own errors allow."
        + f" Only the first {MOST_ROWS} populations are listed."
        * (len(groups) > MOST_ROWS)
    )
