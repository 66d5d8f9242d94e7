"""How the time and memory of a recording grow with its length.

    python benchmarks/duration.py

Each length is recorded by a process of its own. The time is the CPU time of recording alone: with
start-up in it, the short run would look dearer than it is. The memory is the process's peak.
"""

from __future__ import annotations

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override


def recorded(seconds: float) -> tuple[float, float]:
    """CPU seconds and megabytes, for the demo's robot driving a circle in the yard."""
    changes = {
        "duration": seconds,
        "entities.robot.pose.xyz": [5, 0, 0],
        "entities.robot.motion.commands": [{"t": 0, "linear": 0.2, "angular": 0.5}],
    }
    overrides = [Override(key, value, "benchmark") for key, value in changes.items()]
    scenario = compile_scenario(None, overrides, threads=1)
    for pipeline in scenario.new_pipelines().values():
        pipeline.prepare()  # which builds what every run shares
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        record(scenario, Path(folder) / "run")
        spent = time.process_time() - began
    return spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(seconds: float = 20) -> dict[str, float]:
    results = []
    for length in (seconds, 10 * seconds):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results.append(process.submit(recorded, length).result())
    (short, little), (long, much) = results
    return {"time": long / short, "memory": much / little, "seconds": long, "megabytes": much}


if __name__ == "__main__":
    for key, value in measure().items():
        print(f"{key:12}{value:.4g}")
