"""Puts privileged messages on the wire and takes them off it, sealed unless truth is open."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.serde import SerdeError

from bm_sensors.core.resources import expand_home
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.encryption import SEALED, Cipher, default_key_file
from bm_sensors.messages.padding import Padding, pad, unpad
from bm_sensors.messages.topics import TopicSpec
from bm_sensors.ros.session import message_class

# The statuses need no padding. What a sensor's carries of truth is padded message by message.
SENSOR_STATUS = TopicSpec(
    "truth/sensor_status", "bm_sensors/msg/SensorStatus", 1000, privileged=True, sealed_length=None
)
WORLD_STATUS = TopicSpec(
    "truth/world_status", "bm_sensors/msg/WorldStatus", privileged=True, sealed_length=None
)
HEARTBEAT = 0.5  # seconds between the statuses of a node that has nothing new to say


def key_path(key_file: str | Path | None, node: Node) -> Path:
    return expand_home(key_file) if key_file else default_key_file(node.get_namespace())


def qos(spec: TopicSpec) -> QoSProfile:
    return QoSProfile(
        depth=spec.depth,
        reliability=ReliabilityPolicy.RELIABLE if spec.reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if spec.latched else DurabilityPolicy.VOLATILE,
    )


class TruthTransport:
    """`run` and `step` label what it seals. Until `use` gives it the key, it accepts nothing."""

    def __init__(self, codec: Codec, sealed: bool) -> None:
        self.codec, self.sealed = codec, sealed
        self.run, self.step = "", 0
        self._cipher: Cipher | None = None
        self._paddings: dict[TopicSpec, Padding] = {}

    def use(self, key: bytes) -> None:
        self._cipher = Cipher(key, self.codec)

    def new_run(self) -> None:
        self.run = secrets.token_hex(8)

    def seals(self, spec: TopicSpec) -> bool:
        return self.sealed and spec.privileged

    def batches(self, spec: TopicSpec) -> bool:
        """Whether its messages go in a batch each step, as their timing would give truth away."""
        return spec.on_events and self.seals(spec)

    def padding(self, spec: TopicSpec) -> Padding:
        if spec not in self._paddings:
            self._paddings[spec] = Padding(spec.sealed_length or 0)
        return self._paddings[spec]

    def wire_class(self, spec: TopicSpec) -> object:
        return message_class(SEALED if self.seals(spec) else spec.type)

    def pack(self, spec: TopicSpec, messages: Sequence[bytes]) -> bytes:
        """What is published for one message, or for a batch."""
        if not self.seals(spec):
            return messages[0]
        assert self._cipher is not None
        padded = self.padding(spec).fill(messages) if spec.sealed_length else pad(messages)
        return self._cipher.encrypt(spec.topic, self.run, self.step, spec.type, padded)

    def enclose(self, spec: TopicSpec, data: bytes) -> bytes:
        """A message as it travels inside a status, whose length must not give it away."""
        return self.padding(spec).fill([data]) if self.seals(spec) else data

    def enclosed(self, spec: TopicSpec, data: bytes) -> bytes:
        """The message that `enclose` was given."""
        return unpad(data)[0] if self.seals(spec) else data

    def subscribe(self, node: Node, spec: TopicSpec, take: Callable[[Message, str], None]) -> None:
        """Pass each authentic message to `take`, with its run. `take` must refuse stale ones."""

        def receive(data: bytes) -> None:
            run = ""
            if self.sealed:
                if self._cipher is None:  # the world may speak before its key has been read
                    return
                if (opened := self._cipher.decrypt(spec.topic, data)) is None:
                    text = f"ignoring a message on {spec.topic} that this run's key did not seal"
                    node.get_logger().warning(text, throttle_duration_sec=5)
                    return
                data, run = unpad(opened.data)[0], opened.run
            try:
                message = self.codec.deserialize(data, spec.type)
            except SerdeError:
                return
            take(message, run)

        node.create_subscription(self.wire_class(spec), spec.topic, receive, qos(spec), raw=True)
