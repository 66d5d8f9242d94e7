"""Says which hits on a sensor's housing its rays go on from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.scene.enclosure import REACH, Passage


@dataclass(frozen=True, eq=False)
class Walls:
    """The passages of several surfaces, as arrays. Each array has a last row for a miss."""

    whole: Bools  # whether they pass all of it
    outward: Floats  # as `Enclosure.outward`, or 0 where the surface is no enclosure
    sensor: Floats  # its position, in the frame of the rays

    @staticmethod
    def of(passages: Sequence[Passage | None], origin: Floats) -> Walls:
        """Return the walls for rays that are given from `origin`, in the surfaces' body's frame."""
        rows = len(passages) + 1
        walls = Walls(np.zeros(rows, bool), np.zeros(rows, np.float32), np.zeros((rows, 3)))
        for row, passage in enumerate(passages):
            if passage is not None:
                walls.whole[row] = passage.whole
                walls.outward[row] = passage.outward
                if passage.sensor is not None:
                    walls.sensor[row] = passage.sensor - origin
        return walls

    def passed(self, which: Ints, surfaces: Ints, rays: Floats, found: list[Array]) -> Bools:
        """Return whether the rays `which` go on beyond their hits in `found`, on `surfaces`."""
        passed: Bools = self.whole.take(surfaces)
        rows = np.flatnonzero(self.outward.take(surfaces))
        if len(rows):
            which, surfaces = which[rows], surfaces[rows]
            distance, normals = found[0][which], found[2][which]
            origins, directions = rays[which, :3], rays[which, 3:]
            leaving = np.einsum("ij,ij->i", normals, directions) * self.outward[surfaces] > 0
            offsets = origins + directions * np.minimum(distance, 1e9)[:, None]
            offsets -= self.sensor[surfaces]
            near = np.einsum("ij,ij->i", offsets, offsets) < REACH**2
            passed[rows] = leaving | near
        return passed
