"""The viewer and the progress line of a real run."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from commands import COMMAND, TIMEOUT
from scenarios import command, drive, fan, read_bag, wall
from viewers import ADDRESS, ask, layer, sensor_row, trails, unpack, world_points

pytestmark = [pytest.mark.live, pytest.mark.slow]
tf2_msgs = pytest.importorskip("tf2_msgs.msg")
geometry_msgs = pytest.importorskip("geometry_msgs.msg")

SCAN = {"type": "lidar", "parent": "rover", "rate": 10, "horizontal": fan(9, -20, 20)}
SCAN |= {"pose": {"xyz": [0, 0, 1]}, "noise": {"range": {"stddev": 0.001}}}


def watch(client, process):
    """The address, and a function that waits for a frame that meets a condition."""
    client.until(lambda: ADDRESS.search(client.log(process)))
    address = ADDRESS.search(client.log(process))[0]

    def frame_with(condition):
        frames = []

        def has_come():
            client.spin(0.05)
            frames.append(unpack(ask(address, "/frame", {"layers": {"/scan": ""}})[1]))
            return "bodies" in frames[-1] and condition(frames[-1])

        client.until(has_come)
        return frames[-1]

    return address, frame_with


def test_an_isolated_launch_shows_its_scans_and_the_users_localiser(bench, client):
    path = bench.write({"rover": {"motion": drive()}, "wall": wall(3)}, {"scan": SCAN}, step=0.05)
    run = client.start_node("world", scenario=path, layout="isolated", view="true")
    _, frame_with = watch(client, run)
    frame = frame_with(lambda f: "points" in layer(f, "/scan") and sensor_row(f, "scan")[0])
    assert world_points(layer(frame, "/scan"))[:, 0] == pytest.approx(3, abs=0.01)

    edge = geometry_msgs.TransformStamped(child_frame_id="odom")
    edge.header.frame_id, edge.transform.translation.y = "map", 0.25
    publisher = client.node.create_publisher(tf2_msgs.TFMessage, "/tf", 10)
    client.node.create_timer(0.05, lambda: publisher.publish(tf2_msgs.TFMessage(transforms=[edge])))
    frame = frame_with(lambda f: "tf map" in trails(f))
    assert trails(frame)["tf map"]["error"] == pytest.approx(0.25, abs=1e-6)
    client.interrupt(run)


def test_a_watched_run_records_the_bytes_of_record(bench, client):
    entities = {"rover": {"motion": drive((0, 0.5, 0.2))}, "wall": wall(3)}
    path = bench.write(entities, {"scan": SCAN}, duration=0.5, step=0.05)
    live, offline = bench.folder / "live", bench.folder / "offline"
    run = client.start("run", path, "--view", "--paused", "--record", live)
    address, frame_with = watch(client, run)
    frame_with(lambda frame: frame["status"]["state"] == "paused")
    for _ in range(4):
        assert ask(address, "/action", {"do": "step"})[0] == 200
    assert frame_with(lambda frame: "points" in layer(frame, "/scan"))["time"] == 0.2
    ask(address, "/action", {"do": "resume"})
    client.finish(run)
    command("record", path, "-o", offline)
    for bag in ("measurements", "truth"):
        assert read_bag(live / bag) == read_bag(offline / bag)


def test_a_terminal_gets_a_progress_line_that_makes_way_for_the_summary(bench, client):
    path = bench.write({"rover": {}}, {"scan": SCAN}, duration=1.2, step=0.05)
    ours, theirs = pty.openpty()
    line = [*COMMAND, "run", str(path)]
    environment = client.environment | {"TERM": "xterm"}
    subprocess.run(line, stdout=theirs, stderr=theirs, env=environment, timeout=TIMEOUT, check=True)
    os.close(theirs)
    text = b""
    with suppress(OSError), open(ours, "rb", 0) as terminal:  # noqa: PTH123
        while part := terminal.read(4096):
            text += part
    assert re.search(
        rb"\r\x1b\[K\d\.\d s of 1\.2, \d\.\d\dx, \d+ messages, 0 lost: running\r", text
    )
    assert b"\r\x1b[KRan 1.2 s" in text


def test_the_demo_stays_open_for_driving(client):
    run = client.start("run", "--view", "--paused")
    _, frame_with = watch(client, run)
    assert frame_with(lambda frame: True)["status"]["duration"] is None
    client.interrupt(run)
