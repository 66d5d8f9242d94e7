"""The times of a trajectory's rows, in seconds and in order."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import file_error, setting_error
from bm_sensors.formats.tables.columns import Column, clock_unit, named_columns
from bm_sensors.formats.tables.header import NUMBER
from bm_sensors.formats.tables.reader import Rows, Table, read_table
from bm_sensors.formats.tables.units import UNITS
from bm_sensors.formats.trajectories.columns import PoseColumns

_KITTI_RATE = 10.0
_MAX_GAP = 3600  # s
_MAX_SPACING = 60  # s, that is assumed without a stated unit
_UNIX_TIMES = (6e8, 4e9)  # s: the years 1989 to 2096
_FEW_ROWS = 20
_MAX_SPEED = 100  # m/s, at which a path in milliseconds is still thinkable


def row_times(
    table: Table,
    found: PoseColumns,
    rows: Rows,
    positions: Floats,
    unit: str | None,
    rate: float | None,
    times: Path | None,
) -> Floats:
    """Compute each row's time, from its own clock, or else from `rate` or the file `times`."""
    name = table.path.name
    clock = found.clock
    if found.layout == "vicon" and clock[0].name == "Frame" and not times and not unit:
        return rows.clock[:, 0] / (rate or _vicon_rate(table))
    if clock and (rate or times):
        raise setting_error(f"{name} has its own times", "rate" if rate else "times")
    if times:
        table = read_table(times)
        if table.header.width != 1:
            raise table.error(f"should hold one time a row, not {table.header.width} values")
        poses = rows
        clock = named_columns(table)
        rows = table.read([], [0])
        count = len(poses.lines) + len(poses.blank)
        if len(rows.lines) != count:
            cause = f"should hold one time for each of the {count} poses in {name}"
            raise file_error(times, f"{cause}, not {len(rows.lines)}")
        rows.clock = rows.clock[_places(poses)]
    elif not clock:
        if unit:
            raise setting_error(f"{name} has no times", "time_unit")
        if not rate and found.layout != "kitti":
            raise table.error("no column is named as the time; give columns: {time: NAME}, or rate")
        return _places(rows) / (rate or _KITTI_RATE)
    size = UNITS["time"][unit] if unit else _unit(table, clock, found.layout, rows, positions)
    seconds: Floats = rows.clock @ (size, 1e-9)[: len(clock)]
    return seconds


def in_order(rows: Rows, seconds: Floats, positions: Floats, warnings: list[str]) -> Ints:
    """Order the rows by rising time. Of rows within a microsecond, the first is kept."""
    steps = np.diff(seconds)
    jumps = (steps < -1) | (steps > _MAX_GAP)
    if jumps.any():
        row = int(jumps.argmax())
        way = "goes back by more than a second" if steps[row] < 0 else "jumps by more than an hour"
        raise rows.error(row + 1, f"time {way} here; split the file, or check time_unit")
    order = np.argsort(seconds, kind="stable")
    repeats = np.diff(seconds[order], prepend=-np.inf) < 0.999e-6
    if repeats[1:].all():
        cause = "all poses have the same time, to a microsecond; check time_unit and columns"
        raise rows.error(0, cause)
    conflicts = order[1:][repeats[1:] & np.diff(positions[order], axis=0).any(1)]
    if len(conflicts) > max(3, len(order) / 4):
        raise rows.error(
            conflicts[0],
            f"{len(conflicts)} of {len(order)} rows repeat a time with another position, from this "
            "one on; the times have too few digits, or the rows are of several bodies",
        )
    for odd, treatment in (
        (np.flatnonzero(steps < 0) + 1, "out of order and sorted"),
        (np.sort(order[repeats]), "left out for repeating a time"),
    ):
        if len(odd):
            place = f"{rows.path}:{rows.lines[odd[0]]}"
            warnings.append(f"{place}: rows {treatment}, from this one on: {len(odd)}")
    return order[~repeats]


def _places(rows: Rows) -> Ints:
    """Each row's number in its table, where rows without values count too."""
    return np.arange(len(rows.lines)) + np.searchsorted(rows.blank, rows.lines)


def _vicon_rate(table: Table) -> float:
    """Vicon's exports have it on a line of its own."""
    for line in table.header.preamble:
        text = line.strip(' \t,;"').replace(",", ".")
        if NUMBER.fullmatch(text) and 0 < float(text) < 1e6:
            return float(text)
    raise table.error("this Vicon export does not state its frame rate; give rate")


def _unit(table: Table, clock: list[Column], layout: str, rows: Rows, positions: Floats) -> float:
    """Seconds in one unit of the clock: as it is stated, or else the only size that fits."""
    stated = clock_unit(table, clock, "time_unit")
    if stated:
        return stated
    stamps = np.unique(rows.clock[:, 0])
    step = float(np.median(np.diff(stamps))) if len(stamps) > 1 else 0.0
    start = float(rows.origin[0])
    for size in (1.0, 1e-3, 1e-6, 1e-9):
        if _UNIX_TIMES[0] < start * size < _UNIX_TIMES[1] and step * size <= _MAX_SPACING:
            return size
    if step > 2e6 or (layout == "euroc" and step >= 5e5):
        return 1e-9
    if abs(start) < 1e11 and _plainly_seconds(rows, step, layout, positions):
        return 1.0
    cause = f"its times are {step:g} apart, in an unclear unit; give time_unit: s, ms, us or ns"
    raise table.error(cause)


def _plainly_seconds(rows: Rows, step: float, layout: str, positions: Floats) -> bool:
    """Whether the times cannot be milliseconds, whose steps are 1 or more as a slow path's are."""
    if step < 0.999:
        return True
    if step > _MAX_SPACING:
        return False
    duration = float(np.ptp(rows.clock)) / 1000  # if they were milliseconds
    length = float(np.linalg.norm(np.diff(positions, axis=0), axis=1).sum())
    if length > _MAX_SPEED * duration:
        return True
    start = rows.origin[0]
    if abs(start) > _MAX_SPACING:  # as a device's clock may be, in either unit
        return False
    if len(positions) < _FEW_ROWS:  # written by hand
        return True
    # These layouts are in seconds, but loggers copy them with whole milliseconds.
    max_step = 5 if "." in str(start) else 2
    return step < max_step and (layout in ("tum", "kitti") or duration < 0.1)
