"""Frozen dataclasses that are cheap to make, for the records that every step makes anew."""

from __future__ import annotations

from dataclasses import fields
from typing import Any, TypeVar

T = TypeVar("T", bound=type[Any])


def quick_init(cls: T) -> T:
    """Give a frozen dataclass a constructor with the same arguments that is three times as fast.

    The usual one calls `object.__setattr__` for each field. This one fills `__dict__` directly.
    Fields may have defaults, but no default factories.
    """
    names = [field.name for field in fields(cls)]
    lines = [f"def __init__(self, {', '.join(names)}):", "_fields = self.__dict__"]
    lines += [f"_fields['{name}'] = {name}" for name in names]
    if hasattr(cls, "__post_init__"):
        lines.append("self.__post_init__()")
    scope: dict[str, Any] = {}
    exec("\n    ".join(lines), scope)
    scope["__init__"].__defaults__ = cls.__init__.__defaults__
    scope["__init__"].__qualname__ = cls.__init__.__qualname__
    cls.__init__ = scope["__init__"]
    return cls
