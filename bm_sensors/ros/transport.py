"""The Fast DDS profile of this process. One that the user has chosen is left alone."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from bm_sensors.wire.outlet import Outlet

LARGE = 64 * 1024  # bytes, from which a message no longer fits one datagram

_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_PREFIX = "bm_sensors-"
_SHARED_MEMORY = Path("/dev/shm")

# Subscribers acknowledge only when asked, by default every 3 s. An unpaced run waits for that.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  {segment}
  <data_writer profile_name="bm_sensors_writer" is_default_profile="true">
    <times><{heartbeat}><sec>0</sec><nanosec>{period}</nanosec></{heartbeat}></times>
  </data_writer>
</profiles>
"""
# The shared-memory segment is 512 kB by default. A cloud overruns it, and a best-effort
# subscriber then gets only the few clouds of which no fragment was lost.
_SEGMENT = """<transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>{size}</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="bm_sensors" is_default_profile="true">
    <rtps><userTransports><transport_id>large_shared_memory</transport_id></userTransports></rtps>
  </participant>"""


def any_large(outlets: Iterable[Outlet]) -> bool:
    return any(outlet.size >= LARGE for outlet in outlets)


@contextmanager
def transport(large_messages: bool) -> Iterator[None]:
    if any(map(os.environ.get, _VARIABLES)) or Path("DEFAULT_FASTDDS_PROFILES.xml").exists():
        yield
        return
    segment = ""
    if large_messages and _SHARED_MEMORY.is_dir():
        # A container's /dev/shm may be 64 MB in all, and a segment that does not fit is not made.
        size = min(64 * 2**20, shutil.disk_usage(_SHARED_MEMORY).free // 4)
        segment = _SEGMENT.format(size=max(size, 2**19))
    renamed = int(version("rclpy").partition(".")[0]) >= 9  # Kilted has Fast DDS 3
    heartbeat = "heartbeat_period" if renamed else "heartbeatPeriod"
    with tempfile.NamedTemporaryFile("w", prefix=_PREFIX, suffix=".xml") as profile:
        profile.write(_PROFILE.format(segment=segment, heartbeat=heartbeat, period=20_000_000))
        profile.flush()
        os.environ[_VARIABLES[renamed]] = profile.name
        try:
            yield
        finally:
            del os.environ[_VARIABLES[renamed]]


def users_environment() -> dict[str, str]:
    """For a child process, which makes its own profile."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name in _VARIABLES and Path(value).name.startswith(_PREFIX))
    }
