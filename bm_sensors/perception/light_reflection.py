"""Light that surfaces scatter once on its way from an emitter to a detector, by Lambert's law.

    ∫ I · ρ/π · c_e·g_e · c_d·g_d dA,    g = cos θ / d²

c is the curve of the emitter or the detector, d its distance from the spot dA, and θ its angle from
the spot's normal. Each of the two casts a fan of rays to find spots, and a spot stands for the area
1 / (n_e + n_d), where n is the number of a fan's rays on a square metre there. This is Veach's
balance heuristic. It keeps the sum steady however near either of them is to the surface.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.curves import Curve
from bm_sensors.core.frames import Pose
from bm_sensors.scene.aiming import Beams
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.part import Exemptions
from bm_sensors.scene.scene import NEAREST, Scene
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor


class Fan:
    """A characteristic curve about −z, and rays that fill the cone in which it is above 0."""

    def __init__(self, curve_deg: list[list[float]], rays: int) -> None:
        self.curve, self._rays = Curve(curve_deg), rays
        lit = [index for index, (_, value) in enumerate(curve_deg) if value > 0]
        is_open = not lit or lit[-1] == len(curve_deg) - 1
        edge = 180.0 if is_open else curve_deg[lit[-1] + 1][0]
        self._cap = max(1 - math.cos(math.radians(edge)), 1e-12)
        self.rays_per_steradian = rays / (math.tau * self._cap)

    @cached_property
    def beams(self) -> Beams:
        """On a Fibonacci spiral."""
        index = np.arange(self._rays)
        along = 1 - self._cap * (index + 0.5) / self._rays
        across, turn = np.sqrt(1 - along * along), index * math.pi * (3 - math.sqrt(5))
        return Beams(np.column_stack((across * np.cos(turn), across * np.sin(turn), -along))[None])


@dataclass(frozen=True)
class Eye:
    """A detector or an emitter at one time."""

    anchor: Anchor
    pose: Pose
    fan: Fan
    housing: Housing


class _Spots(NamedTuple):
    """Where the rays of a fan land, in the world."""

    points: Floats
    normals: Floats
    reflectivity: Floats


class Reflections:
    """The reflected light that reaches one detector at one time."""

    def __init__(
        self, scene: Scene, layers: Collection[str] | None, truth: History, time: int, eye: Eye
    ) -> None:
        self._scene, self._layers, self._truth, self._time = scene, layers, truth, time
        self._eye = eye
        self._watched = self._spots(eye)

    def of(self, source: Eye, intensity: float, ignored: float) -> tuple[float, Floats] | None:
        """An emitter's share and its brightest spot. None if it cannot be more than `ignored`."""
        lit, watched = self._spots(source), self._watched
        from_lit = intensity * self._shares(lit, source)
        from_watched = intensity * self._shares(watched, source)
        if from_lit.sum() + from_watched.sum() <= ignored:
            return None
        exempt = Exemptions((self._eye.housing, source.housing))
        for spots, shares, viewer in ((lit, from_lit, self._eye), (watched, from_watched, source)):
            which = np.flatnonzero(shares)
            line = (viewer.pose.position, spots.points[which])
            blocked = self._scene.blocked(self._truth, self._time, *line, exempt, self._layers)
            shares[which[blocked]] = 0
        shares = np.concatenate((from_lit, from_watched))
        return float(shares.sum()), np.vstack((lit.points, watched.points))[shares.argmax()]

    def _spots(self, eye: Eye) -> _Spots:
        beams, times = eye.fan.beams, np.array([self._time])
        hits = self._scene.cast(
            self._truth,
            eye.anchor,
            times,
            beams,
            layers=self._layers,
            exclude=eye.housing,
            normals=True,
        )
        assert hits.normals is not None
        hit = np.isfinite(hits.distance[0])
        points = eye.pose.apply(beams.directions[0, hit] * hits.distance[0, hit, None])
        return _Spots(points, hits.normals[0, hit] @ eye.pose.rotation.T, hits.reflectivity[0, hit])

    def _shares(self, spots: _Spots, source: Eye) -> Floats:
        """What each spot passes on of an intensity of 1, if nothing blocks it."""
        shares: Floats = spots.reflectivity.astype(float) / math.pi
        rays_per_area = np.full(len(shares), 1e-300)
        for eye in (source, self._eye):
            towards = eye.pose.position - spots.points
            distance = np.maximum(np.linalg.norm(towards, axis=1), NEAREST)
            unit = towards / distance[:, None]
            geometry = np.maximum((unit * spots.normals).sum(1), 0) / distance**2
            shares *= geometry * eye.fan.curve(degrees(unit @ eye.pose.rotation[:, 2]))
            rays_per_area += geometry * eye.fan.rays_per_steradian
        shares /= rays_per_area
        return shares


def degrees(cosine: Floats) -> Floats:
    """The angle that has this cosine."""
    angle: Floats = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
    return angle
