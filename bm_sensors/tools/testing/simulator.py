"""The simulator's process in a test, and what it says to the process that supervises it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from bm_sensors.core.errors import InputError, RunError
from bm_sensors.ros.options import RunOptions, rclpy_required
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.tools.testing.domains import enter_domain


class Report(NamedTuple):
    """A message from the simulator. Only `ending` is answered, with the cause of any failure."""

    kind: Literal["waiting", "running", "note", "ending", "error"]
    text: str = ""
    error: InputError | RunError | None = None


def simulate(
    scenario: Scenario, options: RunOptions, domain: int, log: int, pipe: Connection
) -> None:
    """Do the work of the simulator's process, with its output going to the descriptor `log`."""
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    sys.stdout = sys.stderr = os.fdopen(log, "w", buffering=1, errors="replace")
    enter_domain(domain)
    supervisor = _Supervisor(pipe)
    try:
        with rclpy_required():
            from bm_sensors.ros.mission.director import run_mission
        run_mission(scenario, options, supervisor)
    except (InputError, RunError) as error:  # from before ROS was started
        supervisor.failed(error)
        sys.exit(1)


class _Supervisor:
    """The simulator's end of the pipe, as `ros.mission.director.Supervisor`."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._parent = os.getppid()

    def waiting(self, what: str) -> None:
        self._send(Report("waiting", what))

    def running(self) -> None:
        self._send(Report("running"))

    def note(self, text: str) -> None:
        self._send(Report("note", text))

    def failed(self, error: InputError | RunError) -> None:
        self._send(Report("error", error=error))

    def failure(self) -> str:
        self._send(Report("ending"))
        with suppress(EOFError, OSError):
            while os.getppid() == self._parent:
                if self._pipe.poll(0.1):
                    return str(self._pipe.recv())
        return "the test was killed"

    def _send(self, report: Report) -> None:
        with suppress(OSError):  # the supervisor is gone, and a signal has said so
            self._pipe.send(report)
