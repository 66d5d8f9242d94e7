"""Writes an indexed MCAP file, as mcap.dev/spec describes it, with every checksum.

The bytes are those of the `mcap` library's writer, and its records are used for all that is rare.
Messages, chunks and indexes are packed here, because that writer makes a dozen calls for each
message and copies a large one five times.
"""

from __future__ import annotations

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import IO

from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from zlib_ng.zlib_ng import crc32  # several times as fast as zlib's, which a cloud would notice
from zstandard import ZstdCompressor

Entry = tuple[int, int, bytes]  # channel, time and a serialised message

_MAGIC = b"\x89MCAP0\r\n"
_LARGE = 2**16  # bytes, from which a message is written as it is, and not joined to its neighbours
_ZSTD_LEVEL = 1  # level 3 takes half as long again, to save 1 %

# Each record begins with its opcode and the length of the rest.
_PREFIX = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<BQHIQQ")  # channel, sequence, log time, publish time; then the data
_MESSAGE_INDEX = struct.Struct("<BQHI")  # channel, length; then times and offsets
_CHUNK = struct.Struct("<QQQI")  # first and last time, plain size, checksum
_CHUNK_INDEX = struct.Struct("<QQQQI")  # first and last time, offset, size, length of the offsets
_OFFSET = struct.Struct("<HQ")  # of a channel's message index
_SIZE = struct.Struct("<Q")
_FOOTER = struct.Struct("<BQQQ")  # offsets of the summary and of its offsets; then the checksum


class McapWriter:
    """Writes to `stream`, from its start. Messages wait until `flush` makes a chunk of them.

    `counts`, `first` and `last` describe the messages that have been flushed.
    """

    def __init__(self, stream: IO[bytes], profile: str, library: str, *, compress: bool) -> None:
        self.counts: dict[int, int] = {}  # by channel
        self.first = self.last = 0  # of the times
        self.waiting = 0  # bytes of messages
        self._stream = stream
        self._position = self._crc = 0
        self._compressor = ZstdCompressor(level=_ZSTD_LEVEL) if compress else None
        self._compression = _string(b"zstd" if compress else b"")

        # The chunk that is waiting.
        self._pieces: list[bytes] = []
        self._size = 0
        self._indexes: dict[int, list[int]] = defaultdict(list)  # times and offsets, by channel

        # The summary.
        self._schemas: list[bytes] = []
        self._channels: list[bytes] = []
        self._chunk_indexes = bytearray()
        self._chunk_count = 0
        self._write(_MAGIC + _encoded(records.Header(profile=profile, library=library)))

    def add_schema(self, name: str, encoding: str, data: bytes) -> int:
        """Embed a message definition, and return its id."""
        number = len(self._schemas) + 1
        schema = records.Schema(id=number, name=name, encoding=encoding, data=data)
        self._schemas.append(self._add_to_chunk(schema))
        return number

    def add_channel(self, topic: str, encoding: str, schema: int, metadata: dict[str, str]) -> int:
        """Declare a topic, and return the id of its channel."""
        number = len(self._channels) + 1
        channel = records.Channel(
            id=number, topic=topic, message_encoding=encoding, schema_id=schema, metadata=metadata
        )
        self._channels.append(self._add_to_chunk(channel))
        return number

    def add_messages(self, entries: Iterable[Entry]) -> None:
        """Add messages to the chunk that is waiting."""
        pieces, indexes, offset = self._pieces, self._indexes, self._size
        head, opcode = _MESSAGE.pack, int(Opcode.MESSAGE)
        prefix, fields = _PREFIX.size, _MESSAGE.size - _PREFIX.size
        before = len(pieces)
        for channel, time, data in entries:
            length = fields + len(data)
            pieces += (head(opcode, length, channel, 0, time, time), data)
            indexes[channel] += (time, offset)
            offset += prefix + length
        self.waiting += offset - self._size - (len(pieces) - before) // 2 * _MESSAGE.size
        self._size = offset

    def flush(self) -> None:
        """Write the waiting messages, if there are any, and hand all to the operating system."""
        if self._indexes:
            self._write_chunk()
        self._stream.flush()

    def finish(self, name: str, metadata: dict[str, str]) -> None:
        """End the file with one record of metadata, and the summary. The stream stays open."""
        self.flush()
        record = _encoded(records.Metadata(name=name, metadata=metadata))
        index = records.MetadataIndex(offset=self._position, length=len(record), name=name)
        self._write(record)
        self._write(_encoded(records.DataEnd(data_section_crc=self._crc)))
        groups: dict[Opcode, bytes | bytearray] = {
            Opcode.SCHEMA: b"".join(self._schemas),
            Opcode.CHANNEL: b"".join(self._channels),
            Opcode.STATISTICS: _encoded(self._statistics()),
            Opcode.CHUNK_INDEX: self._chunk_indexes,
            Opcode.ATTACHMENT_INDEX: b"",
            Opcode.METADATA_INDEX: _encoded(index),
        }
        summary, self._crc = self._position, 0
        offsets = b""
        for opcode, group in groups.items():
            offset = records.SummaryOffset(
                group_opcode=opcode, group_start=self._position, group_length=len(group)
            )
            offsets += _encoded(offset)
            self._write(group)
        length = _FOOTER.size - _PREFIX.size + 4
        self._write(offsets + _FOOTER.pack(Opcode.FOOTER, length, summary, self._position))
        self._write(self._crc.to_bytes(4, "little") + _MAGIC)
        self._stream.flush()

    def _add_to_chunk(self, record: records.Schema | records.Channel) -> bytes:
        data = _encoded(record)
        self._pieces.append(data)
        self._size += len(data)
        return data

    def _write_chunk(self) -> None:
        """Write the chunk and the index of each of its channels, and note where they are."""
        blocks, crc = self._take_blocks(), 0
        for block in blocks:
            crc = crc32(block, crc)
        stored = self._size
        if self._compressor:
            blocks = [self._compressor.compress(b"".join(blocks))]
            stored = len(blocks[0])
        times: list[int] = []
        for index in self._indexes.values():
            times += index[::2]
        first, last = min(times), max(times)
        fields = _CHUNK.pack(first, last, self._size, crc) + self._compression + _SIZE.pack(stored)
        head = _PREFIX.pack(Opcode.CHUNK, len(fields) + stored) + fields

        start, length = self._position, len(head) + stored
        indexes, offsets = self._message_indexes(start + length)
        for block in (head, *blocks, indexes):
            self._write(block)

        fields = _CHUNK_INDEX.pack(first, last, start, length, len(offsets)) + offsets
        fields += _SIZE.pack(len(indexes)) + self._compression
        fields += _SIZE.pack(stored) + _SIZE.pack(self._size)
        self._chunk_indexes += _PREFIX.pack(Opcode.CHUNK_INDEX, len(fields)) + fields
        self.first = min(self.first, first) if self._chunk_count else first
        self.last = max(self.last, last)
        self._chunk_count += 1
        self._indexes.clear()
        self._size = self.waiting = 0

    def _take_blocks(self) -> list[bytes]:
        """The chunk's contents: each large message, between blocks that join all else."""
        pieces, blocks, start = self._pieces, [], 0
        for place, piece in enumerate(pieces if self._size >= _LARGE else ()):
            if len(piece) >= _LARGE:
                blocks += [b"".join(pieces[start:place]), piece]
                start = place + 1
        blocks.append(b"".join(pieces[start:]))
        self._pieces = []
        return blocks

    def _message_indexes(self, position: int) -> tuple[bytes, bytes]:
        """The chunk's index records, and their offsets if they are written at `position`."""
        counts, opcode = self.counts, int(Opcode.MESSAGE_INDEX)
        index_parts, offset_parts = [], []
        for channel, index in self._indexes.items():
            counts[channel] = counts.get(channel, 0) + len(index) // 2
            numbers = array("Q", index).tobytes()
            length = _MESSAGE_INDEX.size - _PREFIX.size + len(numbers)
            index_parts += [_MESSAGE_INDEX.pack(opcode, length, channel, len(numbers)), numbers]
            offset_parts.append(_OFFSET.pack(channel, position))
            position += _PREFIX.size + length
        return b"".join(index_parts), b"".join(offset_parts)

    def _statistics(self) -> records.Statistics:
        return records.Statistics(
            message_count=sum(self.counts.values()),
            schema_count=len(self._schemas),
            channel_count=len(self._channels),
            attachment_count=0,
            metadata_count=1,
            chunk_count=self._chunk_count,
            message_start_time=self.first,
            message_end_time=self.last,
            channel_message_counts=self.counts,
        )

    def _write(self, data: bytes | bytearray) -> None:
        self._stream.write(data)
        self._crc = crc32(data, self._crc)
        self._position += len(data)


def _encoded(record: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]


def _string(text: bytes) -> bytes:
    return len(text).to_bytes(4, "little") + text
