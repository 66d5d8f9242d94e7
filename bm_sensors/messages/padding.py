"""Gives all that is sealed on a topic one length, since a cipher hides content but not size.

The padded form is the messages one after another, then zeros, then each message's length, then
their number. Those are 32-bit little-endian integers. A ROS deserialiser ignores all that follows
the first message.
"""

from __future__ import annotations

import struct
import zlib
from collections import deque
from collections.abc import Sequence

_NUMBER = struct.Struct("<I")
_ZLIB = b"\x78"  # how a compressed stream starts, and no CDR message does
_MAX_BEHIND = 100  # batches that may wait, before the length grows


def pad(messages: Sequence[bytes], length: int = 0) -> bytes:
    """Return the padded form of the messages, which has `length` bytes if they fit in that."""
    index = struct.pack(f"<{len(messages) + 1}I", *map(len, messages), len(messages))
    zeros = bytes(max(length - _needed(messages), 0))
    return b"".join((*messages, zeros, index))


def unpad(padded: bytes) -> list[bytes]:
    """Return the serialised messages in a padded form. A batch of events may hold none."""
    [count] = _NUMBER.unpack_from(padded, len(padded) - _NUMBER.size)
    lengths = struct.unpack_from(f"<{count}I", padded, len(padded) - _NUMBER.size * (count + 1))
    messages, start = [], 0
    for length in lengths:
        messages.append(padded[start : start + length])
        start += length
    if padded.startswith(_ZLIB):
        return unpad(zlib.decompress(messages[0]))
    return messages


class Padding:
    """Pads one topic's messages to `length` bytes.

    A message that is longer is compressed. Only if that is not enough does the length grow, for
    the rest of the run. `outgrown` then says that an observer could tell.
    """

    def __init__(self, length: int) -> None:
        self.length = length
        self.outgrown = False
        self._used = False
        self._events: deque[tuple[int, bytes]] = deque()

    def fill(self, messages: Sequence[bytes]) -> bytes:
        """Return the padded form of the messages, compressed if they would not fit."""
        needed = _needed(messages)
        if needed > self.length and self._used:
            compressed = [zlib.compress(pad(messages), 1)]
            if _needed(compressed) <= self.length:
                return pad(compressed, self.length)
            self.outgrown = True
        if needed > self.length:
            self.length = 2 * needed
        self._used = True
        return pad(messages, self.length)

    def keep(self, time: int, message: bytes) -> None:
        """Hold an event's message for a batch."""
        self._events.append((time, message))

    def batch(self, until: float) -> list[bytes]:
        """Take the oldest events up to a time, as many as fit. The rest wait for the next batch."""
        messages: list[bytes] = []
        room = self.length - _NUMBER.size
        flooded = sum(len(event) for _, event in self._events) > _MAX_BEHIND * self.length
        while self._events and self._events[0][0] <= until:
            room -= len(self._events[0][1]) + _NUMBER.size
            if room < 0 and messages and not flooded:
                break
            messages.append(self._events.popleft()[1])
        return messages


def _needed(messages: Sequence[bytes]) -> int:
    return sum(map(len, messages)) + _NUMBER.size * (len(messages) + 1)
