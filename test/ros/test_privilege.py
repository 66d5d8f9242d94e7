import copy
import json
import os
import sys

import pytest
from bm_sensors.msg import Sealed, TruthState
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from ros_clients import decoded_by_rclpy
from scenarios import command
from sensor_msgs.msg import Imu

pytestmark = [pytest.mark.live, pytest.mark.requirement("SENSOR-002")]
SPINNER = {
    "r": {
        "pose": {"xyz": [12.5, 0, 0]},
        "motion": {"type": "constant", "angular_velocity": [0, 0, 2]},
    }
}
IMU = {"imu": {"type": "imu", "parent": "r", "rate": 100, "orientation": True}}


def context(topic, message):
    return f"{topic}\n{message.run}\n{message.step}\n{message.type}".encode()


def unseal(key, topic, message):
    """As docs/truth.md describes."""
    return AESGCM(key).decrypt(
        bytes(message.nonce), bytes(message.ciphertext), context(topic, message)
    )


def key_in(path):
    return bytes.fromhex(path.read_text())


def test_only_the_key_reads_truth(bench, client):
    key_file, wrong = bench.folder / "run.key", bench.folder / "wrong.key"
    wrong.write_text(os.urandom(32).hex())
    odometry, ideal = (
        client.listen("/truth/r/odom", Sealed),
        client.listen("/truth/imu/ideal", Sealed),
    )
    process = client.start("run", bench.write(SPINNER, IMU), "--key-file", key_file)
    client.until(lambda: odometry and ideal)
    types = dict(client.node.get_topic_names_and_types())
    assert {t[0] for topic, t in types.items() if topic.startswith("/truth")} == {
        "bm_sensors/msg/Sealed"
    }
    assert not client.node.count_publishers("/tf")
    assert key_file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InvalidTag):
        unseal(key_in(wrong), "truth/r/odom", odometry[0])
    opened = deserialize_message(unseal(key_in(key_file), "truth/r/odom", odometry[0]), Odometry)
    assert opened.pose.pose.position.x == 12.5
    opened = deserialize_message(unseal(key_in(key_file), "truth/imu/ideal", ideal[0]), Imu)
    assert opened.angular_velocity.z == 2

    reader = client.start("truth", "--key-file", key_file, "--topic", "/truth/r/odom", "--count", 3)
    lines = [json.loads(line) for line in client.finish(reader).splitlines()]
    assert [line["message"]["pose"]["pose"]["position"]["x"] for line in lines] == [12.5] * 3
    assert "not the key of the run" in client.finish(client.start("truth", "--key-file", wrong), 2)
    first_run = odometry[-1].run
    assert client.call("/world/reset")
    client.until(lambda: odometry[-1].run != first_run)
    client.interrupt(process)


def test_an_isolated_sensor_takes_no_forged_or_replayed_truth(bench, client):
    path, key_file = bench.write(SPINNER, IMU, duration=0.5), bench.folder / "run.key"
    command("record", path, "-o", bench.folder / "out")
    expected = decoded_by_rclpy(bench.folder / "out" / "measurements")["/imu"]
    imu, states = client.listen("/imu", Imu), client.listen("/truth/state", Sealed)
    flags = [
        "--isolated",
        "--key-file",
        key_file,
        "--wait-for",
        "/imu",
        "--wait-for",
        "/truth/state",
    ]
    client.finish(
        client.start("run", path, *flags, "--set", "entities.r.motion.angular_velocity=[1,0,0]")
    )
    earlier_run = {message.step: message for message in states}
    imu.clear()
    states.clear()

    forger = client.node.create_publisher(Sealed, "/truth/state", 100)
    process = client.start("run", path, *flags, "--paused")
    client.until(
        lambda: "paused, with" in client.log(process) and forger.get_subscription_count() >= 2
    )
    for _ in range(3):
        assert client.call("/world/step")
    client.until(lambda: len(imu) == 4 and states)
    genuine = states[0]
    relabelled, unsealed, self_sealed = (copy.deepcopy(genuine) for _ in range(3))
    relabelled.step = unsealed.step = self_sealed.step = 3
    invented = decoded_by_rclpy(bench.folder / "out" / "truth")["/truth/state"][3]
    assert isinstance(invented, TruthState)
    unsealed.ciphertext = serialize_message(invented)
    cipher, nonce = AESGCM(os.urandom(32)), bytes(genuine.nonce)
    self_sealed.ciphertext = cipher.encrypt(
        nonce, serialize_message(invented), context("truth/state", self_sealed)
    )
    for message in (genuine, relabelled, unsealed, self_sealed, earlier_run[3], Sealed()):
        forger.publish(message)
    client.until(lambda: "did not seal" in client.log(process))
    client.spin(0.5)
    assert len(imu) == 4
    assert client.call("/world/resume")
    client.finish(process)
    assert imu == expected


def test_a_sensor_that_holds_a_stale_key_takes_no_replay_of_that_whole_run(bench, client):
    path, key_file = bench.write(SPINNER, IMU, duration=0.2), bench.folder / "run.key"
    imu = client.listen("/imu", Imu)
    topics = ("/truth/world_status", "/truth/state")
    taped = [client.listen(topic, Sealed) for topic in topics]
    client.finish(
        client.start(
            "run", path, "--isolated", "--key-file", key_file, "--wait-for", "/truth/state"
        )
    )
    taped = [list(messages) for messages in taped]
    assert all(taped)
    imu.clear()

    hello = client.listen("/truth/sensor_status", Sealed)
    players = [client.node.create_publisher(Sealed, topic, 100) for topic in topics]
    parameters = [f"scenario:={path}", f"key_file:={key_file}", "sensor:=imu"]
    code = "from bm_sensors.ros.entry import sensor_main; sensor_main()"
    sensor = client.spawn(
        sys.executable, "-c", code, "--ros-args", *(w for p in parameters for w in ("-p", p))
    )
    client.until(lambda: hello and all(player.get_subscription_count() >= 2 for player in players))
    for player, messages in zip(players, taped, strict=True):
        for message in messages:
            player.publish(message)
        client.spin(0.5)
    assert not imu
    assert sensor.poll() is None
    client.interrupt(sensor)
