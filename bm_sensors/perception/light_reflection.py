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
from bm_sensors.scene.caster import Exclusions
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams
from bm_sensors.scene.scene import NEAREST, Scene
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor


class AngularPattern:
    """A characteristic curve about −z, and rays that fill the cone in which it is above 0."""

    def __init__(self, curve_deg: list[list[float]], rays: int) -> None:
        self.curve = Curve(curve_deg)
        self._rays = rays
        positive = [index for index, (_, value) in enumerate(curve_deg) if value > 0]
        half_angle = 180.0
        if positive and positive[-1] < len(curve_deg) - 1:
            half_angle = curve_deg[positive[-1] + 1][0]
        self._cap_height = max(1 - math.cos(math.radians(half_angle)), 1e-12)
        self.rays_per_steradian = rays / (math.tau * self._cap_height)

    @cached_property
    def beams(self) -> Beams:
        """The rays, spread evenly over the cone on a Fibonacci spiral."""
        index = np.arange(self._rays)
        along = 1 - self._cap_height * (index + 0.5) / self._rays
        across = np.sqrt(1 - along * along)
        turn = index * math.pi * (3 - math.sqrt(5))
        return Beams(np.column_stack((across * np.cos(turn), across * np.sin(turn), -along))[None])


@dataclass(frozen=True)
class Endpoint:
    """One end of a light path at one time: a detector or an emitter."""

    anchor: Anchor
    pose: Pose
    pattern: AngularPattern
    housing: Housing


class _Spots(NamedTuple):
    """Where the rays of a pattern land, in the world."""

    points: Floats
    normals: Floats
    reflectivity: Floats


class Reflections:
    """The reflected light that reaches one detector at one time."""

    def __init__(
        self,
        scene: Scene,
        layers: Collection[str] | None,
        truth: History,
        time: int,
        detector: Endpoint,
    ) -> None:
        self._scene = scene
        self._layers = layers
        self._truth = truth
        self._time = time
        self._detector = detector
        self._watched = self._spots(detector)

    def from_emitter(
        self, emitter: Endpoint, intensity: float, threshold: float
    ) -> tuple[float, Floats] | None:
        """Return an emitter's reflected light and its brightest spot.

        The result is None if the light could not exceed `threshold` even with nothing in its way.
        """
        lit, watched = self._spots(emitter), self._watched
        from_lit = intensity * self._contributions(lit, emitter)
        from_watched = intensity * self._contributions(watched, emitter)
        if from_lit.sum() + from_watched.sum() <= threshold:
            return None
        exclude = Exclusions((self._detector.housing, emitter.housing))
        # A spot that one end found must also be visible from the other.
        self._zero_hidden(from_lit, lit, self._detector, exclude)
        self._zero_hidden(from_watched, watched, emitter, exclude)
        light = np.concatenate((from_lit, from_watched))
        return float(light.sum()), np.vstack((lit.points, watched.points))[light.argmax()]

    def _zero_hidden(
        self, light: Floats, spots: _Spots, viewer: Endpoint, exclude: Exclusions
    ) -> None:
        which = np.flatnonzero(light)
        start, ends = viewer.pose.position, spots.points[which]
        blocked = self._scene.blocked(self._truth, self._time, start, ends, exclude, self._layers)
        light[which[blocked]] = 0

    def _spots(self, end: Endpoint) -> _Spots:
        beams = end.pattern.beams
        hits = self._scene.scattered().cast(
            self._truth,
            end.anchor,
            np.array([self._time]),
            beams,
            layers=self._layers,
            exclude=end.housing,
            normals=True,
        )
        assert hits.normals is not None
        hit = np.isfinite(hits.distance[0])
        points = end.pose.apply(beams.directions[0, hit] * hits.distance[0, hit, None])
        return _Spots(points, hits.normals[0, hit] @ end.pose.rotation.T, hits.reflectivity[0, hit])

    def _contributions(self, spots: _Spots, emitter: Endpoint) -> Floats:
        """Return what each spot passes on of an intensity of 1, if nothing blocks it."""
        light: Floats = spots.reflectivity.astype(float) / math.pi
        rays_per_area = np.full(len(light), 1e-300)
        for end in (emitter, self._detector):
            towards = end.pose.position - spots.points
            distance = np.maximum(np.linalg.norm(towards, axis=1), NEAREST)
            unit = towards / distance[:, None]
            geometry = np.maximum((unit * spots.normals).sum(1), 0) / distance**2
            light *= geometry * end.pattern.curve(arccos_deg(unit @ end.pose.rotation[:, 2]))
            rays_per_area += geometry * end.pattern.rays_per_steradian
        light /= rays_per_area
        return light


def arccos_deg(cosine: Floats) -> Floats:
    """Return the angle in degrees that has this cosine, which rounding may have put beyond ±1."""
    angle: Floats = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
    return angle
