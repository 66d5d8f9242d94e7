"""Compares the ranges of the tile caster with those of Open3D alone, in SDF worlds.

    python validation/casters.py WORLD...

A 64 × 1024 pattern is cast from 20 seeded places and headings in each world. Where the two differ
by more than 0.1 mm, the ray is cast again with Open3D from 26 places about 0.05 mm away. If our
range lies among those, the ray passes that close to an outline or to a second surface, and rounding
decides what it meets.
"""

from __future__ import annotations

import itertools
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import open3d
from scipy.spatial.transform import Rotation

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene.scene import Scene
from bm_sensors.truth.history import History

TOLERANCE = 1e-4
NUDGES = 5e-5 * np.array(list(itertools.product((-1, 0, 1), repeat=3)))


def pattern() -> np.ndarray:
    azimuth, elevation = np.linspace(0, 2 * np.pi, 1024)[:, None], np.linspace(-0.4, 0.4, 64)
    level = np.cos(elevation)
    axes = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
    return np.stack(np.broadcast_arrays(*axes), -1)


def bare_caster(scene: Scene) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    bare = open3d.t.geometry.RaycastingScene()
    for mesh in (surface.at_rest.mesh for surface in scene.surfaces):
        arrays = np.float32(mesh.vertices), np.uint32(mesh.triangles)
        bare.add_triangles(*map(open3d.core.Tensor, arrays))

    def cast(origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        rays = np.concatenate(np.broadcast_arrays(origins, directions), -1, dtype=np.float32)
        return bare.cast_rays(open3d.core.Tensor(rays))["t_hit"].numpy()

    return cast


def compare(world: Path) -> str:
    keys = {"version": 1, "entities": {"world": {"sdf": str(world)}}, "skip_missing": True}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scenario = compile_scenario(keys, threads=1)
    truth = History(0)
    truth.append(Engine(scenario).world.step())
    ours, theirs = scenario.scene, bare_caster(scenario.scene)
    centres = [np.mean(surface.at_rest.bounds, axis=0) for surface in ours.surfaces]
    random, counts = np.random.default_rng(0), np.zeros(3, int)
    for _ in range(20):
        origin = random.uniform(np.min(centres, 0), np.max(centres, 0))
        origin[2] = random.uniform(0.2, 2)
        directions = pattern() @ Rotation.from_rotvec(random.normal(0, (0.1, 0.1, 2))).as_matrix()
        found = ours.cast_rays(truth, 0, origin, directions).distance
        differs = ~np.isclose(found, theirs(origin, directions), rtol=0, atol=TOLERANCE)
        nudged, ranges = theirs(origin + NUDGES[:, None], directions[differs]), found[differs]
        is_among = (nudged.min(0) - TOLERANCE <= ranges) & (ranges <= nudged.max(0) + TOLERANCE)
        counts += differs.size, differs.sum(), is_among.sum()
    text = "{}: of {:,} ranges, {} differ by more than 0.1 mm, {} of them through rounding"
    return text.format(world.name, *counts)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for argument in sys.argv[1:]:
        print(compare(Path(argument)), flush=True)
