"""The recent steps' Truth, which sensors evaluate at their own times."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.truth.commands import Command
from bm_sensors.truth.layout import Rearrangement
from bm_sensors.truth.records import QUANTITIES, STATIC, Anchor, Fault, Layout, Segment, Truth
from bm_sensors.truth.state import State

_ENVIRONMENT, _CLOCKS, _GAUGES = range(3)  # the kinds of level in a timeline


class History:
    """The latest step and the `lookback` nanoseconds before it.

    Queries take rising scenario times. At a knot they give the value just before it, so that a
    sample at the end of a step never depends on a command that has yet to arrive.

    Bodies and columns are numbered as in the latest step. An entity that was spawned within the
    history seems to have rested where it began.

    `timeline` holds the same numbers for compiled code, and evaluates them (`native/truth/`).
    """

    def __init__(self, lookback: int) -> None:
        self.lookback = lookback
        self.timeline = native.Timeline()
        self._segments: list[Segment] = []
        self._ends: list[int] = []
        self._bodies: dict[int, State] = {}
        self._latest: tuple[Segment, ...] = ()
        self._layout = Layout()
        self.epoch = -1
        self.run = 0  # counts starts and resets
        self.end = 0
        self.faults: tuple[Fault, ...] = ()
        self.last_impact = -1  # the time of the latest, or -1 if this run has had none
        self._delay = 0  # the longest that a fault has held a measurement back

    def append(self, truth: Truth) -> None:
        """Add the next step's Truth, and drop what no sensor can still ask for."""
        segments, epoch = truth.segments, truth.epoch
        self.faults = truth.faults
        for fault in self.faults:
            if fault.mode == "delayed":
                self._delay = max(self._delay, round(fault.amount[0] * SECOND))
        if segments[0].start == self.end and epoch == self.epoch:
            stale = bisect_left(self._ends, self.end - self.lookback - self._delay)
        else:
            stale = len(self._ends)
            self.run += 1
            self.last_impact = -1
        if stale:
            del self._segments[:stale], self._ends[:stale]
            self.timeline.drop(stale)
        if truth.layout is not self._layout:
            self._rearrange(truth)
        self._extend(segments)
        self._bodies.clear()
        self._latest = segments
        self.epoch, self.end = epoch, self._ends[-1]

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
        body, X_BS = anchor
        rows = self.timeline.states(body, X_BS.position, X_BS.rotation, times)
        return Pose(rows[:, :3], rows[:, 3:12].reshape(-1, 3, 3))

    def state(self, anchor: Anchor, times: Ints) -> State:
        """Return an anchor's state in the world at each time."""
        body, X_BS = anchor
        return State.unpack(self.timeline.states(body, X_BS.position, X_BS.rotation, times))

    def bodies(self, time: int) -> State:
        """Return every body's state at one time, then the world's, which `STATIC` indexes.

        Within a step, the same time gives the same object.
        """
        if time not in self._bodies:
            rows = np.arange(self._latest[0].bodies.shape[1] + 1)
            rows[-1] = STATIC
            self._bodies[time] = State.unpack(self.timeline.bodies(rows, time))
        return self._bodies[time]

    def pose_at(self, anchor: Anchor, time: int) -> Pose:
        """Return an anchor's pose at one time."""
        if anchor.body == STATIC:
            return anchor.offset
        body, X_BS = anchor
        row = self.timeline.states(body, X_BS.position, X_BS.rotation, np.array((time,)))[0]
        return Pose(row[:3], row[3:12].reshape(3, 3))

    def switches(self, time: int) -> Bools:
        """Return the state of every switch."""
        return self.segments(time, time)[0].switches

    def clock(self, column: int, times: Ints) -> Floats:
        """Return a clock's error, its sum of corrections (both ns) and its stratum: (times, 3)."""
        return np.hstack([self.timeline.levels(_CLOCKS, 3 * column + i, times) for i in range(3)])

    def gauge(self, column: int, times: Ints) -> Floats:
        """Return a gauge's value at each time."""
        return self.timeline.levels(_GAUGES, column, times)[:, 0]

    def joints(self, columns: Ints | list[int], times: Ints) -> tuple[Floats, Floats]:
        """Return the joints' positions and velocities, each (times, columns)."""
        shape = len(times), len(columns)
        terms = np.empty(shape), np.empty(shape)
        self.timeline.joints(columns, times, *terms)
        return terms

    def imus(self, bodies: Ints, units: Floats, times: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the gyro, accelerometer and angles of ideal IMUs, each (IMUs × times, 3).

        A row of `units` has the pose on its body, `R_RW` for the frame R of its angles, the Earth's
        rate, gravity at z = 0 or else NaN for the environment's, and gravity's loss a metre up.
        """
        readings = np.empty((3, len(bodies) * len(times), 3))
        self.timeline.imus(bodies, units, times, readings)
        return readings[0], readings[1], readings[2]

    def environment(self, quantity: str, times: Ints) -> Floats:
        """Return one of `QUANTITIES` at each time."""
        if quantity not in QUANTITIES:
            raise ValueError(unknown("quantity of the environment", quantity, QUANTITIES))
        return self.timeline.levels(_ENVIRONMENT, QUANTITIES.index(quantity), times)[:, 0]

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
            segments = [rearrangement.apply(s, truth.segments[0]) for s in self._segments]
            self.timeline.drop(len(segments))
            self._segments, self._ends = [], []
            self._extend(segments)
        self._layout = truth.layout

    def _extend(self, segments: Iterable[Segment]) -> None:
        for s in segments:
            self.timeline.append(
                s.start,
                s.end,
                s.bodies,
                s.body_corners,
                s.joints,
                s.joint_corners,
                s.environment,
                s.clocks,
                s.gauges,
            )
            self._segments.append(s)
            self._ends.append(s.end)
            if s.impact:
                self.last_impact = s.start
