"""An entity's keys for perception: what it shows, emits and keeps time by."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, Strict, model_validator

from bm_sensors.core.curves import Points, unit_curve
from bm_sensors.core.settings import (
    Name,
    NonNegative,
    PoseSettings,
    Positive,
    Proportion,
    Seconds,
    Settings,
    Vector,
    listed,
)

UNSYNCHRONISED = 16  # the stratum that NTP gives a clock with no source


def _rising(changes: list[tuple[float, bool]]) -> list[tuple[float, bool]]:
    for (before, _), (after, _) in pairwise(changes):
        if after <= before:
            raise ValueError(f"times must rise, but {after:g} follows {before:g}")
    return changes


_Changes = list[Annotated[tuple[Seconds, bool], Strict(False)]]
SwitchTimeline = Annotated[
    _Changes,
    AfterValidator(_rising),
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [[0, value]],
        json_schema_input_type=bool | _Changes,
    ),
]
Characteristic = Annotated[Points, unit_curve("angle", "relative value", 180)]


class SignatureSettings(Settings):
    """How easily an entity is sensed in one domain: `base` times every modifier that applies."""

    base: NonNegative
    """With the standard propagator and table, the farthest that it is detected, in km."""
    modifiers: list[dict[str, Any]] = Field(default=[])
    """Each has `when`, `multiply`, and [its rule's keys](signatures.md#modifiers)."""
    rules: Annotated[list[str], BeforeValidator(listed, json_schema_input_type=str | list[str])] = (
        Field(default=[])
    )
    """Files that hold more `modifiers`, for entities to share."""


class TargetSettings(Settings):
    """A point at which line of sight is tested."""

    xyz: Vector = Field(default=[0.0, 0.0, 0.0])
    """m."""
    link: str | None = None
    """The link that it rides on. By default the root."""


Target = Annotated[
    TargetSettings,
    BeforeValidator(
        lambda value: {"xyz": value} if isinstance(value, list) else value,
        json_schema_input_type=TargetSettings | list[float],
    ),
]


class LightEmitterSettings(Settings):
    """A light, brightest along its -z axis."""

    handler: str
    """The entry of `light_handlers` that it belongs to."""
    intensity: NonNegative
    """On its axis: a detector that faces it 1 m away reads this."""
    curve_deg: Characteristic = Field(default=[[0.0, 1.0], [90.0, 0.0]])
    """`[angle from the axis, relative intensity]` points."""
    codings: dict[Name, SwitchTimeline] = Field(default={"default": True}, validate_default=True)
    """Whether each is on: true, false, or changes `[[t, on], ...]`."""
    link: str | None = None
    """The link that it rides on. By default the root."""
    pose: PoseSettings = PoseSettings()
    """On that link."""


class SyncSettings(Settings):
    """Sets a clock by each packet that one of its radios delivers from a lower stratum."""

    radio: str
    """A radio sensor that this clock stamps."""
    compensate_delay: bool = True
    """Allow for the flight time, as a two-way exchange does. Otherwise the clock lags by it."""
    timeout: Positive = 60.0
    """After this long without a packet, the clock returns to its own `stratum`, s."""


class ClockSettings(Settings):
    """An imperfect clock, which stamps the sensors of its entity and of those attached to it."""

    offset: float = Field(default=0.0, ge=-2e9, le=2e9)
    """How far it is ahead at the start, s."""
    drift_ppm: float = Field(default=0.0, gt=-1e6, le=1e6)
    """How much too fast it runs."""
    random_walk: float = Field(default=0.0, ge=0, le=1)
    """Of its offset, which is white frequency noise, s/√s."""
    drift_walk_ppm: float = Field(default=0.0, ge=0, le=1e4)
    """Random walk of its drift, per √s."""
    tick_hz: float = Field(default=32_768.0, ge=100, le=1e12)
    """A missed or doubled tick costs or gains one period of this."""
    missed_ticks: Proportion = 0.0
    """The probability that a tick is not counted."""
    doubled_ticks: Proportion = 0.0
    """The probability that a tick is counted twice."""
    stratum: int = Field(default=UNSYNCHRONISED, ge=0, le=UNSYNCHRONISED)
    """Its distance from a reference clock. 16 is unsynchronised."""
    sync: SyncSettings | None = None
    """Where it gets the time."""

    @model_validator(mode="after")
    def _possible(self) -> ClockSettings:
        if self.missed_ticks + self.doubled_ticks > 1:
            raise ValueError("missed_ticks and doubled_ticks add up to more than 1")
        if self.given("tick_hz") and not self.given("missed_ticks", "doubled_ticks"):
            raise ValueError("tick_hz matters only with missed_ticks or doubled_ticks")
        if self.sync and self.stratum == 0:
            raise ValueError("no stratum is lower than 0, so this clock could never synchronise")
        return self
