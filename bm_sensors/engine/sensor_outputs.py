"""A sensor's own topics, and their bytes. Publishers and bags both take those from here."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import compress
from typing import Any

from bm_sensors.core.errors import under
from bm_sensors.messages.builder import Companion
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.info import INFO, InfoTemplate
from bm_sensors.messages.sightlines import MARKERS, sightline_markers
from bm_sensors.messages.topics import SerializedMessage, TopicSpec, Wanted, new_messages
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.pipeline import Pipeline, Products
from bm_sensors.pipeline.request import MAIN_TOPIC, MEASUREMENTS, Request
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.extrinsics import extrinsics_report
from bm_sensors.scenario.sealed_lengths import sensor_length
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.sensors.registry import SENSOR_TYPES

_STRING = "std_msgs/msg/String"
# A default queue holds two seconds or four steps of messages, within these bounds.
_MIN_DEPTH = 10
_MAX_DEPTH = 5000
_MAX_QUEUED_BYTES = 256 * 2**20


class SensorOutputs:
    """Lists one sensor's topics, says what its pipeline must make for them, and serialises that.

    A stand-in has none of these topics.
    """

    def __init__(
        self, scenario: Scenario, sensor: SensorDescription, pipeline: Pipeline, codec: Codec
    ) -> None:
        self._scenario = scenario
        self._sensor = sensor
        self._pipeline = pipeline
        self._codec = codec
        with scenario.locating(), under("sensors", sensor.name, "type"):
            sensor_type = SENSOR_TYPES.load(sensor.settings.type)
            builder = sensor_type.message_builder(pipeline.sensor, codec)
        self._builder = builder
        self._info_template = cache(partial(InfoTemplate, codec))
        self._period = 1 / sensor.settings.rate if pipeline.periodic else None
        self.queue_depth = self._default_depth(builder.size)

        self._main = self._public_spec(sensor.topic or "", builder.message_type, builder.size)
        self._info = replace(self._main, topic=f"{sensor.name}/info", type=INFO, size=0)
        self._capability = TopicSpec(f"{sensor.name}/capability", _STRING, 1, latched=True)
        ideal = Companion(builder.message_type, builder.size, on_request=True)
        self._ideal = self._privileged_spec("ideal", ideal)
        self._markers = None
        if pipeline.in_world:
            self._markers = self._privileged_spec("markers", Companion(MARKERS, on_request=True))
        self._companions = {
            suffix: self._companion_spec(sensor.other_topics[suffix], companion)
            for suffix, companion in builder.companions.items()
        }
        self._annotations = {
            suffix: self._privileged_spec(suffix, annotation)
            for suffix, annotation in builder.annotations.items()
        }

        self.specs: list[TopicSpec] = []
        if sensor.topic:
            self.specs += [self._main, self._info, self._capability, self._ideal]
        self.specs += [*self._companions.values(), *self._annotations.values()]
        if self._markers:
            self.specs.append(self._markers)

    def follow(self, scenario: Scenario) -> None:
        """Take the scenario that a change has led to."""
        self._scenario = scenario

    def sealed_lengths(self) -> dict[TopicSpec, int]:
        """What its privileged topics are padded to among the present entities."""
        return {
            spec: sensor_length(self._scenario, self._pipeline, spec.type, spec.size)
            for spec in self.specs
            if spec.privileged
        }

    def capability_report(self) -> dict[str, Any]:
        """The sensor's capability, with its extrinsics, topics and message type."""
        report = asdict(self._sensor.capability)
        if self._sensor.extrinsics:
            report["imu"] = extrinsics_report(self._sensor.extrinsics)
        report["topic"] = _absolute(self._main)
        report["message_type"] = self._main.type
        report["other_topics"] = [_absolute(spec) for spec in self._companions.values()]
        return report

    def latched(self, stamp: int) -> list[SerializedMessage]:
        """The message of `NAME/capability`."""
        if not self._sensor.topic:
            return []
        text = json.dumps(self.capability_report(), ensure_ascii=False)
        return [self._serialize(self._capability, stamp, self._codec.types[_STRING](text))]

    def request(self, wanted: Wanted) -> Request:
        """What the pipeline must make for the topics that are wanted now."""
        ideal = bool(self._sensor.topic) and wanted(self._ideal)
        topics = None
        # The ideal value and the quality flags rest on everything that the sensor measures.
        if self._builder.on_demand and not (ideal or wanted(self._info)):
            topics = frozenset(self._wanted_companions(wanted))
            if wanted(self._main):
                topics |= {MAIN_TOPIC}
        sightlines = self._markers is not None and wanted(self._markers)
        if not (ideal or sightlines or self._annotations) and topics is None:
            return MEASUREMENTS
        annotations = tuple(name for name, spec in self._annotations.items() if wanted(spec))
        return Request(ideal, sightlines, annotations, topics)

    def messages(
        self, products: Products, request: Request, wanted: Wanted
    ) -> tuple[list[SerializedMessage], list[TopicSpec]]:
        """Serialise what the pipeline made for `request`.

        It also returns the main topic once for each measurement whose message was not made.
        """
        messages = []
        if products.ideal or products.annotations or products.sightlines:
            messages = self._privileged_messages(products)
        skipped: list[TopicSpec] = []
        measurements = products.measurements
        if not (measurements and self._sensor.topic):
            return messages, skipped
        times = [measurement.delivery for measurement in measurements]
        made: Sequence[Any] = self._builder.serialize_all(measurements)
        if all(made):
            messages += new_messages(self._main, times, made)
        else:
            messages += new_messages(self._main, compress(times, made), filter(None, made))
            if self._builder.on_demand:
                skipped = [self._main] * made.count(None)
        info = self._info
        if info.latched or wanted(info):
            first = measurements[0]
            template = self._info_template(first.frame, first.calibration_revision)
            messages += new_messages(info, times, template.fill(measurements))
        for suffix, spec in self._companions.items():
            # A subscriber that has come since the request must wait for the next measurement.
            if request.takes(suffix) and (spec.latched or wanted(spec)):
                messages += self._companion_messages(suffix, measurements)
        return messages, skipped

    def _companion_messages(
        self, suffix: str, measurements: Iterable[Measurement]
    ) -> Iterator[SerializedMessage]:
        for measurement in measurements:
            header = self._codec.header(measurement.stamp, measurement.frame)
            if companion := self._builder.build_companion(suffix, header, measurement):
                yield self._serialize(self._companions[suffix], measurement.delivery, companion)

    def _privileged_messages(self, products: Products) -> list[SerializedMessage]:
        codec = self._codec
        messages = []
        if self._markers:
            for time, lines in products.sightlines:
                markers = sightline_markers(codec, time, lines, replace_all=self._pipeline.periodic)
                messages.append(self._serialize(self._markers, time, markers))
        for ideal in products.ideal:
            message = self._builder.build(codec.header(ideal.stamp, ideal.frame), ideal)
            messages.append(self._serialize(self._ideal, ideal.delivery, message))
        for name, made in products.annotations.items():
            for each in made:
                header = codec.header(each.stamp, each.frame)
                message = self._builder.build_annotation(name, header, each)
                messages.append(self._serialize(self._annotations[name], each.delivery, message))
        return messages

    def _wanted_companions(self, wanted: Wanted) -> list[str]:
        return [name for name, spec in self._companions.items() if spec.latched or wanted(spec)]

    def _serialize(self, spec: TopicSpec, time: int, message: Message) -> SerializedMessage:
        return SerializedMessage(spec, time, self._codec.serialize(message))

    def _default_depth(self, size: int) -> int:
        depth = _MAX_DEPTH  # events come in bursts
        if self._pipeline.periodic:
            depth = round(self._sensor.settings.rate * max(2, 4 * self._scenario.settings.step))
        return max(_MIN_DEPTH, min(depth, _MAX_DEPTH, _MAX_QUEUED_BYTES // (size + 1)))

    def _public_spec(self, topic: str, message_type: str, size: int) -> TopicSpec:
        qos = self._sensor.settings.qos
        return TopicSpec(
            topic,
            message_type,
            qos.depth or self._default_depth(size),
            reliable=qos.reliability == "reliable",
            latched=qos.durability != "volatile",
            size=size,
            period=self._period,
        )

    def _companion_spec(self, topic: str, companion: Companion) -> TopicSpec:
        if companion.latched:
            return TopicSpec(topic, companion.type, 1, latched=True)
        return self._public_spec(topic, companion.type, companion.size)

    def _privileged_spec(self, suffix: str, message: Companion) -> TopicSpec:
        triggered = self._pipeline.triggered
        length = sensor_length(self._scenario, self._pipeline, message.type, message.size)
        return TopicSpec(
            f"truth/{self._sensor.name}/{suffix}",
            message.type,
            self._default_depth(length),
            latched=message.latched,
            privileged=True,
            on_request=message.on_request,
            size=message.size,
            period=None if triggered else self._period,
            sealed_length=length,
            on_events=triggered,
        )


def _absolute(spec: TopicSpec) -> str:
    return "/" + spec.topic.removeprefix("/")
