"""Chooses the sensor whose delivered values feed each drive's odometry and each joint's tf edge."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from bm_sensors.core.errors import Problem, setting_error, unknown
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.device import Device, Odometry
from bm_sensors.scenario.frames import FrameTree
from bm_sensors.scenario.wheel_readers import WheelReader
from bm_sensors.sensors.joints import Encoder, JointSensor, JointStateSettings
from bm_sensors.sensors.odometry import Odometer, is_stacked, usable_wheels
from bm_sensors.world.model import Entity, PlacedLink, WorldModel

_STAND_IN_RATE = 50.0  # what Nav2's default transform tolerances are comfortable with


def drive_topic(model: WorldModel, entity: str, topic: str) -> str:
    return f"{entity}/{topic}" if len(model.drives()) > 1 else topic


def measured_joints(
    model: WorldModel, sensors: Iterable[tuple[PlacedLink, SensorSettings]]
) -> set[int]:
    return {
        joint.column
        for link, settings in sensors
        if isinstance(settings, JointStateSettings)
        for name, joint in model.entities[link.entity].joints.items()
        if settings.joints is None or name in settings.joints
    }


class JointSources:
    """Where no sensor reads a joint, an ideal stand-in does, with a warning."""

    def __init__(
        self,
        model: WorldModel,
        frames: FrameTree,
        devices: Iterable[Device],
        build: Callable[[str, JointStateSettings], Pipeline],
    ) -> None:
        self._model, self._frames, self._build = model, frames, build
        self._devices = sorted(
            devices, key=lambda d: (not isinstance(d.pipeline.sensor, Encoder), d.name)
        )
        self._on: dict[str, list[Device]] = defaultdict(list)
        for device in self._devices:
            self._on[device.pipeline.sensor.context.entity.name].append(device)
        self.stand_ins: dict[str, Device] = {}
        self.warnings: list[Problem] = []
        self._warned: set[str] = set()

    def connect(self) -> None:
        for entity in self._model.entities.values():
            if entity.drive:
                self._connect_odometry(entity)
        for edge in self._frames.joints:
            entity, joint = self._model.entities[edge.joint.entity], edge.joint.joint.name
            device = next(iter(self._reading(entity, joint)), None)
            if device is None:
                device = self._stand_in(entity)
                self._warn(entity, f"no sensor reads '{joint}', so its tf is")
            device.joint_edges.append((_joints(device).index(joint), edge))

    def _connect_odometry(self, entity: Entity) -> None:
        assert entity.drive is not None
        settings, devices = entity.drive.settings.odometry, self._on[entity.name]
        able = {d.name: d for d in devices if usable_wheels(entity.drive, _joints(d))}
        if settings.encoder is not None and settings.encoder not in able:
            cause = unknown("encoder of the wheels", settings.encoder, able)
            raise setting_error(cause, "entities", entity.name, "motion", "odometry", "encoder")
        device = able[settings.encoder] if settings.encoder else next(iter(able.values()), None)
        encoders = [d for d in devices if isinstance(d.pipeline.sensor, Encoder)]
        counted = [joint for encoder in encoders for joint in _joints(encoder)]
        if not settings.encoder and device not in encoders and usable_wheels(entity.drive, counted):
            device = None  # encoders go before a joint-state sensor, even one for each wheel
        readers: tuple[WheelReader, ...] = ()
        if device is None:
            device = self._stand_in(entity)
            readers = self._wheel_readers(entity, _joints(device))
        period = device.pipeline.sampling.period
        device.odometry = Odometry(
            entity,
            Odometer(entity, _joints(device), self._frames.odom(entity), period),
            settings.topic or drive_topic(self._model, entity.name, "odom"),
            self._frames.name(entity.root),
            self._frames.name(_reported_link(entity, settings.child_frame)),
            readers,
        )

    def _wheel_readers(self, entity: Entity, joints: list[str]) -> tuple[WheelReader, ...]:
        """One for each sensor that reads a part of the drive. `joints` are the stand-in's."""
        assert entity.drive is not None
        wheels = [wheel.joint for wheel in usable_wheels(entity.drive, joints)]
        unread = [*wheels, *(pivot.joint for pivot in entity.drive.pivots)]
        readers = []
        for device in self._on[entity.name]:
            own, settings = _joints(device), device.pipeline.settings
            if columns := {joints.index(j): own.index(j) for j in unread if j in own}:
                assert isinstance(settings, JointStateSettings)
                readers.append(WheelReader(self._build(device.name, settings), columns))
                unread = [joint for joint in unread if joint not in own]
        if not readers:
            self._warn(entity, "no encoder reads both wheels, so odometry is")
        elif names := ", ".join(f"'{joint}'" for joint in unread if joint in wheels):
            self._warn(entity, f"no encoder reads {names}, so that part of odometry is")
        return tuple(readers)

    def _reading(self, entity: Entity, joint: str) -> list[Device]:
        return [device for device in self._on[entity.name] if joint in _joints(device)]

    def _stand_in(self, entity: Entity) -> Device:
        if entity.name not in self.stand_ins:
            settings = JointStateSettings(
                type="joint_state", parent=entity.name, rate=_STAND_IN_RATE
            )
            self.stand_ins[entity.name] = Device(
                self._build(f"{entity.name}/joints", settings), None
            )
        return self.stand_ins[entity.name]

    def _warn(self, entity: Entity, why: str) -> None:
        if entity.name not in self._warned:
            self._warned.add(entity.name)
            cause = f"{why} ideal, at {_STAND_IN_RATE:g} Hz"
            self.warnings.append(Problem(cause, key=("entities", entity.name)))


def _reported_link(entity: Entity, name: str | None) -> PlacedLink:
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
        raise setting_error(cause, "entities", entity.name, "motion", "odometry", "child_frame")
    return entity.links[name]


def _joints(device: Device) -> list[str]:
    sensor = device.pipeline.sensor
    return sensor.names if isinstance(sensor, JointSensor) else []
