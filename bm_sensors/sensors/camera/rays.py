"""Casts a camera's rays: for each eye, band of rows, place in the pixel and time in the exposure.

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
from bm_sensors.scene.rays import Beams, Hits
from bm_sensors.sensors.camera.lens import Lens
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.sensors.camera.view import Eye, View
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

Place = tuple[float, float]  # in a pixel, from its centre

CENTRE = (0.0, 0.0)
_BODY_TO_OPTICAL = Pose(rotation=np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
_BAND = 2**20  # pixels
_MAX_KEPT_BEAMS = 6_000_000  # rays, at about 80 bytes with what they hit while nothing moves
_MAX_KEPT_DIRECTIONS = 2**26  # rays, at 12 bytes
_PAST_SURFACE = 2e-4  # metres


class _Grid(NamedTuple):
    """The rays through one place in each pixel of some rows."""

    directions: Floats  # (rows, columns, 3)
    blind: Ints  # the flat indices of the pixels that have no ray


class CameraRays:
    """A camera's lens and eyes, and the scene that they see."""

    def __init__(self, settings: CameraSettings, context: SensorContext) -> None:
        self._settings = settings
        self.scene, self.lens = context.scene.view(mask=settings.visibility_mask), Lens(settings)
        self.X_SC = IDENTITY if settings.axes == "optical" else _BODY_TO_OPTICAL
        if settings.axes == "imu" and settings.extrinsics:
            self.X_SC = settings.extrinsics.resolve()
        self._X_CE = [IDENTITY]
        if settings.stereo:
            self._X_CE.append(Pose.from_rpy((settings.stereo.baseline, 0, 0)))
        X_LC = settings.true_pose() @ self.X_SC
        self.housings = [context.housing(X_LC @ X_CE) for X_CE in self._X_CE]
        step, height = max(_BAND // settings.width, 1), settings.height
        self.bands = [slice(top, min(top + step, height)) for top in range(0, height, step)]
        self._rays = settings.width * height * settings.supersampling**2
        self._eyes: dict[Anchor, list[Eye]] = {}
        self._grids: dict[tuple[Place, int], _Grid] = {}
        self._beams: dict[tuple[Place, int], Beams] = {}

    def eyes(self, mount: Anchor) -> list[Eye]:
        """Left first. The scene knows a still one by its being the same."""
        if mount not in self._eyes:
            frames = (mount.at(self.X_SC).at(X_CE) for X_CE in self._X_CE)
            self._eyes[mount] = [Eye(*pair) for pair in zip(frames, self.housings, strict=True)]
        return self._eyes[mount]

    def prepare(self, places: list[Place]) -> None:
        """Work out now what is kept for every frame."""
        self.scene.prepare(self._settings.layers)
        if self._rays <= _MAX_KEPT_BEAMS:
            for place in places:
                for rows in self.bands:
                    self._clipped_beams(place, rows)

    def blind(self, rows: slice) -> Ints:
        """The flat indices, within a band, of the pixels that have no ray."""
        return self._grid(CENTRE, rows).blind

    def directions_at(self, rows: Ints, columns: Ints) -> Floats:
        """The rays (n, 3) through the centres of some pixels."""
        return self.lens.rays(columns.astype(float), rows.astype(float))[0]

    @cached_property
    def along_axis(self) -> Floats:
        """Each pixel's depth for a metre of its ray: NaN without a ray, or for one not ahead."""
        shares = []
        for rows in self.bands:
            directions, blind = self._grid(CENTRE, rows)
            share = directions[..., 2].flatten()
            share[blind] = share[share < 1e-6] = np.nan
            shares.append(share)
        return np.concatenate(shares)

    def clip_distance(self, clip: float, directions: Floats) -> Floats:
        """How far along each ray a clipping plane lies. For a fisheye it is a sphere."""
        if self.lens.model == "equidistant":
            return np.full(directions.shape[:-1], clip, np.float32)
        return np.float32(clip) / directions[..., 2]

    def look(
        self, truth: History, eye: Eye, times: Ints, place: Place, rows: slice, **asked: bool
    ) -> View:
        """One band of the image. `times` has every row's, and `asked` the extras of the cast."""
        beams, times = self._clipped_beams(place, rows), times[rows]
        near = self._settings.near_clip
        start = self.clip_distance(near, beams.directions) if near else None
        view = self._cast(truth, eye, times, beams, start, asked)
        _miss(view.hits, self._grid(place, rows).blind)
        return view

    def look_beyond(self, view: View, rows: Ints, columns: Ints) -> View:
        """What lies behind the hits of some pixels: `columns` (n, m) in each of `rows` (n,)."""
        pixels = (rows[:, None], columns)
        start = view.hits.distance[pixels] * np.float32(1 + 2e-6) + np.float32(_PAST_SURFACE)
        beams = Beams(view.directions[pixels]).advanced(start)
        asked = {"normals": True, "surfaces": True, "triangles": view.hits.triangle is not None}
        return self._cast(view.truth, view.eye, view.times[rows], beams, start, asked)

    def _cast(
        self,
        truth: History,
        eye: Eye,
        times: Ints,
        beams: Beams,
        start: Floats | None,
        asked: dict[str, bool],
    ) -> View:
        layers, far = self._settings.layers, self._settings.far_clip
        hits = self.scene.cast(
            truth, eye.frame, times, beams, layers=layers, exclude=eye.housing, **asked
        )
        if start is not None:
            hits = replace(hits, distance=hits.distance + start)
        if far is not None:
            _miss(hits, np.flatnonzero(hits.distance > self.clip_distance(far, beams.directions)))
        return View(truth, eye, times, truth.pose(eye.frame, times), beams.directions, hits)

    def _clipped_beams(self, place: Place, rows: slice) -> Beams:
        """A bundle for each row, which starts at the near clip."""
        key = (place, rows.start)
        if key in self._beams:
            return self._beams[key]
        directions, near = self._grid(place, rows).directions, self._settings.near_clip
        origins = directions * self.clip_distance(near, directions)[..., None] if near else None
        beams = Beams(directions, origins)
        if self._rays <= _MAX_KEPT_BEAMS:
            self._beams[key] = beams
        return beams

    def _grid(self, place: Place, rows: slice) -> _Grid:
        key = (place, rows.start)
        if key in self._grids:
            return self._grids[key]
        u, v = np.arange(self.lens.width) + place[0], np.arange(rows.start, rows.stop) + place[1]
        directions, exists = self.lens.rays(u, v[:, None])
        grid = _Grid(directions.astype(np.float32), np.flatnonzero(~exists))
        if place == CENTRE or self._rays <= _MAX_KEPT_DIRECTIONS:
            self._grids[key] = grid
        return grid


def _miss(hits: Hits, pixels: Ints) -> None:
    """Make the rays with these flat indices meet nothing."""
    hits.distance.flat[pixels] = np.inf
    if hits.surface is not None:
        hits.surface.flat[pixels] = -1
