"""Builds HTML in which every plain string is text, so that nothing can miss being escaped."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

NONE = "–"  # in place of a figure that does not exist
_VOID = ("img", "meta")


@dataclass(frozen=True)
class Html:
    source: str


Content = Html | str


def tag(element: str, /, *children: Content, **attributes: str) -> Html:
    """`class_` stands for `class`."""
    pairs = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(c.source if isinstance(c, Html) else escape(c) for c in children)
    closing = "" if element in _VOID else f"</{element}>"
    return Html(f"<{element}{pairs}>{inner}{closing}")


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], text_columns: int) -> Html:
    """The columns after the first `text_columns` hold numbers."""

    def row(element: str, cells: Sequence[Content]) -> Html:
        kinds = ["text"] * text_columns + ["number"] * (len(cells) - text_columns)
        return tag("tr", *(tag(element, c, class_=k) for c, k in zip(cells, kinds, strict=True)))

    body = tag("tbody", *(row("td", cells) for cells in rows))
    return tag("div", tag("table", tag("thead", row("th", headings)), body), class_="scroll")


def picture(png: bytes, description: str, caption: str = "") -> Html:
    image = tag("img", src="data:image/png;base64," + b64encode(png).decode(), alt=description)
    return tag("figure", image, *([tag("figcaption", caption)] if caption else []))
