"""The named parts of a mesh file, and cutting a mesh into those or into its connected pieces."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.geometry.appearance import MaterialMesh
from bm_sensors.geometry.polygons import Submesh
from bm_sensors.geometry.shapes import Mesh, NamedRun

PartName = tuple[str, str]  # of a submesh and of a material; either may be empty

_WELD = 1e-6  # of a mesh's extent: vertices that round to one place count as one
_SLACK = 0.02  # m, by which a label or a strip of tape may stand off what it belongs to
_CUT: WeakKeyDictionary[Mesh, dict[Hashable, list[Mesh]]] = WeakKeyDictionary()


def named_runs(submeshes: Sequence[Submesh]) -> tuple[NamedRun, ...]:
    """Return the names of the triangles of some submeshes, for the mesh that joins them."""
    runs = []
    for name, mesh in submeshes:
        count = len(mesh.triangles)
        if not isinstance(mesh, MaterialMesh):
            runs.append(NamedRun(name, "", count))
        elif mesh.material_indices is None:
            runs.append(NamedRun(name, mesh.materials[0].name, count))
        else:
            starts = np.flatnonzero(np.diff(mesh.material_indices, prepend=-1))
            materials = mesh.material_indices[starts].tolist()
            lengths = np.diff(starts, append=count).tolist()
            for material, length in zip(materials, lengths, strict=True):
                runs.append(NamedRun(name, mesh.materials[material].name, length))
    return tuple(run for run in runs if run.triangles)


def part_names(mesh: Mesh) -> list[PartName]:
    """Return each pair of a submesh and a material that a mesh has, in the order of its file."""
    return list(dict.fromkeys((run.submesh, run.material) for run in mesh.runs)) or [("", "")]


def cut(mesh: Mesh, parts: frozenset[PartName], separate: bool) -> list[Mesh]:
    """Return some parts of a mesh as one mesh or, with `separate`, as one for each solid.

    Equal arguments give the same objects, so that copies of a model share them.
    """
    known = _CUT.setdefault(mesh, {})
    if (parts, separate) not in known:
        chosen = np.arange(len(mesh.triangles))
        if mesh.runs:
            is_chosen = [(run.submesh, run.material) in parts for run in mesh.runs]
            chosen = chosen[np.repeat(is_chosen, [run.triangles for run in mesh.runs])]
        groups = [chosen]
        if separate:
            solids = _solids(mesh.vertices, mesh.triangles[chosen])
            order = solids.argsort(kind="stable")
            groups = np.split(chosen[order], np.flatnonzero(np.diff(solids[order])) + 1)
        known[parts, separate] = [_with_triangles(mesh, group) for group in groups]
    return known[parts, separate]


def _with_triangles(mesh: Mesh, chosen: Ints) -> Mesh:
    used, corners = np.unique(mesh.triangles[chosen], return_inverse=True)
    fields: dict[str, Any] = {}
    for name in ("material_indices", "uv", "colors", "normals"):
        values = getattr(mesh, name, None)
        if values is not None:
            fields[name] = values[chosen]
    triangles = corners.reshape(-1, 3)
    return replace(mesh, vertices=mesh.vertices[used], triangles=triangles, runs=(), **fields)


def _solids(vertices: Floats, triangles: Ints) -> Ints:
    """Number each triangle's solid: a connected surface, and those within its bounding box."""
    pieces = _connected(vertices, triangles)
    corners, count = vertices[triangles], int(pieces.max()) + 1
    low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    np.minimum.at(low, pieces, corners.min(1))
    np.maximum.at(high, pieces, corners.max(1))
    owners = np.full(count, -1)
    along_x = low[:, 0].argsort()
    firsts = low[along_x, 0].searchsorted(low[:, 0] - _SLACK)
    lasts = low[along_x, 0].searchsorted(high[:, 0] + _SLACK, "right")
    for piece in np.argsort(-(high - low + _SLACK).prod(1), kind="stable").tolist():
        if owners[piece] < 0:
            near = along_x[firsts[piece] : lasts[piece]]
            inside = (low[near] >= low[piece] - _SLACK) & (high[near] <= high[piece] + _SLACK)
            owners[near[inside.all(1) & (owners[near] < 0)]] = piece
    return owners[pieces]


def _connected(vertices: Floats, triangles: Ints) -> Ints:
    """Number each triangle's connected surface. Exporters repeat a vertex at every sharp edge."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    cell = max(float(np.ptp(vertices, axis=0).max()), 1e-30) * _WELD
    places, welded = np.unique(np.rint(vertices / cell) + 0.0, axis=0, return_inverse=True)
    corners = welded.ravel()[triangles]
    edges = (corners[:, :2].ravel(), corners[:, 1:].ravel())
    graph = coo_matrix((np.ones(len(edges[0]), bool), edges), (len(places), len(places)))
    _, surfaces = connected_components(graph, directed=False)
    pieces: Ints = np.unique(surfaces[corners[:, 0]], return_inverse=True)[1]
    return pieces
