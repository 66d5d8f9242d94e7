"""Numbers in delimited text, as loggers, spreadsheets and people write them.

The first row of numbers fixes the delimiter and the width, and the `csv` module reads the rest,
a block at a time. Comments, blank rows and repeated headers are passed over. Any other row that
is left out is reported.
"""

from __future__ import annotations

import csv
import math
import warnings
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError, file_error
from bm_sensors.formats.tables.header import (
    DATE,
    NUMBER,
    Header,
    is_content,
    read_header,
    split,
    tidy,
)
from bm_sensors.formats.text import open_text

_BLOCK = 500  # rows
_BLANK = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
_RECENT = 20  # rows with which the last one is compared

Row = tuple[int, list[str]]  # its line in the file, and its cells


@dataclass(eq=False)
class Rows:
    """The numbers that were read from a table, and the rows that were left out."""

    path: Path
    values: Floats  # (rows, columns)
    clock: Floats  # (rows, columns of time), counted from `origin` so as to keep nanoseconds
    origin: list[Decimal]
    lines: Sequence[int]  # each row's line in the file
    blank: list[int]  # the lines of rows with no value in the columns asked for
    cut: Row | None  # a last row that is not whole
    partial_line: int | None  # the line of a first row that is not whole

    def error(self, row: int, cause: str) -> InputError:
        """Make an error that points at the line of one of these rows."""
        return file_error(self.path, cause, self.lines[row])

    def warnings(self) -> list[str]:
        """Write a sentence for each kind of row that was left out."""
        found = []
        if self.partial_line:
            cause = "this line starts with a number but is no whole row, and is left out"
            found.append(f"{self.path}:{self.partial_line}: {cause}")
        if self.blank:
            cause = f"rows left out for having no values, from this one on: {len(self.blank)}"
            found.append(f"{self.path}:{self.blank[0]}: {cause}")
        if self.cut:
            found.append(f"{self.path}:{self.cut[0]}: the last row is not whole, and is left out")
        return found


@dataclass(eq=False)
class Table:
    """A table of any size, of which `header` describes the start and `read` reads some columns."""

    path: Path
    header: Header
    _cut: Row | None = None
    _marks: dict[str, int] = field(default_factory=dict)  # the first line with each decimal mark

    def error(self, cause: str) -> InputError:
        """Make an error about the table's layout, which points at its first row."""
        return file_error(self.path, cause, self.header.line)

    def read(self, columns: Sequence[int], clock: Sequence[int] = ()) -> Rows:
        """Read finite numbers from `columns`, and numbers or ISO dates from those of `clock`.

        Dates become seconds. Other columns may hold anything.
        """
        values = array("d")
        times = array("d")
        lines = array("I")
        blank: list[int] = []
        origin: list[Decimal] = []
        rows = self.rows()
        while block := list(islice(rows, _BLOCK)):
            numbers = self._numbers(block, columns)
            if not np.isfinite(numbers).all():
                kept = self._filled(block, columns, numbers)
                blank += [line for (line, _), keep in zip(block, kept, strict=True) if not keep]
                block = [row for row, keep in zip(block, kept, strict=True) if keep]
                numbers = numbers[kept]
            if not block:
                continue
            stamps = [self._exact(block, column) for column in clock]
            origin = origin or [column[0] for column in stamps]
            elapsed = [[float(s - zero) for s in c] for c, zero in zip(stamps, origin, strict=True)]
            values.frombytes(numbers.tobytes())
            times.frombytes(np.transpose(elapsed).tobytes())
            lines.extend(line for line, _ in block)
        if not lines:
            raise self.error("holds no whole row with values in the columns that are needed")
        return Rows(
            self.path,
            np.frombuffer(values).reshape(len(lines), len(columns)),
            np.frombuffer(times).reshape(len(lines), len(clock)),
            origin,
            lines,
            blank,
            self._cut,
            self.header.partial_line,
        )

    def rows(self) -> Iterator[Row]:
        """Yield each whole row as text. Only the last row of the file may be short."""
        header = self.header
        self._cut = None
        repeats = set(header.preamble)
        recent: deque[list[str]] = deque(maxlen=_RECENT)
        with open_text(self.path) as file:
            for number, raw in enumerate(islice(file, header.line - 1, None), header.line):
                line = tidy(raw)
                if not is_content(line) or line in repeats:
                    continue
                if self._cut:
                    raise self._ragged(self._cut)
                try:
                    cells = split(line, header.delimiter)
                except csv.Error as error:
                    raise file_error(self.path, f"cannot read this row: {error}", number) from None
                if len(cells) > header.width and "".join(cells[header.width :]).strip():
                    raise self._ragged((number, cells))
                if len(cells) < header.min_cells or (
                    raw[-1] != "\n" and _ends_early(cells, recent)
                ):
                    self._cut = (number, cells)
                    continue
                recent.append(cells)
                if len(cells) < header.width:
                    cells = cells + [""] * (header.width - len(cells))
                yield number, cells

    def _ragged(self, row: Row) -> InputError:
        line, cells = row
        usual = f"the first, on line {self.header.line}, has {len(self.header.first_row)}"
        return file_error(self.path, f"this row has {len(cells)} values where {usual}", line)

    def _numbers(self, block: list[Row], columns: Sequence[int]) -> Floats:
        """NaN stands for a cell that is no number."""
        if not columns:
            return np.empty((len(block), 0))
        pick = itemgetter(*columns)
        picked = [pick(cells) for _, cells in block]
        cells = picked if len(columns) == 1 else list(chain.from_iterable(picked))
        cells = self._with_points(block, cells)
        try:
            numbers = np.fromiter(map(float, cells), float)
        except ValueError:
            numbers = np.fromiter(map(_number, cells), float)
        return numbers.reshape(len(block), len(columns))

    def _with_points(self, block: list[Row], cells: list[str]) -> list[str]:
        """Decimal commas become points, unless the file has both and one may group thousands."""
        text = "".join(cells)
        for mark in ".,":
            if mark not in self._marks and mark in text:
                index = next(index for index, cell in enumerate(cells) if mark in cell)
                self._marks[mark] = block[index * len(block) // len(cells)][0]
        if len(self._marks) == 2:
            cause = (
                f"a number here has a point and one on line {self._marks[',']} has a comma; "
                "use one decimal mark, and no thousands separator"
            )
            raise file_error(self.path, cause, self._marks["."])
        if "," in text:
            return [cell.replace(",", ".") for cell in cells]
        return cells

    def _filled(self, block: list[Row], columns: Sequence[int], numbers: Floats) -> list[bool]:
        """Which rows have values. One that has only some, or something else, is refused."""
        finite = np.isfinite(numbers)
        for row in np.flatnonzero(~finite.all(1)):
            line, cells = block[row]
            if any(cells[column].strip().lower() not in _BLANK for column in columns):
                raise self._not_a_number(line, cells, columns[finite[row].argmin()])
        return [all(row) for row in finite.tolist()]

    def _exact(self, block: list[Row], column: int) -> list[Decimal]:
        """A column of times. At today's date, a float64 would be 256 ns coarse."""
        texts = [cells[column].strip() for _, cells in block]
        if DATE.fullmatch(texts[0]):
            return [self._date(row, column) for row in block]
        valid = np.abs(self._numbers(block, [column])[:, 0]) < 1e30
        if not valid.all():
            line, cells = block[int(valid.argmin())]
            raise self._not_a_number(line, cells, column)
        try:
            return [Decimal(text.replace(",", ".")) for text in texts]
        except ArithmeticError:
            raise file_error(self.path, "a time has an absurd exponent", block[0][0]) from None

    def _date(self, row: Row, column: int) -> Decimal:
        line, cells = row
        text = cells[column].strip()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy applies a time zone, but warns of it
            try:
                if DATE.fullmatch(text):
                    date = np.datetime64(text.replace(",", "."), "ns")
                    return Decimal(int(date.astype(np.int64))).scaleb(-9)
            except ValueError:
                pass
        raise file_error(self.path, f"'{text:.40}' should be an ISO date and time", line)

    def _not_a_number(self, line: int, cells: list[str], column: int) -> InputError:
        place = f"column {column + 1}"
        if self.header.names and self.header.names[column]:
            place += f" ({self.header.names[column]:.60})"
        cell = cells[column].strip()
        if not cell:
            return file_error(self.path, f"{place} is empty", line)
        return file_error(self.path, f"{place} should be a finite number, not '{cell:.40}'", line)


def read_table(path: Path) -> Table:
    """Open a table, and read as far as its first rows."""
    return Table(path, read_header(path))


def _ends_early(cells: list[str], recent: deque[list[str]]) -> bool:
    """Whether a row with no line end stops short, to judge by those before it."""
    if recent and len(cells) < min(map(len, recent)) - 1:
        return True
    if len(recent) < _RECENT or any(len(row) != len(cells) for row in recent):
        return False
    shortest = min(len(row[-1].strip(" -")) for row in recent)
    return len(cells[-1].strip(" -")) < shortest - 1 or cells[-1].endswith(("-", "+", "e", "E"))


def _number(cell: str) -> float:
    if NUMBER.fullmatch(cell.strip()):
        return float(cell)
    return math.nan
