"""A scenario file together with the changes made to it on the command line or in Python."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import InputError, Key, Problem, file_error, unknown
from bm_sensors.formats.yaml_file import Document, parse_yaml, read_yaml
from bm_sensors.scenario.expansion import is_layered
from bm_sensors.scenario.gazebo.overrides import set_above_import


@dataclass(frozen=True)
class Override:
    """`key` is dotted, and a `value` of None removes it. Errors name `origin` as their place."""

    key: str
    value: Any
    origin: str


def parse_override(text: str) -> Override:
    """From `dotted.key=value`, with the value in YAML."""
    key, equals, value = text.partition("=")
    origin = f"--set {text}"
    if not (equals and key.strip() and value.strip()):
        raise file_error(origin, "should be dotted.key=value")
    return Override(key.strip(), parse_yaml(value, origin).data, origin)


def load(path: Path, overrides: Iterable[Override]) -> Document:
    document = read_yaml(path)
    if not isinstance(document.data, dict):
        raise file_error(path, "a scenario is a mapping of keys, starting with version: 1", 1)
    for override in overrides:
        if not set_above_import(document, override.key, override.value, override.origin):
            _apply(document, override)
    return document


def _apply(document: Document, override: Override) -> None:
    def refuse(cause: str) -> InputError:
        return InputError(Problem(cause, override.origin, key=key))

    key: Key = ()
    holder, parts = document.data, override.key.split(".")
    layered = masks = False  # a null masks what a device or a calibration file supplies
    for depth, text in enumerate(parts, 1):
        layered |= depth == 3 and parts[0] == "sensors" and is_layered(holder)
        part: Any = text
        if isinstance(holder, list):
            if not (text.isdecimal() and int(text) < len(holder)):
                raise refuse(f"this list of {len(holder)} has no item '{text}'")
            part = int(text)
        elif not isinstance(holder, dict):
            raise refuse(f"this is a single value, so it has no key '{text}'")
        elif text not in holder:
            new_thing = depth == 2 and depth < len(parts) and parts[0] in ("sensors", "entities")
            if new_thing and parts[0] == "sensors" and parts[2] != "type":
                raise refuse(unknown("sensor", text, holder))
            if new_thing and parts[0] == "entities":
                raise refuse(unknown("entity", text, holder) + " (add one as a whole mapping)")
            if override.value is None and not (masks := layered):
                raise refuse("nothing to remove: " + unknown("key", text, holder))
            holder[text] = {}
            document.places[(*key, text)] = (override.origin, None)
        key = (*key, part)
        if depth < len(parts):
            holder = holder[part]
    if override.value is None and not masks:
        del holder[key[-1]]
    else:
        holder[key[-1]] = deepcopy(override.value)
    document.places = {k: place for k, place in document.places.items() if k[: len(key)] != key}
    document.places[key] = (override.origin, None)
