"""A run that follows another simulator begins at that simulator's time."""

import json
import re

import pytest
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from scenarios import read_bag

pytestmark = pytest.mark.live
START = 1_700_000_000 * 10**9


def test_a_recording_begins_at_a_first_clock_that_comes_late(bench, client, tmp_path):
    body = {"body": {"motion": {"type": "external", "odometry": "/sim/odom"}}}
    path = bench.write(body, {"imu": {"type": "imu", "parent": "body", "rate": 100}}, duration=0.2)
    clock = client.node.create_publisher(Clock, "/clock", 1000)
    odometry = client.node.create_publisher(Odometry, "/sim/odom", 1000)
    world = client.start("run", path, "--record", tmp_path / "run")
    client.until(lambda: "running" in client.log(world) and odometry.get_subscription_count())
    client.until(clock.get_subscription_count)
    for tick in range(60):
        message = Odometry()
        message.header.stamp = Time(nanoseconds=START + tick * 10**7).to_msg()
        clock.publish(Clock(clock=message.header.stamp))
        client.spin(0.005)
        odometry.publish(message)
    log = client.finish(world)

    manifest = json.loads((tmp_path / "run" / "manifest.json").read_text())
    messages = read_bag(tmp_path / "run" / "measurements")
    first_sample = messages["/imu"][0][0]
    assert first_sample >= START
    assert manifest["start_ns"] == messages["/tf_static"][0][0] == first_sample
    # The jump from 0 to the first stamp is not simulated time, which would give millions.
    assert float(re.search(r"at (\S+) times real time", log)[1]) < 10_000
