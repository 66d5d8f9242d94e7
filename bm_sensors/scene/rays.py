"""The rays that sensors cast, and the hits that they get back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.records import quick_init

_SLACK = 1e-3  # radians


class Beams:
    """Unit directions (bundles, beams, 3) in a sensor's frame. A bundle fires at one instant.

    With a single bundle, every instant uses the same directions. `origins`, which broadcast to
    the same shape, are where the beams start in that frame, and distances count from there.

    Both are kept as float32, in any layout and without a copy, so do not change them afterwards.
    `like` are beams that outlast these and point nearly the same ways. They are cast alike.
    """

    def __init__(
        self, directions: Floats, origins: Floats | None = None, like: Beams | None = None
    ) -> None:
        self._like = like
        self.directions = np.asarray(directions, np.float32)
        self.origins = None
        if origins is not None:
            self.origins = np.broadcast_to(np.asarray(origins, np.float32), self.directions.shape)

    def advanced(self, distance: Floats | float) -> Beams:
        """Return the same beams, started farther along by one distance or by one each."""
        origins = self.directions * np.asarray(distance, np.float32)[..., None]
        if self.origins is not None:
            origins += self.origins
        beams = Beams(self.directions, origins, self.pattern)
        if "bounds" in vars(self):
            beams.bounds = self.bounds
        return beams

    @property
    def pattern(self) -> Beams:
        """The beams that these are `like`, or else these."""
        return self._like or self

    @cached_property
    def planes(self) -> tuple[Floats, Floats | None]:
        """The directions and the origins, as `planes_of` gives them."""
        return planes_of(self.directions), None if self.origins is None else planes_of(self.origins)

    @cached_property
    def homogeneous(self) -> Floats:
        """Each beam as (direction, 1) or (direction, 1, origin), for a matrix product to move."""
        columns = [self.directions, np.ones((*self.directions.shape[:2], 1), np.float32)]
        if self.origins is not None:
            columns.append(self.origins)
        return np.ascontiguousarray(np.concatenate(columns, 2))

    @cached_property
    def girth(self) -> float:
        """The farthest that a beam starts from the sensor."""
        if self.origins is None:
            return 0.0
        return float(np.sqrt(np.max(sum(self.origins[..., i] ** 2 for i in range(3)))))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats, Floats, Floats]:
        """For culling, the cone that holds each bundle and the plane that it lies near.

        These are the cones' axes (3, bundles) and half angles, then the planes' normals and the
        largest angles out of them.
        """
        directions = self.directions.astype(float)
        mean = directions.mean(1)
        axis = mean / np.maximum(np.linalg.norm(mean, axis=1, keepdims=True), 1e-300)
        spread = np.arccos(np.clip((directions @ axis[:, :, None]).min((1, 2)), -1, 1))
        normal = np.linalg.eigh(directions.swapaxes(1, 2) @ directions)[1][:, :, 0]
        off_plane = np.abs(directions @ normal[:, :, None]).max((1, 2))
        thickness = np.arcsin(np.minimum(off_plane, 1))
        return axis.T.copy(), spread + _SLACK, normal.T.copy(), thickness + _SLACK


def planes_of(vectors: Floats) -> Floats:
    """Return vectors (rows, columns, axes) as contiguous float32 (axes, rows, columns)."""
    return np.ascontiguousarray(vectors.transpose(2, 0, 1), np.float32)


class HitFields(NamedTuple):
    """Which of the optional fields of `Hits` a cast is to fill."""

    normals: bool = False
    surfaces: bool = False
    triangles: bool = False  # with their barycentric weights


@quick_init
@dataclass(frozen=True, eq=False)
class Hits:
    """What each ray met first. The arrays are the caller's to change.

    A miss has an infinite distance, -1 for its surface and triangle, and a reflectivity and an
    incidence of zero.
    """

    distance: Floats
    reflectivity: Floats
    incidence: Floats  # the cosine of the angle between the ray and the surface's normal
    normals: Floats | None = None  # in the frame that the rays were given in, facing the ray
    surface: Ints | None = None  # `Surface.index`
    triangle: Ints | None = None  # in that surface's mesh
    barycentric: Floats | None = None  # the weights of that triangle's second and third corners
