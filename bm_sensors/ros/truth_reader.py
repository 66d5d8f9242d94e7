"""`bm-sensors truth`: prints a live run's truth for a holder of the key."""

from __future__ import annotations

import json
import math
import os
import sys
import time
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile

from bm_sensors.core.errors import InputError, RunError, file_error
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.encryption import SEALED, Cipher, Decrypted, read_key
from bm_sensors.messages.padding import unpad
from bm_sensors.ros.session import message_class, new_node, session
from bm_sensors.ros.truth_transport import key_path

_GRACE = 5.0  # seconds for a world that was started at the same moment to write its key


def print_truth(
    key_file: Path | None, topics: list[str], count: int | None, namespace: str
) -> None:
    """Print sealed topics as lines of JSON, until `count` messages or the end of the run."""
    with session([], large_messages=False) as (stop, _):
        try:
            node = new_node(f"_truth_reader_{os.getpid()}", namespace="/" + namespace.strip("/"))
        except Exception as error:  # rclpy's own error types share no base
            raise file_error("--namespace", str(error)) from error
        reader = _Reader(node, key_path(key_file, node), topics, count)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        due = 0.0
        while not stop.requested and reader.remaining:
            if time.monotonic() > due:
                reader.refresh()
                due = time.monotonic() + 0.2
            executor.spin_once(timeout_sec=0.05)
        executor.shutdown()


class _Reader:
    """Subscribes to the sealed topics that are wanted, and prints what the key decrypts."""

    def __init__(self, node: Node, key_file: Path, topics: list[str], count: int | None) -> None:
        self._node = node
        self._key_file = key_file
        self._codec = codec_in_use()
        self._prefix = node.get_namespace().rstrip("/") + "/"
        self._chosen = {t if t.startswith("/") else self._prefix + t for t in topics}
        self.remaining = count or math.inf
        self._began = time.monotonic()
        self._key: bytes | None = None
        self._cipher: Cipher | None = None
        self._topics: set[str] = set()
        self._latest: dict[str, tuple[int, set[bytes]]] = {}  # by topic: a step and its messages
        self._decrypted_count = 0
        self._first_refusal: float | None = None

    def refresh(self) -> None:
        """Take up a new key and new topics, and notice the end of the run."""
        now = time.monotonic()
        try:
            key = read_key(self._key_file)
            if key != self._key:
                self._key = key
                self._cipher = Cipher(key, self._codec)
                self._latest = {}
        except InputError:
            if self._key is None and (self._key_file.exists() or now - self._began > _GRACE):
                raise
        if not self._decrypted_count and self._first_refusal and now - self._first_refusal > 1:
            raise file_error(self._key_file, "this is not the key of the run")
        for topic, types in self._node.get_topic_names_and_types():
            if topic not in self._topics and self._wanted(topic):
                if SEALED not in types:
                    raise RunError(f"{topic} is not sealed; read it like any other topic")
                self._subscribe(topic)
        if self._decrypted_count and not any(map(self._node.count_publishers, self._topics)):
            self.remaining = 0
        if not self._topics and now - self._began > _GRACE:
            wanted = ", ".join(sorted(self._chosen)) or f"{self._prefix}truth/state"
            self._node.get_logger().info(f"waiting for {wanted}", throttle_duration_sec=10)

    def _subscribe(self, topic: str) -> None:
        """Subscribe with the publisher's durability, so that a latched message comes too."""
        if publishers := self._node.get_publishers_info_by_topic(topic):
            self._topics.add(topic)
            qos = QoSProfile(depth=1000, durability=publishers[0].qos_profile.durability)
            receive = partial(self._receive, topic)
            self._node.create_subscription(message_class(SEALED), topic, receive, qos, raw=True)

    def _wanted(self, topic: str) -> bool:
        if self._chosen:
            return topic in self._chosen
        return topic.startswith(self._prefix + "truth/") and topic.endswith(
            ("/odom", "truth/state")
        )

    def _receive(self, topic: str, data: bytes) -> None:
        decrypted = None
        if self._cipher:
            decrypted = self._cipher.decrypt(topic.removeprefix(self._prefix), data)
        if decrypted is None:
            self._first_refusal = self._first_refusal or time.monotonic()
        elif self._is_new(topic, decrypted):
            self._decrypted_count += 1
            for data in unpad(decrypted.data):
                if self.remaining:
                    self._print(topic, decrypted, data)

    def _print(self, topic: str, decrypted: Decrypted, data: bytes) -> None:
        self.remaining -= 1
        message = _plain(self._codec.deserialize(data, decrypted.type))
        line = {"topic": topic, "run": decrypted.run, "step": decrypted.step, "message": message}
        try:
            print(json.dumps(line), flush=True)
        except BrokenPipeError:  # as after `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.remaining = 0

    def _is_new(self, topic: str, decrypted: Decrypted) -> bool:
        """Refuse replays, and steps that the world sent twice."""
        step, seen = self._latest.get(topic, (-1, set()))
        if decrypted.step < step or (decrypted.step == step and decrypted.data in seen):
            return False
        if decrypted.step > step:
            seen = set()
        self._latest[topic] = (decrypted.step, seen | {decrypted.data})
        return True


def _plain(value: Any) -> Any:
    """A message as JSON values. JSON has no infinity or NaN, so those become text."""
    if is_dataclass(value):
        names = (field.name for field in fields(value))
        return {n: _plain(getattr(value, n)) for n in names if n.islower() and n[0] != "_"}
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
