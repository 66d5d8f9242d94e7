"""A part's surfaces and their overlays, as the numbered geometries of a caster."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.scene.coincidence import Overlay
from bm_sensors.scene.open3d_caster import Open3dCaster
from bm_sensors.scene.surface import Surface


class Geometries:
    """A caster, and tables with a row for each surface, each overlay, and last a miss."""

    def __init__(
        self, surfaces: Sequence[Surface], overlays: Sequence[Overlay], origin: Floats
    ) -> None:
        self.caster, self.overlaid = Open3dCaster(), bool(overlays)
        for surface in surfaces:
            self.caster.add(surface.mesh.vertices, surface.mesh.triangles, origin)
        for overlay in overlays:
            vertices = overlay.vertices(surfaces[overlay.owner].mesh)
            self.caster.add(vertices, np.arange(len(vertices)).reshape(-1, 3), origin)
        count = len(surfaces)
        self.owner = np.array([*range(count), *(overlay.owner for overlay in overlays), count])
        self.surface = np.array([*(s.index for s in surfaces), -1], np.int32)[self.owner]
        reflectivity = [*(surface.material.reflectivity for surface in surfaces), 0]
        self.reflectivity = np.array(reflectivity, np.float32)[self.owner]
        self.lift = np.array([*[0] * count, *(overlay.lift for overlay in overlays), 0], np.float32)
        # For each overlay, where its triangles' numbers in the surface's mesh begin.
        originals = [overlay.triangles for overlay in overlays]
        starts = np.cumsum([0, *map(len, originals)])[:-1]
        self._first_triangle = np.array([*[-1] * count, *starts, -1])
        self._triangles = np.concatenate([np.empty(0, np.int32), *originals], dtype=np.int32)

    def original_triangles(self, geometries: Ints, triangles: Ints) -> Ints:
        """Numbered as in their surfaces' meshes, also where an overlay was hit."""
        if self.overlaid:
            first = self._first_triangle.take(geometries, mode="clip")
            copies = np.flatnonzero(first >= 0)
            triangles[copies] = self._triangles.take(first[copies] + triangles[copies])
        return triangles
