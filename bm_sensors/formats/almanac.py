"""GPS almanacs, in the YUMA and SEM formats of ICD-GPS-240.

YUMA labels each value and gives radians. SEM gives bare numbers in semicircles, and the inclination
as an offset from 0.3 of one. Both may count weeks modulo 1024.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bm_sensors.core.errors import file_error
from bm_sensors.formats.text import read_text

WEEK = 604_800  # seconds


class Orbit(NamedTuple):
    """Kepler's elements, in metres and radians, at `time` seconds into GPS week `week`."""

    week: float
    time: float
    radius: float  # the semi-major axis
    eccentricity: float
    inclination: float
    node: float  # the ascending node's longitude at the start of the week
    node_rate: float
    perigee: float
    anomaly: float


class Satellite(NamedTuple):
    """One satellite of an almanac, by its PRN number."""

    prn: int
    healthy: bool
    orbit: Orbit


class _Value(NamedTuple):
    number: float
    line: int


_Record = dict[str, _Value]

# By field, its name and how a YUMA label begins once all but its letters are taken out.
_FIELDS = {
    "prn": ("ID", "id|prn"),
    "health": ("Health", "health"),
    "eccentricity": ("Eccentricity", "ecc"),
    "time": ("Time of Applicability", "timeof"),
    "inclination": ("Orbital Inclination", "orbitalinc|inclin"),
    "node_rate": ("Rate of Right Ascen", "rateof"),
    "root": ("SQRT(A)", "sqrt"),
    "node": ("Right Ascen at Week", "rightasc"),
    "perigee": ("Argument of Perigee", "argumentof"),
    "anomaly": ("Mean Anom", "meananom"),
    "week": ("week", "week"),
}
_SEM = (
    *("prn", "svn", "accuracy", "eccentricity", "inclination", "node_rate", "root", "node"),
    *("perigee", "anomaly", "af0", "af1", "health", "configuration"),
)
_ANGLES = ("inclination", "node_rate", "node", "perigee", "anomaly")
_TURN = (-6.3, 6.3)
_LIMITS = {
    "prn": (1, 999),
    "eccentricity": (0, 0.5),
    "time": (0, WEEK),
    "week": (0, 9999),
    "root": (2600, 10_000),
    "inclination": (-0.1, 3.2),
    "node_rate": (-1e-5, 1e-5),
    "node": _TURN,
    "perigee": _TURN,
    "anomaly": _TURN,
}


def read_almanac(path: Path) -> list[Satellite]:
    """Read a YUMA or SEM almanac, whichever the contents show it to be."""
    rows = enumerate(read_text(path).replace("\u2212", "-").split("\n"), 1)
    stripped = ((number, row.partition("#")[0].strip()) for number, row in rows)
    lines = [(number, text) for number, text in stripped if text]
    is_yuma = any(_field(text) for _, text in lines)
    records = _yuma(lines, path) if is_yuma else _sem(lines, path)
    satellites: dict[int, Satellite] = {}
    for record in records:
        satellite = _satellite(record, path)
        if satellites.setdefault(satellite.prn, satellite) != satellite:
            cause = f"PRN {satellite.prn} is given twice, with different values"
            raise file_error(path, cause, record["prn"].line)
    return list(satellites.values())


def _field(text: str) -> str | None:
    """The field that a line of a YUMA almanac gives, if it is such a line."""
    label, colon, _ = text.partition(":")
    letters = re.sub("[^a-z]", "", label.lower())
    for field, (_, start) in _FIELDS.items():
        if colon and re.match(start, letters):
            return field
    return None


def _number(text: str, path: Path, line: int) -> _Value:
    try:
        return _Value(float(text.lower().replace("d", "e")), line)  # Fortran writes 1.0D-3
    except ValueError:
        raise file_error(path, f"{text.strip()[:40]!r} is not a number", line) from None


def _yuma(lines: list[tuple[int, str]], path: Path) -> Iterator[_Record]:
    record: _Record = {}
    for line, text in lines:
        field = _field(text)
        if field:
            if field in record:
                yield record
                record = {}
            record[field] = _number(text.partition(":")[2], path, line)
    yield record


def _sem(lines: list[tuple[int, str]], path: Path) -> Iterator[_Record]:
    start = next((i for i, (_, text) in enumerate(lines) if text.split()[0].isdecimal()), None)
    if start is None or len(lines) < start + 2 or len(lines[start + 1][1].split()) != 2:
        cause = "not an almanac: YUMA has lines such as 'ID: 01', and SEM starts with the number "
        raise file_error(path, cause + "of satellites, then a line with week and time")
    (line, title), *body = lines[start:]
    count = int(title.split()[0])
    week, time, *values = (_number(word, path, n) for n, text in body for word in text.split())
    if not count or len(values) != count * len(_SEM):
        cause = f"this SEM almanac announces {count} satellites of {len(_SEM)} numbers each, "
        raise file_error(path, cause + f"but holds {len(values)} numbers", line)
    for first in range(0, len(values), len(_SEM)):
        record = dict(zip(_SEM, values[first:], strict=False)) | {"week": week, "time": time}
        for name in _ANGLES:
            semicircles = record[name].number
            if name == "inclination":
                semicircles += 0.3
            record[name] = _Value(semicircles * math.pi, record[name].line)
        yield record


def _satellite(record: _Record, path: Path) -> Satellite:
    for field, (name, _) in _FIELDS.items():
        if field not in record:
            line = min(value.line for value in record.values())
            raise file_error(path, f"this satellite has no '{name}'", line)
        low, high = _LIMITS.get(field, (0, math.inf))
        number, line = record[field]
        if not low <= number <= high:
            raise file_error(path, f"{name} is {number:g}, outside {low:g} to {high:g}", line)
    values = {field: value.number for field, value in record.items()}
    values["radius"] = values["root"] ** 2
    orbit = Orbit(*(values[field] for field in Orbit._fields))
    return Satellite(int(values["prn"]), not values["health"], orbit)
