"""The echoes of a sonar's beam, as powers relative to its own at 1 m, before absorption.

The beam is a Gaussian about +x, sampled by rays. A surface of RMS height h mirrors the share
exp(−(2kh·cos i)²) of what it reflects, for wavenumber k and incidence i, and scatters the rest by
Lambert's law. Mirrored sound returns only within a narrow lobe, whose sum over the rays gives
1 / (2r)² for a wall and a² / (2r(r + a))² for a sphere of radius a. It is followed to one more
surface, from which it may come straight back, as in a corner, or retrace its way, as a ghost.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.scene import NEAREST, Scene
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.material import MaterialSettings

_RAYS = 768
_EXTENT = 3.0  # beam widths, where the two-way gain is down by 39 dB
_LOBE = 0.7  # beam widths: wide enough for the rays and a mesh's facets to sample it
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_ONES = np.ones(3)
_CLEARANCE = 1e-3  # metres
_BED_ROUGHNESS = 5e-3  # metres: of what lies under water, unless its material says


class SonarEchoes(NamedTuple):
    """A beam's echoes by rising distance, which is half of the path."""

    distance: Floats
    power: Floats


class _Reflections(NamedTuple):
    """What rays meet. A miss is infinitely far, and reflects nothing."""

    distance: Floats
    normal: Floats
    incidence: Floats  # its cosine
    mirrored: Floats
    scattered: Floats


class Beam:
    """A sonar's beam, sampled by rays.

    `fov` is the full angle at half power. `surface` is the water's height, if it is under water.
    """

    def __init__(
        self,
        scene: Scene,
        layers: Collection[str] | None,
        housing: Housing,
        fov: float,
        wavelength: float,
        surface: float | None,
    ) -> None:
        self._scene, self._layers, self._housing = scene, layers, housing
        self._surface, self._wavenumber = surface, math.tau / wavelength
        self._width = fov / 2 / math.sqrt(math.log(4))  # where the two-way gain is 1 / e
        self.lobe = _LOBE * self._width
        cap = 1 - math.cos(min(_EXTENT * self._width, 1.5))
        along, turn = 1 - cap * np.arange(_RAYS) / _RAYS, np.arange(_RAYS) * _GOLDEN_ANGLE
        across = np.sqrt(1 - along * along)
        self._directions = np.column_stack((along, across * np.cos(turn), across * np.sin(turn)))
        self._gain = self._gain_at(along)
        self._sent = self._gain * math.tau * cap / _RAYS
        self._rays_in_cone = np.count_nonzero(along >= math.cos(fov / 2))  # which come first

    def listen(self, truth: History, mount: Anchor, time: int) -> tuple[float, SonarEchoes]:
        """Return the distance to the nearest surface within the cone, and the echoes."""
        X_WS = truth.pose_at(mount, time)
        if self._surface is not None and X_WS.position[2] > self._surface:
            return math.inf, SonarEchoes(np.empty(0), np.empty(0))
        directions = self._directions @ X_WS.rotation.T
        first = self._cast(truth, time, X_WS.position, directions)
        nearest = float(first.distance[: self._rays_in_cone].min())
        direct = self._sent * self._gain * self._back(first, first.distance)
        rays = (first.mirrored > 1e-6).nonzero()[0]
        if not len(rays):
            return nearest, _sorted(first.distance, direct)

        directions, normal = directions.take(rays, 0), first.normal.take(rays, 0)
        near, share = first.distance[rays], first.mirrored[rays]
        onward = directions + (2 * first.incidence[rays])[:, None] * normal
        starts = directions * near[:, None] + _CLEARANCE * normal
        second = self._cast(truth, time, X_WS.position + starts, onward)
        path, sent = near + second.distance, self._sent[rays] * share
        retraced = sent * share * self._gain[rays] * self._back(second, path)

        ends = starts + onward * np.where(path < np.inf, second.distance, 0)[:, None]
        home = np.maximum(np.sqrt(_dot(ends, ends)), NEAREST)
        leaving = onward + (2 * second.incidence)[:, None] * second.normal
        miss = _angle(-_dot(leaving, ends) / home)
        around = (path + home) / 2
        cornered = sent * second.mirrored * self._gain_at(ends @ X_WS.rotation[:, 0] / home)
        cornered *= self._in_lobe(miss / 2) / (around * around)

        distance = np.concatenate((first.distance, path, around))
        return nearest, _sorted(distance, np.concatenate((direct, retraced, cornered)))

    def wall(self, distance: float, rough: bool) -> SonarEchoes:
        """Return the echoes of a hard plane that faces it, and mirrors or scatters all sound."""
        cosine = self._directions[:, 0]
        shares = np.full(_RAYS, float(not rough)), np.full(_RAYS, float(rough))
        found = _Reflections(distance / cosine, self._directions, cosine, *shares)
        return _sorted(found.distance, self._sent * self._gain * self._back(found, found.distance))

    def _gain_at(self, cosine: Floats) -> Floats:
        """Return the one-way gain at the cosine of an angle off the axis."""
        gain: Floats = np.exp(np.square(_angle(cosine)) * (-0.5 / self._width**2))
        return gain

    def _in_lobe(self, angle: Floats) -> Floats:
        density: Floats = np.exp(angle * angle * (-1 / self.lobe**2)) / (4 * math.pi * self.lobe**2)
        return density

    def _back(self, found: _Reflections, path: Floats) -> Floats:
        """Return the intensity that comes back along the way that it went."""
        mirrored = found.mirrored * self._in_lobe(np.arccos(found.incidence))
        intensity: Floats = mirrored + found.scattered * found.incidence / math.pi
        return intensity / np.square(np.maximum(path, NEAREST))

    def _cast(self, truth: History, time: int, origins: Floats, directions: Floats) -> _Reflections:
        hits = self._scene.cast_rays(
            truth, time, origins, directions, layers=self._layers, exclude=self._housing
        )
        assert hits.surface is not None and hits.normals is not None
        distance, normal = hits.distance.astype(float), hits.normals.astype(float)
        reflected, roughness = self._materials.take(hits.surface, 1)
        if self._surface is not None:
            rising = np.maximum(directions[:, 2], 1e-12)
            to_air = np.maximum(self._surface - origins[..., 2], 0) / rising
            top = (directions[:, 2] > 1e-6) & (to_air < distance)
            distance[top], normal[top] = to_air[top], (0, 0, -1)
            reflected[top], roughness[top] = 1, 1  # ripples are longer than the waves of sound
        incidence = np.minimum(np.abs(_dot(normal, directions)), 1)
        mirrored = reflected * np.exp(-((2 * self._wavenumber * roughness * incidence) ** 2))
        return _Reflections(distance, normal, incidence, mirrored, reflected - mirrored)

    @cached_property
    def _materials(self) -> Floats:
        """The share reflected and the roughness by surface, and last for a miss."""
        materials = (surface.material for surface in self._scene.surfaces)
        rows = [(1 - m.sound_absorption, self._roughness(m)) for m in materials]
        return np.array([*rows, (0.0, 0.0)]).T.copy()

    def _roughness(self, material: MaterialSettings) -> float:
        if self._surface is None or material.given("roughness"):
            return material.roughness
        return _BED_ROUGHNESS


def _dot(first: Floats, second: Floats) -> Floats:
    products: Floats = (first * second) @ _ONES
    return products


def _angle(cosine: Floats) -> Floats:
    angle: Floats = np.arccos(np.minimum(np.maximum(cosine, -1), 1))
    return angle


def _sorted(distance: Floats, power: Floats) -> SonarEchoes:
    audible = (power > 0).nonzero()[0]
    order = audible[distance[audible].argsort()]
    return SonarEchoes(distance[order], power[order])
