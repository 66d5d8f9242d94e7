"""glTF geometry."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bm_sensors.formats.description import Mesh


def read_gltf(data: bytes, path: Path) -> Mesh:
    import trimesh

    mesh = trimesh.load_scene(path, skip_materials=True, process=False).to_mesh()
    return Mesh(np.asarray(mesh.vertices), np.asarray(mesh.faces))


def buffer_files(path: Path) -> list[Path]:
    return []
