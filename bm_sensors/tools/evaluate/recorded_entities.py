"""A recording's entities, and which limits it holds enough to check for each."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from bm_sensors.core.errors import file_error, setting_error, under, unknown
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.recording.entities import RecordedEntity, read_entities
from bm_sensors.recording.layout import ENTITIES, SCENARIO, TRUTH
from bm_sensors.recording.manifest import Manifest
from bm_sensors.scenario.evaluation_settings import LimitsSettings

_RECORD_AGAIN = "state this limit in the scenario, and record again"


def entity_of(path: Any) -> str:
    """The entity in `ENTITY` or `ENTITY/LINK`."""
    return str(path or "").partition("/")[0]


class RecordedEntities:
    """The entities of the recording in `folder`, read without the scenario's plug-ins."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        # Older recordings have neither an ending, nor contacts between steps, nor `entities.json`.
        self.swept = manifest.ending is not None
        if self.swept:
            self._entities = read_entities(folder / TRUTH / ENTITIES)
        else:
            self._entities = _entities_in_scenario(folder / TRUTH / SCENARIO, manifest)

    def carried_by(self, name: str) -> set[str]:
        """The entity itself, and every one that hangs from it."""
        return _with_passengers({name}, {n: entity.parent for n, entity in self._entities.items()})

    def check(self, name: str, limit: LimitsSettings) -> None:
        """Refuse a limit that names what the run did not have, or that could not fail."""
        self._check_path(name)
        for index, path in enumerate(limit.may_touch):
            with under("may_touch", index):
                self._check_path(path)
        if limit.no_contact:
            with under("no_contact"):
                self._check_contacts(name)

    def _check_path(self, path: str) -> None:
        name, slash, link = path.partition("/")
        if name not in self._entities:
            raise setting_error(unknown("entity", name, self._entities))
        links = self._entities[name].links
        if slash and links is not None and link not in links:
            raise setting_error(f"in '{name}', " + unknown("link", link, links))

    def _check_contacts(self, name: str) -> None:
        parts = {part: self._entities[part] for part in sorted(self.carried_by(name))}
        solidity = {entity.solid for entity in parts.values()}
        if solidity == {False}:
            raise setting_error(f"'{name}' has no collision shape, so it could touch nothing")
        if True not in solidity:
            cause = f"the recording does not tell whether '{name}' has a collision shape"
            raise setting_error(f"{cause}; {_RECORD_AGAIN}")
        for part, entity in parts.items():
            if (entity.solid or entity.visible) and not entity.watched:
                cause = f"the run did not watch the contacts of '{part}'"
                raise setting_error(f"{cause}; {_RECORD_AGAIN}")


def _with_passengers(names: set[str], parents: dict[str, str | None]) -> set[str]:
    found = set(names)
    while more := {name for name, parent in parents.items() if parent in found} - found:
        found |= more
    return found


def _entities_in_scenario(path: Path, manifest: Manifest) -> dict[str, RecordedEntity]:
    """What the scenario of an older recording tells of its entities."""
    data = read_yaml(path).data
    try:
        written = {name: dict(keys or {}) for name, keys in data.get("entities", {}).items()}
        parents = {name: entity_of(keys.get("parent")) or None for name, keys in written.items()}
        motions = {name: (keys.get("motion") or {}).get("type") for name, keys in written.items()}
        limits = data.get("evaluate") or {}
        guarded = {name for name, limit in limits.items() if limit.get("no_contact")}
        drives = {name for name, motion in motions.items() if motion == "drive"}
        watched = _with_passengers(guarded | drives, parents)
        for sensor in data.get("sensors", {}).values():
            carrier = entity_of(sensor.get("parent"))
            if sensor.get("type") == "contact" or motions.get(carrier) == "dynamics":
                watched.add(carrier)
        return {
            name: RecordedEntity(
                parent=parents[name],
                links=None,
                solid=name in guarded or _is_solid(keys, manifest),  # the compiler made sure
                visible=any(keys.get(key) for key in ("shape", "map", "urdf", "sdf")),
                watched=name in watched,
            )
            for name, keys in written.items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        raise file_error(path, "damaged: this is not the scenario of a run") from None


def _is_solid(keys: dict[str, Any], manifest: Manifest) -> bool | None:
    """A description can tell only if it is still there, unchanged, and needs no expanding."""
    if keys.get("shape") or keys.get("map"):
        return True
    description = keys.get("urdf") or keys.get("sdf")
    if not description:
        return False
    try:
        content = Path(description).read_bytes()
        if hashlib.sha256(content).hexdigest() not in manifest.inputs.values():
            return None
        if b"xmlns:xacro" in content:
            return None
        if ElementTree.fromstring(content).find(".//link/collision") is not None:
            return True
    except (OSError, ElementTree.ParseError):
        return None
    return False if keys.get("urdf") else None  # SDF may include other models
