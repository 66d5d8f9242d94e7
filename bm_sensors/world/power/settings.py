"""An entity's battery and loads, the parts that they warm, and its magnets."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bm_sensors.core.curves import Points
from bm_sensors.core.settings import (
    Name,
    NonNegative,
    Number,
    Positive,
    Proportion,
    Settings,
    Vector,
    listed,
)

BATTERY = "battery"  # where a load may be named, this stands for the battery itself

Names = Annotated[list[str], BeforeValidator(listed, json_schema_input_type=str | list[str])]

# The keys that only some kinds of load have a use for.
_ONLY_FOR = {
    "efficiency": ("travel", "joints", "thrust"),
    "regeneration": ("travel", "joints"),
    "motor_constant": ("travel", "joints"),
    "rolling_resistance": ("travel",),
    "joints": ("joints",),
    "rotor_area": ("thrust",),
}


def _discharge_curve(points: list[list[float]]) -> list[list[float]]:
    for (before, _), (after, _) in pairwise(points):
        if after <= before:
            raise ValueError(f"charges must rise, but {after:g} follows {before:g}")
    for charge, voltage in points:
        if not 0 <= charge <= 1:
            raise ValueError(f"the charge {charge:g} is outside 0 to 1")
        if voltage < 1e-3:
            raise ValueError(f"a voltage must be at least 0.001, not {voltage:g}")
    return points


class LoadSettings(Settings):
    """Something that a battery feeds: a steady power, plus that of the motion it follows."""

    power: Number = 0.0
    """W. A negative one is a charger."""
    state: str | None = None
    """One of the entity's `states`. While that is off, the load draws nothing."""
    follows: Literal["travel", "joints", "thrust"] | None = None
    """The motors of a drive or any scripted motion, or the joints or thrust of `dynamics` and
    `multirotor`."""
    efficiency: float = Field(default=0.7, ge=0.001, le=1)
    """Mechanical power over electrical, before `motor_constant` is counted."""
    regeneration: Proportion = 0.0
    """The share of braking power that returns to the battery."""
    motor_constant: Positive | None = None
    """Windings lose (effort / this)² watts, even at a standstill. After the gears, in N/√W, or
    N·m/√W for a turning joint."""
    rolling_resistance: Proportion | None = None
    """As a share of the weight. By default that of the drive's `slip`, or 0.03."""
    joints: Annotated[Names, Field(min_length=1)] | None = None
    """By default all."""
    rotor_area: Positive | None = None
    """Swept by all rotors together, m². `thrust` needs it."""

    @model_validator(mode="after")
    def _suits_its_kind(self) -> LoadSettings:
        for key in self.given(*_ONLY_FOR):
            if self.follows not in _ONLY_FOR[key]:
                raise ValueError(f"{key} needs follows: " + " or ".join(_ONLY_FOR[key]))
        if self.follows == "thrust" and self.rotor_area is None:
            raise ValueError("a load that follows thrust needs rotor_area")
        if not self.given("power", "follows"):
            raise ValueError("give power, follows or both")
        return self


class BatterySettings(Settings):
    """A voltage that depends on the charge, behind a resistance."""

    capacity_ah: Positive
    """When full."""
    voltage: Annotated[
        Points,
        AfterValidator(_discharge_curve),
        BeforeValidator(
            lambda value: value if isinstance(value, list) else [[0, value]],
            json_schema_input_type=float | list[list[float]],
        ),
    ]
    """Without a load, V: a value, or a curve `[[charge, voltage], ...]` in rising charge."""
    resistance: NonNegative = 0.0
    """Internal, Ω."""
    charge: Proportion = 1.0
    """At the start, from 0 for empty to 1 for full."""
    loads: dict[Name, LoadSettings] = Field(default={})
    """By name."""

    @model_validator(mode="after")
    def _distinct(self) -> BatterySettings:
        if BATTERY in self.loads:
            raise ValueError(f"a load cannot be called '{BATTERY}'")
        return self


class ComponentSettings(Settings):
    """A part with one temperature, which the air cools."""

    time_constant: Positive
    """Its heat capacity times `thermal_resistance`, s."""
    thermal_resistance: NonNegative | None = None
    """To the air, K/W. Any heat needs it."""
    heat: NonNegative = 0.0
    """Steady, W."""
    heated_by: Names = Field(default=[])
    """The loads whose losses it takes up. `battery` is the loss in the battery's resistance."""
    temperature_c: Annotated[float, Field(ge=-273.15, le=1e4)] | None = None
    """At the start. By default the air's."""

    @model_validator(mode="after")
    def _heat_has_a_way_out(self) -> ComponentSettings:
        if bool(self.given("heat", "heated_by")) != (self.thermal_resistance is not None):
            raise ValueError("give thermal_resistance together with heat or heated_by")
        if len(set(self.heated_by)) < len(self.heated_by):
            raise ValueError("heated_by names a load twice")
        return self


class MagnetSettings(Settings):
    """A magnetic dipole: a magnet, magnetised steel, or a loop of current."""

    moment: Vector
    """Along the link's axes, A·m². With a `load`, for each ampere."""
    link: str | None = None
    """By default the entity's root."""
    xyz: Vector = Field(default=[0.0, 0.0, 0.0])
    """On that link, m."""
    radius: float = Field(default=0.01, ge=1e-6, le=1e7)
    """Within this the field is uniform, as in a magnetised sphere, m."""
    load: str | None = None
    """The load whose current makes it, or `battery` for all of them."""
