"""The software under test's side: plain rclpy, in another process than the simulator."""

import itertools
import os
import signal
import subprocess
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import rclpy
from commands import COMMAND, ForkedCommand
from mcap.reader import make_reader
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from scenarios import ROOT
from std_srvs.srv import Trigger

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_DOMAINS = itertools.cycle(range(10 + _WORKER % 8 * 10, 20 + _WORKER % 8 * 10))


def message_type(name):
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def decoded_by_rclpy(folder):
    """By topic, a bag's messages as rclpy reads them."""
    messages = defaultdict(list)
    with next(Path(folder).glob("*.mcap")).open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages(log_time_order=False):
            messages[channel.topic].append(
                deserialize_message(message.data, message_type(schema.name))
            )
    return dict(messages)


class Client:
    """A node in a ROS domain of its own, and the processes that it starts there."""

    def __init__(self, folder):
        domain = next(_DOMAINS)
        self.folder, self.heard, self._logs = folder, defaultdict(list), {}
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(domain),
            "ROS_HOME": str(folder / "ros"),
        }
        self._context = rclpy.Context()
        self._context.init(args=[], domain_id=domain, initialize_logging=False)
        self.node = rclpy.create_node("client", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def spawn(self, *line):
        log = self._new_log()
        with log.open("w") as file:
            process = subprocess.Popen(
                list(map(str, line)),
                cwd=ROOT,
                env=self.environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._logs[process] = log
        return process

    def start(self, *arguments, entry="main"):
        """The command, as a fork that has its imports done."""
        log = self._new_log()
        process = ForkedCommand(entry, arguments, ROOT, self.environment, log)
        self._logs[process] = log
        return process

    def start_afresh(self, *arguments):
        """The command in a new interpreter, as a user's shell starts it."""
        return self.spawn(*COMMAND, *arguments)

    def _new_log(self):
        log = self.folder / f"process{len(self._logs)}.log"
        log.touch()
        return log

    def start_node(self, kind, *remaps, **parameters):
        words = [word for remap in remaps for word in ("-r", remap)]
        words += [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
        return self.start("--ros-args", *words, entry=f"{kind}_node")

    @staticmethod
    def children(process):
        """By sensor, the ids of a run's own child processes."""
        ids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        lines = {int(i): Path(f"/proc/{i}/cmdline").read_text() for i in ids}
        return {line.split(":=")[-1].strip("\0 "): i for i, line in lines.items()}

    def log(self, process):
        return self._logs[process].read_text()

    def listen(self, topic, kind, qos=5000, raw=False):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos, raw=raw)
        return self.heard[topic]

    def spin(self, seconds):
        """Time in which a busy machine holds this process up does not count."""
        while seconds > 0:
            began = time.monotonic()
            self._executor.spin_once(timeout_sec=0.01)
            seconds -= min(time.monotonic() - began, 0.015)

    def until(self, condition, patience=90):
        deadline = time.monotonic() + patience
        while not condition():
            assert time.monotonic() < deadline, "\n".join(map(self.log, self._logs))
            self._executor.spin_once(timeout_sec=0.01)

    def finish(self, process, status=0):
        """Wait for a process to end, take what it sent, and return its output."""
        self.until(lambda: process.poll() is not None)
        count = -1
        while count != (count := sum(map(len, self.heard.values()))):
            self.spin(0.2)
            if any(other.poll() is None for other in self._logs):
                break
        assert process.returncode == status, self.log(process)
        assert "Traceback" not in self.log(process)
        return self.log(process)

    def interrupt(self, process, status=0):
        """As Ctrl-C does: to the whole foreground group."""
        os.killpg(process.pid, signal.SIGINT)
        return self.finish(process, status)

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        self.until(client.service_is_ready)
        future = client.call_async(Trigger.Request())
        self.until(future.done)
        return future.result().success

    def close(self):
        for process in self._logs:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
                os.killpg(process.pid, signal.SIGCONT)
                try:
                    process.wait(15)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
