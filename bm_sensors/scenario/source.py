"""Loads a scenario's file or mapping, and applies the changes made with `--set` or in Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.errors import InputError, Key, Problem, file_error, setting_error, unknown
from bm_sensors.formats.yaml_file import Document, parse_yaml, read_yaml
from bm_sensors.scenario.expansion import is_layered
from bm_sensors.scenario.gazebo.partial_keys import may_be_imported

MAPPING = "<mapping>"  # where errors place a key that was given in Python, and not in a file
_MAX_DEPTH = 40


@dataclass(frozen=True)
class Override:
    """One change to a scenario, which gives a value to a dotted key.

    A `value` of None removes the key. Errors name `origin` as their place.
    """

    key: str
    value: Any
    origin: str


def parse_override(text: str) -> Override:
    """Parse `dotted.key=value`, where the value is YAML."""
    key, equals, value = text.partition("=")
    origin = f"--set {text}"
    if not (equals and key.strip() and value.strip()):
        raise file_error(origin, "should be dotted.key=value")
    return Override(key.strip(), parse_yaml(value, origin).data, origin)


def load(source: Path | Mapping[str, Any], overrides: Iterable[Override]) -> Document:
    """Read a scenario and apply the overrides in order. Nothing is validated yet."""
    if isinstance(source, Mapping):
        document = Document(MAPPING, places={(): (MAPPING, None)})
        with document.locating():
            document.data = _as_yaml(source, ())
    else:
        document = read_yaml(source)
        if not isinstance(document.data, dict):
            raise file_error(source, "a scenario is a mapping of keys, starting with version: 1", 1)
    for override in overrides:
        _apply(document, override)
    return document


def _as_yaml(value: Any, key: Key) -> Any:
    """A copy of Python's data at `key`, with only the types that reading YAML would give."""
    if len(key) > _MAX_DEPTH:
        raise setting_error(f"nested more than {_MAX_DEPTH} deep, or within itself", *key[:3])
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        for name in value:
            if isinstance(name, bool) or not isinstance(name, str | int | np.integer):
                raise setting_error(f"a key must be a plain name, not {name!r:.60}", *key)
        return {str(name): _as_yaml(item, (*key, str(name))) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_yaml(item, (*key, index)) for index, item in enumerate(value)]
    if isinstance(value, PathLike):
        return str(Path(value).absolute())
    if isinstance(value, date):  # which other YAML readers make of 2026-01-01
        return value.isoformat()
    if value is None or isinstance(value, str | int | float):
        return value
    cause = f"should be a number, text, a list or a mapping, not {value!r:.60}"
    raise setting_error(cause, *key)


def _apply(document: Document, override: Override) -> None:
    """Set or remove one key, and make the mappings above it that are missing.

    An import, a device or a calibration file may supply keys that the scenario does not hold. To
    remove one of those, a null is kept in the scenario, and masks it when the layers are merged.
    """
    names = override.key.split(".")
    removes = override.value is None
    imported = may_be_imported(document.data, names, removes=removes)
    if imported and names[0] == "entities":
        # If the world has no such robot, importing from nothing is an error.
        document.data["entities"].setdefault(names[1], {"import_sensors": True})
        document.places.setdefault(("entities", names[1]), (override.origin, None))

    holder = document.data
    key: Key = ()
    layered = False  # whether the key is inside a sensor with a device or a calibration file
    added = False
    for name in names:
        if key:
            holder = holder[key[-1]]
        if len(key) == 2 and key[0] == "sensors":
            layered = is_layered(holder)
        if isinstance(holder, list):
            if not (name.isdecimal() and int(name) < len(holder)):
                raise _error(override, key, f"this list of {len(holder)} has no item '{name}'")
            imported = False  # a list replaces an imported one whole
            key = (*key, int(name))
            continue
        if not isinstance(holder, dict):
            raise _error(override, key, f"this is a single value, so it has no key '{name}'")
        if name not in holder:
            if not imported:
                _check_new_key(override, key, holder, may_mask=layered)
            holder[name] = {}
            document.places[(*key, name)] = (override.origin, None)
            added = True
        key = (*key, name)

    if removes and not (imported or added):
        del holder[key[-1]]
    else:
        holder[key[-1]] = deepcopy(override.value)
    is_script = imported and key[2:] == ("motion", "commands") and not removes
    if is_script and not _is_overridden(document, (*key[:-1], "cmd_vel")):
        holder.pop("cmd_vel", None)  # the script takes the place of the file's topic
    document.places = {k: place for k, place in document.places.items() if k[: len(key)] != key}
    document.places[key] = (override.origin, None)


def _check_new_key(override: Override, key: Key, holder: dict[str, Any], may_mask: bool) -> None:
    """Refuse to add a key to the mapping at `key`, where it is more likely a misspelling."""
    name, *inner = override.key.split(".")[len(key) :]
    if key == ("sensors",) and inner and inner[0] != "type":
        raise _error(override, key, unknown("sensor", name, holder))
    if key == ("entities",) and inner:
        cause = unknown("entity", name, holder) + " (add one as a whole mapping)"
        raise _error(override, key, cause)
    if override.value is None and not may_mask:
        raise _error(override, key, "nothing to remove: " + unknown("key", name, holder))


def _is_overridden(document: Document, key: Key) -> bool:
    """Whether an override, which has no line, has set this key or one inside it."""
    return any(k[: len(key)] == key and line is None for k, (_, line) in document.places.items())


def _error(override: Override, key: Key, cause: str) -> InputError:
    return InputError(Problem(cause, override.origin, key=key))
