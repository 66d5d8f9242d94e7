"""Writes a rosbag2 folder of version 8, which is Jazzy's: one MCAP file, and `metadata.yaml`."""

from __future__ import annotations

import io
import textwrap
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from ruamel.yaml import YAML

from bm_sensors.core.errors import RunError
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import TopicSpec
from bm_sensors.recording.layout import METADATA, TRUTH, mcap_path
from bm_sensors.recording.mcap_writer import McapWriter

_NEVER = "{sec: 9223372036, nsec: 854775807}"
_CHUNK_SIZE = 2**20
_MAX_TOPICS = 2**16 - 1  # MCAP numbers them with 16 bits


class _Topic(NamedTuple):
    name: str
    type: str
    metadata: dict[str, str]


class BagWriter:
    """Writes the bag in `folder`, whose MCAP file goes to `stream`.

    Messages given to `write` wait in memory until `flush` writes them as one chunk. The same
    calls give the same bytes, which is how `recover` can continue a file in place.
    """

    def __init__(self, folder: Path, stream: IO[bytes]) -> None:
        self._folder = folder
        self._schemas: dict[str, int] = {}
        self._hashes: dict[str, str] = {}  # by type
        self._topics: dict[int, _Topic] = {}
        # Truth repeats itself from step to step. Noisy measurements would gain little.
        self._writer = McapWriter(stream, "ros2", "bm_sensors", compress=folder.name == TRUTH)
        self.write = self._writer.add_messages

    @property
    def room(self) -> int:
        """The bytes of messages that would make the waiting chunk full."""
        return _CHUNK_SIZE - self._writer.waiting

    @property
    def is_full(self) -> bool:
        """Whether a chunk's worth of messages is waiting."""
        return self.room <= 0

    def add(self, spec: TopicSpec, codec: Codec) -> int:
        """Declare a topic and its type, and return the channel for its messages."""
        if spec.type not in self._schemas:
            definition, _ = codec.typestore.generate_msgdef(spec.type, ros_version=2)
            self.add_type(spec.type, definition.encode())
            self._hashes[spec.type] = codec.typestore.hash_rihs01(spec.type)
        metadata = _metadata(_qos(spec), self._hashes[spec.type])
        return self.add_topic("/" + spec.topic.removeprefix("/"), spec.type, metadata)

    def add_type(self, name: str, definition: bytes) -> None:
        """Embed a message definition."""
        self._schemas[name] = self._writer.add_schema(name, "ros2msg", definition)

    def add_topic(self, name: str, type_name: str, metadata: dict[str, str]) -> int:
        """Declare a topic of a type that has been added, and return its channel."""
        if len(self._topics) == _MAX_TOPICS:
            cause = f"a bag holds at most {_MAX_TOPICS:,} topics"
            raise RunError(f"{self._folder}: {cause}; spawn under the names of deleted entities")
        channel = self._writer.add_channel(name, "cdr", self._schemas[type_name], metadata)
        self._topics[channel] = _Topic(name, type_name, metadata)
        return channel

    def flush(self) -> None:
        """Hand the waiting messages to the operating system, where they outlive this process."""
        self._writer.flush()

    def close(self) -> None:
        """Write the metadata and the index. The stream stays open."""
        self.flush()
        text = self._information()
        # Ahead of the footer, so that a bag whose MCAP file is whole lacks nothing.
        (self._folder / METADATA).write_text(
            "rosbag2_bagfile_information:\n" + textwrap.indent(text, "  "), encoding="utf-8"
        )
        self._writer.finish("rosbag2", {"serialized_metadata": text.strip()})

    def _information(self) -> str:
        name = mcap_path(self._folder).name
        first, last, counts = self._writer.first, self._writer.last, self._writer.counts

        def extent() -> dict[str, object]:
            return {
                "starting_time": {"nanoseconds_since_epoch": first},
                "duration": {"nanoseconds": last - first},
                "message_count": sum(counts.values()),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": topic.metadata["offered_qos_profiles"],
                    "type_description_hash": topic.metadata["topic_type_hash"],
                },
                "message_count": counts.get(channel, 0),
            }
            for channel, topic in self._topics.items()
        ]
        information = extent() | {
            "version": 8,
            "storage_identifier": "mcap",
            "relative_file_paths": [name],
            "files": [extent() | {"path": name}],
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": None,
            "ros_distro": "bm_sensors",
        }
        yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
        yaml.default_flow_style = False
        yaml.dump(information, stream)
        return stream.getvalue()


@cache
def _metadata(qos: str, type_hash: str) -> dict[str, str]:
    """Like topics share one, as a run that spawns under new names may have thousands."""
    return {"offered_qos_profiles": qos, "topic_type_hash": type_hash}


def _qos(spec: TopicSpec) -> str:
    """So that `ros2 bag play` offers what the live node does, and latches `/tf_static`.

    The numbers are rmw's: 1 is keep-last, reliable, transient-local and automatic.
    """
    return (
        f"- history: 1\n  depth: {spec.depth}\n  reliability: {1 if spec.reliable else 2}\n"
        f"  durability: {1 if spec.latched else 2}\n  deadline: {_NEVER}\n  lifespan: {_NEVER}\n"
        f"  liveliness: 1\n  liveliness_lease_duration: {_NEVER}\n"
        "  avoid_ros_namespace_conventions: false"
    )
