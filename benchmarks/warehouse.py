"""Generates the benchmarks' scene: a hall with rows of shelves that hold boxes and drums."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import open3d
import trimesh


def write_warehouse(path: Path) -> trimesh.Trimesh:
    """About 200,000 triangles, the same on every call. The aisle along y = 0 is free."""
    random = np.random.default_rng(0)
    parts = []

    def place(mesh: trimesh.Trimesh, *position: float) -> None:
        parts.append(mesh.apply_translation(position))

    place(trimesh.creation.box((60, 40, 8)), 0, 0, 4)
    for y in (-16, -12, -8, -4, 4, 8, 12, 16):
        for x in range(-26, 27, 2):
            for side in (-0.5, 0.5):
                place(trimesh.creation.box((0.08, 0.08, 5)), x, y + side, 2.5)
            for z in (0.2, 1.4, 2.6, 3.8):
                place(trimesh.creation.box((2, 1.1, 0.05)), x + 1, y, z)
                size = random.uniform(0.3, 0.8, 3)
                place(trimesh.creation.box(size), x + 0.5, y, z + size[2] / 2)
                place(trimesh.creation.cylinder(0.3, 0.9, sections=50), x + 1.5, y, z + 0.45)
    scene: trimesh.Trimesh = trimesh.util.concatenate(parts)
    scene.export(path)
    return scene


def bare_scene(mesh: trimesh.Trimesh) -> open3d.t.geometry.RaycastingScene:
    scene = open3d.t.geometry.RaycastingScene()
    arrays = (mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    scene.add_triangles(*map(open3d.core.Tensor, arrays))
    return scene
