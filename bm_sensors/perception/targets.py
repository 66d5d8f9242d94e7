"""Every entity as something to be detected, in arrays ordered by name."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.errors import under
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Shape, Sphere
from bm_sensors.scene.scene import Scene
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import State
from bm_sensors.world.model import Entity, PlacedLink, WorldModel


class AnchorStates:
    """Evaluates many anchors together, and once for all the sensors that ask about one time."""

    def __init__(self, anchors: Sequence[Anchor]) -> None:
        self._bodies = np.array([anchor.body for anchor in anchors], int)
        self._offsets = Pose(
            np.array([anchor.offset.position for anchor in anchors]).reshape(-1, 3),
            np.array([anchor.offset.rotation for anchor in anchors]).reshape(-1, 3, 3),
        )
        self._all_static = bool((self._bodies == STATIC).all())
        self._latest: tuple[State, State] | None = None  # of all bodies, and of the anchors

    def at(self, truth: History, time: int) -> State:
        """Return the anchors' states in the world, with a row for each."""
        if self._latest and (self._all_static or self._latest[0] is truth.bodies(time)):
            return self._latest[1]
        bodies = truth.bodies(time)
        anchors = State(*(field[self._bodies] for field in bodies)).at(self._offsets)
        self._latest = (bodies, anchors)
        return anchors


def shapes_of(link: PlacedLink) -> tuple[Shape, ...]:
    """Return the shapes by which a link is detected: its visuals, or else its collision shapes."""
    return link.link.visuals or link.link.collisions


class TargetTable:
    """Every entity as something to be detected, in arrays that are ordered by name.

    An entity's shape is the box around its geometry at the start, along its own axes.
    """

    def __init__(self, model: WorldModel, scene: Scene) -> None:
        self.entities = tuple(model.entities[name] for name in sorted(model.entities))
        self.members = tuple(entity.name for entity in self.entities)
        self.names = np.array(self.members, dtype=str)
        self.layers = np.array([entity.settings.layer for entity in self.entities], dtype=str)
        self.scene_ids = np.array([scene.id_of(name) for name in self.members], int)
        self.roots = tuple(entity.root.anchor for entity in self.entities)

        anchors = []
        for entity in self.entities:
            for index, target in enumerate(entity.settings.los_targets):
                with under("entities", entity.name, "los_targets", index, "link"):
                    link = model.link_of(entity, target.link)
                anchors.append(link.anchor.at(Pose.from_rpy(target.xyz)))
        self.target_points = tuple(anchors)  # every entity's `los_targets`
        counts = [len(entity.settings.los_targets) for entity in self.entities]
        self.target_owners: Ints = np.arange(len(counts)).repeat(counts)
        self.has_targets: Bools = np.array(counts) > 0

    def others(self, link: PlacedLink) -> Bools:
        """Return a mask of all entities except those that carry `link`."""
        return ~np.isin(self.names, [carrier.entity for carrier in link.ancestry()])

    @cached_property
    def boxes(self) -> tuple[Floats, Floats]:
        """The centres and the sizes of the entities' boxes, each in its root frame."""
        corners = np.array([_bounds(entity) for entity in self.entities]).reshape(-1, 2, 3)
        return corners.mean(1), corners[:, 1] - corners[:, 0]

    @cached_property
    def solid(self) -> Bools:
        """A mask of the entities that are more than a point."""
        solid: Bools = self.boxes[1].max(1, initial=0) > 0
        return solid

    def points_inside(self, which: Ints, draws: Floats) -> Floats:
        """Turn uniform draws (which, n, 3) into uniform points inside the entities `which`.

        The points are in the root frames. A sphere or a cylinder is filled itself, and anything
        else by its box.
        """
        unit = draws - 0.5
        kinds = self._kinds[which]
        for kind in (Sphere, Cylinder):
            u, turn, height = draws[kinds == kind].transpose(2, 0, 1)
            if kind is Sphere:
                radius = np.cbrt(u) / 2
                z = radius * (2 * height - 1)
                ring = np.sqrt(np.maximum(radius * radius - z * z, 0))
            else:
                ring = np.sqrt(u) / 2
                z = height - 0.5
            turn = turn * 2 * np.pi
            unit[kinds == kind] = np.stack((ring * np.cos(turn), ring * np.sin(turn), z), axis=-1)
        centres, sizes = self.boxes
        return centres[which, None] + unit * sizes[which, None]

    @cached_property
    def _kinds(self) -> Array:
        return np.array(
            [e.settings.shape and type(e.root.link.visuals[0].geometry) for e in self.entities],
            object,
        )


def _bounds(entity: Entity) -> Floats:
    poses = {entity.root: IDENTITY}
    corners = []
    for link in entity.links.values():
        if link.parent in poses:
            poses[link] = poses[link.parent] @ link.origin
        corners += [
            _extremes(shape.geometry, poses[link] @ shape.pose) for shape in shapes_of(link)
        ]
    points = np.concatenate(corners) if corners else np.zeros((1, 3))
    return np.array((points.min(0), points.max(0)))


def _extremes(geometry: Geometry, pose: Pose) -> Floats:
    """Points whose bounds are those of the posed geometry."""
    match geometry:
        case Box(size):
            half_size = np.abs(pose.rotation) @ size / 2
        case Sphere(radius):
            half_size = np.full(3, radius)
        case Cylinder(radius, length):
            axis = pose.rotation[:, 2]
            half_size = np.abs(axis) * length / 2 + radius * np.sqrt(np.maximum(1 - axis * axis, 0))
        case _:
            return pose.apply(geometry.vertices)
    return np.array((pose.position - half_size, pose.position + half_size))
