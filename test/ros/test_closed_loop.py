"""Lockstep, the example controller, and the verdict on its runs."""

import json
import signal
import sys

import pytest
from bag_messages import nanoseconds
from bm_sensors.msg import Contact
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message
from ros_clients import LATCHED, decoded_by_rclpy, message_type
from rosbags.typesys import Stores, get_typestore
from rosgraph_msgs.msg import Clock
from scenarios import ROOT, drive
from sensor_msgs.msg import Imu

from bm_sensors.core.errors import InputError
from bm_sensors.messages.codec import Codec, distribution
from bm_sensors.recording.bag import Bag
from bm_sensors.ros.options import options_from_flags
from bm_sensors.ros.user_topics import define_like_ros
from bm_sensors.tools.evaluate.checks import evaluate_recording

pytestmark = pytest.mark.live
ROBOT = {"r": {"motion": drive(cmd_vel={"type": "twist_stamped"})}}
IMU = {"imu": {"type": "imu", "parent": "r", "rate": 10, "phase": 0.05}}


def cross(client, name, controller_flags, *flags):
    folder = client.folder / name
    controller = client.spawn(sys.executable, "examples/cross_warehouse.py", *controller_flags)
    scenario = ROOT / "config" / "warehouse.yaml"
    world = client.start("run", scenario, "--lockstep", "/scan", "--record", folder, *flags)
    assert "answered nothing" not in client.finish(world)
    client.interrupt(controller)
    return folder


def outcomes(folder):
    return {check.name: check.passed for check in evaluate_recording(folder, None, []).checks}


def test_the_example_crosses_the_warehouse_with_the_same_bytes_however_slow_it_is(client):
    quick = cross(client, "quick", [])
    slow = cross(client, "slow", ["--dawdle", 0.03], "--max-lead", 0)
    assert set(outcomes(quick)) >= {"no_contact", "goal", "/odom max_error"}
    assert all(outcomes(quick).values())
    for bag in ("measurements/measurements.mcap", "truth/truth.mcap"):
        assert (quick / bag).read_bytes() == (slow / bag).read_bytes()


def test_a_controller_that_crashes_fails(client):
    found = outcomes(cross(client, "blind", ["--clearance", 0], "--duration", 4))
    assert (found["finished"], found["no_contact"], found["goal"]) == (True, False, False)


@pytest.mark.parametrize(("number", "robot"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_the_example_ends_on_a_signal_even_as_a_background_job(client, number, robot):
    """A shell has those ignore SIGINT, so Python raises no KeyboardInterrupt in them."""
    if robot:
        client.listen("/cmd_vel", TwistStamped)
    line = 'trap "" INT; exec "$0" examples/cross_warehouse.py'
    controller = client.spawn("sh", "-c", line, sys.executable)
    client.until(lambda: "cross_warehouse" in client.node.get_node_names())
    client.until(lambda: not robot or client.node.count_subscribers("/scan"))
    controller.send_signal(number)
    client.finish(controller)


class Driver:
    def __init__(self, client):
        self._client = client
        self.imu, self._clock = client.listen("/imu", Imu), client.listen("/clock", Clock)
        self._publisher = client.node.create_publisher(TwistStamped, "/cmd_vel", 10)

    def now(self):
        return nanoseconds(self._clock[-1].clock) // 10**6 if self._clock else None

    def send(self, milliseconds, speed=0.0):
        message = TwistStamped()
        message.header.stamp.sec, rest = divmod(milliseconds, 1000)
        message.header.stamp.nanosec, message.twist.linear.x = rest * 10**6, speed
        self._client.until(self._publisher.get_subscription_count)
        self._publisher.publish(message)


def test_only_an_answer_moves_time_and_silence_is_a_clear_failure(bench, client):
    driver, out = Driver(client), bench.folder / "out"
    client.node.create_publisher(Contact, "/mine", LATCHED).publish(Contact(force=2.5))
    flags = ["--lockstep", "imu", "--lockstep-timeout", 3, "--isolated", "--record", out]
    flags += ["--record-topic", "/cmd_vel", "--record-topic", "/mine"]
    process = client.start("run", bench.write(ROBOT, IMU), *flags)
    client.until(lambda: driver.now() == 50)
    driver.send(50, 1.0)
    client.until(lambda: driver.now() == 150)
    driver.send(0, 1.0)  # no stamp
    client.until(lambda: driver.now() == 250)
    driver.send(150, 1.0)  # stale
    log = client.finish(process, 1)
    assert "waited 3 s for a command that answers /imu, stamped 0.25 s" in log
    assert "one came with the stamp 0.15 s" in log
    assert (driver.now(), len(driver.imu)) == (250, 3)

    # It accelerates at 1 m/s² from the step after the first delivery.
    last = decoded_by_rclpy(out / "truth")["/truth/r/odom"][-1]
    assert isinstance(last, Odometry)
    assert last.twist.twist.linear.x == pytest.approx(0.2)
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["finished"], manifest["ending"]) == (False, "failed")
    assert manifest["failure"].startswith("lockstep: waited 3 s")
    mine = {"/cmd_vel": [], "/mine": []}
    Bag(out / "user", closed=True).play(lambda topic: mine[topic.name].append)
    assert [m.header.stamp.nanosec // 10**6 for m in mine["/cmd_vel"]] == [50, 0, 150]
    assert [m.force for m in mine["/mine"]] == [2.5]


def test_time_runs_on_while_the_controller_is_idle_and_holds_again_once_it_answers(bench, client):
    driver = Driver(client)
    process = client.start(
        "run", bench.write(ROBOT, IMU), "--lockstep", "imu", "--lockstep-idle", 1.5
    )
    client.until(lambda: len(driver.imu) > 3)
    driver.send(nanoseconds(driver.imu[-1].header.stamp) // 10**6)
    client.until(lambda: "back in lockstep" in client.log(process))
    client.until(lambda: client.log(process).count("Time runs on") == 2)
    assert "1 commands answered /imu" in client.interrupt(process)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"lockstep_idle": 1.0}, "only with lockstep"),
        ({"lockstep": "a", "lockstep_idle": 1.0, "lockstep_timeout": 1.0}, "not both"),
        ({"record_topic": ["a"]}, "only with record"),
    ],
)
def test_no_flag_is_silently_ignored(flags, cause):
    with pytest.raises(InputError, match=cause):
        options_from_flags(**flags)


@pytest.mark.parametrize(
    "name",
    [
        "nav_msgs/msg/Odometry",
        "sensor_msgs/msg/PointCloud2",
        "rcl_interfaces/msg/ParameterDescriptor",
    ],
)
def test_a_type_that_the_codec_lacks_is_learnt_from_its_class(name):
    codec = Codec(distribution())
    published = codec.typestore.hash_rihs01(name)
    codec.typestore = get_typestore(Stores.EMPTY)
    codec.types = codec.typestore.types
    define_like_ros(codec, name)
    assert codec.typestore.hash_rihs01(name) == published
    assert codec.deserialize(serialize_message(message_type(name)()), name).__msgtype__ == name
