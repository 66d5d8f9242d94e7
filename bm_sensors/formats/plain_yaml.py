"""Reads everyday YAML with libyaml, which is many times faster than ruamel.yaml.

libyaml knows YAML 1.1, so it gets only what 1.1 and 1.2 parse alike: mappings, lists and simple
scalars. Anchors, tags, escapes, unusual numbers and every error are left to `full_yaml`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from bm_sensors.core.errors import Key

_MAX_DEPTH = 20
_COMMENT = re.compile(r"(?<![^ \n])#[^\r\x85\u2028\u2029\n\"']*$", re.MULTILINE)
_UNUSUAL = re.compile(
    r"""
    [\t\r\\\x85\u2028\u2029\ufeff]  # tabs, escapes and rare line breaks
    | ^%                            # a directive
    | (?<!\S)(?!(?<=:\ )[|>]-?\n\ +\S)[|>]  # a block that does not follow its key simply
    | \? | (?<![^\s\[{,]): | (?<=["'\]}]):\S | :[,\[\]{}]  # what 1.2 may take for text
    """,
    re.MULTILINE | re.VERBOSE,
)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"-?[0-9]+(\.[0-9]*|(\.[0-9]*)?[eE][-+]?[0-9]+)")
_TEXT = re.compile(r"[A-Za-z/$]|\.\.?/|[0-9.]+ [A-Za-z]")


class _UnusualError(Exception):
    """The text is not of the everyday kind."""


def read_plain(text: str) -> tuple[Any, dict[Key, int]] | None:
    """Return a text's data and the line of each key, or None if it is unusual or invalid."""
    if not yaml.__with_libyaml__ or _UNUSUAL.search(_COMMENT.sub("", text)):
        return None
    events = yaml.parse(text, yaml.CBaseLoader)
    lines: dict[Key, int] = {}
    try:
        _expect(events, yaml.StreamStartEvent, yaml.DocumentStartEvent)
        data = _value(next(events), events, (), lines)
        _expect(events, yaml.DocumentEndEvent, yaml.StreamEndEvent)
    except (_UnusualError, yaml.YAMLError, UnicodeError):
        return None
    return data, lines


def _expect(events: Iterator[Any], *kinds: type) -> None:
    for kind in kinds:
        if not isinstance(next(events), kind):
            raise _UnusualError


def _value(start: Any, events: Iterator[Any], key: Key, lines: dict[Key, int]) -> Any:
    """Read the value of `key` that begins with the event `start`, and note its keys' lines."""
    if start.anchor or start.tag or len(key) > _MAX_DEPTH:
        raise _UnusualError
    if isinstance(start, yaml.SequenceStartEvent):
        return _list(events, key, lines)
    if isinstance(start, yaml.MappingStartEvent):
        return _mapping(events, key, lines)
    return _scalar(start.value, start.style)


def _list(events: Iterator[Any], key: Key, lines: dict[Key, int]) -> list[Any]:
    items: list[Any] = []
    for event in events:
        if isinstance(event, yaml.SequenceEndEvent):
            break
        if isinstance(event, yaml.ScalarEvent) and not event.value:
            raise _UnusualError  # the libraries put an empty item on different lines
        inner = (*key, len(items))
        lines[inner] = event.start_mark.line + 1
        items.append(_value(event, events, inner, lines))
    return items


def _mapping(events: Iterator[Any], key: Key, lines: dict[Key, int]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for event in events:
        if isinstance(event, yaml.MappingEndEvent):
            break
        if not isinstance(event, yaml.ScalarEvent) or event.anchor or event.tag:
            raise _UnusualError
        if event.value in entries or event.value in ("", "<<"):
            raise _UnusualError
        inner = (*key, event.value)
        lines[inner] = event.start_mark.line + 1
        entries[event.value] = _value(next(events), events, inner, lines)
    return entries


def _scalar(text: str, style: str) -> object:
    if style:  # in quotes, or a block
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _TEXT.match(text):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    raise _UnusualError
