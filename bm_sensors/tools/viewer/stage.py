"""The *stage*: all that the page needs to know until an entity comes, goes or is moved for good."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.animation import Animation
from bm_sensors.recording.mounts import matrix
from bm_sensors.scene.lighting import LightingSettings
from bm_sensors.truth.records import Anchor

_KINDS = {
    "sensor_msgs/msg/LaserScan": "scan",
    "sensor_msgs/msg/PointCloud2": "cloud",
    "livox_ros_driver2/msg/CustomMsg": "cloud",
    "sensor_msgs/msg/Image": "image",
    "sensor_msgs/msg/Range": "range",
    "visualization_msgs/msg/MarkerArray": "lines",
}
_ids = itertools.count(1)


class Prop(NamedTuple):
    """One shape on a body of Truth, or on the world."""

    entity: int  # in `Stage.entities`
    body: int
    look: int  # its number among the assets
    placement: Floats  # (3, 4), from the mesh to the body. It may scale
    color: Sequence[float]  # linear
    opacity: float = 1.0
    animation: Animation | None = None
    clock: int = 0  # the column of its animation clock among Truth's joints


@dataclass(frozen=True)
class Driving:
    """How a user can drive an entity. Speeds are m/s and rad/s."""

    max_speed: float | None
    max_angular_speed: float | None
    strafes: bool
    flies: bool
    scripted: bool
    forward: float  # the direction of travel, from the x axis of its root, rad


@dataclass(frozen=True)
class StageEntity:
    """An entity. Dragging it moves the entity `handle`, which is the one that carries it."""

    name: str
    root: Anchor
    handle: int
    movable: bool = False
    driving: Driving | None = None


class Layer(NamedTuple):
    """A topic that can be drawn. Its `kind` is a scan, a cloud, a range, an image or lines."""

    topic: str
    type: str
    kind: str
    sensor: str
    anchor: Anchor  # of its messages' frame, as tf shows it
    period: float  # s


@dataclass(frozen=True)
class StageSensor:
    """A sensor, with the units of the channels that a fault can bias."""

    name: str
    type: str
    entity: str | None
    rate: float | None  # None where only events trigger it
    layers: tuple[Layer, ...]
    units: Mapping[str, str] = field(default_factory=dict)
    feels_weather: bool = False  # whether it has a model of rain or fog


@dataclass(frozen=True, eq=False)
class Stage:
    """The entities, their shapes and the sensors. A `note` tells the user what is left out."""

    title: str
    entities: Sequence[StageEntity]
    props: Sequence[Prop]
    sensors: Sequence[StageSensor]
    lighting: LightingSettings = field(default_factory=LightingSettings)
    note: str = ""
    id: int = field(default_factory=lambda: next(_ids))

    @cached_property
    def layers(self) -> dict[str, Layer]:
        """All that can be drawn, by topic."""
        return {layer.topic: layer for sensor in self.sensors for layer in sensor.layers}

    @cached_property
    def animated(self) -> list[tuple[Animation, int]]:
        """The animation and the clock of each prop that has them."""
        return [(prop.animation, prop.clock) for prop in self.props if prop.animation]

    def content(self) -> dict[str, Any]:
        """Return it as the page takes it."""
        numbers = [(p.entity, p.body, p.look, p.animation is not None) for p in self.props]
        return {
            "id": self.id,
            "title": self.title,
            "note": self.note,
            "sun": self.lighting.sun.model_dump(include={"azimuth_deg", "elevation_deg"}),
            "entities": [
                {
                    "name": entity.name,
                    "body": entity.root.body,
                    "offset": matrix(entity.root.offset).ravel().tolist(),
                    "handle": entity.handle,
                    "movable": entity.movable,
                    "driving": entity.driving and asdict(entity.driving),
                }
                for entity in self.entities
            ],
            "props": np.array(numbers, np.int32),
            "placements": np.array([prop.placement for prop in self.props], np.float64),
            "colors": np.array([(*prop.color, prop.opacity) for prop in self.props], np.float32),
            "sensors": [
                {
                    "name": sensor.name,
                    "type": sensor.type,
                    "entity": sensor.entity,
                    "rate": sensor.rate,
                    "feelsWeather": sensor.feels_weather,
                    "units": list(sensor.units.items()),
                    "layers": [{"topic": each.topic, "kind": each.kind} for each in sensor.layers],
                }
                for sensor in self.sensors
            ],
        }


def layers_of(
    sensor: str, types: Mapping[str, str], anchor: Anchor, rate: float
) -> tuple[Layer, ...]:
    """Return the layers among a sensor's topics, given each topic's type. Labels are left out."""
    layers = []
    for topic, message_type in types.items():
        kind = _KINDS.get(message_type)
        is_truth = topic.startswith(f"/truth/{sensor}/")
        if kind and is_truth == (kind == "lines"):
            layers.append(Layer(topic, message_type, kind, sensor, anchor, 1 / (rate or 1)))
    return tuple(layers)


def absolute(topic: str) -> str:
    """Return a topic's name as a bag has it."""
    return "/" + topic.removeprefix("/")


def scaled(pose: Pose, scale: Sequence[float] = (1, 1, 1)) -> Floats:
    """Return the `Prop.placement` of a mesh that is scaled along its own axes, and then posed."""
    return np.column_stack((pose.rotation * scale, pose.position))
