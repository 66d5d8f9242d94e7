"""The processes of an isolated run's sensors."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from bm_sensors.ros.dds.transport import users_environment
from bm_sensors.scenario.compiled import Scenario

# The job goes through stdin, as a seed on the command line would be there for all to read. The
# child takes this process's import path, so that the working directory shadows nothing.
_CHILD = """import sys
del sys.path[0]
import json
try:
    job = json.load(sys.stdin)
except ValueError:
    sys.exit("error: the world node is gone")
sys.path[:] = job.pop("import_path")
from bm_sensors.ros.entry import child_main
child_main(**job)
"""


_PR_SET_PDEATHSIG = 1
_END_TIMEOUT = 8.0  # seconds for the children to end, and one more for each, as they share cores


def wake_when_orphaned() -> None:
    """Have this process woken when its parent ends. A frozen one would otherwise never notice."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGCONT))


class SensorProcesses:
    """The child processes of an isolated run, one for each sensor that has a node."""

    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, scenario: Scenario, key_file: Path, arguments: Sequence[str]) -> None:
        """Start the processes. They inherit the ROS `arguments`, and compile the scenario anew."""
        for name in (sensor.name for sensor in scenario.all_sensors if not sensor.in_world):
            job = {
                "import_path": sys.path,
                "path": str(scenario.path),
                "overrides": [asdict(override) for override in scenario.overrides],
                "threads": scenario.scene.threads,
                "sensor": name,
                "key_file": str(key_file),
                "arguments": list(arguments),
                "parent": os.getpid(),
            }
            # In a session of its own, Ctrl-C reaches only the world, which ends the run in order.
            self._processes[name] = process = subprocess.Popen(
                [sys.executable, "-c", _CHILD, f"sensor:={name}"],
                stdin=subprocess.PIPE,
                env=users_environment(),
                start_new_session=True,
            )
            assert process.stdin is not None
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(json.dumps(job).encode())

    def ending(self, name: str) -> str | None:
        """How the sensor's process ended, if it has. Told once, as another may take its place."""
        status = self._processes[name].poll() if name in self._processes else None
        if status is None:
            return None
        del self._processes[name]
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def end(self) -> None:
        """End the processes, and kill only the last ones: DDS can hang on what a kill leaves."""
        for process in self._processes.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)  # a frozen one could not end
        deadline = time.monotonic() + _END_TIMEOUT + len(self._processes)
        for process in self._processes.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
