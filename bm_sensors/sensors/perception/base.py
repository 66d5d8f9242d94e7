"""What the sensors that run in the world node share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.interfaces import RayCasting, RunsInWorld, Sightline
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

S = TypeVar("S", bound=SensorSettings)

# Takes values whose last axis runs over the old entities, and a value for the new ones.
Renumbering = Callable[[Array, object], Array]


class PerceptionSensor(Sensor[S], RayCasting, RunsInWorld):
    """A sensor that uses the perception models. Each capture is an instant, and one row."""

    largest_block = 1

    def __init__(self, settings: S, context: SensorContext) -> None:
        super().__init__(settings, context)
        if settings.integration_time:
            raise setting_error(f"{settings.type} captures an instant", "integration_time")
        if settings.environment.given("rain", "fog"):
            cause = (
                "these weather models are for lidar and range; a domain's propagator has its own"
            )
            raise setting_error(cause, "environment")
        self.housing = context.housing(settings.true_pose())

    def prepare(self) -> None:
        self.context.scene.prepare(lines=True)


class EntityDetector(PerceptionSensor[S]):
    """A sensor that detects entities.

    Its channel `strength` has a value for each row of the target table, which is NaN while that
    entity is not detected. `detectable` marks the rows that it can detect at all.
    """

    color: tuple[float, float, float] = (0.2, 0.8, 0.9)  # of its lines in rviz

    def __init__(self, settings: S, context: SensorContext) -> None:
        super().__init__(settings, context)
        self.target_table = context.perception.models.target_table
        self.roots = context.perception.roots
        self.detectable = self.target_table.others(context.link)
        self.channels = (Channel.for_each(self.target_table.members, "strength", "1"),)

    def follow(self, context: SensorContext) -> None:
        """Keep what it remembers of each entity that is still there."""
        before = {entity.id: row for row, entity in enumerate(self.target_table.entities)}
        super().follow(context)
        rows = [before.get(entity.id, -1) for entity in self.target_table.entities]

        def renumbered(values: Array, default: object) -> Array:
            padded = np.concatenate((values, np.full_like(values[..., :1], default)), -1)
            return padded.take(rows, -1)

        self.renumber(renumbered)

    def renumber(self, renumbered: Renumbering) -> None:
        """Pass all that it remembers by row of the target table through `renumbered`."""

    @abstractmethod
    def find_targets(self, truth: History, mount: Anchor, time: int) -> Signals:
        """Return the signals at one time, with at least `strength`, as a flat row."""

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return what `find_targets` finds at the start of the capture."""
        found = self.find_targets(truth, mount, int(captures.start[0]))
        return found | {"strength": found["strength"][None]}

    def outputs(self) -> tuple[Output, ...]:
        return (
            Output("entity", "name", "str", (-1,)),
            Output("strength", "1", "float64", (-1,)),
            Output("size", "m", "float64", (-1, 3)),
        )

    def values(self, signals: Signals, captures: Captures) -> Signals:
        """Return the name, strength and box size (m) of each detected entity."""
        seen = np.flatnonzero(~np.isnan(signals["strength"][0]))
        return {
            "entity": self.target_table.names.take(seen)[None],
            "strength": signals["strength"].take(seen, 1),
            "size": self.target_table.boxes[1].take(seen, 0)[None],
        }

    def sightlines(
        self, signals: Signals, truth: History, mount: Anchor, time: int
    ) -> list[Sightline]:
        """Return a line to the centre of each detected entity, more opaque the stronger it is."""
        origin = truth.pose_at(mount, time).position
        strength = signals["strength"][0]
        centres: Floats = self.roots.at(truth, time).pose.apply(self.target_table.boxes[0])
        return [
            Sightline(
                self.target_table.members[i],
                (origin, centres[i]),
                self.color,
                min(max(strength[i], 0.2), 1),
            )
            for i in np.flatnonzero(~np.isnan(strength)).tolist()
        ]


class DetectionsMessages(MessageBuilder[Any]):
    """Builds the `Detections` message of any sensor that detects entities."""

    message_type = "bm_sensors/msg/Detections"

    def build(self, header: Message, measurement: Measurement) -> Message:
        detection, vector = self.codec.types["bm_sensors/msg/Detection"], self.codec.vector
        rows = zip(
            *(measurement.values[n].tolist() for n in ("entity", "strength", "size")), strict=True
        )
        found = [detection(entity, strength, vector(*size)) for entity, strength, size in rows]
        return self.codec.types[self.message_type](header, found)
