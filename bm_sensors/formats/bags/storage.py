"""The serialised messages in one file of a bag: MCAP, SQLite or ROS 1.

A file that was cut has lost its index, so it is read from front to back.
"""

from __future__ import annotations

import bz2
import sqlite3
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bm_sensors.core.errors import file_error

Wanted = Callable[[str, str], bool]  # takes a topic and its type

_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_SQLITE_MAGIC = b"SQLite format 3\0"
_MCAP_MAGIC = b"\x89MCAP"
_LARGEST_CHUNK = 2**24  # bytes
_BAD_RECORD = (OSError, ValueError, RuntimeError, KeyError, AssertionError, struct.error)


class RawMessage(NamedTuple):
    """A message that has yet to be decoded."""

    topic: str
    type: str
    encoding: str
    time: int  # when it was received, ns
    data: bytes


class Storage(ABC):
    """One pass over a file, which enters each topic's type in `types` and may set `cut_off`."""

    def __init__(self, path: Path, types: dict[str, str]) -> None:
        self.path, self.types = path, types
        self.cut_off = False

    @abstractmethod
    def messages(self, wanted: Wanted) -> Iterator[RawMessage]:
        """Those of the wanted topics, in the order of the file."""

    def _declare(self, topic: str, kind: str, wanted: Wanted) -> tuple[str, str] | None:
        """Takes note of a topic. If it is wanted, gives its name and type as ROS 2 spells them."""
        topic = "/" + topic.lstrip("/")
        if kind.count("/") == 1:
            kind = kind.replace("/", "/msg/")
        if kind == "tf/msg/tfMessage":
            kind = "tf2_msgs/msg/TFMessage"
        if not wanted(topic, kind):
            self.types.setdefault(topic, kind)
            return None
        self.types[topic] = kind
        return topic, kind


def storage_for(path: Path, types: dict[str, str]) -> Storage:
    """The reader for a file, by its first bytes."""
    if not path.is_file():
        raise file_error(path, "this is a pipe or a device; save its contents as a file")
    with path.open("rb") as file:
        start = file.read(len(_SQLITE_MAGIC))
    for magic, kind in ((_MCAP_MAGIC, _Mcap), (_SQLITE_MAGIC, _Sqlite), (_ROS1_MAGIC, _Ros1)):
        if start.startswith(magic):
            return kind(path, types)
    cause = "it is no MCAP file, SQLite database or ROS 1 bag" if start else "the file is empty"
    raise file_error(path, f"cannot read the bag: {cause}")


class _Mcap(Storage):
    def messages(self, wanted: Wanted) -> Iterator[RawMessage]:
        from bm_sensors.formats.bags.mcap_stream import McapStream

        stream = McapStream(self.path)
        topics: dict[int, tuple[str, str] | None] = {}
        for channel, schema, message in stream.messages():
            if channel.id not in topics:
                topics[channel.id] = self._declare(
                    channel.topic, schema.name if schema else "", wanted
                )
            if topic := topics[channel.id]:
                yield RawMessage(*topic, channel.message_encoding, message.log_time, message.data)
        for channel in stream.channels.values():  # some have no messages
            schema = stream.schemas.get(channel.schema_id)
            self._declare(channel.topic, schema.name if schema else "", wanted)
        self.cut_off = stream.cut_off


class _Sqlite(Storage):
    def messages(self, wanted: Wanted) -> Iterator[RawMessage]:
        # A recorder that was killed may have left its latest messages in a write-ahead log.
        has_log = self.path.with_name(self.path.name + "-wal").exists()
        self.cut_off = not has_log and self._lacks_pages()
        address = self.path.resolve().as_uri() + ("?mode=ro" if has_log else "?immutable=1")
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a short file whole
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
            topics = {
                number: (*topic, encoding)
                for number, name, kind, encoding in rows
                if (topic := self._declare(name, kind, wanted))
            }
            marks = ", ".join("?" * len(topics))
            data = f"CASE WHEN topic_id IN ({marks}) THEN data END"
            query = f"SELECT topic_id, timestamp, {data} FROM messages ORDER BY id"
            try:
                for number, time, payload in database.execute(query, list(topics)):
                    if number is None:
                        raise sqlite3.DatabaseError("a message is blank")
                    if number in topics:
                        name, kind, encoding = topics[number]
                        yield RawMessage(name, kind, encoding, time, payload)
            except sqlite3.DatabaseError as error:
                if not self.cut_off:
                    raise file_error(self.path, f"damaged bag: {error}") from None

    def _lacks_pages(self) -> bool:
        """Whether the file is shorter than its header says."""
        with self.path.open("rb") as file:
            page_size, pages = struct.unpack(">16xH10xI", file.read(32))
        return bool(self.path.stat().st_size < (65536 if page_size == 1 else page_size) * pages)


class _Ros1(Storage):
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
            try:
                for connection, time, data in bag.messages(chosen) if chosen else ():
                    if topic := topics[connection.id]:
                        yield RawMessage(*topic, "ros1", time, data)
            except (ReaderError, *_BAD_RECORD) as error:
                raise file_error(self.path, f"damaged bag: {error!s:.200}") from None

    def _without_index(self, wanted: Wanted) -> Iterator[RawMessage]:
        """`rosbags` refuses a bag that was cut, so its records are walked with its helpers."""
        from rosbags.rosbag1.reader import Header, ReaderError, read_uint32

        size, self.cut_off = self.path.stat().st_size, True
        with self.path.open("rb") as file:
            file.seek(len(_ROS1_MAGIC))
            header = Header.read(file)
            if header.get("encryptor"):
                raise file_error(self.path, "this bag is encrypted; run rosbag decrypt on it")
            file.seek(read_uint32(file), 1)
            index = header.get_uint64("index_pos")  # 0 until the recorder closes the file
            has_all_chunks = 0 < index <= size
            try:
                yield from self._records(file, index if has_all_chunks else size, wanted, {})
            except (ReaderError, *_BAD_RECORD):
                if has_all_chunks or size - file.tell() > _LARGEST_CHUNK:
                    cause = f"damaged bag: before byte {file.tell():,}; try rosbag reindex"
                    raise file_error(self.path, cause) from None

    def _records(
        self, file: BinaryIO, end: int, wanted: Wanted, topics: dict[int, tuple[str, str] | None]
    ) -> Iterator[RawMessage]:
        from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32

        while file.tell() < end:
            header = Header.read(file)
            kind = RecordType(header.get_uint8("op"))
            if kind == RecordType.CONNECTION:
                name, fields = header.get_string("topic"), Header.read(file)
                number = header.get_uint32("conn")
                topics[number] = self._declare(name, fields.get_string("type"), wanted)
                continue
            length = read_uint32(file)
            if kind == RecordType.CHUNK:
                # The records of a plain chunk simply follow.
                if header.get_string("compression") != "none":
                    data = _decompress(header.get_string("compression"), read_bytes(file, length))
                    yield from self._records(BytesIO(data), len(data), wanted, topics)
            elif kind == RecordType.MSGDATA and (topic := topics[header.get_uint32("conn")]):
                yield RawMessage(*topic, "ros1", header.get_time("time"), read_bytes(file, length))
            elif file.seek(length, 1) > end:
                raise ValueError("a record is longer than the file")


def _decompress(method: str, data: bytes) -> bytes:
    import lz4.frame

    plain: bytes = {"bz2": bz2.decompress, "lz4": lz4.frame.decompress}[method](data)
    return plain
