"""Messages that differ only in a few fields, made without serialising each one."""

from __future__ import annotations

import struct
from copy import deepcopy
from typing import Any

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Codec, Message

Packer = tuple[Any, ...]  # see `Template.packer`

_STAMP = struct.Struct("<iI").pack


def stamp_bytes(nanoseconds: int) -> bytes:
    """Return the bytes of a `builtin_interfaces/Time`."""
    return _STAMP(nanoseconds // SECOND, nanoseconds % SECOND)


class Template:
    """The bytes of `message`, with a gap for each of the `fields`.

    A field is a dotted path, such as `header.stamp` or `transforms.0.transform`, to a number, an
    array of numbers, or a message of numbers without padding. They are listed in the message's
    own order. An array keeps the length that it has in `message`.

    The gaps are found by serialising the message twice, with other bytes in those fields. So
    `rosbags` alone knows the layout.
    """

    def __init__(self, codec: Codec, message: Message, *fields: str) -> None:
        marked = deepcopy(message)
        versions = []
        for byte in (0, 1):
            sizes = [_mark(codec, marked, field.split("."), byte) for field in fields]
            versions.append(codec.serialize(marked))
        data = versions[1]
        differs = (np.frombuffer(versions[0], np.uint8) != np.frombuffer(data, np.uint8)).tobytes()
        self._size = len(data)
        self._parts: list[Any] = []  # the fixed bytes, and a place for a field after each
        end = 0
        for field, size in zip(fields, sizes, strict=True):
            start = differs.find(1, end) if size else end
            if start < 0 or differs.count(1, start, start + size) != size:
                raise ValueError(f"{field} is out of order, or has padding")
            self._parts += (data[end:start], None)
            end = start + size
        self._parts.append(data[end:])
        if differs.count(1) != sum(sizes):
            raise ValueError("a field's value is also that of another field")

    def packer(self, *formats: str) -> Packer:
        """Return a quicker form for the most frequent messages, given each field's `struct` format.

        It is a function, and then the fixed bytes. Call the function with those and the fields'
        values in turn.
        """
        fixed = self._parts[::2]
        pairs = zip(fixed, (*formats, ""), strict=True)
        layout = struct.Struct("<" + "".join(f"{len(part)}s{field}" for part, field in pairs))
        if layout.size != self._size:
            raise ValueError(f"the formats make a message of {layout.size} bytes, not {self._size}")
        return (layout.pack, *fixed)

    def fill(self, *values: Any) -> bytes:
        """Return the serialised message, given each field as bytes or as a contiguous array."""
        parts = self._parts.copy()
        parts[1::2] = values
        data = b"".join(parts)
        if len(data) != self._size:
            raise ValueError(f"the fields make a message of {len(data)} bytes, not {self._size}")
        return data


def _mark(codec: Codec, message: Message, path: list[str], byte: int) -> int:
    """Set each byte of the field at `path` to `byte`, and return how many there are."""
    *parents, name = path
    for parent in parents:
        message = message[int(parent)] if parent.isdigit() else getattr(message, parent)
    value = getattr(message, name)
    if hasattr(value, "__msgtype__"):
        fields = codec.typestore.fielddefs[value.__msgtype__][1]
        return sum(_mark(codec, value, [inner], byte) for inner, _ in fields)
    if isinstance(value, np.ndarray):
        setattr(message, name, np.full(value.nbytes, byte, np.uint8).view(value.dtype))
        return value.nbytes
    detail: Any = dict(codec.typestore.fielddefs[message.__msgtype__][1])[name][1]
    number = np.dtype("uint8" if detail[0] in ("byte", "char", "octet") else detail[0])
    setattr(message, name, np.full(number.itemsize, byte, np.uint8).view(number).item())
    return int(number.itemsize)
