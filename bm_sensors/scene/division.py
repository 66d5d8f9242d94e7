"""Divides a scene's surfaces into the parts that rays are cast against."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from bm_sensors.geometry.shapes import Plane
from bm_sensors.scene.part import Part
from bm_sensors.scene.plane import InfinitePlane
from bm_sensors.scene.surface import Sees, Surface
from bm_sensors.truth.records import STATIC
from bm_sensors.world.model import WorldModel

_CLUSTER = 4096.0  # metres, across which float32 still resolves half a millimetre
_MAX_JOINED = 500_000  # triangles, of which a joined part holds a second copy


class _Kind(NamedTuple):
    body: int
    place: object  # a moving link, a cluster of scenery or an infinite plane
    layer: str
    terrain: bool
    target: bool  # apart from scenery, which can then be tested without exemptions


class Parts:
    """The parts of some surfaces. `made` holds those that other divisions may share with it."""

    def __init__(
        self,
        model: WorldModel,
        surfaces: Iterable[Surface],
        sees: Sees,
        made: dict[tuple[Surface, ...], Part],
    ) -> None:
        self._sees, self._made = sees, made
        groups: dict[_Kind, list[Surface]] = defaultdict(list)
        first_centre = None
        for surface in surfaces:
            link = surface.link
            settings, body = model.entities[link.entity].settings, link.anchor.body
            terrain = body == STATIC if settings.terrain is None else settings.terrain
            place: object = link.path
            if self._is_infinite(surface):
                place = surface
            elif body == STATIC:
                centre = np.mean(surface.bounds, axis=0)
                first_centre = centre if first_centre is None else first_centre
                place = tuple(np.round((centre - first_centre) / _CLUSTER))
            target = bool(settings.signatures or settings.los_targets)
            groups[_Kind(body, place, settings.layer, terrain, target)].append(surface)
        kinds = sorted(groups, key=lambda kind: kind.body)
        self._parts = {kind: self._part(kind.body, groups[kind]) for kind in kinds}
        self._views: dict[tuple[str, ...] | None, list[Part]] = {}

    def apart(self, layers: Collection[str] | None, terrain: Collection[bool]) -> list[Part]:
        """With targets, terrain and objects each in parts of their own."""
        return [self._parts[kind] for kind in self._kinds(layers) if kind.terrain in terrain]

    def joined(self, layers: Collection[str] | None) -> list[Part]:
        """As few as may be, since each part of the scenery costs a cast of every ray."""
        key = None if layers is None else tuple(layers)
        if key not in self._views:
            places: dict[object, list[_Kind]] = defaultdict(list)
            for kind in self._kinds(layers):
                places[kind.place].append(kind)
            self._views[key] = [p for kinds in places.values() for p in self._join(kinds)]
        return self._views[key]

    def _kinds(self, layers: Collection[str] | None) -> list[_Kind]:
        return [kind for kind in self._parts if layers is None or kind.layer in layers]

    def _join(self, kinds: list[_Kind]) -> list[Part]:
        parts = [self._parts[kind] for kind in kinds]
        surfaces = [surface for part in parts for surface in part.surfaces]
        if len(parts) == 1 or sum(len(s.mesh.triangles) for s in surfaces) > _MAX_JOINED:
            return parts
        return [self._part(kinds[0].body, surfaces)]

    def _part(self, body: int, surfaces: list[Surface]) -> Part:
        key = tuple(surfaces)
        if key not in self._made:
            infinite = self._is_infinite(surfaces[0])
            self._made[key] = InfinitePlane(body, surfaces[0]) if infinite else Part(body, surfaces)
        return self._made[key]

    def _is_infinite(self, surface: Surface) -> bool:
        return self._sees == "collisions" and isinstance(surface.shape.geometry, Plane)
