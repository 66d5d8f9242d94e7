"""`truth/entities.json`: what a run could tell of each entity's contacts, for `evaluate`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bm_sensors.core.errors import file_error
from bm_sensors.recording.checksums import verify_file
from bm_sensors.world.model import WorldModel


@dataclass(frozen=True)
class RecordedEntity:
    """An entity as the run had it. None stands for what the recording does not tell."""

    parent: str | None  # the entity that it hangs from
    links: list[str] | None
    solid: bool | None  # whether it has a collision shape
    visible: bool
    watched: bool  # whether truth holds all its contacts


_ENTITIES = TypeAdapter(dict[str, RecordedEntity])


def write_entities(path: Path, model: WorldModel, watched: Collection[str]) -> None:
    """Describe every entity of `model`. Truth holds the contacts of those in `watched`."""
    entities = {}
    for name, entity in model.entities.items():
        holder, links = entity.root.parent, [placed.link for placed in entity.links.values()]
        entities[name] = RecordedEntity(
            parent=holder.entity if holder else None,
            links=list(entity.links),
            solid=any(link.collisions for link in links),
            visible=any(link.visuals for link in links),
            watched=name in watched,
        )
    path.write_bytes(_ENTITIES.dump_json(entities, indent=1) + b"\n")


def read_entities(path: Path) -> dict[str, RecordedEntity]:
    """The entities by name. Raises `InputError` if the file is missing or damaged."""
    verify_file(path)
    try:
        return _ENTITIES.validate_json(path.read_bytes())
    except ValidationError as error:
        raise file_error(path, f"damaged: {error.errors()[0]['msg']}") from None
