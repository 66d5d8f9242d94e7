"""What a table's header says of its columns: which form a vector, their units, and the clock.

A name is split into words, so `field.angularVelocity_x [deg/s]` has the stem "field angular
velocity", the axis x and the unit deg/s. Columns with one stem form a vector.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bm_sensors.core.errors import unknown
from bm_sensors.formats.tables.header import DATE
from bm_sensors.formats.tables.reader import Table
from bm_sensors.formats.tables.units import UNITS, is_unit, unit_size

_BRACKETED = re.compile(r"[\[({]([^\])}]*)[\])}]")
# An axis may be joined to these, before it as in "qw" and "gyrox", or after it as in "xacc".
_JOINED = (
    "[tpqrwgafv]|pos|position|trans|translation|quat|quaternion|ori|rot|gyro?|acc|accel|accl|omega"
)
_SPLITS = (
    (r"(?<=[a-z])(?=[A-Z])", " "),
    (rf"(?i)(?<![^\W_])({_JOINED})([xyzw0-4])(?![^\W_])", r"\1 \2"),
    (r"(?i)(?<![^\W_])([xyz])(acc|accel|gyro?|pos)(?![^\W_])", r"\2 \1"),
    (r"°", " deg "),
)
_TIME = re.compile(
    r"\b(\w*time(stamp|s)?|stamp|epoch)\b|^(t|ts|t?secs?|seconds|millis|micros|elapsed)\b"
)
_NOT_TIME = re.compile(r"\b(dt|delta|diff|step|relative|integral|ref|offset|zone|since|last)\b")
_PLAIN_TIME = ("t", "time", "timestamp", "time stamp", "stamp")
_NANOSECONDS = re.compile(r"(.*?) ?\b(?:n|nano) ?sec(?:ond)?s?")


@dataclass(frozen=True)
class Column:
    """One column's name, taken apart."""

    index: int
    name: str
    words: tuple[str, ...]  # in lower case, without the axis and anything in brackets
    axis: str  # x, y, z, w, a digit, or empty
    unit: str  # as written in brackets or in the row of units, or empty

    @property
    def stem(self) -> str:
        """The words, which the columns of one vector share."""
        return " ".join(self.words)

    def unit_size(self, quantity: str) -> float | None:
        """Return the size in SI of the unit that is beside the name, or that ends it."""
        if self.unit:
            return unit_size(quantity, self.unit)
        first = 0 if quantity == "time" or self.axis else 1
        for start in range(first, len(self.words)):
            size = unit_size(quantity, " ".join(self.words[start:]))
            if size:
                return size
        return None


VectorColumns = dict[str, Column]  # the columns of one vector, by axis


def named_columns(table: Table) -> list[Column]:
    """Describe every column, with an empty name where the table gives none."""
    header = table.header
    blank = [""] * header.width
    pairs = zip(header.names or blank, header.units or blank, strict=True)
    return [parse_name(index, name, unit) for index, (name, unit) in enumerate(pairs)]


def parse_name(index: int, name: str, unit: str = "") -> Column:
    """Take a column's name apart. `unit` is the column's cell in a row of units."""
    text = re.sub(r"[\[(]([0-9]+|[xyzwXYZW])[\])]", r" \1 ", name)
    units = [found.strip() for found in (*_BRACKETED.findall(text), unit.strip("[]() "))]
    units = [found for found in units if found.strip("-")]
    text = _BRACKETED.sub(" ", text)
    for pattern, spaced in _SPLITS:
        text = re.sub(pattern, spaced, text)
    words = re.findall(r"[^\W_]+", text.lower())
    # The axis is the last lone letter, for EuRoC's `w_RS_S_x`, or else a final index.
    places = [place for place, word in enumerate(words) if word in ("x", "y", "z", "w")]
    if not places and words and words[-1].isdecimal():
        places = [len(words) - 1]
    axis = words.pop(places[-1]) if places else ""
    known = [found for found in units if is_unit(found)]
    return Column(index, name, tuple(words), axis, [*known, *units, ""][0])


def vectors(columns: Sequence[Column]) -> list[VectorColumns]:
    """Group the columns that differ only in their axis and unit."""
    groups: dict[str, list[VectorColumns]] = {}
    for column in columns:
        if column.axis:
            same = groups.setdefault(bare_stem(column), [{}])
            if column.axis in same[-1]:
                same.append({})
            same[-1][column.axis] = column
    return [vector for same in groups.values() for vector in same]


def bare_stem(column: Column) -> str:
    """Return a column's words without a unit that ends them. The g of `gx` is no unit."""
    for start in range(len(column.words)):
        ending = " ".join(column.words[start:])
        if is_unit(ending) and (start or ending != "g"):
            return re.sub(r"\s*\bin$", "", " ".join(column.words[:start]))
    return column.stem


def unit_sizes(
    table: Table, columns: Sequence[Column], quantity: str, option: str
) -> list[float] | None:
    """Return the sizes in SI of the columns' units, or None if none is stated.

    `option` names the setting that settles an unknown unit, for the error.
    """
    sizes = [column.unit_size(quantity) for column in columns]
    for column, size in zip(columns, sizes, strict=True):
        if column.unit and size is None:
            known = ", ".join(UNITS[quantity])
            cause = f"the unit '{column.unit:.30}' of {column.name:.60} is not one of {known}"
            raise table.error(f"{cause}; give {option}")
    stated = {size for size in sizes if size}
    if len(stated) > 1 and None in sizes:
        raise table.error(f"{column_names(columns)} have different units, or none; give {option}")
    if not stated:
        return None
    return [size or min(stated) for size in sizes]


def find_clock(table: Table, columns: Sequence[Column], near: Column, option: str) -> list[Column]:
    """Find the column of times, or those of seconds and nanoseconds, or none.

    A message's stamp beats the time when it was received. Of the stamps of several topics, that of
    the column `near` is taken.
    """
    by_stem = {column.stem: column for column in columns}
    pairs = []  # of seconds and nanoseconds
    for column in columns:
        match = _NANOSECONDS.fullmatch(column.stem)
        if match:
            stems = [f"{match[1]} {word}".strip() for word in ("sec", "secs", "second", "seconds")]
            pairs += [[by_stem[stem], column] for stem in stems if stem in by_stem]
    timed = [
        column
        for column in columns
        if not column.axis
        and not _NOT_TIME.search(column.stem)
        and (_TIME.search(column.stem) or unit_size("time", column.stem) in (1e-3, 1e-6, 1e-9))
    ]
    stamps = [[column] for column in timed if column.stem.endswith("header stamp")]
    for clocks in (
        [pair for pair in pairs if _same_message(pair[0], near)],
        [stamp for stamp in stamps if _same_message(stamp[0], near)],
        [[column] for column in timed if column.stem == "timestamp sample"],  # PX4
        [[column] for column in timed if bare_stem(column) in _PLAIN_TIME],
        [[column] for column in timed],
    ):
        if len(clocks) > 1:
            several = column_names([clock[0] for clock in clocks])
            raise table.error(f"several columns may be the time: {several}; give {option}")
        if clocks:
            return clocks[0]
    return []


def clock_unit(table: Table, clock: Sequence[Column], option: str) -> float | None:
    """Return the seconds in one unit of the clock, if the header or its writer settles that."""
    column = clock[0]
    line_above = "".join(table.header.preamble[-1:])
    if len(clock) == 2 or DATE.fullmatch(table.header.first_row[column.index]):
        return 1.0
    stated = unit_sizes(table, clock, "time", option)
    if stated:
        return stated[0]
    if line_above.startswith("%time") and "field." in line_above:  # rostopic echo -p
        return 1e-9
    if column.stem == "sample time fine":  # Xsens
        return 1e-4
    if table.header.names[:1] == ("__time",) and column.index == 0:  # PlotJuggler
        return 1.0
    if not is_px4(table):
        return None
    return 1e-6


def is_px4(table: Table) -> bool:
    """Tell whether PX4's `ulog2csv` wrote the table."""
    names = table.header.names
    marks = {"timestamp_sample", "q[0]", "gyro_rad[0]", "xy_valid"}
    return names[:1] == ("timestamp",) and not marks.isdisjoint(names)


def choose(columns: Sequence[Column], choice: str | int) -> Column:
    """Find the column with that name, or that number from 1. Raises ValueError with the cause."""
    found = [column for column in columns if column.name == choice and column.name]
    found = found or [column for column in columns if str(column.index + 1) == str(choice)]
    if len(found) > 1:
        raise ValueError(f"several columns are named '{choice}'; give the number of one")
    if not found:
        names = [column.name or str(column.index + 1) for column in columns]
        raise ValueError(unknown("column", choice, names))
    return found[0]


def column_names(columns: Sequence[Column]) -> str:
    """List the names of some columns, for a message."""
    text = ", ".join(column.name or f"column {column.index + 1}" for column in columns)
    if len(text) <= 300:
        return text
    return text[:300] + "..."


def _same_message(stamp: Column, field: Column) -> bool:
    """Whether the words before a stamp's "header" also start the name of `field`."""
    topic = stamp.stem.partition("header")[0] if "header" in stamp.words else ""
    return field.stem.startswith(topic)
