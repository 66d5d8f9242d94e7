"""What the sensors of a fleet share: all that follows from their settings alone."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from bm_sensors.core.settings import validate
from bm_sensors.pipeline.settings import SensorSettings

OWN_KEYS = frozenset(("parent", "frame", "topic"))  # which say where a sensor is, and not what

T = TypeVar("T")


class Design:
    """The sensors whose settings are equal but for their `OWN_KEYS`, in every run of a scenario."""

    def __init__(self) -> None:
        self.kept: dict[Hashable, Any] = {}

    def once(self, label: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, which is called only for the first sensor that asks with this label.

        The result must follow from the settings alone, without the `OWN_KEYS`.
        """
        if label not in self.kept:
            self.kept[label] = make()
        value: T = self.kept[label]
        return value


def design_key(settings: SensorSettings) -> Hashable:
    """Return what is equal for the sensors of one design."""
    written = settings.model_dump(exclude=set(OWN_KEYS), exclude_unset=True, warnings=False)
    return type(settings), repr(written)


class FleetValidation:
    """Validates the keys of each design once, by `check`, and then only each sensor's own."""

    def __init__(self, check: Callable[[dict[str, Any]], SensorSettings]) -> None:
        self._check = check
        self._firsts: dict[str, SensorSettings] = {}

    def sensor(self, keys: dict[str, Any]) -> SensorSettings:
        """Return what `check` would."""
        own = {key: keys[key] for key in OWN_KEYS if keys.get(key) is not None}
        design = repr({**keys, **dict.fromkeys(own, ...)})
        first = self._firsts.get(design)
        if first is None:
            settings = self._check(keys)
            # Another package's type may have rules of its own for those keys.
            if type(settings).__module__.startswith("bm_sensors."):
                self._firsts[design] = settings
            return settings
        validate(SensorSettings, {"type": first.type, "rate": first.rate, **own})
        return first.model_copy(update=own)
