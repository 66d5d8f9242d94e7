"""The processes of an isolated run's sensors, as the world sees them."""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import psutil

from bm_sensors.core.errors import RunError
from bm_sensors.ros.dds.transport import users_environment
from bm_sensors.scenario.compiled import Scenario

# The job goes through stdin, as a seed on the command line would be there for all to read. The
# starter takes this process's import path, so that the working directory shadows nothing.
_STARTER = """import sys
del sys.path[0]
import json
try:
    job = json.load(sys.stdin)
except ValueError:
    sys.exit("error: the world node is gone")
sys.path[:] = job.pop("import_path")
from bm_sensors.ros.remote.starter import fork_sensors, prepare
scenario = prepare(**job.pop("source"))
sensor = fork_sensors(job.pop("sensors"), job.pop("ids_pipe"))
from bm_sensors.ros.entry import child_main
child_main(scenario, sensor, **job)
"""
_PR_SET_CHILD_SUBREAPER = 36
_END_TIMEOUT = 8.0  # seconds for the children to end, and one more for each, as they share cores


class SensorProcesses:
    """The child processes of an isolated run, one for each sensor that has a node."""

    def __init__(self) -> None:
        self._processes: dict[str, psutil.Process] = {}

    def start(self, scenario: Scenario, key_file: Path, arguments: Sequence[str]) -> None:
        """Start the processes. They inherit the ROS `arguments`. The scenario is compiled anew."""
        names = [sensor.name for sensor in scenario.all_sensors if not sensor.in_world]
        if not names:
            return
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # to adopt the starter's forks
        reading, writing = os.pipe()
        job = {
            "import_path": sys.path,
            "sensors": names,
            "ids_pipe": writing,
            "source": {
                "path": str(scenario.path),
                "overrides": [asdict(override) for override in scenario.overrides],
                "threads": scenario.scene.threads,
            },
            "key_file": str(key_file),
            "arguments": list(arguments),
            "parent": os.getpid(),
        }
        with os.fdopen(reading) as ids:
            with os.fdopen(writing, "w"):
                # In another session, Ctrl-C reaches only the world, which ends the run in order.
                starter = subprocess.run(
                    [sys.executable, "-c", _STARTER],
                    input=json.dumps(job).encode(),
                    env=users_environment(),
                    pass_fds=[writing],
                    start_new_session=True,
                )
            for name, line in zip(names, ids, strict=False):
                self._processes[name] = psutil.Process(int(line))
        if starter.returncode:
            raise RunError(f"the process that starts the sensors {_ending(starter.returncode)}")

    def ending(self, name: str) -> str | None:
        """How the sensor's process ended, if it has. Told once, as another may take its place."""
        if name not in self._processes:
            return None
        try:
            status = self._processes[name].wait(timeout=0)
        except psutil.TimeoutExpired:
            return None
        del self._processes[name]
        return _ending(int(status))

    def end(self) -> None:
        """End the processes, and kill only the last ones: DDS can hang on what a kill leaves."""
        for process in self._processes.values():
            process.terminate()
            process.resume()  # a frozen one could not end
        timeout = _END_TIMEOUT + len(self._processes)
        _, lingering = psutil.wait_procs(self._processes.values(), timeout)
        for process in lingering:
            process.kill()
            process.wait()


def _ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    return f"exited with status {status}"
