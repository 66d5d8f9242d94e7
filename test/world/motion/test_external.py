import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags import rosbag1
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from scenarios import ROOT, G, by_sensor, command, fan

from bm_sensors.core.frames import Pose
from bm_sensors.messages.codec import codec_in_use

EXTERNAL = {"motion": {"type": "external"}}
IMU = {"imu": {"type": "imu", "parent": "body", "rate": 200}}
TURNING = (0, 1, G, 0, 0, 0.5)  # accel and gyro, at 2 m/s and 0.5 rad/s


def circle(t):
    position = (100 + 4 * math.sin(t / 2), 200 - 4 * math.cos(t / 2), 0)
    return position, (0, 0, math.sin(t / 4), math.cos(t / 4))


def follow(bench, arrivals, duration=1.0):
    """`arrivals` holds (when it arrives, its stamp, its pose)."""
    simulation = bench.simulation({"body": EXTERNAL}, IMU, duration=duration)
    waiting, found = sorted(arrivals, key=lambda arrival: arrival[0], reverse=True), []
    while not simulation.finished:
        while waiting and waiting[-1][0] <= simulation.time + 1e-9:
            _, stamp, pose = waiting.pop()
            simulation.set_state("body", stamp, *pose)
        found += simulation.step()
    imu = by_sensor(found)["imu"]
    return np.hstack((imu.accel, imu.gyro)), simulation


@pytest.mark.parametrize(("rate", "lead"), [(100, 0.07), (100, 0.01), (20, 0.15), (1000, 0.07)])
def test_rates_follow_from_poses_alone(bench, rate, lead):
    stamps = np.arange(-0.5, 1.2, 1 / rate)
    readings, simulation = follow(bench, [(t - lead, t, circle(t)) for t in stamps])
    assert np.abs(readings - TURNING).max() < 0.01
    assert simulation.true_state("body").position == pytest.approx(circle(1)[0], abs=1e-5)


@pytest.mark.slow
@settings(max_examples=8)
@given(seed=st.integers(0, 1000))
def test_irregular_late_repeated_and_lost_stamps_give_no_spike(bench, seed):
    random = np.random.default_rng(seed)
    stamps = np.cumsum(random.exponential(0.01, 250)) - 0.3
    stamps = np.concatenate((stamps, stamps[::5]))
    stamps = stamps[(stamps < 0.6) | (stamps > 0.9)]
    arrivals = []
    for t in stamps:
        position, rotation = circle(t)
        flipped = np.multiply(rotation, random.choice((-1, 1)))
        arrivals.append((t - 0.07 + random.exponential(0.03), t, (position, flipped)))
    readings, _ = follow(bench, arrivals, 1.5)
    assert len(readings) == 300
    assert np.abs(readings - TURNING).max() < 4  # it brakes gently in the silence
    assert np.median(np.abs(readings - TURNING).max(1)) < 0.01


def test_a_late_first_pose_and_a_teleport_are_not_felt(bench):
    places = [(t, (100, 200, 0) if t < 0.6 else (-5, 0, 3)) for t in np.arange(0.3, 1.2, 0.01)]
    readings, simulation = follow(bench, [(t - 0.07, t, (xyz,)) for t, xyz in places])
    assert np.abs(readings - (0, 0, G, 0, 0, 0)).max() < 1e-6
    assert simulation.true_state("body").position == pytest.approx((-5, 0, 3))


@pytest.mark.parametrize("wrap", [math.pi, math.tau])
def test_wrapped_wheel_angles_count_on(bench, wrap):
    encoder = {"type": "encoder", "parent": "body", "rate": 100, "counts_per_revolution": 1024}
    encoder["joints"] = ["left_wheel_joint"]
    simulation = bench.simulation(
        {"body": EXTERNAL | {"urdf": "rover.urdf"}}, {"s": encoder}, duration=4.01
    )
    for t in np.arange(420) / 100:
        simulation.set_state(
            "body", t, joints={"left_wheel_joint": (5 * t + wrap) % (2 * wrap) - wrap}
        )
    counts = by_sensor(simulation.run())["s"].position[:, 0] * 1024 / math.tau
    assert counts[-1] == pytest.approx(3259)
    assert (np.diff(counts) > 0).all()


def test_a_state_that_is_not_finite_is_refused(bench):
    simulation = bench.simulation({"body": EXTERNAL}, IMU)
    with pytest.raises(ValueError, match="not finite"):
        simulation.set_state("body", 0, (0, math.nan, 0))


@pytest.mark.slow
def test_a_runs_truth_replayed_gives_its_imu_and_lidar(bench):
    path = [(0, 0, 0, 0), (1, 0.6, 0.2, 0.5), (2, 0.2, 0.8, 2), (3, 0, 0, 3)]
    points = [{"t": t, "xyz": [x, y, 0.5], "rpy": [x / 3, y / 3, yaw]} for t, x, y, yaw in path]
    room = {"room": {"shape": {"mesh": str(ROOT / "test" / "room.obj")}}}
    lidar = {"type": "lidar", "parent": "body", "rate": 10, "vertical": fan(8, -15, 15)}
    sensors = IMU | {"lidar": lidar}
    entities = {"body": {"motion": {"type": "waypoints", "points": points}}, **room}
    command("record", bench.write(entities, sensors, duration=3), "-o", bench.folder / "out")
    first = bench.run(entities, sensors, duration=3)
    replay = {"type": "external", "bag": "out/truth", "odometry": "/truth/body/odom"}
    again = bench.run({"body": {"motion": replay}, **room}, sensors, duration=3)
    errors = [
        np.abs(getattr(first["imu"], n) - getattr(again["imu"], n)) for n in ("accel", "gyro")
    ]
    ranges = np.abs(first["lidar"].range - again["lidar"].range)
    assert np.abs(first["imu"].accel[:, :2]).max() > 2
    assert errors[0].max() < 0.1 and np.sqrt((errors[0] ** 2).mean()) < 0.01
    assert errors[1].max() < 0.001
    assert ranges.max() < 1e-3


def test_tf_from_a_bag_goes_through_static_edges_and_outlasts_a_reset(bench):
    codec = codec_in_use()
    with Writer(bench.folder / "bag", version=8) as bag:
        kind = "tf2_msgs/msg/TFMessage"
        tf, fixed = (
            bag.add_connection(t, kind, typestore=codec.typestore) for t in ("/tf", "/tf_static")
        )
        edges = [("map", "odom", Pose.from_rpy((1, 0, 0), (0, 0, math.pi / 2)))]
        bag.write(fixed, 0, codec.serialize(codec.transforms(0, edges)))
        for k in range(300):
            edges = [("odom", "base", Pose.from_rpy((k % 200 / 100, 0, 0)))]
            stamp = (5000 + k % 200) * 10**7
            bag.write(tf, k + 1, codec.serialize(codec.transforms(stamp, edges)))
    motion = {"type": "external", "bag": "bag", "tf": {"parent": "map", "child": "base"}}
    simulation = bench.simulation({"body": {"motion": motion}}, IMU, duration=2.5)
    assert np.abs(by_sensor(simulation.run())["imu"].accel - (0, 0, G)).max() < 1e-3
    assert simulation.true_state("body").position == pytest.approx((1, 0.5, 0), abs=1e-6)

    def error(**keys):
        return bench.error({"body": {"motion": {"type": "external", "bag": "bag", **keys}}})

    assert "no way from 'map' to 'bass'" in error(tf={"parent": "map", "child": "bass"})
    assert "/tf holds tf2_msgs/msg/TFMessage, not nav_msgs" in error(odometry="/tf")
    assert "unknown topic '/odom'" in error(odometry="/odom")
    assert "the bags in it are bag" in error(odometry="/odom", bag=".")
    assert "no such bag" in error(odometry="/odom", bag="absent")


def test_poses_from_a_ros_1_bag(bench):
    store, kind = get_typestore(Stores.ROS1_NOETIC), "geometry_msgs/msg/PoseStamped"

    def new(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    with rosbag1.Writer(bench.folder / "old.bag") as bag:
        connection = bag.add_connection("/pose", kind, typestore=store)
        for k in range(100):
            header = new("std_msgs/Header", k, new("builtin_interfaces/Time", 7, k * 10**7), "map")
            place = new("geometry_msgs/Point", k / 50, 0, 0)
            pose = new("geometry_msgs/Pose", place, new("geometry_msgs/Quaternion", 0, 0, 0, 1))
            bag.write(connection, k, store.serialize_ros1(store.types[kind](header, pose), kind))
    motion = {"type": "external", "bag": "old.bag", "pose": "/pose"}
    simulation = bench.simulation({"body": {"motion": motion}}, duration=0.5)
    list(simulation.run())
    assert simulation.true_state("body").position == pytest.approx((1, 0, 0), abs=1e-6)


def test_record_refuses_what_only_a_live_run_can_follow(bench):
    path = bench.write({"body": {"motion": {"type": "external", "pose": "p"}}}, duration=1)
    assert "give a bag" in command("record", path, "-o", bench.folder / "out", status=2).stderr


@pytest.mark.parametrize(("lead", "most"), [(0.07, 1.2), (1, 0.3)])
def test_jittery_stamps_do_not_shake_the_imu(bench, lead, most):
    """At 2 m/s, ±3 ms is ±6 mm, which a fixed window of 0.02 s would turn into 10 m/s²."""
    times = np.arange(-1, 2.2, 0.01)
    stamps = times + np.random.default_rng(0).uniform(-0.003, 0.003, len(times))
    arrivals = [(t - lead, stamp, circle(t)) for t, stamp in zip(times, stamps, strict=True)]
    assert np.abs(follow(bench, arrivals)[0] - TURNING).max() < most


@pytest.mark.parametrize(("start", "pace"), [(1.7e9, 1), (0, 0.2)])
def test_a_loop_that_keeps_another_time_is_told_once(bench, start, pace):
    simulation = bench.simulation({"body": EXTERNAL}, duration=0.8)
    with pytest.warns(UserWarning, match="from the scenario's start") as caught:
        while not simulation.finished:
            simulation.set_state("body", start + pace * simulation.time, (0, 0, 0))
            simulation.step()
    assert len(caught) == 1
