"""Times the commonest job, in the Python API and recorded, against a bare MuJoCo script.

    python benchmarks/closed_loop.py [--robots N] [--seconds S] [--world FILE] [--robot FILE]

Robots drive in circles in a warehouse. Each has a 2D scan at 10 Hz, an IMU at 200 Hz and odometry
at 50 Hz, with the errors that its file gives, and takes a new command every 0.1 s. `--robot` is a
URDF or SDF file with Gazebo's differential drive, LiDAR and IMU, and `--world` an SDF world.

The script steps a robot of the same size at 200 Hz, reads its IMU, and casts its scan at the same
triangles. It has no noise, skew, odometry or messages, and does not collide with the scenery.
The two take turns of 0.1 s. A figure is virtual seconds for each CPU second, without the start. The
recorded job includes the closing of its bags.

Most of the script's time goes into its rays, so the ratio depends on the scenery. The default is
the hall of `warehouse.py`. One row, without a target, has the few boxes of the example warehouse.
"""

from __future__ import annotations

import argparse
import atexit
import math
import shutil
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from lidar import Row
from warehouse import write_warehouse

from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.recording.offline import record
from bm_sensors.recording.scenery import read_scenery, write_scenery
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

CONFIG = Path(__file__).absolute().parents[1] / "config"
BOXES, ROVER = CONFIG / "warehouse" / "hall.sdf.xacro", CONFIG / "nav2" / "rover.urdf.xacro"
RATES = {"lidar": 10, "imu": 200, "odometry": 50}
TURN = 0.1  # s between commands
WARM_UP = 2  # turns that are not timed
CIRCLE = 0.2  # its radius, m
PHYSICS_STEP = 1 / RATES["imu"]
TARGET = 1.5

Job = dict[str, Any]


class Speeds(NamedTuple):
    """Virtual seconds for each CPU second."""

    ours: float
    mujoco: float


def speed(turn: int, robot: int) -> float:
    """The forward speed that a robot is given in a turn, m/s."""
    return 0.15 + 0.03 * math.sin(turn / 7 + robot)


def compiled(job: Job) -> Scenario:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile_scenario(job, threads=1)


@cache
def default_hall() -> Path:
    """A file with the benchmarks' hall, which lasts as long as this process."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    write_warehouse(Path(folder, "hall.ply"))
    return Path(folder, "hall.ply")


def names_of(job: Job) -> list[str]:
    return [name for name, entity in job["entities"].items() if "import_sensors" in entity]


def scenario(robots: int, world: Path | None = None, robot: Path | None = None) -> Job:
    """The job's scenario. Its robots `r0`, `r1` and so on stand on free floor, and face along x."""
    hall = {"sdf": str(world.absolute())} if world else {"shape": {"mesh": str(default_hall())}}
    entities: dict[str, Any] = {"hall": hall}
    robot = (robot or ROVER).absolute()
    model = {"urdf" if ".urdf" in robot.suffixes else "sdf": str(robot), "import_sensors": True}
    names = [f"r{index}" for index in range(robots)]
    placed = {name: model | {"random_pose": {"clearance": 2.5 * CIRCLE}} for name in names}
    draft = compiled({"version": 1, "entities": entities | placed})

    bodies = Engine(draft).world.bodies
    for name in names:
        position = draft.model.entities[name].root.anchor.state(bodies).position
        entities[name] = model | {"pose": {"xyz": position.tolist()}}
    # Each robot keeps its first sensor of each of the job's kinds.
    sensors, kept = {}, set()
    for name, sensor in draft.sensors.items():
        kind = "odometry" if sensor.odometry else sensor.settings.type
        sensors[name] = None
        if kind in RATES and (sensor.entity.name, kind) not in kept:
            kept.add((sensor.entity.name, kind))
            sensors[name] = {"rate": RATES[kind]}
    if missing := [kind for kind in RATES if (names[0], kind) not in kept]:
        raise SystemExit(f"{robot} has no {' or '.join(missing)}")
    return {"version": 1, "entities": entities, "sensors": sensors}


class MujocoScript:
    """What a user would write for the job with MuJoCo alone. It counts its own time."""

    def __init__(self, job: Job, folder: Path) -> None:
        engine, names = Engine(compiled(job)), names_of(job)
        model, bodies = engine.scenario.model, engine.world.bodies
        robots = [model.entities[name] for name in names]
        wheels = robots[0].drive.settings.wheels
        self._radius, self._track = wheels.radius, wheels.separation
        lidar = next(s for s in engine.scenario.sensors.values() if s.settings.type == "lidar")
        places = [robot.root.anchor.state(bodies).position for robot in robots]
        floor = places[0][2] + robots[0].drive.ground_level
        scan_height = lidar.nominal.state(bodies).position[2] - floor - self._radius
        self._reach = lidar.settings.max_range
        turns = np.linspace(0, math.tau, lidar.settings.horizontal.samples, endpoint=False)
        self._beams = np.column_stack((np.cos(turns), np.sin(turns), np.zeros_like(turns)))

        spec = mujoco.MjSpec()
        spec.option.timestep = PHYSICS_STEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, floor))
        write_scenery(folder / "scene.npz", model, bodies)
        scene = read_scenery(folder / "scene.npz")
        fixed = scene.triangles[~np.isin(scene.entity, names)[scene.shape]]
        used, faces = np.unique(fixed, return_inverse=True)
        spec.add_mesh(
            name="scenery",
            uservert=scene.vertices[used].ravel(),
            userface=faces.ravel(),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
        unfelt = {"contype": 0, "conaffinity": 0}
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="scenery", **unfelt)
        for name, (x, y, _) in zip(names, places, strict=True):
            self._add_robot(spec, name, (x, y, floor + self._radius), scan_height)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._bases = [self._model.body(name).id for name in names]  # and their sites, in order
        self.turns, self.seconds = 0, 0.0

    def _add_robot(self, spec: Any, name: str, place: tuple[float, ...], height: float) -> None:
        radius, half = self._radius, self._track / 2
        box, ball = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_SPHERE
        base = spec.worldbody.add_body(name=name, pos=place)
        base.add_freejoint()
        base.add_site(name=name, pos=(0, 0, height))
        base.add_geom(
            type=box, size=(half, 0.7 * half, radius / 2), pos=(-half / 3, 0, 0), mass=1.5
        )
        skid = {"condim": 1, "priority": 1, "mass": 0.01}  # which has no friction
        base.add_geom(type=ball, size=(radius / 4, 0, 0), pos=(-half, 0, -0.75 * radius), **skid)
        for side in (1, -1):
            wheel = base.add_body(pos=(0, side * half, 0))
            wheel.add_joint(name=f"{name} {side}", axis=(0, 1, 0), armature=0.001)
            wheel.add_geom(type=ball, size=(radius, 0, 0), mass=0.1)
            motor = spec.add_actuator(target=f"{name} {side}", trntype=mujoco.mjtTrn.mjTRN_JOINT)
            motor.set_to_velocity(kv=0.1)
        for kind in (mujoco.mjtSensor.mjSENS_GYRO, mujoco.mjtSensor.mjSENS_ACCELEROMETER):
            spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=name)

    def take_turn(self) -> None:
        began = time.thread_time()
        model, data, count = self._model, self._data, len(self._beams)
        lean = self._track / 2 / CIRCLE
        rates = [speed(self.turns, robot) / self._radius for robot in range(len(self._bases))]
        data.ctrl[:] = np.outer(rates, (1 - lean, 1 + lean)).ravel()
        readings = []
        for _ in range(round(TURN / PHYSICS_STEP)):
            mujoco.mj_step(model, data)
            readings.append(data.sensordata.copy())
        met, ranges = np.empty(count, np.int32), np.empty(count)
        for site, base in enumerate(self._bases):
            rays = (self._beams @ data.site_xmat[site].reshape(3, 3).T).ravel()
            origin = data.site_xpos[site]
            mujoco.mj_multiRay(
                model, data, origin, rays, None, True, base, met, ranges, None, count, self._reach
            )
        self.turns += 1
        if self.turns > WARM_UP:
            self.seconds += time.thread_time() - began
            turn_rate = readings[-1][2]
            if not (0.4 < turn_rate < 1.1 and (ranges > 0).mean() > 0.5):
                raise SystemExit(f"the script does not do the job: it turns at {turn_rate} rad/s")


def speeds_since(began: float, script: MujocoScript, seconds: float) -> Speeds:
    """All the process's time since `began` is ours, with any threads', but for the script's."""
    return Speeds(
        seconds / (time.process_time() - began - script.seconds), seconds / script.seconds
    )


def in_python(job: Job, seconds: float, folder: Path) -> Speeds:
    script, names = MujocoScript(job, folder), names_of(job)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        simulation = Simulation(job, threads=1)
    turns, steps = round(seconds / TURN), round(TURN / simulation.step_length)
    for turn in range(WARM_UP + turns):
        if turn == WARM_UP:
            began = time.process_time()
        for robot, name in enumerate(names):
            forward = speed(turn, robot)
            simulation.command(name, forward, forward / CIRCLE)
        delivered = []
        for _ in range(steps):
            delivered += simulation.step()
        script.take_turn()
    speeds = speeds_since(began, script, turns * TURN)
    each_turn = sorted(round(rate * TURN) for rate in (*RATES.values(), RATES["odometry"]))
    if sorted(Counter(each.sensor for each in delivered).values()) != sorted(
        each_turn * len(names)
    ):
        raise SystemExit("the last turn did not deliver the job's measurements")
    return speeds


def recorded(job: Job, seconds: float, folder: Path) -> Speeds:
    script, turns = MujocoScript(job, folder), round(seconds / TURN)
    entities = dict(job["entities"])
    for robot, name in enumerate(names_of(job)):
        forwards = {round(turn * TURN, 3): speed(turn, robot) for turn in range(WARM_UP + turns)}
        commands = [{"t": t, "linear": v, "angular": v / CIRCLE} for t, v in forwards.items()]
        entities[name] = entities[name] | {"motion": {"commands": commands}}
    duration = round((WARM_UP + turns) * TURN, 3)
    began = 0.0

    def before_step(now: int) -> bool:
        nonlocal began
        if now >= script.turns * round(TURN * SECOND) and script.turns < WARM_UP + turns:
            if script.turns == WARM_UP:
                began = time.process_time()
            script.take_turn()
        return True

    whole = compiled(job | {"entities": entities, "duration": duration})
    result = record(whole, folder / "recording", force=True, go_on=before_step)
    speeds = speeds_since(began, script, turns * TURN)
    if result.measurements != round(sum(RATES.values()) * duration) * len(names_of(job)):
        raise SystemExit(f"the recording has {result.measurements} measurements")
    return speeds


def row(work: str, robots: int, speeds: Speeds) -> Row:
    ratio = speeds.ours / speeds.mujoco
    title = f"{work}, {robots} robot{'s' * (robots > 1)}, against MuJoCo"
    detail = f"{speeds.ours:.3g} against {speeds.mujoco:.3g} virtual seconds a CPU second"
    return Row(title, ratio, f"≥ {TARGET}", ratio >= TARGET, detail)


def rows(folder: Path, world: Path | None = None, robot: Path | None = None) -> Iterator[Row]:
    one = scenario(1, world, robot)
    yield row("Python", 1, in_python(one, 60, folder))
    yield row("Python", 50, in_python(scenario(50, world, robot), 3, folder))
    yield row("Recorded", 1, recorded(one, 60, folder))
    plain = row("Python, few boxes", 1, in_python(scenario(1, BOXES, robot), 30, folder))
    yield plain._replace(target="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robots", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30, help="of virtual time")
    parser.add_argument("--world", type=Path, help="by default the hall of warehouse.py")
    parser.add_argument("--robot", type=Path, help="by default the rover of config/nav2.yaml")
    options = parser.parse_args()
    if options.robots < 1 or options.seconds < TURN:
        parser.error(f"it needs at least one robot and {TURN} s")
    chosen = scenario(options.robots, options.world, options.robot)
    with tempfile.TemporaryDirectory() as scratch:
        for label, run in (("Python", in_python), ("Recorded", recorded)):
            found = row(label, options.robots, run(chosen, options.seconds, Path(scratch)))
            print(f"{found.work}: {found.value:.2f}, {found.detail}", flush=True)
