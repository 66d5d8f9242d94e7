"""Builds what surrounds a world's sensors, and then the sensors, at the start or after a change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from bm_sensors.core.errors import Problem, Problems
from bm_sensors.core.time import nanoseconds
from bm_sensors.formats.locate import Files
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.dependencies import check_clocks, inputs_first
from bm_sensors.scenario.extrinsics import with_extrinsics
from bm_sensors.scenario.fidelity import Profile
from bm_sensors.scenario.frames import Edge, FrameNames, FrameTree, FrameTreeBuilder, frame_names
from bm_sensors.scenario.joint_sources import JointSources, measured_joints
from bm_sensors.scenario.pipelines import PipelineBuilder, Surroundings
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.scenario.sensor_compiler import compile_sensor
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.scenario.topics import (
    check_topics,
    description_topic,
    joint_states_topic,
    odometry_topics,
)
from bm_sensors.scene.labelling.labeller import Labeller
from bm_sensors.scene.labels import Labels
from bm_sensors.scene.lights import with_lights_of
from bm_sensors.scene.scene import Scene
from bm_sensors.sensors.perception.radio import antennas_of
from bm_sensors.world.model import WorldModel


class Built(NamedTuple):
    """A world's compiled sensors, with the frames and the robots' topics that follow from them."""

    sensors: tuple[SensorDescription, ...]
    frames: FrameTree
    descriptions: dict[str, str]  # by entity, the topic of its URDF
    warnings: list[Problem]
    pipelines: Mapping[str, Pipeline]  # that were built to check the sensors, and have not run


def surround(
    settings: ScenarioSettings,
    model: WorldModel,
    scene: Scene,
    sensors: Mapping[str, SensorSettings],
    files: Files,
    before: Surroundings | None = None,
) -> tuple[Surroundings, Sequence[Problem]]:
    """Return what the sensors of a world share. `before` is what they shared before a change.

    It also returns the warnings about imported lights, which matter only to a colour camera.
    """
    descriptions = {name: entity.description for name, entity in model.entities.items()}
    declared = {name: sensor.label_declaration(name) for name, sensor in sensors.items()}
    own = settings.lighting
    later: list[str] | None = [entry.spawn for entry in settings.timeline if entry.spawn]
    if before is not None:
        later = None
        carriers = {"", *model.entities} - model.namespaces.keys()
        lamps = {
            name: lamp
            for name, lamp in own.lamps.items()
            if (lamp.parent or "").partition("/")[0] in carriers
        }
        own = own.model_copy(update={"lamps": lamps})
    labeller = Labeller(settings.labels, files)
    labels = Labels(labeller, model, scene, declared, later, before.labels if before else None)
    own.check(model)
    lighting, light_warnings = with_lights_of(descriptions, model, own)
    perception = PerceptionModels(
        model,
        scene,
        settings.signature_domains,
        settings.light_handlers,
        antennas_of(sensors, model),
        files.locator,
        files.base,
    )
    earlier = before.sensor_data if before else {}
    surroundings = Surroundings(
        model=model,
        frame_names=frame_names(model, settings.tf_trees == "per_robot"),
        scene=scene,
        labels=labels,
        perception=perception,
        lighting=lighting,
        georeference=before.georeference if before else settings.georeference,
        files=files,
        duration=None if settings.duration is None else nanoseconds(settings.duration),
        sensor_data={name: earlier.get(name, {}) for name in sensors},
        designs=before.designs if before else WeakValueDictionary(),
    )
    return surroundings, light_warnings


def build_sensors(
    settings: ScenarioSettings,
    profile: Profile,
    surroundings: Surroundings,
    sensors: Mapping[str, SensorSettings],
    before: Scenario | None = None,
    now: int = 0,
) -> Built:
    """Compile the sensors, and check that they and the world fit together.

    Those that the scenario `before` a change has too keep their topics. The others begin `now`.
    """
    model = surroundings.model
    builder = PipelineBuilder(surroundings, settings.seed, since=now)
    sealed = settings.truth.access == "sealed"
    names = surroundings.frame_names
    compiled, frames = _compile_sensors(sensors, names, builder, profile, sealed, before)
    compiled = with_extrinsics(compiled)
    check_clocks(settings, model, compiled)
    compiled.sort(key=lambda sensor: sensor.in_world)
    if before is None:
        built = _connect_robots(model, model.entities, frames, compiled, builder)
    else:
        built = _after_change(model, frames, compiled, builder, before)
    check_topics(model, built.sensors, built.descriptions)
    return built


def _compile_sensors(
    sensors: Mapping[str, SensorSettings],
    names: FrameNames,
    builder: PipelineBuilder,
    profile: Profile,
    sealed: bool,
    before: Scenario | None,
) -> tuple[list[SensorDescription], FrameTree]:
    """Compile each sensor after its inputs, and report the problems of all of them at once."""
    model = names.model
    problems = Problems()
    links = {}
    for name, settings in sensors.items():
        with problems.under("sensors", name, "parent"):
            links[name] = model.find(settings.parent)
    measured = measured_joints(model, ((link, sensors[name]) for name, link in links.items()))
    earlier = before.frames if before else None
    frames = FrameTreeBuilder(names, links.values(), measured, sealed, earlier)
    unaffected = _unaffected(sensors, model, before) if before else {}

    compiled = []
    for name in inputs_first(sensors):
        settings = sensors[name]
        if name not in links or not set(settings.inputs().values()) <= set(builder.pipelines):
            continue  # the cause is already among the problems
        with problems.under("sensors", name):
            mount_frame = frames.mount(name, settings, links[name])
            sensor = unaffected.get(name)
            sensor = sensor or compile_sensor(name, settings, mount_frame, builder, profile)
            if sensor.data_frame:
                tree = names.tree_of(sensor.entity)
                frames.add_sensor_edge(name, Edge(mount_frame, *sensor.data_frame, tree))
            compiled.append(sensor)
    with problems.under():
        profile.check_drives(model)
    problems.raise_any()
    return compiled, frames.tree()


def _unaffected(
    sensors: Mapping[str, SensorSettings], model: WorldModel, before: Scenario
) -> dict[str, SensorDescription]:
    """The sensors that a change can neither alter nor make invalid, so that they need no check."""
    if before.model.entities.keys() - model.entities.keys():
        return {}  # any may name what has been deleted
    read = {source for settings in sensors.values() for source in settings.inputs().values()}
    return {
        name: sensor
        for name, sensor in before.sensors.items()
        if sensor.entity is model.entities[sensor.entity.name]
        and not (sensor.in_world or name in read or sensor.settings.inputs())
    }


def _after_change(
    model: WorldModel,
    frames: FrameTree,
    sensors: Sequence[SensorDescription],
    builder: PipelineBuilder,
    before: Scenario,
) -> Built:
    """Connect a new entity. The earlier sensors come first, with all that they publish."""
    again = {sensor.name: sensor for sensor in sensors}
    kept = []
    for old in before.all_sensors:
        if old.entity.name in model.entities:
            link = model.find(old.link.path)
            new = again.pop(old.name, old)
            sensor = replace(old, entity=model.entities[link.entity], link=link)
            axes = new.channel_axes
            kept.append(replace(sensor, nominal=new.nominal, true=new.true, channel_axes=axes))
    added = model.entities.keys() - before.model.entities.keys()
    built = _connect_robots(model, added, frames, list(again.values()), builder)
    descriptions = {
        name: topic for name, topic in before.described.items() if name in model.entities
    }
    descriptions |= built.descriptions
    return built._replace(sensors=(*kept, *built.sensors), descriptions=descriptions)


def _connect_robots(
    model: WorldModel,
    entities: Collection[str],
    frames: FrameTree,
    sensors: Sequence[SensorDescription],
    builder: PipelineBuilder,
) -> Built:
    """Give the `entities` their odometry, joint tf, `joint_states` and `robot_description`."""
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
    for name in entities:
        entity = model.entities[name]
        sources = JointSources(entity, carried[name], frames, builder)
        if entity.drive:
            sources.connect_odometry(entity.drive, odometry[name])
        for edge in edges[name]:
            sources.connect_edge(edge)
        if entity.robot is not None and frames.holds(entity):
            topic = description_topic(entity, frames, taken)
            if topic:
                descriptions[name] = topic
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
    return Built((*named, *stand_ins), frames, descriptions, warnings, builder.pipelines)
