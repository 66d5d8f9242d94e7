"""Streams a bag's messages, decoded with the definitions that it embeds.

It reads front to back and needs no index, so the bag of a run that was killed is still of use.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bm_sensors.core.errors import InputError, RunError, file_error
from bm_sensors.core.time import SECOND
from bm_sensors.formats.bags.mcap_stream import McapStream
from bm_sensors.messages.codec import Message
from bm_sensors.recording.layout import mcap_path


class Topic(NamedTuple):
    """A topic's name and its message type."""

    name: str
    type: str


Listener = Callable[[Message], None]


def stamp_of(time: Message) -> int:
    """Return a `builtin_interfaces/Time` in nanoseconds."""
    return int(time.sec) * SECOND + int(time.nanosec)


class Bag:
    """One bag of a recording, which is read from front to back.

    A bag that its writer `closed` must be whole. Any other may end anywhere, which sets `cut_off`.
    """

    def __init__(self, folder: Path, closed: bool) -> None:
        self.path = mcap_path(folder)
        self.cut_off = False
        self.latest = 0  # the latest bag time read
        self.time = 0  # the bag time of the message that a listener is being given
        self._closed = closed
        self._store = get_typestore(Stores.EMPTY)

    def play(self, subscribe: Callable[[Topic], Listener | None]) -> None:
        """Give each message to its topic's listener. Damage raises `InputError`.

        `subscribe` is asked at each topic's first message. Without a listener it is skipped.
        """
        stream = McapStream(self.path)
        listeners: dict[int, Listener | None] = {}
        registered: set[int] = set()
        for channel, schema, message in stream.messages():
            self.time = message.log_time
            try:
                if schema is None:
                    raise ValueError("its type is not defined")
                if channel.id not in listeners:
                    listeners[channel.id] = subscribe(Topic(channel.topic, schema.name))
                    if listeners[channel.id] and schema.id not in registered:
                        registered.add(schema.id)
                        self._store.register(get_types_from_msg(schema.data.decode(), schema.name))
                listener = listeners[channel.id]
                if listener:
                    listener(self._store.deserialize_cdr(message.data, schema.name))
            except (InputError, RunError):
                raise  # a listener's own
            except Exception as error:  # the decoders raise whatever the bad bytes lead them to
                detail = str(error)[:200] or type(error).__name__
                cause = f"damaged bag: cannot read a message on {channel.topic}: {detail}"
                raise file_error(self.path, cause) from None
            self.latest = max(self.latest, message.log_time)
        self.check_end(stream)

    def verify(self) -> None:
        """Check the bag for damage without decoding its messages. Damage raises `InputError`."""
        stream = McapStream(self.path)
        stream.verify()
        self.check_end(stream)

    def check_end(self, stream: McapStream) -> None:
        """After a pass, raise `InputError` if the bag was closed and yet is cut off."""
        if self._closed and stream.cut_off:
            cause = "damaged bag: it ends before its data does, although it was closed; "
            raise file_error(self.path, cause + "`bm-sensors recover` keeps what is left")
        self.cut_off = stream.cut_off
