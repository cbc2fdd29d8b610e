"""How results show themselves in a notebook."""

import html

import polars as pl


def summary_html(text: str, table: pl.DataFrame) -> str:
    """A sentence above the first and last rows of a table."""
    return f"<p>{html.escape(text)}</p>{table._repr_html_()}"
