"""Compiles one sensor: checks its settings against its surroundings, and describes it.

A sensor type checks its settings in its constructor. So the compiler builds each pipeline once,
and reads the description off it. The `Scenario` keeps only that, as a pipeline serves one run.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from types import MappingProxyType

from bm_sensors.pipeline import traits
from bm_sensors.pipeline.capability import capability
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.settings import SensorSettings, Stage
from bm_sensors.scenario.fidelity import Profile
from bm_sensors.scenario.pipelines import PipelineBuilder
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.scene.housing import LARGEST_BODY
from bm_sensors.sensors.joints import JointSensor, JointStateSettings

# Metres. The sensors of the world node see far, so for them only a hill is too large a housing.
_LARGEST_FAR_SEEING_HOUSING = 100.0


def compile_sensor(
    name: str,
    settings: SensorSettings,
    mount_frame: str,
    builder: PipelineBuilder,
    profile: Profile,
) -> SensorDescription:
    """Check one sensor and return its description, or raise `InputError`.

    `builder` must already have built the sensors that this one reads.
    """
    pipeline = builder.build(name, settings, mount_frame)
    profile.check(pipeline)
    return _describe(pipeline, mount_frame, profile.mandatory(pipeline))


def compile_stand_in(entity: str, rate: float, builder: PipelineBuilder) -> SensorDescription:
    """Describe an ideal sensor of all the joints of `entity`, which has no topic of its own."""
    settings = JointStateSettings(type="joint_state", parent=entity, rate=rate)
    pipeline = builder.build(f"{entity}/joints", settings, "")
    return replace(_describe(pipeline, "", ()), topic=None, in_world=True, warnings=())


def _describe(
    pipeline: Pipeline, mount_frame: str, mandatory: tuple[Stage, ...]
) -> SensorDescription:
    sensor = pipeline.sensor
    settings = pipeline.settings
    nominal = true = sensor.context.link.anchor.at(settings.pose.resolve())
    if "calibration" in pipeline.plan.active and settings.calibration.misalignment:
        true = nominal.at(settings.calibration.misalignment.resolve())
    data_frame = traits.data_frame(sensor)
    if data_frame:
        nominal = nominal.at(data_frame[1])
        true = true.at(data_frame[1])
    return SensorDescription(
        name=pipeline.name,
        settings=settings,
        entity=sensor.context.entity,
        link=sensor.context.link,
        mount_frame=mount_frame,
        frame=pipeline.frame,
        nominal=nominal,
        true=true,
        data_frame=data_frame,
        topic=traits.topic(sensor),
        other_topics=MappingProxyType(traits.other_topics(sensor)),
        in_world=pipeline.in_world,
        lookback=pipeline.lookback,
        mandatory=mandatory,
        capability=capability(pipeline, mandatory),
        channel_axes=MappingProxyType({channel.name: channel.axes for channel in sensor.channels}),
        contacts_of=frozenset(traits.contacts_of(sensor)),
        joints=tuple(sensor.names) if isinstance(sensor, JointSensor) else (),
        warnings=tuple(_warnings(pipeline)),
        since=pipeline.sampling.since,
    )


def _warnings(pipeline: Pipeline) -> Iterator[str]:
    yield from pipeline.sensor.warnings
    largest = _LARGEST_FAR_SEEING_HOUSING if pipeline.in_world else LARGEST_BODY
    oversized = traits.housing(pipeline.sensor).larger_than(largest)
    if oversized:
        link, size = oversized
        yield (
            f"its rays pass through its housing, {link.path}, which is {size:.0f} m "
            "across; for that to block them, mount it on a point entity attached there"
        )
    if pipeline.periodic and not pipeline.pending:
        yield "no capture fits within the duration, so it delivers nothing"
