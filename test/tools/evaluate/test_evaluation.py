"""Estimates are written into a recording's user bag, with errors known in closed form."""

import math
import shutil
from xml.etree import ElementTree

import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from scenarios import Bench, box, drive, wall
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_recording
from bm_sensors.tools.evaluate.verdict import Check, Verdict, write_junit

CODEC = codec_in_use()
EPOCH = 100
START = Pose.from_rpy((3, 4, 0), (0, 0, math.pi / 2))
# The rover's hull is 0.2 m long ahead of its root. It has 0.5 m/s from 0.5 s, after 0.125 m.
WORLD = {
    "rover": {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0))},
    "wall": wall(0.701, pose={"xyz": [0.801, 0, 0]}),
    "glider": {
        "shape": {"sphere": 0.1},
        "pose": {"xyz": [3, 4, 0], "rpy_deg": [0, 0, 90]},
        "motion": {"type": "constant", "velocity": [1, 0, 0]},
    },
    "post": box((0.2, 0.2, 1), (3, 5.2, 0)),
}
MAST = {"imu": {"type": "imu", "parent": "glider", "rate": 1, "pose": {"xyz": [0.5, 0, 1]}}}


def recorded(folder, entities, go_on=lambda time: True, **top):
    path = Bench(folder).write(entities, MAST, duration=2, start_time=EPOCH, step=0.05, **top)
    record(compile_scenario(path, threads=1), folder / "out", go_on=go_on)
    return folder / "out"


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("run"), WORLD)


@pytest.fixture
def run(master, tmp_path):
    return shutil.copytree(master, tmp_path / "out")


def judge(folder, entity, limits):
    verdict = evaluate_recording(folder, None, [f"evaluate.{entity}={limits}"])
    return {check.name: (check.passed, check.finding) for check in verdict.checks}


def publish(folder, topic, messages, kind="geometry_msgs/msg/PoseStamped"):
    with Writer(folder / "user", version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        connection = bag.add_connection(topic, kind, typestore=CODEC.typestore)
        for message in messages:
            bag.write(connection, 0, CODEC.serialize(message))


def stamp(t):
    return round((EPOCH + t) * 1e9)


def pose_stamped(t, pose, frame="map"):
    turn = CODEC.quaternion(*quaternion(pose.rotation))
    placed = CODEC.types["geometry_msgs/msg/Pose"](CODEC.point(*pose.position), turn)
    return CODEC.types["geometry_msgs/msg/PoseStamped"](CODEC.header(stamp(t), frame), placed)


def ahead(x, y=0.0, yaw=0.0):
    return Pose.from_rpy((x, y, 0), (0, 0, yaw))


TIMES = [k * 0.123 for k in range(17)]


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-021")
def test_a_contact_fails_with_its_time_unless_it_is_allowed(run):
    passed, finding = judge(run, "rover", "{no_contact: true}")["no_contact"]
    assert not passed
    assert "touched wall/" in finding
    assert "at 1.25 s" in finding  # 0.5 s + (0.5 - 0.125) m / 0.5 m/s
    assert judge(run, "rover", "{no_contact: true, may_touch: [wall]}")["no_contact"][0]
    assert not judge(run, "rover", "{no_contact: true, may_touch: [post]}")["no_contact"][0]


@pytest.mark.slow
def test_no_contact_is_never_passed_for_want_of_looking(run, bench, tmp_path_factory):
    with pytest.raises(InputError, match="did not watch the contacts of 'glider'"):
        judge(run, "glider", "{no_contact: true}")
    limits = {"glider": {"no_contact": True}}
    watched = recorded(tmp_path_factory.mktemp("watched"), WORLD, evaluate=limits)
    assert "touched post/" in evaluate_recording(watched, None, []).checks[1].finding
    assert "no collision shape" in bench.error({"glider": {"motion": drive()}}, evaluate=limits)
    assert "did you mean 'glider2'" in bench.error({"glider2": {}}, evaluate=limits)


@pytest.mark.parametrize(
    ("goal", "passed", "finding"),
    [
        ("position: [3, 5], radius: 0.22", True, "reached at 0.80 s"),
        ("position: [3, 5], radius: 0.22, by: 0.7", False, "reached at 0.80 s; limit 0.7"),
        ("position: [3, 5], radius: 0.22, stay: true", False, "left again after 1.20 s"),
        ("position: [3, 6], radius: 0.22, stay: true, yaw_deg: -265", True, "reached at 1.80 s"),
        ("position: [3, 5], yaw_deg: 0", False, "off by 90.0°"),
        ("position: [4, 5]", False, "no nearer than 1.000 m, at 1.00 s"),
        ("position: [3, 5, 2]", False, "no nearer than 2.000 m"),
    ],
)
def test_the_goal(run, goal, passed, finding):
    outcome = judge(run, "glider", f"{{goal: {{{goal}}}}}")["goal"]
    assert outcome[0] == passed
    assert finding in outcome[1]


def test_an_estimate_that_runs_a_tenth_fast_has_that_error(run):
    publish(run, "/pose", [pose_stamped(t, ahead(1.1 * t, yaw=0.1)) for t in reversed(TIMES)])
    rmse = 0.1 * math.sqrt(sum(t * t for t in TIMES) / len(TIMES))
    limits = "topic: pose, max_rmse: 0.2, max_error: 0.19, max_angle_deg: 5"
    found = judge(run, "glider", f"{{estimates: {{{limits}}}}}")
    assert [passed for passed, _ in found.values()] == [True, True, True, False, False]
    assert found["pose max_rmse"][1].startswith(f"{rmse:.4f} m over 17 poses")
    assert found["pose max_error"][1].startswith("0.1968 m at 1.97 s")
    assert found["pose max_angle_deg"][1].startswith("5.7296°")


@pytest.mark.parametrize(
    ("X_EW", "frame", "keys", "passed"),
    [
        (Pose(), "world", "", True),
        (Pose(), "map", "", False),
        (Pose(), "map", "align: world", True),
        (ahead(1), "world", "", False),
        (ahead(7, -2, 2.5), "map", "align: fit", True),
        (Pose.from_rpy((0, 0, 1)), "world", "", False),
        (Pose.from_rpy((0, 0, 1)), "world", "planar: true", True),
        (START.inverse(), "map", "child_frame: imu_link", True),
    ],
)
def test_the_estimates_frames(run, X_EW, frame, keys, passed):
    X_BC = Pose.from_rpy((0.5, 0, 1) if "imu_link" in keys else (0, 0, 0))
    publish(run, "/pose", [pose_stamped(t, X_EW @ START @ ahead(t) @ X_BC, frame) for t in TIMES])
    limits = f"{{estimates: {{topic: /pose, max_error: 1e-6, max_angle_deg: 1e-3, {keys}}}}}"
    assert all(ok for ok, _ in judge(run, "glider", limits).values()) == passed


def test_an_estimate_on_tf_is_the_product_of_its_edges(run):
    corrections = [CODEC.transforms(stamp(t), [("map", "o", ahead(0, 0.3))]) for t in (0.1, 1.9)]
    odometry = [CODEC.transforms(stamp(t), [("o", "glider", ahead(t, -0.25))]) for t in TIMES]
    publish(run, "/tf", corrections + odometry, "tf2_msgs/msg/TFMessage")
    found = judge(run, "glider", "{estimates: {frame: map, max_error: 1, max_gap: 1}}")
    assert found["tf from map max_error"][1].startswith("0.0500 m")
    assert not found["tf from map is published"][0]
    assert "1.800 s" in found["tf from map is published"][1]
    found = judge(run, "glider", "{estimates: {frame: chart, max_error: 1}}")
    assert not found["tf from chart is published"][0]


def test_each_robot_is_looked_up_in_its_own_tf_tree(tmp_path):
    rover = {"urdf": "rover.urdf", "motion": drive()}
    pair = {"glider": rover, "other": rover | {"pose": {"xyz": [2, 0, 0]}}}
    run = recorded(tmp_path, pair, tf_trees="per_robot")
    guess = [("map", "odom", Pose.from_rpy((2.3, 0, 0)))]
    sent = [CODEC.transforms(stamp(t), guess) for t in TIMES]
    publish(run, "/other/tf", sent, "tf2_msgs/msg/TFMessage")
    limits = "{estimates: {frame: map, align: world, max_error: 1}}"
    assert judge(run, "other", limits)["tf from map max_error"][1].startswith("0.3000 m")
    assert "glider/tf does not lead" in judge(run, "glider", limits)["tf from map is published"][1]


@pytest.mark.parametrize(
    ("poses", "finding"),
    [
        ([(t, ahead(t)) for t in (0, 0.25, 0.5)], "gap is 1.500 s, from 0.50 s"),
        ([(1.7e9 + t, ahead(t)) for t in TIMES], "use_sim_time"),
        ([(t, ahead(t)) for t in TIMES] + [(1, ahead(math.nan))], "at 1.00 s holds NaN"),
        ([], "no message on /pose"),
    ],
)
def test_an_estimator_that_stops_or_babbles_fails(run, poses, finding):
    if poses:
        publish(run, "/pose", [pose_stamped(t, pose) for t, pose in poses])
    found = judge(run, "glider", "{estimates: {topic: /pose, max_error: 1, max_gap: 1}}")
    assert not found["/pose is published"][0]
    assert finding in found["/pose is published"][1]


def test_a_missing_estimate_names_the_topics_that_have_poses(run):
    publish(run, "/pose", [pose_stamped(t, ahead(t)) for t in TIMES])
    found = judge(run, "glider", "{estimates: {topic: /poze, max_error: 1}}")
    passed, finding = found["/poze is published"]
    assert not passed and "no message on /poze, but has poses on /odom, /pose;" in finding


def test_a_run_that_was_stopped_early_fails(tmp_path):
    folder = recorded(tmp_path, WORLD, go_on=lambda time: time < 5e8)
    found = judge(folder, "rover", "{no_contact: true}")
    assert (found["finished"][0], found["no_contact"][0]) == (False, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 1", "states no limits"),
        ("evaluate:\n  rovr: {no_contact: true}", "limits.yaml:2: .*did you mean 'rover'"),
        ("evaluate:\n  rover:\n    goall: 1", "limits.yaml:3: .*did you mean 'goal'"),
        ("evaluate: {rover: {}}", "give a limit"),
        ("evaluate: {wall: {goal: {position: [0, 0]}}}", "has no path"),
        ("evaluate: {rover: {estimates: {topic: imu, max_error: 1}}}", "is sensor_msgs/msg/Imu"),
    ],
)
def test_bad_limits_are_bad_input(run, text, cause):
    (run / "limits.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        evaluate_recording(run, run / "limits.yaml", [])


def test_the_command_exits_with_1_and_writes_junit(run):
    limits = "evaluate.rover={no_contact: true, goal: {position: [0.5, 0]}}"
    result = CliRunner().invoke(app, ["evaluate", str(run), "--set", limits])
    assert result.exit_code == 1 and "Failed 1 of 3" in result.stdout
    suite = ElementTree.parse(run / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == [
        "no_contact"
    ]


def test_names_in_junit_stay_text(tmp_path):
    write_junit(Verdict("<a>.yaml", [Check("r", "x", False, '"/><b>&\x00')]), tmp_path / "j.xml")
    [failure] = ElementTree.parse(tmp_path / "j.xml").iter("failure")
    assert failure.get("message") == '"/><b>&\ufffd'
