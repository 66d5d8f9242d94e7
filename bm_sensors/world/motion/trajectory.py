"""Smooth motion through the poses of a trajectory file.

Position and the four components of the quaternion q are each a spline. With q left unnormalised,

    ω = 2 Im(q* q') / |q|²        α = (2 Im(q* q'') − 2 (q·q') ω) / |q|²

in the body's frame. All rates are derivatives of the one pose, so an ideal IMU integrates to it.
"""

from __future__ import annotations

import math
from bisect import bisect_right

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import cross, rotation_about
from bm_sensors.core.time import GRID, SECOND, nanoseconds
from bm_sensors.formats.locate import Files
from bm_sensors.formats.trajectories.reader import TimedPoses, read_trajectory
from bm_sensors.world.motion.trajectory_curves import ORIENTATION, POSITION, curve_through
from bm_sensors.world.motion.trajectory_settings import TrajectorySettings
from bm_sensors.world.motion.trajectory_spline import Curve, powers, quintic

__all__ = ["Trajectory", "TrajectorySettings"]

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


class Trajectory:
    """The motion along a file's poses. After the last row it brakes, and rests at that pose."""

    def __init__(self, settings: TrajectorySettings, files: Files) -> None:
        with under("times"):
            times = None if settings.times is None else files.find(settings.times)
        with under("file"):
            path = files.find(settings.file)
        poses = read_trajectory(
            path,
            settings.format,
            settings.time_unit,
            settings.rate,
            times,
            columns=settings.columns,
            length_unit=settings.length_unit,
            angle_unit=settings.angle_unit,
        )
        self.warnings = list(poses.warnings)
        positions, quaternions = self._with_ros_axes(poses, settings)
        span = float(poses.times[-1])
        place = curve_through(poses.times, positions, POSITION, settings.tolerance, self.warnings)
        turn = curve_through(
            poses.times, quaternions, ORIENTATION, settings.angle_tolerance, self.warnings
        )
        if settings.rebase:
            place, turn = _rebased(place, turn)
        self._place, self._turn = _braking(place, span, 1, 3600), _braking(turn, span, 2, 1)

        self._lead_in, self._catch_up = nanoseconds(settings.lead_in), 0
        if self._lead_in:
            blend = min(max(_blend(place.at(0)), _blend(2 * turn.at(0))), span)
            self._catch_up = round(blend * SECOND)
            self._warp = np.array((0, 0, 0, 6 / blend**2, -8 / blend**3, 3 / blend**4))
        knots = {0, self._catch_up}
        for curve in (self._place, self._turn):
            # Truth's own grid is too coarse for the shortest pieces.
            starts = np.rint(np.array(curve.starts) * SECOND).astype(np.int64)
            knots |= {*starts[1:][np.diff(starts) < 1.9 * GRID].tolist(), *starts[-2:].tolist()}
        self._knots = sorted(self._lead_in + knot for knot in knots)
        self._latest = (0, self._state(0))

    def states(self, start: int, end: int) -> Floats:
        first = self._latest[1] if self._latest[0] == start else self._state(start)
        self._latest = (end, self._state(end))
        return np.array((first, self._latest[1]))

    def next_knot(self, after: int) -> int | None:
        index = bisect_right(self._knots, after)
        return self._knots[index] if index < len(self._knots) else None

    def _state(self, time: int) -> list[float]:
        elapsed = max(time - self._lead_in, 0)
        if elapsed >= self._catch_up:
            return _packed(self._place.at(elapsed / SECOND), self._turn.at(elapsed / SECOND))
        # The file's time starts from a standstill, and catches up with the scenario's.
        t, rate, second = (powers(elapsed / SECOND) @ self._warp).tolist()
        chain = np.array(((1, 0, 0), (0, rate, 0), (0, second, rate * rate)))
        return _packed(chain @ self._place.at(max(t, 0)), chain @ self._turn.at(max(t, 0)))

    def _with_ros_axes(
        self, poses: TimedPoses, settings: TrajectorySettings
    ) -> tuple[Floats, Floats]:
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
            self.warnings.append(
                f"{settings.file} is a PX4 log, so it is turned from north-east-down to "
                "east-north-up; give axes: ned, or axes: ros to take it as written"
            )
        if axes is None and poses.layout == "kitti":
            steps = Rotation.from_quat(quaternions[:-1]).inv().apply(np.diff(positions, axis=0))
            x, y, z = np.abs(steps).sum(0)
            if z > 2 * (x + y):
                axes = "kitti"
                self.warnings.append(
                    f"{settings.file} travels along its own z, so it is taken for a camera's path "
                    "with y down; give axes: kitti, or axes: ros to take it as written"
                )
        if axes in _AXES:
            world, body = np.array(_AXES[axes], float)
            positions = Rotation.from_quat(world).apply(positions)
            quaternions = _product(_product(world, quaternions), body * (-1, -1, -1, 1))
        return positions, quaternions


def _blend(derivatives: Floats) -> float:
    """How long to take between rest and this motion, s."""
    return max(_BLEND_PER_SPEED * float(np.linalg.norm(derivatives[1])), _SHORTEST_BLEND)


def _braking(curve: Curve, end: float, gain: int, longest: float) -> Curve:
    last = curve.at(end)
    span = min(_blend(gain * last), longest)
    rest = np.zeros(curve.coefficients.shape[1:])
    rest[0] = last[0]
    pieces = np.concatenate((curve.coefficients, (quintic(last, rest[:3], span), rest)))
    return Curve([*curve.starts, end, end + span], pieces)


def _rebased(place: Curve, turn: Curve) -> tuple[Curve, Curve]:
    """Roll and pitch stay, because they say where gravity is."""
    rotation = np.reshape(_packed(place.at(0), turn.at(0))[3:12], (3, 3))
    ahead = rotation[:, 0 if abs(rotation[2, 0]) < 0.85 else 2]  # EuRoC's body has x up
    yaw = -math.atan2(ahead[1], ahead[0])
    shifted = place.coefficients.copy()
    shifted[:, 0] -= place.at(0)[0]
    about_z = np.array((0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))
    return (
        Curve(place.starts, shifted @ rotation_about(np.array((0, 0, yaw))).T),
        Curve(turn.starts, _product(about_z, turn.coefficients)),
    )


def _product(a: Floats, b: Floats) -> Floats:
    """Of quaternions (..., 4). SciPy's would normalise them, and may flip their signs."""
    u, v = a[..., :3], b[..., :3]
    scalar = a[..., 3:] * b[..., 3:] - (u * v).sum(-1, keepdims=True)
    return np.concatenate((a[..., 3:] * v + b[..., 3:] * u + cross(u, v), scalar), axis=-1)


def _packed(place: Floats, turn: Floats) -> list[float]:
    position, velocity, acceleration = place.tolist()
    (x, y, z, w), *rates = turn.tolist()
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
