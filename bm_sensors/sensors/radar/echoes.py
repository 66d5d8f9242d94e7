"""What a radar's beam falls on: a point for each target, and for each ray that meets scenery.

An entity with a `radar_cross_section` is one point, amid its visible surface, and keeps the share
of that figure that is in view. Any other surface scatters by Lambert's law: a ray of solid angle Ω
that meets it at range r gives the cross-section `radar_reflectivity` × r²Ω × cos(incidence). So
does a target with too little in view to sample, such as a truck that fills the field.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import cross, rotate, unrotate
from bm_sensors.core.random import RandomKey
from bm_sensors.pipeline.sensor import SensorContext
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.truth.state import State

_AIMS = 32  # rays a target


class Points(NamedTuple):
    """Point scatterers, with their Doppler in m/s and their cross-section in m²."""

    position: Floats  # in the radar's frame
    doppler: Floats
    cross_section: Floats


class _Targets(NamedTuple):
    entity: Ints
    cross_section: Floats
    solid: Bools
    body: Ints  # (targets, aims)
    aim: Floats  # (targets, aims, 3), in the frame of that body


class RadarEchoes:
    """Finds the scatterers in a radar's field of view.

    `half` and `rays` are the field's half angles and its numbers of rays, in azimuth and elevation.
    """

    def __init__(
        self,
        context: SensorContext,
        layers: Collection[str] | None,
        housing: Housing,
        half: Floats,
        rays: tuple[int, int],
    ) -> None:
        self._context, self._layers, self._half = context, layers, half
        self._housing = housing
        steps = (((np.arange(n) + 0.5) / n * 2 - 1) * h for n, h in zip(rays, half, strict=True))
        azimuth, elevation = (grid.ravel() for grid in np.meshgrid(*steps))
        self._directions = directions(azimuth, elevation)
        self._solid_angle = np.cos(elevation) * (2 * half / rays).prod()
        self._beams = Beams(self._directions[None])

    def find(self, truth: History, mount: Anchor, time: int, depth: float) -> tuple[Points, Points]:
        """Return the scatterers of scenery, and those of targets.

        Of a slanted ray's footprint, only a cell's `depth` counts.
        """
        targets, seen = self._of_targets(truth, mount, time)
        return self._of_scenery(truth, mount, time, depth, seen), targets

    def _of_scenery(
        self, truth: History, mount: Anchor, time: int, depth: float, targets: Ints
    ) -> Points:
        scene, times = self._context.scene, np.array([time])
        hits = scene.cast(
            truth,
            mount,
            times,
            self._beams,
            layers=self._layers,
            exclude=self._housing,
            surfaces=True,
        )
        assert hits.surface is not None
        entities, bodies, reflectivity = self._surfaces
        reflectivity = np.where(np.isin(entities, targets), 0, reflectivity)
        rays = np.flatnonzero(reflectivity[hits.surface[0]])
        surface, distance = hits.surface[0, rays], hits.distance[0, rays].astype(float)
        solid_angle, cosine = self._solid_angle[rays], np.clip(hits.incidence[0, rays], 1e-6, 1)
        footprint = distance * np.sqrt(solid_angle * (1 - cosine**2)) / cosine
        area = distance**2 * solid_angle * cosine * depth / np.maximum(footprint, depth)
        radar, sights = truth.state(mount, times), self._directions[rays]
        outward = sights @ radar.rotation[0].T
        doppler = _range_rates(truth.bodies(time), bodies[surface], radar, outward)
        return Points(sights * distance[:, None], doppler, area * reflectivity[surface])

    def _of_targets(self, truth: History, mount: Anchor, time: int) -> tuple[Points, Ints]:
        """Return the scatterers of the targets that are in view, and their entities."""
        targets, (entities, surface_bodies, _) = self._targets, self._surfaces
        if not len(targets.entity):
            return Points(np.empty((0, 3)), np.empty(0), np.empty(0)), targets.entity
        radar, bodies = truth.state(mount, np.array([time])), truth.bodies(time)
        offsets = bodies.position[targets.body] - radar.position[0]
        offsets += rotate(bodies.rotation[targets.body], targets.aim)
        reach = np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
        outward = np.where(reach[..., None] > 1e-9, offsets / reach[..., None], (1, 0, 0))
        hits = self._context.scene.cast_rays(
            truth, time, radar.position[0], outward, layers=self._layers, exclude=self._housing
        )
        assert hits.surface is not None
        solid, sights = targets.solid[:, None], unrotate(radar.rotation[0], outward)
        own = entities[hits.surface] == targets.entity[:, None]
        seen = np.where(solid, own, hits.distance > reach - 1e-3)
        seen &= (np.abs(np.stack(bearings(sights), -1)) <= self._half).all(-1)
        distance = np.where(seen, np.where(solid, hits.distance, reach), 0)
        body = np.where(solid, surface_bodies[hits.surface], targets.body)
        rates = _range_rates(bodies, body, radar, outward) * seen
        count, found = seen.sum(1), seen.any(1)
        shares = 1 / count[found]
        middle = (sights * distance[..., None]).sum(1)[found] * shares[:, None]
        visible = targets.cross_section * count / _AIMS
        return Points(middle, rates.sum(1)[found] * shares, visible[found]), targets.entity[found]

    @cached_property
    def _surfaces(self) -> tuple[Ints, Ints, Floats]:
        """Entity, body and reflectivity by surface, and last for a miss."""
        rows = [(-1, -1, 0.0)]
        for surface in self._context.scene.surfaces:
            own = surface.link.entity == self._context.entity.name
            reflectivity = 0 if own else surface.material.radar_reflectivity
            rows.insert(-1, (surface.entity_id, surface.link.anchor.body, reflectivity))
        entity, body, reflectivities = zip(*rows, strict=True)
        return np.array(entity), np.array(body), np.array(reflectivities, float)

    @cached_property
    def _targets(self) -> _Targets:
        scene, rows = self._context.scene, []
        shapes: dict[str, list[Surface]] = {}
        for surface in scene.surfaces:
            shapes.setdefault(surface.link.entity, []).append(surface)
        for name, entity in sorted(self._context.model.entities.items()):
            size = entity.settings.material.radar_cross_section
            layered = self._layers is None or entity.settings.layer in self._layers
            if size and layered and entity is not self._context.entity:
                root = entity.root.anchor
                point = (np.full(_AIMS, root.body), np.tile(root.offset.position, (_AIMS, 1)))
                aims = _spread_over(shapes[name]) if name in shapes else point
                rows.append((scene.id_of(name), size, name in shapes, *aims))
        return _Targets(*(np.array([row[i] for row in rows]) for i in range(5)))


def directions(azimuth: Floats, elevation: Floats) -> Floats:
    """Return the unit vectors with these azimuths and elevations, in radians."""
    level = np.cos(elevation)
    return np.stack((level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)), -1)


def bearings(points: Floats) -> tuple[Floats, Floats]:
    """Return the azimuth and the elevation of each point, in radians."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))


def _range_rates(bodies: State, body: Ints, radar: State, outward: Floats) -> Floats:
    """Return how fast bodies recede along lines from the radar.

    Along a line, all points of a rigid body move alike, so the range is not needed.
    """
    spin = rotate(bodies.rotation, bodies.angular_velocity)
    at_radar = bodies.velocity + cross(spin, radar.position - bodies.position) - radar.velocity
    rates: Floats = (at_radar[body] * outward).sum(-1)
    return rates


def _spread_over(surfaces: list[Surface]) -> tuple[Ints, Floats]:
    """Return the bodies and positions of points that are spread evenly over the surfaces."""
    corners = np.concatenate([s.mesh.vertices[s.mesh.triangles] for s in surfaces])
    bodies = np.concatenate([np.full(len(s.mesh.triangles), s.link.anchor.body) for s in surfaces])
    sides = corners[:, 1:] - corners[:, :1]
    areas = np.linalg.norm(cross(sides[:, 0], sides[:, 1]), axis=1).cumsum()
    chosen = areas.searchsorted((np.arange(_AIMS) + 0.5) / _AIMS * areas[-1])
    weights = RandomKey(("radar aims",)).generator().dirichlet((4, 4, 4), _AIMS)
    return bodies[chosen], (weights[:, None] @ corners[chosen])[:, 0]
