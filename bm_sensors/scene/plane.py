"""A collision plane, which has no edge whatever size its file states."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.scene.aiming import Aim
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.part import Part
from bm_sensors.scene.surface import Surface

_EVERYWHERE = 1e8  # metres: a bounding sphere that holds every sensor


class InfinitePlane(Part):
    """Answers `echo` in closed form. Sensors that see collisions ask for nothing else."""

    def __init__(self, body: int, surface: Surface) -> None:
        super().__init__(body, [surface])
        self.radius = _EVERYWHERE
        a, b, c = surface.mesh.vertices[surface.mesh.triangles[0]]
        normal = np.cross(b - a, c - a)
        self._normal = (normal / np.linalg.norm(normal)).astype(np.float32)

    def build(self, lines: bool) -> None:
        """There is nothing to build."""

    def echo(
        self, aim: Aim, threads: int, exclude: Housing | None, extras: Collection[str]
    ) -> dict[str, Array]:
        """As `Part.echo`, without triangles."""
        (surface,) = self.surfaces
        height, climb = aim.rays[:, :3] @ self._normal, aim.rays[:, 3:] @ self._normal
        # A level ray climbs or falls by a rounding error, which must not bring it to the plane.
        hit = (height * climb < 0) & (np.abs(climb) > 1e-6)
        values: dict[str, Array] = {
            "distance": np.divide(-height, climb, out=np.full_like(height, np.inf), where=hit),
            "reflectivity": hit * np.float32(surface.material.reflectivity),
            "incidence": hit * np.abs(climb),
        }
        if "normals" in extras:
            values["normals"] = aim.turn_back((hit * np.sign(height))[:, None] * self._normal)
        if "surface" in extras:
            values["surface"] = np.where(hit, surface.index, -1).astype(np.int32)
        return values
