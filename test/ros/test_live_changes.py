"""Spawning, deleting and moving in a live run, as another process sees it."""

import os
import re
import signal

import pytest
from bm_sensors.msg import Sealed
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from ros_clients import LATCHED
from scenarios import box, command, drive, fan, read_bag, wall
from sensor_msgs.msg import LaserScan, Range
from tf2_msgs.msg import TFMessage

from bm_sensors.messages.codec import distribution

pytestmark = pytest.mark.live
NOISY = {"noise": {"range": {"stddev": 0.01}}}
BEAM = {"type": "range", "rate": 50, "max_range": 50, "parent": "post"}
SCAN = {"type": "lidar", "rate": 10, "horizontal": fan(32, -180, 180), **NOISY}
FLYER = {"shape": {"box": [0.2, 9, 9]}, "motion": {"type": "constant", "velocity": [0, 0.1, 0]}}


def at(x):
    return {"pose": {"xyz": [x, 0, 0]}}


@pytest.mark.requirement("SENSOR-030")
@pytest.mark.parametrize("layout", [[], ["--isolated"]], ids=["composed", "isolated"])
def test_a_timeline_gives_the_recorded_bytes_live(bench, client, layout):
    rover = {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0.3)), "clock": {"offset": 1}}
    timeline = [
        {"t": 0.15, "spawn": "rover", "entity": rover | at(1), "sensors": {"scan": SCAN}},
        {"t": 0.25, "delete": "flyer"},
        {"t": 0.33, "set_pose": "wall", **at(6)},
        {"t": 0.45, "set_pose": "rover", **at(2)},
        {"t": 0.55, "set_pose": "post", **at(-1)},
        {"t": 0.65, "delete": "mast"},
        {"t": 0.75, "delete": "rover"},
        {"t": 0.85, "spawn": "rover", "entity": rover | at(3), "sensors": {"scan": SCAN}},
    ]
    entities = {"post": {"pose": {"xyz": [0, 0, 0.1]}}, "wall": wall(5), "mast": {}}
    sensors = {"ring": SCAN | {"parent": "post"}, "beam": BEAM | NOISY | {"parent": "mast"}}
    limits = {"rover": {"estimates": {"topic": "odom", "max_error": 9}}}
    top = {"timeline": timeline, "duration": 1, "evaluate": limits}
    path = bench.write(entities | {"flyer": FLYER | at(4)}, sensors, **top)
    offline, live = bench.folder / "offline", bench.folder / "live"
    command("record", path, "-o", offline)
    ring = client.listen("/ring", LaserScan)
    sealed = {
        topic: client.listen(topic, Sealed) for topic in ("/truth/state", "/truth/flyer/odom")
    }
    flags = ["--real-time-factor", 0 if layout else 1, "--record", live, "--wait-for", "/ring"]
    flags += [word for topic in sealed for word in ("--wait-for", topic)]
    log = client.finish(client.start("run", path, *flags, *layout))
    for messages in sealed.values():  # which tell nothing of what came and went
        # A step is sent again if an isolated sensor takes long over it.
        assert {message.step for message in messages} == set(range(100))
        assert len({len(message.ciphertext) for message in messages}) == 1
    assert len(sealed["/truth/flyer/odom"]) == 100
    assert "outgrown" not in log
    assert not (live / "user").exists()  # the rover's odometry is the simulator's own
    assert re.search(r"^/scan +6 +6 +8\.0 ", log, re.M), log  # 6 in 0.75 s
    assert re.search(r"^/beam +33 ", log, re.M), log
    assert len(ring) == 10
    assert len(read_bag(live / "measurements")["/scan"]) == 6
    for name in ("measurements/measurements.mcap", "truth/truth.mcap"):
        assert (live / name).read_bytes() == (offline / name).read_bytes()


def test_a_spawned_robot_takes_commands_and_its_topics_end_with_a_reset(bench, client):
    rover = {"urdf": "rover.urdf", "motion": drive()}
    timeline = [
        {"t": 0.1, "delete": "post"},
        {"t": 0.1, "spawn": "rover", "entity": rover, "namespace": "fleet/one"},
    ]
    entities = {"post": {}, "wall": wall(5), "floor": box((50, 50, 1), (0, 0, -0.6))}
    path = bench.write(entities, {"beam": BEAM}, timeline=timeline)
    beam = client.listen("/beam", Range)
    odometry = client.listen("/fleet/one/odom", Odometry)
    edges = client.listen("/tf_static", TFMessage, LATCHED)
    twist = Twist()
    twist.linear.x = 0.5
    if distribution() not in ("humble", "iron", "jazzy"):
        twist = TwistStamped(twist=twist)
    publisher = client.node.create_publisher(type(twist), "/fleet/one/cmd_vel", 10)
    client.node.create_timer(0.05, lambda: publisher.publish(twist))
    process = client.start("run", path, "--isolated", "--wait-for", "/beam")
    client.until(lambda: odometry and odometry[-1].pose.pose.position.x > 0.05)
    assert odometry[-1].child_frame_id == "fleet/one/base_footprint"
    assert "fleet/one/base_link" in {edge.child_frame_id for edge in edges[-1].transforms}
    client.until(lambda: not client.node.count_publishers("/beam"))
    assert len(beam) == 6

    assert client.call("/world/pause")
    assert client.call("/world/reset")
    client.until(lambda: not client.node.count_publishers("/fleet/one/odom"))
    client.until(lambda: not client.node.count_subscribers("/fleet/one/cmd_vel"))
    assert client.call("/world/step")
    client.until(lambda: client.node.count_publishers("/beam"))
    client.spin(0.3)
    assert client.call("/world/resume")
    client.until(lambda: len(beam) > 6)
    assert beam[-1].range == pytest.approx(5)
    client.interrupt(process)


def test_a_sensor_that_joins_late_sees_what_was_spawned_before(bench, client):
    timeline = [
        {"t": 0, "spawn": "gone", "entity": FLYER | at(1)},
        {"t": 0, "spawn": "screen", "entity": FLYER | at(2.1) | {"motion": {"type": "constant"}}},
        {"t": 0.02, "delete": "gone"},
    ]
    path = bench.write({"post": {}}, {"beam": BEAM}, timeline=timeline)
    beam = client.listen("/beam", Range)
    process = client.start("run", path, "--isolated", "--wait-for", "/beam")
    client.until(lambda: len(beam) > 5)
    os.kill(client.children(process)["beam"], signal.SIGKILL)
    client.until(lambda: "is dead" in client.log(process))
    client.spin(0.2)
    beam.clear()
    again = client.start_node("sensor", scenario=path, sensor="beam")
    client.until(lambda: len(beam) > 3)
    assert [each.range for each in beam] == pytest.approx([2] * len(beam))
    client.interrupt(process, status=1)
    client.finish(again)
