"""Everything that the world publishes and records."""

from __future__ import annotations

import json
from dataclasses import replace

import numpy as np

from bm_sensors.core.frames import WORLD, unrotate
from bm_sensors.core.time import SECOND
from bm_sensors.engine.robot_state import Descriptions
from bm_sensors.engine.sealed_lengths import faults_length, state_length
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE, SerializedMessage, TopicSpec, Wanted
from bm_sensors.messages.truth import TRUTH_STATE, fault_text, truth_message
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.truth.records import STATIC, Truth
from bm_sensors.world.clocks import ERROR, STRATUM

STATE = TopicSpec("truth/state", TRUTH_STATE, privileged=True)
_STATIC_TF = TopicSpec("/tf_static", TF_MESSAGE, 1, latched=True)
_TRUE_TF = TopicSpec("/tf", TF_MESSAGE, privileged=True)
_FAULTS = TopicSpec("truth/faults", "std_msgs/msg/String", privileged=True, on_events=True)
_LABELS = TopicSpec("truth/labels", "std_msgs/msg/String", 1, latched=True, privileged=True)
_EXACT = (np.zeros(36), np.zeros(36))


class WorldOutputs:
    def __init__(self, scenario: Scenario, codec: Codec) -> None:
        self._scenario, self._codec = scenario, codec
        frames = scenario.frames
        carriers = {device.pipeline.sensor.context.entity.name for device in scenario.devices}
        self._followed = [
            (TopicSpec(f"truth/{name}/odom", ODOMETRY, privileged=True), entity.root)
            for name, entity in scenario.model.entities.items()
            if entity.root.anchor.body != STATIC or name in carriers
        ]
        self._true_edges = [] if scenario.sealed else frames.true_edges
        self.state = replace(STATE, sealed_length=state_length(scenario))
        self._faults = replace(_FAULTS, sealed_length=faults_length(scenario))
        self.specs = [self.state, self._faults, _STATIC_TF]
        self.specs += [spec for spec, _ in self._followed]
        self._clocks = [
            TopicSpec(f"truth/{name}/clock", "bm_sensors/msg/TrueClock", privileged=True)
            for name in scenario.model.clocks
        ]
        self.specs += self._clocks
        self.specs += [_TRUE_TF] if self._true_edges else []
        self._descriptions = Descriptions(scenario.robot_descriptions, codec)
        self.specs += self._descriptions.specs
        self.specs += [_LABELS] if scenario.labels.products else []

    def latched(self, time: int) -> list[SerializedMessage]:
        edges = [(edge.parent, edge.child, edge.pose) for edge in self._scenario.frames.static]
        messages = [(_STATIC_TF, self._codec.transforms(time, edges))]
        if _LABELS in self.specs:
            legend = json.dumps(self._scenario.labels.legend(), ensure_ascii=False)
            messages.append((_LABELS, self._codec.types[_LABELS.type](legend)))
        emissions = [
            SerializedMessage(spec, time, self._codec.serialize(m)) for spec, m in messages
        ]
        return [*emissions, *self._descriptions.latched(time)]

    def advance(self, truth: Truth, wanted: Wanted) -> list[SerializedMessage]:
        codec, name, bodies = self._codec, self._scenario.frames.name, truth.segments[-1].bodies[1]
        messages = []
        if wanted(self.state):
            messages.append((self.state, truth_message(codec, self._scenario.model, truth)))
        for fault in truth.faults:
            if fault.start > truth.segments[0].start or not truth.segments[0].start:
                messages.append((self._faults, codec.types[_FAULTS.type](fault_text(fault))))
        for spec, root in self._followed:
            if wanted(spec):
                state, header = root.anchor.state(bodies), codec.header(truth.clock, WORLD)
                twist = [*unrotate(state.rotation, state.velocity), *state.angular_velocity]
                messages.append(
                    (spec, codec.odometry(header, name(root), state.pose, twist, _EXACT))
                )
        for spec, clock in zip(self._clocks, truth.segments[-1].clocks[1].tolist(), strict=True):
            if wanted(spec):
                reading = (
                    codec.header(truth.clock, WORLD),
                    clock[ERROR] / SECOND,
                    int(clock[STRATUM]),
                )
                messages.append((spec, codec.types[spec.type](*reading)))
        if self._true_edges:
            edges = [edge.at(anchor.state(bodies).pose) for edge, anchor in self._true_edges]
            messages.append((_TRUE_TF, codec.transforms(truth.clock, edges)))
        return [SerializedMessage(spec, truth.clock, codec.serialize(m)) for spec, m in messages]
