"""Measures the CPU time of `Simulation.reset(seed=…)`, and of the step that follows it.

    python benchmarks/reset.py [SCENARIO]...

Without arguments it measures the shipped warehouse. Each figure is the median over 30 seeds,
after one episode has built what all of them share.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path

import numpy as np

from bm_sensors.core.resources import share_folder
from bm_sensors.simulation import Simulation

WAREHOUSE = share_folder() / "config" / "warehouse.yaml"
SEEDS = 30


def measure(scenario: Path = WAREHOUSE) -> tuple[float, float]:
    """The milliseconds of a reset, and of the first step."""
    simulation = Simulation(scenario, threads=1)
    simulation.advance(0.2)
    times = []
    for seed in range(SEEDS):
        began = time.process_time()
        simulation.reset(seed=seed)
        reset = time.process_time()
        simulation.step()
        times.append((reset - began, time.process_time() - reset))
    reset, step = np.median(times, axis=0) * 1000
    return reset, step


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or [WAREHOUSE]):
        print("{}: reset {:.1f} ms, first step {:.1f} ms".format(path.name, *measure(path)))
