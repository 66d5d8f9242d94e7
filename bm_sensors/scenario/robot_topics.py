"""What rviz and robot_state_publisher need of each robot: its description and its joint states.

Joint states repeat what the robot's sensors deliver, as its tf does, so they carry no more truth.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bm_sensors.formats.urdf.writer import urdf_text
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.device import Device
from bm_sensors.scenario.frames import FrameTree
from bm_sensors.sensors.joints import Encoder, JointSensor, JointStateSettings
from bm_sensors.world.model import Entity, WorldModel

_RESTING_RATE = 10.0  # joint_state_publisher's


@dataclass(frozen=True)
class Repeated:
    """The joints that a device repeats on `topic`, by their columns among its values."""

    topic: str
    columns: dict[str, int]


@dataclass
class RobotTopics:
    descriptions: dict[str, str] = field(default_factory=dict)  # URDF, by topic
    joint_states: dict[str, Repeated] = field(default_factory=dict)  # by device
    stand_ins: list[Device] = field(default_factory=list)  # for joints that nothing else reads


def robot_topics(
    model: WorldModel,
    frames: FrameTree,
    devices: Sequence[Device],
    build: Callable[[str, JointStateSettings], Pipeline],
) -> RobotTopics:
    topics, taken = RobotTopics(), {(device.topic or "").removeprefix("/") for device in devices}
    for entity in model.entities.values():
        if entity.robot is None or not frames.holds(entity):
            continue
        prefix, settings = frames.prefix(entity), entity.settings
        if settings.robot_description and f"{prefix}robot_description" not in taken:
            topics.descriptions[f"{prefix}robot_description"] = urdf_text(entity.robot, entity.name)
        # Another simulator sends joint states itself, and we may be following them.
        external = settings.motion is not None and str(settings.motion.type) == "external"
        wanted = not external if settings.joint_states is None else settings.joint_states
        if not wanted or f"{prefix}joint_states" in taken:
            continue
        left = [j.name for j in entity.robot.joints if j.name in entity.joints]
        readers = _readers(entity, devices)
        if set(left) - {joint for _, names in readers for joint in names}:
            resting = JointStateSettings(type="joint_state", parent=entity.name, rate=_RESTING_RATE)
            topics.stand_ins.append(Device(build(f"{entity.name}/joints", resting), None))
            readers += _readers(entity, topics.stand_ins)
        for device, names in readers:
            if columns := {joint: names.index(joint) for joint in left if joint in names}:
                topics.joint_states[device.name] = Repeated(f"{prefix}joint_states", columns)
                left = [joint for joint in left if joint not in columns]
    return topics


def _readers(entity: Entity, devices: Sequence[Device]) -> list[tuple[Device, list[str]]]:
    """In the order in which tf prefers them."""
    found = [
        (device.topic is None, not isinstance(sensor, Encoder), device.name, device, sensor.names)
        for device in devices
        if isinstance(sensor := device.pipeline.sensor, JointSensor)
        and sensor.context.entity is entity
    ]
    return [(device, names) for *_, device, names in sorted(found, key=lambda row: row[:3])]
