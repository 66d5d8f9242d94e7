"""For `lockstep.py`: starts a simulator, drives its robots, and prints what that cost as JSON.

    controller.py ros|gazebo SECONDS PREFIX,PREFIX... COMMAND...

It takes each robot's scans, IMU and odometry under its topic prefix, and answers each scan of the
first robot with a new command for all. It runs on Gazebo's own Python too, so it imports only the
standard library and the transport.
"""

import json
import math
import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

WARM_UP = 10  # scans
PATIENCE = 900  # s


class Job:
    """Counts what arrives, and reads the simulator's CPU time at the first and the last scan."""

    def __init__(self, prefixes: list[str], seconds: float, simulator: subprocess.Popen) -> None:
        self.prefixes = prefixes
        self.messages = 0
        self.marks: list[tuple[float, float, float, int]] = []  # virtual, CPU, wall, messages
        self.ranges: list[float] = []
        self._scans = 0
        self._last = WARM_UP + round(10 * seconds)
        self._simulator = simulator
        self._deadline = time.monotonic() + PATIENCE

    def running(self) -> bool:
        if self._simulator.poll() is not None or time.monotonic() > self._deadline:
            raise SystemExit("the simulator has ended, or is stuck")
        return len(self.marks) < 2

    def count(self, *message: object) -> None:
        self.messages += 1

    def speeds(self, stamp: float, ranges: list[float]) -> list[float]:
        """Take a scan of the first robot, and return each robot's next speed."""
        self._scans += 1
        if self._scans in (WARM_UP, self._last):
            self.marks.append((stamp, self._cpu_seconds(), time.monotonic(), self.messages))
        if self._scans == WARM_UP:
            self.ranges = list(filter(math.isfinite, ranges))
        return [0.15 + 0.03 * math.sin(self._scans / 7 + i) for i in range(len(self.prefixes))]

    def _cpu_seconds(self) -> float:
        """Of all threads of the simulator's processes."""
        total = 0.0
        for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
            with suppress(OSError):
                if os.getpgid(pid) == self._simulator.pid:
                    total += time.clock_gettime((~pid << 3) | 2)  # as clock_getcpuclockid gives
        return total


def drive_by_ros(job: Job) -> float:
    """Return the first robot's last speed, by its odometry."""
    import rclpy
    from geometry_msgs.msg import TwistStamped
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import Imu, LaserScan

    rclpy.init()
    node = rclpy.create_node("controller")
    publishers = [node.create_publisher(TwistStamped, f"{p}/cmd_vel", 10) for p in job.prefixes]
    odometry = []

    def answer(scan: LaserScan) -> None:
        stamp = scan.header.stamp
        speeds = job.speeds(stamp.sec + stamp.nanosec / 1e9, scan.ranges)
        for publisher, speed in reversed(list(zip(publishers, speeds, strict=True))):
            command = TwistStamped()
            command.twist.linear.x, command.twist.angular.z = speed, 5 * speed
            if publisher is publishers[0]:
                command.header.stamp = stamp
            else:
                command.header.stamp.nanosec = 1  # so that only the last command lets time go on
            publisher.publish(command)

    for prefix in job.prefixes:
        for topic, kind in (("scan", LaserScan), ("imu", Imu), ("odom", Odometry)):
            node.create_subscription(kind, f"{prefix}/{topic}", job.count, 100, raw=True)
    node.create_subscription(Odometry, f"{job.prefixes[0]}/odom", odometry.append, 10)
    node.create_subscription(LaserScan, f"{job.prefixes[0]}/scan", answer, 10)
    executor = rclpy.executors.SingleThreadedExecutor()
    executor.add_node(node)
    while job.running():
        executor.spin_once(1)
    return odometry[-1].twist.twist.linear.x


def drive_by_gazebo(job: Job) -> float:
    """Return the first robot's last speed, by its odometry."""
    from gz.msgs.laserscan_pb2 import LaserScan
    from gz.msgs.odometry_pb2 import Odometry
    from gz.msgs.twist_pb2 import Twist
    from gz.transport import Node, SubscribeOptions

    node = Node()
    publishers = [node.advertise(f"{prefix}/cmd_vel", Twist) for prefix in job.prefixes]
    odometry = []

    def answer(scan: LaserScan) -> None:
        stamp = scan.header.stamp
        speeds = job.speeds(stamp.sec + stamp.nsec / 1e9, scan.ranges)
        for publisher, speed in zip(publishers, speeds, strict=True):
            command = Twist()
            command.linear.x, command.angular.z = speed, 5 * speed
            publisher.publish(command)

    for prefix in job.prefixes:
        for topic, kind in (("scan", "LaserScan"), ("imu", "IMU"), ("odom", "Odometry")):
            node.subscribe_raw(
                f"{prefix}/{topic}", job.count, f"gz.msgs.{kind}", SubscribeOptions()
            )
    node.subscribe(Odometry, f"{job.prefixes[0]}/odom", odometry.append)
    node.subscribe(LaserScan, f"{job.prefixes[0]}/scan", answer)
    while job.running():
        time.sleep(0.1)
    return odometry[-1].twist.linear.x


def main(transport: str, seconds: str, prefixes: str, *command: str) -> None:
    with subprocess.Popen(command, stdout=sys.stderr, start_new_session=True) as simulator:
        try:
            job = Job(prefixes.split(","), float(seconds), simulator)
            speed = {"ros": drive_by_ros, "gazebo": drive_by_gazebo}[transport](job)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(simulator.pid, signal.SIGINT if transport == "ros" else signal.SIGKILL)
    virtual, cpu, wall, messages = (last - first for first, last in zip(*job.marks, strict=True))
    found = {"per_cpu": virtual / cpu, "per_wall": virtual / wall, "speed": speed}
    found |= {"rate": messages / virtual, "range": statistics.median(job.ranges)}
    print(json.dumps(found), flush=True)
    os._exit(0)  # an interpreter that is ending would crash if Gazebo called back


if __name__ == "__main__":
    main(*sys.argv[1:])
