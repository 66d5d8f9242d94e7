"""Truth: the record of one step, and the recent history that sensors evaluate."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.time import SECOND
from bm_sensors.world.environment import QUANTITIES
from bm_sensors.world.poses import interpolate_pose, mounted
from bm_sensors.world.state import Instants, State, at_rest, interpolate

STATIC = -1
FOREVER = 2**62
# The `collision` of a contact that passes through something visible, and that no sensor feels.
UNFELT = "(visible)"
# The `other` of a contact in which a drive's wheel carries weight, which is no collision.
GROUND = "(ground)"


class Anchor(NamedTuple):
    """A frame fixed to a moving body, or to the world where `body` is `STATIC`."""

    body: int
    offset: Pose

    def at(self, pose: Pose) -> Anchor:
        return Anchor(self.body, self.offset @ pose)

    def state(self, bodies: Floats) -> State:
        """Its state, given every body's packed state at one instant."""
        state = State.unpack(at_rest() if self.body == STATIC else bodies[self.body])
        return state if self.offset is IDENTITY else state.at(self.offset)


@dataclass(frozen=True)
class Contact:
    """See `msg/TrueContact.msg`."""

    link: str
    collision: str
    other: str
    point: tuple[float, ...]
    normal: tuple[float, ...]
    depth: float
    force: float
    impulse: float
    friction: tuple[float, ...] = (0.0, 0.0, 0.0)


class Fault(NamedTuple):
    """It acts on the captures that end in [start, end), in scenario nanoseconds.

    The mode `weather` has no sensor, and its channel is a quantity of the environment.
    """

    sensor: str
    mode: str
    channel: str
    amount: tuple[float, ...]
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of scenario time in which all motion is smooth.

    Each array holds its start and then its end. `impact` says that a velocity jumps at the start.
    """

    start: int
    end: int
    bodies: Floats  # (2, bodies, 24), as `State.pack` gives
    joints: Floats  # (2, joints, 3): position, velocity, acceleration
    environment: Floats  # (2, quantities)
    clocks: Floats  # (2, clocks, 3): error, sum of corrections, stratum
    gauges: Floats  # (2, gauges)
    switches: Bools  # one row, for the whole segment
    contacts: tuple[Contact, ...]
    impact: bool

    def __post_init__(self) -> None:
        states = (self.bodies, self.joints, self.environment, self.clocks, self.gauges)
        for array in (*states, self.switches):
            array.flags.writeable = False


@dataclass(frozen=True, eq=False)
class Truth:
    """One step. `epoch` is the stamp of scenario time 0, which a reset moves."""

    step: int
    epoch: int
    segments: tuple[Segment, ...]
    faults: tuple[Fault, ...] = ()  # those that touch the step

    @property
    def end(self) -> int:
        return self.segments[-1].end

    @property
    def clock(self) -> int:
        return self.epoch + self.end


class History:
    """The latest step and the `lookback` nanoseconds before it.

    Queries take rising scenario times. At a knot they give the value just before it, so that a
    sample at the end of a step never depends on a command that has yet to arrive.
    """

    def __init__(self, lookback: int) -> None:
        self._lookback = lookback
        self._segments: list[Segment] = []
        self._ends: list[int] = []
        self._bodies: dict[int, State] = {}
        self.epoch = -1
        self.run = 0  # counts starts and resets
        self.end = 0
        self.faults: tuple[Fault, ...] = ()
        self._delay = 0  # the longest that a fault has held a measurement back

    def append(self, truth: Truth) -> None:
        self.faults = truth.faults
        for fault in truth.faults:
            if fault.mode == "delayed":
                self._delay = max(self._delay, round(fault.amount[0] * SECOND))
        oldest = self.end - self._lookback - self._delay
        afresh = truth.segments[0].start != self.end or truth.epoch != self.epoch
        self.run += afresh
        stale = len(self._ends) if afresh else bisect_left(self._ends, oldest)
        del self._segments[:stale], self._ends[:stale]
        self._segments += truth.segments
        self._ends += [segment.end for segment in truth.segments]
        self._bodies = {}
        self.epoch, self.end = truth.epoch, truth.end

    def segments(self, first: int, last: int) -> list[Segment]:
        """The segments that hold the times from `first` to `last`."""
        if first < self._segments[0].start or last > self.end:
            raise ValueError(f"truth from {first} to {last} ns is not in the history")
        return self._segments[bisect_left(self._ends, first) : bisect_left(self._ends, last) + 1]

    def pose(self, anchor: Anchor, times: Ints) -> Pose:
        if anchor.body == STATIC:
            return self.state(anchor, times).pose
        pose = interpolate_pose(*self._body(anchor.body, times))
        return pose if anchor.offset is IDENTITY else mounted(pose, anchor.offset)

    def state(self, anchor: Anchor, times: Ints) -> State:
        if anchor.body == STATIC:
            return State.unpack(at_rest(len(times))).seen_from(anchor.offset)
        return interpolate(*self._body(anchor.body, times)).at(anchor.offset)

    def bodies(self, time: int) -> State:
        """Every body at one time, then the world itself, so that `STATIC` indexes it too.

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
        if anchor.body == STATIC:
            return anchor.offset
        return self.bodies(time).pose[anchor.body] @ anchor.offset

    def switches(self, time: int) -> Bools:
        return self.segments(time, time)[0].switches

    def clock(self, column: int, times: Ints) -> Floats:
        """(times, 3): error and the sum of corrections in nanoseconds, and stratum."""
        segments, at = self._find(times)
        return at.line(np.array([segment.clocks[:, column] for segment in segments]))

    def gauge(self, column: int, times: Ints) -> Floats:
        segments, at = self._find(times)
        return at.line(np.array([s.gauges[:, column, None] for s in segments]))[:, 0]

    def joints(self, columns: list[int], times: Ints) -> tuple[Floats, Floats]:
        """Positions and velocities, each (times, columns)."""
        segments, at = self._find(times)
        ends = np.array([segment.joints for segment in segments])[:, :, columns]
        position, velocity, acceleration = ends[..., 0], ends[..., 1], ends[..., 2]
        cubics = at.cubic(position, velocity), at.cubic(velocity, acceleration)
        return cubics[0].value(at.t), cubics[1].value(at.t)

    def environment(self, quantity: str, times: Ints) -> Floats:
        segments, at = self._find(times)
        column = QUANTITIES.index(quantity)
        return at.line(np.array([s.environment[:, column, None] for s in segments]))[:, 0]

    def velocity_jumps(self, anchor: Anchor, first: int, last: int) -> list[tuple[int, Floats]]:
        """The time and world-frame change of velocity of each impact in [first, last)."""
        if anchor.body == STATIC:
            return []
        jumps = []
        segments = self.segments(first, last)
        for before, after in pairwise(segments):
            if after.impact:
                rows = np.array((before.bodies[1, anchor.body], after.bodies[0, anchor.body]))
                velocity = State.unpack(rows).at(anchor.offset).velocity
                jumps.append((after.start, velocity[1] - velocity[0]))
        return jumps

    def _body(self, body: int, times: Ints) -> tuple[State, Instants]:
        segments, at = self._find(times)
        return State.unpack(np.array([segment.bodies[:, body] for segment in segments])), at

    def _find(self, times: Ints) -> tuple[list[Segment], Instants]:
        segments = self.segments(int(times[0]), int(times[-1]))
        knots = np.array([segments[0].start, *(segment.end for segment in segments)])
        index = knots[1:].searchsorted(times)
        span, t = (knots[1:] - knots[:-1]) / SECOND, (times - knots[index]) / SECOND
        return segments, Instants(span[:, None], index, t[:, None])
