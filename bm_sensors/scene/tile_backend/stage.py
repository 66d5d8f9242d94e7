"""Divides surfaces into parts, and hands them to the compiled caster with what each query needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.geometry.animation import Animation
from bm_sensors.scene.animation import Frames
from bm_sensors.scene.enclosure import REACH
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.surface import Surface
from bm_sensors.scene.tile_backend.query import NO_FRAMES, Patches
from bm_sensors.scene.tile_backend.trees import TreePool
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC

_CLUSTER = 4096.0  # metres, across which float32 still resolves half a millimetre
_MAX_JOINED = 500_000  # triangles of scenery, beyond which each layer has a tree of its own


class _Patch(NamedTuple):
    surface: Surface
    size: float
    centre: Floats  # of its tree


class Stage:
    """Some surfaces as parts. Their patches are ranked by which is met if two lie in one plane."""

    def __init__(self, surfaces: Sequence[Surface], pool: TreePool) -> None:
        self._pool = pool
        self.bodies = {surface.body for surface in surfaces}
        self._trees: list[native.Tree] = []
        self._animated: list[Surface] = []
        self._parts: list[tuple[native.Tree, int, int, int, int]] = []
        patches: list[_Patch] = []
        for members in _parts_of(surfaces):
            tree, centre, own = pool.tree(members)
            animation = -1
            if members[0].animation:
                animation = len(self._animated)
                self._animated += members
            else:
                self._trees.append(tree)
            self._parts.append((tree, members[0].body, len(patches), len(own), animation))
            patches += [_Patch(members[owner], size, centre) for owner, size in own]

        def strength(index: int) -> tuple[bool, bool, float, str, int]:
            surface, size, _ = patches[index]
            return surface.opacity == 1, surface.body != STATIC, -size, surface.link.path, index

        order = sorted(range(len(patches)), key=strength, reverse=True)
        self._ranked = [patches[index] for index in order]
        ranked = [patch.surface for patch in self._ranked]
        self._patches = Patches(
            np.argsort(order).astype(np.int32),
            None,
            np.array([-1, *(surface.index for surface in ranked)], np.int32),
            np.array([0, *(surface.material.reflectivity for surface in ranked)], np.float32),
        )
        self._housed: WeakKeyDictionary[Housing, Patches] = WeakKeyDictionary()
        self._sweeps: WeakKeyDictionary[History, tuple[object, native.Sweep]] = WeakKeyDictionary()

    def build(self) -> None:
        """Build the trees, which otherwise the first ray to reach each waits for."""
        for tree in self._trees:
            tree.build()

    def sweep(self, truth: History, times: Ints) -> native.Sweep:
        """Return where the parts are during rising `times`. A fleet's scans share the answer."""
        first, last = times.item(0), times.item(-1)
        key = (first, last, truth.run, truth.end)
        latest = self._sweeps.get(truth)
        if latest is None or latest[0] != key:
            latest = (key, native.Sweep(self._parts, truth.timeline, first, last))
            self._sweeps[truth] = latest
        return latest[1]

    def patches(self, housing: Housing | None) -> Patches:
        """Return the patches, with the walls that say how rays from `housing` pass each."""
        if housing is None:
            return self._patches
        patches = self._housed.get(housing)
        if patches is None:
            walls = np.zeros((len(self._ranked), 6), np.float32)
            for rank, (surface, _, centre) in enumerate(self._ranked):
                passage = housing.passage(surface)
                if passage is not None:
                    walls[rank, :3] = passage.whole, passage.outward, REACH
                    if passage.sensor is not None:
                        walls[rank, 3:] = passage.sensor - centre
            patches = self._patches._replace(walls=walls if walls.any() else None)
            self._housed[housing] = patches
        return patches

    def frames(self, truth: History, times: Ints) -> tuple[Ints, tuple[native.Tree, ...]]:
        """Return which of some trees each animated part shows at each time, and those trees."""
        if not self._animated:
            return NO_FRAMES, ()
        wearers: dict[Animation, list[int]] = defaultdict(list)
        for row, surface in enumerate(self._animated):
            assert surface.animation is not None
            wearers[surface.animation].append(row)
        clocks = Frames(truth, times, self._animated).all_clocks()
        shown = np.empty((len(self._animated), len(times)), np.int64)
        trees: list[native.Tree] = []
        for animation, rows in wearers.items():
            frames = animation.frames(clocks[rows])
            is_used = np.bincount(frames.ravel()) > 0
            shown[rows] = (is_used.cumsum() + (len(trees) - 1)).take(frames)
            trees += [self._pool.frame(animation, f) for f in np.flatnonzero(is_used).tolist()]
        return shown, tuple(trees)


def _parts_of(surfaces: Sequence[Surface]) -> list[list[Surface]]:
    """Group surfaces that move as one. The scenery comes first, where it costs least."""
    scenery: dict[object, list[Surface]] = defaultdict(list)
    others: dict[object, list[Surface]] = defaultdict(list)
    first_centre = None
    for surface in surfaces:
        if surface.infinite or surface.animation:
            others[surface].append(surface)
        elif surface.body != STATIC:
            others[surface.link].append(surface)
        elif not surface.is_original:  # so that the scenery's tree need not be built again
            others[surface.entity_id].append(surface)
        else:
            centre = (surface.bounds[0] + surface.bounds[1]) / 2
            if first_centre is None:
                first_centre = centre
            scenery[tuple(np.round((centre - first_centre) / _CLUSTER).tolist())].append(surface)
    parts: list[list[Surface]] = []
    for cluster in scenery.values():
        # Each choice of layers has its own tree of a joined cluster, and so a copy of it.
        is_large = sum(len(surface.mesh.triangles) for surface in cluster) > _MAX_JOINED
        layers: dict[str, list[Surface]] = defaultdict(list)
        for surface in cluster:
            layers[surface.layer if is_large else ""].append(surface)
        parts += layers.values()
    return [*parts, *others.values()]
