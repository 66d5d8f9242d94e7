"""Propagators turn a target's absolute signature into the apparent one at an observer.

Other packages add a `Propagator` to the entry-point group `bm_sensors.propagators`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.registry import Registry
from bm_sensors.core.settings import NonNegative, Positive, Settings


class PropagatorSettings(Settings):
    """One domain. Whatever its propagator, a blocked line of sight gives a signature of 0."""

    propagator: str = "standard"
    """`standard`, `weather`, or a plug-in's name."""
    line_of_sight: bool = False
    """Terrain and objects both block."""
    terrain_blocks: bool | None = None
    """For terrain alone, in place of `line_of_sight`."""
    objects_block: bool | None = None
    """For objects alone, in place of `line_of_sight`."""


S = TypeVar("S", bound=PropagatorSettings)


class Propagator(ABC, Generic[S]):
    """The base class of propagators. A subclass sets `settings_type` and defines `apparent`.

    All runs of a scenario share one instance, so it must not remember anything between calls.
    """

    settings_type: type[S]
    environment: tuple[str, ...] = ()  # the quantities that `transmission` reads

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def apparent(self, absolute: Floats, distance: Floats) -> Floats:
        """Return each target's signature at the observer, in clear air.

        `distance` is in metres, and at least 1 mm.
        """

    def transmission(self, distance: Floats, environment: Mapping[str, float]) -> Floats:
        """Return the share that the weather lets through, in the sensor's environment stage."""
        return np.ones(len(distance))


class InverseRange(Propagator[S]):
    """A signature that falls in proportion to distance, and has its absolute value at 1 km."""

    def apparent(self, absolute: Floats, distance: Floats) -> Floats:
        """Return absolute · 1000 m / distance."""
        return absolute * 1000 / distance


class Standard(InverseRange[PropagatorSettings]):
    """The `standard` propagator, which ignores the weather."""

    settings_type = PropagatorSettings


class WeatherPropagatorSettings(PropagatorSettings):
    """`propagator: weather` is the standard one times exp(−α·distance), with α from these."""

    rain_db_km: NonNegative = 1.076
    """The loss at 1 mm/h. The default, with the exponent's, is Carbonneau's fit for light."""
    rain_exponent: Positive = 0.67
    """The loss grows with this power of the rain rate."""
    fog_factor: NonNegative = 1.0
    """Times Koschmieder's extinction for visible light, 3.912 / `visibility`."""


class Weather(InverseRange[WeatherPropagatorSettings]):
    """The `weather` propagator, which adds extinction by rain and fog."""

    settings_type = WeatherPropagatorSettings
    environment = ("rain_mm_h", "visibility")

    def transmission(self, distance: Floats, environment: Mapping[str, float]) -> Floats:
        """Return exp(−α·distance), where α is the extinction by rain and fog, per metre."""
        settings = self.settings
        rain_db_km = settings.rain_db_km * environment["rain_mm_h"] ** settings.rain_exponent
        fog = settings.fog_factor * 3.912 / environment["visibility"]
        share: Floats = np.exp(-(rain_db_km * math.log(10) / 10_000 + fog) * distance)
        return share


PROPAGATORS: Registry[type[Propagator[Any]]] = Registry(
    "propagator",
    "bm_sensors.propagators",
    {"standard": f"{__name__}:Standard", "weather": f"{__name__}:Weather"},
)
