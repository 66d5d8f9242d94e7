"""The `crowd` and `scatter` keys, each of which stands for many entities.

They are written out as entities with a `random_pose`, which each run draws from its seed. So the
compiled scenario is the same for all seeds, and the one kept with a recording has neither key.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bm_sensors.core.errors import Key, setting_error, under
from bm_sensors.core.settings import Name, Settings, listed, validate
from bm_sensors.formats.yaml_file import Document
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.floor.settings import RandomPoseSettings
from bm_sensors.world.people.person import PersonSettings
from bm_sensors.world.people.settings import WalkSettings

Keys = dict[str, Any]

_HEIGHTS = (1.75, 1.62, 1.85)  # few, as each has frames of its own
_SHIRTS = (
    *((0.2, 0.42, 0.72), (0.8, 0.25, 0.2), (0.95, 0.7, 0.15), (0.25, 0.55, 0.35)),
    *((0.88, 0.88, 0.85), (0.5, 0.3, 0.6), (0.95, 0.45, 0.1)),
)
_SET_BY_CROWD = ("person", "motion", "random_pose", "pose", "parent")


class CrowdSettings(WalkSettings):
    """People who start at random places on the free floor, and walk from goal to goal."""

    count: int = Field(ge=0, le=500)
    """How many. They are the entities `person_1`, `person_2` and so on, of the class `person`."""
    person: Annotated[
        list[PersonSettings],
        BeforeValidator(listed, json_schema_input_type=PersonSettings | list[PersonSettings]),
    ] = Field(default=[])
    """Their figures, taken in turn. By default the shipped person, in several sizes and shirts."""
    entity: dict[str, Any] = Field(default={})
    """Further keys of an entity for each of them, such as `material` or `signatures`."""


class ScatterSettings(RandomPoseSettings):
    """Copies of one entity, at random places on the free floor."""

    count: int = Field(ge=0, le=2000)
    """How many. They are the entities `NAME_1`, `NAME_2` and so on."""
    entity: dict[str, Any]
    """The keys of an entity. Without a `motion` each stays where it is put."""


class _Population(Settings):
    crowd: CrowdSettings | None = None
    scatter: dict[Name, ScatterSettings] = Field(default={})


def populate(document: Document) -> None:
    """Replace a scenario's `crowd` and `scatter` with the entities that they stand for."""
    data = document.data
    written = {key: data.pop(key) for key in _Population.model_fields if key in data}
    population = validate(_Population, written)
    if population.crowd:
        with under("crowd"):
            people = list(_people(population.crowd, written["crowd"]))
        _add(document, ("crowd",), "person", people)
    for name, scatter in population.scatter.items():
        with under("scatter", name):
            prop = _prop(scatter, written["scatter"][name])
        _add(document, ("scatter", name), name, [prop] * scatter.count)


def _people(crowd: CrowdSettings, written: Keys) -> Iterator[Keys]:
    with under("entity"):
        _refuse(crowd.entity, _SET_BY_CROWD)
        validate(EntitySettings, crowd.entity | {"person": True})
    motion = {"type": "wander"} | _keys_of(WalkSettings, written)
    common = {"motion": motion, "random_pose": {"area": crowd.area}}
    figures = listed(written["person"]) if crowd.person else []
    for index in range(crowd.count):
        height, shirt = _HEIGHTS[index % len(_HEIGHTS)], _SHIRTS[index % len(_SHIRTS)]
        figure = {"height": height, "shirt": list(shirt)}
        if figures:
            figure = figures[index % len(figures)]
        yield common | {"person": figure} | crowd.entity


def _prop(scatter: ScatterSettings, written: Keys) -> Keys:
    keys = scatter.entity | {"random_pose": _keys_of(RandomPoseSettings, written)}
    with under("entity"):
        _refuse(scatter.entity, ("random_pose", "parent"))
        if not keys.get("import_sensors"):  # or else the import may complete its keys
            validate(EntitySettings, keys)
    return keys


def _keys_of(settings: type[Settings], written: Keys) -> Keys:
    return {key: value for key, value in written.items() if key in settings.model_fields}


def _refuse(keys: Keys, reserved: tuple[str, ...]) -> None:
    for key in reserved:
        if key in keys:
            raise setting_error("this key cannot be given here, as each is placed at random", key)


def _add(document: Document, origin: Key, stem: str, copies: list[Keys]) -> None:
    """Add numbered entities. An error in one of them points at the line of `origin`."""
    entities = document.data.setdefault("entities", {})
    if not isinstance(entities, dict):
        return  # which validation refuses
    place = document.places.get(origin) or document.places.get(origin[:1])
    for number, keys in enumerate(copies, 1):
        name = f"{stem}_{number}"
        if name in entities:
            raise setting_error(f"this needs the name '{name}', which another entity has", *origin)
        entities[name] = deepcopy(keys)
        if place:
            document.places["entities", name] = place
