"""Lamps: the light that they put on surfaces, and their glow in fog.

At a distance d a lamp of intensity I gives I / (c + l·d + q·d²), out to its range. A spot light's
fades from its inner cone to its outer, as in Gazebo.
"""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.appearance import srgb_to_linear
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.lighting import LampSettings
from bm_sensors.scene.scene import NEAREST, Scene
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.model import WorldModel

_GLOW_SAMPLES = 6  # along each ray
_GLOW_RADIUS = 0.05  # metres: a point would make a ray through it infinitely bright


class Lamp:
    """A point or spot light. Vectors are (3, pixels), along the world's axes."""

    def __init__(self, settings: LampSettings, model: WorldModel, scene: Scene) -> None:
        self.settings = settings
        parent = Anchor(STATIC, IDENTITY)
        self.housing = Housing()
        if settings.parent is not None:
            link = model.find(settings.parent)
            parent = link.anchor
            self.housing = scene.shared((Lamp, link), lambda: Housing.of_link(link))
        self.anchor = parent.at(Pose.from_rpy(settings.xyz))
        self.color = (srgb_to_linear(settings.color) * settings.intensity).astype(np.float32)[
            :, None
        ]
        self._axis = np.array(settings.direction) / np.linalg.norm(settings.direction)

    def axes(self, R_WL: Floats, columns: int) -> Floats | None:
        """Return where a spot light points for each pixel, from its rotation for each row."""
        if self.settings.cone_deg is None:
            return None
        axes: Floats = (R_WL @ self._axis).astype(np.float32).T.repeat(columns, 1)
        return axes

    def strength(self, towards: Floats, distance: Floats, axes: Floats | None) -> Floats:
        """Return its light as a share of `color`, from a distance along a unit vector."""
        settings = self.settings
        constant, by_distance, by_square = settings.attenuation
        strength: Floats = 1 / (constant + (by_distance + by_square * distance) * distance)
        if settings.range is not None:
            strength *= distance <= settings.range
        if axes is not None and settings.cone_deg is not None:
            inner, outer = (math.cos(math.radians(angle) / 2) for angle in settings.cone_deg)
            within = (-(towards * axes).sum(0) - outer) / max(inner - outer, 1e-6)
            strength *= within.clip(0, 1) ** settings.cone_falloff * (within > 0)
        return strength

    def glow(
        self, offsets: Floats, axes: Floats | None, rays: Floats, path: Floats, extinction: float
    ) -> Floats:
        """Return the share of `color` that fog scatters into unit `rays`, `offsets` away from it.

        The fog scatters once, and equally in all directions. Samples are spaced evenly in angle
        as seen from the lamp (Kulla and Fajardo, 2012), so a few follow its steep fall.
        """
        along = (offsets * rays).sum(0)
        square = np.maximum((offsets * offsets).sum(0) - along * along, 0) + _GLOW_RADIUS**2
        aside = np.sqrt(square)
        # Little is left of light from farther off, and samples there would be wasted.
        end = np.minimum(path, np.maximum(along, 0) + 3 / extinction)
        first = np.arctan2(-along, aside)
        step = (np.arctan2(end - along, aside) - first) / _GLOW_SAMPLES
        total = np.zeros_like(along)
        for index in range(_GLOW_SAMPLES):
            past = aside * np.tan(first + (index + 0.5) * step)
            distance = np.maximum(np.sqrt(square + past * past), NEAREST)
            towards = rays if axes is None else (offsets - rays * (along + past)) / distance
            passed = np.exp(-extinction * (along + past + distance))
            total += self.strength(towards, distance, axes) * distance * distance * passed
        # A pixel is π times the radiance, and a steradian gets 1 / 4π of the scattered light.
        glow: Floats = total * step / aside * (extinction / 4)
        return glow
