"""Collects the measurement bag for the report, following the sensors as they come and go."""

from __future__ import annotations

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.changes import SENSOR_CHANGES, STRING, SensorChanges
from bm_sensors.recording.mounts import numbered
from bm_sensors.recording.poses import PoseLog
from bm_sensors.recording.sensor_topics import (
    MEASUREMENT_INFO,
    InfoLog,
    PublishedCapability,
    parse_capability,
)
from bm_sensors.tools.report.signals import SignalLog
from bm_sensors.tools.report.timing import Presence
from bm_sensors.truth.records import FOREVER


@dataclass(eq=False)
class SensorLog:
    """What one sensor delivered. One that is spawned again with the same report goes on in it."""

    label: str
    capability: PublishedCapability
    presences: list[Presence] = field(default_factory=list)
    info: InfoLog = field(default_factory=InfoLog)
    signals: SignalLog = field(default_factory=SignalLog)
    emitter: Message | None = None

    def is_present(self, time: int) -> bool:
        """Whether it was there at a stamp."""
        return any(own.after < time <= own.until for own in reversed(self.presences))


@dataclass(eq=False)
class OdometryLog:
    """The messages on an odometry topic, from the start or from its robot's spawn."""

    topic: str
    poses: PoseLog = field(default_factory=PoseLog)
    deliveries: array[int] = field(default_factory=lambda: array("q"))


class MeasurementLogs:
    """Reads the bag. A sensor's capability report precedes its data.

    `resets` are as `SensorChanges` has them. They are None unless sensors have come or gone.
    """

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self.named: dict[str, list[SensorLog]] = defaultdict(list)
        self.odometry: list[OdometryLog] = []
        self.resets: list[tuple[int, int]] | None = None
        self._present: dict[str, SensorLog] = {}  # by name
        self._by_topic: dict[str, SensorLog] = {}  # of its data
        self._odometry: dict[str, OdometryLog] = {}  # the latest, by topic
        self._boundary = -1  # of the latest change
        bag.play(self._subscribe)

    @property
    def sensors(self) -> list[SensorLog]:
        """Every sensor, in the order of the names."""
        return [sensor for name in sorted(self.named) for sensor in self.named[name]]

    def _subscribe(self, topic: Topic) -> Listener | None:
        name = topic.name[1:].rpartition("/")[0]
        if topic == (SENSOR_CHANGES.topic, STRING):
            return self._add_changes
        if topic.name in self._by_topic:
            return partial(self._add_signal, topic.name)
        if topic.type == MEASUREMENT_INFO and name in self._present:
            return lambda info: self._present[name].info.add(info)
        if topic.type == STRING and topic.name.endswith("/capability"):
            return self._add_capability
        if topic.type == "bm_sensors/msg/EmitterSystem" and name in self._present:
            return partial(self._add_emitter, name)
        if topic.type == ODOMETRY:
            return partial(self._add_odometry, topic.name)
        return None

    def _add_changes(self, message: Message) -> None:
        changes = SensorChanges.model_validate_json(message.data)
        self.resets = [*(self.resets or ()), *changes.resets]
        self._boundary = changes.boundary
        for name in changes.removed:
            sensor = self._present.pop(name)
            del self._by_topic[sensor.capability.topic]
            sensor.presences[-1] = sensor.presences[-1]._replace(until=changes.boundary)
        for topic in changes.odometry:
            self._odometry.pop(topic, None)

    def _add_capability(self, message: Message) -> None:
        capability = parse_capability(message)
        named = self.named[capability.name]
        sensor = next((known for known in named if known.capability == capability), None)
        if sensor is None:
            sensor = SensorLog(numbered(capability.name, len(named) + 1), capability)
            named.append(sensor)
        sensor.presences.append(Presence(self._boundary, FOREVER))
        self._present[capability.name] = self._by_topic[capability.topic] = sensor

    def _add_signal(self, topic: str, message: Message) -> None:
        if topic in self._by_topic:  # and has not become a second topic of another sensor
            self._by_topic[topic].signals.add(message)

    def _add_emitter(self, name: str, system: Message) -> None:
        if name in self._present:
            self._present[name].emitter = system

    def _add_odometry(self, topic: str, message: Message) -> None:
        if topic not in self._odometry:
            self._odometry[topic] = OdometryLog(topic)
            self.odometry.append(self._odometry[topic])
        self._odometry[topic].poses.add(message)
        self._odometry[topic].deliveries.append(self._bag.time)
