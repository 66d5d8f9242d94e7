"""ros2_control's topics, from plain rclpy."""

import numpy as np
import pytest
from arms import FIXED, INERTIA, JOINTS, ros2_control
from bag_messages import nanoseconds
from bases import controllers, pair, robot
from builtin_interfaces.msg import Duration, Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

pytestmark = pytest.mark.live
PERIOD = 0.02


def test_each_kind_of_controller_answers_in_lockstep(client, bench):
    arm = {"type": "a/JointTrajectoryController", "joints": ["b"], "command_interfaces": "position"}
    others = {"arm": arm, "states": {"type": "a/JointStateBroadcaster"}}
    hardware = ros2_control("a/JointStateTopicSystem", l="velocity", r="velocity")
    files = {
        "c.yaml": controllers("a/JointGroupEffortController", 1 / PERIOD, others, joints=["a"]),
        "arm.urdf": robot(JOINTS),
        "base.urdf": robot(pair(), hardware),
    }
    for name, text in files.items():
        (bench.folder / name).write_text(text)
    entities = {
        "r": {"urdf": "arm.urdf", "import_sensors": True, "controllers": "c.yaml", "motion": FIXED},
        "s": {"urdf": "base.urdf", "import_sensors": True, "pose": {"xyz": [3, 0, 0.1]}},
    }
    states = client.listen("/r/joint_states", JointState)
    wheels = client.listen("/s/robot_joint_states", JointState)
    topics = {
        Float64MultiArray: "/r/base/commands",
        JointTrajectory: "/r/arm/joint_trajectory",
        JointState: "/s/robot_joint_commands",
    }
    senders = {kind: client.node.create_publisher(kind, name, 10) for kind, name in topics.items()}
    world = client.start("run", bench.write(entities), "--lockstep", "/r/joint_states")
    client.until(lambda: states and all(s.get_subscription_count() for s in senders.values()))

    start = nanoseconds(states[0].header.stamp) + 100_000_000
    point = JointTrajectoryPoint(positions=[0.1], time_from_start=Duration(sec=1))
    trajectory = JointTrajectory(joint_names=["b"], points=[point])
    trajectory.header.stamp = Time(sec=start // 10**9, nanosec=start % 10**9)
    answers = [
        JointState(name=["r", "l"], velocity=[2.0, 1.0]),
        Float64MultiArray(data=[1.0, 2.0]),  # refused, but an answer all the same
        trajectory,
        *[Float64MultiArray(data=[0.25])] * 20,
    ]
    for count, answer in enumerate(answers, 1):
        senders[type(answer)].publish(answer)
        client.until(lambda count=count: len(states) > count)
    client.until(lambda: len(wheels) >= 40)
    log = client.interrupt(world)

    assert len(states) == len(answers) + 1
    assert "has 1 joints, not 2" in log and "answered nothing" not in log
    # Each answer applies from the time of the sample that it answers.
    now = len(answers) * PERIOD
    assert states[-1].velocity[0] == pytest.approx(0.25 / INERTIA * (now - 3 * PERIOD))
    began = 2 * PERIOD
    assert states[-1].position[1] == pytest.approx(0.1 * (now - began) / (1.1 - began), abs=1e-4)
    np.testing.assert_allclose(wheels[-1].velocity, (1, 2))
