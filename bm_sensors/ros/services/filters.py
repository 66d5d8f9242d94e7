"""Chooses the entities that pass the filters of `get_entities`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from pydantic_core import SchemaError, SchemaValidator, core_schema
from simulation_interfaces.msg import Bounds, EntityCategory

from bm_sensors.core.arrays import Floats
from bm_sensors.engine.engine import Engine
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.ros.services.results import failed, unsupported
from bm_sensors.truth.records import STATIC
from bm_sensors.world.model import Entity


def filtered_names(engine: Engine, filters: Any) -> list[str]:
    """Return, sorted, the names of the present entities that pass an `EntityFilters`."""
    if filters.tags.tags:
        raise unsupported("entities have no tags")
    pattern = _pattern(filters.filter)
    categories = {each.category for each in filters.categories}
    entities = [
        entity
        for name, entity in sorted(engine.scenario.model.entities.items())
        if pattern.isinstance_python(name) and (not categories or _category(entity) in categories)
    ]
    if filters.bounds.type != Bounds.TYPE_EMPTY:
        if engine.scenario.sealed:
            raise unsupported("truth is sealed, and bounds would tell where entities are")
        centre, radius = _sphere(filters.bounds)
        entities = [e for e in entities if _distance(e, engine.world.bodies, centre) <= radius]
    return [entity.name for entity in entities]


def _pattern(text: str) -> SchemaValidator:
    """Unlike `re`, pydantic's engine knows POSIX's classes, and no pattern can keep it busy."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=text, regex_engine="rust-regex"))
    except SchemaError as error:
        cause = str(error).rpartition("rror: ")[2]
        raise failed(f"the filter is no regular expression: {cause}") from None


def _category(entity: Entity) -> Any:
    if entity.category == "person":
        return EntityCategory.CATEGORY_HUMAN
    if entity.drive or (entity.robot and entity.joints) or entity.settings.category == "robot":
        return EntityCategory.CATEGORY_ROBOT
    is_scattered = entity.settings.random_pose and not entity.settings.motion
    if entity.root.anchor.body == STATIC or is_scattered:
        return EntityCategory.CATEGORY_STATIC_OBJECT
    return EntityCategory.CATEGORY_DYNAMIC_OBJECT


def _sphere(bounds: Any) -> tuple[Floats, float]:
    if bounds.type != Bounds.TYPE_SPHERE:
        raise unsupported("bounds must be a sphere")
    points = np.array([(point.x, point.y, point.z) for point in bounds.points])
    if len(points) != 2 or not np.isfinite(points).all() or points[1, 0] < 0:
        raise failed("a sphere has two points: its centre, and one whose x is its radius")
    return points[0], float(points[1, 0])


def _distance(entity: Entity, bodies: Floats, point: Floats) -> float:
    """To the nearest of the boxes that bound its shapes, or to its origin if it has no shape."""
    distances = []
    for link in entity.links.values():
        X_WL = link.anchor.state(bodies).pose
        for shape in (*link.link.visuals, *link.link.collisions):
            vertices = triangulate(shape.geometry).vertices
            local = (X_WL @ shape.pose).inverse().apply(point)
            distances.append(math.dist(local, local.clip(vertices.min(0), vertices.max(0))))
    return min(distances, default=math.dist(point, entity.root.anchor.state(bodies).position))
