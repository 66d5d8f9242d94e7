"""Everything that one sensor publishes. Live nodes and the recorder both take their bytes here."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np

from bm_sensors.core.errors import under
from bm_sensors.engine.odometry import odometry_message
from bm_sensors.engine.robot_state import JointStates
from bm_sensors.engine.sealed_lengths import sensor_length
from bm_sensors.messages.builder import Companion
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.info import INFO, InfoTemplate
from bm_sensors.messages.sightlines import MARKERS, sightline_markers
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE, SerializedMessage, TopicSpec, Wanted
from bm_sensors.pipeline.capability import capability
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.request import MAIN_TOPIC, Request
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.scenario.device import Device
from bm_sensors.sensors.odometry import planar_pose
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.truth.history import History
from bm_sensors.world.assembly import joint_pose

_MAX_QUEUED = 256 * 2**20  # bytes that a default queue may hold


class SensorOutputs:
    def __init__(self, scenario: Scenario, device: Device, codec: Codec) -> None:
        self.device, self._codec = device, codec
        name, settings = device.name, device.pipeline.settings
        with scenario.locating(), under("sensors", name, "type"):
            self._encoder = SENSOR_TYPES.load(settings.type).message_builder(
                device.pipeline.sensor, codec
            )
        kind, size, qos = self._encoder.message_type, self._encoder.size, settings.qos
        busiest = round(settings.rate * max(2, 4 * scenario.settings.step))
        busiest = busiest if device.pipeline.periodic else 5000  # events come in bursts

        period = 1 / settings.rate if device.pipeline.periodic else None

        def depth_for(size: int) -> int:
            return max(10, min(busiest, 5000, _MAX_QUEUED // (size + 1)))

        def public(topic: str, kind: str, size: int) -> TopicSpec:
            policy = (qos.reliability == "reliable", qos.durability != "volatile")
            depth = qos.depth or depth_for(size)
            return TopicSpec(topic, kind, depth, *policy, size=size, period=period)

        def privileged(tail: str, message: Companion) -> TopicSpec:
            length = sensor_length(scenario, device.pipeline, message.type, message.size)
            return TopicSpec(
                f"truth/{name}/{tail}",
                message.type,
                depth_for(length),
                latched=message.latched,
                privileged=True,
                on_request=message.on_request,
                size=message.size,
                period=None if device.pipeline.triggered else period,
                sealed_length=length,
                on_events=device.pipeline.triggered,
            )

        depth = depth_for(size)
        self._data = public(device.topic or "", kind, size)
        self._info = replace(self._data, topic=f"{name}/info", type=INFO, size=0)
        self._info_template = cache(partial(InfoTemplate, codec))
        self._capability = TopicSpec(f"{name}/capability", "std_msgs/msg/String", 1, latched=True)
        self._ideal = privileged("ideal", Companion(kind, size, on_request=True))
        self._markers = privileged("markers", Companion(MARKERS, on_request=True))
        self._companions = {
            tail: TopicSpec(device.pipeline.other_topics[tail], c.type, 1, latched=True)
            if c.latched
            else public(device.pipeline.other_topics[tail], c.type, c.size)
            for tail, c in self._encoder.companions.items()
        }
        self._annotations = {
            tail: privileged(tail, message) for tail, message in self._encoder.annotations.items()
        }
        self._odom = TopicSpec(
            device.odometry.topic if device.odometry else "", ODOMETRY, depth, period=period
        )
        self._tf = TopicSpec("/tf", TF_MESSAGE, depth, period=period)
        self._true_tf = TopicSpec("/tf", TF_MESSAGE, depth, privileged=True, period=period)

        drive = device.odometry.entity.drive if device.odometry else None
        self._publishes_odom = drive is not None and drive.settings.odometry.publish
        switches = device.odometry.entity.settings.tf if device.odometry else None
        self._odom_edge = switches is not None and switches.odometry
        self._true_edge = None
        if device.odometry and not scenario.sealed:
            self._true_edge = scenario.frames.through_odom.get(device.odometry.entity.name)
        self.specs = [self._data, self._info, self._capability, self._ideal] if device.topic else []
        self.specs += (*self._companions.values(), *self._annotations.values())
        self.specs += [self._markers] if device.pipeline.in_world else []
        self.specs += [self._odom] if self._publishes_odom else []
        self._joint_states = JointStates(device.description.joint_states, codec, depth)
        self.specs += self._joint_states.specs
        self.specs += [self._tf] if self._odom_edge or device.joint_edges else []
        self.specs += [self._true_tf] if self._true_edge else []

    @property
    def data_spec(self) -> TopicSpec:
        """The sensor's own topic."""
        return self._data

    @property
    def main_topics(self) -> list[str]:
        """Those with a message for each measurement: the sensor's own, and wheel odometry."""
        return [spec.topic for spec in (self._data, self._odom) if spec in self.specs]

    @property
    def on_demand(self) -> bool:
        """Whether the sensor's own messages are made only while they are wanted."""
        return self._encoder.on_demand

    def capability(self) -> dict[str, Any]:
        report = asdict(capability(self.device.pipeline, self.device.mandatory))
        report |= {"imu": self.device.extrinsics} if self.device.extrinsics else {}
        specs = (self._data, *self._companions.values())
        topic, *others = ("/" + spec.topic.removeprefix("/") for spec in specs)
        return report | {"topic": topic, "message_type": self._data.type, "other_topics": others}

    def latched(self, time: int) -> list[SerializedMessage]:
        if not self.device.topic:
            return []
        text = json.dumps(self.capability(), ensure_ascii=False)
        return [self._emit(self._capability, time, self._codec.types[self._capability.type](text))]

    def advance(self, truth: History, wanted: Wanted) -> list[SerializedMessage]:
        named = self.device.topic is not None
        codec, emissions = self._codec, []
        companions = {t: o for t, o in self._companions.items() if o.latched or wanted(o)}
        annotations = [name for name, spec in self._annotations.items() if wanted(spec)]
        topics = None
        # The ideal value and the quality flags rest on everything that it measures.
        if self._encoder.on_demand and not (wanted(self._ideal) or wanted(self._info)):
            topics = frozenset(companions)
            if wanted(self._data):
                topics |= {MAIN_TOPIC}
        request = Request(
            ideal=named and wanted(self._ideal),
            sightlines=self.device.pipeline.in_world and wanted(self._markers),
            annotations=tuple(annotations),
            topics=topics,
        )
        privileged, readings = self.device.advance(truth, request)
        for time, lines in privileged.sightlines:
            markers = sightline_markers(
                codec, time, lines, replace_all=self.device.pipeline.periodic
            )
            emissions.append(self._emit(self._markers, time, markers))
        for m in privileged.ideal:
            message = self._encoder.build(codec.header(m.stamp, m.frame), m)
            emissions.append(self._emit(self._ideal, m.delivery, message))
        for name, products in privileged.annotations.items():
            for m in products:
                message = self._encoder.build_annotation(name, codec.header(m.stamp, m.frame), m)
                emissions.append(self._emit(self._annotations[name], m.delivery, message))
        informs = named and readings and (self._info.latched or wanted(self._info))
        for m, odometry in readings:
            if named:
                header = codec.header(m.stamp, m.frame)
                if (data := self._encoder.build(header, m)) is not None:
                    emissions.append(self._emit(self._data, m.delivery, data))
                if informs:
                    info = self._info_template(m.frame, m.calibration_revision).fill(m)
                    emissions.append(SerializedMessage(self._info, m.delivery, info))
                for tail, spec in companions.items():
                    if companion := self._encoder.build_companion(tail, header, m):
                        emissions.append(self._emit(spec, m.delivery, companion))
            emissions += self._joint_states.repeat(m, wanted)
            if odometry or self.device.joint_edges:
                emissions += self._derived(m, odometry, truth)
        return emissions

    def _derived(
        self, m: Measurement, odometry: Measurement | None, truth: History
    ) -> list[SerializedMessage]:
        """Odometry and tf, from delivered joint values."""
        positions, codec, emissions = m.values["position"], self._codec, []
        edges = [
            (edge.parent, edge.child, joint_pose(edge.joint.joint, positions[column]))
            for column, edge in self.device.joint_edges
            if not np.isnan(positions[column])
        ]
        if odometry and (source := self.device.odometry):
            X_OB = planar_pose(odometry)
            if self._publishes_odom:
                message = odometry_message(codec, source, odometry)
                emissions.append(SerializedMessage(self._odom, m.delivery, message))
            if self._odom_edge:
                edges.insert(0, (odometry.frame, source.child_frame, X_OB))
            if self._true_edge:
                # The root already hangs from `odom`, so its true pose arrives as a correction.
                captured = self.device.pipeline.sampling.start(m.sequence)
                X_WB = truth.pose_at(source.entity.root.anchor, captured)
                correction = codec.transforms(m.stamp, [self._true_edge.at(X_WB @ X_OB.inverse())])
                emissions.append(self._emit(self._true_tf, m.delivery, correction))
        if edges:
            emissions.append(self._emit(self._tf, m.delivery, codec.transforms(m.stamp, edges)))
        return emissions

    def _emit(self, spec: TopicSpec, time: int, message: Message) -> SerializedMessage:
        return SerializedMessage(spec, time, self._codec.serialize(message))
