"""A lens: directions in the optical frame to pixels, and back.

With x = X/Z, y = Y/Z and r² = x² + y², the pixel is (fx·x' + cx, fy·y' + cy), where

    x' = x·s + 2·p1·x·y + p2·(r² + 2x²)        y' = y·s + p1·(r² + 2y²) + 2·p2·x·y
    s  = (1 + k1·r² + k2·r⁴ + k3·r⁶) / (1 + k4·r² + k5·r⁴ + k6·r⁶)

An equidistant lens has no p terms, and s·r = θ·(1 + k1·θ² + k2·θ⁴ + k3·θ⁶ + k4·θ⁸) for the angle θ
from the axis, which may pass 90°. A polynomial holds only until it turns back, so pixels beyond
that have no ray.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.sensors.camera.settings import CameraSettings, IntrinsicsSettings

_TABLE_ROWS = 16_384
_WIDEST_FLAT = math.radians(89.9)
_MAX_ROUNDS = 40
_CLOSE = 1e-3  # pixels


class Lens:
    """A camera's projection. `K`, `R`, `P` and `coefficients` are as in `CameraInfo`."""

    def __init__(self, settings: CameraSettings) -> None:
        self.width, self.height = settings.width, settings.height
        self.model = settings.distortion.model
        self._fisheye = self.model == "equidistant"
        count = {"equidistant": 4, "rational_polynomial": 8}.get(self.model, 5)
        self._terms = (settings.distortion.coefficients + [0.0] * 8)[:8]
        self.coefficients = np.array(self._terms[:count])

        half = math.radians(settings.hfov_deg) / 2
        focal = self.width / 2 / (half if self._fisheye else math.tan(half))
        # tan(45°) is not quite 1, and a focal length of 320 should read 320.
        given = settings.intrinsics or IntrinsicsSettings.model_construct(fx=round(focal, 9))
        width, height = given.size or (self.width, self.height)
        cx = (width - 1) / 2 if given.cx is None else given.cx
        cy = (height - 1) / 2 if given.cy is None else given.cy
        sx, sy = self.width / width, self.height / height
        resize = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
        self.K: Floats = resize @ [[given.fx, 0, cx], [0, given.fy or given.fx, cy], [0, 0, 1]]
        self.R: Floats = np.reshape(given.rectification or np.eye(3), (3, 3))
        self.P: Floats = np.column_stack((self.K, np.zeros(3)))
        if given.projection:
            self.P = resize @ np.reshape(given.projection, (3, 4))

    def rays(self, u: Floats, v: Floats) -> tuple[Floats, Bools]:
        """Return unit directions (..., 3) through pixel coordinates, and which of them exist."""
        (fx, _, cx), (_, fy, cy) = self.K[:2]
        distorted_x, distorted_y = np.broadcast_arrays((u - cx) / fx, (v - cy) / fy)
        x, y = distorted_x, distorted_y
        exists = np.ones(distorted_x.shape, bool)
        if not self._fisheye and not any(self._terms):
            rays = np.stack((x, y, np.ones_like(x)), -1)
            return rays / np.sqrt(1 + x * x + y * y)[..., None], exists
        angles, radii = self._table
        # The radial part is inverted by table, and the tangential part by fixed-point iteration.
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            radius = np.maximum(np.sqrt(x * x + y * y), 1e-12)
            angle = np.interp(radius, radii, angles)
            if self._fisheye or not any(self._terms[2:4]):
                break
            flat = np.tan(angle) / radius
            shift_x, shift_y = self._tangential(x * flat, y * flat)
            change = np.abs(distorted_x - shift_x - x) * fx + np.abs(distorted_y - shift_y - y) * fy
            exists = change < _CLOSE
            if (exists | (radius > radii[-1])).all() or not rounds_left:
                break
            x, y = distorted_x - shift_x, distorted_y - shift_y
        across = np.sin(angle) / radius
        rays = np.stack((x * across, y * across, np.cos(angle)), -1)
        exists &= radius <= radii[-1]
        rays[~exists] = (0, 0, 1)
        return rays, exists

    def project(self, points: Floats) -> Floats:
        """Return the pixel coordinates (n, 2) of points in the optical frame.

        Past the image's corners the distortion grows no further.
        """
        x, y, z = points.T
        off_axis = np.maximum(np.hypot(x, y), 1e-300)
        angle = np.arctan2(off_axis, z)
        if not self._fisheye:
            angle = np.minimum(angle, _WIDEST_FLAT)
        clamped = np.clip(angle, 1e-12, self._corner_angle)
        x, y = x / off_axis, y / off_axis
        radius = self._radius(clamped)
        distorted = np.array((x * radius, y * radius))
        beyond = angle / clamped
        if not self._fisheye:
            flat = np.tan(clamped)
            distorted = distorted + self._tangential(x * flat, y * flat)
            beyond = np.tan(angle) / flat
        pixels: Floats = (distorted * beyond).T * self.K.diagonal()[:2] + self.K[:2, 2]
        return pixels

    @cached_property
    def blind_share(self) -> float:
        """An estimate of the share of the image that has no ray."""
        u, v = np.linspace(0, self.width - 1, 41), np.linspace(0, self.height - 1, 31)
        return float(1 - self.rays(u, v[:, None])[1].mean())

    @cached_property
    def _corner_angle(self) -> float:
        u, v = np.array([-1.0, self.width]), np.array([[-1.0], [self.height]])
        rays, exists = self.rays(u, v)
        if exists.all():
            return math.acos(rays[..., 2].min())
        return float(self._table[0][-1])

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """Angles from the axis and their distorted radii, as far as those rise."""
        widest = math.pi if self._fisheye else _WIDEST_FLAT
        angles = np.linspace(0, widest, _TABLE_ROWS)
        with np.errstate(all="ignore"):
            radii = self._radius(angles)
            turns = np.flatnonzero(~(np.diff(radii) > 0) | ~np.isfinite(radii[1:]))
        end = turns[0] + 1 if len(turns) else _TABLE_ROWS
        return angles[:end], radii[:end]

    def _radius(self, angle: Floats) -> Floats:
        k = self._terms
        if self._fisheye:
            radius: Floats = angle * polyval(angle * angle, (1, *k[:4]))
            return radius
        r = np.tan(angle)
        scale: Floats = polyval(r * r, (1, k[0], k[1], k[4])) / polyval(r * r, (1, *k[5:]))
        return r * scale

    def _tangential(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        p1, p2 = self._terms[2:4]
        square, both = x * x + y * y, 2 * x * y
        return p1 * both + p2 * (square + 2 * x * x), p1 * (square + 2 * y * y) + p2 * both
