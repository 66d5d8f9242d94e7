"""The ways by which satellites' signals reach an antenna: straight, or off one flat surface.

A fan of rays finds the planes around the antenna. A plane at distance h with normal n mirrors the
signal from direction s into s − 2(s·n)n, and lengthens its path by 2h(s·n). Both legs are then cast
against the scene. Signals from below the horizon are taken to be stopped by the ground plane.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Hits
from bm_sensors.scene.scene import Scene
from bm_sensors.truth.history import History

_CLEARANCE = 2e-3  # metres off the surface that an antenna stands on, or a signal leaves
_LIFT = np.array((0, 0, _CLEARANCE))
_MAX_PLANES = 12


def _fan() -> Floats:
    elevation, azimuth = np.meshgrid(np.radians((8, 20, 35, 50, 70)), np.arange(36) * np.pi / 18)
    azimuth = azimuth + elevation  # staggers the rings
    level = np.cos(elevation)
    axes = (level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation))
    return np.stack(axes, -1).reshape(-1, 3)


_FAN = _fan()


class Paths:
    """Finds the direct and the reflected paths from satellites to one antenna."""

    def __init__(self, scene: Scene, layers: Collection[str] | None, housing: Housing) -> None:
        self._scene, self._layers, self._housing = scene, layers, housing

    def clear(self, truth: History, time: int, start: Floats, sights: Floats) -> Bools:
        """Return whether nothing lies along each unit sight line."""
        clear: Bools = np.isinf(self._cast(truth, time, start + _LIFT, sights).distance)
        return clear

    def detours(self, truth: History, time: int, antenna: Floats, sights: Floats) -> Floats:
        """Return how much longer each sight line's shortest reflected path is, or inf for none."""
        antenna, detours = antenna + _LIFT, np.full(len(sights), np.inf)
        normals = self._planes(truth, time, antenna)
        facing = sights @ normals.T
        mirrored = sights[:, None] - 2 * facing[..., None] * normals
        sight, plane = np.nonzero((facing > 1e-3) & (mirrored[..., 2] > 0))
        if not len(sight):
            return detours
        arrivals, normals = mirrored[sight, plane], normals[plane]
        hits = self._cast(truth, time, antenna, arrivals)
        assert hits.normals is not None
        mirrors = np.flatnonzero((hits.normals * normals).sum(1) > 0.9999)
        distance, sight, plane = (
            hits.distance[mirrors].astype(float),
            sight[mirrors],
            plane[mirrors],
        )
        points = antenna + arrivals[mirrors] * distance[:, None] + _CLEARANCE * normals[mirrors]
        lit = self.clear(truth, time, points, sights[sight])
        np.minimum.at(detours, sight[lit], (2 * distance * facing[sight, plane] ** 2)[lit])
        return detours

    def _planes(self, truth: History, time: int, antenna: Floats) -> Floats:
        """Return the normals of the planes that fill most of the sky.

        Parallel planes mirror alike, so they count as one.
        """
        hits = self._cast(truth, time, antenna, _FAN)
        assert hits.normals is not None
        normals: Floats = hits.normals[np.isfinite(hits.distance)].astype(float)
        if not len(normals):
            return normals
        kinds = np.rint(normals * 200) @ (1, 401, 401**2)
        _, first, count = np.unique(kinds, return_index=True, return_counts=True)
        return normals[first[np.argsort(-count, kind="stable")[:_MAX_PLANES]]]

    def _cast(self, truth: History, time: int, origins: Floats, directions: Floats) -> Hits:
        return self._scene.cast_rays(
            truth, time, origins, directions, layers=self._layers, exclude=self._housing
        )
