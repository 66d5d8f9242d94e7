import math

import numpy as np
from bag_messages import decoded
from lxml import etree
from scenarios import ROVER, drive, read_bag

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

WHEELS = ["left_wheel_joint", "right_wheel_joint"]
ENCODER = {"type": "encoder", "parent": "r", "rate": 20, "joints": WHEELS}


def recorded(bench, sensors, **keys):
    robot = {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0)), **keys}
    path = bench.write({"r": robot}, sensors, duration=0.5)
    record(compile_scenario(path, threads=1), bench.folder / "out", force=True)
    return decoded(bench.folder / "out" / "measurements")


def test_joint_states_repeat_what_is_measured_and_cover_every_joint(bench):
    sensors = {"wheels": ENCODER | {"counts_per_revolution": 16}}
    messages = recorded(bench, sensors, joints={"turret_joint": {"position": 0.3}})
    wheels = [m for m in messages["/joint_states"] if m.name == WHEELS]
    assert [list(m.position) for m in wheels] == [list(m.position) for m in messages["/wheels"]]
    counts = np.array([m.position[0] for m in wheels]) * 16 / math.tau
    assert counts[-1] > 1 and np.allclose(counts, counts.round())
    others = {(*m.name, *m.position) for m in messages["/joint_states"] if m.name != WHEELS}
    assert others == {("turret_joint", 0.3)}


def test_a_sensor_on_the_topic_or_a_switch_replaces_them(bench):
    messages = recorded(bench, {"joint_states": ENCODER})
    assert [m.name for m in messages["/joint_states"]] == [WHEELS] * 10
    messages = recorded(bench, {"wheels": ENCODER}, joint_states=False, robot_description=False)
    assert not {"/joint_states", "/robot_description"} & set(messages)


def test_the_description_names_meshes_so_that_rviz_finds_them(bench, monkeypatch):
    for package in ("prefix/share/installed", "loose"):
        (bench.folder / package).mkdir(parents=True)
        (bench.folder / package / "m.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(bench.folder / "prefix"))
    shapes = "".join(
        f'<{tag}><geometry><mesh filename="package://{package}/m.obj"/></geometry></{tag}>'
        for tag, package in (("visual", "installed"), ("visual", "gone"), ("collision", "loose"))
    )
    text = ROVER.replace('<link name="eye"/>', f'<link name="eye">{shapes}</link><gazebo/>')
    (bench.folder / "rover.urdf").write_text(text)
    scenario = compile_scenario(bench.write({"r": {"urdf": "rover.urdf", "motion": drive()}}))
    robot = etree.fromstring(scenario.robot_descriptions["robot_description"])
    loose = (bench.folder / "loose/m.obj").as_uri()
    assert robot.xpath("//visual//mesh/@filename") == ["package://installed/m.obj", loose]
    assert robot.xpath("joint/@name") == etree.fromstring(text).xpath("joint/@name")
    assert not robot.xpath("gazebo")


def test_a_filter_that_fuses_odometry_keeps_the_robot_on_the_ground(bench):
    """A Kalman filter of height, climb rate and a biased accelerometer, as a stock EKF has."""
    path = bench.write({"r": {"motion": drive((0, 1, 0.3))}}, duration=0.5)
    record(compile_scenario(path), bench.folder / "out")
    data = read_bag(bench.folder / "out" / "measurements")["/odom"][-1][1]
    odometry = codec_in_use().deserialize(data, "nav_msgs/msg/Odometry")
    for covariance in (odometry.pose.covariance, odometry.twist.covariance):
        matrix = covariance.reshape(6, 6)
        assert np.linalg.eigvalsh(matrix).min() > 0
        assert matrix.diagonal()[2:5].max() < 0.01

    dt, bias, height, climb, doubt = 0.02, 0.02, 0.0, 0.0, 0.0
    for _ in range(3000):
        climb, doubt = climb + bias * dt, doubt + 0.04 * dt
        gain = doubt / (doubt + odometry.twist.covariance[14])
        climb, doubt = climb * (1 - gain), doubt * (1 - gain)
        height += climb * dt
    assert abs(height) < 0.01  # after a minute; the bias alone would give 36 m
