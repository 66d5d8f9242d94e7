"""Casts a camera's rays: for each viewpoint, band of rows, place in the pixel and time.

A large image is cast in bands, so that the rays and their hits need little memory.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.pipeline.sensor import SensorContext
from bm_sensors.scene.rays import Beams, HitFields, Hits
from bm_sensors.sensors.camera.buffers import BandHits, Viewpoint
from bm_sensors.sensors.camera.image_sensor import CENTRE, Subpixel
from bm_sensors.sensors.camera.lens import Lens
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

_BODY_TO_OPTICAL = Pose(rotation=np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
_BAND = 2**20  # pixels
_MAX_KEPT_BEAMS = 6_000_000  # rays, at about 80 bytes with what they hit while nothing moves
_MAX_KEPT_DIRECTIONS = 2**26  # rays, at 12 bytes
_PAST_SURFACE = 2e-4  # metres


class _Grid(NamedTuple):
    """The rays through one place in each pixel of some rows."""

    directions: Floats  # (rows, columns, 3)
    blind: Ints  # the flat indices of the pixels that have no ray


class PixelRays:
    """The rays of a camera's pixels in its optical frame, which every run of a scenario shares.

    `bands` are the slices of rows, of at most `band_size` pixels, that are cast together. With
    more than `max_kept_beams` rays, it makes a band's beams anew for each frame.
    """

    def __init__(
        self,
        settings: CameraSettings,
        band_size: int = _BAND,
        max_kept_beams: int = _MAX_KEPT_BEAMS,
    ) -> None:
        self.lens = Lens(settings)
        step, height = max(band_size // settings.width, 1), settings.height
        self.bands = [slice(top, min(top + step, height)) for top in range(0, height, step)]
        self._near_clip = settings.near_clip
        count = settings.width * height * settings.supersampling**2
        self._keeps_beams = count <= max_kept_beams
        self._keeps_directions = count <= _MAX_KEPT_DIRECTIONS
        self._grids: dict[tuple[Subpixel, int], _Grid] = {}
        self._beams: dict[tuple[Subpixel, int], Beams] = {}

    def prepare(self, subpixels: list[Subpixel]) -> None:
        """Work out now the beams that are kept for every frame."""
        if self._keeps_beams:
            for subpixel in subpixels:
                for rows in self.bands:
                    self.beams(subpixel, rows)

    def beams(self, subpixel: Subpixel, rows: slice) -> Beams:
        """Return a band's beams, with a bundle for each row. They start at the near clip."""
        key = (subpixel, rows.start)
        if key in self._beams:
            return self._beams[key]
        directions = self._grid(subpixel, rows).directions
        origins = None
        if self._near_clip:
            origins = directions * self.clip_distance(self._near_clip, directions)[..., None]
        beams = Beams(directions, origins)
        if self._keeps_beams:
            self._beams[key] = beams
        return beams

    def blind(self, rows: slice, subpixel: Subpixel = CENTRE) -> Ints:
        """Return the flat indices, within a band, of the pixels that have no ray."""
        return self._grid(subpixel, rows).blind

    def directions_at(self, rows: Ints, columns: Ints) -> Floats:
        """Return the rays (n, 3) through the centres of some pixels."""
        return self.lens.rays(columns.astype(float), rows.astype(float))[0]

    @cached_property
    def depth_per_metre(self) -> Floats:
        """Each pixel's depth for a metre of its ray: NaN without a ray, or for one not ahead."""
        bands = []
        for rows in self.bands:
            directions, blind = self._grid(CENTRE, rows)
            z = directions[..., 2].flatten()
            z[blind] = np.nan
            z[z < 1e-6] = np.nan
            bands.append(z)
        return np.concatenate(bands)

    @cached_property
    def slopes(self) -> Floats:
        """x and y (2, pixels) of each pixel's ray at a depth of 1."""
        rays = [self._grid(CENTRE, rows).directions.reshape(-1, 3) for rows in self.bands]
        slopes: Floats = np.divide(np.concatenate(rays).T[:2], self.depth_per_metre, order="C")
        return slopes

    def clip_distance(self, clip: float, directions: Floats) -> Floats:
        """Return how far along each ray a clipping plane lies. For a fisheye it is a sphere."""
        if self.lens.model == "equidistant":
            return np.full(directions.shape[:-1], clip, np.float32)
        return np.float32(clip) / directions[..., 2]

    def _grid(self, subpixel: Subpixel, rows: slice) -> _Grid:
        key = (subpixel, rows.start)
        if key in self._grids:
            return self._grids[key]
        u = np.arange(self.lens.width) + subpixel[0]
        v = np.arange(rows.start, rows.stop) + subpixel[1]
        directions, exists = self.lens.rays(u, v[:, None])
        grid = _Grid(directions.astype(np.float32), np.flatnonzero(~exists))
        if subpixel == CENTRE or self._keeps_directions:
            self._grids[key] = grid
        return grid


class CameraCaster:
    """Casts a camera's pixel rays into the scene that it sees.

    S is the sensor's frame, C its optical frame, and V that of one viewpoint of a stereo pair.
    """

    def __init__(self, settings: CameraSettings, context: SensorContext) -> None:
        self._settings = settings
        self.scene = context.scene.view(mask=settings.visibility_mask)
        self.rays = context.design.once(PixelRays, lambda: PixelRays(settings))
        self.X_SC = _BODY_TO_OPTICAL
        if settings.axes == "optical":
            self.X_SC = IDENTITY
        elif settings.axes == "imu" and settings.extrinsics:
            self.X_SC = settings.extrinsics.resolve()
        self._X_CV = [IDENTITY]
        if settings.stereo:
            self._X_CV.append(Pose.from_rpy((settings.stereo.baseline, 0, 0)))
        X_LC = settings.true_pose() @ self.X_SC
        self.housings = [context.housing(X_LC @ X_CV) for X_CV in self._X_CV]
        self._viewpoints: dict[Anchor, list[Viewpoint]] = {}

    def viewpoints(self, mount: Anchor) -> list[Viewpoint]:
        """Return the camera's one or two viewpoints, the left first."""
        # The scene recognises a still camera by the identity of its frame, so these are kept.
        if mount not in self._viewpoints:
            self._viewpoints[mount] = [
                Viewpoint(mount.at(self.X_SC).at(X_CV), housing)
                for X_CV, housing in zip(self._X_CV, self.housings, strict=True)
            ]
        return self._viewpoints[mount]

    def cast_band(
        self,
        truth: History,
        viewpoint: Viewpoint,
        times: Ints,
        subpixel: Subpixel,
        rows: slice,
        fields: HitFields,
    ) -> BandHits:
        """Cast one band of the image. `times` has the time of every row of the image."""
        beams = self.rays.beams(subpixel, rows)
        start = None
        if self._settings.near_clip:
            start = self.rays.clip_distance(self._settings.near_clip, beams.directions)
        band = self._cast(truth, viewpoint, times[rows], beams, start, fields)
        _make_misses(band.hits, self.rays.blind(rows, subpixel))
        return band

    def cast_beyond(self, band: BandHits, rows: Ints, columns: Ints) -> BandHits:
        """Find what lies behind the hits of some pixels: `columns` (n, m) in `rows` (n,)."""
        pixels = (rows[:, None], columns)
        start = band.hits.distance[pixels] * np.float32(1 + 2e-6) + np.float32(_PAST_SURFACE)
        beams = Beams(band.directions[pixels]).advanced(start)
        fields = HitFields(normals=True, surfaces=True, triangles=band.hits.triangle is not None)
        return self._cast(band.truth, band.viewpoint, band.times[rows], beams, start, fields)

    def _cast(
        self,
        truth: History,
        viewpoint: Viewpoint,
        times: Ints,
        beams: Beams,
        start: Floats | None,
        fields: HitFields,
    ) -> BandHits:
        hits = self.scene.cast(
            truth,
            viewpoint.frame,
            times,
            beams,
            layers=self._settings.layers,
            exclude=viewpoint.housing,
            normals=fields.normals,
            surfaces=fields.surfaces,
            triangles=fields.triangles,
        )
        if start is not None:
            hits = replace(hits, distance=hits.distance + start)
        if self._settings.far_clip is not None:
            limit = self.rays.clip_distance(self._settings.far_clip, beams.directions)
            _make_misses(hits, np.flatnonzero(hits.distance > limit))
        X_WC = truth.pose(viewpoint.frame, times)
        return BandHits(truth, viewpoint, times, X_WC, beams.directions, hits)


def _make_misses(hits: Hits, pixels: Ints) -> None:
    """Make the rays with these flat indices meet nothing."""
    hits.distance.flat[pixels] = np.inf
    if hits.surface is not None:
        hits.surface.flat[pixels] = -1
