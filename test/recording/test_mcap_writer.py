"""The writer gives the bytes of the `mcap` library's own."""

import sys
from io import BytesIO

from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from bm_sensors.recording.mcap_writer import McapWriter

DATA = st.builds(
    lambda text, copies: text * copies, st.binary(max_size=9), st.sampled_from((1, 2**14))
)
ENTRIES = st.tuples(st.integers(0, 5), st.integers(0, 2**63), DATA)
CHUNKS = st.lists(st.lists(ENTRIES, max_size=6), max_size=4)


def numbered(chunks):
    """Each chunk declares a channel, and may use those of the earlier ones."""
    for count, chunk in enumerate(chunks, 1):
        yield f"/é{count}", [(channel % count + 1, time, data) for channel, time, data in chunk]


def written(chunks, compress):
    stream = BytesIO()
    writer = McapWriter(stream, "ros2", "ours", compress=compress)
    schema = writer.add_schema("kind", "ros2msg", b"int8 x")
    for topic, entries in numbered(chunks):
        writer.add_channel(topic, "cdr", schema, {"key": topic})
        writer.add_messages(entries)
        writer.flush()
    writer.finish("name", {"a": "b"})
    return stream.getvalue()


@given(CHUNKS)
def test_a_plain_file_is_that_of_the_library(chunks):
    stream = BytesIO()
    writer = Writer(stream, sys.maxsize, CompressionType.NONE, enable_data_crcs=True)
    writer.start("ros2", "ours")
    schema = writer.register_schema("kind", "ros2msg", b"int8 x")
    for topic, entries in numbered(chunks):
        writer.register_channel(topic, "cdr", schema, {"key": topic})
        for channel, time, data in entries:
            writer.add_message(channel, time, data, time)
        writer.flush()
    writer.add_metadata("name", {"a": "b"})
    writer.finish()
    assert written(chunks, compress=False) == stream.getvalue()


@given(CHUNKS)
def test_the_library_reads_a_compressed_file_by_its_index(chunks):
    reader = make_reader(BytesIO(written(chunks, compress=True)), validate_crcs=True)
    found = [(m.channel_id, m.log_time, m.data) for _, _, m in reader.iter_messages()]
    assert sorted(found) == sorted(entry for _, entries in numbered(chunks) for entry in entries)
