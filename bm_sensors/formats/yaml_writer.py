"""Writes plain data as YAML that readers of 1.1 and of 1.2 take alike."""

from __future__ import annotations

import re
from contextlib import suppress

import yaml


def _dumper(base: type) -> type:
    """One that quotes any text that begins like a number, as 1.2 knows more forms than 1.1."""
    dumper: type[yaml.SafeDumper] = type("Dumper", (base,), {})
    dumper.add_implicit_resolver("!number", re.compile(r"[-+]?\.?[0-9_]"), list("-+.0123456789_"))
    return dumper


_IN_PYTHON = _dumper(yaml.SafeDumper)
_FASTEST = _dumper(yaml.CSafeDumper) if yaml.__with_libyaml__ else _IN_PYTHON


def yaml_text(data: object, *, compact: bool = False) -> str:
    """Return the text, with keys in their order. `compact` puts innermost lists and maps inline."""
    options = {"sort_keys": False, "default_flow_style": None if compact else False}
    with suppress(UnicodeEncodeError):  # libyaml cannot write a file's name that is not UTF-8
        text: str = yaml.dump(data, Dumper=_FASTEST, allow_unicode=True, **options)
        if "\xa0" not in text:  # which `parse_yaml` may take for a space
            return text
    return str(yaml.dump(data, Dumper=_IN_PYTHON, **options))  # with escapes for all but ASCII
