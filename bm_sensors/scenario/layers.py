"""Lays one set of a sensor's keys over another, keeping the place where each was written."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, get_args, get_origin

from bm_sensors.core.errors import Key
from bm_sensors.core.settings import Settings
from bm_sensors.formats.yaml_file import Document
from bm_sensors.pipeline.settings import SensorSettings


def part(document: Document, *key: str) -> Document:
    """Return a copy of what lies under `key`, as a document of its own."""
    data = document.data
    for name in key:
        data = data[name]
    places = {k[len(key) :]: at for k, at in _places_in(document, data, key)}
    places[()] = _place(document, key)
    return Document(document.file, deepcopy(data), places)


def put(document: Document, key: tuple[str, ...], layer: Document) -> None:
    """Replace what lies under `key` with `layer`, which keeps its places."""
    holder = document.data
    for name in key[:-1]:
        holder = holder[name]
    for replaced, _ in list(_places_in(document, holder.get(key[-1]), key)):
        del document.places[replaced]
    holder[key[-1]] = layer.data
    document.places.update((key + k, at) for k, at in layer.places.items())


def merge(below: Document, above: Document, model: type[Settings]) -> Document:
    """Return `above` laid over `below`, which both hold keys of `model`.

    Mappings merge key by key, unless their `type` differs, and anything else is replaced. A null
    removes the key below it. A key also removes those below that it cannot stand beside: `X` and
    `X_deg`, and the pairs in its block's `rivals`.
    """
    merged = Document(above.file)

    def take(source: Document, value: Any, key: Key) -> Any:
        merged.places[key] = _place(source, key)
        merged.places.update(_places_in(source, value, key))
        return deepcopy(value)

    def combine(lower: Any, upper: Any, kind: Any, key: Key) -> Any:
        if not (isinstance(lower, dict) and isinstance(upper, dict)):
            return take(above, upper, key)
        if key and lower.get("type", upper.get("type")) != upper.get("type", lower.get("type")):
            return take(above, upper, key)
        merged.places[key] = _place(above, key)
        displaced = {
            rival for name in upper if upper[name] is not None for rival in _rivals(kind, name)
        }
        both = {
            name: take(below, value, (*key, name))
            for name, value in lower.items()
            if name not in upper and name not in displaced
        }
        for name, value in upper.items():
            if value is not None or name not in lower:
                both[name] = combine(
                    lower.get(name), value, _annotation_of(kind, name), (*key, name)
                )
        return both

    merged.data = combine(below.data, above.data, model, ())
    return merged


def _places_in(document: Document, value: Any, key: Key) -> Iterator[tuple[Key, Any]]:
    """The known places of `key`, which has this `value`, and of the keys inside it."""
    if key in document.places:
        yield key, document.places[key]
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _places_in(document, inner, (*key, name))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _places_in(document, inner, (*key, index))


def _place(document: Document, key: Key) -> Any:
    """Where `key` was written, or else the nearest key around it."""
    while key and key not in document.places:
        key = key[:-1]
    return document.places.get(key, (document.file, None))


def _kinds(annotation: Any) -> Iterator[Any]:
    """The blocks of settings and the mappings that an annotation allows."""
    origin = get_origin(annotation)
    is_block = origin is None and isinstance(annotation, type) and issubclass(annotation, Settings)
    if origin is dict or is_block:
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _kinds(argument)


def _annotation_of(annotation: Any, name: str) -> Any:
    """The annotation of the key `name` inside a block or mapping of this annotation."""
    for kind in _kinds(annotation):
        if get_origin(kind) is dict:
            return get_args(kind)[1]
        if name == "imu" and issubclass(kind, SensorSettings):
            return SensorSettings
        for field_name, field in kind.model_fields.items():
            if name == (field.alias or field_name):
                return field.annotation
    return None


def _rivals(annotation: Any, name: str) -> Iterator[str]:
    """The keys that cannot stand beside `name` in a block of this annotation."""
    yield name.removesuffix("_deg") if name.endswith("_deg") else f"{name}_deg"
    for kind in _kinds(annotation):
        for pair in getattr(kind, "rivals", ()):
            if name in pair:
                yield from (other for other in pair if other != name)
