"""A trajectory controller: which trajectories it accepts, and how it follows one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.time import SECOND
from bm_sensors.truth.commands import FollowTrajectory, TrajectoryPoint
from bm_sensors.truth.records import FOREVER
from bm_sensors.world.control.model import check_plausible
from bm_sensors.world.control.settings import PidSettings, TrajectoryControllerSettings
from bm_sensors.world.control.spline import Sample, Spline, Waypoint
from bm_sensors.world.joints import JointModel
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.servo import Setpoint

_AT_REST = float(np.finfo(np.float32).eps)  # the largest velocity that upstream takes for zero


def check_trajectory(
    settings: TrajectoryControllerSettings, command: FollowTrajectory, now: int
) -> None:
    """Raise `ValueError` for a trajectory that `joint_trajectory_controller` would refuse."""
    names, points = command.joints, command.points
    if not (names and points):
        raise ValueError("a trajectory needs joint names and points")
    for index, name in enumerate(names):
        if name not in settings.joints:
            raise ValueError(unknown("joint of this controller", name, settings.joints))
        if name in names[:index]:
            raise ValueError(f"'{name}' is listed twice")
    missing = [name for name in settings.joints if name not in names]
    if missing and not settings.allow_partial:
        raise ValueError(f"it leaves out '{missing[0]}', and partial trajectories are not allowed")
    for index, point in enumerate(points):
        _check_point(settings, point, len(names), index)
    if any(after.time <= before.time for before, after in pairwise(points)):
        raise ValueError("the points' times must rise")
    if not settings.allow_moving_end and any(abs(v) > _AT_REST for v in points[-1].velocities):
        raise ValueError("the last point's velocities must be zero")
    if command.start is not None and command.start + points[-1].time < now:
        ago = (now - command.start - points[-1].time) / SECOND
        raise ValueError(f"it ended {ago:g} s ago; a stamp of zero starts it now")


def _check_point(
    settings: TrajectoryControllerSettings, point: TrajectoryPoint, count: int, index: int
) -> None:
    for field, values in zip(point._fields[1:], point[1:], strict=True):
        if values and len(values) != count:
            raise ValueError(f"point {index} has {len(values)} {field} for {count} joints")
        check_plausible(values)
    can_integrate = settings.allow_integration and (point.velocities or point.accelerations)
    if not (point.positions or can_integrate):
        raise ValueError(f"point {index} has no positions")
    if point.efforts and settings.interface != "effort":
        raise ValueError("only a controller that commands efforts takes them in a trajectory")


class _Pid:
    """The feedback loops of several joints."""

    def __init__(self, gains: Sequence[PidSettings]) -> None:
        self._p, self._i, self._d, self._feedforward = np.array(
            [(each.p, each.i, each.d, each.feedforward) for each in gains]
        ).T
        self._integral_limits = _bounds([each.integral_limits for each in gains])
        self._output_limits = _bounds([each.output_limits for each in gains])
        self.integral = np.zeros(len(gains))

    def output(self, error: Floats, rate_error: Floats, velocity: Floats, seconds: float) -> Floats:
        """Return the commands for the next `seconds`. `velocity` is the one to feed forward."""
        self.integral = (self.integral + self._i * error * seconds).clip(*self._integral_limits)
        feedback = self._p * error + self.integral + self._d * rate_error
        command: Floats = feedback.clip(*self._output_limits) + self._feedforward * velocity
        return command


def _bounds(pairs: Sequence[Sequence[float | None]]) -> tuple[Floats, Floats]:
    lows = [-math.inf if low is None else low for low, _ in pairs]
    highs = [math.inf if high is None else high for _, high in pairs]
    return np.array(lows), np.array(highs)


class TrajectoryController:
    """One trajectory controller in one run. It is idle until it is given a trajectory.

    `next_update` is the scenario time at which it wants `update` called.
    """

    def __init__(
        self, settings: TrajectoryControllerSettings, joints: Mapping[str, JointModel]
    ) -> None:
        self.settings = settings
        self.next_update = FOREVER
        names, tolerances = settings.joints, settings.tolerances
        self._columns = [joints[name].column for name in names]
        wrapping = settings.wraparound
        if wrapping is None:
            wrapping = [name for name in names if joints[name].joint.kind == "continuous"]
        self._wraps = np.array([name in wrapping for name in names])
        self._path_tolerance = np.array([tolerances.path.get(name, math.inf) for name in names])
        self._goal_tolerance = np.array([tolerances.goal.get(name, math.inf) for name in names])
        self._pid = _Pid([settings.gains[name] for name in names]) if settings.gains else None
        self._limits = _bounds([settings.limits.get(name, (None, None)) for name in names])
        self._waiting: FollowTrajectory | None = None
        self._spline: Spline | None = None
        self._is_holding = False  # after it has given a trajectory up

    @property
    def is_active(self) -> bool:
        """Whether it has been given a trajectory since it was last released."""
        return bool(self._waiting or self._spline)

    def follow(self, command: FollowTrajectory, now: int) -> None:
        """Take a checked trajectory, from the first update that is not before `now`."""
        self._waiting = command
        self.next_update = self._update_after(now - 1)

    def release(self) -> None:
        """Become idle, as another controller has taken a joint."""
        self._waiting = self._spline = None
        self.next_update = FOREVER
        if self._pid:
            self._pid.integral[:] = 0

    def update(self, now: int, joints: Floats) -> dict[str, Setpoint]:
        """Return the joints' commands until the next update. `joints` is as in Truth."""
        position, velocity = joints[self._columns, :2].T
        if self._waiting:
            self._spline = self._new_spline(self._waiting, now, position, velocity)
            self._waiting, self._is_holding = None, False
        assert self._spline is not None
        desired = self._spline.at(now)
        errors = desired.position - position, desired.velocity - velocity
        if not self._is_holding and self._gives_up((now - self._spline.end) / SECOND, *errors):
            here = Waypoint(now, position)
            self._spline, self._is_holding = Spline(here, [here], interpolate=False), True
            desired = self._spline.at(now)
            errors = desired.position - position, desired.velocity - velocity

        self.next_update = self._update_after(now)
        seconds = (self.next_update - now) / SECOND
        coming = self._spline.at(self.next_update)
        if self._pid:
            values = self._pid.output(*errors, coming.velocity, seconds) + coming.effort
            values = values.clip(*self._limits)
            setpoints = [Setpoint(self.settings.interface, value) for value in values.tolist()]
        else:
            setpoints = self._positions(desired, coming, seconds)
            has_checks = self.settings.timeout or self.settings.tolerances.goal_time
            if now >= self._spline.end and (self._is_holding or not has_checks):
                self.next_update = FOREVER  # the joints' servos keep to the last point
        return dict(zip(self.settings.joints, setpoints, strict=True))

    def _positions(self, desired: Sample, coming: Sample, seconds: float) -> list[Setpoint]:
        """Targets that move on, so as to reach the `coming` positions at the next update."""
        start, end = desired.position.clip(*self._limits), coming.position.clip(*self._limits)
        if self.settings.interpolation == "none":
            return [Setpoint("position", target) for target in end.tolist()]
        pairs = zip(start.tolist(), ((end - start) / seconds).tolist(), strict=True)
        return [Setpoint("position", target, rate) for target, rate in pairs]

    def _gives_up(self, overtime: float, error: Floats, rate_error: Floats) -> bool:
        """Whether a tolerance is broken, `overtime` seconds after the last point."""
        tolerances = self.settings.tolerances
        if overtime < 0:
            return bool((np.abs(error) > self._path_tolerance).any())
        if 0 < self.settings.timeout < overtime:
            return True
        if not 0 < tolerances.goal_time < overtime:
            return False
        is_moving = (np.abs(rate_error) > (tolerances.stopped_velocity or math.inf)).any()
        return bool(is_moving or (np.abs(error) > self._goal_tolerance).any())

    def _new_spline(
        self, command: FollowTrajectory, now: int, position: Floats, velocity: Floats
    ) -> Spline:
        settings = self.settings
        zero = np.zeros(len(position))
        last = Sample(position, velocity, zero, zero)
        if self._spline:
            last = self._spline.at(now)
        start = Waypoint(now, position, velocity, zero)
        if settings.start_from == "position":
            start = Waypoint(now, position, zero, zero)
        elif settings.start_from == "command":
            start = Waypoint(now, *last)
        # A joint that is left out keeps its command, or under a PID loop, its position.
        held = position if self._pid else last.position
        order = [settings.joints.index(name) for name in command.joints]

        def in_order(values: Sequence[float], others: Floats) -> Floats | None:
            if not values:
                return None
            whole = others.copy()
            whole[order] = values
            return whole

        began = now if command.start is None else command.start
        points = []
        for point in command.points:
            derivatives = (in_order(values, zero) for values in point[2:])
            points.append(Waypoint(began + point.time, in_order(point[1], held), *derivatives))
        return Spline(start, self._shorter_way(position, points), settings.interpolation != "none")

    def _shorter_way(self, position: Floats, points: list[Waypoint]) -> list[Waypoint]:
        """The points, less the whole turns from the wrapping joints to the first of them."""
        if points[0].position is None:
            return points
        turns = (points[0].position - position) / math.tau
        # Exactly half a turn goes the way that it is written.
        shift = self._wraps * np.sign(turns) * np.ceil(np.abs(turns) - 0.5 - 1e-10) * math.tau
        return [
            p if p.position is None else p._replace(position=p.position - shift) for p in points
        ]

    def _update_after(self, time: int) -> int:
        """The first update after `time`. Each is the first substep at or after a whole period."""
        period = round(SECOND / self.settings.rate)
        due = (time // SUBSTEP * SUBSTEP // period + 1) * period
        return -(-due // SUBSTEP) * SUBSTEP
