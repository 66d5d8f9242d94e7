"""Holds time after each delivery on one topic, until a command has answered it."""

from __future__ import annotations

import math
import struct
import time
from collections import deque
from collections.abc import Callable, Iterable

from rclpy.node import Node

from bm_sensors.core.errors import RunError, file_error, unknown
from bm_sensors.core.time import SECOND
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import Step
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import TopicSpec
from bm_sensors.ros.options import RunOptions

_STAMP = struct.Struct("<4xiI")  # how the CDR of a message with a header begins
_DEFAULT_TIMEOUT = 30.0  # s
_WARN_EVERY = 10.0  # s
_REMEMBERED = 1000  # deliveries that an idle controller may still answer


def watched_spec(node: Node, topic: str, specs: Iterable[TopicSpec], codec: Codec) -> TopicSpec:
    """The sensor's topic that `--lockstep` names. Its messages must have a header."""
    stamped = {
        node.resolve_topic_name(spec.topic): spec
        for spec in specs
        if not (spec.privileged or spec.latched)
        and codec.typestore.fielddefs[spec.type][1][0][0] == "header"
    }
    name = node.resolve_topic_name(topic)
    if name not in stamped:
        raise file_error("--lockstep", unknown("sensor topic", name, stamped))
    return stamped[name]


class Lockstep(Sink):
    """Matches commands to the deliveries on the topic `spec`, which it learns of as a sink.

    A command without a stamp answers the oldest delivery that waits for one. A stamped command
    answers the delivery with that stamp, and all before it. Any other command still applies, but
    from a step that the wall clock chose, so it is counted as a stray.
    """

    def __init__(self, node: Node, spec: TopicSpec, options: RunOptions) -> None:
        self.spec = spec
        self.topic = node.resolve_topic_name(spec.topic)
        self.idle = False  # whether time runs on, as the controller has stopped answering
        self.answers = self.strays = 0
        self.late_strays = 0  # those that would have answered, had they come before the answer
        self._answered: int | None = None  # the stamp of the last answer
        self._node = node
        self._may_idle = options.lockstep_idle is not None
        self._timeout = options.lockstep_idle or options.lockstep_timeout or _DEFAULT_TIMEOUT
        self._unanswered: deque[int] = deque()  # the deliveries' stamps
        self._inputs: list[str] = []
        self._held_since: float | None = None
        self._wrong_stamp: int | None = None
        self._warned_at = -math.inf

    @property
    def holding(self) -> bool:
        """Whether time must wait for a command."""
        return bool(self._unanswered) and not self.idle

    def expect(self, topics: list[str]) -> None:
        """Say where commands may come from."""
        if not topics:
            cause = "nothing in the scenario takes commands; a drive with a script takes none"
            raise file_error("--lockstep", cause)
        self._inputs = topics

    def follow(self, changeover: Changeover) -> None:
        """Await no answer to a deleted sensor, and watch a new one that has the same topic."""
        if any(spec is self.spec for sensor in changeover.removed for spec in sensor.specs):
            self.reset()
        for spec in (spec for sensor in changeover.added for spec in sensor.specs):
            if (spec.topic, spec.type) == (self.spec.topic, self.spec.type):
                self.spec = spec

    def wants(self, spec: TopicSpec) -> bool:
        return spec is self.spec

    def write(self, step: Step) -> None:
        """Note the stamp of each message on the watched topic, which then awaits an answer."""
        for spec, _, data in step.messages:
            if spec is self.spec:
                seconds, nanoseconds = _STAMP.unpack_from(data)
                self._unanswered.append(seconds * SECOND + nanoseconds)
        while self.idle and len(self._unanswered) > _REMEMBERED:
            self._unanswered.popleft()

    def command_came(self, stamp: int | None) -> None:
        """Count a command as the answer to a delivery, or as a stray."""
        if stamp is None and self._unanswered:
            self._unanswered.popleft()
        elif stamp is not None and stamp in self._unanswered:
            for _ in range(self._unanswered.index(stamp) + 1):
                self._unanswered.popleft()
        else:
            self._count_stray(stamp)
            return
        self.answers += 1
        self._answered = stamp
        self._held_since = self._wrong_stamp = None
        if self.idle:
            self._node.get_logger().info("commands have come again, so time is back in lockstep")
            self._unanswered.clear()
            self.idle = False

    def reset(self) -> None:
        """Forget the deliveries that wait for an answer, as after a reset of the world."""
        self._unanswered.clear()
        self.restart_timeout()

    def restart_timeout(self) -> None:
        """Count the time-out from the next wait."""
        self._held_since = None

    def missing_endpoint(self) -> str | None:
        """The subscriber or publisher that the controller has yet to make, in words."""
        if self.idle:
            return None
        if not self._node.count_subscribers(self.topic):
            return f"a subscriber of {self.topic}"
        if not any(map(self._node.count_publishers, self._inputs)):
            return "a publisher of " + " or ".join(self._inputs)
        return None

    def awaited(self) -> str:
        """What time is being held for, in words."""
        return f"a command that answers {self.topic}"

    def check_timeout(self, what: str, hints: Callable[[], list[str]] = list) -> None:
        """Call it while time is held for `what`. Past the time-out the run fails, or goes idle."""
        self._held_since = self._held_since or time.monotonic()
        if time.monotonic() - self._held_since < self._timeout:
            return
        text = f"lockstep: waited {self._timeout:g} s for {what}"
        if self._unanswered:
            text += f", stamped {_seconds(self._unanswered[-1])} s"
        if self._wrong_stamp is not None:
            text += f"; one came with the stamp {_seconds(self._wrong_stamp)} s, but it must echo"
            text += " the measurement's or be zero"
        text = "; ".join((text, *hints()))
        if not self._may_idle:
            raise RunError(f"{text}. See --lockstep-timeout and --lockstep-idle")
        self._node.get_logger().info(f"{text}. Time runs on until a command answers")
        self.idle = True
        self._held_since = None

    def summary(self) -> str:
        """A line for the summary at the end of the run."""
        text = f"Lockstep: {self.answers} commands answered {self.topic}."
        if self.strays:
            text += f" {self.strays} more answered nothing, so the run may not repeat."
        return text

    def _count_stray(self, stamp: int | None) -> None:
        self.strays += 1
        self.late_strays += stamp is None or stamp == self._answered
        self._wrong_stamp = stamp if self._unanswered else None
        # rclpy's own throttle inspects the stack, and a fleet sends strays at every delivery.
        if not self.idle and time.monotonic() - self._warned_at > _WARN_EVERY:
            self._warned_at = time.monotonic()
            self._node.get_logger().warning(
                f"a command answers no message on {self.topic}, so the run may not repeat"
            )


def _seconds(stamp: int) -> str:
    return f"{stamp // SECOND}.{stamp % SECOND:09}".rstrip("0").rstrip(".")
