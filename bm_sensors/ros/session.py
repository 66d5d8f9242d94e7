"""Starts and ends rclpy, with discovery and transport set up for this process."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.process import Stop, stop_on_signals
from bm_sensors.wire.codec import distribution

LARGE = 64 * 1024  # bytes, from which a message no longer fits one datagram

_PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_SEGMENT = 64 * 2**20
# Fast DDS's shared-memory segment is 512 kB by default. A cloud overruns it, and a best-effort
# subscriber then gets only the few clouds of which no fragment was lost.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>{segment}</segment_size>
      <port_queue_capacity>8192</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="bm_sensors" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_shared_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
"""


def stay_on_localhost() -> None:
    """Unless the user's environment says how far discovery reaches."""
    if distribution() == "humble":
        os.environ.setdefault("ROS_LOCALHOST_ONLY", "1")
    elif not os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE"):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


@contextmanager
def session(arguments: Sequence[str], large_messages: bool) -> Iterator[Stop]:
    """Signals only ask to stop, so that the run ends between steps with its nodes still alive."""
    stay_on_localhost()
    with stop_on_signals() as stop, _transport(large_messages):
        try:
            rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
        except Exception as error:  # rclpy's own error types share no base
            raise file_error("ROS arguments or environment", str(error)) from error
        try:
            yield stop
        finally:
            rclpy.try_shutdown()


def own_environment() -> dict[str, str]:
    """For a child process, which chooses its own transport."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name in _PROFILE_VARIABLES and Path(value).name.startswith("bm_sensors-"))
    }


@contextmanager
def _transport(large_messages: bool) -> Iterator[None]:
    """A profile that the user chose is left alone."""
    shared = Path("/dev/shm")
    if not large_messages or not shared.is_dir() or any(map(os.environ.get, _PROFILE_VARIABLES)):
        yield
        return
    # A container's /dev/shm may be 64 MB in all, and a segment that does not fit is not made.
    segment = max(min(_SEGMENT, shutil.disk_usage(shared).free // 4), 2**19)
    variable = _PROFILE_VARIABLES[distribution() in ("humble", "iron", "jazzy")]
    with tempfile.NamedTemporaryFile("w", prefix="bm_sensors-", suffix=".xml") as profile:
        profile.write(_PROFILE.format(segment=segment))
        profile.flush()
        os.environ[variable] = profile.name
        try:
            yield
        finally:
            del os.environ[variable]


def named_node(name: str, **options: Any) -> Node:
    """A node that keeps its name when the process's main node is renamed by remapping."""
    return Node(name, cli_args=["--ros-args", "-r", f"__node:={name}"], **options)


def message_class(type_name: str) -> Any:
    package, kind, name = type_name.split("/")
    try:
        return getattr(import_module(f"{package}.{kind}"), name)
    except (ImportError, AttributeError) as error:
        raise RunError(
            f"the message {type_name} is not built ({error}); see docs/install.md"
        ) from error
