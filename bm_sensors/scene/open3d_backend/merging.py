"""Merges the hits on several parts into the first hit of each ray."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Ints
from bm_sensors.scene.rays import HitFields, Hits


class PartHits(NamedTuple):
    """The hits on one part."""

    indices: Ints | None  # the flat indices of the rays that were cast; None for all
    values: dict[str, Array]  # by field of `Hits`
    resolution: float  # the part's, m
    opaque: bool  # whether all of the part is
    reused: bool = False  # whether it is used again, and so must stay unchanged

    def for_reuse(self) -> PartHits:
        """Return a copy to keep. Open3D fails a process that ends holding one of its tensors."""
        values = {name: array.copy() for name, array in self.values.items()}
        return self._replace(values=values, reused=True)


def nearest(answers: Sequence[PartHits], shape: tuple[int, ...], fields: HitFields) -> Hits:
    """Return the first hit of each ray. Where parts coincide, the later wins if it is opaque."""
    resolution = np.float32(max((hits.resolution for hits in answers), default=0))
    if answers and answers[0].indices is None:
        first, *answers = answers
        best = first.values
        if first.reused:
            best = {name: array.copy() for name, array in best.items()}
    else:
        best = _misses(math.prod(shape), fields)
    for hits in answers:
        indices, values = hits.indices, hits.values
        so_far = best["distance"] if indices is None else best["distance"].take(indices)
        slack = resolution / np.maximum(values["incidence"], np.float32(1e-2))
        limit = so_far + slack if hits.opaque else so_far - slack
        nearer = (values["distance"] < limit).nonzero()[0]
        if not len(nearer):
            continue
        into = nearer if indices is None else indices.take(nearer)
        best["distance"][into] = np.minimum(values["distance"].take(nearer), so_far.take(nearer))
        for name, candidate in values.items():
            if name != "distance":
                best[name][into] = candidate.take(nearer, 0)
    return Hits(**{name: array.reshape(shape + array.shape[1:]) for name, array in best.items()})


def _misses(count: int, fields: HitFields) -> dict[str, Array]:
    values: dict[str, Array] = {
        "distance": np.full(count, np.inf, np.float32),
        "reflectivity": np.zeros(count, np.float32),
        "incidence": np.zeros(count, np.float32),
    }
    if fields.normals:
        values["normals"] = np.zeros((count, 3), np.float32)
    if fields.surfaces:
        values["surface"] = np.full(count, -1, np.int32)
    if fields.triangles:
        values["triangle"] = np.full(count, -1, np.int32)
        values["barycentric"] = np.zeros((count, 2), np.float32)
    return values
