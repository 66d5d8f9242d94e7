"""A drive in closed form, beside the same base held to its twist in bare MuJoCo.

    python benchmarks/mechanics.py

The MuJoCo base is as cheap as one can be that follows the ground: a free body on three
frictionless balls, with a velocity servo on each of its planar degrees of freedom. It stands on a
plane, with no scenery, and makes no Truth. The last figure is the package's own use of MuJoCo, with
Coulomb tyres and Truth for each millisecond, as its drives slide along a wall. None has a sensor.
"""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import mujoco
import numpy as np

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.world.world import World

SECONDS = 1
STEP = 0.01
SPEED, TURN_RATE = 0.5, 0.5


def our_world(robots: int, folder: str, at_wall: bool) -> World:
    entities = {"floor": {"shape": {"box": [400, 400, 1]}, "pose": {"xyz": [0, 0, -0.5]}}}
    if at_wall:
        entities["wall"] = {"shape": {"box": [1, 400, 1]}, "pose": {"xyz": [0.7001, 0, 0.5]}}
    for index in range(robots):
        entities[f"r{index}"] = {
            "shape": {"cylinder": [0.2, 0.1]},
            "pose": {"xyz": [0, 3 * index, 0.05]},
            "motion": {
                "type": "drive",
                "wheels": {"radius": 0.05, "separation": 0.3},
                "commands": [{"t": 0, "linear": SPEED, "angular": TURN_RATE}],
            },
        }
    path = Path(folder, "fleet.yaml")
    path.write_text(json.dumps({"version": 1, "entities": entities}))
    return World(compile_scenario(path).model, round(STEP * 1e9), 0, 0, ())


def mujoco_world(robots: int, timestep: float) -> tuple[mujoco.MjModel, mujoco.MjData]:
    bodies = servos = ""
    for index in range(robots):
        balls = "".join(
            f'<geom size=".02" pos="{x} {y} -.03" condim="1" priority="1" mass="0"/>'
            for x, y in ((0.15, 0), (-0.1, 0.12), (-0.1, -0.12))
        )
        bodies += f"""<body pos="0 {3 * index} .05"><freejoint/><site name="s{index}"/>{balls}
            <geom type="cylinder" size=".2 .02" mass="1"/></body>"""
        for gear, gain in (("1 0 0 0 0 0", 500), ("0 1 0 0 0 0", 500), ("0 0 0 0 0 1", 10)):
            servos += f'<velocity site="s{index}" gear="{gear}" kv="{gain}"/>'
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
        <option timestep="{timestep}" integrator="implicitfast"/>
        <worldbody><geom type="plane" size="0 0 1"/>{bodies}</worldbody>
        <actuator>{servos}</actuator></mujoco>""")
    return model, mujoco.MjData(model)


def drive_mujoco(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """Advance by one step, on the same ramps as a drive's default limits give."""
    middle = data.time + STEP / 2
    twist = (min(middle, SPEED), 0, min(middle * 2 / 0.3, TURN_RATE))
    data.ctrl = np.tile(twist, model.nu // 3)
    mujoco.mj_step(model, data, round(STEP / model.opt.timestep))


def measure(robots: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        world, touching = (our_world(robots, folder, at_wall) for at_wall in (False, True))
    for _ in range(5):  # loads MuJoCo's model
        touching.step()
    peers = [mujoco_world(robots, timestep) for timestep in (0.001, 0.005)]
    jobs = [world.step, *(partial(drive_mujoco, *peer) for peer in peers), touching.step]
    spent = np.zeros(len(jobs))
    for _ in range(round(SECONDS / STEP)):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job()
            spent[index] += time.process_time() - start
    micros = spent / (SECONDS / STEP) * 1e6
    print(f"{robots} robots: closed form {micros[0]:.0f} µs a step")
    for (model, data), cost in zip(peers, micros[1:-1], strict=True):
        error = np.linalg.norm(data.qpos[:2] - world.bodies[0, :2])
        print(f"  MuJoCo at {model.opt.timestep:g} s: {cost:.0f} µs, {error * 1e3:.2g} mm off")
    print(f"  touching a wall: {micros[-1]:.0f} µs")


if __name__ == "__main__":
    for count in (1, 50):
        measure(count)
