"""Tells a scenario's complete sensors and entities from keys that only change imported ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bm_sensors.world.entity import SOURCES


def importing_entities(data: dict[str, Any]) -> list[str]:
    """Return the names of the entities that have `import_sensors`, sorted."""
    entities = data.get("entities")
    if not isinstance(entities, dict):
        return []
    return sorted(
        name
        for name, entity in entities.items()
        if isinstance(entity, dict) and entity.get("import_sensors") is True
    )


def is_whole_sensor(sensor: object) -> bool:
    """Return whether a sensor's keys say what it is, rather than only change an imported one."""
    return isinstance(sensor, dict) and ("type" in sensor or "device" in sensor)


def has_own_file(entity: dict[str, Any]) -> bool:
    """Return whether an entity's keys say what it is, rather than only change a world's robot."""
    return any(key in entity for key in SOURCES)


def may_be_imported(data: dict[str, Any], key: Sequence[str], *, removes: bool) -> bool:
    """Return whether an import may supply `key`, so that the scenario need not have it.

    `removes` says that the key is to be set to null.
    """
    importing = importing_entities(data)
    match key:
        case ("sensors", name, *_):
            sensors = data.get("sensors", {})
            if not (importing and isinstance(sensors, dict)):
                return False
            return not is_whole_sensor(sensors.get(name))
        case ("entities", name, "motion" | "joint_controllers", *_) if name in importing:
            return True
        case ("entities", name):
            return removes and _may_be_world_robot(data, name) and name not in data["entities"]
        case ("entities", name, *_):
            return _may_be_world_robot(data, name)
    return False


def _may_be_world_robot(data: dict[str, Any], name: str) -> bool:
    """Whether an entity has no file of its own, while a world's robots are being imported."""
    importing = [data["entities"][entity] for entity in importing_entities(data)]
    worlds = [entity for entity in importing if entity.get("sdf") or entity.get("mjcf")]
    if all(entity.get("model") for entity in worlds):
        return False
    entity = data["entities"].get(name, {})
    return isinstance(entity, dict) and not has_own_file(entity)
