"""The pieces of an HTML page. Any plain string that goes into one is escaped."""

import base64
import html
import io
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from openadmix.plot.canvas import save

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin-bottom: 0 }
h2 { font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc }
img { max-width: 100%; height: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 0.88rem; white-space: nowrap }
th, td { padding: 0.15rem 0.55rem; text-align: right }
th { border-bottom: 1px solid #888 }
summary { cursor: pointer; font-weight: 600; padding: 0.3rem 0 }
.side { display: flex; flex-wrap: wrap; gap: 1rem 1.5rem; align-items: center; overflow-x: auto }
.caption { color: #555; font-size: 0.9rem }
.swatch { display: inline-block; width: 0.75em; height: 0.75em; margin-right: 0.35em; print-color-adjust: exact }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
PIXELS_AN_INCH = 130


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """A trailing underscore lets an attribute be called class."""
    settings = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else html.escape(child) for child in children)
    return Markup(f"<{name}{settings}>" + ("" if name in ("img", "meta") else f"{inner}</{name}>"))


def caption(text: str) -> Markup:
    return tag("p", text, class_="caption")


def swatch(colour: str, name: str) -> Markup:
    return tag("span", tag("span", class_="swatch", style=f"background: {colour}"), name)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", head) for head in heads)), *lines)


def image(figure: Figure, description: str) -> Markup:
    file = io.BytesIO()
    save(figure, file, "svg")
    source = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return tag("img", src=source, alt=description, width=f"{figure.get_figwidth() * PIXELS_AN_INCH:.0f}")


def page(title: str, parts: Iterable[Markup]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", content=POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("title", title),
        tag("style", Markup(STYLE)),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", *(Markup(part + "\n") for part in parts)), lang="en")
