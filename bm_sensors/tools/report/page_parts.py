"""The tables and figures that the report's templates lay out. All their strings are plain text."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

NONE = "–"  # in place of a number that does not exist


@dataclass(frozen=True)
class Table:
    """A table of text. The columns after the first `text_columns` hold numbers."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    title: str = ""
    footnote: str = ""


@dataclass(frozen=True)
class Illustration:
    """A PNG image. `description` stands in for it where it cannot be seen."""

    png: bytes
    description: str
    caption: str = ""

    @property
    def uri(self) -> str:
        """The image as a data URI, which keeps the page self-contained."""
        return "data:image/png;base64," + b64encode(self.png).decode()


@dataclass(frozen=True)
class Section:
    """A part of the page: illustrations, followed by tables."""

    illustrations: Sequence[Illustration] = ()
    tables: Sequence[Table] = ()
