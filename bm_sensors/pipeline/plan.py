"""What follows from a sensor's settings and its model's declarations, for any run."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from bm_sensors.core.time import nanoseconds
from bm_sensors.pipeline.channel_errors import ChannelErrors
from bm_sensors.pipeline.sensor import Sensor
from bm_sensors.pipeline.settings import ESSENTIAL, STAGES, LatencySettings
from bm_sensors.pipeline.stages import bypassed_stages, meaningless_stages


class StagePlan:
    """Which stages run, why the others do not, and each channel's errors. Making one checks them.

    `is_ideal` says whether the stages leave the true values as they are.
    """

    def __init__(self, sensor: Sensor[Any]) -> None:
        settings = sensor.settings
        self._declared = _declarations(sensor)
        self.meaningless = meaningless_stages(sensor)
        self.bypassed = bypassed_stages(sensor)
        self.active = active = tuple(stage for stage in STAGES if stage not in self.bypassed)
        self.channel_errors = [ChannelErrors(c, settings, active) for c in sensor.channels]
        self.latency = settings.latency if "latency" in active else LatencySettings()
        self.revision = "nominal"
        self.time_offset = 0
        if "calibration" in active:
            self.revision = settings.calibration.revision
            self.time_offset = nanoseconds(settings.calibration.time_offset)
        imperfect = set(active) - set(ESSENTIAL)
        if not settings.saturation:
            # The reach of a range sensor is part of what it is, not an error.
            imperfect.discard("saturation")
        self.is_ideal = not (imperfect or sensor.datasheet.randomness)
        self.reports: dict[Hashable, Any] = {}  # what `capability` has made of it

    @staticmethod
    def of(sensor: Sensor[Any]) -> StagePlan:
        """Return a sensor's plan. Sensors of one design share it, if their models declare alike."""
        latest = sensor.context.design.kept.get(StagePlan)
        if not isinstance(latest, StagePlan) or latest._declared != _declarations(sensor):
            latest = sensor.context.design.kept[StagePlan] = StagePlan(sensor)
        return latest


def _declarations(sensor: Sensor[Any]) -> object:
    return type(sensor), tuple(sensor.channels), sensor.datasheet
