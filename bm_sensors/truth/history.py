"""The recent steps' Truth, which sensors evaluate at their own times."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.time import SECOND
from bm_sensors.truth.commands import Command
from bm_sensors.truth.corners import instants, split
from bm_sensors.truth.interpolation import interpolate_pose, mounted
from bm_sensors.truth.layout import Rearrangement
from bm_sensors.truth.records import QUANTITIES, STATIC, Anchor, Fault, Layout, Segment, Truth
from bm_sensors.truth.state import Instants, State, at_rest, interpolate


class History:
    """The latest step and the `lookback` nanoseconds before it.

    Queries take rising scenario times. At a knot they give the value just before it, so that a
    sample at the end of a step never depends on a command that has yet to arrive.

    Bodies and columns are numbered as in the latest step. An entity that was spawned within the
    history seems to have rested where it began.
    """

    def __init__(self, lookback: int) -> None:
        self.lookback = lookback
        self._segments: list[Segment] = []
        self._ends: list[int] = []
        self._bodies: dict[int, State] = {}
        self._latest: tuple[Segment, ...] = ()
        self._layout = Layout()
        self.epoch = -1
        self.run = 0  # counts starts and resets
        self.end = 0
        self.faults: tuple[Fault, ...] = ()
        self._delay = 0  # the longest that a fault has held a measurement back

    def append(self, truth: Truth) -> None:
        """Add the next step's Truth, and drop what no sensor can still ask for."""
        self.faults = truth.faults
        for fault in truth.faults:
            if fault.mode == "delayed":
                self._delay = max(self._delay, round(fault.amount[0] * SECOND))
        oldest = self.end - self.lookback - self._delay
        is_new_run = truth.segments[0].start != self.end or truth.epoch != self.epoch
        self.run += is_new_run
        stale = len(self._ends) if is_new_run else bisect_left(self._ends, oldest)
        del self._segments[:stale], self._ends[:stale]
        if truth.layout is not self._layout:
            self._rearrange(truth)
        self._segments += truth.segments
        self._ends += [segment.end for segment in truth.segments]
        self._bodies = {}
        self._latest = truth.segments
        self.epoch, self.end = truth.epoch, truth.end

    @property
    def start(self) -> int:
        """The scenario time at which the latest Truth begins."""
        return self._latest[0].start

    def commands(self) -> list[tuple[int, Command]]:
        """Return the commands of the latest Truth, each after the time at which it was applied."""
        return [(s.start, command) for s in self._latest for command in s.commands]

    def segments(self, first: int, last: int) -> list[Segment]:
        """Return the segments that hold the times from `first` to `last`."""
        if first < self._segments[0].start or last > self.end:
            raise ValueError(f"truth from {first} to {last} ns is not in the history")
        return self._segments[bisect_left(self._ends, first) : bisect_left(self._ends, last) + 1]

    def pose(self, anchor: Anchor, times: Ints) -> Pose:
        """Return an anchor's pose in the world at each time."""
        if anchor.body == STATIC:
            return self.state(anchor, times).pose
        pose = interpolate_pose(*self._body(anchor.body, times))
        return pose if anchor.offset is IDENTITY else mounted(pose, anchor.offset)

    def state(self, anchor: Anchor, times: Ints) -> State:
        """Return an anchor's state in the world at each time."""
        if anchor.body == STATIC:
            return State.unpack(at_rest(len(times))).seen_from(anchor.offset)
        return interpolate(*self._body(anchor.body, times)).at(anchor.offset)

    def bodies(self, time: int) -> State:
        """Return every body's state at one time, then the world's, which `STATIC` indexes.

        Within a step, the same time gives the same object.
        """
        if time not in self._bodies:
            [segment] = self.segments(time, time)
            ends = np.concatenate((segment.bodies.swapaxes(0, 1), at_rest(1, 2)))
            span, t = ((end - segment.start) / SECOND for end in (segment.end, time))
            at = Instants(
                np.full((len(ends), 1), span), np.arange(len(ends)), np.full((len(ends), 1), t)
            )
            self._bodies[time] = interpolate(State.unpack(ends), at)
        return self._bodies[time]

    def pose_at(self, anchor: Anchor, time: int) -> Pose:
        """Return an anchor's pose at one time. It is cheap for many anchors at that time."""
        if anchor.body == STATIC:
            return anchor.offset
        return self.bodies(time).pose[anchor.body] @ anchor.offset

    def switches(self, time: int) -> Bools:
        """Return the state of every switch."""
        return self.segments(time, time)[0].switches

    def clock(self, column: int, times: Ints) -> Floats:
        """Return a clock's error, its sum of corrections (both ns) and its stratum: (times, 3)."""
        segments, at = self._find(times)
        return at.line(np.array([segment.clocks[:, column] for segment in segments]))

    def gauge(self, column: int, times: Ints) -> Floats:
        """Return a gauge's value at each time."""
        segments, at = self._find(times)
        return at.line(np.array([s.gauges[:, column, None] for s in segments]))[:, 0]

    def joints(self, columns: list[int], times: Ints) -> tuple[Floats, Floats]:
        """Return the joints' positions and velocities, each (times, columns)."""
        segments, at = self._find(times)
        ends = np.array([segment.joints for segment in segments])[:, :, columns]
        positions, velocities = _joint_values(ends, at)
        corners = [c for segment in segments for c in segment.joint_corners if c.row in columns]
        for column in {corner.row for corner in corners}:
            index, own = columns.index(column), (c for c in corners if c.row == column)
            knots, pieces = split(_knots(segments), ends[:, :, index], own)
            values = _joint_values(pieces[:, :, None], instants(knots, times))
            positions[:, [index]], velocities[:, [index]] = values
        return positions, velocities

    def environment(self, quantity: str, times: Ints) -> Floats:
        """Return one of `QUANTITIES` at each time."""
        if quantity not in QUANTITIES:
            raise ValueError(unknown("quantity of the environment", quantity, QUANTITIES))
        segments, at = self._find(times)
        column = QUANTITIES.index(quantity)
        return at.line(np.array([s.environment[:, column, None] for s in segments]))[:, 0]

    def velocity_jumps(self, anchor: Anchor, first: int, last: int) -> list[tuple[int, Floats]]:
        """Return the time and the change of velocity in the world of each impact in between.

        An impact at `first` counts, and one at `last` does not.
        """
        if anchor.body == STATIC:
            return []
        jumps = []
        segments = self.segments(first, last)
        for before, after in pairwise(segments):
            if after.impact and anchor.body not in after.placed:
                rows = np.array((before.bodies[1, anchor.body], after.bodies[0, anchor.body]))
                velocity = State.unpack(rows).at(anchor.offset).velocity
                jumps.append((after.start, velocity[1] - velocity[0]))
        return jumps

    def _rearrange(self, truth: Truth) -> None:
        if self._segments and truth.layout != self._layout:
            rearrangement = Rearrangement(self._layout, truth.layout)
            self._segments = [rearrangement.apply(s, truth.segments[0]) for s in self._segments]
        self._layout = truth.layout

    def _body(self, body: int, times: Ints) -> tuple[State, Instants]:
        segments, at = self._find(times)
        ends = np.array([segment.bodies[:, body] for segment in segments])
        corners = [c for segment in segments for c in segment.body_corners if c.row == body]
        if corners:
            knots, ends = split(_knots(segments), ends, corners)
            at = instants(knots, times)
        return State.unpack(ends), at

    def _find(self, times: Ints) -> tuple[list[Segment], Instants]:
        segments = self.segments(int(times[0]), int(times[-1]))
        return segments, instants(np.array(_knots(segments)), times)


def _knots(segments: list[Segment]) -> list[int]:
    return [segments[0].start, *(segment.end for segment in segments)]


def _joint_values(ends: Floats, at: Instants) -> tuple[Floats, Floats]:
    position, velocity, acceleration = ends[..., 0], ends[..., 1], ends[..., 2]
    return at.cubic(position, velocity).value(at.t), at.cubic(velocity, acceleration).value(at.t)
