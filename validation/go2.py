"""Stands Unitree's Go2 up through ros2_control's topics, from a process that is plain rclpy.

    python validation/go2.py PATH/go2_description/xacro/robot.xacro

The description is that of github.com/anujjain-dev/unitree-go2-ros2. Each scenario comes from
`bm-sensors init`, and each run is a `bm-sensors run` of its own.
"""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rclpy
from builtin_interfaces.msg import Duration
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

PARTS = ("hip", "upper_leg", "lower_leg")
JOINTS = [f"{leg}_{part}_joint" for leg in ("lf", "rf", "lh", "rh") for part in PARTS]
STANDING = np.tile((0.0, 0.67, -1.3), 4)  # rad
LIMB, FOOT = 0.213, 0.02  # m: the length of a thigh or a calf, and a foot's radius
STIFFNESS, DAMPING = 60.0, 1.5  # N·m/rad and N·m·s/rad
RATE = 250  # Hz, as in the description's own parameters
RISE, SETTLED, DURATION = 1.0, 3.0, 10.0  # s
EFFORT_CONTROLLERS = {
    "controller_manager": {
        "update_rate": RATE,
        "states": {"type": "joint_state_broadcaster/JointStateBroadcaster"},
        "legs": {"type": "effort_controllers/JointGroupEffortController"},
    },
    "legs": {"joints": JOINTS},
}


def seconds(message: JointState | Odometry) -> float:
    """Return a message's stamp."""
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def in_order(states: JointState, values: list[float]) -> np.ndarray:
    """Return a field of `states` in the order of the controller's joints."""
    return np.array([values[states.name.index(name)] for name in JOINTS])


def send_efforts(node: Node, share: float = 1.0) -> None:
    """Answer each joint state with a `share` of the efforts of a PD loop."""
    publisher = node.create_publisher(Float64MultiArray, "/legs/commands", 10)
    start = []

    def answer(states: JointState) -> None:
        position, velocity = in_order(states, states.position), in_order(states, states.velocity)
        if not start:
            start.append(position)
        target = start[0] + (STANDING - start[0]) * min(seconds(states) / RISE, 1)
        efforts = STIFFNESS * (target - position) - DAMPING * velocity
        publisher.publish(Float64MultiArray(data=(share * efforts).tolist()))

    node.create_subscription(JointState, "/joint_states", answer, 10)


def send_trajectory(node: Node) -> None:
    """Send one trajectory to the description's own controller, which commands efforts."""
    topic = "/joint_group_effort_controller/joint_trajectory"
    publisher = node.create_publisher(JointTrajectory, topic, 10)
    point = JointTrajectoryPoint(positions=STANDING, time_from_start=Duration(sec=round(RISE)))

    def send() -> None:
        if publisher.get_subscription_count():
            publisher.publish(JointTrajectory(joint_names=JOINTS, points=[point]))
            timer.cancel()

    timer = node.create_timer(0.1, send)


def run(name: str, scenario: Path, controller: Callable[[Node], None], *options: str) -> None:
    """Run the scenario beside the controller, and print how the trunk stood."""
    node = rclpy.create_node("stand")
    poses: list[Odometry] = []
    states: list[JointState] = []
    node.create_subscription(Odometry, "/truth/robot/odom", poses.append, 1000)
    node.create_subscription(JointState, "/joint_states", states.append, 1000)
    controller(node)
    command = ["bm-sensors", "run", scenario, "--truth", "open", "--duration", str(DURATION)]
    with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as simulator:
        while simulator.poll() is None:
            rclpy.spin_once(node, timeout_sec=0.1)
    node.destroy_node()
    if simulator.returncode:
        raise SystemExit(f"{name}: the run failed")

    settled = [each.pose.pose for each in poses if seconds(each) >= SETTLED]
    places = np.array([(p.position.x, p.position.y, p.position.z) for p in settled])
    tilt = max(2 * math.asin(math.hypot(p.orientation.x, p.orientation.y)) for p in settled)
    roll, thigh, knee = in_order(states[-1], states[-1].position).reshape(4, 3).T
    legs = FOOT + LIMB * np.mean((np.cos(thigh) + np.cos(thigh + knee)) * np.cos(roll))
    print(
        f"{name}: from {poses[0].pose.pose.position.z:.4f} m to {places[-1, 2]:.4f} m, "
        f"where the measured joints give {legs:.4f} m; once settled, height within "
        f"{np.ptp(places[:, 2]) * 1e3:.2f} mm, tilt up to {math.degrees(tilt):.2f}°, "
        f"drift {math.dist(places[0, :2], places[-1, :2]) * 1e3:.2f} mm"
    )


def main() -> None:
    """Run the robot under efforts, under none, and under its own trajectory controller."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("description", type=Path)
    init = ["bm-sensors", "init", parser.parse_args().description, "--skip-missing", "--ideal"]
    rclpy.init()
    with tempfile.TemporaryDirectory() as folder:
        parameters, efforts, own = (Path(folder, f"{n}.yaml") for n in ("c", "efforts", "own"))
        nodes = {name: {"ros__parameters": keys} for name, keys in EFFORT_CONTROLLERS.items()}
        parameters.write_text(json.dumps(nodes))
        subprocess.run([*init, "--controllers", parameters, "-o", efforts], check=True)
        subprocess.run([*init, "-o", own], check=True)
        lockstep = ("--lockstep", "/joint_states")
        run("efforts, lockstep", efforts, send_efforts, *lockstep)
        run("zero efforts", efforts, partial(send_efforts, share=0.0), *lockstep)
        run("trajectory", own, send_trajectory)


if __name__ == "__main__":
    main()
