"""The start of a table: its titles, its names and units, and the row that fixes its shape."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bm_sensors.core.errors import file_error
from bm_sensors.formats.tables.units import is_unit
from bm_sensors.formats.text import open_text

NUMBER = re.compile(r"[-+]?((\d+([.,]\d+|\.)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.I | re.A)
DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d{1,9})?(Z|[-+]\d\d:?\d\d)?", re.A)

_DELIMITERS = (";", "|", "\t", ",", " ")
_COMMENT = ("#", "%", "//", "```")
_SPREADSHEET_ERROR = re.compile(r'#(N/A|NAME\?|[A-Z/0]+!|#+(?="?[,;\t]"?[-\d]))')
_SEVERAL_NUMBERS = re.compile(r"[-+.,\de]*\d\s+[-+.]*\d[-+.,\de\s]*", re.I)
_LOOKALIKES = str.maketrans(
    {"\u2212": "-", "\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None}
)
_POSE_VALUES = 7
_MAX_LINES = 2000  # above the first row
_MAX_LINE_LENGTH = 1 << 20


@dataclass(frozen=True)
class Header:
    """What the start of a table says about its columns and the shape of its rows."""

    preamble: tuple[str, ...]  # the lines above the first row
    names: tuple[str, ...]  # of the columns as written, or empty if the file gives none
    units: tuple[str, ...]  # from a row below the names, or empty
    names_uncertain: bool  # whether there are none, or they may be the words of a comment or title
    delimiter: str
    line: int  # of the first row
    first_row: tuple[str, ...]
    min_cells: int  # in a whole row
    width: int  # the same, with any cells that may be empty at its end
    partial_line: int | None  # a line just above the first row that starts as a row does


class _Line(NamedTuple):
    """A line above the rows, split into cells."""

    cells: list[str]
    is_comment: bool


def read_header(path: Path) -> Header:
    """Find the first row of numbers, and the names and units above it."""
    with open_text(path) as file:
        start = islice(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), _MAX_LINES)
        lines = [tidy(line) for line in start]
    if any("\0" in line for line in lines[:3]):
        raise file_error(path, "not a text file: it holds binary data")
    try:
        return _parse_header(path, lines)
    except csv.Error as error:
        raise file_error(path, f"not a table: {error}") from None


def tidy(line: str) -> str:
    """Strip a line's end, and replace lookalikes of spaces and minus signs by the plain ones."""
    if not line.isascii():
        line = line.translate(_LOOKALIKES)
    return line.rstrip("\n\0\x1a")


def is_content(line: str) -> bool:
    """Tell whether a line is neither blank nor a comment."""
    bare = line.lstrip(' \t,;|"')
    if bare.startswith(_COMMENT):
        return _SPREADSHEET_ERROR.match(bare) is not None
    return bool(bare)


def split(line: str, delimiter: str) -> list[str]:
    """Split a line into cells. The delimiter " " stands for any run of spaces and tabs."""
    line = line.partition(" #")[0]
    if delimiter == " ":
        # A spreadsheet takes such a line for one cell, which it may quote or pad.
        return line.replace('"', "").rstrip(",;").split()
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _parse_header(path: Path, lines: list[str]) -> Header:
    content = [index for index, line in enumerate(lines) if is_content(line)]
    place, delimiter = _find_first_row(path, [lines[index] for index in content])
    first_row = split(lines[content[place]], delimiter)
    partial_line = None
    if place and _starts_with_value(lines[content[place - 1]], delimiter):
        partial_line = content[place - 1] + 1
    if _counts_columns(first_row) and place + 1 < len(content):
        place += 1
        first_row = split(lines[content[place]], delimiter)
    min_cells = len(first_row)
    while not first_row[min_cells - 1].strip():
        min_cells -= 1

    preamble = [line for line in lines[: content[place]] if line.strip(' \t,;|"')]
    names, units, in_comment = _names_and_units(preamble, delimiter, min_cells, len(first_row))
    if not names and preamble:
        _require_no_short_header(path, preamble[-1], delimiter, min_cells, content[place])

    # A column that has a name counts, even if the first row leaves it empty.
    named = [number for number, name in enumerate(names[: len(first_row)], 1) if name]
    width = max([min_cells, *named])
    if not in_comment and delimiter != " " and len(names) > len(first_row):
        width = len(names)
    return Header(
        preamble=tuple(preamble),
        names=_fitted(names, width),
        units=_fitted(units, width),
        names_uncertain=in_comment or not names or _is_spaced(preamble, names),
        delimiter=delimiter,
        line=content[place] + 1,
        first_row=_fitted([cell.strip() for cell in first_row], width),
        min_cells=min_cells,
        width=width,
        partial_line=partial_line,
    )


def _fitted(cells: list[str], width: int) -> tuple[str, ...]:
    """The cells cut or padded to `width`, unless there are none."""
    if not cells:
        return ()
    return tuple(cells[:width] + [""] * (width - len(cells)))


def _is_spaced(preamble: list[str], names: list[str]) -> bool:
    """Whether only spaces part the names, as they do the words of a title."""
    return any(line.split()[: len(names)] == names for line in preamble)


def _require_no_short_header(path: Path, above: str, delimiter: str, width: int, line: int) -> None:
    """Names that do not match the columns in number must not be passed over as a title."""
    cells = [cell.strip() for cell in split(above, delimiter)]
    if (
        is_content(above)
        and delimiter != " "
        and 2 * len(cells) > width > len(cells) > 2
        and all(cells)
    ):
        cause = f"the header names {len(cells)} columns, but the rows have {width}"
        if delimiter == ",":
            cause += "; are there decimal commas too?"
        raise file_error(path, cause, line)


def _find_first_row(path: Path, content: list[str]) -> tuple[int, str]:
    """The index of the first row among the lines that have content, and its delimiter."""
    for index, line in enumerate(content):
        delimiter = _delimiter(line)
        if delimiter is None:
            continue
        # A labelled line, such as "ID,1,1,1" or ",,1,1,1", is a row only if rows follow it.
        is_labelled = not _is_value(split(line, delimiter)[0].strip())
        if is_labelled and not all(_delimiter(later) for later in content[index + 1 : index + 3]):
            continue
        # A damaged or empty row is still a row, to be reported.
        while index and _starts_with_value(content[index - 1], delimiter):
            if len(split(content[index - 1], delimiter)) != len(split(line, delimiter)):
                break
            index -= 1
        return index, delimiter
    for index, line in enumerate(content):
        if NUMBER.fullmatch(line.strip(' \t"')):
            return index, "\t"  # a single column
    raise file_error(path, f"holds no rows of numbers in its first {_MAX_LINES:,} lines")


def _delimiter(line: str) -> str | None:
    """The first delimiter that splits a line into values that are many or outnumber its words."""
    for delimiter in _DELIMITERS:
        cells = [cell.strip() for cell in split(line, delimiter) if cell.strip()]
        values = sum(map(_is_value, cells))
        merged = any(_SEVERAL_NUMBERS.fullmatch(cell) for cell in cells)
        plenty = 2 * values > len(cells) or (values >= _POSE_VALUES and delimiter != " ")
        if values >= 2 and plenty and not merged:
            return delimiter
    return None


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _starts_with_value(line: str, delimiter: str) -> bool:
    return _is_value(next((cell.strip() for cell in split(line, delimiter) if cell.strip()), ""))


def _counts_columns(cells: list[str]) -> bool:
    """Whether they are the names that pandas gives to columns without any: 0, 1, 2..."""
    named = cells[1:] if cells[0] == "" else cells
    return len(named) > 5 and named == [str(number) for number in range(len(named))]


def _names_and_units(
    preamble: list[str], delimiter: str, min_cells: int, max_cells: int
) -> tuple[list[str], list[str], bool]:
    """The columns' names, their units, and whether the names are in a comment.

    The names are on the last line that has enough cells, unless that is a row of units.
    """
    lines = _candidate_lines(preamble, delimiter, min_cells, max_cells)
    named = [
        index
        for index, line in enumerate(lines)
        if len(line.cells) >= min_cells and not _is_unit_row(line.cells)
    ]
    if not named:
        return [], [], False
    index = named[-1]
    # Of several comments, one with just as many words as there are columns is no coincidence.
    exact = [place for place in named if len(lines[place].cells) <= max_cells]
    if exact and lines[index].is_comment:
        index = exact[-1]

    names = lines[index]
    if index + 1 < len(lines):
        below = lines[index + 1]
        if _is_unit_row(below.cells) or (len(below.cells) >= min_cells and not below.is_comment):
            return names.cells, below.cells, names.is_comment
    if index and _qualifies(names, above=lines[index - 1]):
        return lines[index - 1].cells, names.cells, names.is_comment
    return names.cells, [], names.is_comment


def _candidate_lines(
    preamble: list[str], delimiter: str, min_cells: int, max_cells: int
) -> list[_Line]:
    """The lines above the rows that may hold names or units."""
    lines = []
    for text in preamble:
        cells = _cells(text, delimiter, min_cells, max_cells)
        # One filled cell is a title, which a spreadsheet pads with empty ones.
        if sum(map(bool, cells)) > 1 or _is_unit_row(cells) or max_cells == 1:
            lines.append(_Line(cells, is_comment=not is_content(text)))
    plain = [index for index, line in enumerate(lines) if not line.is_comment]
    if not plain or _is_unit_row(lines[plain[-1]].cells):
        return lines
    # A comment below the names can only give their units.
    end = plain[-1] + 1
    return lines[:end] + [line for line in lines[end:] if _is_unit_row(line.cells)]


def _cells(line: str, delimiter: str, min_cells: int, max_cells: int) -> list[str]:
    """A line above the rows as cells. A comment may use another delimiter than the rows do."""
    if delimiter == " " and line.count('"') == 2:
        line = line.replace('"', "")
    bare = line if is_content(line) else re.sub(r'^"?[#%/ \t]+(\w+:\s)?', _keep_quote, line)
    # With spaces for delimiters, a unit stays with its name: "x [m]".
    words = re.findall(r'"([^"]*)"|([\[(][^\])]*[\])]|\S+(?:\s+[\[(][^\])]*[\])])?)', bare)
    splits = [split(bare, other) for other in (delimiter, ",", ";", "\t") if other != " "]
    if delimiter in " \t" or not is_content(line):
        splits.append([quoted or word for quoted, word in words])
    fitting = [cells for cells in splits if min_cells <= len(cells) <= max_cells]
    wide = [cells for cells in splits if len(cells) >= min_cells]
    return [cell.strip() for cell in [*fitting, *wide, max(splits, key=len)][0]]


def _keep_quote(match: re.Match[str]) -> str:
    if not match[0].startswith('"'):
        return ""
    return '"'


def _is_unit_row(cells: list[str]) -> bool:
    """Whether the cells that say anything are mostly units."""
    said = [cell for cell in cells if cell.strip("-[]()1 ")]
    return 2 * sum(map(is_unit, said)) > len(said) > 0


def _qualifies(line: _Line, above: _Line) -> bool:
    """Whether a line only qualifies the full line of names above it, as unknown units do."""
    names_differ = len(set(above.cells)) == len(above.cells)
    repeats = len(set(line.cells)) < len(line.cells)
    alike = len(above.cells) == len(line.cells) and above.is_comment == line.is_comment
    return names_differ and repeats and alike
