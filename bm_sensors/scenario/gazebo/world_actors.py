"""Makes entities of the actors of an SDF world."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy

from bm_sensors.core.errors import InputError
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.entity_files import EntityFiles
from bm_sensors.scenario.gazebo.partial_keys import has_own_file
from bm_sensors.scenario.gazebo.tags import Keys, ros_name, unused_name
from bm_sensors.world.entity import EntitySettings

_INHERITED_KEYS = ("sdf", "xacro_args", "layer")  # from a world by its actors


def add_world_actors(
    document: Document, sources: Mapping[str, EntitySettings], entity_files: EntityFiles
) -> bool:
    """Give each actor of a world an entity in `document`, and say if it gained any.

    An actor is a child of its world's entity. An entity of the actor's name with no file of its own
    adds its keys to the actor's. `sources` holds the keys that name the entities' files.
    """
    entities = document.data["entities"]
    added = False
    for world, settings in sorted(sources.items()):
        if settings.sdf is None or settings.given("model", "actor"):
            continue
        try:
            file = entity_files.actors(settings)
        except InputError:
            continue  # reading the entity gives the cause
        if file.lone_actor:
            continue
        unwanted = {*settings.without, *_taken(world, sources, entities, entity_files)}
        inherited = {key: entities[world][key] for key in _INHERITED_KEYS if key in entities[world]}
        for actor in file.actors:
            if actor in unwanted:
                continue
            in_use = {name for name, keys in entities.items() if not _is_partial(keys)}
            name = unused_name(ros_name(actor), in_use)
            keys = inherited | {"actor": actor, "parent": world} | entities.get(name, {})
            entities[name] = deepcopy(keys)
            added = True
            if ("entities", world) in document.places:
                document.places.setdefault(("entities", name), document.places["entities", world])
    return added


def _is_partial(keys: object) -> bool:
    return isinstance(keys, dict) and not has_own_file(keys)


def _taken(
    world: str, sources: Mapping[str, EntitySettings], entities: Keys, entity_files: EntityFiles
) -> set[str | None]:
    """The actors that have an entity already, unless that is in another copy of the world."""
    taken: set[str | None] = set()
    for name, entity in sources.items():
        if entity.actor is not None and entity_files.have_one_file(sources[world], entity):
            parent = str(entities[name].get("parent"))
            is_in_copy = parent in sources and entity_files.have_one_file(sources[parent], entity)
            if parent == world or not is_in_copy:
                taken.add(entity.actor)
    return taken
