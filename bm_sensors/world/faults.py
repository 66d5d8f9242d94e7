"""Faults of sensors and sudden changes of weather, scripted or injected while running."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, model_validator

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.settings import Number, PerAxis, Seconds, Settings, validate
from bm_sensors.core.time import nanoseconds
from bm_sensors.truth.commands import InjectFault
from bm_sensors.truth.records import FOREVER, QUANTITIES, Fault
from bm_sensors.world.environment.timeline import EnvironmentSettings

_MAX_DELAY = 600.0


class FaultSettings(Settings):
    """A fault of a sensor, a change of weather, or both."""

    t: Seconds
    """Time, s."""
    sensor: str | None = None
    """Its name."""
    mode: Literal["stuck", "biased", "noisy", "delayed", "dead", "none"] | None = None
    """`none` ends the sensor's faults."""
    channel: str | None = None
    """For `biased` and `noisy`, where the sensor has several."""
    amount: PerAxis | None = None
    """The bias or standard deviation in the channel's unit, or the delay in s."""
    duration: Annotated[Seconds, Field(gt=0)] | None = None
    """s. By default it lasts until another entry replaces it."""
    environment: dict[str, Number] = Field(default={})
    """New values for keys of the scenario's `environment`."""

    @model_validator(mode="after")
    def _consistent(self) -> FaultSettings:
        if (self.sensor is None) != (self.mode is None) or not (self.sensor or self.environment):
            raise ValueError("give a sensor with a mode, an environment, or both")
        if bool(self.amount) != (self.mode in ("biased", "noisy", "delayed")):
            raise ValueError("biased, noisy and delayed need an amount, and nothing else takes one")
        if self.channel and self.mode not in ("biased", "noisy"):
            raise ValueError("only biased and noisy take a channel")
        if self.mode == "none" and self.duration and not self.environment:
            raise ValueError("none takes no duration")
        amount = self.amount or [0.0]
        if self.mode == "noisy" and min(amount) < 0:
            raise ValueError("a standard deviation cannot be negative")
        if self.mode == "delayed" and not (len(amount) == 1 and 0 <= amount[0] <= _MAX_DELAY):
            raise ValueError(f"a delay is one value, from 0 to {_MAX_DELAY:g} s")
        return self

    def command(self) -> InjectFault:
        """Return the command that begins this entry at once, whatever its `t`."""
        amount, environment = tuple(self.amount or ()), tuple(self.environment.items())
        return InjectFault(self.sensor, self.mode, self.channel, amount, self.duration, environment)


@dataclass(frozen=True)
class FaultPlan:
    """A scenario's scripted faults, and what an injected one is checked against.

    `channels` gives, by sensor, the number of axes of each channel. `later` does so for the sensors
    that a timeline spawns, which the script may name too.
    """

    channels: Mapping[str, Mapping[str, int]]
    script: Sequence[FaultSettings] = ()
    later: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def resolve(self, entry: InjectFault, start: int) -> list[Fault]:
        """Check an entry, and return a fault for its sensor and one for each quantity."""
        end = FOREVER if entry.duration is None else start + nanoseconds(entry.duration)
        with under("environment"):
            validate(EnvironmentSettings, dict(entry.environment))
        faults = [Fault("", "weather", k, (v,), start, end) for k, v in entry.environment]
        if entry.sensor is None or entry.mode is None:
            return faults
        if entry.sensor not in self.channels:
            raise setting_error(unknown("sensor", entry.sensor, self.channels), "sensor")
        channel, amount = "", entry.amount
        if entry.mode in ("biased", "noisy"):
            axes = self.channels[entry.sensor]
            if not entry.channel and len(axes) != 1:
                raise setting_error("say which channel: " + ", ".join(axes))
            channel = entry.channel or next(iter(axes))
            if channel not in axes:
                raise setting_error(unknown("channel", channel, axes), "channel")
            if len(amount) not in (1, axes[channel]):
                raise setting_error(f"should be one value, or {axes[channel]}", "amount")
        return [*faults, Fault(entry.sensor, entry.mode, channel, amount, start, end)]

    def scripted(self) -> list[Fault]:
        """Return the faults of the script, in the order of their starts."""
        faults = []
        plan = FaultPlan({**self.later, **self.channels})
        for index, entry in enumerate(self.script):
            with under("faults", index):
                faults += plan.resolve(entry.command(), nanoseconds(entry.t))
        return sorted(faults, key=lambda fault: fault.start)


class FaultSchedule:
    """The faults of one run. Each replaces an earlier one of its sensor, mode and channel."""

    def __init__(self, plan: FaultPlan) -> None:
        self._plan = plan
        self._waiting = plan.scripted()
        self.current: tuple[Fault, ...] = ()  # those that touch the step
        self.has_weather = False  # among those

    def inject(self, entry: InjectFault, now: int) -> None:
        """Begin a fault one nanosecond after `now`, as the sample at `now` has been taken."""
        self._waiting += self._plan.resolve(entry, now + 1)
        self._waiting.sort(key=lambda fault: fault.start)

    def follow(self, plan: FaultPlan) -> None:
        """Take the plan for other sensors. The faults of a sensor that is gone end with it."""
        gone = self._plan.channels.keys() - plan.channels.keys()
        self.current = tuple(fault for fault in self.current if fault.sensor not in gone)
        self._plan = plan

    def begin_step(self, start: int, end: int) -> None:
        """Set `current` to the faults that touch this step."""
        if not (self.current or self._waiting):
            return
        current = [f for f in self.current if f.end > start and f.mode != "none"]
        while self._waiting and self._waiting[0].start <= end:
            new = self._waiting.pop(0)
            for index, old in enumerate(current):
                if _replaces(new, old):
                    current[index] = old._replace(end=min(old.end, new.start))
            current.append(new)
        self.current = tuple(current)
        self.has_weather = any(fault.mode == "weather" for fault in current)

    def next_knot(self, after: int) -> int:
        """Return the time of the next sudden change of weather.

        A sample at a knot sees what held before it, so a change comes one nanosecond early.
        """
        times = (t - 1 for f in self.current if f.mode == "weather" for t in (f.start, f.end))
        return min((time for time in times if time > after), default=FOREVER)

    def weather(self, start: int, values: Floats) -> Floats:
        """Overwrite `values` (2, quantities) as they are in the segment from `start`."""
        for fault in self.current:
            if fault.mode == "weather" and fault.start - 1 <= start < fault.end - 1:
                values[:, QUANTITIES.index(fault.channel)] = fault.amount[0]
        return values


def _replaces(new: Fault, old: Fault) -> bool:
    if new.sensor != old.sensor:
        return False
    return new.mode == "none" or (new.mode, new.channel) == (old.mode, old.channel)
