"""What a camera's rays met, in the forms that shading and labels take."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Hits
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor


class Eye(NamedTuple):
    """One camera of a rig."""

    frame: Anchor  # the optical one
    housing: Housing


@dataclass(frozen=True, eq=False)
class View:
    """One ray through each of some pixels, (rows, columns), and what it met."""

    truth: History
    eye: Eye
    times: Ints  # of each row
    X_WC: Pose  # the optical frame, for each row
    directions: Floats
    hits: Hits

    def when(self, rows: slice) -> int | Ints:
        """As the scene's casts take it: one time where that will do."""
        return int(self.times[0]) if self.times[0] == self.times[-1] else self.times[rows]


class Picture:
    """What depth and labels need of a whole image, (rows, columns), gathered band by band."""

    def __init__(self, truth: History, eye: Eye, times: Ints, width: int, labelled: bool) -> None:
        self.truth, self.eye, self.times = truth, eye, times
        shape = (len(times), width)
        self.distance: Floats = np.empty(shape, np.float32)
        self.incidence: Floats = np.empty(shape, np.float32)
        self.surface: Ints = np.empty(shape if labelled else 0, np.int32)

    @cached_property
    def X_WC(self) -> Pose:
        """The optical frame, for each row."""
        return self.truth.pose(self.eye.frame, self.times)

    def add(self, rows: slice, hits: Hits) -> None:
        """Take in the hits of one band."""
        self.distance[rows], self.incidence[rows] = hits.distance, hits.incidence
        if self.surface.size and hits.surface is not None:
            self.surface[rows] = hits.surface

    def when(self, rows: Ints) -> int | Ints:
        """As `View.when`."""
        return int(self.times[0]) if self.times[0] == self.times[-1] else self.times[rows]


class Strip:
    """A few rows of a view. Vectors are (3, pixels), along the world's axes."""

    def __init__(self, view: View, rows: slice) -> None:
        self.view, self.rows = view, rows
        distance = view.hits.distance[rows]
        self.shape, self.size = distance.shape, distance.size
        self.distance = distance.flatten()
        self.missed = np.flatnonzero(self.distance == np.inf)
        self.distance[self.missed] = 0
        self._position = view.X_WC.position[rows]
        self._rotation = view.X_WC.rotation[rows].astype(np.float32)

    @cached_property
    def normals(self) -> Floats:
        assert self.view.hits.normals is not None
        return self._in_world(self.view.hits.normals)

    @cached_property
    def directions(self) -> Floats:
        return self._in_world(self.view.directions)

    @cached_property
    def lifted_points(self) -> Floats:
        """(rows, columns, 3) in the world, just clear of their surfaces."""
        offsets = self.hit_offsets + self.normals * (1e-3 + 1e-5 * self.distance)
        points: Floats = offsets.T.reshape(*self.shape, 3) + self._position[:, None]
        return points

    @cached_property
    def hit_offsets(self) -> Floats:
        """From the camera to each hit."""
        return self.directions * self.distance

    @cached_property
    def _hit_bounds(self) -> tuple[Floats, Floats]:
        return self.hit_offsets.min(1), self.hit_offsets.max(1)

    def comes_within(self, reach: float | None, positions: Floats) -> bool:
        """Whether a hit may lie within `reach` of a point of the world, given for each row."""
        if reach is None:
            return True
        offsets = positions - self._position
        outside = offsets - offsets.clip(*self._hit_bounds)
        return bool((outside * outside).sum(1).min() <= reach * reach)

    def offsets(self, positions: Floats) -> Floats:
        """From the camera to a point of the world, which is given for each row."""
        offsets: Floats = (positions - self._position).astype(np.float32).T.repeat(self.shape[1], 1)
        return offsets

    def _in_world(self, vectors: Floats) -> Floats:
        turned = np.empty((3, *self.shape), np.float32)
        np.matmul(self._rotation, vectors[self.rows].swapaxes(1, 2), out=turned.swapaxes(0, 1))
        return turned.reshape(3, -1)
