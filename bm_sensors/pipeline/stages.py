"""Decides which of a sensor's stages are active, and why the others are bypassed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bm_sensors.core.errors import Problems, RunError, setting_error, unknown
from bm_sensors.pipeline.dropout import loses_any
from bm_sensors.pipeline.sensor import Channel, Sensor, Signals
from bm_sensors.pipeline.settings import ESSENTIAL, STAGES, NoiseSettings, SensorSettings, Stage


def check_model(sensor: Sensor[Any]) -> None:
    """Refuse a model whose constructor did not leave it ready to run."""
    name = type(sensor).__name__
    if not hasattr(sensor, "context"):
        cause = f"{name}.__init__ must call super().__init__(settings, context)"
        raise setting_error(cause, "type")
    model = f"the model of '{sensor.settings.type}', {name},"
    channels = getattr(sensor, "channels", None)
    if not channels:
        raise setting_error(f"{model} sets no channels", "type")
    if not isinstance(channels, Sequence) or not all(isinstance(c, Channel) for c in channels):
        cause = f"{model} must give its channels as a tuple, such as (Channel(...),)"
        raise setting_error(cause, "type")


def meaningless_stages(sensor: Sensor[Any]) -> dict[Stage, str]:
    """Return the stages that cannot act on this sensor, each with the reason."""
    reasons: dict[Stage, str] = {}
    if type(sensor).apply_environment is Sensor.apply_environment:
        reasons["environment"] = "no weather model applies"
    reasons.update(sensor.datasheet.meaningless)
    return reasons


def bypassed_stages(sensor: Sensor[Any]) -> dict[Stage, str]:
    """Return the reason for each stage that does not run. Refuse settings that could not act."""
    settings: SensorSettings = sensor.settings
    _check_channels(sensor, settings)
    configured = _configured(sensor, settings)
    meaningless = meaningless_stages(sensor)
    reasons: dict[Stage, str] = {}
    for stage in STAGES:
        if stage in meaningless:
            reasons[stage] = f"meaningless for {settings.type}: {meaningless[stage]}"
            if configured[stage]:
                raise setting_error(reasons[stage], stage)
        elif stage in settings.bypass:
            reasons[stage] = "listed under bypass"
        elif not configured[stage]:
            reasons[stage] = "given no parameters"
            if settings.given(stage):
                reasons[stage] += " but zeros"
    return reasons


def check_signals(sensor: Sensor[Any], signals: Signals, count: int) -> None:
    """Refuse a result of `sense` that lacks a channel, or whose shape NumPy would broadcast."""
    for channel in sensor.channels:
        shape = (count, channel.axes * channel.rays)
        found = signals.get(channel.name) if isinstance(signals, dict) else None
        if isinstance(found, np.ndarray) and found.shape == shape:
            continue
        given = f"shape {found.shape}" if isinstance(found, np.ndarray) else "no array"
        raise RunError(
            f"{sensor.context.name}: {type(sensor).__name__}.sense, of the sensor type "
            f"'{sensor.settings.type}', must give the channel '{channel.name}' as an array of "
            f"shape {shape}, a row for each capture, but gave {given}"
        )


def _configured(sensor: Sensor[Any], settings: SensorSettings) -> dict[Stage, bool]:
    calibration, datasheet = settings.calibration, sensor.datasheet
    configured: dict[Stage, bool] = {
        "environment": bool(
            settings.environment.given("rain", "fog") or datasheet.weather_dependencies
        ),
        "calibration": bool(
            calibration.bias
            or calibration.scale
            or calibration.time_offset
            or calibration.given("revision", "misalignment")
        ),
        "noise": any(map(_is_noisy, settings.noise.values())),
        "quantization": bool(settings.quantization) or any(c.step for c in sensor.channels),
        "saturation": bool(settings.saturation) or any(c.reach for c in sensor.channels),
        "latency": bool(settings.latency.mean or settings.latency.jitter),
        "dropout": loses_any(settings.dropout) or loses_any(settings.dropout.measurement),
    }
    return configured | dict.fromkeys((*ESSENTIAL, *datasheet.own_stages), True)


def _is_noisy(noise: NoiseSettings) -> bool:
    terms = (noise.stddev, noise.density, *noise.biases().values())
    return any(any(sizes or ()) for sizes in terms)


def _check_channels(sensor: Sensor[Any], settings: SensorSettings) -> None:
    names = [channel.name for channel in sensor.channels]
    by_channel: Mapping[tuple[str, ...], Mapping[str, object]] = {
        ("calibration", "bias"): settings.calibration.bias,
        ("calibration", "scale"): settings.calibration.scale,
        ("noise",): settings.noise,
        ("quantization",): settings.quantization,
        ("saturation",): settings.saturation,
    }
    problems = Problems()
    for key, entries in by_channel.items():
        for name in entries:
            if name not in names:
                with problems.under(*key, name):
                    raise setting_error(unknown("channel", name, names))
    with problems.under("calibration", "misalignment"):
        if settings.calibration.misalignment and not sensor.datasheet.has_pose:
            raise setting_error(f"{settings.type} values do not depend on the sensor's pose")
    problems.raise_any()
