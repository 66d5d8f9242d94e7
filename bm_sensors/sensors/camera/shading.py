"""The light that reaches a camera along each of its rays.

    J = albedo · (ambient·(3 + n_z)/4 + sun·max(n·l, 0) + Σ lamp·max(n·l, 0))
    I = J·t + A·(1 − t) + the lamps' glow,   t = exp(−3.912·z / V)

Surfaces are diffuse, and light does not bounce. The second line is Koschmieder's law for a ray of
length z and the visibility V at 2 % contrast. The airlight A is the horizon's colour, times the sun
and the ambient light together where they come to less than 1. A surface of opacity α gives
α·I + (1 − α) times what lies behind it.
"""

from __future__ import annotations

import math
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.appearance import srgb_to_linear
from bm_sensors.pipeline.sensor import SensorContext
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.lighting import LightingSettings
from bm_sensors.scene.scene import NEAREST, Scene
from bm_sensors.sensors.camera.lamps import Lamp
from bm_sensors.sensors.camera.palette import Palette, blend
from bm_sensors.sensors.camera.rays import CameraRays
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.sensors.camera.view import Strip, View
from bm_sensors.truth.records import STATIC, Anchor

_STRIP = 2**14  # pixels that are shaded together, so that their arrays stay in the cache
_FOG_DEPTH = 500.0  # metres up to clear sky
_MAX_LAYERS = 16  # faces on one ray, of which the last counts as opaque
_PALETTES: WeakKeyDictionary[Scene, Palette] = WeakKeyDictionary()


class Shader:
    """Turns what a camera's rays met into linear light."""

    def __init__(self, settings: CameraSettings, context: SensorContext, rig: CameraRays) -> None:
        self._settings, self._rig, self._focal = settings, rig, float(rig.lens.K[0, 0])
        self._shadows = context.scene.view(mask=settings.visibility_mask, shadows=True)
        if context.scene not in _PALETTES:
            _PALETTES[context.scene] = Palette(context.scene, context.model, context.files)
        self.palette = _PALETTES[context.scene]
        self._bodies = np.array([s.link.anchor.body for s in context.scene.surfaces], int)

        lighting = context.lighting
        sun, ambient, sky = lighting.sun, lighting.ambient, lighting.sky
        azimuth, elevation = map(math.radians, (sun.azimuth_deg, sun.elevation_deg))
        level = math.cos(elevation)
        self._to_sun = np.array(
            (level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)), np.float32
        )
        self._sun_shadows = settings.shadows and sun.cast_shadows and sun.intensity > 0
        self._daylight = np.hstack(
            (_column(ambient.color, ambient.intensity / 4), _column(sun.color, sun.intensity))
        )
        day = _share_of_daylight(lighting)
        self._zenith = _column(sky.zenith) * (1 if sky.given("zenith") else day)
        self._horizon = _column(sky.horizon) * (1 if sky.given("horizon") else day)
        self._airlight = _column(sky.horizon) * day
        self._lamps = [Lamp(lamp, context.model) for _, lamp in sorted(lighting.lamps.items())]

    def add(self, view: View, images: Floats, visibility: float) -> None:
        """Add a view's light to `images` (1 or 2, 3, pixels): without the fog, and with it."""
        if self.palette.all_opaque:
            self._add_first_surfaces(view, images, visibility)
            return
        pixels = np.arange(images.shape[2]).reshape(view.hits.distance.shape)
        left = np.ones(pixels.shape, np.float32)  # the share of each pixel that is still open
        inside = np.full(pixels.shape, -2)  # the surface that each ray has entered, if any
        for layers_left in reversed(range(_MAX_LAYERS)):
            surface = np.asarray(view.hits.surface)
            opacity = self.palette.opacity(view.hits) if layers_left else np.ones_like(left)
            # As in Gazebo, a solid tints a ray once, where it enters.
            leaving = (surface == inside) & (opacity < 1)
            opacity[leaving] = 0
            light = np.zeros((len(images), 3, pixels.size), np.float32)
            self._add_first_surfaces(view, light, visibility)
            shares = (left * opacity).ravel()
            shown = np.flatnonzero(shares)
            images[..., pixels.take(shown)] += light[..., shown] * shares[shown]
            left = left * (1 - opacity)
            if not left.any():
                return
            rows, columns, real = _packed(left > 0)
            view, kept = self._rig.look_beyond(view, rows, columns), (rows[:, None], columns)
            pixels, left = pixels[kept], left[kept] * real
            inside = np.where(leaving, -2, surface)[kept]

    def _add_first_surfaces(self, view: View, images: Floats, visibility: float) -> None:
        height, width = view.hits.distance.shape
        lamps = [view.truth.pose(lamp.anchor, view.times) for lamp in self._lamps]
        turns: dict[int, Floats] = {}
        step = max(_STRIP // width, 1)
        for first in range(0, height, step):
            strip = Strip(view, slice(first, first + step))
            light = np.empty((3, strip.size), np.float32)
            if len(strip.missed) < strip.size:
                light = self._lit(strip, lamps, turns)
            path = strip.distance
            if len(strip.missed):
                up = np.maximum(strip.directions[2].take(strip.missed), 0)
                sky = self._horizon + (self._zenith - self._horizon) * (up * 1.25 / (up + 0.25))
                for channel in range(3):
                    light[channel][strip.missed] = sky[channel]
                path[strip.missed] = _FOG_DEPTH / (up + np.float32(1e-6))
            pixels = slice(first * width, first * width + strip.size)
            images[0, :, pixels] += light
            if len(images) > 1:
                images[1, :, pixels] += self._fogged(light, strip, path, lamps, visibility)

    def _fogged(
        self, light: Floats, strip: Strip, path: Floats, lamps: list[Pose], visibility: float
    ) -> Floats:
        extinction = -math.log(0.02) / visibility
        passed = np.exp(path * np.float32(-extinction))
        fogged: Floats = (light - self._airlight) * passed + self._airlight
        for lamp, X_WL in zip(self._lamps, lamps, strict=True):
            offsets = strip.offsets(X_WL.position[strip.rows])
            axes = lamp.axes(X_WL.rotation[strip.rows], strip.shape[1])
            fogged += lamp.color * lamp.glow(offsets, axes, strip.directions, path, extinction)
        return fogged

    def _lit(self, strip: Strip, lamps: list[Pose], turns: dict[int, Floats]) -> Floats:
        hits, rows, palette = strip.view.hits, strip.rows, self.palette
        assert hits.surface is not None
        surface = hits.surface[rows].ravel().astype(np.intp)
        albedo, normals = palette.plain(surface), strip.normals
        if hits.triangle is not None and hits.barycentric is not None:
            triangle = hits.triangle[rows].ravel()
            weights = hits.barycentric[rows].reshape(-1, 2).T.copy()
            slant = np.sqrt(np.maximum(hits.incidence[rows].ravel(), np.float32(1e-4)))
            footprint = strip.distance / (slant * np.float32(self._focal))
            palette.add_detail(albedo, surface, triangle, weights, footprint)
            normals = self._smooth(strip, surface, triangle, weights, turns)

        shares = np.empty((2, strip.size), np.float32)
        np.add(normals[2], 3, out=shares[0])
        np.maximum(self._to_sun @ normals, 0, out=shares[1])
        if self._sun_shadows:
            reach = np.where(shares[1] > 0, np.inf, 0)
            shares[1] *= self._reaches(strip, self._to_sun, reach, Housing())
        light: Floats = self._daylight @ shares
        for lamp, X_WL in zip(self._lamps, lamps, strict=True):
            if not strip.comes_within(lamp.settings.range, X_WL.position[rows]):
                continue
            towards = strip.offsets(X_WL.position[rows]) - strip.hit_offsets
            distance = np.maximum(np.sqrt((towards * towards).sum(0)), np.float32(NEAREST))
            towards /= distance
            share = np.maximum((towards * normals).sum(0), 0)
            share *= lamp.strength(
                towards, distance, lamp.axes(X_WL.rotation[rows], strip.shape[1])
            )
            if self._settings.shadows and lamp.settings.cast_shadows:
                reach = np.where(share > 0, distance - 0.01, 0)
                share *= self._reaches(
                    strip, towards.T.reshape(*strip.shape, 3), reach, lamp.housing
                )
            light += lamp.color * share
        light *= albedo
        return light

    def _smooth(
        self, strip: Strip, surface: Ints, triangle: Ints, weights: Floats, turns: dict[int, Floats]
    ) -> Floats:
        """The strip's normals, with those of round surfaces in place of their facets'."""
        if not (found := self.palette.normals.at(surface, triangle)):
            return strip.normals
        which, view = np.arange(strip.size)[found[0]], strip.view
        smooth, bodies = blend(found[1], weights.take(which, 1)), self._bodies.take(surface[which])
        for body in np.unique(bodies[bodies != STATIC]).tolist():
            if body not in turns:
                R_WB = view.truth.pose(Anchor(body, IDENTITY), view.times).rotation
                turns[body] = R_WB.astype(np.float32)
            own = np.flatnonzero(bodies == body)
            R_WB = turns[body][strip.rows].take(which[own] // strip.shape[1], 0)
            smooth[:, own] = np.einsum("nij,jn->in", R_WB, smooth[:, own])
        flat = strip.normals.take(which, 1)
        smooth /= np.maximum(np.sqrt((smooth * smooth).sum(0)), np.float32(1e-12))
        agreement = (smooth * flat).sum(0)
        # Files hold wrong normals too, and a surface may be seen from behind.
        smooth = np.where(np.abs(agreement) > 0.5, smooth * np.sign(agreement), flat)
        normals = strip.normals.copy()
        for axis in range(3):
            normals[axis][which] = smooth[axis]
        return normals

    def _reaches(self, strip: Strip, towards: Floats, reach: Floats, passes: Housing) -> Floats:
        """1 where nothing lies within `reach` towards a light, and else 0."""
        view, layers, reach = strip.view, self._settings.layers, reach.reshape(strip.shape)
        rays = (view.truth, view.when(strip.rows), strip.lifted_points, towards)
        if not passes:
            blocked = self._shadows.occluded(*rays, reach, layers)
        else:
            blocked = self._shadows.cast_rays(*rays, layers=layers, exclude=passes).distance < reach
        return (~blocked).ravel().astype(np.float32)


def _share_of_daylight(lighting: LightingSettings) -> Floats:
    """In each colour, from 0 at night to 1 where sun and ambient light come to that."""
    sun, ambient = lighting.sun, lighting.ambient
    sunlight = _column(sun.color, sun.intensity if sun.elevation_deg >= 0 else 0)
    return np.minimum(_column(ambient.color, ambient.intensity) + sunlight, np.float32(1))


def _packed(chosen: Bools) -> tuple[Ints, Ints, Bools]:
    """The rows that have chosen pixels, their columns padded to one length, and which are real."""
    counts = chosen.sum(1)
    rows = np.flatnonzero(counts)
    columns = np.argsort(~chosen[rows], axis=1, kind="stable")[:, : counts.max()]
    real = np.arange(columns.shape[1]) < counts[rows, None]
    return rows, np.where(real, columns, columns[:, :1]), real


def _column(srgb: list[float], intensity: float = 1.0) -> Floats:
    return (srgb_to_linear(srgb) * intensity).astype(np.float32)[:, None]
