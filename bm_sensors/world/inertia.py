"""The mass of links, and of several links taken together."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Sphere
from bm_sensors.world.model import Entity, PlacedLink, WorldModel

_MIN_THICKNESS = 1e-4  # metres


class Mass(NamedTuple):
    """A mass in kg, its centre, and its inertia tensor about that centre."""

    mass: float
    centre: Floats
    tensor: Floats

    def seen_from(self, pose: Pose) -> Mass:
        """Return it in another frame, in which its own frame has this pose."""
        R = pose.rotation
        return Mass(self.mass, pose.apply(self.centre), R @ self.tensor @ R.T)

    def scaled_to(self, mass: float) -> Mass:
        """Return the same distribution with another total mass."""
        return Mass(mass, self.centre, self.tensor * (mass / self.mass if self.mass else 0))

    def about(self, point: Floats) -> Floats:
        """Return the tensor about another point, by the parallel-axis theorem."""
        arm = self.centre - point
        tensor: Floats = self.tensor + self.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return tensor


def total(parts: Iterable[Mass]) -> Mass:
    """Return the sum of masses that are given in one frame."""
    parts = list(parts)
    mass = sum(part.mass for part in parts)
    centre = sum((part.mass * part.centre for part in parts), np.zeros(3)) / (mass or 1)
    return Mass(mass, centre, sum((part.about(centre) for part in parts), np.zeros((3, 3))))


def body_masses(model: WorldModel, links: Iterable[PlacedLink]) -> dict[int, Mass]:
    """Return, by body and in its frame, the mass of those `links` that it carries."""
    parts: dict[int, list[Mass]] = {}
    for link in links:
        mass = link_mass(model, link)
        if mass:
            own = _distribution(link.link).scaled_to(mass)
            parts.setdefault(link.anchor.body, []).append(own.seen_from(link.anchor.offset))
    return {body: total(each) for body, each in parts.items()}


def link_mass(model: WorldModel, link: PlacedLink) -> float:
    """Return a link's mass. An entity's `mass` scales those that its file gives.

    If there are none, it is the root's, or with dynamics it is spread evenly over all shapes.
    """
    entity = model.entities[link.entity]
    stated = sum(each.link.mass for each in entity.links.values())
    if stated:
        return link.link.mass * (entity.settings.mass or stated) / stated
    is_free_body = entity.dynamics and entity.dynamics.start
    whole = entity.settings.mass or (1.0 if is_free_body else 0.0)
    if whole and entity.dynamics and entity.joints:
        volume = sum(map(_volume, entity.links.values()))
        if volume:
            return whole * _volume(link) / volume
    return whole if link is entity.root else 0.0


def _volume(link: PlacedLink) -> float:
    return link.derived(_volume, lambda: _distribution(link.link).mass)


def payload(model: WorldModel, carrier: Entity) -> list[PlacedLink]:
    """Return the links of the entities whose weight rests on `carrier`."""

    def rides(link: PlacedLink) -> bool:
        for above in link.ancestry():
            entity = model.entities[above.entity]
            if entity is carrier:
                return True
            if entity.self_supporting:
                break
        return False

    attached = (model.entities[name] for name in model.attached_to(carrier.name)[1:])
    return [link for entity in attached for link in entity.links.values() if rides(link)]


def drive_mass(model: WorldModel, entity: Entity, load: Iterable[PlacedLink]) -> Mass:
    """Return a drive and a load on it as one rigid body, in its root link's frame."""
    drive = entity.drive
    assert drive is not None

    def in_root(link: PlacedLink) -> Mass:
        mass = _distribution(link.link)
        for above in takewhile(lambda above: above is not entity.root, link.ancestry()):
            mass = mass.seen_from(above.origin)
        return mass

    def unloaded() -> Mass:
        links = entity.links.values()
        if any(link.link.mass for link in links):
            return total(in_root(link).scaled_to(link.link.mass) for link in links)
        return total(map(in_root, links))

    own = entity.root.shared(drive_mass, unloaded)
    if not (own.mass and own.tensor.any()):
        # Without shapes it is a ball between its wheels.
        ball, axle = _solid(Sphere(drive.settings.wheels.separation / 2)), drive.axle_in_root
        middle = np.array((axle.real, axle.imag, drive.ground_level + drive.settings.wheels.radius))
        own = ball._replace(centre=own.centre if own.mass else middle)
    carried = (in_root(link).scaled_to(link_mass(model, link)) for link in load)
    return total((own.scaled_to(drive.mass), *carried))


def _distribution(link: Link) -> Mass:
    """Return a link's mass distribution, from its file or else at uniform density."""
    if link.inertia and link.mass and link.inertia.tensor.any():
        return Mass(link.mass, link.inertia.centre, link.inertia.tensor)
    shapes = link.collisions or link.visuals
    solid = total(_solid(shape.geometry).seen_from(shape.pose) for shape in shapes)
    return solid._replace(centre=link.inertia.centre) if link.inertia else solid


def _solid(geometry: Geometry) -> Mass:
    """Return the mass of a geometry at a density of 1."""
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
    if spreads[-1] < _MIN_THICKNESS:
        half = axes[-1] * _MIN_THICKNESS / 2
        points = np.vstack((points - half, points + half))
    hull = ConvexHull(points, qhull_options="QJ")
    a, b, c = points[hull.simplices].swapaxes(0, 1)
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    return points, np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
