"""Animated surfaces. Each frame is a rigid part, whose triangles all who wear that skin share."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator
from copy import copy

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.geometry.animation import Animation
from bm_sensors.scene.animation import Frames
from bm_sensors.scene.open3d_backend.culling import PartRays
from bm_sensors.scene.open3d_backend.part import GeometryTable, Part
from bm_sensors.scene.open3d_backend.triangles import TriangleScene
from bm_sensors.scene.surface import Surface

_MAX_TRIANGLES = 3_000_000  # of the frames that are kept
_OVERHEAD = 5_000  # triangles that take as much memory as an empty scene of Open3D's


class FrameStore:
    """The triangles of the frames that were used last. Several threads may ask at once."""

    def __init__(self, max_triangles: int = _MAX_TRIANGLES) -> None:
        self._room = max_triangles
        self._frames: OrderedDict[tuple[Animation, int], TriangleScene] = OrderedDict()
        self._lock = threading.Lock()

    def triangles(self, animation: Animation, frame: int) -> TriangleScene:
        """Return one frame, centred on the box that holds all frames."""
        key = (animation, frame)
        with self._lock:
            if key not in self._frames:
                scene = TriangleScene()
                centre = np.mean(animation.bounds, axis=0)
                scene.add(animation.vertices(frame), animation.mesh.triangles, centre)
                scene.build()
                self._room -= _size(animation)
                while self._room < 0 and self._frames:
                    (dropped, _), _ = self._frames.popitem(last=False)
                    self._room += _size(dropped)
                self._frames[key] = scene
            self._frames.move_to_end(key)
            return self._frames[key]


def _size(animation: Animation) -> int:
    return len(animation.mesh.triangles) + _OVERHEAD


class AnimatedPart(Part):
    """One animated surface, in a sphere that holds every frame. Rays meet only its `frame`s."""

    def __init__(self, surface: Surface, store: FrameStore) -> None:
        super().__init__([surface])
        self.surface = surface
        self._store = store
        self._table: GeometryTable | None = None
        self.radius = 1.01 * float(np.linalg.norm(surface.bounds[1] - self.centre))

    def build(self) -> None:
        """Build the first frame, which loads Open3D. The others are built as rays meet them."""
        self.frame(0)

    def frame(self, frame: int) -> Part:
        """Return it as a rigid part, in one frame."""
        assert self.surface.animation is not None
        triangles = self._store.triangles(self.surface.animation, frame)
        self._table = self._table or GeometryTable(self.surfaces, (), triangles)
        table = copy(self._table)
        table.triangles = triangles
        return _Frame(self, table)

    def split(self, rays: PartRays, frames: Frames, width: int) -> Iterator[tuple[Part, PartRays]]:
        """Divide rays among the frames of their times. The query has `width` rays for each time."""
        indices = np.arange(len(rays.rays)) if rays.indices is None else rays.indices
        first, last = int(indices[0]) // width, int(indices[-1]) // width
        by_time = frames.of(self.surface, slice(first, last + 1))
        if (by_time == by_time[0]).all():
            yield self.frame(int(by_time[0])), rays
            return
        # Rays come in the order of their times, so each frame has a run of them.
        changes = np.flatnonzero(np.diff(by_time, prepend=-1))
        cuts: Ints = indices.searchsorted(np.r_[first + changes, last + 1] * width)
        for frame, start, stop in zip(by_time[changes], cuts, cuts[1:], strict=False):
            if start < stop:
                yield self.frame(int(frame)), rays.cut(start, stop)


class _Frame(Part):
    """An animated part with the triangles of one frame."""

    def __init__(self, part: AnimatedPart, table: GeometryTable) -> None:
        vars(self).update(vars(part))
        self.plain = table
        self._with_overlays = {False: table, True: table}
