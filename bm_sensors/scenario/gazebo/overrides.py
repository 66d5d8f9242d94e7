"""`--set` for the keys of imported sensors and drives, which the scenario file does not hold."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from bm_sensors.formats.yaml_file import Document


def importing_entities(data: dict[str, Any]) -> list[str]:
    """The names of the entities that have `import_sensors`."""
    entities = data.get("entities")
    pairs = entities.items() if isinstance(entities, dict) else ()
    return sorted(n for n, e in pairs if isinstance(e, dict) and e.get("import_sensors") is True)


def is_whole(sensor: object) -> bool:
    """Whether a sensor's keys say what it is, rather than only change an imported one."""
    return isinstance(sensor, dict) and ("type" in sensor or "device" in sensor)


def has_own_file(entity: dict[str, Any]) -> bool:
    """Whether an entity's keys say what it is, rather than only change a world's robot."""
    return any(key in entity for key in ("shape", "urdf", "sdf", "map"))


def _may_be_in_world(data: dict[str, Any], name: str) -> bool:
    """Whether an entity has no file of its own, while a world's robots are being imported."""
    worlds = [data["entities"][robot] for robot in importing_entities(data)]
    if not any(world.get("sdf") and not world.get("model") for world in worlds):
        return False
    entity = data["entities"].get(name, {})
    return isinstance(entity, dict) and not has_own_file(entity)


def _is_overridden(document: Document, key: tuple[str, ...]) -> bool:
    """Whether an override, which has no line, has set this key or one inside it."""
    return any(k[: len(key)] == key and line is None for k, (_, line) in document.places.items())


def set_above_import(document: Document, dotted: str, value: Any, origin: str) -> bool:
    """Write a key that an import may supply, and say if that was done. A null masks the import."""
    data, parts = document.data, dotted.split(".")
    robots, sensors = importing_entities(data), data.get("sensors", {})
    if parts[0] == "sensors" and len(parts) > 1 and isinstance(sensors, dict):
        concerned = bool(robots) and not is_whole(sensors.get(parts[1]))
    else:
        concerned = parts[0] == "entities" and parts[2:3] == ["motion"] and parts[1] in robots
        if parts[0] == "entities" and len(parts) > 1 and _may_be_in_world(data, parts[1]):
            masks_robot = value is None and parts[1] not in data["entities"]
            concerned |= len(parts) > 2 or masks_robot
    if not concerned:
        return False
    if parts[0] == "entities":
        # If the world has no such robot, importing from nothing is an error.
        data["entities"].setdefault(parts[1], {"import_sensors": True})
    holder = data
    for depth, part in enumerate(parts[:-1], 1):
        if not isinstance(holder.setdefault(part, {}), dict):
            return False
        document.places.setdefault(tuple(parts[:depth]), (origin, None))
        holder = holder[part]
    key = tuple(parts)
    holder[parts[-1]] = deepcopy(value)
    is_script = key[2:] == ("motion", "commands") and value is not None
    if is_script and not _is_overridden(document, (*key[:-1], "cmd_vel")):
        holder.pop("cmd_vel", None)  # the script takes the place of the file's topic
    document.places = {k: place for k, place in document.places.items() if k[: len(key)] != key}
    document.places[key] = (origin, None)
    return True
