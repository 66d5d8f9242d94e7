"""Timed poses from a table, in seconds and metres.

    TUM     t [s], x y z, qx qy qz qw
    EuRoC   t [ns], x y z, qw qx qy qz, then anything
    KITTI   a 3 × 4 matrix by rows, with no time or with one in front

Files mix these up, so a header that names the columns is believed before the row's width.
Whatever could be read in two ways is refused, with the setting that decides it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error, setting_error
from bm_sensors.formats.tables.columns import column_names, named_columns, unit_sizes
from bm_sensors.formats.tables.reader import Rows, Table, read_table
from bm_sensors.formats.tables.units import UNITS, unit_size
from bm_sensors.formats.trajectories.choices import AngleUnit, Format, LengthUnit, TimeUnit
from bm_sensors.formats.trajectories.columns import PoseColumns, motive_setting, pose_columns
from bm_sensors.formats.trajectories.times import in_order, row_times

_FASTEST_UNSTATED = 300.0  # m/s; a faster path in an unstated unit is likely in millimetres
# A unit that stands alone, and not as in "accurate to 1 mm", "km/h" or "hh:mm".
_OTHER_LENGTH = re.compile(
    r"(?<![\d:/.-])(?<!\d )\b([mck]m|(milli|centi|kilo)met(er|re)s?|feet|ft|inches)\b(?![:/-])",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class TimedPoses:
    """Two or more poses, in the axes of their file."""

    times: Floats  # rising seconds, from 0
    positions: Floats
    quaternions: Floats  # unit (x, y, z, w), each on the side of the one before
    layout: str  # as in `PoseColumns`
    warnings: tuple[str, ...]


def read_trajectory(
    path: Path,
    layout: Format | None = None,
    unit: TimeUnit | None = None,
    rate: float | None = None,
    times: Path | None = None,
    *,
    columns: Mapping[str, str | int] | None = None,
    length_unit: LengthUnit | None = None,
    angle_unit: AngleUnit | None = None,
) -> TimedPoses:
    """Read a trajectory file. The other arguments are the settings of a `trajectory` motion."""
    table = read_table(path)
    found = pose_columns(table, layout, columns or {})
    if found.layout in ("motive", "vicon"):  # their rows end early while a body is hidden
        table.header = replace(table.header, min_cells=2)
    _require_one_body(table)
    used = [column.index for column in (*found.position, *found.orientation)]
    rows = table.read(used, [column.index for column in found.clock])
    if len(rows.values) < 2:
        raise file_error(path, "a trajectory needs two poses or more")
    warnings = rows.warnings()

    positions, quaternions = _poses(table, found, rows, angle_unit)
    sizes = [UNITS["length"][length_unit]] if length_unit else _stated_lengths(table, found)
    positions[:, : len(found.position) or 3] *= sizes or 1.0
    too_far = np.abs(positions).max(1) > 1e9
    if too_far.any():
        raise rows.error(
            int(too_far.argmax()), "this position is more than a million kilometres away"
        )

    seconds = row_times(table, found, rows, positions, unit, rate, times)
    kept = in_order(rows, seconds, positions, warnings)
    seconds, positions, quaternions = seconds[kept], positions[kept], quaternions[kept]
    speed = np.median(np.linalg.norm(np.diff(positions, axis=0), axis=1) / np.diff(seconds))
    if sizes is None and speed > _FASTEST_UNSTATED:
        cause = f"in metres, its positions would move at {speed:.3g} m/s"
        raise file_error(path, f"{cause}; give length_unit, or check time_unit")
    flips = (quaternions[1:] * quaternions[:-1]).sum(1) < 0
    quaternions[1:] *= np.where(np.cumsum(flips) % 2, -1, 1)[:, None]
    return TimedPoses(seconds - seconds[0], positions, quaternions, found.layout, tuple(warnings))


def _require_one_body(table: Table) -> None:
    """A table of tf messages may hold the rows of several frames in turn."""
    frames = [c.index for c in named_columns(table) if c.stem.endswith("child frame id")]
    is_echoed_transform = not table.header.names and table.header.width == 11
    if is_echoed_transform and table.header.first_row[3][:1].isalpha():
        frames = [3]
    if len(frames) != 1:
        return
    first = ""
    for line, cells in table.rows():
        frame = cells[frames[0]].strip()
        first = first or frame
        if frame not in ("", first):
            cause = f"this row is of '{frame:.60}', not '{first:.60}'; keep the rows of one frame"
            raise file_error(table.path, cause, line)


def _stated_lengths(table: Table, found: PoseColumns) -> list[float] | None:
    if found.layout != "motive":
        sizes = unit_sizes(table, found.position, "length", "length_unit")
        remark = _remarked_length(table)
        if sizes is None and remark:
            raise table.error(f"a remark above the rows speaks of '{remark}'; give length_unit")
        return sizes
    size = unit_size("length", motive_setting(table, "Length Units"))
    if size is None:
        raise table.error("this Motive export does not state its Length Units; give length_unit")
    return [size]


def _remarked_length(table: Table) -> str | None:
    """A unit other than metres in a title or a comment, which may or may not be the positions'."""
    for line in table.header.preamble:
        match = _OTHER_LENGTH.search(line)
        if match:
            cells = (*table.header.names, *table.header.units)
            if table.header.names_uncertain or not any(match[0] in cell for cell in cells):
                return match[0]
    return None


def _poses(
    table: Table, found: PoseColumns, rows: Rows, angle_unit: AngleUnit | None
) -> tuple[Floats, Floats]:
    """Positions in the file's unit, and unit quaternions."""
    from scipy.spatial.transform import Rotation  # slow to import

    if angle_unit and found.kind not in ("euler", "rotation_vector"):
        raise setting_error(f"{table.path.name} has no angles", "angle_unit")
    values = rows.values.clip(-1e30, 1e30)
    if found.kind == "matrix":
        matrices = values.reshape(-1, 3, 4)
        _require_rotations(rows, matrices[..., :3])
        return matrices[..., 3], Rotation.from_matrix(matrices[..., :3]).as_quat()

    count = len(found.position)
    positions = np.pad(values[:, :count], ((0, 0), (0, 3 - count)))
    orientations = values[:, count:]
    if found.kind == "none":
        return positions, np.tile((0.0, 0, 0, 1), (len(positions), 1))
    if found.kind == "quaternion":
        norms = np.linalg.norm(orientations, axis=1)
        not_unit = np.abs(norms - 1) > 0.05
        if not_unit.any():
            row = int(not_unit.argmax())
            numbers = ", ".join(map(str, sorted(c.index + 1 for c in found.orientation)))
            length = f"its length is {norms[row]:.3g}"
            raise rows.error(row, f"columns {numbers} should be a unit quaternion, but {length}")
        return positions, orientations / norms[:, None]

    angles = orientations * _angle_sizes(table, found, orientations, angle_unit)
    if found.kind == "rotation_vector":
        return positions, Rotation.from_rotvec(angles).as_quat()
    angles = np.pad(angles, ((0, 0), (3 - angles.shape[1], 0)))
    return positions, Rotation.from_euler("xyz", angles).as_quat()


def _angle_sizes(
    table: Table, found: PoseColumns, angles: Floats, unit: AngleUnit | None
) -> list[float]:
    if unit:
        return [UNITS["angle"][unit]]
    sizes = unit_sizes(table, found.orientation, "angle", "angle_unit")
    if sizes is None and angles.any():
        names = column_names(found.orientation)
        raise table.error(f"the unit of {names} is not stated; give angle_unit: rad or deg")
    return sizes or [1.0]


def _require_rotations(rows: Rows, matrices: Floats) -> None:
    skewed = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max((1, 2)) > 0.05
    invalid = skewed | (np.linalg.det(matrices) < 0)
    if invalid.any():
        row = int(invalid.argmax())
        cause = "this is no KITTI pose, a 3 × 4 matrix that starts with a rotation"
        raise rows.error(row, f"{cause}; give format or columns")
