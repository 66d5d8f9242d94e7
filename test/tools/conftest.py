import json
from html.parser import HTMLParser

import pytest

from bm_sensors.formats.bags.mcap_stream import McapStream
from bm_sensors.recording.bag_writer import BagWriter
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.report.page import write_report


class Page(HTMLParser):
    """A report as a browser would parse it."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.rows = set(), [], "", {}
        self._cells = None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ("src", "href")]
        if tag == "tr":
            self._cells = []
        elif tag in ("td", "th"):
            self._cells.append("")

    def handle_endtag(self, tag):
        if tag == "tr":
            self.rows[self._cells[0]], self._cells = self._cells[1:], None

    def handle_data(self, data):
        self.text += data + "\n"
        if self._cells:
            self._cells[-1] += data

    @property
    def pictures(self):
        return sum(link.startswith("data:image/png;base64,") for link in self.links)


@pytest.fixture
def recorded(tmp_path):
    """Records a scenario of the given keys. By default it lasts 1 s and has the point `body`."""

    def run(file="scenario.yaml", ideal=False, stop_at=None, codec=None, **keys):
        path, folder = tmp_path / file, tmp_path / "recording"
        path.write_text(json.dumps({"version": 1, "duration": 1, "entities": {"body": {}}} | keys))

        def go_on(time):
            return stop_at is None or time < stop_at * 1e9

        record(compile_scenario(path), folder, ideal=ideal, force=True, go_on=go_on, codec=codec)
        return folder

    return run


@pytest.fixture
def rewrite():
    """Writes a bag again, with sound checksums, passing each message and topic through `change`."""

    def run(bag, change):
        stream = McapStream(bag / f"{bag.name}.mcap")
        messages = [message for _, _, message in stream.messages()]
        with stream.path.open("wb") as file:
            writer = BagWriter(bag, file)
            for schema in stream.schemas.values():
                writer.add_type(schema.name, schema.data)
            for channel in stream.channels.values():
                topic = change(channel.topic.encode()).decode()
                writer.add_topic(topic, stream.schemas[channel.schema_id].name, channel.metadata)
            changed = [(m.channel_id, m.log_time, change(m.data)) for m in messages]
            writer.write(entry for entry in changed if entry[2])
            writer.close()

    return run


@pytest.fixture
def reported():
    return lambda folder: Page(write_report(folder))
