"""Holds time after each delivery on one topic, until a command has answered it."""

from __future__ import annotations

import struct
import time
from collections import deque
from collections.abc import Callable, Iterable

from rclpy.node import Node

from bm_sensors.core.errors import RunError, file_error, unknown
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.ros.options import RunOptions

STAMP = struct.Struct("<4xiI")  # how the CDR of a message with a header begins
_TIMEOUT = 30.0
_REMEMBERED = 1000  # deliveries that an idle controller may still answer


def watched_spec(node: Node, topic: str, specs: Iterable[TopicSpec], codec: Codec) -> TopicSpec:
    """The sensor's outlet that `topic` names."""
    stamped = {
        node.resolve_topic_name(spec.topic): spec
        for spec in specs
        if not (spec.privileged or spec.latched)
        and codec.typestore.fielddefs[spec.type][1][0][0] == "header"
    }
    if (name := node.resolve_topic_name(topic)) not in stamped:
        raise file_error("--lockstep", unknown("sensor topic", name, stamped))
    return stamped[name]


class Lockstep:
    """A command without a stamp answers the oldest delivery that waits for one.

    A stamped command answers the delivery with that stamp, and all before it. Any other command
    still applies, but from a step that the wall clock chose, so it is counted as a stray.
    """

    def __init__(self, node: Node, spec: TopicSpec, options: RunOptions) -> None:
        self.spec, self.topic = spec, node.resolve_topic_name(spec.topic)
        self.idle = False
        self.answers = self.strays = 0
        self._node = node
        self._runs_on = options.lockstep_idle is not None
        self._patience = options.lockstep_idle or options.lockstep_timeout or _TIMEOUT
        self._owed: deque[int] = deque()
        self._inputs: list[str] = []
        self._since: float | None = None
        self._wrong_stamp: int | None = None

    @property
    def holding(self) -> bool:
        return bool(self._owed) and not self.idle

    def expect(self, topics: list[str]) -> None:
        """Say where commands may come from."""
        if not topics:
            cause = "nothing in the scenario takes commands; a drive with a script takes none"
            raise file_error("--lockstep", cause)
        self._inputs = topics

    def delivered(self, emissions: Iterable[SerializedMessage]) -> None:
        for spec, _, data in emissions:
            if spec is self.spec:
                seconds, nanoseconds = STAMP.unpack_from(data)
                self._owed.append(seconds * SECOND + nanoseconds)
        while self.idle and len(self._owed) > _REMEMBERED:
            self._owed.popleft()

    def command(self, stamp: int | None) -> None:
        if not (self._owed if stamp is None else stamp in self._owed):
            self._stray(stamp)
            return
        while self._owed.popleft() != stamp and stamp is not None:
            pass
        self.answers += 1
        self._since = self._wrong_stamp = None
        if self.idle:
            self._node.get_logger().info("commands have come again, so time is back in lockstep")
            self._owed.clear()
            self.idle = False

    def forget(self) -> None:
        """After a reset, nothing is owed."""
        self._owed.clear()
        self.be_patient()

    def be_patient(self) -> None:
        """Count the time-out from the next wait."""
        self._since = None

    def absence(self) -> str | None:
        """Before the start: what is missing of the controller."""
        if self.idle:
            return None
        if not self._node.count_subscribers(self.topic):
            return f"a subscriber of {self.topic}"
        if not any(map(self._node.count_publishers, self._inputs)):
            return "a publisher of " + " or ".join(self._inputs)
        return None

    def awaited(self) -> str:
        return f"a command that answers {self.topic}"

    def waited(self, what: str, hints: Callable[[], list[str]] = list) -> None:
        """Called while time is held. Past the time-out the run fails, or goes on idle."""
        self._since = self._since or time.monotonic()
        if time.monotonic() - self._since < self._patience:
            return
        text = f"lockstep: waited {self._patience:g} s for {what}"
        if self._owed:
            text += f", stamped {_seconds(self._owed[-1])} s"
        if self._wrong_stamp is not None:
            text += f"; one came with the stamp {_seconds(self._wrong_stamp)} s, but it must echo"
            text += " the measurement's or be zero"
        text = "; ".join((text, *hints()))
        if not self._runs_on:
            raise RunError(f"{text}. See --lockstep-timeout and --lockstep-idle")
        self._node.get_logger().info(f"{text}. Time runs on until a command answers")
        self.idle, self._since = True, None

    def summary(self) -> str:
        text = f"Lockstep: {self.answers} commands answered {self.topic}."
        if self.strays:
            text += f" {self.strays} more answered nothing, so the run may not repeat."
        return text

    def _stray(self, stamp: int | None) -> None:
        self.strays += 1
        self._wrong_stamp = stamp if self._owed else None
        if not self.idle:
            self._node.get_logger().warning(
                f"a command answers no message on {self.topic}, so the run may not repeat",
                throttle_duration_sec=10,
            )


def _seconds(stamp: int) -> str:
    return f"{stamp // SECOND}.{stamp % SECOND:09}".rstrip("0").rstrip(".")
