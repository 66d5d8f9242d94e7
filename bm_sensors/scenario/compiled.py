"""The compiled scenario: an immutable description that any number of runs can share."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from bm_sensors.core.errors import Key, Problem, setting_error, under
from bm_sensors.core.resources import expand_home
from bm_sensors.core.settings import validate
from bm_sensors.core.time import nanoseconds
from bm_sensors.formats.urdf.writer import urdf_text
from bm_sensors.formats.yaml_file import Document
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.entity_files import EntityFiles
from bm_sensors.scenario.evaluation_settings import no_contact_entities
from bm_sensors.scenario.fidelity import Profile
from bm_sensors.scenario.frames import FrameTree
from bm_sensors.scenario.pipelines import PipelineBuilder, Surroundings
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.scenario.source import Override
from bm_sensors.scene.labels import Labels
from bm_sensors.scene.scene import Scene
from bm_sensors.truth.commands import Change
from bm_sensors.world.faults import FaultPlan
from bm_sensors.world.model import WorldModel

_FOLDER_KEYS = ("search_paths", "bag")


class TimedChange(NamedTuple):
    """A change, and the scenario time at which it is made, in nanoseconds."""

    time: int
    command: Change


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario with its world and sensors. It holds no state of a run.

    `all_sensors` includes the stand-ins. Inputs come before the sensors that read them in it.

    Spawning, deleting or moving something fixed leads to another scenario. That has the same
    `settings`, and its `changes` are the fewest that lead to it from the compiled file.
    """

    path: Path
    overrides: tuple[Override, ...]
    settings: ScenarioSettings
    profile: Profile
    surroundings: Surroundings
    frames: FrameTree
    all_sensors: tuple[SensorDescription, ...]
    described: Mapping[str, str]  # by entity, the topic of its URDF
    faults: FaultPlan
    warnings: tuple[Problem, ...]
    files: tuple[Path, ...]  # all that were read to compile it
    expanded: str  # its keys as JSON, with overrides, imports and devices written out
    places: Mapping[Key, tuple[Path | str, int | None]]  # where each of those keys was written
    entity_files: EntityFiles
    timeline: tuple[TimedChange, ...] = ()
    timeline_room: Mapping[str, int] = field(default_factory=dict)  # see `room_for_entities`
    passing_topics: frozenset[str] = frozenset()  # of truth, that the timeline begins or ends
    later_odometry: frozenset[str] = frozenset()  # the topics that there are after its spawns
    later_trees: Mapping[str, str] = field(default_factory=dict)  # of tf, by entity that it spawns
    changes: tuple[TimedChange, ...] = ()
    spawned_files: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)  # by entity

    @cached_property
    def sensors(self) -> Mapping[str, SensorDescription]:
        """The sensors that the scenario names, by name."""
        return MappingProxyType({each.name: each for each in self.all_sensors if each.topic})

    @cached_property
    def robot_descriptions(self) -> Mapping[str, str]:
        """The URDF of each robot, by topic."""
        texts = {}
        for name, topic in self.described.items():
            robot = self.model.entities[name].robot
            assert robot is not None
            texts[topic] = urdf_text(robot, name)
        return MappingProxyType(texts)

    @property
    def model(self) -> WorldModel:
        """The entities, with their bodies and joints."""
        return self.surroundings.model

    @property
    def scene(self) -> Scene:
        """The shapes that rays can meet."""
        return self.surroundings.scene

    @property
    def labels(self) -> Labels:
        """The classes and instance ids of ground truth."""
        return self.surroundings.labels

    @property
    def perception(self) -> PerceptionModels:
        """The signature, light and radio models."""
        return self.surroundings.perception

    @property
    def duration(self) -> int | None:
        """How long sensors capture, in nanoseconds, or None if that is until the run is stopped."""
        return self.surroundings.duration

    @property
    def step(self) -> int:
        """The length of a step, in nanoseconds."""
        return nanoseconds(self.settings.step)

    @property
    def epoch(self) -> int:
        """The stamp of the start, in nanoseconds."""
        return nanoseconds(self.settings.start_time)

    @property
    def sealed(self) -> bool:
        """Whether reading truth needs the run's key."""
        return self.settings.truth.access == "sealed"

    @property
    def lookback(self) -> int:
        """The most history that any sensor needs, in nanoseconds."""
        return max((sensor.lookback for sensor in self.all_sensors), default=0)

    @cached_property
    def contact_entities(self) -> frozenset[str]:
        """The entities, besides drives, whose contacts a sensor or an evaluation limit needs."""
        names = no_contact_entities(self.settings.evaluate, self.model)
        for sensor in self.all_sensors:
            names |= sensor.contacts_of
            if sensor.entity.dynamics:
                names.add(sensor.entity.name)
        return frozenset(names)

    def tf_tree(self, name: str) -> str:
        """Return the tf tree of an entity that is present, or that the timeline will spawn."""
        if name in self.model.entities:
            return self.frames.tree_of(self.model.entities[name])
        return self.later_trees.get(name, "")

    def has(self, sensor: SensorDescription) -> bool:
        """Return whether it has this sensor, and not just one of the same name."""
        return any(own.settings is sensor.settings for own in self.all_sensors)

    def with_seed(self, seed: int) -> Scenario:
        """Return the same scenario with another seed. The two share all that was compiled."""
        validate(ScenarioSettings, {"version": 1, "seed": seed})
        others = tuple(override for override in self.overrides if override.key != "seed")
        return replace(
            self,
            settings=self.settings.model_copy(update={"seed": seed}),
            overrides=(*others, Override("seed", seed, "argument")),
        )

    def new_pipelines(
        self, names: Iterable[str] | None = None, pause: Callable[[], None] | None = None
    ) -> dict[str, Pipeline]:
        """Build fresh pipelines for one run, by name. No file is read and no mesh is rebuilt.

        With `names`, only those sensors and the ones that they read are built. With `pause`, ray
        casts are made in slices, and it is called before each.
        """
        described = {sensor.name: sensor for sensor in self.all_sensors}
        builder = PipelineBuilder(self.surroundings, self.settings.seed, pause)

        def build(name: str) -> None:
            sensor = described[name]
            for source in sensor.settings.inputs().values():
                build(source)
            if name not in builder.pipelines:
                builder.build(name, sensor.settings, sensor.mount_frame, sensor.since)

        if names is None:
            names = described
        for name in names:
            build(name)
        return {name: builder.pipelines[name] for name in described if name in builder.pipelines}

    def locating(self) -> AbstractContextManager[None]:
        """Return a context in which an `InputError` about a key gets that key's file and line."""
        return Document(self.path, places=dict(self.places)).locating()

    def check_sources(self, live: bool) -> None:
        """Refuse external motion that a live run, or else `record`, could not feed."""
        for index, entry in enumerate(self.settings.timeline):
            with self.locating(), under("timeline", index, "entity"):
                refuse_followed_topics(entry.entity)
        for name, entity in self.model.entities.items():
            if entity.external is None or entity.external.settings.bag:
                continue
            with self.locating(), under("entities", name, "motion"):
                if not entity.external.settings.has_source:
                    raise setting_error("name a source: odometry, pose, tf or joint_states")
                if not live:
                    raise setting_error("give a bag, or follow topics with run --record")

    def input_files(self) -> list[Path]:
        """Return every file that was read to compile it."""
        return list(self.files)

    def input_hashes(self) -> dict[Path, str]:
        """Return the SHA-256 of each input file, as it is now."""
        return {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in self.files}

    def fingerprint(self) -> str:
        """Return a hash that is equal in processes that compiled the same, wherever it is kept."""
        contents = sorted(set(self.input_hashes().values()))
        data = json.dumps([self.settings.model_dump(mode="json"), contents], sort_keys=True)
        return hashlib.sha256(data.encode()).hexdigest()

    def resolved(self) -> dict[str, Any]:
        """Return its expanded keys with the seed and with absolute paths, to run from anywhere."""
        data = json.loads(self.expanded) | {"seed": self.settings.seed, "step": self.settings.step}
        base = self.path.absolute().parent
        known = {os.path.normpath(file) for file in self.files}

        def absolute(value: Any, key: str) -> Any:
            if isinstance(value, dict):
                return {name: absolute(item, name) for name, item in value.items()}
            if isinstance(value, list):
                return [absolute(item, key) for item in value]
            if isinstance(value, str):
                path = os.path.normpath(base / expand_home(value))
                if path in known or key in _FOLDER_KEYS:
                    return path
            return value

        return {key: absolute(value, key) for key, value in data.items()}


def refuse_followed_topics(keys: Any) -> None:
    """Refuse to spawn, anywhere but in Python, an entity whose states must come from outside."""
    motion = keys.get("motion") if isinstance(keys, Mapping) else None
    if isinstance(motion, Mapping) and motion.get("type") == "external" and not motion.get("bag"):
        raise setting_error("only the scenario's own entities can follow topics", "motion")
