"""The names under and over a row of bars, moved apart and made smaller until none touches another."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory
from scipy.optimize import isotonic_regression

from openadmix.arrays import Doubles
from openadmix.plot.ordering import Group
from openadmix.plot.style import FONT, SMALLEST_FONT, fitted, font_for, line_height, shortened, text_width

# In inches: the lines from the bars to the names under them, and the gap to the names over them.
LEADER, GAP = 0.12, 0.09


class Names(NamedTuple):
    groups: list[Group]
    """With their names as they are to be written."""
    places: Doubles
    size: float
    is_upright: bool

    @classmethod
    def of(cls, groups: list[Group], n_samples: int, width: float, tallest: float, may_lie: bool = False) -> Names:
        """For a row `width` inches wide. Where even the smallest font is too large, the largest groups are named."""
        centres = np.array([(group.start + group.stop) / 2 for group in groups])
        spans = (width * (group.stop - group.start) / n_samples for group in groups)
        if may_lie and all(text_width(shortened(g.name)) + 0.02 < span for g, span in zip(groups, spans, strict=True)):
            return cls([group._replace(name=shortened(group.name)) for group in groups], centres, FONT, False)
        groups = largest(groups, int(width / line_height(SMALLEST_FONT)))
        size = font_for(len(groups), width)
        longest = max((text_width(shortened(group.name), size) for group in groups), default=0)
        size = max(min(size, size * tallest / max(longest, 1e-9)), min(size, SMALLEST_FONT))
        room = line_height(size) / width * n_samples * (np.arange(len(groups)) + 0.5)
        free = isotonic_regression([(group.start + group.stop) / 2 for group in groups] - room).x if groups else room
        places = np.clip(free, 0, max(n_samples - room[-1] - room[0], 0)) + room if groups else room
        return cls([group._replace(name=fitted(group.name, tallest, size)) for group in groups], places, size, True)

    @property
    def height(self) -> float:
        """In inches, with what lies between the names and the bars."""
        if not self.groups:
            return 0.0
        widths = (text_width(group.name, self.size) for group in self.groups)
        return LEADER + 0.03 + max(widths) if self.is_upright else GAP + line_height()

    def draw_under(self, axes: Axes) -> None:
        self._draw(axes, 0, -1)

    def draw_over(self, axes: Axes) -> None:
        """With a rule along each group."""
        self._draw(axes, 1, 1)
        inset = axes.get_xlim()[1] / 400
        ends = ((own.start, own.stop, min(inset, (own.stop - own.start) / 4)) for own in self.groups)
        _lines(axes, [[(start + cut, 0.04), (stop - cut, 0.04)] for start, stop, cut in ends], 0.8, _from_edge(axes, 1))

    def _draw(self, axes: Axes, edge: int, sign: int) -> None:
        transform, depth = _from_edge(axes, edge), sign * (LEADER if self.is_upright else GAP - 0.04)
        if self.is_upright:
            start = 0.04 * edge
            bends = zip(((group.start + group.stop) / 2 for group in self.groups), self.places, strict=True)
            steps = np.linspace(start, depth, 5)
            _lines(axes, [[(a, start), (a, steps[1]), (b, steps[3]), (b, depth)] for a, b in bends], 0.4, transform)
        for group, place in zip(self.groups, self.places, strict=True):
            side = "bottom" if edge else "top"
            axes.text(
                place,
                1.2 * depth,
                group.name,
                size=self.size,
                rotation=90 * self.is_upright,
                ha="center",
                va=side,
                transform=transform,
            )


def largest(groups: list[Group], count: int) -> list[Group]:
    return sorted(sorted(groups, key=lambda group: group.start - group.stop)[:count], key=lambda group: group.start)


def _from_edge(axes: Axes, edge: int) -> Transform:
    """Samples across, and inches up from the bottom or the top of the axes."""
    inches = axes.figure.dpi_scale_trans + ScaledTranslation(0, edge, axes.transAxes)  # type: ignore[arg-type]
    return blended_transform_factory(axes.transData, inches)


def _lines(axes: Axes, lines: list[list[tuple[float, float]]], thickness: float, transform: Transform) -> None:
    collection = LineCollection(lines, colors="black", linewidths=thickness, transform=transform, clip_on=False)
    collection.set_in_layout(False)
    axes.add_collection(collection, autolim=False)
