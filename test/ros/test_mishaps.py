"""Signals, and peers that die, freeze or come late. Checks share runs, as each takes seconds."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from bag_messages import nanoseconds
from diagnostic_msgs.msg import DiagnosticArray
from ros_clients import LATCHED, decoded_by_rclpy
from scenarios import box, fan, read_bag
from sensor_msgs.msg import Imu
from std_msgs.msg import String

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.live
IMU = {"type": "imu", "parent": "r", "rate": 50, "noise": {"gyro": {"stddev": 1}}}
PERIOD = 20_000_000
SUBSCRIBER = """import rclpy
from sensor_msgs.msg import PointCloud2
rclpy.init()
node = rclpy.create_node("sleeper")
node.create_subscription(PointCloud2, "/cloud", lambda _: print("heard", flush=True), 10, raw=True)
rclpy.spin(node)
"""


def alive(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def resident(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGESIZE"
    )


def udp_receptions(process_id):
    """How often Fast DDS's threads for topics by UDP, whose ports are odd, have been woken."""
    count = 0
    for thread in Path(f"/proc/{process_id}/task").iterdir():
        if re.fullmatch(r"dds\.udp\.\d+[13579]\n", (thread / "comm").read_text()):
            count += psutil.Process(int(thread.name)).num_ctx_switches().voluntary
    return count


def stamps(messages):
    return [nanoseconds(message.header.stamp) for message in messages]


def watch_diagnostics(client):
    heard = client.listen("/diagnostics", DiagnosticArray)

    def latest(node):
        statuses = heard[-1].status if heard else []
        return next((s.message for s in statuses if s.name == f"bm_sensors: {node}"), "")

    return latest


def hear_more(client, heard, count=10):
    wanted = len(heard) + count
    client.until(lambda: len(heard) >= wanted)


def test_killed_and_frozen_sensors_are_named_and_rejoin_and_sigterm_keeps_the_recording(
    bench, client
):
    path, out = bench.write({"r": {}}, dict.fromkeys("ab", IMU)), bench.folder / "out"
    a, b, status = client.listen("/a", Imu), client.listen("/b", Imu), watch_diagnostics(client)
    flags = ["--isolated", "--sensor-timeout", 3, "--record", out, "--wait-for", "a"]
    world = client.start("run", path, *flags, "--wait-for", "b")
    hear_more(client, b)
    ids = client.children(world)
    # A freeze can cost a process its shared-memory port, so the steps must come by UDP.
    client.until(lambda: min(map(udp_receptions, [world.pid, *ids.values()])) > 20)

    os.kill(ids["b"], signal.SIGSTOP)
    client.until(lambda: "has kept the world waiting" in status("b"))
    client.until(lambda: status("b") == "dead: it was silent for 3 s")
    hear_more(client, a)
    os.kill(ids["b"], signal.SIGCONT)
    client.until(lambda: status("b").startswith("rejoined"))
    hear_more(client, b)

    os.kill(ids["b"], signal.SIGKILL)
    client.until(lambda: status("b") == "dead: it was killed by signal 9")
    hear_more(client, a)
    restarted = client.start_node("sensor", scenario=path, sensor="b")
    client.until(lambda: status("b").startswith("rejoined"))
    hear_more(client, b)

    world.terminate()
    assert "went on without the sensors b (until it rejoined)" in client.finish(world, 1)
    client.finish(restarted)
    assert not any(map(alive, ids.values()))
    assert not json.loads((out / "manifest.json").read_text())["finished"]
    recorded = decoded_by_rclpy(out / "measurements")
    assert recorded["/a"] == a
    assert stamps(a) == list(range(0, len(a) * PERIOD, PERIOD))
    gaps = np.diff(stamps(recorded["/b"]))
    assert (gaps > 0).all() and not (gaps % PERIOD).any()
    assert (gaps > PERIOD).sum() == 2
    assert recorded["/b"][-5:] == b[-5:]


def test_no_sensor_outlives_a_dead_world(bench, client):
    path, heard = bench.write({"r": {}}, {"a": IMU}), client.listen("/own/a", Imu)
    world = client.start_node("world", "__ns:=/own", scenario=path)
    users_sensor = client.start_node("sensor", "__ns:=/own", scenario=path, sensor="a")
    hear_more(client, heard)
    world.kill()

    # DDS takes 20 s to give up on that world, which is time for an isolated run.
    path = bench.write({"r": {}}, dict.fromkeys("ab", IMU), name="isolated.yaml")
    world = client.start("run", path, "--isolated")
    hear_more(client, client.listen("/a", Imu))
    ids = client.children(world)
    os.kill(ids["b"], signal.SIGSTOP)
    world.kill()
    client.until(lambda: not any(map(alive, ids.values())), patience=20)
    for name in "ab":
        assert f"the world node is gone, so the sensor '{name}' ends" in client.log(world)
    assert "the world node is gone, so the sensor 'a' ends" in client.finish(users_sensor, 1)


def test_a_stalled_or_late_subscriber_is_named_and_ctrl_c_keeps_the_recording(bench, client):
    cloud = {"type": "lidar", "parent": "r", "rate": 10}
    cloud |= {"horizontal": fan(512, -180, 180), "vertical": fan(16, -20, 20)}
    scenario = {"r": {}, "room": box((20, 20, 6))}, {"imu": IMU, "cloud": cloud}
    out, status = bench.folder / "out", watch_diagnostics(client)
    sleeper = client.spawn(sys.executable, "-c", SUBSCRIBER)
    flags = ["--real-time-factor", 0, "--wait-for", "/cloud", "--record", out]
    world = client.start_afresh("run", bench.write(*scenario, step=0.1), *flags)
    client.until(lambda: "heard" in client.log(sleeper))
    sleeper.send_signal(signal.SIGSTOP)
    client.until(lambda: "a subscriber of /cloud has stalled" in status("cloud"))

    imu, report = client.listen("/imu", Imu), client.listen("/imu/capability", String, LATCHED)
    client.until(lambda: report and "subscriber of /imu came late" in client.log(world))
    hear_more(client, imu, 250)
    before = resident(world)
    hear_more(client, imu, 1000)  # and 200 clouds, which a queue would need 36 MB for
    assert resident(world) - before < 15e6
    assert "ERROR" not in client.interrupt(world)
    sleeper.kill()

    live, seconds = read_bag(out / "measurements"), stamps(imu)[-1] / 1e9
    assert stamps(decoded_by_rclpy(out / "measurements")["/imu"])[-1] == stamps(imu)[-1]
    assert len(live["/cloud"]) >= int(seconds * 10)
    path = bench.write(scenario[0], {"imu": IMU}, step=0.1, duration=seconds + 0.01)
    record(compile_scenario(path), bench.folder / "offline")
    assert live["/imu"] == read_bag(bench.folder / "offline" / "measurements")["/imu"]
