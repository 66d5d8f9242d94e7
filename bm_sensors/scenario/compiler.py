"""Compiles a scenario file into a `Scenario`, or raises `InputError` with its problems.

load      source.py   the YAML file, with `--set` applied
import    inputs.py   the keys of Gazebo's files and of device files, beneath the user's
validate  schema.py   the whole, once
build     here        the world, then each sensor in it
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from bm_sensors.core.errors import Problem, Problems, under
from bm_sensors.core.resources import demo_scenario
from bm_sensors.core.time import nanoseconds
from bm_sensors.formats.urdf.writer import urdf_text
from bm_sensors.formats.yaml_file import Document
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.advice import advice
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.dependencies import check_clocks, inputs_first
from bm_sensors.scenario.evaluation_settings import check_limits
from bm_sensors.scenario.extrinsics import with_extrinsics
from bm_sensors.scenario.fidelity import Profile, load_profile
from bm_sensors.scenario.frames import Edge, FrameTree, FrameTreeBuilder
from bm_sensors.scenario.inputs import Inputs, read_inputs
from bm_sensors.scenario.joint_sources import JointSources, measured_joints
from bm_sensors.scenario.pipelines import PipelineBuilder, Surroundings
from bm_sensors.scenario.sensor_compiler import compile_sensor
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.scenario.source import MAPPING, Override, load
from bm_sensors.scenario.topics import (
    check_topics,
    description_topic,
    joint_states_topic,
    odometry_topics,
)
from bm_sensors.scene.labels import Labels
from bm_sensors.scene.lights import with_lights_of
from bm_sensors.scene.scene import Scene
from bm_sensors.sensors.perception.radio import antennas_of
from bm_sensors.world.assembly import assemble
from bm_sensors.world.faults import FaultPlan
from bm_sensors.world.model import WorldModel


def compile_scenario(
    source: Path | Mapping[str, Any] | None,
    overrides: Iterable[Override] = (),
    threads: int | None = None,
) -> Scenario:
    """Compile a scenario's file, a mapping whose paths count from the current folder, or the demo.

    `threads` is for ray casting, and is by default one for each core.
    """
    if source is None:
        source = demo_scenario()
    overrides = tuple(overrides)
    document = load(source, overrides)
    path = Path(MAPPING).absolute() if isinstance(source, Mapping) else source
    with document.locating():
        inputs = read_inputs(document, path.absolute().parent)
        return _build(path, overrides, document, inputs, threads or len(os.sched_getaffinity(0)))


def _build(
    path: Path, overrides: tuple[Override, ...], document: Document, inputs: Inputs, threads: int
) -> Scenario:
    """Build the world, then the sensors in it, and check that they all fit together."""
    settings = inputs.settings
    with under("fidelity"):
        profile = load_profile(settings.fidelity, inputs.files.base)
    surroundings, light_warnings = _build_surroundings(inputs, threads)
    model = surroundings.model

    builder = PipelineBuilder(surroundings, settings.seed)
    sensors, frames = _compile_sensors(inputs.sensors, model, builder, profile)
    sensors = with_extrinsics(sensors)
    check_clocks(settings, model, sensors)
    check_limits(settings.evaluate, model)
    sensors.sort(key=lambda sensor: sensor.in_world)
    robots = _connect_robots(model, frames, sensors, builder)
    check_topics(model, robots.sensors)
    faults = FaultPlan(
        MappingProxyType({sensor.name: sensor.channel_axes for sensor in sensors}),
        tuple(settings.faults),
    )
    faults.scripted()  # which refuses an entry that fits no sensor

    warnings = [*inputs.warnings, *model.warnings, *robots.warnings]
    if any("color" in sensor.channel_axes for sensor in sensors):
        warnings += light_warnings
    for hint in advice(settings, model, surroundings.perception, robots.sensors):
        if hint.key not in model.used and hint.key not in inputs.world_defaults:
            warnings.append(hint)

    read = (*model.files, *surroundings.perception.signatures.files, *inputs.files.read)
    own_file = () if document.file == MAPPING else (path,)
    return Scenario(
        path=path,
        overrides=overrides,
        settings=settings,
        profile=profile,
        surroundings=surroundings,
        frames=frames,
        all_sensors=robots.sensors,
        robot_descriptions=MappingProxyType(robots.descriptions),
        faults=faults,
        warnings=tuple(map(document.locate, warnings)),
        files=tuple(dict.fromkeys((*own_file, profile.file, *read))),
        expanded=json.dumps(document.data),
        places=MappingProxyType(document.places),
    )


def _build_surroundings(inputs: Inputs, threads: int) -> tuple[Surroundings, Sequence[Problem]]:
    """Also returns the warnings about imported lights, which matter only to a colour camera."""
    settings = inputs.settings
    files = inputs.files
    model = assemble(
        settings.entities,
        inputs.descriptions,
        settings.environment,
        files,
        settings.georeference,
        settings.gases,
    )
    scene = Scene(model, threads)
    worlds = {name for name, description in inputs.descriptions.items() if description.is_world}
    declared = {name: sensor.label_declaration(name) for name, sensor in inputs.sensors.items()}
    labels = Labels(settings.labels, model, scene, files, worlds, declared)
    settings.lighting.check(model)
    lighting, light_warnings = with_lights_of(inputs.descriptions, model, settings.lighting)
    perception = PerceptionModels(
        model,
        scene,
        settings.signature_domains,
        settings.light_handlers,
        antennas_of(inputs.sensors, model),
        files.locator,
        files.base,
    )
    surroundings = Surroundings(
        model=model,
        scene=scene,
        labels=labels,
        perception=perception,
        lighting=lighting,
        georeference=settings.georeference,
        files=files,
        duration=None if settings.duration is None else nanoseconds(settings.duration),
    )
    return surroundings, light_warnings


def _compile_sensors(
    sensors: Mapping[str, SensorSettings],
    model: WorldModel,
    builder: PipelineBuilder,
    profile: Profile,
) -> tuple[list[SensorDescription], FrameTree]:
    """Compile each sensor after its inputs, and report the problems of all of them at once."""
    problems = Problems()
    links = {}
    for name, settings in sensors.items():
        with problems.under("sensors", name, "parent"):
            links[name] = model.find(settings.parent)
    measured = measured_joints(model, ((link, sensors[name]) for name, link in links.items()))
    frames = FrameTreeBuilder(model, links.values(), measured)

    compiled = []
    for name in inputs_first(sensors):
        settings = sensors[name]
        if name not in links or not set(settings.inputs().values()) <= set(builder.pipelines):
            continue  # the cause is already among the problems
        with problems.under("sensors", name):
            mount_frame = frames.mount(name, settings, links[name])
            sensor = compile_sensor(name, settings, mount_frame, builder, profile)
            if sensor.data_frame:
                frames.add_sensor_edge(name, Edge(mount_frame, *sensor.data_frame))
            compiled.append(sensor)
    problems.raise_any()
    return compiled, frames.tree()


class _Robots(NamedTuple):
    sensors: tuple[SensorDescription, ...]  # with the stand-ins last
    descriptions: dict[str, str]  # URDF, by topic
    warnings: list[Problem]


def _connect_robots(
    model: WorldModel,
    frames: FrameTree,
    sensors: Sequence[SensorDescription],
    builder: PipelineBuilder,
) -> _Robots:
    """Give each entity its odometry, joint tf, `joint_states` and `robot_description`."""
    carried = defaultdict(list)
    for sensor in sensors:
        carried[sensor.entity.name].append(sensor)
    edges = defaultdict(list)
    for edge in frames.joints:
        edges[edge.joint.entity].append(edge)
    odometry = odometry_topics(model)
    taken = {sensor.topic.removeprefix("/") for sensor in sensors if sensor.topic}

    connected = {sensor.name: sensor for sensor in sensors}
    descriptions = {}
    warnings = []
    for name, entity in model.entities.items():
        sources = JointSources(entity, carried[name], frames, builder)
        if entity.drive:
            sources.connect_odometry(entity.drive, odometry[name])
        for edge in edges[name]:
            sources.connect_edge(edge)
        if entity.robot is not None and frames.holds(entity):
            topic = description_topic(entity, frames, taken)
            if topic:
                descriptions[topic] = urdf_text(entity.robot, name)
            topic = joint_states_topic(entity, frames, taken)
            if topic:
                movable = [
                    joint.name for joint in entity.robot.joints if joint.name in entity.joints
                ]
                sources.connect_joint_states(movable, topic)
        connected |= sources.sensors
        if sources.warning:
            warnings.append(sources.warning)

    # Messages of one instant are recorded in this order.
    named = [sensor for sensor in connected.values() if sensor.topic]
    stand_ins = [sensor for sensor in connected.values() if not sensor.topic]
    stand_ins.sort(
        key=lambda sensor: (not sensor.odometry, not (sensor.odometry or sensor.joint_edges))
    )
    return _Robots((*named, *stand_ins), descriptions, warnings)
