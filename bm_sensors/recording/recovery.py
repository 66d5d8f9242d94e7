"""Mends a recording whose writer was killed or ran out of disk.

A bag is mended by writing its messages again. That gives the bytes which are there already, so only
its end is written, and a full disk is no obstacle. A bag whose bytes come out otherwise, as an
earlier release's do, is written to a copy that then takes its place.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from io import BufferedRandom, FileIO
from pathlib import Path
from typing import IO, Any

from mcap import records

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.outputs import lock_folder, staging_folder
from bm_sensors.formats.bags.mcap_stream import McapStream
from bm_sensors.recording.bag_writer import BagWriter
from bm_sensors.recording.layout import METADATA, RESERVE, TRUTH, bags_of, derived_files, mcap_path
from bm_sensors.recording.manifest import Ending, Manifest, read_manifest
from bm_sensors.recording.reader import Recording


@dataclass(frozen=True)
class Recovery:
    """The outcome of `recover`."""

    manifest: Manifest
    messages: dict[str, int]  # in each bag; empty if nothing needed mending


@dataclass(frozen=True)
class _BagContents:
    """What is left of a bag."""

    whole: bool
    messages: int = 0
    latest: int = 0  # of their times
    data_end: int = 0  # the offset after the last


def recover(folder: Path) -> Recovery:
    """Mend the bags that were cut off. A damaged recording is refused, and left as it is.

    It can be repeated, also after it was itself cut off.
    """
    read_manifest(folder)
    try:
        with lock_folder(folder):
            return _recover(folder, read_manifest(folder))  # a writer may have ended meanwhile
    except OSError as error:
        cause = f"cannot mend the recording: {error.strerror}; nothing is lost by trying again"
        raise RunError(f"{folder}: {cause}") from error


def _recover(folder: Path, manifest: Manifest) -> Recovery:
    bags = {bag: _inspect(bag, manifest) for bag in bags_of(folder)}
    if bags[folder / TRUTH].messages:
        Recording(folder).verify_truth_files()
    if manifest.closed and all(contents.whole for contents in bags.values()):
        return Recovery(manifest, {})
    for path in (folder / RESERVE, *derived_files(folder)):
        path.unlink(missing_ok=True)
    ending = manifest.ending and Ending.RECOVERED  # its absence tells that checksums are absent too
    manifest = replace(manifest, finished=False, end_ns=manifest.start_ns, ending=ending)
    manifest.write(folder)
    for bag, contents in bags.items():
        if not contents.whole:
            _mend(bag, contents.data_end)
    end = max(manifest.start_ns, *(contents.latest for contents in bags.values()))
    manifest = replace(manifest, end_ns=end)
    manifest.write(folder)
    return Recovery(manifest, {bag.name: contents.messages for bag, contents in bags.items()})


def _inspect(bag: Path, manifest: Manifest) -> _BagContents:
    if not (manifest.closed or mcap_path(bag).exists()):
        return _BagContents(whole=False)  # the run was killed as it began
    stream = McapStream(mcap_path(bag))
    count = latest = 0
    for _, _, message in stream.messages():
        count += 1
        latest = max(latest, message.log_time)
    for channel in stream.channels.values():
        described = {"offered_qos_profiles", "topic_type_hash"}.issubset(channel.metadata)
        if not (described and channel.schema_id in stream.schemas):
            raise file_error(stream.path, f"damaged bag: {channel.topic} lacks its description")
    whole = not stream.cut_off and (bag / METADATA).is_file()
    return _BagContents(whole, count, latest, stream.data_end)


def _mend(bag: Path, data_end: int) -> None:
    path = mcap_path(bag)
    bag.mkdir(0o700 if bag.name == TRUTH else 0o777, exist_ok=True)
    path.touch()
    try:
        with _ContinuedFile(path, data_end) as file:
            _write_again(bag, file, data_end)
    except _DiffersError:
        with staging_folder(bag, path.name) as staging:
            with (staging / path.name).open("xb") as copy:
                _write_again(bag, copy, data_end)
            (staging / path.name).replace(path)


def _write_again(bag: Path, file: IO[bytes], data_end: int) -> None:
    """Write the records before `data_end` in the chunks that they had, and close the bag."""
    stream, writer = McapStream(mcap_path(bag)), BagWriter(bag, file)
    channels: dict[int, int] = {}
    for record in stream.records() if data_end else ():
        if isinstance(record, records.Message):
            writer.write([(channels[record.channel_id], record.log_time, record.data)])
        elif isinstance(record, records.Schema):
            writer.add_type(record.name, record.data)
        elif isinstance(record, records.Channel):
            type_name = stream.schemas[record.schema_id].name
            channels[record.id] = writer.add_topic(record.topic, type_name, record.metadata)
        elif stream.data_end == data_end:
            break  # what follows the last chunk is about to be overwritten
        else:
            writer.flush()
    writer.close()


class _DiffersError(Exception):
    """Writing a bag again did not give the bytes that it has."""


class _ContinuedFile(BufferedRandom):
    """A file that is written from its start, but whose first `kept` bytes are only compared."""

    def __init__(self, path: Path, kept: int) -> None:
        super().__init__(FileIO(path, "r+"))
        self._kept = kept

    def write(self, data: Any) -> int:
        overlap = min(max(self._kept - self.tell(), 0), len(data))
        if self.read(overlap) != data[:overlap]:
            raise _DiffersError
        if self.tell() == self._kept:
            self.truncate(self._kept)
        super().write(data[overlap:])
        return len(data)
