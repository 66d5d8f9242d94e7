"""`truth/scene.npz`: the visible geometry at the start, so that a report needs no other file."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.errors import file_error
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.truth.records import STATIC
from bm_sensors.world.loose import is_loose, scenery_pose
from bm_sensors.world.model import PlacedLink, WorldModel


@dataclass(frozen=True, eq=False)
class Scenery:
    """The triangles of every visual shape, with each shape's entity and colour."""

    vertices: Floats  # (n, 3), in the world frame
    triangles: Ints  # (m, 3)
    shape: Ints  # (m,): each triangle's row in the arrays below
    entity: Array  # text
    color: Floats  # red, green and blue
    moves: Bools
    loose: Array  # text: the name in Truth of the loose model's body that it is on, if any
    body: Array  # text: likewise of any body; empty throughout in older files


def write_scenery(path: Path, model: WorldModel, bodies: Floats) -> None:
    """Write every visual shape of `model`, placed by the states in `bodies`."""
    shapes = [(link, shape) for link in model.links() for shape in link.link.visuals]
    meshes = [triangulate(shape.geometry) for _, shape in shapes]
    sizes = [len(mesh.triangles) for mesh in meshes]
    # Filled in place, since temporary copies of a large scene would set the run's peak memory.
    vertices = np.empty((sum(len(mesh.vertices) for mesh in meshes), 3))
    triangles = np.empty((sum(sizes), 3), np.int32)
    first_vertex = first_triangle = 0
    for (link, shape), mesh in zip(shapes, meshes, strict=True):
        X_WS = link.anchor.state(bodies).pose @ shape.pose
        points = vertices[first_vertex : first_vertex + len(mesh.vertices)]
        np.matmul(mesh.vertices, X_WS.rotation.T, out=points)
        points += X_WS.position
        corners = triangles[first_triangle : first_triangle + len(mesh.triangles)]
        corners[:] = mesh.triangles
        corners += first_vertex
        first_vertex += len(points)
        first_triangle += len(corners)
    scenery = Scenery(
        vertices=vertices,
        triangles=triangles,
        shape=np.arange(len(shapes), dtype=np.int32).repeat(sizes),
        entity=np.array([link.entity for link, _ in shapes], dtype=str),
        color=np.array([model.color(link, shape) for link, shape in shapes]).reshape(-1, 3),
        moves=np.array([scenery_pose(model, link) is None for link, _ in shapes], dtype=bool),
        loose=np.array([_loose_name(model, link) for link, _ in shapes], dtype=str),
        body=np.array([_body_name(model, link) for link, _ in shapes], dtype=str),
    )
    np.savez(path, **vars(scenery))


def _body_name(model: WorldModel, link: PlacedLink) -> str:
    return "" if link.anchor.body == STATIC else model.bodies[link.anchor.body].name


def _loose_name(model: WorldModel, link: PlacedLink) -> str:
    return _body_name(model, link) if is_loose(model, link) else ""


def read_scenery(path: Path) -> Scenery:
    """Read the file. Raises `InputError` if it is missing, or fails its ZIP checksums."""
    try:
        with path.open("rb") as file, NpzFile(file) as arrays:
            found = dict(arrays)
            for name in ("loose", "body"):  # which older files lack
                found.setdefault(name, np.full(len(found["entity"]), ""))
            return Scenery(**{field.name: found[field.name] for field in fields(Scenery)})
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror or error}") from None
    except Exception as error:  # ZIP and NumPy each have errors of their own
        raise file_error(path, f"damaged: {str(error)[:200]}") from None
