"""The report of awkward scenarios, and of incomplete, foreign or damaged recordings."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from scenarios import command

from bm_sensors.core.errors import InputError
from bm_sensors.messages.codec import Codec
from bm_sensors.recording.reader import Recording
from bm_sensors.tools.report.page import write_report
from bm_sensors.tools.report.summary import summarise

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning"),
    pytest.mark.slow,
]

IMU = {"type": "imu", "parent": "body", "rate": 100}
BAG = Path("measurements", "measurements.mcap")
SEVENTH = b"imu_link\0\0\0\0\x07\0"  # in /imu/info: the frame, padding, the start of `sequence`

PLUG_IN = """from dataclasses import replace

from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.sensors.registry import SENSOR_TYPES


class LiftMessages(MessageBuilder):
    message_type = "acme_msgs/msg/Lift"

    def build(self, header, measurement):
        kind = self.codec.types[self.message_type]
        values = {"header": header, "lift": measurement.values["accel"][2], "word": "up"}
        return kind(**{k: v for k, v in values.items() if k in kind.__dataclass_fields__})


LIFT = replace(SENSOR_TYPES.load("imu"), messages=LiftMessages)
"""


def test_an_empty_scenario(recorded, reported):
    page = reported(recorded(entities={}))
    assert "no sensors" in page.text and "no geometry" in page.text
    assert page.pictures == 0


def test_the_page_is_self_contained_repeatable_and_private(recorded, reported):
    wall = {"shape": {"box": [1, 9, 2]}, "pose": {"xyz": [3, 0, 0]}}
    lidar = {"type": "lidar", "parent": "body", "rate": 2}
    folder = recorded(entities={"body": {}, "wall": wall}, sensors={"scan": lidar}, ideal=True)
    page, path = reported(folder), folder / "report.html"
    assert page.pictures == 3  # the map, a sweep and the signals
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert not page.tags & {"script", "link"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    first = path.read_bytes()
    assert write_report(folder).read_bytes() == first
    assert len(list(folder.iterdir())) == 4


def test_sensors_with_nothing_to_show(recorded, reported):
    slow, invalid = {"parent": "body", "rate": 4}, {"dropout": {"measurement": {"probability": 1}}}
    fan = {"samples": 2, "min_deg": -5, "max_deg": 5}
    sensors = {
        "blind": slow | {"type": "range"},
        "cloud": slow | {"type": "lidar", "vertical": fan},
        "mute": IMU | {"dropout": {"probability": 1}},
        "no_fix": slow | invalid | {"type": "gnss"},
        "scan": slow | invalid | {"type": "lidar"},
    }
    place = {"latitude_deg": 0, "longitude_deg": 0}
    page = reported(recorded(sensors=sensors, georeference=place, ideal=True))
    assert page.rows["mute"] == ["imu", "100 Hz", "0 Hz", "–", "100 (100 %)", "0"]
    assert page.rows["no_fix"][-1] == "in 100 % of messages"
    assert page.rows["scan"][-1] == "100 % of rays"
    assert "It delivered nothing." in page.text


def test_users_text_stays_text(recorded, reported):
    revision, frame = '<script>alert("rev")</script> &amp;', "<b>$x^$"
    wheels = {"left": r"$\nosuchcommand$", "right": "_右<i>", "radius": 0.1, "separation": 0.5}
    encoder = {"type": "encoder", "parent": "body", "rate": 10, "frame": frame}
    encoder["calibration"] = {"revision": revision, "bias": {"position": 0.1}}
    folder = recorded(
        file="<u>a&b.yaml",
        entities={"body": {"motion": {"type": "drive", "wheels": wheels}}},
        sensors={"wheels": encoder},
    )
    page = reported(folder)
    assert not page.tags & {"script", "b", "i", "u"}
    for text in (revision, frame, "<u>a&b.yaml"):
        assert text in page.text


@pytest.mark.parametrize(
    ("definition", "signals"),
    [
        ("std_msgs/Header header\nfloat64 lift\nstring word", {"lift": 9.80665}),
        ("float64 lift\nstring word", {"lift": 9.80665}),
        ("string word", {}),
    ],
)
def test_a_plug_ins_message_type(recorded, reported, tmp_path, monkeypatch, definition, signals):
    (tmp_path / "acme_lift.py").write_text(PLUG_IN)
    metadata = tmp_path / "acme_lift-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: acme_lift\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[bm_sensors.sensors]\nlift = acme_lift:LIFT\n")
    codec = Codec("kilted")
    codec.define("acme_msgs/msg/Lift", definition)
    with monkeypatch.context() as installed:
        installed.syspath_prepend(tmp_path)
        folder = recorded(sensors={"custom": IMU | {"type": "lift"}}, ideal=True, codec=codec)
    (sensor,) = summarise(Recording(folder)).sensors
    assert {s.quantity.name: s.values.mean() for s in sensor.signals} == pytest.approx(signals)
    assert all(s.stamps.tolist() == list(range(0, 10**9, 10**7)) for s in sensor.signals)
    assert reported(folder).rows["custom"][2] == "100 Hz"


@pytest.mark.parametrize("distribution", ["humble", "kilted"])
def test_the_bags_own_definitions_are_used(recorded, distribution):
    """Range has no variance in Humble, so either bag is misread with the other's definition."""
    wall = {"shape": {"box": [2, 9, 2]}, "pose": {"xyz": [3, 0, 0]}}
    sonar = {"type": "range", "parent": "body", "rate": 4}
    entities = {"body": {}, "wall": wall}
    folder = recorded(entities=entities, sensors={"s": sonar}, codec=Codec(distribution))
    summary = summarise(Recording(folder))
    assert summary.manifest.ros_distribution == distribution
    assert summary.sensors[0].signals[0].values.ravel() == pytest.approx([2] * 4)


@pytest.mark.parametrize("part", ["scenario.yaml", "scene.npz", "truth.mcap"])
def test_damaged_truth_is_refused(recorded, part):
    folder = recorded(sensors={"imu": IMU})
    (folder / "truth" / part).write_bytes(b"[ not what it should be")
    with pytest.raises(InputError, match=f"{part}: damaged"):
        write_report(folder)


def test_without_truth_it_reports_the_measurements(recorded, reported):
    motion = {"type": "drive", "wheels": {"radius": 0.1, "separation": 0.5}}
    folder = recorded(entities={"body": {"motion": motion}}, sensors={"imu": IMU})
    shutil.rmtree(folder / "truth")
    page = reported(folder)
    assert "Truth cannot be read (truth/" in page.text
    assert "holds truth" not in page.text
    assert page.rows["imu"][2] == "100 Hz"
    assert page.rows["/odom"] == ["–", "0.00 m", "–", "–"]


def test_an_interrupted_run_says_so(recorded, reported):
    page = reported(recorded(sensors={"imu": IMU}, stop_at=0.3))
    assert "did not finish" in page.text
    assert page.rows["imu"][2:5] == ["100 Hz", "0.00 ms", "0"]


@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_killed_run_is_read_as_far_as_it_goes(recorded, kept):
    folder = recorded(sensors={"imu": IMU | {"rate": 5000}}, step=0.1)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"finished": False, "end_ns": 0}))
    (folder / "measurements" / "metadata.yaml").unlink()
    os.truncate(folder / BAG, int((folder / BAG).stat().st_size * kept))
    summary = summarise(Recording(folder))
    assert "was cut off" in summary.notes[0]
    assert [(1000 < s.timing.delivered < 4000, s.timing.lost) for s in summary.sensors] == (
        [(True, 0)] if kept else []
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "ends before its data does"),
        (lambda data: data[: len(data) // 2], "ends before its data does"),
        (lambda data: b"not a bag" + data, "damaged bag"),
        (lambda data: data.replace(b"imu_link", b"imu_lynk"), "does not match its checksum"),
        (None, "No such file"),
    ],
)
def test_a_damaged_bag_is_bad_input(recorded, damage, cause):
    folder = recorded(sensors={"imu": IMU})
    if damage:
        (folder / BAG).write_bytes(damage((folder / BAG).read_bytes()))
    else:
        (folder / BAG).unlink()
    with pytest.raises(InputError, match=cause) as caught:
        write_report(folder)
    assert caught.value.problems[0].file == folder / BAG
    assert not (folder / "report.html").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\x09\0\0\0imu_link", b"\xff\xff\0\0imu_link", "on /imu"),
        (b'"rate":', b'"rats":', "on /imu/capability"),
        (SEVENTH + b"\0", SEVENTH + b"\1", "a sequence"),
    ],
)
def test_senseless_messages_are_bad_input(recorded, rewrite, old, new, cause):
    folder = recorded(sensors={"imu": IMU})
    rewrite(folder / "measurements", lambda data: data.replace(old, new))
    with pytest.raises(InputError, match=cause):
        write_report(folder)


def test_a_report_that_cannot_be_written_is_bad_input(recorded):
    folder = recorded(entities={})
    (folder / "report.html").mkdir()
    with pytest.raises(InputError, match=r"report\.html: cannot write"):
        write_report(folder)
    assert len(list(folder.iterdir())) == 4


def test_the_command_refuses_a_folder_that_is_no_recording(tmp_path):
    assert f"{tmp_path}: not a recording" in command("report", tmp_path, status=2).stderr
