"""Reads an MCAP file from front to back, and tells a cut end from damage.

The `mcap` library decodes the records. Its own stream reader is not enough here: it steps over a
block of zeros, returns the part of a message that a cut left, and ignores the summary's checksum.
So this calls the decoders behind that reader, and `requirements.txt` bounds the library's version.
The format is that of mcap.dev/spec.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import (
    Channel,
    Chunk,
    DataEnd,
    Footer,
    Header,
    McapRecord,
    Message,
    MessageIndex,
    Schema,
    Statistics,
)
from mcap.stream_reader import CRCValidationError, breakup_chunk

from bm_sensors.core.errors import file_error

Record = Schema | Channel | Message | Chunk

_MAGIC = b"\x89MCAP0\r\n"
_RECORD_PREFIX = struct.Struct("<BQ")  # a record's opcode and length
_CHUNK_FIELDS = struct.Struct("<16xQIIQ")  # size, checksum, length of the compression's name, size
_FIRST_PRIVATE_OPCODE = 0x80
_MAX_RECORD = 2**32  # bytes
_BLOCK = 2**20
_DECODED = {
    Opcode.HEADER: Header,
    Opcode.FOOTER: Footer,
    Opcode.SCHEMA: Schema,
    Opcode.CHANNEL: Channel,
    Opcode.CHUNK: Chunk,
    Opcode.MESSAGE_INDEX: MessageIndex,
    Opcode.STATISTICS: Statistics,
    Opcode.DATA_END: DataEnd,
}


class _CutOffError(Exception):
    """The data ends within a record."""


class _StrictBytes(BytesIO):
    """Bytes that refuse to be read beyond their end."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if len(data) != size:
            raise _CutOffError
        return data


class McapStream:
    """One pass over an MCAP file, which needs no index.

    Damage raises `InputError`, at the latest when the pass ends. It is found by every checksum that
    the file has, and by comparing the messages with the file's indexes and statistics. A file that
    merely ends early gives its whole chunks and messages, and sets `cut_off`. A chunk that was cut
    is lost if it is compressed or has a checksum, which can no longer be checked.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cut_off = False
        self.data_end = 0  # the offset after the last message read, or after its chunk
        self.schemas: dict[int, Schema] = {}
        self.channels: dict[int, Channel] = {}
        self._start = self._stop = 0  # of the record being read
        self._crc = 0  # of the section being read, up to that record
        self._count = 0
        self._in_chunk: Counter[int] = Counter()  # the latest chunk's messages, by channel

    @property
    def record_start(self) -> int:
        """The offset of the latest message's chunk, or its own if it has none."""
        return self._start

    def messages(self) -> Iterator[tuple[Channel, Schema | None, Message]]:
        """Yield each message in the order of the file, with its channel and any schema."""
        for record in self.records():
            if isinstance(record, Message):
                channel = self.channels[record.channel_id]
                yield channel, self.schemas.get(channel.schema_id), record

    def verify(self) -> None:
        """Make the pass for its checks alone."""
        for _ in self.records():
            pass

    def records(self) -> Iterator[Record]:
        """Yield each schema, channel and message once. A chunk comes after its contents."""
        try:
            with self.path.open("rb") as file:
                try:
                    yield from self._read_file(file)
                except OSError:
                    raise
                except Exception as error:  # decoders raise whatever the bad bytes lead them to
                    if not _ends_early(file, self._stop, error):
                        raise file_error(self.path, _damage(self._start, error)) from None
                    self.cut_off = True
        except OSError as error:
            raise file_error(self.path, f"cannot read the bag: {error.strerror}") from None

    def _read_file(self, file: BinaryIO) -> Iterator[Record]:
        size = os.fstat(file.fileno()).st_size
        self._read_magic(file)
        self._crc = zlib.crc32(_MAGIC)
        record = None
        while not isinstance(record, Footer):
            record = self._read_record(file, size)
            if isinstance(record, Chunk):
                yield from self._open_chunk(record)
            elif isinstance(record, Schema | Channel | Message):
                if self._register(record):
                    yield record
            else:
                self._check_counts(record)
        self._read_magic(file)
        if self._stop < size:  # which hides the footer from readers that begin with it
            self._start, self._stop = self._stop, self._stop + 1
            raise ValueError("more follows its end")

    def _read_magic(self, file: BinaryIO) -> None:
        self._start, self._stop = self._stop, self._stop + len(_MAGIC)
        found = file.read(len(_MAGIC))
        if not _MAGIC.startswith(found):
            raise ValueError("the mark of an MCAP file is missing")
        if found != _MAGIC:
            raise _CutOffError

    def _read_record(self, file: BinaryIO, size: int) -> McapRecord | None:
        """The next record, or None for a kind that says nothing of the messages."""
        self._start, self._stop = self._stop, self._stop + 1
        prefix = file.read(_RECORD_PREFIX.size)
        if len(prefix) < _RECORD_PREFIX.size:
            raise _CutOffError
        opcode, length = _RECORD_PREFIX.unpack(prefix)
        if length > _MAX_RECORD or not (opcode >= _FIRST_PRIVATE_OPCODE or 0 < opcode <= 15):
            raise ValueError("no record starts here")
        self._stop = self._start + _RECORD_PREFIX.size + length
        body = file.read(min(length, size))
        if opcode == Opcode.CHUNK and len(body) < length and _is_plain_chunk(body, length):
            # Go on inside it, to keep the messages before the cut.
            self._stop = file.seek(self._start + _RECORD_PREFIX.size + _CHUNK_FIELDS.size)
            return None
        try:
            record = _decode(opcode, body, length)
        except _CutOffError:
            if len(body) < length:
                raise
            raise ValueError("a record is shorter than its fields") from None
        if len(body) < length:
            if record is None:
                raise _CutOffError
            self._stop = self._start + 1
            raise ValueError("a record is longer than the file")
        self._check_section(record, prefix, body)
        return record

    def _check_section(self, record: McapRecord | None, prefix: bytes, body: bytes) -> None:
        """The data and the summary each end with a checksum, which is 0 where none was made."""
        if isinstance(record, DataEnd):
            if record.data_section_crc not in (0, self._crc):
                raise ValueError("the data before it does not match its checksum")
            self._crc = 0
        elif isinstance(record, Footer):
            if record.summary_crc not in (0, zlib.crc32(prefix + body[:-4], self._crc)):
                raise ValueError("the summary before it does not match its checksum")
        else:
            self._crc = zlib.crc32(body, zlib.crc32(prefix, self._crc))

    def _open_chunk(self, chunk: Chunk) -> Iterator[Record]:
        self._in_chunk.clear()
        for record in breakup_chunk(chunk, validate_crc=True):
            assert isinstance(record, Schema | Channel | Message)
            if isinstance(record, Message):
                self._in_chunk[record.channel_id] += 1
            if self._register(record):
                yield record
        yield chunk

    def _register(self, record: Schema | Channel | Message) -> bool:
        """Take note of a record. Returns False for a definition that is being repeated."""
        if isinstance(record, Message):
            if record.channel_id not in self.channels:
                raise ValueError("a message is on no known channel")
            self._count += 1
            self.data_end = self._stop
            return True
        known: McapRecord
        if isinstance(record, Schema):
            known = self.schemas.setdefault(record.id, record)
        else:
            known = self.channels.setdefault(record.id, record)
        if known != record:
            raise ValueError("a type or topic is defined in two ways")
        return known is record

    def _check_counts(self, record: McapRecord | None) -> None:
        """Counts reveal lost messages in a file that has no checksums."""
        if isinstance(record, MessageIndex):
            if len(record.records) != self._in_chunk.pop(record.channel_id, 0):
                raise ValueError("the chunk before it lacks messages that its index lists")
        elif isinstance(record, Statistics) and record.message_count != self._count:
            raise ValueError(f"it holds {self._count:,} of its {record.message_count:,} messages")


def messages_at(path: Path, offset: int) -> list[Message]:
    """Read again the messages that had this `McapStream.record_start` during a pass."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            opcode, length = _RECORD_PREFIX.unpack(file.read(_RECORD_PREFIX.size))
            record = _decode(opcode, file.read(min(length, path.stat().st_size)), length)
        records = (
            breakup_chunk(record, validate_crc=True) if isinstance(record, Chunk) else [record]
        )
    except Exception:  # decoders raise whatever the bad bytes lead them to
        raise file_error(path, "has changed since it was opened") from None
    return [each for each in records if isinstance(each, Message)]


def _decode(opcode: int, body: bytes, length: int) -> McapRecord | None:
    stream = ReadDataStream(_StrictBytes(body))
    if opcode == Opcode.MESSAGE:
        return cast(Message, Message.read(stream, length))
    if opcode not in _DECODED:
        return None
    record: McapRecord = _DECODED[Opcode(opcode)].read(stream)  # type: ignore[attr-defined]
    return record


def _is_plain_chunk(body: bytes, length: int) -> bool:
    """Whether a chunk of this length, which begins with `body`, is uncompressed and unchecked."""
    if len(body) < _CHUNK_FIELDS.size:
        return False
    size = length - _CHUNK_FIELDS.size
    return _CHUNK_FIELDS.unpack_from(body) == (size, 0, 0, size)


def _ends_early(file: BinaryIO, stop: int, error: Exception) -> bool:
    """Whether the record that was to end at `stop` failed only because the file's data ends.

    After a power cut, a file system may leave zeros in place of the end.
    """
    if isinstance(error, _CutOffError):
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - len(_MAGIC), len(_MAGIC)))
        return file.read() != _MAGIC  # which only a file that was closed ends with
    file.seek(stop - 1)
    blocks = iter(lambda: file.read(_BLOCK), b"")
    return not any(block.strip(b"\0") for block in blocks)


def _damage(offset: int, error: Exception) -> str:
    if isinstance(error, CRCValidationError):
        detail = "a chunk does not match its checksum"
    elif isinstance(error, _CutOffError):
        detail = "a record is longer than the file"
    else:
        detail = str(error)[:200] or "a record cannot be decoded"
    return f"damaged bag: at byte {offset:,}, {detail}"
