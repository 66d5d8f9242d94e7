"""The two topics on which a recording tells what was spawned, deleted and moved.

Each message is JSON, and says how a step differs from the one before it, also across a reset. They
are in the bags, so they have checksums and survive a kill. A run without changes has neither topic.
"""

from __future__ import annotations

from typing import Any

from mcap.reader import make_reader
from pydantic import Field

from bm_sensors.messages.topics import TopicSpec
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.entities import RecordedEntity
from bm_sensors.recording.settings import Stored

STRING = "std_msgs/msg/String"
WORLD_CHANGES = TopicSpec("/truth/changes", STRING, privileged=True)
SENSOR_CHANGES = TopicSpec("/world/sensor_changes", STRING)

Vector = tuple[float, float, float]
Row = tuple[float, float, float, float]


class NewEntity(Stored):
    """An entity that has been spawned, or that a reset has brought back."""

    entity: RecordedEntity
    body: int  # its root's row in `/truth/state`, or -1 if it is fixed
    bounds: tuple[Vector, Vector] | None = None  # of its visuals, in its root's frame
    drift_ppm: float = 0.0  # of its clock


class _Changes(Stored):
    time: int  # the stamp at which the step begins
    at_start: bool = False  # whether it is the first step, or the first after a reset

    @property
    def boundary(self) -> int:
        """The last instant before the changes. A step has its end, and the first also its start."""
        return self.time - self.at_start


class WorldChanges(_Changes):
    """A message of `/truth/changes`."""

    removed: list[str] = Field(default=[])  # before any is added
    added: dict[str, NewEntity] = Field(default={})
    poses: dict[str, tuple[Row, Row, Row]] = Field(default={})  # [R | p] of those added or moved
    unwatched: list[str] = Field(default=[])  # whose contacts truth no longer holds
    removed_sensors: list[str] = Field(default=[])
    sensors: dict[str, dict[str, Any]] = Field(default={})  # new or moved, as in `sensors.json`


class SensorChanges(_Changes):
    """A message of `/world/sensor_changes`, which tells only what the public topics have shown."""

    # Those since the last message: the stamps at which one episode ended and the next began.
    resets: list[tuple[int, int]] = Field(default=[])
    removed: list[str] = Field(default=[])
    added: list[str] = Field(default=[])
    odometry: list[str] = Field(default=[])  # the topics that begin at zero


def read_world_changes(bag: Bag) -> list[WorldChanges]:
    """Read a truth bag's changes. That takes a pass only if its index lists some, or is lost."""
    changes: list[WorldChanges] = []

    def subscribe(topic: Topic) -> Listener | None:
        if topic != (WORLD_CHANGES.topic, STRING):
            return None
        return lambda message: changes.append(WorldChanges.model_validate_json(message.data))

    if _may_hold(bag, WORLD_CHANGES.topic):
        bag.play(subscribe)
    return changes


def _may_hold(bag: Bag, topic: str) -> bool:
    try:
        with bag.path.open("rb") as file:
            summary = make_reader(file).get_summary()
    except Exception:  # the pass tells a cut end from damage
        return True
    return summary is None or any(each.topic == topic for each in summary.channels.values())
