"""The world's own topics, and their bytes. Publishers and bags both take those from here."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, WORLD, Pose, quaternion_of_elements
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.robot import odometry_template
from bm_sensors.messages.template import Packer
from bm_sensors.messages.topics import (
    ODOMETRY,
    TF_MESSAGE,
    SerializedMessage,
    TopicSpec,
    Wanted,
    new_message,
)
from bm_sensors.messages.truth import TRUTH_STATE, TruthSerializer, fault_text
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.frames import TrueEdge, tf_topic
from bm_sensors.scenario.sealed_lengths import faults_length, state_length
from bm_sensors.truth.records import STATIC, Anchor, Truth
from bm_sensors.truth.state import State
from bm_sensors.world.clocks import ERROR, STRATUM

_STRING = "std_msgs/msg/String"
STATE = TopicSpec("truth/state", TRUTH_STATE, privileged=True)
_FAULTS = TopicSpec("truth/faults", _STRING, privileged=True, on_events=True)
_LABELS = TopicSpec("truth/labels", _STRING, 1, latched=True, privileged=True)
_TRUE_CLOCK = "bm_sensors/msg/TrueClock"
_PASSING = {"odom": ODOMETRY, "clock": _TRUE_CLOCK}


class WorldOutputs:
    """Lists the world's topics, and serialises each step's Truth for them."""

    def __init__(self, scenario: Scenario, codec: Codec) -> None:
        self._codec = codec
        self._states = TruthSerializer(codec)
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
            spec(f"truth/{name}/odom", ODOMETRY, privileged=True): _TrueOdometry(
                self._codec, entity.root.anchor, scenario.frames.name(entity.root)
            )
            for name, entity in scenario.model.entities.items()
            if entity.root.anchor.body != STATIC or name in carriers
        }
        self._clocks = [
            spec(f"truth/{name}/clock", _TRUE_CLOCK, privileged=True)
            for name in scenario.model.clocks
        ]
        frames = scenario.frames
        trees = dict.fromkeys(("", *(edge.tree for edge in frames.static)))
        self._static_tf = {
            tree: spec(f"{tf_topic(tree)}_static", TF_MESSAGE, depth=1, latched=True)
            for tree in trees
        }
        self._loose_frames = {} if scenario.sealed else frames.loose_frames
        self._true_edges: dict[str, list[tuple[TrueEdge, Anchor]]] = {}  # by tree
        if self._loose_frames:
            self._true_edges[""] = []
        for edge, anchor in () if scenario.sealed else frames.true_edges:
            self._true_edges.setdefault(edge.tree, []).append((edge, anchor))
        self._true_tf = {
            tree: spec(tf_topic(tree), TF_MESSAGE, privileged=True) for tree in self._true_edges
        }
        self._loose = np.array(list(self._loose_frames), int)
        self._latched_texts = {
            spec(topic, _STRING, depth=1, latched=True): urdf
            for topic, urdf in scenario.robot_descriptions.items()
        }
        if scenario.labels.products:
            self._latched_texts[_LABELS] = json.dumps(scenario.labels.legend(), ensure_ascii=False)

        self.specs = [self.state_spec, self._faults, *self._static_tf.values()]
        self.specs += [*self._true_odometry, *self._clocks, *self._true_tf.values()]
        self.specs = list(dict.fromkeys((*self.specs, *self._latched_texts, *self._passing)))

    def sealed_lengths(self) -> dict[TopicSpec, int]:
        """What its topics of varying length are padded to among the present entities."""
        return {self.state_spec: state_length(self._scenario)}

    def latched(self, stamp: int) -> list[SerializedMessage]:
        """The messages that are sent once: static tf, robot descriptions and the labels' legend."""
        edges: dict[str, list[tuple[str, str, Pose]]] = {tree: [] for tree in self._static_tf}
        for edge in self._scenario.frames.static:
            edges[edge.tree].append((edge.parent, edge.child, edge.pose))
        messages = [
            self._serialize(spec, stamp, self._codec.transforms(stamp, edges[tree]))
            for tree, spec in self._static_tf.items()
        ]
        for spec, text in self._latched_texts.items():
            messages.append(self._serialize(spec, stamp, self._codec.types[_STRING](text)))
        return messages

    def state_message(self, truth: Truth) -> SerializedMessage:
        """The message of `truth/state`, which holds the whole of a step's Truth."""
        return new_message((self.state_spec, truth.clock, self._states.serialize(truth)))

    def messages(self, truth: Truth, wanted: Wanted) -> list[SerializedMessage]:
        """The messages of one step, all stamped with its end."""
        last = truth.segments[-1]
        stamp = truth.epoch + last.end
        messages = []
        if wanted(self.state_spec):
            messages.append(new_message((self.state_spec, stamp, self._states.serialize(truth))))
        for fault in truth.faults:
            start = truth.segments[0].start
            if fault.start > start or start == 0:  # it began in this step
                text = self._codec.types[_STRING](fault_text(fault))
                messages.append(self._serialize(self._faults, stamp, text))
        for spec, odometry in self._true_odometry.items():
            if wanted(spec):
                messages.append(new_message((spec, stamp, odometry.serialize(stamp, last.bodies))))
        if self._clocks:
            messages += self._clock_messages(stamp, last.clocks[1], wanted)
        for tree, true_edges in self._true_edges.items():
            bodies = last.bodies[1]
            edges = [edge.at(anchor.state(bodies).pose) for edge, anchor in true_edges]
            for body in () if tree else self._loose_to_send(truth):
                edges.append((WORLD, self._loose_frames[body], State.unpack(bodies[body]).pose))
            if edges:
                transforms = self._codec.transforms(stamp, edges)
                messages.append(self._serialize(self._true_tf[tree], stamp, transforms))
        return messages

    def _loose_to_send(self, truth: Truth) -> list[int]:
        """The loose models that have moved, or all: at first, after a change, and each second."""
        loose, first, last = self._loose, truth.segments[0], truth.segments[-1]
        is_due = not first.start or truth.changes or first.start // SECOND != last.end // SECOND
        if len(loose) and not is_due:
            loose = loose[(first.bodies[0, loose, :12] != last.bodies[1, loose, :12]).any(1)]
        bodies: list[int] = loose.tolist()
        return bodies

    def _clock_messages(
        self, stamp: int, clocks: Floats, wanted: Wanted
    ) -> Iterator[SerializedMessage]:
        for spec, clock in zip(self._clocks, clocks.tolist(), strict=True):
            if wanted(spec):
                header = self._codec.header(stamp, WORLD)
                values = (clock[ERROR] / SECOND, int(clock[STRATUM]))
                yield self._serialize(spec, stamp, self._codec.types[spec.type](header, *values))

    def _serialize(self, spec: TopicSpec, time: int, message: Message) -> SerializedMessage:
        return SerializedMessage(spec, time, self._codec.serialize(message))


class _TrueOdometry:
    """Serialises the true pose and twist of an entity's root link, whose frame is `frame`."""

    def __init__(self, codec: Codec, anchor: Anchor, frame: str) -> None:
        self._codec = codec
        self._anchor = anchor
        self._frame = frame
        self._is_body = anchor.body != STATIC and anchor.offset is IDENTITY
        self._at_rest: list[float] = []  # the state of a link that is fixed to the world

    @cached_property
    def _packer(self) -> Packer:
        template = odometry_template(self._codec, WORLD, self._frame, "pose.pose", "twist.twist")
        return template.packer("iI", "7d", "6d")

    def serialize(self, stamp: int, bodies: Floats) -> bytes:
        """Return the `Odometry` at the end of a segment, given that segment's `bodies`."""
        if self._is_body:
            state = bodies[1, self._anchor.body].tolist()
        else:
            state = self._at_rest or self._anchor.state(bodies[1]).pack().tolist()
            if self._anchor.body == STATIC:
                self._at_rest = state
        x, y, z, xx, xy, xz, yx, yy, yz, zx, zy, zz, vx, vy, vz, _, _, _, wx, wy, wz = state[:21]
        qx, qy, qz, qw = quaternion_of_elements(xx, xy, xz, yx, yy, yz, zx, zy, zz)
        forward = xx * vx + yx * vy + zx * vz
        left = xy * vx + yy * vy + zy * vz
        up = xz * vx + yz * vy + zz * vz
        seconds, nanoseconds = divmod(stamp, SECOND)
        pack, start, frames, of_pose, of_twist = self._packer
        data: bytes = pack(
            start, seconds, nanoseconds, frames,
            x, y, z, qx, qy, qz, qw, of_pose,
            forward, left, up, wx, wy, wz, of_twist,
        )  # fmt: skip
        return data
