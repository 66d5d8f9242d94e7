"""Puts privileged messages on the wire and takes them off it, sealed unless truth is open."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping, Sequence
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


def key_path(key_file: str | Path | None, node: Node) -> Path:
    """The key file that the user named, or else the default one of the node's namespace."""
    if key_file:
        return expand_home(key_file)
    return default_key_file(node.get_namespace())


def qos(spec: TopicSpec) -> QoSProfile:
    """The QoS profile of a topic."""
    profile = QoSProfile(depth=spec.depth)
    if not spec.reliable:
        profile.reliability = ReliabilityPolicy.BEST_EFFORT
    if spec.latched:
        profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
    return profile


class TruthTransport:
    """Pads and encrypts one process's privileged messages, and decrypts those that it receives.

    If truth is `sealed`, it sends and accepts nothing privileged until `use_key`.
    """

    def __init__(self, codec: Codec, sealed: bool) -> None:
        self.codec = codec
        self.sealed = sealed
        self.run = ""  # the id that labels what is sealed, new at the start and after each reset
        self._cipher: Cipher | None = None
        self._paddings: dict[TopicSpec, Padding] = {}

    def use_key(self, key: bytes) -> None:
        """Encrypt and decrypt with this key from now on."""
        self._cipher = Cipher(key, self.codec)

    def new_run(self) -> None:
        """Label what follows with a new id."""
        self.run = secrets.token_hex(8)

    def seals(self, spec: TopicSpec) -> bool:
        """Whether a topic is encrypted."""
        return self.sealed and spec.privileged

    def batches(self, spec: TopicSpec) -> bool:
        """Whether its messages go in a batch each step, as their timing would give truth away."""
        return spec.on_events and self.seals(spec)

    def padding(self, spec: TopicSpec) -> Padding:
        """The padding of a sealed topic, which also keeps the events of its next batch."""
        if spec not in self._paddings:
            self._paddings[spec] = Padding(spec.sealed_length or 0)
        return self._paddings[spec]

    def widen(self, lengths: Mapping[TopicSpec, int]) -> None:
        """Pad topics to at least these lengths, as there are more entities to tell of."""
        for spec, length in lengths.items():
            if self.seals(spec):
                self.padding(spec).length = max(self.padding(spec).length, length)

    def forget(self, spec: TopicSpec) -> None:
        """Drop the padding of a topic that has ended."""
        self._paddings.pop(spec, None)

    def wire_class(self, spec: TopicSpec) -> object:
        """The rclpy message class that a topic is published as."""
        return message_class(SEALED if self.seals(spec) else spec.type)

    def seal(self, spec: TopicSpec, step: int, messages: Sequence[bytes]) -> bytes:
        """The bytes to publish on a sealed topic for a message or a batch of the numbered step."""
        assert self._cipher is not None
        padded = self.padding(spec).fill(messages) if spec.sealed_length else pad(messages)
        return self._cipher.encrypt(spec.topic, self.run, step, spec.type, padded)

    def pad_enclosed(self, spec: TopicSpec, data: bytes) -> bytes:
        """A message as it travels inside a status, whose length must not give it away."""
        if not self.seals(spec):
            return data
        return self.padding(spec).fill([data])

    def unpad_enclosed(self, spec: TopicSpec, data: bytes) -> bytes:
        """The message that `pad_enclosed` was given."""
        if not self.seals(spec):
            return data
        return unpad(data)[0]

    def subscribe(self, node: Node, spec: TopicSpec, take: Callable[[Message, str], None]) -> None:
        """Pass each authentic message to `take`, with its run. `take` must refuse stale ones."""

        def receive(data: bytes) -> None:
            run = ""
            if self.sealed:
                if self._cipher is None:  # the world may speak before its key has been read
                    return
                decrypted = self._cipher.decrypt(spec.topic, data)
                if decrypted is None:
                    text = f"ignoring a message on {spec.topic} that this run's key did not seal"
                    node.get_logger().warning(text, throttle_duration_sec=5)
                    return
                data = unpad(decrypted.data)[0]
                run = decrypted.run
            try:
                message = self.codec.deserialize(data, spec.type)
            except SerdeError:
                return
            take(message, run)

        node.create_subscription(self.wire_class(spec), spec.topic, receive, qos(spec), raw=True)
