"""Topics, and serialised messages on their way to a publisher or a bag."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

SHORT = 1024  # bytes, within which most messages stay


@dataclass(frozen=True, eq=False)
class TopicSpec:
    """A topic without a leading slash is in the node's namespace.

    A privileged one is recorded in the truth bag and, unless truth is open, sealed when live.
    """

    topic: str
    type: str
    depth: int = 100
    reliable: bool = True
    latched: bool = False
    privileged: bool = False
    on_request: bool = False  # recorded only with --ideal
    size: int = 0  # a message's bytes, where it is large
    period: float | None = None  # the usual virtual seconds between its messages
    sealed_length: int | None = SHORT  # what they are padded to when sealed; None for no padding
    on_events: bool = False  # whether something that happens decides when there is a message


class SerializedMessage(NamedTuple):
    spec: TopicSpec
    time: int  # of delivery
    data: bytes


Wanted = Callable[[TopicSpec], bool]  # whether anyone takes an outlet, so it is worth making

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
