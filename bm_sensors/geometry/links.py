"""The links and joints of a robot or a world. Lengths are metres."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.shapes import Shape


@dataclass(frozen=True, eq=False)
class Inertia:
    """The centre of mass, and the tensor (3, 3) about it in kg·m², both in the link's frame."""

    centre: Floats
    tensor: Floats


@dataclass(frozen=True)
class Link:
    """Rays see the visuals; contacts use the collisions."""

    name: str
    visuals: tuple[Shape, ...] = ()
    collisions: tuple[Shape, ...] = ()
    mass: float = 0.0
    inertia: Inertia | None = None
    weightless: bool = False  # whether its file switches gravity off for it


@dataclass(frozen=True)
class Mimic:
    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Joint:
    """`origin` is the child's pose in the parent at position 0; `axis` is a unit vector in it."""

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


@dataclass(frozen=True)
class KinematicTree:
    """A tree of links. The first link is the root, and a joint comes after its parent's joint."""

    links: tuple[Link, ...]
    joints: tuple[Joint, ...] = ()

    def rest_poses(self) -> dict[str, Pose]:
        """Each link in the root, while every joint is at 0."""
        poses = {self.links[0].name: IDENTITY}
        for joint in self.joints:
            poses[joint.child] = poses[joint.parent] @ joint.origin
        return poses
