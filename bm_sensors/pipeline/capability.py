"""The capability report, read off the objects that run.

It is public, so it holds what a data sheet would: never the seed, a fixed error or a schedule.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.channel_errors import ChannelErrors
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.sensor import Output
from bm_sensors.pipeline.settings import STAGES, LossSettings, Stage


@dataclass(frozen=True)
class StageReport:
    """One stage of a sensor's pipeline: whether it runs, and if not, why."""

    name: Stage
    status: str  # active or bypassed
    reason: str | None
    mandatory: bool


@dataclass(frozen=True)
class ChannelReport:
    """One channel, with the variance that the sensor states for each axis."""

    name: str
    unit: str
    variance: list[float]


@dataclass(frozen=True)
class Capability:
    """A sensor's capability report: what it reads, when it samples, and what it delivers.

    Rates are in Hz and times in seconds.
    """

    name: str
    type: str
    frame: str
    ideal: bool
    rate: float | None  # None where only events trigger it
    triggered: bool  # whether events add captures
    phase: float
    integration_time: float
    calibration_revision: str
    inputs: tuple[str, ...]
    truth_dependencies: tuple[str, ...]
    environment_dependencies: tuple[str, ...]
    stages: tuple[StageReport, ...]
    channels: tuple[ChannelReport, ...]
    outputs: tuple[Output, ...]
    random_behaviour: tuple[str, ...]
    validity_envelope: tuple[str, ...]


def capability(pipeline: Pipeline, mandatory: Collection[Stage]) -> Capability:
    """Return a sensor's report. `mandatory` lists the stages that the fidelity profile demands."""
    sensor, reports = pipeline.sensor, pipeline.plan.reports
    # Beyond its plan, the report follows from these. So a fleet's sensors differ only in name.
    timing = (pipeline.periodic, pipeline.sampling.length, sensor.context.clock is None)
    key = (tuple(mandatory), timing, repr(sensor.outputs()))
    if key not in reports:
        reports[key] = _report(pipeline, mandatory)
    report: Capability = reports[key]
    return replace(report, name=pipeline.name, frame=pipeline.frame)


def _report(pipeline: Pipeline, mandatory: Collection[Stage]) -> Capability:
    sensor = pipeline.sensor
    environment = sensor.datasheet.environment_dependencies
    if "environment" in pipeline.plan.active:
        environment += sensor.datasheet.weather_dependencies
    limits = {errors.channel.name: errors.limits for errors in pipeline.channel_errors}
    truth_dependencies = sensor.datasheet.truth_dependencies
    if sensor.context.clock or pipeline.plan.time_offset:  # its stamps are not simulated times
        truth_dependencies += ("clock",)
    return Capability(
        name=pipeline.name,
        type=pipeline.settings.type,
        frame=pipeline.frame,
        ideal=pipeline.ideal,
        rate=pipeline.settings.rate if pipeline.periodic else None,
        triggered=pipeline.triggered,
        phase=pipeline.sampling.phase / SECOND,
        integration_time=pipeline.sampling.length / SECOND,
        calibration_revision=pipeline.plan.revision,
        inputs=tuple(sensor.context.inputs),
        truth_dependencies=truth_dependencies,
        environment_dependencies=environment,
        stages=tuple(
            StageReport(
                name=stage,
                status="active" if stage in pipeline.plan.active else "bypassed",
                reason=pipeline.plan.bypassed.get(stage),
                mandatory=stage in mandatory,
            )
            for stage in STAGES
        ),
        channels=tuple(
            ChannelReport(errors.channel.name, errors.channel.unit, _variance(errors))
            for errors in pipeline.channel_errors
        ),
        outputs=tuple(replace(o, bounds=limits.get(o.name) or o.bounds) for o in sensor.outputs()),
        random_behaviour=_random_behaviour(pipeline),
        validity_envelope=sensor.datasheet.envelope,
    )


def _variance(errors: ChannelErrors) -> list[float]:
    """Return the variance by axis, without giving away how many entities there are."""
    values: list[float] = errors.variance.tolist()
    if errors.channel.members is not None and len(set(values)) == 1:
        return values[:1]
    return values


def _random_behaviour(pipeline: Pipeline) -> tuple[str, ...]:
    settings = pipeline.settings
    lines = list(pipeline.sensor.datasheet.randomness)
    if "noise" in pipeline.plan.active:
        for name, noise in settings.noise.items():
            terms = {"white noise": noise.stddev, "white noise density": noise.density}
            for label, sizes in (terms | noise.biases()).items():
                if sizes:
                    lines.append(f"{name}: {label} " + ", ".join(f"{size:g}" for size in sizes))
    if "latency" in pipeline.plan.active and settings.latency.jitter:
        latency = settings.latency
        lines.append(f"latency: {latency.distribution}, {latency.mean:g} ± {latency.jitter:g} s")
    losses: dict[str, LossSettings | None] = {
        "packet": settings.dropout,
        "measurement": settings.dropout.measurement,
    }
    for kind, loss in losses.items():
        if "dropout" in pipeline.plan.active and loss and loss.probability:
            manner = f"in bursts of {loss.burst_length:g}" if loss.burst_length else "independent"
            lines.append(f"{kind} dropout: probability {loss.probability:g}, {manner}")
    return tuple(lines)
