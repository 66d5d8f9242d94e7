"""The Fast DDS profile of this process. One that the user has chosen is left alone."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from bm_sensors.messages.topics import LARGE, TopicSpec
from bm_sensors.ros.dds.discovery import LOOPBACK

_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Major versions of rclpy. From Iron, Fast DDS has external locators; from Kilted, it is version 3.
_IRON = 4
_KILTED = 9
_LARGE_SEGMENT = 64 * 2**20
_SMALL_SEGMENT = 4 * 2**20  # which holds the padded Truth of all open steps
_PREFIX = "bm_sensors-"
_SHARED_MEMORY = Path("/dev/shm")

# Subscribers acknowledge only when asked, by default every 3 s. An unpaced run waits for that.
# A process that starts after this one may miss our answer, and then waits for an announcement. So
# we announce ourselves often for the first 10 s, in which the nodes of one launch start. After
# that Fast DDS's period of 3 s applies, because in version 3.2 each announcement can deadlock with
# the departure of another process's publisher (see `session.py`).
# ROS matches types by name. Fast DDS 3.2 also exchanges their definitions, in a thread that can
# crash when many processes start together.
# Linux grants as much of the socket's buffer as `rmem_max` allows.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  {segment}
  <participant profile_name="bm_sensors" is_default_profile="true">
    <rtps>
      {transports}
      <listenSocketBufferSize>4194304</listenSocketBufferSize>
      <builtin>
        <discovery_config>
          <initialAnnouncements>
            <count>50</count><period><sec>0</sec><nanosec>200000000</nanosec></period>
          </initialAnnouncements>
        </discovery_config>
        {mailbox}
      </builtin>
      <propertiesPolicy><properties>
        <property><name>fastdds.type_propagation</name><value>disabled</value></property>
      </properties></propertiesPolicy>
    </rtps>
  </participant>
  <data_writer profile_name="bm_sensors_writer" is_default_profile="true">
    <times><{heartbeat}><sec>0</sec><nanosec>20000000</nanosec></{heartbeat}></times>
  </data_writer>
  {inputs}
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
  </transport_descriptors>"""
_TRANSPORTS = "<userTransports><transport_id>large_shared_memory</transport_id></userTransports>"
# Shared memory is not safe to receive on. When a process has been frozen for a second or two, Fast
# DDS deletes its port and makes another. The senders do the same, and if the two cross, the process
# listens on a deleted port for good. This address makes others send to its subscriptions by UDP.
# It must not be the participant's: a publisher that does not listen on shared memory sends
# everything both ways, and a best-effort subscriber drops a cloud when the two copies cross.
# ROS's own subscription to the graph asks for a port to itself, and so may not have an address.
_UDP_INPUTS = """<data_reader profile_name="bm_sensors_reader" is_default_profile="true">
    <unicastLocatorList><locator><udpv4/></locator></unicastLocatorList>
  </data_reader>
  <data_reader profile_name="ros_discovery_info"><topic/></data_reader>"""
_MAILBOX = """<metatraffic_external_unicast_locators>
          <udpv4 externality="1" cost="0" mask="31">
            <address>{address}</address><port>{port}</port>
          </udpv4>
        </metatraffic_external_unicast_locators>"""


def needs_large_segment(specs: Iterable[TopicSpec]) -> bool:
    """Whether a message is large, by itself or once it is padded."""
    return any(max(spec.size, spec.sealed_length or 0) >= LARGE for spec in specs)


@contextmanager
def transport(large_messages: bool, large_inputs: bool, mailbox_port: int) -> Iterator[bool]:
    """Put the profile in place. Yield whether it names the mailbox of `discovery.py`.

    The process sends `large_messages`, or receives `large_inputs`, which UDP would slow down.
    """
    if any(map(os.environ.get, _VARIABLES)) or Path("DEFAULT_FASTDDS_PROFILES.xml").exists():
        yield False
        return
    parts = dict.fromkeys(("segment", "transports", "mailbox"), "")
    parts["inputs"] = "" if large_inputs else _UDP_INPUTS
    if _SHARED_MEMORY.is_dir():
        wanted = _LARGE_SEGMENT if large_messages else _SMALL_SEGMENT
        # A container's /dev/shm may be 64 MB in all, and a segment that does not fit is not made.
        size = min(wanted, shutil.disk_usage(_SHARED_MEMORY).free // 4)
        parts |= {"segment": _SEGMENT.format(size=max(size, 2**19)), "transports": _TRANSPORTS}
    release = int(version("rclpy").partition(".")[0])
    if release >= _IRON:
        parts["mailbox"] = _MAILBOX.format(address=LOOPBACK, port=mailbox_port)
    renamed = release >= _KILTED
    parts["heartbeat"] = "heartbeat_period" if renamed else "heartbeatPeriod"
    with tempfile.NamedTemporaryFile("w", prefix=_PREFIX, suffix=".xml") as profile:
        profile.write(_PROFILE.format(**parts))
        profile.flush()
        os.environ[_VARIABLES[renamed]] = profile.name
        try:
            yield bool(parts["mailbox"])
        finally:
            del os.environ[_VARIABLES[renamed]]


def users_environment() -> dict[str, str]:
    """The environment without our profile, for a child process, which makes its own."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name in _VARIABLES and Path(value).name.startswith(_PREFIX))
    }
