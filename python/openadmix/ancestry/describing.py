"""What a fit's populations stand for, in the words of its labels."""

import polars as pl

from openadmix.arrays import Floats

NAMED_LABELS = 3
# A label is named beside the first if its samples have at least this share of the first's proportion.
NEARLY_AS_HIGH = 0.75
# A label with less than this of a population does not stand for it.
LEAST_MEAN = 0.1


def descriptions(q: Floats, labels: pl.Series) -> tuple[str, ...]:
    """For each column, the labels with the highest means. A label of one sample may be its name, so is left out."""
    table = pl.from_numpy(q, orient="row").with_columns(label=labels).drop_nulls("label")
    means = table.filter(pl.len().over("label") > 1).group_by("label", maintain_order=True).mean()
    found = []
    for column in means.columns[1:] if len(means) else ():
        highest = means.filter(pl.col(column) >= NEARLY_AS_HIGH * pl.col(column).max())
        rows = highest.sort(column, descending=True, maintain_order=True).select("label", column).rows()
        more = f" and {len(rows) - NAMED_LABELS} more" * (len(rows) > NAMED_LABELS)
        if rows[0][1] < LEAST_MEAN:
            found.append("rare in every labelled group")
            continue
        found.append("highest in " + ", ".join(f"{label} ({mean:.0%})" for label, mean in rows[:NAMED_LABELS]) + more)
    return tuple(found)
