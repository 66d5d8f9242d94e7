"""Smooth motion through the poses of a trajectory file.

Position and the four components of the quaternion q are each a spline. With q left unnormalised,

    ω = 2 Im(q* q') / |q|²        α = (2 Im(q* q'') − 2 (q·q') ω) / |q|²

in the body's frame. All rates are derivatives of the one pose, so an ideal IMU integrates to it.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import cross, rotation_about
from bm_sensors.core.settings import Positive, Seconds, Settings
from bm_sensors.core.time import GRID, SECOND, nanoseconds
from bm_sensors.formats.locate import Files
from bm_sensors.formats.trajectories.choices import AngleUnit, Format, LengthUnit, TimeUnit
from bm_sensors.world.motion.base import CompiledMotion, MotionContext
from bm_sensors.world.motion.scripted import TimedPath
from bm_sensors.world.motion.trajectory_curves import ORIENTATION, POSITION, curve_through
from bm_sensors.world.motion.trajectory_spline import Curve, powers, quintic

if TYPE_CHECKING:
    from bm_sensors.formats.trajectories.reader import TimedPoses

_HALF = math.sqrt(0.5)
_OPTICAL = np.array((-0.5, 0.5, -0.5, 0.5))  # right-down-forward axes in forward-left-up ones
# For each value of `axes`: the file's world axes in ours, and the file's body axes in ours.
_AXES = {
    "camera": ((0, 0, 0, 1), _OPTICAL),
    "kitti": (_OPTICAL, _OPTICAL),
    "ned": ((_HALF, _HALF, 0, 0), (1, 0, 0, 0)),
    "y_up": ((_HALF, 0, 0, _HALF), (_HALF, 0, 0, _HALF)),
}
_SHORTEST_BLEND = 0.1  # s
# A blend from rest peaks at 4 × speed / duration, so this keeps to about 4 m/s² and 4 rad/s².
_BLEND_PER_SPEED = 1.0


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


def compile_trajectory(settings: TrajectorySettings, context: MotionContext) -> CompiledMotion:
    """Compile the `trajectory` motion."""
    path = load_trajectory(settings, context.files)
    return CompiledMotion(path, context.joints, context.mount, warnings=path.warnings)


@dataclass(frozen=True, eq=False)
class Trajectory(TimedPath):
    """The motion along a file's poses. After the last row it brakes, and rests at that pose."""

    position: Curve
    orientation: Curve  # of the quaternion
    lead_in: int  # how long it stands still at first, ns
    catch_up: int  # how long the file's time then takes to catch up with the scenario's, ns
    time_warp: tuple[float, ...]  # meanwhile, the file's time as a quintic of the scenario's
    knots: tuple[int, ...]
    warnings: tuple[str, ...]

    def state(self, time: int) -> list[float]:
        """Return the packed state on the fitted curves, allowing for the lead-in."""
        elapsed = max(time - self.lead_in, 0)
        if elapsed >= self.catch_up:
            t = elapsed / SECOND
            return _packed(self.position.at(t), self.orientation.at(t))
        t, rate, second = (powers(elapsed / SECOND) @ self.time_warp).tolist()
        chain_rule = np.array(((1, 0, 0), (0, rate, 0), (0, second, rate * rate)))
        t = max(t, 0)
        return _packed(chain_rule @ self.position.at(t), chain_rule @ self.orientation.at(t))

    def next_knot(self, after: int) -> int | None:
        """Return the first of its `knots` that is later than `after`, if there is one."""
        index = bisect_right(self.knots, after)
        return self.knots[index] if index < len(self.knots) else None


def load_trajectory(settings: TrajectorySettings, files: Files) -> Trajectory:
    """Read a trajectory file, and fit smooth curves to its poses."""
    poses = _read(settings, files)
    warnings = list(poses.warnings)
    positions, quaternions = _with_ros_axes(poses, settings, warnings)
    times, span = poses.times, float(poses.times[-1])
    position = curve_through(times, positions, POSITION, settings.tolerance, warnings)
    orientation = curve_through(times, quaternions, ORIENTATION, settings.angle_tolerance, warnings)
    if settings.rebase:
        position, orientation = _rebased(position, orientation)

    lead_in = nanoseconds(settings.lead_in)
    catch_up = 0
    time_warp: tuple[float, ...] = ()
    if lead_in:
        blend = min(max(_blend(position.at(0)), _blend(2 * orientation.at(0))), span)
        catch_up = round(blend * SECOND)
        time_warp = (0, 0, 0, 6 / blend**2, -8 / blend**3, 3 / blend**4)
    position = _with_braking(position, span, gain=1, max_duration=3600)
    orientation = _with_braking(orientation, span, gain=2, max_duration=1)

    offsets = {0, catch_up}
    for curve in (position, orientation):
        # Truth's own grid is too coarse for the shortest pieces.
        starts = np.rint(np.array(curve.starts) * SECOND).astype(np.int64)
        offsets |= {*starts[1:][np.diff(starts) < 1.9 * GRID].tolist(), *starts[-2:].tolist()}
    knots = tuple(sorted(lead_in + offset for offset in offsets))
    return Trajectory(position, orientation, lead_in, catch_up, time_warp, knots, tuple(warnings))


def _read(settings: TrajectorySettings, files: Files) -> TimedPoses:
    from bm_sensors.formats.trajectories.reader import read_trajectory  # and all table readers

    with under("times"):
        times = None if settings.times is None else files.find(settings.times)
    with under("file"):
        path = files.find(settings.file)
    return read_trajectory(
        path,
        settings.format,
        settings.time_unit,
        settings.rate,
        times,
        columns=settings.columns,
        length_unit=settings.length_unit,
        angle_unit=settings.angle_unit,
    )


def _with_ros_axes(
    poses: TimedPoses, settings: TrajectorySettings, warnings: list[str]
) -> tuple[Floats, Floats]:
    """Return the positions and quaternions with ROS's axes. Guesses are added to `warnings`."""
    from scipy.spatial.transform import Rotation

    positions, quaternions, axes = poses.positions, poses.quaternions, settings.axes
    if axes is None and poses.layout == "motive":
        raise setting_error(
            f"{settings.file} is from Motive, whose exports do not say which axis is up; "
            "give axes: y_up for Motive's default, or axes: ros if z is up"
        )
    if axes is None and poses.layout == "ned":
        raise setting_error(
            f"{settings.file} names its positions north-east-down; give axes: ned if its "
            "body is forward-right-down too, or axes: ros to take it as written"
        )
    if axes is None and poses.layout == "px4":
        axes = "ned"
        warnings.append(
            f"{settings.file} is a PX4 log, so it is turned from north-east-down to "
            "east-north-up; give axes: ned, or axes: ros to take it as written"
        )
    if axes is None and poses.layout == "kitti":
        steps = Rotation.from_quat(quaternions[:-1]).inv().apply(np.diff(positions, axis=0))
        x, y, z = np.abs(steps).sum(0)
        if z > 2 * (x + y):
            axes = "kitti"
            warnings.append(
                f"{settings.file} travels along its own z, so it is taken for a camera's path "
                "with y down; give axes: kitti, or axes: ros to take it as written"
            )
    if axes in _AXES:
        world, body = np.array(_AXES[axes], float)
        positions = Rotation.from_quat(world).apply(positions)
        quaternions = _product(_product(world, quaternions), body * (-1, -1, -1, 1))
    return positions, quaternions


def _blend(derivatives: Floats) -> float:
    """Return how long to take between rest and this motion, in seconds."""
    return max(_BLEND_PER_SPEED * float(np.linalg.norm(derivatives[1])), _SHORTEST_BLEND)


def _with_braking(curve: Curve, end: float, gain: int, max_duration: float) -> Curve:
    """Append a piece that brakes and returns to the value at `end`, and one that rests there."""
    last = curve.at(end)
    span = min(_blend(gain * last), max_duration)
    rest = np.zeros(curve.coefficients.shape[1:])
    rest[0] = last[0]
    pieces = np.concatenate((curve.coefficients, (quintic(last, rest[:3], span), rest)))
    return Curve((*curve.starts, end, end + span), pieces)


def _rebased(position: Curve, orientation: Curve) -> tuple[Curve, Curve]:
    """Move the start to the origin, with no yaw. Roll and pitch say where gravity is, so stay."""
    rotation = np.reshape(_packed(position.at(0), orientation.at(0))[3:12], (3, 3))
    ahead = rotation[:, 0 if abs(rotation[2, 0]) < 0.85 else 2]  # EuRoC's body has x up
    yaw = -math.atan2(ahead[1], ahead[0])
    shifted = position.coefficients.copy()
    shifted[:, 0] -= position.at(0)[0]
    about_z = np.array((0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))
    return (
        Curve(position.starts, shifted @ rotation_about(np.array((0, 0, yaw))).T),
        Curve(orientation.starts, _product(about_z, orientation.coefficients)),
    )


def _product(a: Floats, b: Floats) -> Floats:
    """Multiply quaternions (..., 4). SciPy would normalise them, and may flip their signs."""
    u, v = a[..., :3], b[..., :3]
    scalar = a[..., 3:] * b[..., 3:] - (u * v).sum(-1, keepdims=True)
    return np.concatenate((a[..., 3:] * v + b[..., 3:] * u + cross(u, v), scalar), axis=-1)


def _packed(translation: Floats, orientation: Floats) -> list[float]:
    """Return a packed state, from position and quaternion with two derivatives of each."""
    position, velocity, acceleration = translation.tolist()
    (x, y, z, w), *rates = orientation.tolist()
    s = 2 / max(x * x + y * y + z * z + w * w, 1e-12)
    rotation = (
        *(1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)),
        *(s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)),
        *(s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)),
    )
    spin, second = (
        (
            s * (w * a - d * x - y * c + z * b),
            s * (w * b - d * y - z * a + x * c),
            s * (w * c - d * z - x * b + y * a),
        )
        for a, b, c, d in rates
    )
    growth = s * sum(q * rate for q, rate in zip((x, y, z, w), rates[0], strict=True))
    angular_acceleration = (a - growth * omega for a, omega in zip(second, spin, strict=True))
    return [*position, *rotation, *velocity, *acceleration, *spin, *angular_acceleration]
