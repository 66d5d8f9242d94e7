"""Commands: every change that can be made to a running world.

A command takes effect at the start of the step that it is handed to, and that step's Truth
records it. Times are nanoseconds since the start of the scenario.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from bm_sensors.core.records import quick_init

ControlMode = Literal["position", "velocity", "effort"]


@quick_init
@dataclass(frozen=True)
class SetTwist:
    """Commands a drive or a multirotor until its time-out, as `cmd_vel` does, in m/s and rad/s."""

    entity: str
    linear: float = 0.0
    angular: float = 0.0
    lateral: float = 0.0
    vertical: float = 0.0  # for a multirotor
    takes_over: bool = False  # whether it ends the entity's script, which otherwise refuses it


@dataclass(frozen=True)
class SetWheels:
    """Commands a drive's joints one by one, until the next command and with no time-out.

    Each target is a joint's name, with a wheel's rate (rad/s, forward) or a steering angle (rad,
    leftward), whichever way the joint's own axis points. Only joint controllers send it.
    """

    entity: str
    targets: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Actuate:
    """Changes the thrust (N), torque (N·m) or joint targets of an entity with dynamics.

    Each target is a control mode, a joint's name and a value. What is left out stays as it was.
    `rates` has the speeds at which position targets move on, and `gains` a stiffness and a damping
    for position targets, or None for an ideal servo. Both are by joint.
    """

    entity: str
    thrust: tuple[float, ...] | None = None
    torque: tuple[float, ...] | None = None
    targets: tuple[tuple[ControlMode, str, float], ...] = ()
    rates: tuple[tuple[str, float], ...] = ()
    gains: tuple[tuple[str, tuple[float, float] | None], ...] = ()
    rotor_speeds: tuple[float, ...] | None = None  # rad/s, one for each of its rotors


@dataclass(frozen=True)
class ForwardCommand:
    """Gives an entity's forward controller one value for each of its joints."""

    entity: str
    controller: str
    values: tuple[float, ...]


class TrajectoryPoint(NamedTuple):
    """A trajectory's values for each joint, `time` after its start. Any of them may be empty."""

    time: int
    positions: tuple[float, ...] = ()
    velocities: tuple[float, ...] = ()
    accelerations: tuple[float, ...] = ()
    efforts: tuple[float, ...] = ()


@dataclass(frozen=True)
class FollowTrajectory:
    """Replaces the trajectory of an entity's trajectory controller. It starts now by default."""

    entity: str
    controller: str
    joints: tuple[str, ...]
    points: tuple[TrajectoryPoint, ...]
    start: int | None = None


@dataclass(frozen=True)
class HardwareCommand:
    """Gives an entity's topic hardware the fields of a `JointState`. NaN commands nothing."""

    entity: str
    controller: str
    names: tuple[str, ...]
    position: tuple[float, ...] = ()
    velocity: tuple[float, ...] = ()
    effort: tuple[float, ...] = ()


@dataclass(frozen=True)
class SetSwitch:
    """Sets a named state of the holder `ENTITY`, or a coding of the holder `ENTITY/EMITTER`."""

    holder: str
    name: str
    on: bool


@dataclass(frozen=True)
class InjectFault:
    """Begins a fault of a sensor, a change of weather, or both.

    The fields are those of `FaultSettings`, whose `command()` makes one from validated input.
    """

    sensor: str | None = None
    mode: str | None = None
    channel: str | None = None
    amount: tuple[float, ...] = ()
    duration: float | None = None
    environment: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class CorrectClock:
    """Sets the sum of a clock's corrections, in nanoseconds.

    `clock` is the clock's column in Truth. The command has no effect unless `source`, the stratum
    of the clock that it came from, is lower than that clock's own.
    """

    clock: int
    total: float
    source: int


@dataclass(frozen=True)
class ExternalPose:
    """Says where an externally moved entity is at `time`. The quaternion is (x, y, z, w)."""

    entity: str
    time: int
    position: tuple[float, ...]
    quaternion: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class ExternalJoints:
    """Gives an externally moved entity's joint positions at `time`, as (name, rad or m) pairs."""

    entity: str
    time: int
    positions: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Transmit:
    """Sends a packet from a radio. A frequency of 0 means the centre of the radio's band.

    The world only records it. The radio channel checks it, and reads it from Truth.
    """

    radio: str
    payload: bytes
    frequency_hz: float = 0.0


Command = (
    SetTwist
    | SetWheels
    | Actuate
    | ForwardCommand
    | FollowTrajectory
    | HardwareCommand
    | SetSwitch
    | InjectFault
    | CorrectClock
    | ExternalPose
    | ExternalJoints
    | Transmit
)


@dataclass(frozen=True)
class Spawn:
    """Adds an entity and its sensors, which are given with a scenario's keys, as JSON has them.

    `namespace` goes in front of its topics. By default that is its name if there is another robot,
    and otherwise nothing. The file of a request that is not `trusted` is not expanded as xacro.
    """

    name: str
    entity: Mapping[str, Any]
    sensors: Mapping[str, Any] = field(default_factory=dict)
    namespace: str | None = None
    trusted: bool = True


@dataclass(frozen=True)
class Delete:
    """Removes an entity, the entities that are attached to it, and the sensors of them all."""

    entity: str


@dataclass(frozen=True)
class SetPose:
    """Puts an entity's root link at a pose in the world, at rest. Units are metres and radians."""

    entity: str
    xyz: tuple[float, ...]
    rpy: tuple[float, ...] = (0.0, 0.0, 0.0)


# The commands that change which entities there are, or where. They are obeyed between two steps,
# as soon as they are given, because each is checked against the world that the last has left.
Change = Spawn | Delete | SetPose
