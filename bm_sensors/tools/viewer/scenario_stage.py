"""Makes the stage of a compiled scenario, with its textures and animated people."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from bm_sensors.core.errors import InputError
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.geometry.animation import AnimatedMesh
from bm_sensors.geometry.appearance import WHITE, Texture, parse_color
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Sphere
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.frames import tf_topic
from bm_sensors.scenario.topics import twist_takers
from bm_sensors.scene.surface import shapes_of
from bm_sensors.tools.viewer.assets import Assets, Look
from bm_sensors.tools.viewer.stage import (
    Driving,
    Prop,
    Stage,
    StageEntity,
    StageSensor,
    absolute,
    layers_of,
    scaled,
)
from bm_sensors.tools.viewer.trails import Traveller
from bm_sensors.truth.records import STATIC, Truth
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.joints import animation_clocks
from bm_sensors.world.model import Entity, WorldModel

UNIT_BOX = triangulate(Box((1.0, 1.0, 1.0)))
_RADIUS = 0.05  # m: of the one sphere and the one cylinder, which gives them few triangles
_SPHERE = triangulate(Sphere(_RADIUS))
_CYLINDER = triangulate(Cylinder(_RADIUS, 1.0))
_linear = lru_cache(1024)(parse_color)


def scenario_stage(
    scenario: Scenario, title: str, sensors: Sequence[StageSensor], assets: Assets
) -> Stage:
    """Return the stage of a scenario. It converts no mesh, so it is quick in a large world."""
    model = scenario.model
    numbers = {name: number for number, name in enumerate(model.entities)}
    takers = twist_takers(model)
    entities = []
    for name, entity in model.entities.items():
        carrier = _carrier(model, entity)
        driving = None
        if settings := takers.get(name):
            drive = settings if isinstance(settings, DriveSettings) else None
            driving = Driving(
                settings.max_speed,
                settings.max_angular_speed,
                strafes=drive is None or drive.kind == "omni",
                flies=drive is None,
                scripted=settings.commands is not None,
                forward=math.radians(drive.forward_deg) if drive else 0.0,
            )
        movable = not (carrier.external and carrier.root.moves)
        handle = numbers[carrier.name]
        entities.append(StageEntity(name, entity.root.anchor, handle, movable, driving))
    props = list(_props(scenario, assets))
    return Stage(title, entities, props, sensors, scenario.surroundings.lighting)


def stage_sensor(runner: SensorRunner) -> StageSensor:
    """Describe a sensor of a live run."""
    sensor = runner.description
    capability = sensor.capability
    types = {absolute(spec.topic): spec.type for spec in runner.specs}
    layers = layers_of(sensor.name, types, sensor.nominal, sensor.settings.rate)
    units = dict.fromkeys(sensor.channel_axes, "")
    units |= {each.name: each.unit for each in capability.channels if each.name in units}
    kind, entity = sensor.settings.type, sensor.entity.name
    feels_weather = not {"rain_mm_h", "visibility"}.isdisjoint(capability.environment_dependencies)
    return StageSensor(sensor.name, kind, entity, capability.rate, layers, units, feels_weather)


def travellers_of(
    scenario: Scenario, truth: Truth, known: Mapping[object, Traveller]
) -> dict[object, Traveller]:
    """Return the travellers by entity id. Those not yet `known` start as the step `truth` does."""
    model, first = scenario.model, truth.segments[0]
    sources = filter(None, (sensor.odometry for sensor in scenario.all_sensors))
    odometry = {source.entity.name: absolute(source.topic) for source in sources}
    carriers = {_carrier(model, sensor.entity).name for sensor in scenario.all_sensors}
    travellers: dict[object, Traveller] = {}
    for name, entity in model.entities.items():
        if name not in carriers or not entity.root.moves:
            continue
        limits = scenario.settings.evaluate.get(name)
        topics = [absolute(each.topic) for each in limits.estimates if each.topic] if limits else []
        travellers[entity.id] = known.get(entity.id) or Traveller(
            name,
            entity.root.anchor,
            start=entity.root.anchor.state(first.bodies[0]).pose,
            since=truth.epoch + first.start,
            odometry=odometry.get(name),
            estimates=tuple(topic for topic in topics if topic != odometry.get(name)),
            tf=absolute(tf_topic(scenario.frames.tree_of(entity))),
            has_odometry_tf=entity.settings.tf.odometry,
        )
    return travellers


def _carrier(model: WorldModel, entity: Entity) -> Entity:
    """The entity itself, or else the moving one on which it rides."""
    while entity.root.parent and entity.root.parent.anchor.body != STATIC:
        entity = model.entities[entity.root.parent.entity]
    return entity


def _props(scenario: Scenario, assets: Assets) -> Iterator[Prop]:
    model = scenario.model
    clocks = animation_clocks(model.joints)
    for number, entity in enumerate(model.entities.values()):
        material = entity.settings.material
        painted = material.color is not None or material.texture is not None
        cover = _texture(scenario, material.texture)
        for link in entity.links.values():
            for shape in shapes_of(link.link, "visuals"):
                geometry = shape.geometry
                texture = cover
                color: Sequence[float] = material.color or WHITE
                if not painted:
                    texture = Texture(shape.texture) if shape.texture else None
                if not (painted and cover):
                    color = model.color(link, shape)
                if texture:
                    look = Look(triangulate(geometry), painted, texture, material.texture_size)
                    scale: Sequence[float] = (1, 1, 1)
                else:
                    mesh, scale = _shared_mesh(geometry)
                    look = Look(mesh, painted and isinstance(geometry, Mesh))
                yield Prop(
                    entity=number,
                    body=link.anchor.body,
                    look=assets.number(look),
                    placement=scaled(link.anchor.offset @ shape.pose, scale),
                    color=_linear(tuple(color)),
                    opacity=(1 - shape.transparency) * (1 - material.transmittance),
                    animation=geometry.animation if isinstance(geometry, AnimatedMesh) else None,
                    clock=clocks.get(entity.name, 0),
                )


def _shared_mesh(geometry: Geometry) -> tuple[Mesh, Sequence[float]]:
    """A mesh and its scale. All primitives of a kind have one, so they are drawn in one call."""
    if isinstance(geometry, Box):
        return UNIT_BOX, geometry.size
    if isinstance(geometry, Sphere):
        return _SPHERE, (geometry.radius / _RADIUS,) * 3
    if isinstance(geometry, Cylinder):
        return _CYLINDER, (geometry.radius / _RADIUS, geometry.radius / _RADIUS, geometry.length)
    return geometry, (1, 1, 1)


def _texture(scenario: Scenario, uri: str | None) -> Texture | None:
    files = scenario.surroundings.files
    try:
        # Not `files.find`, which would add it to the inputs of the run.
        return Texture(files.locator.resolve(uri, files.base)) if uri else None
    except InputError:
        return None
