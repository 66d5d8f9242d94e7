"""The names by which labels know the parts of an entity, and the patterns that match them.

A name is a path, `ENTITY/MODEL/NESTED_MODEL/LINK/VISUAL/SUBMESH/MATERIAL`, or the start of one.
Levels that a file lacks or leaves unnamed are left out, and so is a file's only model.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from bm_sensors.geometry.shapes import Shape
from bm_sensors.scene.surface import Sees
from bm_sensors.world.model import Entity, PlacedLink


def link_names(entity: Entity, link: PlacedLink) -> list[str]:
    """Return the names that a link lies within, outermost first.

    The first is the entity or, in a world, the top-level model.
    """
    levels = link.link.name.split("::")
    if len(levels) > 1 and entity.description.is_world:
        return extended([f"{entity.name}/{levels[0]}"], levels[1:])
    if len(levels) > 1 and entity.robot is None:
        return extended([entity.name], levels[1:])
    if link.link.name == entity.name:
        return [entity.name]
    return extended([entity.name], levels)


def shape_name(shape: Shape, number: int, sees: Sees) -> str:
    """Return the last level of the name of a link's shape. `NAME_collision` goes with `NAME`."""
    if sees == "collisions":
        return shape.name.removesuffix("_collision") or f"collision_{number}"
    return shape.name or f"visual_{number}"


def extended(names: Sequence[str], levels: Iterable[str]) -> list[str]:
    """Return the names, and one more for each further level that is not empty."""
    longer = list(names)
    for level in filter(None, levels):
        longer.append(f"{longer[-1]}/{level}")
    return longer


def matches(name: str, pattern: str, is_outermost: bool) -> bool:
    """Tell whether a pattern matches a name.

    `*` stays within one level, and `**` stands for any number of them. An outermost name, though
    it may be `ENTITY/MODEL`, is also matched as a whole.
    """
    if is_outermost and fnmatchcase(name, pattern):
        return True
    levels = name.split("/")
    ends = {0}  # how many levels the pattern so far can stand for
    for part in pattern.split("/"):
        if not ends:
            return False
        if part == "**":
            ends = set(range(min(ends), len(levels) + 1))
        else:
            ends = {n + 1 for n in ends if n < len(levels) and fnmatchcase(levels[n], part)}
    return len(levels) in ends
