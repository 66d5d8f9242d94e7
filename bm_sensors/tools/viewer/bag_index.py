"""Finds any message of a bag again after one pass, so that no image or cloud stays in memory."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial

from mcap.records import Schema
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bm_sensors.core.errors import file_error
from bm_sensors.formats.bags.mcap_stream import McapStream, messages_at
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import Bag
from bm_sensors.tools.viewer.frames import Delivered

_CHUNKS_KEPT = 24


@dataclass
class _Topic:
    """For each message: its time, the offset of its chunk, and its place in that."""

    schema: Schema
    times: array[int] = field(default_factory=lambda: array("q"))
    offsets: array[int] = field(default_factory=lambda: array("q"))
    places: array[int] = field(default_factory=lambda: array("I"))


class BagIndex:
    """The messages of one bag by topic and time. It needs no index of the file's own."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._topics: dict[str, _Topic] = {}
        self._store = get_typestore(Stores.EMPTY)
        self._registered: set[str] = set()
        self._chunk = lru_cache(_CHUNKS_KEPT)(partial(messages_at, bag.path))

    @property
    def types(self) -> dict[str, str]:
        """The type of each topic that has a message."""
        return {name: topic.schema.name for name, topic in self._topics.items()}

    def scan(self) -> Iterator[tuple[str, int, bytes]]:
        """Make the pass, and yield each message's topic, time and bytes. Damage is an error."""
        stream = McapStream(self._bag.path)
        offset = place = 0
        for channel, schema, message in stream.messages():
            place = place + 1 if stream.record_start == offset else 0
            offset = stream.record_start
            if schema is None:
                raise file_error(self._bag.path, f"damaged bag: {channel.topic} has no type")
            if channel.topic not in self._topics:
                self._topics[channel.topic] = _Topic(schema)
            topic = self._topics[channel.topic]
            if schema.name == topic.schema.name:  # or else a later sensor has taken the name
                topic.times.append(message.log_time)
                topic.offsets.append(offset)
                topic.places.append(place)
                yield channel.topic, message.log_time, message.data
        self._bag.check_end(stream)

    def count(self, topic: str, after: int, until: int) -> int:
        """Return how many of a topic's messages have a time in (`after`, `until`]."""
        if topic not in self._topics:
            return 0
        times = self._topics[topic].times
        return bisect_right(times, until) - bisect_right(times, after)

    def delivered(self, topic: str, stamp: int, count: int) -> list[Delivered]:
        """Return the last `count` messages of a topic up to a stamp, the newest first."""
        if topic not in self._topics:
            return []
        end = bisect_right(self._topics[topic].times, stamp)
        return [self._at(topic, row) for row in reversed(range(max(end - count, 0), end))]

    def first_from(self, topic: str, stamp: int) -> Delivered:
        """Return a topic's first message at or after a stamp, or else its last."""
        times = self._topics[topic].times
        return self._at(topic, min(bisect_right(times, stamp - 1), len(times) - 1))

    def decode(self, topic: str, data: bytes) -> Message:
        """Return the message that a topic's bytes hold, by the definition in the bag."""
        schema = self._topics[topic].schema
        try:
            if schema.name not in self._registered:
                self._store.register(get_types_from_msg(schema.data.decode(), schema.name))
                self._registered.add(schema.name)
            return self._store.deserialize_cdr(data, schema.name)
        except Exception as error:  # the decoders raise whatever the bad bytes lead them to
            cause = f"damaged bag: cannot read a message on {topic}: {str(error)[:200]}"
            raise file_error(self._bag.path, cause) from None

    def _at(self, name: str, row: int) -> Delivered:
        topic = self._topics[name]

        def decode() -> Message:
            messages = self._chunk(topic.offsets[row])
            place = topic.places[row]
            if place >= len(messages) or messages[place].log_time != topic.times[row]:
                raise file_error(self._bag.path, "has changed since it was opened")
            return self.decode(name, messages[place].data)

        return Delivered(topic.times[row], decode)
