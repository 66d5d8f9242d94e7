"""For the live benchmarks: `bm-sensors run` in another process, and a subscriber in this one."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from bm_sensors.ros.polling import deliver_waiting
from bm_sensors.ros.session import message_class


@contextmanager
def listener() -> Iterator[Node]:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    rclpy.init()
    try:
        yield Node("listener", start_parameter_services=False)
    finally:
        rclpy.try_shutdown()


def subscribe(node: Node, topic: str, kind: str, take: Callable[[bytes], None]) -> None:
    node.create_subscription(message_class(kind), topic, take, 2000, raw=True)


class Run:
    def __init__(self, node: Node, *arguments: object) -> None:
        self._node, self._arguments = node, arguments
        self.speed = self.peak_mb = self.cpu_seconds = 0.0

    def listen(self, every: float | None, meanwhile: Callable[[], None] = lambda: None) -> Run:
        """To the end. Take messages `every` so many seconds, which is cheap, or as they come."""
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        line = [sys.executable, "-m", "bm_sensors.cli", "run", *map(str, self._arguments)]
        with tempfile.TemporaryFile("w+") as log:
            self.began = time.monotonic()
            self._process = process = subprocess.Popen(line, stdout=log, stderr=log)
            try:
                while not (ending := os.wait4(process.pid, os.WNOHANG))[0]:
                    executor.spin_once(0.05) if every is None else time.sleep(every)
                    deliver_waiting(self._node.subscriptions)
                    meanwhile()
            finally:
                process.terminate()
            for _ in range(10):
                deliver_waiting(self._node.subscriptions)
            log.seek(0)
            output = log.read()
        executor.shutdown()
        if ending[1] or not (speed := re.search(r"at ([\d.]+) times real time", output)):
            raise SystemExit(output)
        self.speed, self.peak_mb = float(speed[1]), ending[2].ru_maxrss * 1024 / 1e6
        self.cpu_seconds = ending[2].ru_utime + ending[2].ru_stime
        return self

    def resident_mb(self) -> float:
        """Now, of the world's process and its children."""
        pid = self._process.pid
        pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        pages = sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in pids)
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6
