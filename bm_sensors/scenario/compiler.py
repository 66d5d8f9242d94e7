"""Turns a scenario file into the objects that run, or into a list of its faults."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import Problem, Problems, setting_error, under
from bm_sensors.core.random import RandomKey
from bm_sensors.core.resources import demo_scenario, expand_home
from bm_sensors.core.time import nanoseconds
from bm_sensors.formats.locate import Files
from bm_sensors.formats.yaml_file import Document
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.sensor import SensorContext
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.advice import advice
from bm_sensors.scenario.dependencies import check_clocks, inputs_first
from bm_sensors.scenario.device import Device
from bm_sensors.scenario.evaluation_settings import check_limits, guarded
from bm_sensors.scenario.expansion import expand_sensors
from bm_sensors.scenario.extrinsics import pair_imus
from bm_sensors.scenario.fidelity import Profile, load_profile
from bm_sensors.scenario.frames import Edge, FrameTree
from bm_sensors.scenario.gazebo.merging import import_robots
from bm_sensors.scenario.inputs import Described, read_inputs
from bm_sensors.scenario.joint_sources import JointSources, measured_joints
from bm_sensors.scenario.robot_topics import RobotTopics, robot_topics
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.scenario.source import Override, load
from bm_sensors.scenario.topics import check_topics
from bm_sensors.scenario.unsensed import unsensed
from bm_sensors.scene.labels import Labels
from bm_sensors.scene.lights import with_lights_of
from bm_sensors.scene.scene import Scene
from bm_sensors.sensors.perception.radio import antennas_of
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.truth.history import History
from bm_sensors.world.assembly import assemble
from bm_sensors.world.environment.gases import attach_gases
from bm_sensors.world.faults import FaultPlan
from bm_sensors.world.model import WorldModel
from bm_sensors.world.world import World

_FOLDER_KEYS = ("search_paths", "bag")


@dataclass(frozen=True, eq=False)
class Scenario:
    """Its devices keep the state of a run, so compile once for each run."""

    path: Path
    overrides: tuple[Override, ...]
    document: Document
    settings: ScenarioSettings
    profile: Profile
    files: Files
    model: WorldModel
    scene: Scene
    labels: Labels
    perception: PerceptionModels
    frames: FrameTree
    robots: RobotTopics
    # Those with nodes of their own come first, and inputs before their users.
    devices: tuple[Device, ...]
    faults: FaultPlan
    warnings: tuple[Problem, ...]
    queued: list[Any]  # commands for the world's next step

    @property
    def sensors(self) -> dict[str, Device]:
        return {device.name: device for device in self.devices if device.topic}

    @cached_property
    def duration(self) -> int | None:
        return _duration(self.settings)

    @property
    def sealed(self) -> bool:
        return self.settings.truth.access == "sealed"

    def past_duration(self, time: int) -> bool:
        return self.duration is not None and time >= self.duration

    def capturing_until(self, time: int) -> int:
        """`time`, or the duration if that is earlier."""
        return time if self.duration is None else min(time, self.duration)

    def finished(self, time: int) -> bool:
        """Whether the duration has passed and every device has delivered all that it captured."""
        return self.past_duration(time) and not any(d.pipeline.pending for d in self.devices)

    def new_world(self) -> World:
        sensors = [device.pipeline.sensor for device in self.devices]
        sensed = {name for sensor in sensors for name in sensor.contacts_of}
        sensed |= {
            sensor.context.entity.name for sensor in sensors if sensor.context.entity.dynamics
        }
        sensed |= guarded(self.settings.evaluate, self.model)
        step, epoch = nanoseconds(self.settings.step), nanoseconds(self.settings.start_time)
        seed, corrections = self.settings.seed, self.queued
        with self.document.locating():
            return World(self.model, step, epoch, seed, sensed, corrections, self.faults)

    def check_sources(self, live: bool) -> None:
        """Refuse external motion that a command could not feed."""
        for name, entity in self.model.entities.items():
            if entity.external and not (source := entity.external.settings).bag:
                with self.document.locating(), under("entities", name, "motion"):
                    if not source.has_source:
                        raise setting_error("name a source: odometry, pose, tf or joint_states")
                    if not live:
                        raise setting_error("give a bag, or follow topics with run --record")

    def reset(self, world: World, epoch: int | None = None) -> None:
        world.reset(epoch)

    def new_history(self) -> History:
        return History(max((device.pipeline.lookback for device in self.devices), default=0))

    def input_hashes(self) -> dict[Path, str]:
        return {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in self.input_files()}

    def fingerprint(self) -> str:
        """Equal for processes that compiled the same thing, wherever its files are."""
        contents = sorted(set(self.input_hashes().values()))
        data = json.dumps([self.settings.model_dump(mode="json"), contents], sort_keys=True)
        return hashlib.sha256(data.encode()).hexdigest()

    def resolved(self) -> dict[str, Any]:
        """The scenario with its overrides, its seed and absolute paths: it runs from anywhere."""
        data: dict[str, Any] = deepcopy(self.document.data)
        data |= {"seed": self.settings.seed, "step": self.settings.step}
        base = self.path.absolute().parent

        known = {os.path.normpath(file) for file in self.input_files()}

        def anchored(value: Any, key: str) -> Any:
            if isinstance(value, dict):
                return {name: anchored(item, name) for name, item in value.items()}
            if isinstance(value, list):
                return [anchored(item, key) for item in value]
            path = os.path.normpath(base / expand_home(value)) if isinstance(value, str) else None
            return path if path and (path in known or key in _FOLDER_KEYS) else value

        return {key: anchored(value, key) for key, value in data.items()}

    def input_files(self) -> list[Path]:
        """Every file that was read to compile it."""
        read = (*self.model.files, *self.perception.signatures.files, *self.files.read)
        return list(dict.fromkeys((self.path, self.profile.file, *read)))


def compile_scenario(
    path: Path | None, overrides: Iterable[Override] = (), threads: int | None = None
) -> Scenario:
    """Compile `path`, or the demo. `threads` is for ray casting, by default one a core."""
    path = path or demo_scenario()
    overrides = tuple(overrides)
    document = load(path, overrides)
    with document.locating():
        described = import_robots(document, path.absolute().parent)
        compiler = _Compiler(path, document, threads or len(os.sched_getaffinity(0)), described)
        return compiler.compile(overrides)


def _duration(settings: ScenarioSettings) -> int | None:
    return None if settings.duration is None else nanoseconds(settings.duration)


class _Compiler:
    def __init__(
        self, path: Path, document: Document, threads: int, read: Described | None
    ) -> None:
        self._path, self._document = path, document
        device_files = expand_sensors(document, path.absolute().parent)
        base = path.absolute().parent
        self._inputs = inputs = read_inputs(document.data, base, read)
        self._settings, self._sensors, files = inputs.settings, inputs.sensors, inputs.files
        with under("fidelity"):
            self._profile = load_profile(self._settings.fidelity, base)
        entities, environment = self._settings.entities, self._settings.environment
        place = self._settings.georeference
        self._model = assemble(entities, inputs.descriptions, environment, files, place)
        attach_gases(self._settings.gases, self._model)
        files.read += device_files
        self._scene = Scene(self._model, threads)
        worlds = {name for name, read in inputs.descriptions.items() if read.is_world}
        declared = {name: s.label_declaration(name) for name, s in self._sensors.items()}
        self._labels = Labels(
            self._settings.labels, self._model, self._scene, files, worlds, declared
        )
        self._settings.lighting.check(self._model)
        lit = with_lights_of(inputs.descriptions, self._model, self._settings.lighting)
        self._lighting, self._light_remarks = lit
        radios = antennas_of(self._sensors, self._model)
        models = (self._settings.signature_domains, self._settings.light_handlers, radios)
        self._perception = PerceptionModels(self._model, self._scene, *models, files.locator, base)
        self._run_scene = self._scene.for_run()
        self._run_perception = self._perception.for_run(self._run_scene)
        self._pipelines: dict[str, Pipeline] = {}

    def compile(self, overrides: tuple[Override, ...]) -> Scenario:
        problems, links, devices = Problems(), {}, []
        for name, settings in self._sensors.items():
            with problems.under("sensors", name, "parent"):
                links[name] = self._model.find(settings.parent)
        measured = measured_joints(self._model, ((links[n], self._sensors[n]) for n in links))
        frames = FrameTree(self._model, links.values(), measured)
        for name in inputs_first(self._sensors):
            settings = self._sensors[name]
            if name not in links or not set(settings.inputs().values()) <= set(self._pipelines):
                continue  # the cause is already among the problems
            with problems.under("sensors", name):
                frame = frames.mount(name, settings, links[name])
                pipeline = self._pipeline(name, settings, frame)
                if child := pipeline.sensor.data_frame:
                    frames.add_child(name, Edge(frame, *child))
                self._profile.check(pipeline)
                mandatory = self._profile.mandatory(pipeline)
                devices.append(Device(pipeline, pipeline.sensor.topic, mandatory))
        problems.raise_any()
        pair_imus(devices)
        check_clocks(self._model, self._pipelines, self._settings)
        check_limits(self._settings.evaluate, self._model)
        devices.sort(key=lambda device: device.in_world)
        sources = JointSources(self._model, frames, devices, self._pipeline)
        sources.connect()
        devices += sources.stand_ins.values()
        check_topics(self._model, devices)
        robots = robot_topics(self._model, frames, devices, self._pipeline)
        devices += robots.stand_ins
        named = {d.name: d.pipeline.sensor.channels for d in devices if d.topic}
        axes = {name: {c.name: c.axes for c in channels} for name, channels in named.items()}
        faults = FaultPlan(axes, self._settings.faults)
        faults.scripted()
        hints = advice(self._settings, self._model, self._perception, devices)
        warnings = (
            *self._inputs.warnings,
            *self._model.warnings,
            *sources.warnings,
            *(
                self._light_remarks
                if any("color" in channels for channels in axes.values())
                else ()
            ),
            *(hint for hint in hints if hint.key not in self._model.used | self._inputs.from_world),
            *unsensed(self._settings, self._sensors.values()),
        )
        queued: list[Any] = []
        for device in devices:
            device.queued = queued
        return Scenario(
            queued=queued,
            path=self._path,
            overrides=overrides,
            document=self._document,
            settings=self._settings,
            profile=self._profile,
            files=self._inputs.files,
            model=self._model,
            scene=self._scene,
            labels=self._labels,
            perception=self._perception,
            frames=frames,
            robots=robots,
            devices=tuple(devices),
            faults=faults,
            warnings=tuple(map(self._document.locate, warnings)),
        )

    def _pipeline(self, name: str, settings: SensorSettings, frame: str = "") -> Pipeline:
        link = self._model.find(settings.parent)
        context = SensorContext(
            name=name,
            entity=self._model.entities[link.entity],
            link=link,
            scene=self._run_scene,
            perception=self._run_perception,
            clock=self._model.clock_of(link),
            inputs={source: self._pipelines[source] for source in settings.inputs().values()},
            key=RandomKey((self._settings.seed, name)),
            georeference=self._settings.georeference,
            model=self._model,
            files=self._inputs.files,
            labels=self._labels,
            lighting=self._lighting,
        )
        sensor = SENSOR_TYPES.load(settings.type)(settings, context)
        self._pipelines[name] = Pipeline(sensor, frame, _duration(self._settings))
        return self._pipelines[name]
