"""Starts and ends rclpy, with discovery and transport set up for this process."""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.process import Stop, exit_afterwards, stop_on_signals
from bm_sensors.messages.codec import distribution
from bm_sensors.ros.dds.discovery import Discovery, Mailbox
from bm_sensors.ros.dds.transport import transport

# Fast DDS 3.2 can deadlock when another process's publisher leaves: the thread that unmatches it
# holds the discovery lock and waits for the timer thread, which needs that lock to announce us.
# Destroying a node then never returns.
_GRACE = 15  # seconds to leave ROS and exit
_nodes: list[Node] = []  # of the session, which rclpy allows only one of at a time


def stay_on_localhost() -> None:
    """Limit discovery to this machine, unless the environment says how far it reaches."""
    if distribution() == "humble":
        os.environ.setdefault("ROS_LOCALHOST_ONLY", "1")
    elif not os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE"):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


class Session(NamedTuple):
    """This process's use of ROS."""

    stop: Stop
    discovery: Discovery


@contextmanager
def session(
    arguments: Sequence[str], large_messages: bool, large_inputs: bool = False, grace: int = _GRACE
) -> Iterator[Session]:
    """Start ROS, as the last thing that a process does.

    The process is ended if it lingers for `grace` seconds afterwards.
    Signals only ask to stop, so that the run ends between steps with its nodes still alive.
    """
    stay_on_localhost()
    with (
        stop_on_signals() as stop,
        ExitStack() as teardown,
        exit_afterwards(grace),
        closing(Mailbox()) as mailbox,
        transport(large_messages, large_inputs, mailbox.port) as uses_mailbox,
    ):
        try:
            rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
        except Exception as error:  # rclpy's own error types share no base
            raise file_error("ROS arguments or environment", str(error)) from error
        teardown.callback(_leave_ros)
        # The first node makes the process's participant, which lasts as long as any node does.
        first = new_node(
            f"_bm_sensors_{os.getpid()}",
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        fast_dds = "fastrtps" in rclpy.get_rmw_implementation_identifier()
        yield Session(stop, Discovery(first, mailbox, fast_dds and not uses_mailbox))


def _leave_ros() -> None:
    gc.unfreeze()  # Open3D fails a process that ends without freeing its tensors
    # Left to the interpreter's exit, they would go in any order with Fast DDS's own parts.
    while _nodes:
        _nodes.pop().destroy_node()
    rclpy.try_shutdown()


def new_node(name: str, **options: Any) -> Node:
    """Make a node that lasts until the session ends."""
    node = Node(name, **options)
    _nodes.append(node)
    return node


def named_node(name: str, **options: Any) -> Node:
    """Make a node that keeps its name when the process's main node is renamed by remapping."""
    return new_node(name, cli_args=["--ros-args", "-r", f"__node:={name}"], **options)


def forget_ended_topics(node: Node) -> None:
    """Drop the references that rclpy would keep to every publisher and subscription ever made."""
    references = node.default_callback_group.entities
    references.difference_update([each for each in references if each() is None])


@contextmanager
def answering_parameters(nodes: Iterable[Node]) -> Iterator[None]:
    """Answer these nodes' parameter services in a thread, as spinning them would delay a step."""
    executor = SingleThreadedExecutor()
    over = threading.Event()
    for node in nodes:
        executor.add_node(node)

    def answer() -> None:
        while not over.wait(0.05):  # with use_sim_time, /clock would keep it busy
            executor.spin_once()

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        executor.create_task(lambda: None)  # merely woken, `spin_once` would wait again
        thread.join()
        executor.shutdown()


def message_class(type_name: str) -> Any:
    """The generated class of a type such as `sensor_msgs/msg/Imu`."""
    package, kind, name = type_name.split("/")
    try:
        return getattr(import_module(f"{package}.{kind}"), name)
    except (ImportError, AttributeError) as error:
        raise RunError(
            f"the message {type_name} is not built ({error}); see docs/install.md"
        ) from error
