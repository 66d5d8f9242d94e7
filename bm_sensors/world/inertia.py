"""The mass of links, and of several links taken together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Sphere
from bm_sensors.world.model import Entity, PlacedLink, WorldModel

_THINNEST = 1e-4  # metres


class Mass(NamedTuple):
    """`tensor` is about `centre`."""

    mass: float
    centre: Floats
    tensor: Floats

    def seen_from(self, pose: Pose) -> Mass:
        R = pose.rotation
        return Mass(self.mass, pose.apply(self.centre), R @ self.tensor @ R.T)

    def scaled_to(self, mass: float) -> Mass:
        return Mass(mass, self.centre, self.tensor * (mass / self.mass if self.mass else 0))

    def about(self, point: Floats) -> Floats:
        """The tensor about another point, by the parallel-axis theorem."""
        arm = self.centre - point
        tensor: Floats = self.tensor + self.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return tensor


def total(parts: Iterable[Mass]) -> Mass:
    parts = list(parts)
    mass = sum(part.mass for part in parts)
    centre = sum((part.mass * part.centre for part in parts), np.zeros(3)) / (mass or 1)
    return Mass(mass, centre, sum((part.about(centre) for part in parts), np.zeros((3, 3))))


def body_masses(model: WorldModel, links: Iterable[PlacedLink]) -> dict[int, Mass]:
    """By body, in its frame, the mass of those `links` that it carries."""
    parts: dict[int, list[Mass]] = {}
    for link in links:
        if mass := link_mass(model, link):
            own = _distribution(link.link).scaled_to(mass)
            parts.setdefault(link.anchor.body, []).append(own.seen_from(link.anchor.offset))
    return {body: total(each) for body, each in parts.items()}


def link_mass(model: WorldModel, link: PlacedLink) -> float:
    """An entity's `mass` scales its links' masses. Where they have none, it is the root's."""
    entity = model.entities[link.entity]
    stated = sum(each.link.mass for each in entity.links.values())
    if stated:
        return link.link.mass * (entity.settings.mass or stated) / stated
    default = 1.0 if entity.dynamics and entity.dynamics.start else 0.0
    return (entity.settings.mass or default) if link is entity.root else 0.0


def payload(model: WorldModel, carrier: Entity) -> list[PlacedLink]:
    """The links of the entities that ride on this one.

    A drive or a free body takes only its starting place from its parent, so it is no payload.
    """

    def rides(link: PlacedLink) -> bool:
        for above in link.ancestry():
            entity = model.entities[above.entity]
            if entity is carrier:
                return True
            if entity.root.moves and (entity.drive or entity.dynamics):
                break
        return False

    return [link for link in model.links() if link.entity != carrier.name and rides(link)]


def _distribution(link: Link) -> Mass:
    """As its file says, or else of uniform density. Only its proportions matter."""
    if link.inertia and link.mass and link.inertia.tensor.any():
        return Mass(link.mass, link.inertia.centre, link.inertia.tensor)
    shapes = link.collisions or link.visuals
    solid = total(_solid(shape.geometry).seen_from(shape.pose) for shape in shapes)
    return solid._replace(centre=link.inertia.centre) if link.inertia else solid


def _solid(geometry: Geometry) -> Mass:
    """At a density of 1."""
    match geometry:
        case Box((x, y, z)):
            volume, spreads = x * y * z, (x * x / 12, y * y / 12, z * z / 12)
        case Sphere(r):
            volume, spreads = 4 / 3 * np.pi * r**3, (r * r / 5,) * 3
        case Cylinder(r, length):
            volume, spreads = np.pi * r * r * length, (r * r / 4, r * r / 4, length**2 / 12)
        case _:
            import trimesh

            mesh = trimesh.Trimesh(geometry.vertices, geometry.triangles)
            if not mesh.is_volume:
                mesh = trimesh.Trimesh(*_hull(geometry.vertices), process=False)
            return Mass(float(mesh.volume), mesh.center_mass, mesh.moment_inertia)
    return Mass(volume, np.zeros(3), volume * np.diag(sum(spreads) - np.array(spreads)))


def _hull(points: Floats) -> tuple[Floats, Ints]:
    """The vertices and outward triangles of a convex hull. Flat points are given a thickness."""
    from scipy.spatial import ConvexHull

    _, spreads, axes = np.linalg.svd(points - points.mean(0), full_matrices=False)
    if spreads[-1] < _THINNEST:
        half = axes[-1] * _THINNEST / 2
        points = np.vstack((points - half, points + half))
    hull = ConvexHull(points, qhull_options="QJ")
    a, b, c = points[hull.simplices].swapaxes(0, 1)
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    return points, np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
