"""Monitors of a battery and its loads. Current and power are positive when drawn from it.

Each channel has errors of its own, so a measured power is not the product of the other two.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bm_sensors.core.errors import setting_error, under
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, ScalarSensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.model import Entity
from bm_sensors.world.power.meter import current_column
from bm_sensors.world.power.settings import BATTERY

S = TypeVar("S", bound=SensorSettings)

_LARGEST_FLOAT32 = 3.4e38
_VOLTAGE = Channel("voltage", "V")
_CURRENT = Channel("current", "A")


def powered_entity(context: SensorContext) -> Entity:
    """Return the nearest entity with a battery, among those that carry a sensor."""
    for link in context.link.ancestry():
        entity = context.model.entities[link.entity]
        if entity.settings.battery:
            return entity
    raise setting_error(f"neither '{context.entity.name}' nor what carries it has a battery")


class _Monitor(ScalarSensor[S]):
    """A sensor of a battery's voltage, a current, and a third quantity."""

    datasheet = Datasheet(
        has_pose=False,
        truth_dependencies=("electrical state",),
        envelope=(
            "mean currents, without the ripple of switching or the inrush at power-on",
            "a battery without memory, ageing or dependence on temperature",
        ),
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
        self.datasheet = replace(self.datasheet, environment_dependencies=tuple(sorted(read)))

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the voltage (V), the current drawn (A), and the power (W) or the charge."""
        times = captures.instants()
        voltage = truth.gauge(self._voltage, times)
        current = truth.gauge(self._current, times)
        name = self.channels[2].name
        third = voltage * current if name == "power" else truth.gauge(self._charge, times)
        means = captures.mean(np.column_stack((voltage, current, third)))
        return {"voltage": means[:, :1], "current": means[:, 1:2], name: means[:, 2:]}


class PowerSettings(SensorSettings):
    """Channels: `voltage` (V), `current` (A) and `power` (W)."""

    load: str = BATTERY
    """The load that it measures. By default all, at the battery."""


class PowerMonitor(_Monitor[PowerSettings]):
    """A monitor of the voltage, current and power of one load, or of all."""

    channels = (_VOLTAGE, _CURRENT, Channel("power", "W"))

    def __init__(self, settings: PowerSettings, context: SensorContext) -> None:
        super().__init__(settings, context, settings.load)


class BatteryMonitorSettings(SensorSettings):
    """Channels: `voltage` (V), `current` (A) and `charge` (0 to 1)."""


class BatteryMonitor(_Monitor[BatteryMonitorSettings]):
    """A monitor of a battery's voltage, current and state of charge."""

    channels = (_VOLTAGE, _CURRENT, Channel("charge", "1"))


class PowerMessages(MessageBuilder[PowerMonitor]):
    """Builds a `bm_sensors/Electrical`."""

    message_type = "bm_sensors/msg/Electrical"

    def build(self, header: Message, measurement: Measurement) -> Message:
        names = [channel.name for channel in self.sensor.channels]
        variance = np.concatenate([measurement.variance[name] for name in names])
        values = (measurement.values[name] for name in names)
        return self.codec.types[self.message_type](header, *values, variance)


class BatteryMessages(MessageBuilder[BatteryMonitor]):
    """Builds a `sensor_msgs/BatteryState`.

    Status and health follow the measured values, so that they give no truth away.
    """

    message_type = "sensor_msgs/msg/BatteryState"

    def build(self, header: Message, measurement: Measurement) -> Message:
        message = self.codec.types[self.message_type]
        capacity = self.sensor.battery.capacity_ah
        values = [measurement.values[name] for name in ("voltage", "current", "charge")]
        voltage, drawn, charge = np.clip(values, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).tolist()
        charge = min(max(charge, 0.0), 1.0)  # which keeps a NaN
        return self.codec.blank(
            self.message_type,
            header=header,
            voltage=voltage,
            temperature=math.nan,
            current=0.0 - drawn,  # the message counts a discharge as negative
            charge=charge * capacity,
            capacity=capacity,
            design_capacity=capacity,
            percentage=charge,
            power_supply_status=getattr(message, f"POWER_SUPPLY_STATUS_{_status(drawn, charge)}"),
            power_supply_health=getattr(message, f"POWER_SUPPLY_HEALTH_{_health(charge)}"),
            present=True,
            location=self.sensor.entity.name,
        )


def _status(drawn: float, charge: float) -> str:
    if math.isnan(drawn):
        return "UNKNOWN"
    if drawn > 0:
        return "DISCHARGING"
    if drawn < 0:
        return "CHARGING"
    return "FULL" if charge == 1 else "NOT_CHARGING"


def _health(charge: float) -> str:
    if math.isnan(charge):
        return "UNKNOWN"
    return "GOOD" if charge else "DEAD"


POWER_MONITOR = SensorType(PowerSettings, PowerMonitor, PowerMessages)
BATTERY_MONITOR = SensorType(BatteryMonitorSettings, BatteryMonitor, BatteryMessages)
