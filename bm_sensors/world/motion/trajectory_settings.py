"""The settings of the `trajectory` motion."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, model_validator

from bm_sensors.core.settings import Positive, Seconds, Settings
from bm_sensors.formats.trajectories.reader import AngleUnit, Format, LengthUnit, TimeUnit


class TrajectorySettings(Settings):
    """Smooth motion through the poses in a file, which are relative to the entity's `pose`."""

    type: Literal["trajectory"]
    file: str
    """A table of timed poses. Its first row is at the start, or at the end of `lead_in`."""
    tolerance: Positive | None = None
    """How far the motion may pass from any row, m. By default the smoothing is estimated from the
    file's scatter, and a sparse or exact path is followed within 1 mm."""
    angle_tolerance: Positive | None = None
    """The same for orientation, rad. A sparse or exact path is by default followed within 0.002."""
    rebase: bool = False
    """Shift the path and turn it about z, so that it starts at the entity's `pose` and heading."""
    lead_in: Seconds = 0.0
    """How long to stand still at the first pose, s."""
    format: Format | None = None
    """The order of the columns, whatever the header says."""
    columns: dict[str, str | int] = Field(default={})
    """The column, by name or by number from 1, of any of `time` and `nanosec`; `x`, `y` and `z`;
    and `qx`, `qy`, `qz` and `qw`, or `roll`, `pitch` and `yaw`, or a rotation vector's `rx`, `ry`
    and `rz`. The others are found by their names."""
    time_unit: TimeUnit | None = None
    """By default as the header or the layout says, or else the only one that fits the times."""
    length_unit: LengthUnit | None = None
    """By default as the header says, or else metres."""
    angle_unit: AngleUnit | None = None
    """Of roll, pitch and yaw or a rotation vector. By default as the header says."""
    rate: float | None = Field(default=None, ge=1e-3, le=1e5)
    """Of rows without a time, Hz. For a KITTI file it is 10 by default."""
    times: str | None = None
    """Or a file with a time for each such row, as KITTI's `times.txt`."""
    axes: Literal["ros", "camera", "kitti", "ned", "y_up"] | None = None
    """`camera` poses are of an optical frame, and with `kitti` the world's axes are optical too.
    `ned` poses are of a forward-right-down body in north-east-down. `y_up` has y up in world and
    body. By default `ros`, except for PX4 logs and for KITTI rows that travel along their own z."""

    @model_validator(mode="after")
    def _consistent(self) -> TrajectorySettings:
        if len(self.given("rate", "times")) > 1:
            raise ValueError("give rate or times, not both")
        if self.format and self.columns:
            raise ValueError("give format or columns, not both")
        return self
