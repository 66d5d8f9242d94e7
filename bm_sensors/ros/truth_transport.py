"""Puts privileged messages on the wire and takes them off it, sealed unless truth is open."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.serde import SerdeError

from bm_sensors.core.resources import at_home
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.encryption import SEALED, Seal, default_key_file
from bm_sensors.messages.padding import Padding, pad, unpad
from bm_sensors.messages.topics import Outlet
from bm_sensors.ros.session import message_class

# The statuses need no padding. What a sensor's carries of truth is padded message by message.
SENSOR_STATUS = Outlet(
    "truth/sensor_status", "bm_sensors/msg/SensorStatus", 1000, privileged=True, sealed_length=None
)
WORLD_STATUS = Outlet(
    "truth/world_status", "bm_sensors/msg/WorldStatus", privileged=True, sealed_length=None
)
HEARTBEAT = 0.5  # seconds between the statuses of a node that has nothing new to say


def key_path(key_file: str | Path | None, node: Node) -> Path:
    return at_home(key_file) if key_file else default_key_file(node.get_namespace())


def qos(outlet: Outlet) -> QoSProfile:
    return QoSProfile(
        depth=outlet.depth,
        reliability=ReliabilityPolicy.RELIABLE
        if outlet.reliable
        else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL
        if outlet.latched
        else DurabilityPolicy.VOLATILE,
    )


class Vault:
    """`run` and `step` label what it seals. Until `use` gives it the key, it accepts nothing."""

    def __init__(self, codec: Codec, sealed: bool) -> None:
        self.codec, self.sealed = codec, sealed
        self.run, self.step = "", 0
        self._seal: Seal | None = None
        self._paddings: dict[Outlet, Padding] = {}

    def use(self, key: bytes) -> None:
        self._seal = Seal(key, self.codec)

    def new_run(self) -> None:
        self.run = secrets.token_hex(8)

    def seals(self, outlet: Outlet) -> bool:
        return self.sealed and outlet.privileged

    def batches(self, outlet: Outlet) -> bool:
        """Whether its messages go in a batch each step, as their timing would give truth away."""
        return outlet.on_events and self.seals(outlet)

    def padding(self, outlet: Outlet) -> Padding:
        if outlet not in self._paddings:
            self._paddings[outlet] = Padding(outlet.sealed_length or 0)
        return self._paddings[outlet]

    def wire_class(self, outlet: Outlet) -> object:
        return message_class(SEALED if self.seals(outlet) else outlet.type)

    def pack(self, outlet: Outlet, messages: Sequence[bytes]) -> bytes:
        """What is published for one message, or for a batch."""
        if not self.seals(outlet):
            return messages[0]
        assert self._seal is not None
        padded = self.padding(outlet).fill(messages) if outlet.sealed_length else pad(messages)
        return self._seal.close(outlet.topic, self.run, self.step, outlet.type, padded)

    def enclose(self, outlet: Outlet, data: bytes) -> bytes:
        """A message as it travels inside a status, whose length must not give it away."""
        return self.padding(outlet).fill([data]) if self.seals(outlet) else data

    def enclosed(self, outlet: Outlet, data: bytes) -> bytes:
        """The message that `enclose` was given."""
        return unpad(data)[0] if self.seals(outlet) else data

    def subscribe(self, node: Node, outlet: Outlet, take: Callable[[Message, str], None]) -> None:
        """Pass each authentic message to `take`, with its run. `take` must refuse stale ones."""

        def receive(data: bytes) -> None:
            run = ""
            if self.sealed:
                if self._seal is None:  # the world may speak before its key has been read
                    return
                if (opened := self._seal.open(outlet.topic, data)) is None:
                    text = f"ignoring a message on {outlet.topic} that this run's key did not seal"
                    node.get_logger().warning(text, throttle_duration_sec=5)
                    return
                data, run = unpad(opened.data)[0], opened.run
            try:
                message = self.codec.deserialize(data, outlet.type)
            except SerdeError:
                return
            take(message, run)

        node.create_subscription(
            self.wire_class(outlet), outlet.topic, receive, qos(outlet), raw=True
        )
