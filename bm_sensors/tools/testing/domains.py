"""Finds a ROS domain that nothing on this machine uses, and keeps other tests out of it."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.messages.codec import distribution

# People choose low numbers. From 101 on, the ports reach into those that Linux hands out.
_DOMAINS = range(100, 0, -1)
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250  # of the RTPS standard
_FAR_REACHING = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT")


def claim(name: str) -> socket.socket | None:
    """Take a machine-wide lock, or return None if it is taken. Closing the socket frees it.

    It is an abstract Unix address, so it needs no file, binds all users and ends with its holders.
    """
    lock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        lock.bind(f"\0bm_sensors/{name}")
    except OSError:
        lock.close()
        return None
    return lock


def free_domains(chosen: int | None) -> Iterator[tuple[int, socket.socket]]:
    """Yield a domain and its lock for each run: the next that is free, or always the `chosen`."""
    while chosen is not None:
        lock = claim(f"domain/{chosen}")
        if lock is None:
            raise file_error(f"--domain {chosen}", "another test is using it")
        yield chosen, lock
    candidates = cycle(_DOMAINS)
    while True:
        used = domains_in_use()
        for domain in islice(candidates, len(_DOMAINS)):
            if domain not in used and (lock := claim(f"domain/{domain}")):
                yield domain, lock
                break
        else:
            raise RunError("every ROS domain from 1 to 100 is in use on this machine")


def domains_in_use() -> set[int]:
    """Return the domains in which a UDP port is open, and that of the user's environment."""
    used = set()
    for table in ("/proc/net/udp", "/proc/net/udp6"):
        with suppress(OSError):
            for row in Path(table).read_text().splitlines()[1:]:
                port = int(row.split()[1].rpartition(":")[2], 16)
                used.add((port - _FIRST_PORT) // _PORTS_PER_DOMAIN)
    with suppress(ValueError):
        used.add(int(os.environ.get("ROS_DOMAIN_ID", "0")))
    return used


def enter_domain(domain: int) -> None:
    """Put this process and those that it starts in a domain, with discovery on this machine."""
    for name in (*_FAR_REACHING, "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = str(domain)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if distribution() == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
