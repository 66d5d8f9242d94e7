"""A multirotor in flight, beside a body that dynamics moves by a constant thrust.

    python benchmarks/multirotor.py

Each climbs in an empty world with no sensor. They take turns, so that the machine's load
falls on all alike. The shipped quadcopter also has four propellers on joints.
"""

import time
import warnings
from pathlib import Path

from bm_sensors.simulation import Simulation

SECONDS = 3
TURN = 0.1  # seconds
BOX = {"shape": {"box": [0.4, 0.4, 0.1]}, "mass": 1}
QUADCOPTER = Path(__file__).parents[1] / "config/quadcopter/quadcopter.sdf.xacro"
FLIGHT = {"type": "multirotor", "commands": [{"t": 0, "linear": 1, "vertical": 1}]}
VEHICLES = {
    "constant thrust": BOX | {"motion": {"type": "dynamics", "thrust": [0, 0, 10]}},
    "multirotor": BOX | {"motion": FLIGHT},
    "shipped quadcopter": {"sdf": str(QUADCOPTER), "import_sensors": True, "motion": FLIGHT},
}


def main() -> None:
    warnings.filterwarnings("ignore", ".*no sensor reads")
    runs = {name: Simulation({"version": 1, "entities": {"d": v}}) for name, v in VEHICLES.items()}
    spent = dict.fromkeys(runs, 0.0)
    for simulation in runs.values():
        simulation.step()
    for _ in range(round(SECONDS / TURN)):
        for name, simulation in runs.items():
            start = time.process_time()
            simulation.advance(TURN)
            spent[name] += time.process_time() - start
    for name, seconds in spent.items():
        ratio = seconds / spent["constant thrust"]
        print(f"{name}: {seconds / SECONDS:.2f} s of CPU a second, {ratio:.2f} times the first")


if __name__ == "__main__":
    main()
