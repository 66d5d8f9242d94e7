"""Cheap constructors for the dataclasses that every step makes anew.

A frozen one's usual constructor calls `object.__setattr__` for each field, which is slow.
Fields may have defaults, but no default factories.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T", bound=type[Any])


def quick_init(cls: T) -> T:
    """Give a frozen dataclass without slots a constructor that fills its `__dict__` directly."""
    body = ["_fields = self.__dict__", *(f"_fields['{f.name}'] = {f.name}" for f in fields(cls))]
    cls.__init__ = _function(cls, "self, ", body, [], {})
    return cls


def quick_constructor(record: Callable[P, R]) -> Callable[P, R]:
    """Return a function that makes instances of a dataclass with slots, faster than the class.

    For a frozen one it fills an instance of a subclass that is not frozen, and then changes that
    instance's class. Such records are the cheapest to make and to read.
    """
    cls = cast(type[Any], record)
    scope = {"_new": object.__new__, "_Thawed": cls, "_Frozen": cls}
    body = ["self = _new(_Thawed)", *(f"self.{f.name} = {f.name}" for f in fields(cls))]
    if cls.__dataclass_params__.frozen:
        thawed = {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
        scope["_Thawed"] = type(cls.__name__, (cls,), {"__slots__": (), **thawed})
        body.append("self.__class__ = _Frozen")
    return cast(Callable[P, R], _function(cls, "", body, ["return self"], scope))


def _function(
    cls: type[Any], first: str, body: list[str], ending: list[str], scope: dict[str, Any]
) -> Any:
    """Compile a function whose arguments are `first` and then those of the class."""
    head = f"def __init__({first}{', '.join(field.name for field in fields(cls))}):"
    checks = ["self.__post_init__()"] if hasattr(cls, "__post_init__") else []
    exec("\n    ".join([head, *body, *checks, *ending]), scope)
    function = scope["__init__"]
    function.__defaults__ = cls.__init__.__defaults__
    function.__qualname__ = cls.__init__.__qualname__
    return function
