"""Chooses the sensors whose values feed an entity's odometry, joint tf and `joint_states`.

All three repeat what sensors deliver, so they carry no more truth than the sensors do. Where no
sensor reads a joint, an ideal stand-in does.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from bm_sensors.core.errors import Problem, setting_error, under, unknown
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.frames import FrameTree, JointEdge
from bm_sensors.scenario.pipelines import PipelineBuilder
from bm_sensors.scenario.sensor_compiler import compile_stand_in
from bm_sensors.scenario.sensor_description import (
    JointStateTopic,
    OdometrySource,
    SensorDescription,
)
from bm_sensors.sensors.joints import EncoderSettings, JointStateSettings
from bm_sensors.sensors.odometry import is_stacked, usable_wheels
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.model import Entity, PlacedLink, WorldModel

_STAND_IN_RATE = 50.0  # Hz, which suits Nav2's default transform tolerances
_RESTING_RATE = 10.0  # Hz, as joint_state_publisher repeats joints that nothing moves


def measured_joints(
    model: WorldModel, sensors: Iterable[tuple[PlacedLink, SensorSettings]]
) -> set[int]:
    """Return Truth's columns of the joints that the sensors on these links read."""
    return {
        joint.column
        for link, settings in sensors
        if isinstance(settings, JointStateSettings)
        for name, joint in model.entities[link.entity].joints.items()
        if settings.joints is None or name in settings.joints
    }


class JointSources:
    """Assigns the odometry, tf edges and joint states of one entity to its joint sensors.

    `sensors` holds the resulting descriptions by name, in order of preference: encoders, other
    joint sensors, and last the stand-in, if one was needed. `warning` says why it was.
    """

    def __init__(
        self,
        entity: Entity,
        sensors: Iterable[SensorDescription],
        frames: FrameTree,
        builder: PipelineBuilder,
    ) -> None:
        self._entity = entity
        self._frames = frames
        self._builder = builder
        preferred = sorted(sensors, key=lambda sensor: (not _is_encoder(sensor), sensor.name))
        self.sensors = {sensor.name: sensor for sensor in preferred if sensor.joints}
        self.warning: Problem | None = None

    def connect_odometry(self, drive: DriveModel, topic: str) -> None:
        """Give the drive's odometry to the sensor that reads its wheels."""
        entity = self._entity
        with under("entities", entity.name, "motion", "odometry"):
            source = self._wheel_encoder(drive)
            message_link = _message_link(entity, drive.settings.odometry.child_frame)
        wheel_sensors: tuple[tuple[str, Mapping[int, int]], ...] = ()
        if source is None:
            source = self._stand_in(_STAND_IN_RATE)
            wheel_sensors = self._wheel_sensors(drive, source)
        odometry = OdometrySource(
            entity=entity,
            frame=self._frames.odom(entity),
            topic=topic,
            child_frame=self._frames.name(entity.root),
            message_frame=self._frames.name(message_link),
            wheel_sensors=wheel_sensors,
        )
        self.sensors[source.name] = replace(source, odometry=odometry)

    def connect_edge(self, edge: JointEdge) -> None:
        """Give a joint's tf edge to the first sensor that reads the joint."""
        joint = edge.joint.joint.name
        source = self._reader_of(joint)
        if source is None or source.topic is None:
            source = self._stand_in(_STAND_IN_RATE)
            self._warn(f"no sensor reads '{joint}', so its tf is")
        edges = (*source.joint_edges, (source.joints.index(joint), edge))
        self.sensors[source.name] = replace(source, joint_edges=edges)

    def connect_joint_states(self, joints: Sequence[str], topic: str) -> None:
        """Have each of `joints` repeated on `topic` by the first sensor that reads it."""
        columns: dict[str, dict[str, int]] = {}
        for joint in joints:
            source = self._reader_of(joint) or self._stand_in(_RESTING_RATE)
            columns.setdefault(source.name, {})[joint] = source.joints.index(joint)
        for name, own in columns.items():
            repeated = JointStateTopic(topic, MappingProxyType(own))
            self.sensors[name] = replace(self.sensors[name], joint_states=repeated)

    def _wheel_encoder(self, drive: DriveModel) -> SensorDescription | None:
        """The one sensor that odometry can be computed from, if there is one."""
        able = {
            name: sensor
            for name, sensor in self.sensors.items()
            if usable_wheels(drive, list(sensor.joints))
        }
        named = drive.settings.odometry.encoder
        if named is not None:
            if named not in able:
                raise setting_error(unknown("encoder of the wheels", named, able), "encoder")
            return able[named]
        best = next(iter(able.values()), None)
        if best is None or _is_encoder(best):
            return best
        # Encoders go before a joint-state sensor, even if there is one for each wheel.
        encoders = filter(_is_encoder, self.sensors.values())
        counted = [joint for encoder in encoders for joint in encoder.joints]
        if usable_wheels(drive, counted):
            return None
        return best

    def _wheel_sensors(
        self, drive: DriveModel, stand_in: SensorDescription
    ) -> tuple[tuple[str, Mapping[int, int]], ...]:
        """The sensors that each read a part of the drive, with the columns that they supply."""
        wheels = [wheel.joint for wheel in usable_wheels(drive, list(stand_in.joints))]
        unread = [*wheels, *(pivot.joint for pivot in drive.pivots)]
        found = []
        for sensor in self.sensors.values():
            supplied = [joint for joint in unread if joint in sensor.joints]
            if supplied and sensor is not stand_in:
                columns = {stand_in.joints.index(j): sensor.joints.index(j) for j in supplied}
                found.append((sensor.name, MappingProxyType(columns)))
                unread = [joint for joint in unread if joint not in supplied]
        unread_wheels = ", ".join(f"'{joint}'" for joint in unread if joint in wheels)
        if not found:
            self._warn("no encoder reads both wheels, so odometry is")
        elif unread_wheels:
            self._warn(f"no encoder reads {unread_wheels}, so that part of odometry is")
        return tuple(found)

    def _reader_of(self, joint: str) -> SensorDescription | None:
        return next((sensor for sensor in self.sensors.values() if joint in sensor.joints), None)

    def _stand_in(self, rate: float) -> SensorDescription:
        """The entity's stand-in. `rate` counts only if it has none yet."""
        for sensor in self.sensors.values():
            if sensor.topic is None:
                return sensor
        stand_in = compile_stand_in(self._entity.name, rate, self._builder)
        self.sensors[stand_in.name] = stand_in
        return stand_in

    def _warn(self, reason: str) -> None:
        if self.warning is None:
            cause = f"{reason} ideal, at {_STAND_IN_RATE:g} Hz"
            self.warning = Problem(cause, key=("entities", self._entity.name))


def _is_encoder(sensor: SensorDescription) -> bool:
    return isinstance(sensor.settings, EncoderSettings)


def _message_link(entity: Entity, name: str | None) -> PlacedLink:
    """The link that odometry's messages name. In the plane, it moves just as the root does."""
    if name is None:
        return entity.root
    root = entity.root.anchor
    stacked = [
        key
        for key, link in entity.links.items()
        if link.anchor.body == root.body and is_stacked(root.offset.inverse() @ link.anchor.offset)
    ]
    if name not in stacked:
        cause = unknown("link straight above or below the root", name, stacked)
        raise setting_error(cause, "child_frame")
    return entity.links[name]
