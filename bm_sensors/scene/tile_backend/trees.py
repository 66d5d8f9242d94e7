"""Makes each tree of triangles once, for all the parts that have the same meshes."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.geometry.animation import Animation
from bm_sensors.geometry.appearance import MaterialMesh
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scene.surface import Surface, bounds_of

_MAX_FRAME_TRIANGLES = 3_000_000  # of the frames of animations that are kept
_ONE_PATCH = np.empty(0, np.int64)


class Patch(NamedTuple):
    """The triangles of one mesh that have one material."""

    owner: int  # among the meshes of its tree
    size: float  # the diagonal of its box, m, or infinity for a whole plane


class MeshTree(NamedTuple):
    """The tree of some meshes, which is built when a ray first reaches it."""

    tree: native.Tree
    centre: Floats  # from which its coordinates count
    patches: list[Patch]


class TreePool:
    """The trees of one world. Several threads may ask for frames at once."""

    def __init__(self, max_frame_triangles: int = _MAX_FRAME_TRIANGLES) -> None:
        self._trees: dict[tuple[tuple[Mesh, ...], bool], MeshTree] = {}
        self._frames = _FrameTrees(max_frame_triangles)

    def retaining(self, surfaces: Collection[Surface]) -> TreePool:
        """Return another pool, with the trees that are made of these surfaces' meshes alone."""
        pool, meshes = TreePool(), {surface.mesh for surface in surfaces}
        pool._frames = self._frames
        trees = self._trees.copy().items()
        pool._trees = {key: tree for key, tree in trees if meshes.issuperset(key[0])}
        return pool

    def tree(self, surfaces: Sequence[Surface]) -> MeshTree:
        """Return the tree of some surfaces on one body. An animated one gives its first frame."""
        key = (tuple(surface.mesh for surface in surfaces), surfaces[0].infinite)
        if key not in self._trees:
            self._trees[key] = _tree_of(surfaces)
        return self._trees[key]

    def frame(self, animation: Animation, frame: int) -> native.Tree:
        """Return the tree of one frame, in the box that holds all frames."""
        return self._frames.tree(animation, frame)


class _FrameTrees:
    """The trees of the frames that were used last."""

    def __init__(self, max_triangles: int) -> None:
        self._room = max_triangles
        self._trees: OrderedDict[tuple[Animation, int], native.Tree] = OrderedDict()
        self._lock = threading.Lock()

    def tree(self, animation: Animation, frame: int) -> native.Tree:
        key = (animation, frame)
        with self._lock:
            if key not in self._trees:
                triangles = animation.mesh.triangles
                self._room -= len(triangles)
                while self._room < 0 and self._trees:
                    (dropped, _), _ = self._trees.popitem(last=False)
                    self._room += len(dropped.mesh.triangles)
                self._trees[key] = plain_tree(
                    Mesh(animation.vertices(frame), triangles), np.array(animation.bounds)
                )
            self._trees.move_to_end(key)
            return self._trees[key]


def plain_tree(mesh: Mesh, box: Floats) -> native.Tree:
    """Return the tree of one mesh as a single patch, counted from the centre of `box` (2, 3)."""
    return _new_tree([(mesh, _ONE_PATCH, 0)], box, False)


def _new_tree(meshes: list[tuple[Mesh, Ints, int]], box: Floats, infinite: bool) -> native.Tree:
    """Each mesh comes with the patch of each triangle, or none, and its first patch in the tree."""
    arrays = tuple(
        (np.ascontiguousarray(mesh.vertices, float), _whole(mesh.triangles), _whole(patches), first)
        for mesh, patches, first in meshes
    )
    return native.Tree(arrays, np.array((box[0] + box[1], box[1] - box[0])) / 2, infinite)


def _whole(numbers: Ints) -> Ints:
    return np.ascontiguousarray(numbers, np.int64)


def _tree_of(surfaces: Sequence[Surface]) -> MeshTree:
    meshes = []
    patches: list[Patch] = []
    for owner, surface in enumerate(surfaces):
        numbers, sizes = _patches_of(surface)
        meshes.append((surface.mesh, numbers, len(patches)))
        patches += [Patch(owner, size) for size in sizes]
    box = np.array(bounds_of(np.concatenate([surface.bounds for surface in surfaces])))
    tree = _new_tree(meshes, box, surfaces[0].infinite)
    return MeshTree(tree, (box[0] + box[1]) / 2, patches)


def _patches_of(surface: Surface) -> tuple[Ints, list[float]]:
    """Return the patch of each triangle, or nothing if there is only one, and their sizes."""
    if surface.infinite:
        return _ONE_PATCH, [np.inf]
    mesh = surface.mesh
    if (
        not isinstance(mesh, MaterialMesh)
        or mesh.material_indices is None
        or len(mesh.materials) == 1
        or surface.animation
    ):
        return _ONE_PATCH, [_diagonal(*surface.bounds)]
    sizes = []
    for material in range(len(mesh.materials)):
        used = np.zeros(len(mesh.vertices), bool)
        used[mesh.triangles[mesh.material_indices == material]] = True
        sizes.append(_diagonal(*bounds_of(mesh.vertices[used])) if used.any() else 0.0)
    return mesh.material_indices, sizes


def _diagonal(low: Floats, high: Floats) -> float:
    return float(np.linalg.norm(high - low))
