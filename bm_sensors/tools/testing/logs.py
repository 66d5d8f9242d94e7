"""The logs of the stack and of the simulator: writing, watching and showing them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import header_contains

STACK_LOG, SIMULATOR_LOG = LOGS = ("stack.log", "simulator.log")
_HEADER = "# bm-sensors test:"
_TAIL_BYTES = 2**16
_MAX_READ = 2**22  # bytes in one look
_MAX_LINE = 400  # characters shown
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# `ros2 launch` goes on when one of its nodes dies, and so does Nav2 when it cannot come up.
_DIED = re.compile(
    rb"\[ERROR\] \[([^\]\n]{1,200})\]: process has died \[pid \d+, exit code (-?\d+)"
)
_NOT_BROUGHT_UP = b"Failed to bring up all requested nodes. Aborting bringup."


def new_log(path: Path, title: str) -> int:
    """Begin a log, and return a descriptor that appends to it."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
        os.write(descriptor, os.fsencode(f"{_HEADER} {title}".replace("\n", " ") + "\n"))
    except OSError as error:
        raise file_error(path, f"cannot be written: {error.strerror}") from None
    return descriptor


def is_own_log(path: Path) -> bool:
    """Whether `bm-sensors test` began the file."""
    return header_contains(path, _HEADER.encode())


def last_lines(path: Path) -> list[str]:
    """Return the lines at the end of a log, fit for a terminal."""
    try:
        with path.open("rb") as file:
            file.readline()  # the header
            file.seek(max(path.stat().st_size - _TAIL_BYTES, file.tell()))
            text = file.read().decode(errors="replace")
    except OSError:
        return []
    lines = (_ESCAPES.sub("", line)[:_MAX_LINE] for line in text.splitlines())
    return [line for line in lines if line.strip()]


class LaunchWatch:
    """Reads the stack's log as it grows, for the failures that leave its command running."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._file.readline()  # the header
        self._unfinished = b""

    def failure(self) -> str | None:
        """Return the first failure among the new lines, in words."""
        text, _, rest = (self._unfinished + self._file.read(_MAX_READ)).rpartition(b"\n")
        self._unfinished = rest[-_TAIL_BYTES:]
        if died := _DIED.search(text):
            name = died[1].decode(errors="replace")
            return f"the stack's process {name} died with exit code {died[2].decode()}"
        if _NOT_BROUGHT_UP in text:
            return "the stack's lifecycle manager could not bring up its nodes, and gave up"
        return None

    def close(self) -> None:
        """Close the log."""
        self._file.close()
