"""What other processes send to a live world: truth, commands to dynamics, and faults."""

import json
import math

import numpy as np
import pytest
from bag_messages import nanoseconds
from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from scenarios import G
from sensor_msgs.msg import Imu, JointState

pytestmark = pytest.mark.live
IMU = {"imu": {"type": "imu", "parent": "body", "rate": 100}}


def test_it_follows_another_simulator_through_a_reset_of_its_clock(bench, client):
    walk = {"imu": IMU["imu"] | {"noise": {"gyro": {"random_walk": 1e-3}}}}
    path = bench.write({"body": {"motion": {"type": "external", "odometry": "/sim/odom"}}}, walk)
    heard = client.listen("/imu", Imu)
    clock = client.node.create_publisher(Clock, "/clock", 1000)
    odometry = client.node.create_publisher(Odometry, "/sim/odom", 1000)
    world = client.start("run", path, "--wait-for", "/imu")
    client.until(lambda: "running" in client.log(world) and odometry.get_subscription_count())
    client.until(clock.get_subscription_count)

    def simulate(first, count):
        for k in range(first, first + count):
            message = Odometry()
            message.header.stamp = Time(nanoseconds=k * 10**7).to_msg()
            message.pose.pose.position.x = 50 + ((k - first) / 100) ** 2
            for _ in range(2):
                clock.publish(Clock(clock=message.header.stamp))
            client.spin(0.005)
            odometry.publish(message)
        last = (first + count - 10) * 10**7
        client.until(lambda: heard and 0 <= nanoseconds(heard[-1].header.stamp) - last < 10**9)

    simulate(6000, 60)
    simulate(0, 115)
    assert client.node.count_publishers("/clock") == 1
    client.interrupt(world)
    stamps = np.array([nanoseconds(m.header.stamp) for m in heard])
    assert stamps[0] == 60 * 10**9
    assert stamps[stamps < 10**9].tolist() == list(range(0, 10**9, 10**7))
    forward = np.array([m.linear_acceleration.x for m in heard])
    assert np.median(forward) == pytest.approx(2, abs=0.01)
    assert np.abs(forward).max() < 4


def test_topics_command_dynamics_and_a_service_breaks_an_isolated_sensor(bench, client):
    from bm_sensors.srv import Inject

    body = {"urdf": "rover.urdf", "motion": {"type": "dynamics"}}
    joints = {"type": "joint_state", "parent": "body", "rate": 20, "joints": ["turret_joint"]}
    path = bench.write({"body": body}, IMU | {"joints": joints})
    imu, turret = client.listen("/imu", Imu), client.listen("/joints", JointState)
    thrust = client.node.create_publisher(WrenchStamped, "/body/wrench", 10)
    motors = client.node.create_publisher(JointState, "/body/joint_commands", 10)
    inject = client.node.create_client(Inject, "/world/inject")
    world = client.start("run", path, "--isolated")
    client.until(lambda: imu and turret and inject.service_is_ready())
    client.until(lambda: thrust.get_subscription_count() and motors.get_subscription_count())

    wrench = WrenchStamped()
    wrench.wrench.force.z = math.nan
    thrust.publish(wrench)
    client.until(lambda: "refused a message on body/wrench" in client.log(world))
    wrench.wrench.force.z = 4 * G
    thrust.publish(wrench)
    motors.publish(JointState(name=["turret_joint"], position=[0.3]))
    client.until(lambda: imu[-1].linear_acceleration.z == pytest.approx(G, abs=1e-3))
    client.until(lambda: turret[-1].position[0] == pytest.approx(0.3, abs=1e-4))

    def call(**keys):
        future = inject.call_async(Inject.Request(**keys))
        client.until(future.done)
        return future.result()

    assert "did you mean 'imu'" in call(sensor="imo", mode="dead").message
    assert call(sensor="imu", mode="biased", channel="accel", amount=[5.0]).success
    client.until(lambda: imu[-1].linear_acceleration.z == pytest.approx(G + 5, abs=1e-3))
    client.interrupt(world)


def test_a_run_fails_if_poses_stop_while_the_clock_goes_on(bench, client):
    def follows(topic):
        return {"motion": {"type": "external", "odometry": topic}}

    # The poses of each, by the tick of 20 ms at which they are sent. The run has 100 ticks.
    positions = {
        "body": {tick: tick / 50 for tick in range(85)},
        "crashed": {tick: tick / 50 for tick in range(20)},
        "parked": {tick: -((20 - tick) ** 2) / 1000 for tick in range(21)},
        "absent": {},
    }
    path = bench.write({name: follows(f"/sim/{name}") for name in positions}, IMU, duration=2)
    heard, out = client.listen("/imu", Imu), bench.folder / "out"
    clock = client.node.create_publisher(Clock, "/clock", 1000)
    poses = {n: client.node.create_publisher(Odometry, f"/sim/{n}", 1000) for n in positions}
    world = client.start("run", path, "--wait-for", "/imu", "--record", out)
    client.until(lambda: "running" in client.log(world))
    client.until(lambda: all(p.get_subscription_count() for p in (clock, *poses.values())))
    for tick in range(120):
        message = Odometry()
        message.header.stamp = Time(nanoseconds=tick * 2 * 10**7).to_msg()
        clock.publish(Clock(clock=message.header.stamp))
        for name, publisher in poses.items():
            if tick in positions[name]:
                message.pose.pose.position.x = positions[name][tick]
                publisher.publish(message)
        client.spin(0.005)
        if tick == 5:
            client.until(lambda: heard)  # so that no pose comes before the world knows the time
    client.finish(world, status=1)
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["ending"] == "failed"
    assert manifest["failure"] == (
        "the other simulator sent no pose of absent, and no pose of crashed for the last 1.6 s"
    )
