"""How far a scenario's wheel odometry is off after a square of 6.7 m, over several seeds.

    python validation/odometry_drift.py scenario.yaml [more.yaml ...]

Each scenario has a drive called `robot` with 2 m of free floor around it, as `init` writes.
"""

import argparse
import math
import warnings
from pathlib import Path

import numpy as np

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

SIDE = 6.7 / 4  # m
SPEED, TURN_RATE = 0.25, 0.5  # m/s and rad/s
PAUSE = 1.0  # s


def square() -> tuple[list[dict[str, float]], float]:
    """The commands for four sides and four left turns, and how long they take."""
    commands, time = [], 0.0
    side = ({"linear": SPEED}, SIDE / SPEED)
    corner = ({"angular": TURN_RATE}, math.pi / 2 / TURN_RATE)
    for command, seconds in (side, ({}, PAUSE), corner, ({}, PAUSE)) * 4:
        commands.append({"t": time} | command)
        time += seconds
    return commands, time


def drift(path: str, seeds: int) -> np.ndarray:
    """The final error of each seed: in position (m), and in heading (degrees)."""
    commands, duration = square()
    sensors = compile_scenario(Path(path)).sensors
    others = [name for name, sensor in sensors.items() if not sensor.odometry]
    overrides = {f"sensors.{name}": None for name in others}
    overrides |= {"entities.robot.motion.commands": commands, "duration": duration}
    simulation = Simulation(path, overrides=overrides)
    errors = []
    for seed in range(seeds):
        simulation.reset(seed=seed)
        start = simulation.true_state("robot")
        x, y, yaw = [m for m in simulation.run() if m.sensor == "robot/odom"][-1].values["pose"]
        end = simulation.true_state("robot")
        moved = start.rotation.T @ (end.position - start.position)
        turned = start.rotation.T @ end.rotation
        heading = math.remainder(yaw - math.atan2(turned[1, 0], turned[0, 0]), math.tau)
        errors.append((math.dist((x, y), moved[:2]), abs(math.degrees(heading))))
    return np.array(errors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for scenario in arguments.scenarios:
        position, heading = drift(scenario, arguments.seeds).T
        print(
            f"{scenario}: {100 * position.min():.1f} to {100 * position.max():.1f} cm, "
            f"{heading.min():.1f} to {heading.max():.1f}°"
        )
