"""Reads the two topics that describe every sensor: `/NAME/capability` and `/NAME/info`."""

from __future__ import annotations

import json
import math
from array import array
from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import TypeAdapter

from bm_sensors.core.arrays import Ints
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.capability import Capability
from bm_sensors.recording.bag import stamp_of

MEASUREMENT_INFO = "bm_sensors/msg/MeasurementInfo"


@dataclass(frozen=True)
class PublishedCapability(Capability):
    """A sensor's capability report, with the topics that it was published for."""

    topic: str
    message_type: str
    other_topics: tuple[str, ...] = ()

    @property
    def pixel_unit(self) -> str:
        """The unit of its images that are not colour, such as depth."""
        return self.channels[-1].unit if self.channels else ""


def parse_capability(message: Message) -> PublishedCapability:
    """Parse a message of `/NAME/capability`. Raises ValueError if it is not a sound report."""
    capability = _adapter().validate_python(json.loads(message.data))
    is_periodic = capability.rate is not None and 0 < capability.rate < math.inf
    has_events_only = capability.rate is None and capability.triggered
    if not (is_periodic or has_events_only):
        raise ValueError(f"the rate is {capability.rate}")
    return capability


@cache
def _adapter() -> TypeAdapter[PublishedCapability]:
    return TypeAdapter(PublishedCapability)


@dataclass(frozen=True, eq=False)
class Deliveries:
    """The fields of `MeasurementInfo`, with a row for each delivered measurement. Times are ns."""

    sequence: Ints
    stamp: Ints
    capture_end: Ints
    delivery: Ints
    flags: Ints


class InfoLog:
    """Collects the messages of a `/NAME/info` topic."""

    def __init__(self) -> None:
        self._rows = array("q")

    def add(self, info: Message) -> None:
        """Take the next message."""
        times = map(stamp_of, (info.header.stamp, info.capture_end, info.delivery))
        self._rows.extend((info.sequence, *times, info.flags))

    def table(self) -> Deliveries:
        """Return what has been collected, as columns."""
        return Deliveries(*np.array(self._rows, np.int64).reshape(-1, 5).T)
