"""What rays hit, and how the answers of the scene's parts become one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints

# By field: what a miss holds, its type, and the axes of one ray's value.
_MISS: dict[str, tuple[float, type, tuple[int, ...]]] = {
    "distance": (np.inf, np.float32, ()),
    "reflectivity": (0, np.float32, ()),
    "incidence": (0, np.float32, ()),
    "normals": (0, np.float32, (3,)),
    "surface": (-1, np.int32, ()),
    "triangle": (-1, np.int32, ()),
    "barycentric": (0, np.float32, (2,)),
}


@dataclass(frozen=True, eq=False)
class Hits:
    """One value a ray. A miss has an infinite distance, -1 for an index and zero for the rest."""

    distance: Floats
    reflectivity: Floats
    incidence: Floats  # the cosine of the angle between the ray and the surface's normal
    normals: Floats | None = None  # in the frame that the rays were given in, facing the ray
    surface: Ints | None = None  # in `Scene.surfaces`
    triangle: Ints | None = None  # in that surface's mesh
    barycentric: Floats | None = None  # the weights of that triangle's second and third corners


class Echo(NamedTuple):
    """One part's answer."""

    rays: Ints | None  # the flat indices of those that were cast; None for all
    values: dict[str, Array]  # by field of `Hits`
    resolution: float  # the part's, m
    opaque: bool  # whether all of the part is
    kept: bool = False  # whether it is used again, and so must stay unchanged

    def to_keep(self) -> Echo:
        """A copy. Open3D fails a process that ends while it still holds one of its tensors."""
        values = {name: v.copy() for name, v in self.values.items()}
        return self._replace(values=values, kept=True)


def nearest(echoes: Sequence[Echo], shape: tuple[int, ...], extras: Sequence[str]) -> Hits:
    """The first hit of each ray. Where parts coincide, the later echo wins if it is opaque."""
    resolution = np.float32(max((echo.resolution for echo in echoes), default=0))
    if echoes and echoes[0].rays is None:
        first, *echoes = echoes
        best = {name: v.copy() if first.kept else v for name, v in first.values.items()}
    else:
        names = ["distance", "reflectivity", "incidence", *extras]
        names += ["barycentric"] * ("triangle" in extras)
        best = {
            name: np.full((math.prod(shape), *_MISS[name][2]), _MISS[name][0], _MISS[name][1])
            for name in names
        }
    for echo in echoes:
        rays, values = echo.rays, echo.values
        so_far = best["distance"] if rays is None else best["distance"].take(rays)
        slack = resolution / np.maximum(values["incidence"], np.float32(1e-2))
        limit = so_far + slack if echo.opaque else so_far - slack
        nearer = (values["distance"] < limit).nonzero()[0]
        if len(nearer):
            into = nearer if rays is None else rays.take(nearer)
            least = np.minimum(values["distance"].take(nearer), so_far.take(nearer))
            for name, candidate in values.items():
                best[name][into] = least if name == "distance" else candidate.take(nearer, 0)
    return Hits(**{name: v.reshape(shape + v.shape[1:]) for name, v in best.items()})
