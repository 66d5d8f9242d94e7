"""The start of a table: its titles, its names and units, and the row that fixes its shape."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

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
class Head:
    """What the start of a table says of it."""

    preamble: tuple[str, ...]  # the lines above the first row
    names: tuple[str, ...]  # of the columns as written, or empty if the file gives none
    units: tuple[str, ...]  # from a row below the names, or empty
    prose: bool  # whether there are no names, or they may be the words of a comment or a title
    delimiter: str
    line: int  # of the first row
    first: tuple[str, ...]  # its cells
    least: int  # cells in a whole row
    width: int  # the same, with any that may be empty at its end
    broken: int | None  # a line just above the first row that starts as a row does


def read_head(path: Path) -> Head:
    """Finds the first row of numbers, and the names above it."""
    with open_text(path) as file:
        start = islice(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), _MAX_LINES)
        lines = [tidy(line) for line in start]
    if any("\0" in line for line in lines[:3]):
        raise file_error(path, "not a text file: it holds binary data")
    try:
        return _head(path, lines)
    except csv.Error as error:
        raise file_error(path, f"not a table: {error}") from None


def tidy(line: str) -> str:
    """A line without its end, and with plain spaces and minus signs for their lookalikes."""
    if not line.isascii():
        line = line.translate(_LOOKALIKES)
    return line.rstrip("\n\0\x1a")


def is_content(line: str) -> bool:
    """Whether a line is neither blank nor a comment."""
    bare = line.lstrip(' \t,;|"')
    if bare.startswith(_COMMENT):
        return _SPREADSHEET_ERROR.match(bare) is not None
    return bool(bare)


def split(line: str, delimiter: str) -> list[str]:
    """A line's cells. The delimiter " " stands for any run of spaces and tabs."""
    line = line.partition(" #")[0]
    if delimiter == " ":
        # A spreadsheet takes such a line for one cell, which it may quote or pad.
        return line.replace('"', "").rstrip(",;").split()
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _head(path: Path, lines: list[str]) -> Head:
    content = [index for index, line in enumerate(lines) if is_content(line)]
    place, delimiter = _first_row(path, [lines[index] for index in content])
    first = split(lines[content[place]], delimiter)
    broken = None
    if place and _starts_with_value(lines[content[place - 1]], delimiter):
        broken = content[place - 1] + 1
    if _counts_columns(first) and place + 1 < len(content):
        place += 1
        first = split(lines[content[place]], delimiter)
    least = len(first)
    while not first[least - 1].strip():
        least -= 1
    preamble = [line for line in lines[: content[place]] if line.strip(' \t,;|"')]
    names, units, commented = _names(preamble, delimiter, least, len(first))
    named = [column for column, name in enumerate(names[: len(first)]) if name]
    width = max(least, named[-1] + 1 if named else 0)
    if not commented and delimiter != " ":
        width = max(width, len(names) if len(names) > len(first) else 0)
    if not names and preamble:
        _require_no_short_header(path, preamble[-1], delimiter, least, content[place])
    return Head(
        tuple(preamble),
        tuple([*names, *[""] * width][:width]) if names else (),
        tuple([*units, *[""] * width][:width]) if units else (),
        commented or not names or _is_spaced(preamble, names),
        delimiter,
        content[place] + 1,
        tuple(cell.strip() for cell in [*first, *[""] * width][:width]),
        least,
        width,
        broken,
    )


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
        hint = "; are there decimal commas too?" if delimiter == "," else ""
        raise file_error(path, cause + hint, line)


def _first_row(path: Path, content: list[str]) -> tuple[int, str]:
    """The index of the first row among the lines that have content, and its delimiter."""
    for index, line in enumerate(content):
        delimiter = _delimiter(line)
        # A labelled line, such as "ID,1,1,1" or ",,1,1,1", is a row only if rows follow it.
        if delimiter is None or not (
            _is_value(split(line, delimiter)[0].strip())
            or all(_delimiter(later) for later in content[index + 1 : index + 3])
        ):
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
    raise file_error(path, "holds no rows of numbers")


def _delimiter(line: str) -> str | None:
    """The first one that splits a line into values, which are many or outnumber its words."""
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


def _names(
    preamble: list[str], delimiter: str, least: int, most: int
) -> tuple[list[str], list[str], bool]:
    """The columns' names, their units, and whether the names are in a comment.

    The names are on the last line that has enough cells, unless that is a row of units.
    """
    lines = [(_cells(line, delimiter, least, most), not is_content(line)) for line in preamble]
    # A spreadsheet pads a title with empty cells.
    lines = [
        line for line in lines if sum(map(bool, line[0])) > 1 or _is_unit_row(line[0]) or most == 1
    ]
    plain = [(cells, commented) for cells, commented in lines if not commented]
    if plain and not _is_unit_row(plain[-1][0]):
        last = max(index for index, (_, commented) in enumerate(lines) if not commented)
        lines = lines[: last + 1] + [line for line in lines[last + 1 :] if _is_unit_row(line[0])]
    wide = [index for index, (cells, _) in enumerate(lines) if len(cells) >= least]
    named = [index for index in wide if not _is_unit_row(lines[index][0])]
    if not named:
        return [], [], False
    # Of several comments, one with just as many words as there are columns is no coincidence.
    exact = [index for index in named if len(lines[index][0]) <= most]
    index = exact[-1] if exact and lines[named[-1]][1] else named[-1]
    names, commented = lines[index]
    below = lines[index + 1][0] if index + 1 < len(lines) else []
    if _is_unit_row(below) or (len(below) >= least and not lines[index + 1][1]):
        return names, below, commented
    if index and _is_name_row(lines[index - 1], names, commented):
        return lines[index - 1][0], names, commented
    return names, [], commented


def _cells(line: str, delimiter: str, least: int, most: int) -> list[str]:
    """A line above the rows as cells. A comment may use another delimiter than the rows do."""
    if delimiter == " " and line.count('"') == 2:
        line = line.replace('"', "")
    bare = line if is_content(line) else re.sub(r'^"?[#%/ \t]+(\w+:\s)?', _keep_quote, line)
    # With spaces for delimiters, a unit stays with its name: "x [m]".
    words = re.findall(r'"([^"]*)"|([\[(][^\])]*[\])]|\S+(?:\s+[\[(][^\])]*[\])])?)', bare)
    splits = [split(bare, other) for other in (delimiter, ",", ";", "\t") if other != " "]
    if delimiter in " \t" or not is_content(line):
        splits.append([quoted or word for quoted, word in words])
    fitting = [cells for cells in splits if least <= len(cells) <= most]
    wide = [cells for cells in splits if len(cells) >= least]
    return [cell.strip() for cell in [*fitting, *wide, max(splits, key=len)][0]]


def _keep_quote(match: re.Match[str]) -> str:
    return '"' if match[0].startswith('"') else ""


def _is_unit_row(cells: list[str]) -> bool:
    """Whether the cells that say anything are mostly units."""
    said = [cell for cell in cells if cell.strip("-[]()1 ")]
    return 2 * sum(map(is_unit, said)) > len(said) > 0


def _is_name_row(above: tuple[list[str], bool], cells: list[str], commented: bool) -> bool:
    """Whether `cells` only qualify the full line of names above them, as unknown units do."""
    names, names_commented = above
    distinct = len(set(names)) == len(names) and len(set(cells)) < len(cells)
    return distinct and len(names) == len(cells) and commented == names_commented
