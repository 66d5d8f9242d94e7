"""`truth/entities.json`: what a run could tell of each entity's contacts, for `evaluate`."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from pydantic import TypeAdapter, ValidationError

from bm_sensors.core.errors import file_error
from bm_sensors.recording.settings import StoredEntity, StoredScenario, entity_of
from bm_sensors.scenario.frames import FrameNames
from bm_sensors.world.model import Entity


@dataclass(frozen=True)
class RecordedEntity:
    """An entity as the run had it. None stands for what the recording does not tell."""

    parent: str | None  # the entity that it hangs from
    links: list[str] | None
    solid: bool | None  # whether it has a collision shape
    visible: bool
    watched: bool  # whether truth holds all its contacts
    tf_tree: str = ""  # the namespace of the topics that carry its frames


_ENTITIES = TypeAdapter(dict[str, RecordedEntity])


def recorded_entity(entity: Entity, frames: FrameNames, watched: bool) -> RecordedEntity:
    """Describe an entity. Truth holds its contacts if it is `watched`."""
    holder, links = entity.root.parent, [placed.link for placed in entity.links.values()]
    return RecordedEntity(
        parent=holder.entity if holder else None,
        links=list(entity.links),
        solid=any(link.collisions for link in links),
        visible=any(link.visuals for link in links),
        watched=watched,
        tf_tree=frames.tree_of(entity),
    )


def write_entities(path: Path, frames: FrameNames, watched: Collection[str]) -> None:
    """Describe every entity. Truth holds the contacts of those in `watched`."""
    entities = {
        name: recorded_entity(entity, frames, name in watched)
        for name, entity in frames.model.entities.items()
    }
    path.write_bytes(_ENTITIES.dump_json(entities, indent=1) + b"\n")


def read_entities(path: Path) -> dict[str, RecordedEntity]:
    """Read the entities by name. Raises `InputError` if the file is damaged."""
    try:
        return _ENTITIES.validate_json(path.read_bytes())
    except ValidationError as error:
        raise file_error(path, f"damaged: {error.errors()[0]['msg']}") from None


def carried_by(names: Collection[str], entities: Mapping[str, RecordedEntity]) -> set[str]:
    """Return the given entities, and every entity that is attached to one of them."""
    found = set(names)
    while True:
        children = {name for name, entity in entities.items() if entity.parent in found}
        if children <= found:
            return found
        found |= children


def entities_in_scenario(
    scenario: StoredScenario, input_hashes: Collection[str]
) -> dict[str, RecordedEntity]:
    """Infer the entities of a legacy recording, which has no `entities.json`, from its scenario."""
    no_contact = {name for name, limits in scenario.evaluate.items() if limits.no_contact}
    entities = {
        name: RecordedEntity(
            parent=entity_of(entity.parent) or None,
            links=None,
            # The compiler refuses `no_contact` for an entity that is not solid.
            solid=name in no_contact or _is_solid(entity, input_hashes),
            visible=bool(entity.has_shape or entity.has_map or entity.urdf or entity.sdf),
            watched=False,
        )
        for name, entity in scenario.entities.items()
    }
    motions = {name: entity.motion.type for name, entity in scenario.entities.items()}
    drives = {name for name, motion in motions.items() if motion == "drive"}
    watched = carried_by(no_contact | drives, entities)
    for sensor in scenario.sensors.values():
        carrier = entity_of(sensor.parent)
        if sensor.type == "contact" or motions.get(carrier) == "dynamics":
            watched.add(carrier)
    return {name: replace(entity, watched=name in watched) for name, entity in entities.items()}


def _is_solid(entity: StoredEntity, input_hashes: Collection[str]) -> bool | None:
    """A URDF or SDF file can tell only if it is still there, unchanged, and needs no expanding."""
    if entity.has_shape or entity.has_map:
        return True
    description = entity.urdf or entity.sdf
    if not description:
        return False
    try:
        content = Path(description).read_bytes()
        if hashlib.sha256(content).hexdigest() not in input_hashes or b"xmlns:xacro" in content:
            return None
        if ElementTree.fromstring(content).find(".//link/collision") is not None:
            return True
    except (OSError, ElementTree.ParseError):
        return None
    return False if entity.urdf else None  # SDF may include other models
