"""Named implementations: those shipped here, and those that other packages declare."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar, cast

from bm_sensors.core.errors import setting_error, unknown

T = TypeVar("T")


class Registry(Generic[T]):
    """Shipped entries are `module:name` text, as a colcon install has no entry points."""

    def __init__(self, kind: str, group: str, shipped: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = group
        self.shipped = {name: EntryPoint(name, value, group) for name, value in shipped.items()}

    @cached_property
    def _entries(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group=self._group)} | self.shipped

    def names(self) -> list[str]:
        return sorted(self._entries)

    def load(self, name: str) -> T:
        entry = self.shipped.get(name) or self._entries.get(name)
        if entry is None:
            raise setting_error(unknown(self._kind, name, self._entries))
        try:
            return cast(T, entry.load())
        except (ImportError, AttributeError) as error:
            cause = f"the {self._kind} '{name}' ({entry.value}) does not load: {error}"
            raise setting_error(cause) from error
