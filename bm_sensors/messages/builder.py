"""The base class that turns a sensor's measurements into ROS messages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sensor import Sensor

S = TypeVar("S", bound=Sensor[Any])


@dataclass(frozen=True)
class Companion:
    """The description of a further message that goes with each measurement."""

    type: str
    size: int = 0
    """Its bytes, where it is large enough to need a larger transport."""
    latched: bool = False
    on_request: bool = False
    """Whether it is recorded only with `--ideal`."""


class MessageBuilder(ABC, Generic[S]):
    """Builds the messages of one sensor. A subclass must set `message_type` and define `build`."""

    message_type: str
    """The type of the sensor's own topic, such as `sensor_msgs/msg/Range`."""
    size: int = 0
    """A message's bytes, where it is large enough to need a larger transport."""
    on_demand: bool = False
    """Whether the sensor computes its own message only while somebody takes it."""
    companions: Mapping[str, Companion] = {}
    """The messages of a `MultiTopic` sensor's further topics, by suffix."""
    annotations: Mapping[str, Companion] = {}
    """The messages of an `Annotating` sensor's ground-truth products, by name."""

    def __init__(self, sensor: S, codec: Codec) -> None:
        self.sensor = sensor
        self.codec = codec

    @abstractmethod
    def build(self, header: Message, measurement: Measurement) -> Message:
        """Return a measurement's message, as `codec.blank` makes one, or its serialised bytes.

        With `on_demand`, return None if the sensor did not compute it.
        """

    def serialize(self, measurement: Measurement) -> bytes | None:
        """Return the bytes of a measurement's message, or None if it has none."""
        message = self.build(self.codec.header(measurement.stamp, measurement.frame), measurement)
        return None if message is None else self.codec.serialize(message)

    def serialize_all(self, measurements: Sequence[Measurement]) -> Sequence[bytes | None]:
        """Return what `serialize` does for each of some measurements, which share a frame."""
        return list(map(self.serialize, measurements))

    def build_companion(self, suffix: str, header: Message, measurement: Measurement) -> Message:
        """Return the message of a further topic, or None if this measurement has none."""
        raise KeyError(suffix)

    def build_annotation(self, name: str, header: Message, product: Measurement) -> Message:
        """Return the message of a ground-truth product, whose values come from `annotate`."""
        raise KeyError(name)


class TemplateBuilder(MessageBuilder[S]):
    """A builder that fills a `Template`, and so has no use for a header."""

    @abstractmethod
    def serialize(self, measurement: Measurement) -> bytes | None:
        """Return the bytes of a measurement's message, or None if it has none."""

    def build(self, header: Message, measurement: Measurement) -> Message:
        """Return what `serialize` does."""
        return self.serialize(measurement)
