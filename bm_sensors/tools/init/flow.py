"""Writes values as YAML on one line."""

from __future__ import annotations

import json
import re

_BREAKS = "\x7f-\x9f\u2028\u2029\ufeff"  # which YAML takes for line ends, or refuses
_PLAIN = re.compile(r"(?!(null|true|false)$)([^\W\d]|\.*/)[\w./-]*", re.IGNORECASE)


def flow(value: object) -> str:
    """Return YAML on one line, in which any text stays text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(f"[{_BREAKS}]", lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    """Return a text that cannot break out of a comment."""
    return " ".join(text.split())
