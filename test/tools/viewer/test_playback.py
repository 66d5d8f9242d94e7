"""What the viewer shows of a recording."""

import shutil
import zipfile

import numpy as np
import pytest
from scenarios import ROOT, box, command, drive, fan, wall
from viewers import drawn_bounds, layer, position, sensor_row, trails, unpack, world_points

from bm_sensors.core.errors import InputError
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording import offline
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.recorder import Recorder
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.viewer.playback import Playback
from bm_sensors.tools.viewer.requests import FrameRequest
from bm_sensors.truth.commands import Spawn

ARM = """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <link name="post"/>
  <link name="boom">
    <visual><origin xyz="${2 / 2} 0 0"/><geometry><box size="2 0.2 0.2"/></geometry></visual>
  </link>
  <joint name="slew" type="continuous">
    <parent link="post"/><child link="boom"/><axis xyz="0 0 1"/>
  </joint>
</robot>"""


def recorded(bench, entities, sensors=None, **top):
    scenario = compile_scenario(bench.write(entities, sensors, **top), threads=1)
    offline.record(scenario, bench.folder / "out")
    return Recording(bench.folder / "out")


def frame_at(playback, time, *topics):
    return unpack(playback.frame(FrameRequest(time=time, layers=dict.fromkeys(topics, ""))))


def test_any_time_has_its_own_poses_scans_losses_and_faults(bench):
    motion = drive((0, 1, 0), max_acceleration=1e4, odometry={"radius": 0.055})
    scan = {"type": "lidar", "parent": "rover", "rate": 10, "horizontal": fan(5, -20, 20)}
    sensors = {
        "scan": scan | {"integration_time": 0, "pose": {"xyz": [0, 0, 1]}},
        "imu": {"type": "imu", "parent": "rover", "rate": 100, "dropout": {"every": 4}},
    }
    faults = [{"t": 1, "sensor": "scan", "mode": "dead", "duration": 0.8}]
    entities = {"rover": {"motion": motion}, "wall": wall(9)}
    playback = Playback(recorded(bench, entities, sensors, duration=2, faults=faults))
    assert not playback.note
    for time, is_dead in ((1.955, False), (0.604, False), (1.705, True)):
        frame = frame_at(playback, time, "/scan")
        assert position(frame, "rover")[0] == pytest.approx(time, abs=1e-3)
        assert trails(frame)["odometry"]["error"] == pytest.approx(0.1 * time, abs=0.015)
        rate, lost, _, _ = sensor_row(frame, "imu")
        assert (rate, lost) == (pytest.approx(75, abs=2), pytest.approx(25 * time, abs=1))
        assert sensor_row(frame, "scan")[3] == ["dead"] * is_dead
        if not is_dead:
            assert world_points(layer(frame, "/scan"))[:, 0] == pytest.approx(9, abs=1e-3)
    assert layer(frame, "/scan")["version"] == ""
    assert frame_at(playback, -5)["time"] == 0
    assert frame_at(playback, 1e300)["time"] == 2


def test_each_episode_has_its_own_entities_and_trails(bench):
    rover = {"motion": drive((0, 1, 0), max_acceleration=1e4)}
    path = bench.write({"rover": rover}, {"imu": {"type": "imu", "parent": "rover", "rate": 100}})
    engine = Engine(compile_scenario(path), codec=codec_in_use())
    recorder = Recorder(bench.folder / "out", engine)
    engine.add_sink(recorder)
    engine.apply(Spawn("crate", box((1, 1, 1), (0, 5, 0))))
    for step in range(160):
        if step == 80:
            engine.reset()
        engine.step()
    recorder.close(engine.clock, finished=False, stopped=True)
    playback = Playback(Recording(bench.folder / "out"))
    before, after = frame_at(playback, 0.75), frame_at(playback, 0.81 + 0.6)
    assert [len(frame["stage"]["entities"]) for frame in (before, after)] == [2, 1]
    assert position(after, "rover")[0] == pytest.approx(0.6, abs=1e-3)
    assert trails(after)["truth"]["points"].max() <= 0.6 < trails(before)["truth"]["points"].max()
    assert sensor_row(after, "imu")[:2] == [100, 0]


@pytest.mark.slow
@pytest.mark.parametrize("trust", [False, True])
def test_joints_and_changes_play_with_or_without_the_files_and_xacro_needs_trust(bench, trust):
    (bench.folder / "arm.xacro").write_text(ARM)
    arm = {"urdf": "arm.xacro", "robot_description": False}
    entities = {
        "arm": arm | {"joints": {"slew": {"velocity": np.pi}}},
        "crate": box((1, 1, 1), (5, 0, 0)),
        "bin": box((1, 1, 1), (0, -5, 0)),
    }
    timeline = [
        {"t": 0.2, "spawn": "slab", "entity": box((2, 4, 1), (0, 9, 0))},
        {"t": 0.3, "set_pose": "crate", "pose": {"xyz": [7, 1, 0]}},
        {"t": 0.4, "delete": "bin"},
    ]
    # No key of the recording's own scenario may allow xacro.
    recording = recorded(bench, entities, duration=0.6, timeline=timeline, spawn_xacro=True)
    playback = Playback(recording, trust)
    assert ("--trust" in playback.note) != trust
    expected = {
        0.5: {
            "arm": [(-0.1, 0, -0.1), (0.1, 2, 0.1)],
            "crate": [(6.5, 0.5, -0.5), (7.5, 1.5, 0.5)],
            "slab": [(-1, 7, -0.5), (1, 11, 0.5)],
        },
        0: {
            "arm": [(0, -0.1, -0.1), (2, 0.1, 0.1)],
            "crate": [(4.5, -0.5, -0.5), (5.5, 0.5, 0.5)],
            "bin": [(-0.5, -5.5, -0.5), (0.5, -4.5, 0.5)],
        },
    }
    for time, bounds in expected.items():
        frame = frame_at(playback, time)
        assert {entity["name"] for entity in frame["stage"]["entities"]} == set(bounds)
        for name, corners in bounds.items():
            assert drawn_bounds(playback, frame, name) == pytest.approx(np.array(corners), abs=1e-5)


def test_a_xacro_robot_is_drawn_from_its_recorded_description_and_never_expanded(bench):
    file = bench.folder / "arm.xacro"
    file.write_text(ARM.replace("${2 / 2}", "$(arg reach)"))
    arm = {"urdf": file.name, "xacro_args": {"reach": "3"}, "joints": {"slew": {"velocity": 1}}}
    recording = recorded(bench, {"arm": arm}, duration=0.02)
    file.write_text(ARM.replace("${2 / 2}", "${1 / 0}"))
    playback = Playback(recording)
    assert not playback.note
    low, high = drawn_bounds(playback, frame_at(playback, 0), "arm")
    assert (low[0], high[0]) == pytest.approx((2, 4))


def test_a_robot_file_that_has_changed_is_not_drawn_in_place_of_the_recorded_one(bench):
    recording = recorded(bench, {"rover": {"urdf": "rover.urdf"}}, duration=0.02)
    file = bench.folder / "rover.urdf"
    file.write_text(file.read_text().replace("0.4 0.3 0.1", "0.4 3 0.1"))
    playback = Playback(recording)
    assert "rover.urdf has changed" in playback.note
    assert drawn_bounds(playback, frame_at(playback, 0), "rover")[1][1] == pytest.approx(0.15)

    shutil.copy(recording.measurement_bag().path, recording.truth_bag().path)
    with pytest.raises(InputError, match="holds no step"):
        Playback(Recording(recording.folder))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["whole", "killed", "every_sensor"])
def test_recordings_of_an_earlier_release_play(tmp_path, name):
    with zipfile.ZipFile(ROOT / "test/releases/0ddc204/recordings.zip") as archive:
        archive.extractall(tmp_path)
    playback = Playback(Recording(tmp_path / name))
    stage = frame_at(playback, 0)["stage"]
    topics = [each["topic"] for sensor in stage["sensors"] for each in sensor["layers"]]
    last = frame_at(playback, 1e9, *topics)
    assert last["time"] == last["status"]["length"] > 0
    assert any("points" in each for each in last["layers"]) == (name == "every_sensor")
    assert {"truth", "odometry"} <= trails(last).keys()
    assert all(playback.asset(look, None) for look in stage["props"][2::4])


def test_the_command_refuses_what_it_cannot_show(tmp_path):
    assert "manifest.json" in command("view", tmp_path, status=2).stderr
    assert "--port" in command("view", tmp_path, "--port", 70000, status=2).stderr
