"""The serialised messages of a ROS 1 bag, in version 2.0 of its format.

`rosbags` reads a whole bag. It refuses one that was cut, and has no public way to read single
records, so those are walked here. A record is a header and data, each after its length. A header
is a list of `name=value` fields, again each after its length.
"""

from __future__ import annotations

import bz2
import struct
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from typing import BinaryIO

from bm_sensors.core.errors import file_error
from bm_sensors.core.time import SECOND
from bm_sensors.formats.bags.storage import RawMessage, Storage, Wanted

_MESSAGE, _CHUNK, _CONNECTION = 2, 5, 7  # the values of a record's `op`
_OPERATIONS = range(2, 8)
_MAX_CHUNK = 2**24  # bytes; an error further than this from the end is damage, and no cut
_BAD_RECORD = (OSError, ValueError, RuntimeError, KeyError, AssertionError, struct.error)


class Ros1Storage(Storage):
    """A ROS 1 bag."""

    magic = b"#ROSBAG V2.0\n"

    def messages(self, wanted: Wanted) -> Iterator[RawMessage]:
        from rosbags.rosbag1 import Reader, ReaderError

        bag = Reader(self.path)
        try:
            bag.open()
        except (ReaderError, *_BAD_RECORD):
            yield from self._without_index(wanted)
            return
        with closing(bag):
            topics = {c.id: self._declare(c.topic, c.msgtype, wanted) for c in bag.connections}
            chosen = [connection for connection in bag.connections if topics[connection.id]]
            if not chosen:  # which `rosbags` would take to mean all
                return
            try:
                for connection, time, data in bag.messages(chosen):
                    topic = topics[connection.id]
                    if topic:
                        yield RawMessage(*topic, "ros1", time, data)
            except (ReaderError, *_BAD_RECORD) as error:
                raise file_error(self.path, f"damaged bag: {error!s:.200}") from None

    def _without_index(self, wanted: Wanted) -> Iterator[RawMessage]:
        size = self.path.stat().st_size
        self.cut_off = True
        with self.path.open("rb") as file:
            file.seek(len(self.magic))
            header = _read_header(file)
            if header.get("encryptor"):
                raise file_error(self.path, "this bag is encrypted; run rosbag decrypt on it")
            file.seek(_read_length(file), 1)
            (index,) = struct.unpack("<Q", header["index_pos"])  # 0 until the file is closed
            has_all_chunks = 0 < index <= size
            end = index if has_all_chunks else size
            try:
                yield from self._records(file, end, wanted, {})
            except _BAD_RECORD:
                if has_all_chunks or size - file.tell() > _MAX_CHUNK:
                    cause = f"damaged bag: before byte {file.tell():,}; try rosbag reindex"
                    raise file_error(self.path, cause) from None

    def _records(
        self, file: BinaryIO, end: int, wanted: Wanted, topics: dict[bytes, tuple[str, str] | None]
    ) -> Iterator[RawMessage]:
        """The wanted messages up to the offset `end`. `topics` gathers the connections."""
        while file.tell() < end:
            header = _read_header(file)
            (operation,) = struct.unpack("B", header["op"])
            if operation not in _OPERATIONS:
                raise ValueError("no record starts here")
            if operation == _CONNECTION:
                kind = _read_header(file)["type"].decode()
                topics[header["conn"]] = self._declare(header["topic"].decode(), kind, wanted)
                continue
            length = _read_length(file)
            topic = topics[header["conn"]] if operation == _MESSAGE else None
            if operation == _CHUNK:
                # The records of a plain chunk simply follow.
                if header["compression"] != b"none":
                    data = _decompress(header["compression"].decode(), _read_exactly(file, length))
                    yield from self._records(BytesIO(data), len(data), wanted, topics)
            elif topic:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                time = seconds * SECOND + nanoseconds
                yield RawMessage(*topic, "ros1", time, _read_exactly(file, length))
            elif file.seek(length, 1) > end:
                raise ValueError("a record is longer than the file")


def _read_header(file: BinaryIO) -> dict[str, bytes]:
    length = _read_length(file)
    block = BytesIO(_read_exactly(file, length))
    fields = {}
    while block.tell() < length:
        name, equals, value = _read_exactly(block, _read_length(block)).partition(b"=")
        if not equals:
            raise ValueError("a record's header has a field without a name")
        fields[name.decode()] = value
    return fields


def _read_length(file: BinaryIO) -> int:
    return int.from_bytes(_read_exactly(file, 4), "little")


def _read_exactly(file: BinaryIO, length: int) -> bytes:
    data = file.read(length)
    if len(data) < length:
        raise ValueError("it ends within a record")
    return data


def _decompress(method: str, data: bytes) -> bytes:
    import lz4.frame

    plain: bytes = {"bz2": bz2.decompress, "lz4": lz4.frame.decompress}[method](data)
    return plain
