"""Times the cast alone, against Open3D's bare cast of the same rays and against Embree's.

    python benchmarks/caster.py

Ours is `Scene.cast` from a moving sensor: poses, rays, distances, incidence and reflectivity. The
others are handed finished rays. The sides take turns, and a ratio is the median over scans of CPU
time. Each row also counts the ranges that differ from Open3D's by more than 0.1 mm.

Embree is skipped unless `embreex` is installed, which casts one ray after another.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import open3d
import trimesh
from lidar import Row, write_scenario
from warehouse import bare_scene, write_warehouse

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene.rays import Beams
from bm_sensors.truth.history import History

SCANS, PERIOD = 20, 10**8


class Drive:
    """The cart of `lidar.py` in the `warehouse.ply` of a folder, after the time of `SCANS`."""

    def __init__(self, folder: Path, movers: int = 0, threads: int = 1) -> None:
        scenario = compile_scenario(write_scenario(folder, 2, 2, movers), threads=threads)
        self.scene, self.cart = scenario.scene.for_run(), scenario.model.find("cart").anchor
        self.scene.prepare()
        world, self.truth = Engine(scenario).world, History(SCANS * PERIOD)
        while world.time < SCANS * PERIOD:
            self.truth.append(world.step())

    def cast(self, beams: Beams, scan: int) -> np.ndarray:
        return self.scene.cast(self.truth, self.cart, self.times(beams, scan), beams).distance

    def rays(self, beams: Beams, scan: int) -> np.ndarray:
        """The same beams in the world, as origin and direction."""
        X_WS = self.truth.pose(self.cart, self.times(beams, scan))
        directions = beams.directions @ X_WS.rotation.swapaxes(1, 2)
        rays = np.concatenate(np.broadcast_arrays(X_WS.position[:, None], directions), -1)
        return rays.astype(np.float32).reshape(-1, 6)

    @staticmethod
    def times(beams: Beams, scan: int) -> np.ndarray:
        return scan * PERIOD + np.arange(len(beams.directions)) * PERIOD // len(beams.directions)


def beams_at(azimuth: np.ndarray, elevation_deg: np.ndarray) -> Beams:
    level, rise = np.cos(np.radians(elevation_deg)), np.sin(np.radians(elevation_deg))
    axes = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), rise)
    return Beams(np.stack(axes, -1))


def spinning(lasers: int, columns: int, half_deg: float = 22.5) -> Beams:
    azimuth = np.linspace(-np.pi, np.pi, columns, endpoint=False)[:, None]
    return beams_at(azimuth, np.linspace(-half_deg, half_deg, lasers))


def spiral() -> Beams:
    """Four lasers that turn 18 times in a scan while they nod, as a Livox Mid-360's do."""
    share = np.arange(5000)[:, None] / 5000
    return beams_at(2 * np.pi * 18.1 * share, 20 + 25 * np.cos(6.2 * share) + np.arange(4))


def pinhole(width: int, height: int) -> Beams:
    left, up = np.meshgrid(np.linspace(1, -1, width), np.linspace(1, -1, height) * height / width)
    directions = np.stack((np.ones_like(left), left, up), -1)
    return Beams(directions / np.linalg.norm(directions, axis=-1, keepdims=True))


def write_terrain(path: Path) -> trimesh.Trimesh:
    """A million triangles of rough ground, 200 m across, with hills about a flat middle."""
    side = 708
    x, y = np.meshgrid(*[np.linspace(-100, 100, side)] * 2)
    hills = 4 * np.sin(x / 11) * np.cos(y / 13) * np.minimum(np.hypot(x, y) / 60, 1) ** 2
    z = hills + np.random.default_rng(0).normal(0, 0.05, x.shape)
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    faces = corner + np.array([[0, 1, side + 1], [0, side + 1, side]])
    mesh = trimesh.Trimesh(
        np.stack((x, y, z), -1).reshape(-1, 3), faces.reshape(-1, 3), process=False
    )
    mesh.export(path)
    return mesh


def embree_caster(mesh: trimesh.Trimesh) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    from embreex import mesh_construction, rtcore_scene

    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, np.float32(mesh.vertices), np.int32(mesh.faces))
    return lambda origins, directions: scene.run(origins, directions, query="DISTANCE")


def timed(work: Callable[..., object], *arguments: object, clock=time.process_time):
    began = clock()
    result = work(*arguments)
    return clock() - began, result


def against_peers(
    folder: Path, mesh: trimesh.Trimesh, patterns: dict[str, Beams], limit: float | None = None
) -> Iterator[Row]:
    drive, bare = Drive(folder), bare_scene(mesh)
    embree = embree_caster(mesh) if find_spec("embreex") else None
    for name, beams in patterns.items():
        seconds, close = np.zeros((SCANS, 3)), []
        for scan in range(SCANS):
            rays = drive.rays(beams, scan)
            seconds[scan, 0], ours = timed(drive.cast, beams, scan)
            seconds[scan, 1], theirs = timed(bare.cast_rays, open3d.core.Tensor(rays), 1)
            close.append(np.isclose(ours.ravel(), theirs["t_hit"].numpy(), rtol=0, atol=1e-4))
            if embree:
                seconds[scan, 2], _ = timed(embree, rays[:, :3].copy(), rays[:, 3:].copy())
        if np.mean(close) < 0.99:
            raise SystemExit(f"{name}: Open3D does not see the same scene")
        ratio, _, peer = np.median(seconds / seconds[:, 1:2], 0)
        ours_ms, bare_ms, _ = np.median(seconds, 0) * 1000
        detail = f"{ours_ms:.2f} ms against {bare_ms:.2f} ms"
        detail += f"; {np.size(close) - np.sum(close)} of {np.size(close):,} ranges differ"
        detail += f"; Embree {peer:.2f}" if embree else ""
        target = f"≤ {limit}" if limit else ""
        yield Row(f"Cast alone: {name}", ratio, target, ratio <= (limit or np.inf), detail)


def compared(first: Drive, second: Drive, clock: Callable[[], float]) -> tuple[float, str]:
    """Return the first's time for a 64 × 1024 scan over the second's."""
    beams = spinning(64, 1024)
    turns = [(drive, scan) for scan in range(SCANS) for drive in (first, second)]
    seconds = np.reshape([timed(d.cast, beams, scan, clock=clock)[0] for d, scan in turns], (-1, 2))
    detail = "{:.2f} ms against {:.2f} ms".format(*np.median(seconds, 0) * 1000)
    return float(np.median(seconds[:, 0] / seconds[:, 1])), detail


def rows(folder: Path) -> Iterator[Row]:
    patterns = {
        "64 × 1024": spinning(64, 1024),
        "128 × 2048": spinning(128, 2048),
        "16 × 1800": spinning(16, 1800, 15),
        "a spiral of 20,000": spiral(),
        "a planar 360": spinning(1, 360, 0),
        "640 × 480": pinhole(640, 480),
    }
    mesh = folder / "warehouse.ply"
    yield from against_peers(folder, write_warehouse(mesh), patterns)
    plain = Drive(folder)
    ratio, detail = compared(Drive(folder, movers=100), plain, time.process_time)
    yield Row("Cast alone: 100 moving bodies", ratio, "", True, detail)
    ratio, detail = compared(plain, Drive(folder, threads=2), time.perf_counter)
    yield Row("Cast alone: gain on two threads", ratio, "", True, detail)
    rough = folder / "terrain"
    rough.mkdir(exist_ok=True)
    terrain = write_terrain(rough / mesh.name)
    yield from against_peers(rough, terrain, {"terrain": spinning(64, 1024)}, 1.3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch)):
            print(f"{row.work:36}{row.value:6.2f}  {row.target:7}{row.detail}", flush=True)
