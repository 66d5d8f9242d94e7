"""The errors that every channel can have: calibration, noise, quantization and saturation."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.random import RandomKey
from bm_sensors.pipeline.noise import Noise, per_axis
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.pipeline.settings import NoiseSettings, SensorSettings, Stage

_NO_NOISE = NoiseSettings()


class ChannelErrors:
    """Applies the calibration, noise, quantization and saturation stages to one channel.

    `active` names the stages that run. The settings of the others are still checked. `variance`
    is what the device would state for each axis, and `limits` is what values are clipped to.
    """

    def __init__(
        self,
        channel: Channel,
        settings: SensorSettings,
        active: Collection[Stage],
        key: RandomKey,
    ) -> None:
        self.channel = channel
        self._active = active
        name = channel.name
        self._scale = self._per_axis(settings.calibration.scale, "calibration", "scale")
        self._bias = self._per_axis(settings.calibration.bias, "calibration", "bias")
        if self._scale is not None and not self._scale.all():
            cause = "a scale is a factor, so 0 erases the signal; 1 leaves it unchanged"
            raise setting_error(cause, "calibration", "scale", name)
        with under("noise", name):
            noise = settings.noise.get(name, _NO_NOISE)
            self._noise = Noise(noise, channel, 1 / settings.rate, key.child("noise", name))
        self._step = self._quantization_step(settings)
        self.limits = self._saturation_limits(settings)

        self.variance: Floats = np.zeros(channel.axes)
        if "noise" in active:
            self.variance = self.variance + self._noise.variance
        if "quantization" in active and self._step is not None:
            self.variance = self.variance + self._step.astype(float) ** 2 / 12
        self.variance.flags.writeable = False

    def apply(self, values: Floats, first: int) -> tuple[Floats, Bools | None]:
        """Return the rows after the stages, and which of them saturated.

        `first` is the number of the first row's capture. `values` is left unchanged.
        """
        if "calibration" in self._active:
            if self._scale is not None:
                values = values * self._scale
            if self._bias is not None:
                values = values + self._bias
        if "noise" in self._active:
            values = self._noise.add(values, first)
        if "quantization" in self._active and self._step is not None:
            values = np.rint(values / self._step) * self._step
        if self.limits is None:
            return values, None
        if self.channel.reach:
            # A device cannot tell a target beyond its reach from none, so that sets no flag.
            values = within_reach(values, self.limits)
            return values, (values == -np.inf).any(1)
        low, high = self.limits
        saturated = np.logical_or.reduce((values < low) | (values > high), 1)
        return np.minimum(np.maximum(values, low), high), saturated

    def bias(self, count: int) -> Floats:
        """Return the true fixed and wandering bias in the `count` rows that were last applied."""
        total = np.zeros((count, self.channel.axes))
        if "calibration" in self._active and self._bias is not None:
            total += self._bias
        if "noise" in self._active:
            total += self._noise.bias
        return total

    def _per_axis(self, by_channel: dict[str, list[float]], *key: str) -> Floats | None:
        channel = self.channel
        if channel.name not in by_channel:
            return None
        return per_axis(by_channel[channel.name], channel, *key, channel.name).astype(channel.dtype)

    def _quantization_step(self, settings: SensorSettings) -> Floats | None:
        channel = self.channel
        step = self._per_axis(settings.quantization, "quantization")
        if channel.step is not None:
            if step is not None:
                cause = "the sensor's own keys already set this step"
                raise setting_error(cause, "quantization", channel.name)
            return np.full(channel.axes, channel.step)
        if step is not None and (step < 1e-15).any():
            raise setting_error("a step must be above 0", "quantization", channel.name)
        return step

    def _saturation_limits(self, settings: SensorSettings) -> tuple[float, float] | None:
        limits, name = self.channel.reach, self.channel.name
        if name in settings.saturation:
            if limits:
                raise setting_error("min_range and max_range set these limits", "saturation", name)
            low, high = settings.saturation[name]
            limits = (low, high)
        return limits if "saturation" in self._active else None


def within_reach(ranges: Floats, reach: tuple[float, float]) -> Floats:
    """Return the ranges with -inf for too near and +inf for too far, as in REP 117."""
    limited = ranges.copy()
    limited[ranges < reach[0]] = -np.inf
    limited[ranges > reach[1]] = np.inf
    return limited
