"""The world's own topics, and their bytes. Publishers and bags both take those from here."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import WORLD, unrotate
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE, SerializedMessage, TopicSpec, Wanted
from bm_sensors.messages.truth import TRUTH_STATE, fault_text, truth_message
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.sealed_lengths import faults_length, state_length
from bm_sensors.truth.records import STATIC, Truth
from bm_sensors.world.clocks import ERROR, STRATUM
from bm_sensors.world.model import PlacedLink

_STRING = "std_msgs/msg/String"
STATE = TopicSpec("truth/state", TRUTH_STATE, privileged=True)
_STATIC_TF = TopicSpec("/tf_static", TF_MESSAGE, 1, latched=True)
_TRUE_TF = TopicSpec("/tf", TF_MESSAGE, privileged=True)
_FAULTS = TopicSpec("truth/faults", _STRING, privileged=True, on_events=True)
_LABELS = TopicSpec("truth/labels", _STRING, 1, latched=True, privileged=True)
_TRUE_CLOCK = "bm_sensors/msg/TrueClock"
_PASSING = {"odom": ODOMETRY, "clock": _TRUE_CLOCK}
_ZERO_COVARIANCES = (np.zeros(36), np.zeros(36))


class WorldOutputs:
    """Lists the world's topics, and serialises each step's Truth for them."""

    def __init__(self, scenario: Scenario, codec: Codec) -> None:
        self._codec = codec
        self.state_spec = replace(STATE, sealed_length=state_length(scenario))
        self._faults = replace(_FAULTS, sealed_length=faults_length(scenario))
        # Sealed, these are there throughout and may be empty, lest they tell who comes and goes.
        self._passing = [
            TopicSpec(topic, _PASSING[topic.rpartition("/")[2]], privileged=True, on_events=True)
            for topic in sorted(scenario.passing_topics if scenario.sealed else ())
        ]
        self.specs = list(self._passing)
        self.follow(scenario)

    def follow(self, scenario: Scenario) -> None:
        """Take the scenario that a change has led to. A topic that stays keeps its `TopicSpec`."""
        known = {(spec.topic, spec.type): spec for spec in self.specs}

        def spec(topic: str, type_name: str, **options: Any) -> TopicSpec:
            return known.get((topic, type_name)) or TopicSpec(topic, type_name, **options)

        self._scenario = scenario
        carriers = {sensor.entity.name for sensor in scenario.all_sensors}
        self._true_odometry = {
            spec(f"truth/{name}/odom", ODOMETRY, privileged=True): entity.root
            for name, entity in scenario.model.entities.items()
            if entity.root.anchor.body != STATIC or name in carriers
        }
        self._clocks = [
            spec(f"truth/{name}/clock", _TRUE_CLOCK, privileged=True)
            for name in scenario.model.clocks
        ]
        self._true_edges = () if scenario.sealed else scenario.frames.true_edges
        self._latched_texts = {
            spec(topic, _STRING, depth=1, latched=True): urdf
            for topic, urdf in scenario.robot_descriptions.items()
        }
        if scenario.labels.products:
            self._latched_texts[_LABELS] = json.dumps(scenario.labels.legend(), ensure_ascii=False)

        self.specs = [self.state_spec, self._faults, _STATIC_TF, *self._true_odometry]
        self.specs += self._clocks
        if self._true_edges:
            self.specs.append(_TRUE_TF)
        self.specs = list(dict.fromkeys((*self.specs, *self._latched_texts, *self._passing)))

    def sealed_lengths(self) -> dict[TopicSpec, int]:
        """What its topics of varying length are padded to among the present entities."""
        return {self.state_spec: state_length(self._scenario)}

    def latched(self, stamp: int) -> list[SerializedMessage]:
        """The messages that are sent once: static tf, robot descriptions and the labels' legend."""
        edges = [(edge.parent, edge.child, edge.pose) for edge in self._scenario.frames.static]
        messages = [self._serialize(_STATIC_TF, stamp, self._codec.transforms(stamp, edges))]
        for spec, text in self._latched_texts.items():
            messages.append(self._serialize(spec, stamp, self._codec.types[_STRING](text)))
        return messages

    def state_message(self, truth: Truth) -> SerializedMessage:
        """The message of `truth/state`, which holds the whole of a step's Truth."""
        message = truth_message(self._codec, truth)
        return self._serialize(self.state_spec, truth.clock, message)

    def messages(self, truth: Truth, wanted: Wanted) -> list[SerializedMessage]:
        """The messages of one step, all stamped with its end."""
        codec = self._codec
        stamp = truth.clock
        start = truth.segments[0].start
        bodies = truth.segments[-1].bodies[1]
        clocks = truth.segments[-1].clocks[1].tolist()
        messages = []
        if wanted(self.state_spec):
            messages.append(self.state_message(truth))
        for fault in truth.faults:
            if fault.start > start or start == 0:  # it began in this step
                text = codec.types[_STRING](fault_text(fault))
                messages.append(self._serialize(self._faults, stamp, text))
        for spec, root in self._true_odometry.items():
            if wanted(spec):
                messages.append(self._serialize(spec, stamp, self._odometry(root, bodies, stamp)))
        for spec, clock in zip(self._clocks, clocks, strict=True):
            if wanted(spec):
                header = codec.header(stamp, WORLD)
                reading = codec.types[spec.type](header, clock[ERROR] / SECOND, int(clock[STRATUM]))
                messages.append(self._serialize(spec, stamp, reading))
        if self._true_edges:
            edges = [edge.at(anchor.state(bodies).pose) for edge, anchor in self._true_edges]
            messages.append(self._serialize(_TRUE_TF, stamp, codec.transforms(stamp, edges)))
        return messages

    def _odometry(self, root: PlacedLink, bodies: Floats, stamp: int) -> Message:
        state = root.anchor.state(bodies)
        twist = [*unrotate(state.rotation, state.velocity), *state.angular_velocity]
        header = self._codec.header(stamp, WORLD)
        frame = self._scenario.frames.name(root)
        return self._codec.odometry(header, frame, state.pose, twist, _ZERO_COVARIANCES)

    def _serialize(self, spec: TopicSpec, time: int, message: Message) -> SerializedMessage:
        return SerializedMessage(spec, time, self._codec.serialize(message))
