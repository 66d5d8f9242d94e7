"""Follows a run's entities and sensors, and makes the messages that record how they change."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.engine import Engine
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.recording.changes import (
    SENSOR_CHANGES,
    STRING,
    WORLD_CHANGES,
    NewEntity,
    SensorChanges,
    WorldChanges,
)
from bm_sensors.recording.entities import recorded_entity
from bm_sensors.recording.mounts import matrix, mount_entry
from bm_sensors.scenario.frames import FrameNames
from bm_sensors.truth.commands import SetPose
from bm_sensors.truth.records import Truth
from bm_sensors.world.model import Entity


class ChangeLog:
    """Compares each completed step with the one before it.

    An engine changes its entities only while no step is pending, so it has those of the step that
    is being completed. What came and went between two steps leaves no trace.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._epoch = engine.world.epoch
        self._resets: list[tuple[int, int]] = []  # that no message has told of
        self._tells_resets = False
        self._latched: dict[TopicSpec, SerializedMessage] = {}
        self._changed = False
        self._remember()
        engine.add_follower(self._follow)

    def messages(self, truth: Truth) -> list[SerializedMessage]:
        """The messages that go before a step's own: its changes, and then what is latched anew."""
        is_reset = truth.epoch != self._epoch
        if not (is_reset or self._changed or truth.changes):
            return []
        if is_reset:
            self._resets.append((self._engine.clock, truth.epoch))
        self._epoch = truth.epoch
        time = truth.epoch + truth.segments[0].start
        messages = []
        world = self._world_changes(truth, time)
        if world.removed or world.poses or world.sensors:
            messages.append(self._message(WORLD_CHANGES, world))
        sensors = self._sensor_changes(time)
        # Once sensors come and go, their sequence numbers no longer show the resets.
        tells_reset = is_reset and self._tells_resets
        if sensors.added or sensors.removed or sensors.odometry or tells_reset:
            messages.append(self._message(SENSOR_CHANGES, sensors))
            self._resets, self._tells_resets = [], True
        messages += [message._replace(time=time) for message in self._latched.values()]
        self._latched.clear()
        self._changed = False
        self._remember()
        return messages

    def _follow(self, changeover: Changeover, latched: Sequence[SerializedMessage]) -> None:
        present = set(self._engine.topic_specs())
        self._latched |= {message.spec: message for message in latched}
        self._latched = {spec: each for spec, each in self._latched.items() if spec in present}
        self._changed = True

    def _remember(self) -> None:
        engine = self._engine
        self._entities = self._identities()
        self._watched = engine.world.watched
        self._runners = dict(engine.sensors)
        self._mounts = {name: sensor.true for name, sensor in engine.scenario.sensors.items()}

    def _identities(self) -> dict[str, tuple[int, int | None]]:
        """What tells each entity from another of its name. Ids begin again with a reset."""
        model = self._engine.scenario.model
        return {
            name: (entity.id, self._epoch if name in model.namespaces else None)
            for name, entity in model.entities.items()
        }

    def _world_changes(self, truth: Truth, time: int) -> WorldChanges:
        engine = self._engine
        model, watched = engine.scenario.model, engine.world.watched
        bodies = truth.segments[0].bodies[0]
        present = self._identities()
        kept = {name for name, own in present.items() if self._entities.get(name) == own}
        placed = set(present) - kept
        for change in truth.changes:
            if isinstance(change, SetPose) and change.entity in present:
                placed.update(model.attached_to(change.entity, carried=True))

        sensors = {}
        for name, sensor in engine.scenario.sensors.items():
            runner = engine.sensors[name]
            if self._runners.get(name) is not runner or not np.array_equal(
                matrix(self._mounts[name].offset), matrix(sensor.true.offset)
            ):
                sensors[name] = mount_entry(runner, model)
        return WorldChanges(
            time=time,
            at_start=time == self._epoch,
            removed=[name for name in self._entities if name not in kept],
            added={
                name: _new_entity(entity, engine.scenario.frames, name in watched, bodies)
                for name, entity in model.entities.items()
                if name not in kept
            },
            poses={
                name: matrix(model.entities[name].root.anchor.state(bodies).pose).tolist()
                for name in sorted(placed)
            },
            unwatched=sorted(kept & self._watched - watched),
            removed_sensors=self._removed_sensors(),
            sensors=sensors,
        )

    def _sensor_changes(self, time: int) -> SensorChanges:
        added = [
            runner.description
            for name, runner in self._engine.sensors.items()
            if self._runners.get(name) is not runner
        ]
        return SensorChanges(
            time=time,
            at_start=time == self._epoch,
            resets=self._resets,
            removed=self._removed_sensors(),
            added=[sensor.name for sensor in added if sensor.topic],
            odometry=["/" + s.odometry.topic.removeprefix("/") for s in added if s.odometry],
        )

    def _removed_sensors(self) -> list[str]:
        present = self._engine.sensors
        return [name for name in self._mounts if present.get(name) is not self._runners[name]]

    def _message(self, spec: TopicSpec, changes: WorldChanges | SensorChanges) -> SerializedMessage:
        codec = self._engine.codec
        assert codec is not None
        text = codec.types[STRING](changes.model_dump_json(exclude_defaults=True))
        return SerializedMessage(spec, changes.time, codec.serialize(text))


def _new_entity(entity: Entity, frames: FrameNames, watched: bool, bodies: Floats) -> NewEntity:
    X_RW = entity.root.anchor.state(bodies).pose.inverse()
    corners = []
    for link in entity.links.values():
        X_RL = X_RW @ link.anchor.state(bodies).pose
        for shape in link.link.visuals:
            vertices = triangulate(shape.geometry).vertices
            box = np.array(list(product(*zip(vertices.min(0), vertices.max(0), strict=True))))
            X_RS = X_RL @ shape.pose
            corners.append(box @ X_RS.rotation.T + X_RS.position)
    bounds = None
    if corners:
        points = np.vstack(corners)
        bounds = (points.min(0).tolist(), points.max(0).tolist())
    clock = entity.settings.clock
    return NewEntity(
        entity=recorded_entity(entity, frames, watched),
        body=entity.root.anchor.body,
        bounds=bounds,
        drift_ppm=clock.drift_ppm if clock else 0.0,
    )
