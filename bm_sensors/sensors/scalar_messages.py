"""The messages of the magnetometer, and of the electrical and atmospheric sensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sensor import Sensor
from bm_sensors.sensors.atmospheric import GasSensor
from bm_sensors.sensors.electrical import BatteryMonitor, PowerMonitor
from bm_sensors.sensors.encoders import MessageBuilder
from bm_sensors.sensors.magnetometer import Magnetometer

_LARGEST_FLOAT32 = 3.4e38


class MagnetometerEncoder(MessageBuilder[Magnetometer]):
    message_type = "sensor_msgs/msg/MagneticField"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        field = self.codec.vector(*measurement.values["field"].tolist())
        covariance = np.diag(measurement.variance["field"]).ravel()
        return self.codec.types[self.message_type](header, field, covariance)


class _ValueEncoder(MessageBuilder[Sensor[Any]]):
    def encode(self, header: Message, measurement: Measurement) -> Message:
        name = self.sensor.channels[0].name
        value, variance = measurement.values[name], measurement.variance[name][0]
        return self.codec.types[self.message_type](header, value, variance)


class TemperatureEncoder(_ValueEncoder):
    message_type = "sensor_msgs/msg/Temperature"


class PressureEncoder(_ValueEncoder):
    message_type = "sensor_msgs/msg/FluidPressure"


class HumidityEncoder(_ValueEncoder):
    message_type = "sensor_msgs/msg/RelativeHumidity"


class GasEncoder(MessageBuilder[GasSensor]):
    message_type = "bm_sensors/msg/GasConcentration"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        value, variance = measurement.values["concentration"], measurement.variance["concentration"]
        message = self.codec.types[self.message_type]
        return message(header, self.sensor.settings.gas, value, variance[0])


class PowerEncoder(MessageBuilder[PowerMonitor]):
    message_type = "bm_sensors/msg/Electrical"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        names = [channel.name for channel in self.sensor.channels]
        variance = np.concatenate([measurement.variance[name] for name in names])
        values = (measurement.values[name] for name in names)
        return self.codec.types[self.message_type](header, *values, variance)


class BatteryEncoder(MessageBuilder[BatteryMonitor]):
    """Status and health follow the measured values, so that they give no truth away."""

    message_type = "sensor_msgs/msg/BatteryState"

    def encode(self, header: Message, measurement: Measurement) -> Message:
        message, capacity = self.codec.types[self.message_type], self.sensor.battery.capacity_ah
        values = [measurement.values[name] for name in ("voltage", "current", "charge")]
        voltage, drawn, charge = np.clip(values, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).tolist()
        charge = min(max(charge, 0.0), 1.0)  # which keeps a NaN
        health = "UNKNOWN" if math.isnan(charge) else "GOOD" if charge else "DEAD"
        if math.isnan(drawn):
            status = "UNKNOWN"
        elif drawn:
            status = "DISCHARGING" if drawn > 0 else "CHARGING"
        else:
            status = "FULL" if charge == 1 else "NOT_CHARGING"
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
            power_supply_status=getattr(message, f"POWER_SUPPLY_STATUS_{status}"),
            power_supply_health=getattr(message, f"POWER_SUPPLY_HEALTH_{health}"),
            present=True,
            location=self.sensor.entity.name,
        )
