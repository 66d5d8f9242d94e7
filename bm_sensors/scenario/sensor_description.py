"""What the compiler knows about one sensor. None of it changes during a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from bm_sensors.core.frames import Pose
from bm_sensors.pipeline.capability import Capability
from bm_sensors.pipeline.settings import SensorSettings, Stage
from bm_sensors.scenario.frames import JointEdge
from bm_sensors.truth.records import Anchor
from bm_sensors.world.model import Entity, PlacedLink


@dataclass(frozen=True)
class OdometrySource:
    """The wheel odometry of a drive, which is computed from one sensor's joint values.

    Where each encoder reads only some of the wheels, that sensor is a stand-in. `wheel_sensors`
    then names the encoders whose values replace its ideal ones, each with a mapping from the
    stand-in's columns to its own.
    """

    entity: Entity
    frame: str  # the odometry frame
    topic: str
    child_frame: str  # of its transform
    message_frame: str  # the child frame that its messages name
    wheel_sensors: tuple[tuple[str, Mapping[int, int]], ...] = ()


@dataclass(frozen=True)
class JointStateTopic:
    """The joints that a sensor repeats on its robot's `joint_states` topic."""

    topic: str
    columns: Mapping[str, int]  # by joint, among the sensor's values


@dataclass(frozen=True, eq=False)
class Extrinsics:
    """The nominal pose of a sensor's message frame in the frame of its IMU."""

    imu: str
    imu_frame: str
    X_IS: Pose


@dataclass(frozen=True, eq=False)
class SensorDescription:
    """One compiled sensor: where it is, what it publishes, and what is derived from its values.

    A sensor without a `topic` is a *stand-in*: an ideal joint-state sensor that the compiler adds
    to feed odometry, tf and `joint_states` where no sensor of the scenario reads a joint.
    """

    name: str
    settings: SensorSettings
    entity: Entity
    link: PlacedLink
    mount_frame: str  # the frame at its `pose`
    frame: str  # of its messages, such as a camera's optical frame
    nominal: Anchor  # of `frame`, as tf shows it
    true: Anchor  # of `frame`, with the misalignment
    data_frame: tuple[str, Pose] | None  # `frame` and its pose in `mount_frame`, if they differ
    topic: str | None
    other_topics: Mapping[str, str]  # by the last part of their names
    in_world: bool  # whether it runs in the world's node
    lookback: int  # the history that it needs, ns
    mandatory: tuple[Stage, ...]
    capability: Capability
    channel_axes: Mapping[str, int]  # by channel, how many axes it has
    contacts_of: frozenset[str]  # the entities whose contacts it reads
    joints: tuple[str, ...]  # that it reads, in the order of its columns
    warnings: tuple[str, ...]
    since: int  # the scenario time at which it was spawned, ns

    # These depend on the other sensors, so the compiler fills them in last.
    odometry: OdometrySource | None = None
    joint_edges: tuple[tuple[int, JointEdge], ...] = ()  # each with its column
    joint_states: JointStateTopic | None = None
    extrinsics: Extrinsics | None = None
