"""The acceptance scenarios, unchanged, with the values that their headers give."""

import math

import numpy as np
import pytest
from bag_messages import cloud_points, decoded, nanoseconds
from scenarios import ACCEPTANCE, G, command, needs_acceptance, read_bag

pytestmark = [needs_acceptance, pytest.mark.slow]


@pytest.fixture(params=["record", pytest.param("run", marks=pytest.mark.live)])
def play(request, tmp_path):
    """Returns the messages by topic: from the bag, or as a live subscriber heard them."""

    def play(name, topics):
        if request.param == "record":
            command("record", ACCEPTANCE / name, "-o", tmp_path / "out")
            return decoded(tmp_path / "out" / "measurements")
        from ros_clients import message_type

        client = request.getfixturevalue("client")
        waits = [word for topic in topics for word in ("--wait-for", topic)]
        unpaced = ("--real-time-factor", 0, "--record", tmp_path / "out")
        process = client.start("run", ACCEPTANCE / name, *waits, *unpaced)
        client.until(lambda: all(map(client.node.get_publishers_info_by_topic, topics)))
        heard = {}
        for topic in topics:
            [publisher] = client.node.get_publishers_info_by_topic(topic)
            heard[topic] = client.listen(topic, message_type(publisher.topic_type))
        client.finish(process)
        return heard

    return play


def vectors(messages, field):
    return np.array([(v.x, v.y, v.z) for v in (getattr(m, field) for m in messages)])


def test_turtlebot3(play, tmp_path):
    found = play("turtlebot3.yaml", ["/scan", "/sonar", "/imu", "/wheels", "/bumper", "/gps"])
    assert found["/scan"][0].ranges[0] == pytest.approx(0.814, abs=0.002)
    assert found["/sonar"][0].range == pytest.approx(0.670, abs=0.002)
    assert found["/imu"][0].linear_acceleration.z == pytest.approx(G)
    assert found["/gps"][0].longitude == pytest.approx(9.9999746, abs=5e-8)
    cruising = [m.velocity for m in found["/wheels"] if 1e9 <= nanoseconds(m.header.stamp) < 3e9]
    assert np.mean(cruising, axis=0) == pytest.approx([6.0606] * 2, rel=1e-3)

    truth = decoded(tmp_path / "out" / "truth")["/truth/robot/odom"]
    travelled = {nanoseconds(m.header.stamp): m.pose.pose.position.x + 2 for m in truth}
    closed = [nanoseconds(m.header.stamp) for m in found["/bumper"] if m.in_contact]
    assert travelled[closed[0]] == pytest.approx(0.677, abs=0.01)
    assert max(travelled.values()) == pytest.approx(travelled[closed[0]], abs=2e-4)
    assert closed == list(range(closed[0], 6 * 10**9, 20_000_000))


def test_pipeline(play, tmp_path):
    found = play("pipeline.yaml", ["/lever", "/noisy", "/noisy/info", "/sweep"])
    assert np.allclose(
        vectors(found["/lever"], "linear_acceleration"), [(-2, 0, G)] * 400, atol=1e-9
    )
    assert np.allclose(vectors(found["/lever"], "angular_velocity"), (0, 0, 2), atol=1e-9)

    gyro, count = vectors(found["/noisy"], "angular_velocity"), len(found["/noisy"])
    assert count == pytest.approx(720, abs=5 * math.sqrt(800 * 0.09))
    assert gyro.mean(0) == pytest.approx((0.01, 0, 2), abs=5 * 0.02 / math.sqrt(count))
    assert gyro.std(0) == pytest.approx([0.02] * 3, rel=5 / math.sqrt(2 * count))
    assert found["/noisy"][0].angular_velocity_covariance[0] == pytest.approx(4e-4)
    stamps = [nanoseconds(m.header.stamp) for m in found["/noisy"]]
    assert stamps == [1_000_000 + info.sequence * 2_500_000 for info in found["/noisy/info"]]
    times = [time for time, _ in read_bag(tmp_path / "out" / "measurements")["/noisy"]]
    assert times == [stamp + 20_000_000 for stamp in stamps]

    assert len(found["/sweep"]) == 20
    for k, points in enumerate(map(cloud_points, found["/sweep"])):
        assert len(points) > 3000
        assert np.abs(points["x"] - (25 - 10 * (0.1 * k + points["time"]))).max() < 0.001


@pytest.mark.requirement("SENSOR-037")
def test_the_pipeline_scenario_is_not_realistic():
    done = command("check", ACCEPTANCE / "pipeline.yaml", "--set", "fidelity=realistic", status=2)
    lines = [line for line in done.stderr.splitlines() if "sensors.lever" in line]
    for line, stage in zip(lines, ("calibration", "noise", "saturation", "latency"), strict=True):
        assert f"the {stage} stage" in line


def test_perception(play, tmp_path):
    found = play("perception.yaml", ["/eye", "/ear", "/sight", "/diode", "/base", "/ticker"])

    def seen(topic):
        return [{d.entity: d.strength for d in m.detections} for m in found[topic]]

    assert seen("/eye")[0] == {"parked": 2.5, "driving": 3.75}
    assert [set(each) for each in seen("/eye")] == [{"parked", "driving"}] * 3
    assert seen("/ear") == [{"parked": 1.5}] * 3
    assert seen("/sight") == [{"crate": 0.5}] * 3
    for reading in found["/diode"]:
        assert (reading.codings, list(reading.intensities)) == (["a", "b"], pytest.approx([0.5, 0]))
    assert [m.sender for m in found["/base"]] == ["beam", "omni"] * 3
    assert [m.power_dbm for m in found["/base"]] == pytest.approx([-71.709, -80.052] * 3, abs=5e-4)
    assert found["/base"][1].snr_db == pytest.approx(19.948, abs=5e-4)
    stamps = [nanoseconds(m.header.stamp) for m in found["/ticker"]]
    assert stamps == [5_000_000 + k * 100_010_000 for k in range(30)]
    clock = decoded(tmp_path / "out" / "truth")["/truth/watch/clock"][-1]
    assert (clock.error, clock.stratum) == (pytest.approx(0.0053), 2)


@pytest.mark.requirement("SENSOR-021")
def test_mechanics(play, tmp_path):
    found = play("mechanics.yaml", ["/fall", "/fast", "/touch", "/climb"])

    def seconds(topic):
        return np.array([nanoseconds(m.header.stamp) / 1e9 for m in found[topic]])

    for topic in ("/fall", "/fast"):
        accel = vectors(found[topic], "linear_acceleration")
        assert np.abs(accel[seconds(topic) < 0.4516]).max() < 1e-9
        assert accel[seconds(topic) >= 2, 2] == pytest.approx(G, rel=0.01)
    closed = seconds("/touch")[[m.in_contact for m in found["/touch"]]]
    assert closed[0] == pytest.approx(0.4516, abs=0.015)
    assert np.array([m.force for m in found["/touch"][400:]]) == pytest.approx(19.613, rel=0.01)
    assert vectors(found["/climb"], "linear_acceleration")[:, 2] == pytest.approx(11.80665)
    drone = decoded(tmp_path / "out" / "truth")["/truth/drone/odom"][199]
    assert (nanoseconds(drone.header.stamp), drone.pose.pose.position.z) == (2e9, pytest.approx(5))
