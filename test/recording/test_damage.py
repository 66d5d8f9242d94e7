"""Every reader refuses a damaged recording, and reads those from before there were checksums.

In the older recordings, a robot drives into a wall at 0.31 s. `whole` ran for its 1 s, and the
writer of `killed` got SIGKILL at 0.6 s.
"""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.records import Chunk, DataEnd, Footer, Message
from mcap.stream_reader import StreamReader
from rosbags.rosbag2 import Reader
from scenarios import Bench, drive, read_bag
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.formats.bags.mcap_stream import McapStream
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.recovery import recover
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_recording
from bm_sensors.tools.report.summary import summarise

ROBOT = {"robot": {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0))}}
IMU = {"imu": {"type": "imu", "parent": "robot", "rate": 20}}
BAGS = ("measurements/measurements.mcap", "truth/truth.mcap")


def export(folder):
    line = ["export", str(folder), "--format", "euroc", "-o", str(folder.parent / "dataset")]
    CliRunner().invoke(app, line, catch_exceptions=False)


def report(folder):
    return summarise(Recording(folder))


def evaluate(folder):
    return evaluate_recording(folder, None, []).checks


def replay(folder):
    motion = {"type": "external", "bag": str(folder / "truth"), "odometry": "/truth/robot/odom"}
    compile_scenario(Bench(folder.parent).write({"robot": {"motion": motion}}))


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    limits = {"robot": {"no_contact": True}}
    path = Bench(folder).write(ROBOT, IMU, duration=0.5, step=0.05, evaluate=limits)
    record(compile_scenario(path), folder / "out")
    return folder / "out"


@pytest.fixture
def run(master, tmp_path):
    return shutil.copytree(master, tmp_path / "out")


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "releases/0ddc204/recordings.zip", tmp_path)
    return tmp_path


@pytest.mark.parametrize("bag", BAGS)
def test_other_readers_find_checksums_and_agree_with_them(master, bag):
    with (master / bag).open("rb") as file:
        records = list(StreamReader(file, emit_chunks=True).records)
    sums = {Chunk: "uncompressed_crc", DataEnd: "data_section_crc", Footer: "summary_crc"}
    for kind, field in sums.items():
        assert {bool(getattr(r, field)) for r in records if isinstance(r, kind)} == {True}
    with (master / bag).open("rb") as file:
        checked = StreamReader(file, validate_crcs=True).records
        payloads = sorted(record.data for record in checked if isinstance(record, Message))
    with Reader((master / bag).parent) as reader:
        assert sorted(bytes(data) for *_, data in reader.messages()) == payloads != []


@settings(max_examples=150)
@given(st.sampled_from(BAGS), st.randoms(), st.integers(0, 7))
def test_no_flipped_bit_goes_unnoticed(master, tmp_path, bag, random, bit):
    data = bytearray((master / bag).read_bytes())
    data[random.randrange(len(data))] ^= 1 << bit
    (tmp_path / "a.mcap").write_bytes(data)
    with pytest.raises(InputError, match="damaged bag"):
        McapStream(tmp_path / "a.mcap").verify()


@pytest.mark.parametrize(
    ("name", "readers"),
    [
        (BAGS[0], (evaluate, report, export, recover)),
        (BAGS[1], (evaluate, report, export, recover, replay)),
        ("truth/scenario.yaml", (evaluate, report, recover)),
        ("truth/entities.json", (evaluate, recover)),
        ("truth/sensors.json", (export, recover)),
        ("truth/scene.npz", (report, recover)),
    ],
)
def test_every_reader_refuses_damage_in_what_it_reads(run, name, readers):
    data = bytearray((run / name).read_bytes())
    # A ZIP header has bytes that nothing reads, so there it is one of the first vertex.
    data[data.index(b"\x93NUMPY") + 128 if name.endswith(".npz") else len(data) // 3] ^= 1
    (run / name).write_bytes(data)
    for read in readers:
        with pytest.raises(InputError, match=rf"{name}: damaged"):
            read(run)
    assert not (run.parent / "dataset").exists()


def test_a_block_written_beyond_the_end_is_refused(run):
    with (run / BAGS[1]).open("ab") as file:
        file.write(bytes(4096))
    with pytest.raises(InputError, match="damaged bag"):
        evaluate(run)


def test_an_older_recording_is_judged_reported_and_exported(old):
    finished, contact = evaluate(old / "whole")
    assert finished.passed and not contact.passed and "at 0.31 s" in contact.finding
    assert summarise(Recording(old / "whole")).sensors[0].timing.delivered == 20
    export(old / "whole")
    assert len((old / "dataset/mav0/imu0/data.csv").read_text().splitlines()) == 1 + 20
    assert not recover(old / "whole").messages
    replay(old / "whole")


def test_an_older_killed_recording_is_recovered_with_every_message(old):
    assert not evaluate(old / "killed")[0].passed
    assert recover(old / "killed").manifest.end_ns == 600_000_000
    for bag in ("measurements", "truth"):
        wanted = {
            topic: [(time, data) for time, data in messages if time <= 600_000_000]
            for topic, messages in read_bag(old / "whole" / bag).items()
        }
        assert read_bag(old / "killed" / bag) == wanted
        with Reader(old / "killed" / bag) as reader:
            assert reader.message_count == sum(map(len, wanted.values()))
    assert [check.passed for check in evaluate(old / "killed")] == [False, False]
    assert not recover(old / "killed").messages


def test_a_cut_through_an_older_chunk_costs_only_the_messages_after_it(old):
    path = old / "whole" / BAGS[0]
    data, before = path.read_bytes(), read_bag(path.parent)["/imu"]
    for kept in (15, 7):
        _, first_lost = before[kept]
        path.write_bytes(data[: data.index(first_lost) + 10])
        recover(old / "whole")
        assert read_bag(path.parent)["/imu"] == before[:kept]


def test_a_footer_that_has_become_another_record_is_damage_and_no_cut(run):
    data = bytearray((run / BAGS[0]).read_bytes())
    data[-37] ^= 0x80  # its opcode
    (run / BAGS[0]).write_bytes(data)
    with pytest.raises(InputError, match="damaged bag"):
        recover(run)


def test_a_link_under_the_manifests_temporary_name_is_not_written_through(run):
    (run.parent / "notes.txt").write_text("mine")
    (run / "manifest.json.tmp").symlink_to(run.parent / "notes.txt")
    (run / BAGS[0]).write_bytes((run / BAGS[0]).read_bytes()[:-100])
    assert recover(run).messages
    assert (run.parent / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["whole", "killed"])
def test_a_lost_block_in_an_older_recording_is_refused(old, name):
    path = old / name / "truth" / "truth.mcap"
    data = path.read_bytes()
    for start in range(0, len(data) - 8192, 3 * 4096):
        path.write_bytes(data[:start] + bytes(4096) + data[start + 4096 :])
        with pytest.raises(InputError, match="damaged bag"):
            evaluate(old / name)
