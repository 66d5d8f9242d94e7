"""Rules that say when a signature's modifier applies.

Other packages add a `Rule` to the entry-point group `bm_sensors.signature_rules`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import model_validator

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.registry import Registry
from bm_sensors.core.settings import NonNegative, Positive, Settings


class RuleSettings(Settings):
    """One modifier."""

    when: str
    """The rule's name."""
    multiply: NonNegative
    """The factor on the signature while the rule applies."""


@dataclass(frozen=True, eq=False)
class Subjects:
    """The entities that share one modifier, at one time, with a row each."""

    position: Floats  # in the world, m
    velocity: Floats
    speed: Floats
    states: dict[str, Bools]  # those that the rule lists in `states`


S = TypeVar("S", bound=RuleSettings)


class Rule(ABC, Generic[S]):
    """The base class of rules. A subclass sets `settings_type` and defines `applies`.

    All runs of a scenario share its instances, so it must not remember anything between calls.
    """

    settings_type: type[S]
    states: tuple[str, ...] = ()  # the named states that it reads

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def applies(self, subjects: Subjects) -> Bools:
        """Return for each subject whether the modifier applies."""

    def check(self, declared: list[str]) -> None:
        """Raise a setting error if it reads a state that an entity listing it does not declare."""
        for state in self.states:
            if state not in declared:
                raise setting_error(unknown("state", state, declared))


class MotionRuleSettings(RuleSettings):
    """The keys of `when: moving` and `when: stationary`."""

    threshold: NonNegative = 0.001
    """The speed above which an entity is moving, m/s."""


class Moving(Rule[MotionRuleSettings]):
    """Applies while an entity is faster than a threshold."""

    settings_type = MotionRuleSettings

    def applies(self, subjects: Subjects) -> Bools:
        return subjects.speed > self.settings.threshold


class Stationary(Moving):
    """Applies whenever `Moving` does not."""

    def applies(self, subjects: Subjects) -> Bools:
        return ~super().applies(subjects)


class SpeedRuleSettings(RuleSettings):
    """The keys of `when: speed`."""

    min: NonNegative = 0.0
    """The band includes this speed, m/s."""
    max: Positive | None = None
    """It ends just below this one, m/s."""

    @model_validator(mode="after")
    def _ordered(self) -> SpeedRuleSettings:
        if self.max is not None and self.max <= self.min:
            raise ValueError("max must be above min")
        return self


class SpeedBand(Rule[SpeedRuleSettings]):
    """Applies while an entity's speed lies in a band."""

    settings_type = SpeedRuleSettings

    def applies(self, subjects: Subjects) -> Bools:
        # Rounded, so that a steady speed on a band's edge does not flicker with the last digit.
        speed = np.round(subjects.speed, 6)
        return (self.settings.min <= speed) & (speed < (self.settings.max or np.inf))


class StateRuleSettings(RuleSettings):
    """The keys of `when: state`."""

    name: str
    """One of the entity's `states`."""


class NamedState(Rule[StateRuleSettings]):
    """Applies while one of an entity's named states is on."""

    settings_type = StateRuleSettings

    def __init__(self, settings: StateRuleSettings) -> None:
        super().__init__(settings)
        self.states = (settings.name,)

    def applies(self, subjects: Subjects) -> Bools:
        return subjects.states[self.settings.name]


RULES: Registry[type[Rule[Any]]] = Registry(
    "signature rule",
    "bm_sensors.signature_rules",
    {
        "moving": f"{__name__}:Moving",
        "stationary": f"{__name__}:Stationary",
        "speed": f"{__name__}:SpeedBand",
        "state": f"{__name__}:NamedState",
    },
)
