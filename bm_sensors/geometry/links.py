"""The links and joints of a robot or a world. Lengths are metres."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose, rotation_about
from bm_sensors.geometry.shapes import Shape

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Inertia:
    """The centre of mass, and the tensor (3, 3) about it in kg·m², both in the link's frame."""

    centre: Floats
    tensor: Floats

    @staticmethod
    def from_entries(X_LI: Pose, entry: Callable[[str], float]) -> Inertia:
        """Make the inertia that URDF and SDF give in a frame I of a link L.

        `entry` returns `ixx`, `ixy` and the rest by name, about the origin and axes of I.
        """
        tensor = [[entry("i" + min(a, b) + max(a, b)) for b in "xyz"] for a in "xyz"]
        return Inertia(np.zeros(3), np.array(tensor, dtype=float)).transformed(X_LI)

    def transformed(self, X_AB: Pose) -> Inertia:
        """Express in frame A an inertia that is given in frame B."""
        R_AB = X_AB.rotation
        return Inertia(X_AB.apply(self.centre), R_AB @ self.tensor @ R_AB.T)


@dataclass(frozen=True)
class Link:
    """A rigid body. Rays see its visuals, and contacts use its collision shapes."""

    name: str
    visuals: tuple[Shape, ...] = ()
    collisions: tuple[Shape, ...] = ()
    mass: float = 0.0
    inertia: Inertia | None = None
    weightless: bool = False  # whether its file switches gravity off for it


@dataclass(frozen=True)
class Mimic:
    """Makes a joint follow another: position = `multiplier` × that of `joint` + `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Joint:
    """The connection of a child link to its parent.

    `origin` is the child's pose in the parent while the joint is at 0. `axis` is a unit vector in
    the child's frame.
    """

    name: str
    kind: Literal["fixed", "revolute", "continuous", "prismatic"]
    parent: str
    child: str
    origin: Pose = IDENTITY
    axis: tuple[float, float, float] = (1.0, 0.0, 0.0)
    limits: tuple[float, float] | None = None
    mimic: Mimic | None = None
    max_effort: float | None = None  # N·m or N
    max_velocity: float | None = None
    damping: float = 0.0
    friction: float = 0.0
    start: float = 0.0  # its position unless a scenario gives one

    def pose_at(self, position: float) -> Pose:
        """Return the child link's pose in its parent, with the joint at `position`."""
        along = np.array(self.axis) * position
        if self.kind == "prismatic":
            return self.origin @ Pose(along)
        return self.origin @ Pose(rotation=rotation_about(along))


@dataclass(frozen=True)
class KinematicTree:
    """A tree of links. The first link is the root, and a joint comes after its parent's joint."""

    links: tuple[Link, ...]
    joints: tuple[Joint, ...] = ()

    def rest_poses(self) -> dict[str, Pose]:
        """Compute each link's pose in the root, while every joint is at 0."""
        return dict(self._rest_poses)

    def start_poses(self) -> dict[str, Pose]:
        """Compute each link's pose in the root, while every joint is at its `start`."""
        if not any(joint.start for joint in self.joints):
            return self.rest_poses()
        poses = {self.links[0].name: IDENTITY}
        for joint in self.joints:
            poses[joint.child] = poses[joint.parent] @ joint.pose_at(joint.start)
        return poses

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return `build()`, which is called once for all the entities that have this tree."""
        if key not in self._derived:
            self._derived[key] = build()
        result: T = self._derived[key]
        return result

    @cached_property
    def _derived(self) -> dict[Hashable, Any]:
        return {}

    @cached_property
    def _rest_poses(self) -> dict[str, Pose]:
        poses = {self.links[0].name: IDENTITY}
        for joint in self.joints:
            poses[joint.child] = poses[joint.parent] @ joint.origin
        return poses
