"""Topics, and serialised messages on their way to a publisher or a bag."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple

SHORT = 1024  # bytes, within which most messages stay
LARGE = 64 * 1024  # bytes, from which a message no longer fits one datagram


@dataclass(frozen=True, eq=False)
class TopicSpec:
    """The name, type and quality of service of a topic that is published or recorded.

    A name without a leading slash is in the node's namespace. A privileged topic is recorded in the
    truth bag and, unless truth is open, sealed when live.
    """

    topic: str
    type: str
    depth: int = 100
    reliable: bool = True
    latched: bool = False
    privileged: bool = False
    on_request: bool = False  # recorded only with --ideal
    size: int = 0  # a message's bytes, where it is large
    period: float | None = None  # the usual simulated seconds between its messages
    sealed_length: int | None = SHORT  # what they are padded to when sealed; None for no padding
    on_events: bool = False  # whether something that happens decides when there is a message


class SerializedMessage(NamedTuple):
    """The CDR bytes of one message, with its topic and its time of delivery."""

    spec: TopicSpec
    time: int  # of delivery
    data: bytes


# Takes the three fields as one tuple, at half the cost of the class's own constructor.
new_message: Callable[[tuple[TopicSpec, int, bytes]], SerializedMessage] = partial(
    tuple.__new__, SerializedMessage
)

Wanted = Callable[[TopicSpec], bool]  # whether anyone takes a topic, so it is worth making

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"


def new_messages(
    spec: TopicSpec, times: Iterable[int], data: Iterable[bytes]
) -> Iterator[SerializedMessage]:
    """Make one topic's messages, without a Python call for each."""
    fields = zip(repeat(spec), times, data)
    return map(tuple.__new__, repeat(SerializedMessage), fields)


def any_large(specs: Iterable[TopicSpec]) -> bool:
    """Whether any of these topics has large messages, such as clouds or images."""
    return any(spec.size >= LARGE for spec in specs)
