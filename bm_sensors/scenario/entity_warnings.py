"""The one warning that lists all that an entity's files hold and the simulation does not."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bm_sensors.core.errors import Problem
from bm_sensors.formats.xml.unread import listed_lines
from bm_sensors.world.entity import EntitySettings

_PLACED = re.compile(r"(?P<file>.+?):(?P<line>\d+): (?P<remark>.+)", re.DOTALL)


def entity_warning(name: str, entity: EntitySettings, notes: Iterable[str]) -> Problem:
    """A warning with one line for each of `notes`."""
    cause = "\n  ".join(["not everything is carried over as written:", *_without_repeats(notes)])
    return Problem(cause, key=("entities", name, *entity.given("import_sensors")))


def _without_repeats(notes: Iterable[str]) -> list[str]:
    """A remark that holds for several lines of a file, as for each rotor, is made once."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for note in dict.fromkeys(notes):
        placed = _PLACED.fullmatch(note)
        groups.setdefault(placed.group("file", "remark") if placed else (note,), []).append(note)
    merged = []
    for first, *repeats in groups.values():
        lines = {int(placed["line"]) for placed in map(_PLACED.fullmatch, repeats) if placed}
        merged.append(f"{first}; likewise at {listed_lines(lines)}" if lines else first)
    return merged
