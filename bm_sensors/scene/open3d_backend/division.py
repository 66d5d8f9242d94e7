"""Divides surfaces into the parts that rays are cast against."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from bm_sensors.scene.caster import Blockers
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.open3d_backend.animated import AnimatedPart, FrameStore
from bm_sensors.scene.open3d_backend.part import InfinitePlane, Part
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.records import STATIC

_CLUSTER = 4096.0  # metres, across which float32 still resolves half a millimetre


class PartPool:
    """Makes the part for each group of surfaces once, for all the divisions of one world.

    Scenery is joined into one part up to `max_joined` triangles, of which that holds a second copy.
    """

    def __init__(self, max_joined: int = 500_000) -> None:
        self.max_joined = max_joined
        self._parts: dict[tuple[Surface, ...], Part] = {}
        self._frames = FrameStore()

    def retaining(self, surfaces: Collection[Surface]) -> PartPool:
        """Return another pool, with the parts that are made of these surfaces alone."""
        pool = PartPool(self.max_joined)
        pool._frames = self._frames
        for key, part in self._parts.copy().items():
            if all(surface in surfaces for surface in key):
                pool._parts[key] = part
        return pool

    def part(self, surfaces: list[Surface]) -> Part:
        """Return the part that is made of these surfaces, which are on one body."""
        key = tuple(surfaces)
        if key not in self._parts and surfaces[0].animation:
            self._parts[key] = AnimatedPart(surfaces[0], self._frames)
        elif key not in self._parts:
            kind = InfinitePlane if surfaces[0].infinite else Part
            self._parts[key] = kind(surfaces)
        return self._parts[key]


class _Group(NamedTuple):
    """What the surfaces of one part have in common."""

    body: int
    place: object  # a moving link, a skin, an infinite plane, some scenery or a spawned entity
    layer: str
    terrain: bool
    is_target: bool  # apart from scenery, which can then be tested without exclusions


class Division:
    """The parts of some surfaces."""

    def __init__(self, surfaces: Iterable[Surface], pool: PartPool) -> None:
        self._pool = pool
        members: dict[_Group, list[Surface]] = defaultdict(list)
        first_centre = None
        for surface in surfaces:
            place: object = surface.link.path
            if surface.infinite or surface.animation:
                place = surface
            elif surface.body == STATIC and not surface.is_original:
                place = surface.entity_id  # so that the scenery's part need not be built again
            elif surface.body == STATIC:
                centre = np.mean(surface.bounds, axis=0)
                if first_centre is None:
                    first_centre = centre
                place = tuple(np.round((centre - first_centre) / _CLUSTER))
            group = _Group(surface.body, place, surface.layer, surface.terrain, surface.is_target)
            members[group].append(surface)
        # The order must not rest on bodies' numbers, which follow from the deletions so far.
        first_met = dict.fromkeys((STATIC, *(group.body for group in members)))
        rank = {body: index for index, body in enumerate(first_met)}
        groups = sorted(members, key=lambda group: rank[group.body])
        self._parts = {group: pool.part(members[group]) for group in groups}
        self._for_rays: dict[tuple[tuple[str, ...] | None, Housing | None], list[Part]] = {}

    def for_lines(self, blockers: Blockers) -> list[Part]:
        """Return the parts that can block a line. Targets, terrain and objects are kept apart."""
        return [
            self._parts[group]
            for group in self._groups_on(blockers.layers)
            if (blockers.terrain if group.terrain else blockers.objects)
        ]

    def for_rays(
        self, layers: Collection[str] | None, housing: Housing | None = None
    ) -> list[Part]:
        """Return the parts that rays can meet, less those that lie wholly within `housing`.

        They are as few as may be, since each part of the scenery costs a cast of every ray.
        """
        key = (None if layers is None else tuple(layers), housing or None)
        if key not in self._for_rays:
            if housing:
                parts = [part for part in self.for_rays(layers) if not part.lies_within(housing)]
            else:
                places: dict[object, list[Part]] = defaultdict(list)
                for group in self._groups_on(layers):
                    places[group.place].append(self._parts[group])
                parts = [part for together in places.values() for part in self._join(together)]
            self._for_rays[key] = parts
        return self._for_rays[key]

    def _groups_on(self, layers: Collection[str] | None) -> list[_Group]:
        return [group for group in self._parts if layers is None or group.layer in layers]

    def _join(self, parts: list[Part]) -> list[Part]:
        surfaces = [surface for part in parts for surface in part.surfaces]
        triangles = sum(len(surface.mesh.triangles) for surface in surfaces)
        if len(parts) == 1 or triangles > self._pool.max_joined:
            return parts
        return [self._pool.part(surfaces)]
