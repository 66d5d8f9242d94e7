"""Recorded bytes, as `rosbags` and the real rclpy deserialise them."""

import math
from dataclasses import fields

import numpy as np
import pytest
from bag_messages import cloud_points, decoded, nanoseconds
from engines import serialized
from mcap.reader import make_reader
from scenarios import PLACE, Bench, busy_world, every_sensor, fan, read_bag, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import Codec, codec_in_use
from bm_sensors.messages.truth import TRUTH_STATE, read_truth, truth_message
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("wire"))
    path = bench.write(busy_world(), every_sensor(), duration=2, georeference=PLACE)
    record(compile_scenario(path), bench.folder / "out", ideal=True)
    return bench.folder / "out"


def published(bench, sensor, others=None, **top):
    entities = {"e": {}, **(others or {})}
    path = bench.write(entities, {"s": {"parent": "e", "rate": 10, **sensor}}, duration=0.2, **top)
    record(compile_scenario(path), bench.folder / "out", force=True)
    return decoded(bench.folder / "out" / "measurements")["/s"]


@pytest.mark.live
@pytest.mark.parametrize("bag", ["measurements", "truth"])
def test_mcap_reads_each_bag_and_rclpy_every_message(recording, bag):
    from rclpy.serialization import deserialize_message
    from ros_clients import message_type

    with next((recording / bag).glob("*.mcap")).open("rb") as file:
        rows = list(make_reader(file).iter_messages(log_time_order=False))
    assert len({channel.topic for _, channel, _ in rows}) >= 10
    assert (np.diff([message.log_time for _, _, message in rows]) >= 0).all()
    for schema, channel, message in rows:
        assert (schema.encoding, channel.message_encoding) == ("ros2msg", "cdr")
        assert schema.data
        assert deserialize_message(message.data, message_type(schema.name)) is not None


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-004", "SENSOR-005", "SENSOR-008")
def test_info_shares_the_header_and_the_bag_time_is_the_delivery(recording):
    messages, raw = decoded(recording / "measurements"), read_bag(recording / "measurements")
    for name, sensor in every_sensor().items():
        infos = messages[f"/{name}/info"]
        assert [m.header for m in messages[f"/{name}"]] == [info.header for info in infos]
        assert [time for time, _ in raw[f"/{name}"]] == [
            nanoseconds(info.delivery) for info in infos
        ]
        for info in infos:
            start = nanoseconds(info.header.stamp)
            assert start == pytest.approx(info.sequence / sensor["rate"] * 1e9, abs=1)
            sweep = 10**9 // sensor["rate"] if sensor["type"] == "lidar" else 0
            assert nanoseconds(info.capture_end) == start + sweep
            assert info.calibration_revision == "nominal"


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-002", "SENSOR-020")
def test_ideal_values_are_a_separate_channel_without_errors_or_losses(recording):
    truth, measured = decoded(recording / "truth"), decoded(recording / "measurements")
    assert not [topic for topic in measured if "truth" in topic]
    assert [m.velocity[2] for m in truth["/truth/joints/ideal"]] == pytest.approx([0.7] * 40)
    assert np.std([m.velocity[2] for m in measured["/joints"]]) > 0.05
    assert len(truth["/truth/imu/ideal"]) == 260 > len(measured["/imu"])


@pytest.mark.parametrize(
    ("first", "last", "samples"), [(0, 360, 360), (-180, 180, 1023), (-135, 135, 1081)]
)
def test_a_scans_count_agrees_with_its_float32_angles(bench, first, last, samples):
    scan = published(bench, {"type": "lidar", "horizontal": fan(samples, first, last)})[0]
    assert (
        round((scan.angle_max - scan.angle_min) / scan.angle_increment) + 1
        == samples
        == len(scan.ranges)
    )
    assert scan.time_increment == pytest.approx(0.1 * scan.angle_increment / math.tau)
    if samples == 360:
        assert (scan.angle_increment, scan.angle_max) == pytest.approx((0.01745329, 6.26573201))


def test_a_cloud_is_dense_and_in_firing_order(bench):
    sensor = {"type": "lidar", "horizontal": fan(8, 0, 360), "vertical": fan(2, 0, 45)}
    cloud = published(bench, sensor, {"w": wall(2)})[0]
    points = cloud_points(cloud)
    assert cloud.is_dense and cloud.row_step == len(cloud.data)
    assert np.allclose(points["x"], 2)
    assert np.allclose(points["y"], [0, 0, 2, 2, -2, -2], atol=1e-5)
    assert points["ring"].tolist() == [0, 1] * 3
    assert np.allclose(points["time"], np.repeat([0, 1, 7], 2) * 0.0125)
    assert points["intensity"][0] == pytest.approx(0.5)
    assert published(bench, sensor)[0].width == 0


@pytest.mark.requirement("SENSOR-016")
def test_covariances_and_absent_fields_follow_ros_conventions(bench):
    imu = published(bench, {"type": "imu", "noise": {"gyro": {"stddev": [0.1, 0.2, 0.3]}}})[0]
    assert imu.angular_velocity_covariance == pytest.approx(np.diag((0.01, 0.04, 0.09)).ravel())
    assert imu.orientation_covariance[0] == -1
    assert not imu.linear_acceleration_covariance.any()
    noise = {"horizontal": {"stddev": 1}, "vertical": {"stddev": 2}}
    sensor = {"type": "gnss", "noise": noise, "dropout": {"measurement": {"every": 2}}}
    fix, lost = published(bench, sensor, georeference=PLACE)
    assert fix.position_covariance.tolist() == [1, 0, 0, 0, 1, 0, 0, 0, 4]
    assert (fix.position_covariance_type, fix.status.status, lost.status.status) == (2, 0, -1)
    echo = published(bench, {"type": "range", "fov_deg": 30, "max_range": 2}, {"w": wall(3)})[0]
    assert (echo.field_of_view, echo.range) == (pytest.approx(math.pi / 6), math.inf)


@pytest.mark.slow
def test_humbles_definitions_encode_every_sensor(bench):
    scenario = compile_scenario(bench.write(busy_world(), every_sensor(), georeference=PLACE))
    sizes = {
        (name, message.spec.topic): len(message.data)
        for name in ("humble", "jazzy")
        for message in serialized(scenario, 50, codec=Codec(name))
    }
    assert {topic for name, topic in sizes if name == "humble"} >= set(every_sensor())
    assert sizes["humble", "sonar"] == sizes["jazzy", "sonar"] - 4  # no variance


def test_truth_crosses_the_wire_bit_for_bit(bench):
    scenario, codec = compile_scenario(bench.write(busy_world(), step=1.5)), codec_in_use()
    sent = Engine(scenario).world.step()
    data = codec.serialize(truth_message(codec, sent))
    received = read_truth(codec.deserialize(data, TRUTH_STATE))
    assert any(segment.impact and segment.contacts for segment in sent.segments)
    for ours, theirs in zip(sent.segments, received.segments, strict=True):
        for field in fields(ours):
            assert np.array_equal(getattr(ours, field.name), getattr(theirs, field.name))
