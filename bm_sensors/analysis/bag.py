"""Streams a bag's messages, decoded with the definitions that it embeds.

It reads front to back and needs no index, so the bag of a run that was killed is still of use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap import records
from mcap.stream_reader import StreamReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bm_sensors.core.errors import file_error
from bm_sensors.core.time import SECOND
from bm_sensors.wire.codec import Message


class Topic(NamedTuple):
    name: str
    type: str


Listener = Callable[[Message], None]


def stamp_of(time: Message) -> int:
    """A `builtin_interfaces/Time` in nanoseconds."""
    return int(time.sec) * SECOND + int(time.nanosec)


class Bag:
    """Unless its run `finished`, a bag may end anywhere."""

    def __init__(self, folder: Path, finished: bool) -> None:
        self.path = folder / f"{folder.name}.mcap"
        self.cut_off = False
        self.latest = 0  # the latest bag time read
        self.time = 0  # and of the one that a listener is being given
        self._finished = finished
        self._store = get_typestore(Stores.EMPTY)

    def play(self, subscribe: Callable[[Topic], Listener | None]) -> None:
        """`subscribe` is asked at each topic's first message. Without a listener it is skipped."""
        try:
            with self.path.open("rb") as file:
                self._play(file, subscribe)
        except OSError as error:
            raise file_error(self.path, f"cannot read the bag: {error.strerror}") from None

    def _play(self, file: BinaryIO, subscribe: Callable[[Topic], Listener | None]) -> None:
        listeners: dict[int, Listener | None] = {}
        place = "the MCAP structure"
        try:
            for channel, schema, message in _messages(file):
                place, self.time = f"a message on {channel.topic}", message.log_time
                if channel.id not in listeners:
                    listeners[channel.id] = subscribe(Topic(channel.topic, schema.name))
                    if listeners[channel.id]:
                        self._store.register(get_types_from_msg(schema.data.decode(), schema.name))
                if listener := listeners[channel.id]:
                    listener(self._store.deserialize_cdr(message.data, schema.name))
                self.latest = max(self.latest, message.log_time)
                place = "the MCAP structure"
        except OSError:
            raise
        except Exception as error:  # the decoders raise whatever the bad bytes lead them to
            if file.read(1):
                detail = str(error)[:200] or type(error).__name__
                raise file_error(self.path, f"damaged bag: cannot read {place}: {detail}") from None
            if self._finished:
                cause = "damaged bag: it ends before its data does, although the run finished"
                raise file_error(self.path, cause) from None
            self.cut_off = True


def _messages(file: BinaryIO) -> Iterator[tuple[records.Channel, records.Schema, records.Message]]:
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, records.Channel] = {}
    for record in StreamReader(file).records:
        if isinstance(record, records.Message):
            channel = channels[record.channel_id]
            yield channel, schemas[channel.schema_id], record
        elif isinstance(record, records.Channel):
            channels[record.id] = record
        elif isinstance(record, records.Schema):
            schemas[record.id] = record
