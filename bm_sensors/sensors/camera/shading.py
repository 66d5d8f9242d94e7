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
from functools import lru_cache

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.animation import Animation
from bm_sensors.geometry.appearance import srgb_to_linear
from bm_sensors.pipeline.sensor import SensorContext
from bm_sensors.scene.animation import Frames
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.lighting import LightingSettings
from bm_sensors.scene.rays import HitFields
from bm_sensors.scene.scene import NEAREST
from bm_sensors.sensors.camera.buffers import BandHits, Strip
from bm_sensors.sensors.camera.colors import SurfaceColors, blend
from bm_sensors.sensors.camera.lamps import Lamp
from bm_sensors.sensors.camera.rays import CameraCaster
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.truth.records import STATIC, Anchor

_STRIP = 2**14  # pixels that are shaded together, so that their arrays stay in the cache
_FOG_DEPTH = 500.0  # metres up to clear sky
_MAX_LAYERS = 16  # faces on one ray, of which the last counts as opaque
_OUTSIDE = -2  # in place of a surface's index, and apart from the -1 of a miss


class Shader:
    """Turns what a camera's rays met into linear light."""

    def __init__(
        self, settings: CameraSettings, context: SensorContext, caster: CameraCaster
    ) -> None:
        self._settings = settings
        self._caster = caster
        self._focal = float(caster.rays.lens.K[0, 0])
        scene = context.scene
        self._shadows = scene.view(mask=settings.visibility_mask, shadows=True)
        self.colors = scene.shared(
            SurfaceColors, lambda: SurfaceColors(scene.surfaces, context.model, context.files)
        )
        self._bodies = np.array([surface.body for surface in scene.surfaces], int)
        self._animated = {surface.index: surface for surface in scene.surfaces if surface.animation}
        self._frame_normals = scene.shared(Animation, lambda: lru_cache(64)(Animation.normals))

        lighting = context.lighting
        sun, ambient, sky = lighting.sun, lighting.ambient, lighting.sky
        azimuth, elevation = map(math.radians, (sun.azimuth_deg, sun.elevation_deg))
        level = math.cos(elevation)
        self._to_sun = np.array(
            (level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)), np.float32
        )
        self._sun_shadows = settings.shadows and sun.cast_shadows and sun.intensity > 0
        self._daylight = np.hstack(
            (
                _linear_rgb(ambient.color, ambient.intensity / 4),
                _linear_rgb(sun.color, sun.intensity),
            )
        )
        day = _share_of_daylight(lighting)
        self._zenith = _linear_rgb(sky.zenith) * (1 if sky.given("zenith") else day)
        self._horizon = _linear_rgb(sky.horizon) * (1 if sky.given("horizon") else day)
        self._airlight = _linear_rgb(sky.horizon) * day
        self._lamps = [
            Lamp(lamp, context.model, scene) for _, lamp in sorted(lighting.lamps.items())
        ]

    @property
    def fields(self) -> HitFields:
        """What the casts that it shades must find out."""
        return HitFields(normals=True, surfaces=True, triangles=self.colors.needs_triangles)

    def add(self, band: BandHits, images: Floats, visibility: float) -> None:
        """Add a band's light to `images` (1 or 2, 3, pixels): without the fog, and with it."""
        if self.colors.all_opaque:
            self._add_first_surfaces(band, images, visibility)
            return
        pixels = np.arange(images.shape[2]).reshape(band.hits.distance.shape)
        transmitted = np.ones(pixels.shape, np.float32)  # by the surfaces in front
        inside = np.full(pixels.shape, _OUTSIDE)  # the surface that each ray has entered, if any
        for layers_left in reversed(range(_MAX_LAYERS)):
            surface = np.asarray(band.hits.surface)
            opacity = self.colors.opacity(band.hits) if layers_left else np.ones_like(transmitted)
            # As in Gazebo, a solid tints a ray once, where it enters.
            leaving = (surface == inside) & (opacity < 1)
            opacity[leaving] = 0
            light = np.zeros((len(images), 3, pixels.size), np.float32)
            self._add_first_surfaces(band, light, visibility)
            shares = (transmitted * opacity).ravel()
            shown = np.flatnonzero(shares)
            images[..., pixels.take(shown)] += light[..., shown] * shares[shown]
            transmitted = transmitted * (1 - opacity)
            if not transmitted.any():
                return
            rows, columns, real = _pad_rows(transmitted > 0)
            band = self._caster.cast_beyond(band, rows, columns)
            kept = (rows[:, None], columns)
            pixels = pixels[kept]
            transmitted = transmitted[kept] * real
            inside = np.where(leaving, _OUTSIDE, surface)[kept]

    def _add_first_surfaces(self, band: BandHits, images: Floats, visibility: float) -> None:
        height, width = band.hits.distance.shape
        lamps = [band.truth.pose(lamp.anchor, band.times) for lamp in self._lamps]
        rotations: dict[int, Floats] = {}  # by body, at each row's time
        step = max(_STRIP // width, 1)
        for first in range(0, height, step):
            strip = Strip(band, slice(first, first + step))
            if len(strip.missed) < strip.size:
                light = self._lit(strip, lamps, rotations)
            else:
                light = np.empty((3, strip.size), np.float32)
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

    def _lit(self, strip: Strip, lamps: list[Pose], rotations: dict[int, Floats]) -> Floats:
        hits, rows = strip.band.hits, strip.rows
        assert hits.surface is not None
        surface = hits.surface[rows].ravel().astype(np.intp)
        albedo = self.colors.base_albedo(surface)
        normals = strip.normals
        if hits.triangle is not None and hits.barycentric is not None:
            triangle = hits.triangle[rows].ravel()
            weights = hits.barycentric[rows].reshape(-1, 2).T.copy()
            slant = np.sqrt(np.maximum(hits.incidence[rows].ravel(), np.float32(1e-4)))
            footprint = strip.distance / (slant * np.float32(self._focal))
            self.colors.add_detail(albedo, surface, triangle, weights, footprint)
            normals = self._smooth_normals(strip, surface, triangle, weights, rotations)

        shares = np.empty((2, strip.size), np.float32)
        np.add(normals[2], 3, out=shares[0])
        (self._to_sun @ normals).clip(0, np.inf, out=shares[1])
        if self._sun_shadows:
            reach = np.where(shares[1] > 0, np.inf, 0)
            shares[1] *= self._unshadowed(strip, self._to_sun, reach, Housing())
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
                share *= self._unshadowed(
                    strip, towards.T.reshape(*strip.shape, 3), reach, lamp.housing
                )
            light += lamp.color * share
        light *= albedo
        return light

    def _pose_normals(
        self,
        smooth: Floats,
        strip: Strip,
        pixels: Ints,
        surface: Ints,
        triangle: Ints,
        weights: Floats,
    ) -> None:
        """Give those of some pixels that show an animated surface the normals of its frame."""
        if not self._animated:
            return
        for index in self._animated.keys() & np.unique(surface).tolist():
            skin = self._animated[index]
            assert skin.animation is not None
            own = np.flatnonzero(surface == index)
            by_row = Frames(strip.band.truth, strip.band.times[strip.rows], [skin]).of(skin)
            frames = by_row.take(pixels[own] // strip.shape[1])
            for frame in np.unique(frames).tolist():
                shown = own[frames == frame]
                corners = self._frame_normals(skin.animation, frame)[triangle[pixels[shown]]]
                u, v = weights.take(pixels[shown], 1)
                smooth[:, shown] = np.einsum("cn,nci->in", np.array((1 - u - v, u, v)), corners)

    def _smooth_normals(
        self,
        strip: Strip,
        surface: Ints,
        triangle: Ints,
        weights: Floats,
        rotations: dict[int, Floats],
    ) -> Floats:
        """Return the strip's normals, with those of round surfaces in place of their facets'."""
        found = self.colors.normals.at(surface, triangle)
        if not found:
            return strip.normals
        band = strip.band
        which = np.arange(strip.size)[found[0]]
        smooth = blend(found[1], weights.take(which, 1))
        self._pose_normals(smooth, strip, which, surface[which], triangle, weights)
        bodies = self._bodies.take(surface[which])
        for body in np.unique(bodies[bodies != STATIC]).tolist():
            if body not in rotations:
                R_WB = band.truth.pose(Anchor(body, IDENTITY), band.times).rotation
                rotations[body] = R_WB.astype(np.float32)
            own = np.flatnonzero(bodies == body)
            R_WB = rotations[body][strip.rows].take(which[own] // strip.shape[1], 0)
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

    def _unshadowed(self, strip: Strip, towards: Floats, reach: Floats, housing: Housing) -> Floats:
        """Return 1 where nothing lies within `reach` towards a light, and else 0."""
        band, layers = strip.band, self._settings.layers
        reach = reach.reshape(strip.shape)
        rays = (band.truth, band.times_of(strip.rows), strip.lifted_points, towards)
        if not housing:
            blocked = self._shadows.occluded(*rays, reach, layers)
        else:
            blocked = (
                self._shadows.cast_rays(*rays, layers=layers, exclude=housing).distance < reach
            )
        return (~blocked).ravel().astype(np.float32)


def _share_of_daylight(lighting: LightingSettings) -> Floats:
    """Return the daylight in each colour, from 0 at night to 1 for a full day."""
    sun, ambient = lighting.sun, lighting.ambient
    sunlight = _linear_rgb(sun.color, sun.intensity if sun.elevation_deg >= 0 else 0)
    return np.minimum(_linear_rgb(ambient.color, ambient.intensity) + sunlight, np.float32(1))


def _pad_rows(chosen: Bools) -> tuple[Ints, Ints, Bools]:
    """Return the rows with chosen pixels, their columns padded to one length, and the real ones."""
    counts = chosen.sum(1)
    rows = np.flatnonzero(counts)
    columns = np.argsort(~chosen[rows], axis=1, kind="stable")[:, : counts.max()]
    real = np.arange(columns.shape[1]) < counts[rows, None]
    return rows, np.where(real, columns, columns[:, :1]), real


def _linear_rgb(srgb: list[float], intensity: float = 1.0) -> Floats:
    return (srgb_to_linear(srgb) * intensity).astype(np.float32)[:, None]
