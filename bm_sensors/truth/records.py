"""Truth: the record of what really happened in one step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.records import quick_constructor, quick_init
from bm_sensors.truth.commands import Change, Command
from bm_sensors.truth.corners import Corner
from bm_sensors.truth.state import State, at_rest

# The columns of `Segment.environment`, named as in a scenario's `environment`.
# The compiled IMU reads gravity from the first.
QUANTITIES = (
    "gravity",
    "rain_mm_h",
    "visibility",
    "temperature_c",
    "pressure",
    "humidity",
    "wetness",
    "wind_east",
    "wind_north",
)
STATIC = -1
FOREVER = 2**62
# The `collision` of a contact that passes through something visible, and that no sensor feels.
UNFELT = "(visible)"
# The `other` of a contact in which a drive's wheel carries weight, which is no collision.
GROUND = "(ground)"
# The `collision` and the `other` of a contact that says that a drive has fallen or tipped over.
FALL = "(fall)"


class Anchor(NamedTuple):
    """A frame fixed to a moving body, or to the world where `body` is `STATIC`."""

    body: int
    offset: Pose

    def at(self, pose: Pose) -> Anchor:
        """Return the anchor of a frame that has this pose in this one."""
        return Anchor(self.body, self.offset @ pose)

    def state(self, bodies: Floats) -> State:
        """Return its state in the world, given every body's packed state at one instant."""
        state = State.unpack(at_rest() if self.body == STATIC else bodies[self.body])
        return state if self.offset is IDENTITY else state.at(self.offset)


@quick_init
@dataclass(frozen=True)
class Contact:
    """A touch between two links. `msg/TrueContact.msg` describes the fields."""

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
    """A sensor's injected failure, which acts on the captures that end in [start, end).

    Times are scenario nanoseconds. The mode `weather` has no sensor, and its channel is a quantity
    of the environment.
    """

    sensor: str
    mode: str
    channel: str
    amount: tuple[float, ...]
    start: int
    end: int


class Layout(NamedTuple):
    """The name of each row or column of a segment's arrays. A vacant one has an empty name."""

    bodies: tuple[str, ...] = ()
    joints: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()
    gauges: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()


NO_LAYOUT = Layout()
# Much faster than `flags.writeable`, and than naming the argument.
_set_writeable: Callable[..., None] = np.ndarray.setflags


@dataclass(frozen=True, eq=False, slots=True)
class Segment:
    """A span of scenario time in which all motion is smooth, but for its corners.

    Each array holds its values at the start and then at the end. `impact` says that a velocity
    jumps at the start.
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
    commands: tuple[Command, ...] = ()  # applied at the start, so only where a step begins
    placed: tuple[int, ...] = ()  # the bodies that were put elsewhere at the start, without force
    body_corners: tuple[Corner, ...] = ()  # each body's in time order
    joint_corners: tuple[Corner, ...] = ()

    def __post_init__(self) -> None:
        _set_writeable(self.bodies, False)
        _set_writeable(self.joints, False)
        _set_writeable(self.environment, False)
        _set_writeable(self.clocks, False)
        _set_writeable(self.gauges, False)
        _set_writeable(self.switches, False)


@dataclass(frozen=True, eq=False, slots=True)
class Truth:
    """All that happened in one step. `epoch` is the stamp of scenario time 0; a reset moves it."""

    step: int
    epoch: int
    segments: tuple[Segment, ...]
    faults: tuple[Fault, ...] = ()  # those that touch the step
    layout: Layout = NO_LAYOUT
    changes: tuple[Change, ...] = ()  # made since the step before, in order

    @property
    def commands(self) -> tuple[Command, ...]:
        """The commands that were applied, in order. `TruthState` carries only their effects."""
        return tuple(command for segment in self.segments for command in segment.commands)

    @property
    def end(self) -> int:
        """The scenario time at which the step ends, in nanoseconds."""
        return self.segments[-1].end

    @property
    def clock(self) -> int:
        """The stamp of the step's end, as `/clock` gives it."""
        return self.epoch + self.segments[-1].end


new_segment = quick_constructor(Segment)
new_truth = quick_constructor(Truth)
