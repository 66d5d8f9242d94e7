"""Monitors of a battery and its loads. Current and power are positive when drawn from it.

Each channel has errors of its own, so a measured power is not the product of the other two.
"""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from bm_sensors.core.errors import setting_error, under
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.model import Entity
from bm_sensors.world.power.meter import current_column
from bm_sensors.world.power.settings import BATTERY

S = TypeVar("S", bound=SensorSettings)

_VOLTAGE, _CURRENT = Channel("voltage", "V"), Channel("current", "A")


def powered_entity(context: SensorContext) -> Entity:
    """The nearest that has a battery, of the entities that carry a sensor."""
    for link in context.link.ancestry():
        if (entity := context.model.entities[link.entity]).settings.battery:
            return entity
    raise setting_error(f"neither '{context.entity.name}' nor what carries it has a battery")


class ScalarSensor(Sensor[S]):
    """Each of its channels is one number."""

    def outputs(self) -> tuple[Output, ...]:
        return tuple(Output(c.name, c.unit, c.dtype, ()) for c in self.channels)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        return {channel.name: signals[channel.name][:, 0] for channel in self.channels}


class _Monitor(ScalarSensor[S]):
    has_pose = False
    truth_dependencies = ("electrical state",)
    envelope = (
        "mean currents, without the ripple of switching or the inrush at power-on",
        "a battery without memory, ageing or dependence on temperature",
    )

    def __init__(self, settings: S, context: SensorContext, load: str = BATTERY) -> None:
        super().__init__(settings, context)
        with under("parent"):
            self.entity = entity = powered_entity(context)
        with under("load"):
            self._current = current_column(context.model, entity, load)
        self._voltage = context.model.gauges[f"{entity.name}/voltage"]
        self._charge = context.model.gauges[f"{entity.name}/charge"]
        assert entity.settings.battery is not None
        self.battery = entity.settings.battery
        needs = {"travel": ("gravity",), "thrust": ("gravity", "pressure", "temperature_c")}
        loads = self.battery.loads.values()
        read = {name for each in loads for name in needs.get(each.follows or "", ())}
        self.environment_dependencies = tuple(sorted(read))

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        times = captures.instants()
        voltage, current = truth.gauge(self._voltage, times), truth.gauge(self._current, times)
        third = self.channels[2].name
        last = voltage * current if third == "power" else truth.gauge(self._charge, times)
        means = captures.mean(np.column_stack((voltage, current, last)))
        return {"voltage": means[:, :1], "current": means[:, 1:2], third: means[:, 2:]}


class PowerSettings(SensorSettings):
    """Channels: `voltage` (V), `current` (A) and `power` (W)."""

    load: str = BATTERY
    """The load that it measures. By default all, at the battery."""


class PowerMonitor(_Monitor[PowerSettings]):
    settings_type = PowerSettings
    channels = (_VOLTAGE, _CURRENT, Channel("power", "W"))

    def __init__(self, settings: PowerSettings, context: SensorContext) -> None:
        super().__init__(settings, context, settings.load)


class BatteryMonitorSettings(SensorSettings):
    """Channels: `voltage` (V), `current` (A) and `charge` (0 to 1)."""


class BatteryMonitor(_Monitor[BatteryMonitorSettings]):
    settings_type = BatteryMonitorSettings
    channels = (_VOLTAGE, _CURRENT, Channel("charge", "1"))
