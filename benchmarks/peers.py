"""The same scan of the same scene in Gazebo, MuJoCo and PyBullet.

    python benchmarks/peers.py [--gazebo PREFIX]

PREFIX holds conda-forge's `gz-sim` and `mesalib`, which `gazebo.py` runs. PyBullet is skipped
unless it is installed. The live rows have no target, as ours mostly measure DDS.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import gazebo
import numpy as np
import open3d
import trimesh
from lidar import HEIGHT, SPEED, START, TURN_RATE, Row, rays_of_scan, write_scenario
from warehouse import bare_scene, write_warehouse

HERE = Path(__file__).parent
TILE = 5.0  # metres
WORLD = """<sdf version="1.9"><world name="hall">
  <physics name="unpaced" type="ignored">
    <max_step_size>0.01</max_step_size><real_time_factor>0</real_time_factor>
  </physics>
  <gravity>0 0 0</gravity>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <plugin filename="gz-sim-sensors-system" name="gz::sim::systems::Sensors">
    <render_engine>ogre2</render_engine>
  </plugin>
  <model name="hall"><static>true</static><link name="hall">{visuals}</link></model>
  <model name="cart"><pose>{start} 0 {height} 0 0 0</pose>
    <link name="cart"><sensor name="lidar" type="gpu_lidar">
      <topic>lidar</topic><update_rate>10</update_rate>
      <lidar>
        <scan>
          <horizontal><samples>{columns}</samples>
            <min_angle>-3.14159</min_angle><max_angle>3.14159</max_angle></horizontal>
          <vertical><samples>{beams}</samples>
            <min_angle>-0.392699</min_angle><max_angle>0.392699</max_angle></vertical>
        </scan>
        <range><min>0.3</min><max>100</max></range>
        <noise><type>gaussian</type><stddev>0.02</stddev></noise>
      </lidar>
    </sensor></link>
    <plugin filename="gz-sim-velocity-control-system" name="gz::sim::systems::VelocityControl">
      <initial_linear>{speed} 0 0</initial_linear><initial_angular>0 0 {turn}</initial_angular>
    </plugin>
  </model>
</world></sdf>
"""


def tiles(mesh: trimesh.Trimesh) -> list[trimesh.Trimesh]:
    """So that a peer can leave out what it does not face. The hall's walls are turned inward."""
    faces = np.where(mesh.area_faces[:, None] > 50, mesh.faces[:, ::-1], mesh.faces)
    cells = np.floor(mesh.triangles_center[:, :2] / TILE) @ (1000, 1)
    cells[mesh.area_faces > 50] = 1e9
    return [trimesh.Trimesh(mesh.vertices, faces[cells == cell]) for cell in np.unique(cells)]


def heard(output: str) -> tuple[float, float]:
    """Scans a second and their mean range, as `listen.py` prints them."""
    rate, mean = output.split()[-2:]
    return float(rate), float(mean)


def ours_live(folder: Path, beams: int, columns: int, scans: int) -> tuple[float, float]:
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "88"}
    run = [sys.executable, "-m", "bm_sensors.cli", "run", write_scenario(folder, beams, columns)]
    run += ["--real-time-factor", "0", "--wait-for", "/lidar", "--key-file", folder / "key"]
    with subprocess.Popen(run, env=environment, stdout=subprocess.DEVNULL) as world:
        try:
            listen = [sys.executable, HERE / "listen.py", "ros", str(scans)]
            return heard(subprocess.check_output(listen, env=environment, text=True, timeout=600))
        finally:
            world.terminate()


def gazebo_live(
    folder: Path, prefix: Path, parts: list[trimesh.Trimesh], beams: int, columns: int, scans: int
) -> tuple[float, float]:
    visuals = gazebo.visuals(folder, parts)
    motion = {"start": START, "height": HEIGHT, "speed": SPEED, "turn": TURN_RATE}
    world = WORLD.format(visuals=visuals, beams=beams, columns=columns, **motion)
    (folder / "hall.sdf").write_text(world)
    script = " ".join(gazebo.SERVER) + ' hall.sdf >&2 & python "$1" gazebo "$2"'
    return heard(gazebo.output_of(prefix, folder, script, HERE.absolute() / "listen.py", scans))


def mujoco_caster(parts: list[trimesh.Trimesh]) -> Callable[[np.ndarray], np.ndarray]:
    import mujoco

    spec = mujoco.MjSpec()
    for index, part in enumerate(parts):
        mesh = spec.add_mesh(name=str(index), uservert=part.vertices.ravel())
        mesh.userface, mesh.inertia = part.faces.ravel(), mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        kind = mujoco.mjtGeom.mjGEOM_MESH
        spec.worldbody.add_geom(type=kind, meshname=str(index), contype=0, conaffinity=0)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)

    def cast(rays: np.ndarray) -> np.ndarray:
        ids, ranges = np.empty(len(rays), np.int32), np.empty(len(rays))
        origin, directions = rays[0, :3].astype(float), rays[:, 3:].astype(float).ravel()
        mujoco.mj_multiRay(
            model, data, origin, directions, None, 1, -1, ids, ranges, None, len(rays), 100
        )
        return ranges

    return cast


def pybullet_caster(folder: Path, mesh: trimesh.Trimesh) -> Callable[[np.ndarray], np.ndarray]:
    import pybullet as bullet

    bullet.connect(bullet.DIRECT)
    mesh.export(folder / "hall.obj")
    flags = bullet.GEOM_FORCE_CONCAVE_TRIMESH
    shape = bullet.createCollisionShape(
        bullet.GEOM_MESH, fileName=f"{folder}/hall.obj", flags=flags
    )
    bullet.createMultiBody(0, shape)

    def cast(rays: np.ndarray) -> np.ndarray:
        hits = []
        for batch in np.array_split(rays.astype(float), 8):
            hits += bullet.rayTestBatch(batch[:, :3], batch[:, :3] + 100 * batch[:, 3:], 1)
        return np.array([100 * hit[2] for hit in hits])

    return cast


def rows(folder: Path, prefix: Path | None) -> Iterator[Row]:
    mesh = write_warehouse(folder / "warehouse.ply")
    parts, bare = tiles(mesh), bare_scene(mesh)
    for beams, columns in ((64, 1024), (128, 2048)) if prefix else ():
        ours, mean = ours_live(folder, beams, columns, 100)
        theirs, their_mean = gazebo_live(folder, prefix, parts, beams, columns, 100)
        if abs(mean - their_mean) > 0.1 * mean:
            raise SystemExit(f"the mean range is {mean:.2f} m, but {their_mean:.2f} m in Gazebo")
        gain, detail = ours / theirs, f"{ours:.1f} scans a second against {theirs:.2f}"
        yield Row(f"{beams} × {columns} live, against Gazebo", gain, "", True, detail)

    casters = {"MuJoCo": mujoco_caster(parts)}
    casters |= {"PyBullet": pybullet_caster(folder, mesh)} if find_spec("pybullet") else {}
    for name, cast in casters.items():
        ratios = []
        for scan in range(4):
            rays = rays_of_scan(scan, 1024, 64)
            rays[:, :3] = rays[0, :3]  # MuJoCo casts from one point
            began = time.perf_counter()
            ranges = cast(rays)
            middle = time.perf_counter()
            expected = bare.cast_rays(open3d.core.Tensor(rays), nthreads=1)["t_hit"].numpy()
            ratios.append((middle - began) / (time.perf_counter() - middle))
            if np.median(np.abs(ranges - expected)) > 0.01:
                raise SystemExit(f"{name} does not see the same scene")
        yield Row(f"{name}, against the bare cast", np.median(ratios[1:]), "", True, "64 × 1024")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gazebo", type=Path, metavar="PREFIX")
    with tempfile.TemporaryDirectory() as scratch:
        print(*rows(Path(scratch), parser.parse_args().gazebo), sep="\n")
