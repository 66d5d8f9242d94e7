"""Named implementations: those shipped here, and those that other packages declare."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar, cast

from bm_sensors.core.errors import setting_error, unknown

T = TypeVar("T")


class Registry(Generic[T]):
    """Finds implementations by name, among the shipped ones and a group of entry points.

    `kind` names an entry in messages. Shipped entries are given as `module:name` text, because a
    colcon install has no entry points.
    """

    def __init__(
        self, kind: str, group: str, shipped: Mapping[str, str], instance_of: type | None = None
    ) -> None:
        self._instance_of = instance_of
        self._kind = kind
        self._group = group
        self._loaded: dict[str, T] = {}  # of the shipped ones
        self.shipped = {name: EntryPoint(name, value, group) for name, value in shipped.items()}

    def names(self) -> list[str]:
        """List the names of the shipped and the installed entries, in order."""
        return sorted(self._entries())

    def load(self, name: str) -> T:
        """Import the entry of that name. An unknown or broken one raises `InputError`."""
        if name in self.shipped:
            if name not in self._loaded:
                self._loaded[name] = self.shipped[name].load()
            return self._loaded[name]
        entry = self._entries().get(name)
        if entry is None:
            raise setting_error(unknown(self._kind, name, self._entries()))
        try:
            found = entry.load()
            if self._instance_of and not isinstance(found, self._instance_of):
                raise TypeError(f"it must be a {self._instance_of.__name__}, not {found!r}")
        except Exception as error:  # importing a plug-in runs its code, which may raise anything
            cause = f"the {self._kind} '{name}' ({entry.value}) does not load"
            raise setting_error(f"{cause}: {type(error).__name__}: {error}") from error
        return cast(T, found)

    def _entries(self) -> dict[str, EntryPoint]:
        return _installed(self._group, tuple(sys.path)) | self.shipped


@cache
def _installed(group: str, search_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    """Scanning the packages is slow, so it is repeated only when the search path has changed."""
    return {entry.name: entry for entry in entry_points(group=group)}
