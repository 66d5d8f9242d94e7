"""What the robot, world and mesh readers return. Lengths are metres."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.world_properties import WorldProperties

if TYPE_CHECKING:
    from bm_sensors.formats.robot import EmbeddedRobot

Color = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Finite float64 vertices (n, 3) and at least one triangle (m, 3) of valid indices."""

    vertices: Floats
    triangles: Ints


class Plane(Mesh):
    """A rectangle of the stated size. As a collision shape it is the half-space behind it."""


@dataclass(frozen=True)
class Box:
    size: tuple[float, float, float]


@dataclass(frozen=True)
class Sphere:
    radius: float


@dataclass(frozen=True)
class Cylinder:
    """Centred, along z."""

    radius: float
    length: float


Geometry = Mesh | Box | Sphere | Cylinder


@dataclass(frozen=True)
class Shape:
    """Geometry posed in its link's frame. `name` is empty where the file gives none."""

    name: str
    geometry: Geometry
    pose: Pose = IDENTITY
    color: Color | None = None
    texture: Path | None = None  # which need not exist, since only cameras open it
    friction: float | None = None  # Coulomb's coefficient, where the file gives one
    transparency: float = 0.0  # from opaque, 0, to invisible, 1
    laser_retro: float | None = None  # the intensity that Gazebo's LiDARs report of it
    visibility_flags: int = 0xFFFFFFFF  # a sensor sees it if its mask shares a bit with these
    cast_shadows: bool = True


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
class Light:
    """Posed in `link`, or the root. At d metres it gives `color` / (c + l·d + q·d²)."""

    name: str
    kind: Literal["directional", "point", "spot", "ambient"]
    color: Color  # times its intensity
    link: str = ""
    pose: Pose = IDENTITY
    direction: tuple[float, float, float] = (0.0, 0.0, -1.0)
    attenuation: tuple[float, float, float] = (1.0, 0.0, 0.0)  # c, l and q
    range: float | None = None  # m, beyond which a lamp gives no light
    cone: tuple[float, float] | None = None  # a spot light's inner and outer full angles, rad
    cone_falloff: float = 0.0  # the exponent of its fading from one to the other
    cast_shadows: bool = True


@dataclass(frozen=True)
class Description:
    """A tree of links. The first link is the root, and a joint comes after its parent's joint."""

    links: tuple[Link, ...]
    joints: tuple[Joint, ...] = ()
    files: tuple[Path, ...] = ()  # every file that was read, for the manifest
    warnings: tuple[str, ...] = ()  # what the files hold that was not carried over
    world: WorldProperties | None = None  # of an SDF <world>
    is_world: bool = False  # whether its top-level models are things of their own
    lights: tuple[Light, ...] = ()
    robots: tuple[EmbeddedRobot, ...] = ()  # a world's models that have sensors or a drive
    unread: tuple[str, ...] = ()  # for each file, the elements that no reader consumed

    def rest_poses(self) -> dict[str, Pose]:
        """Each link in the root, while every joint is at 0."""
        poses = {self.links[0].name: IDENTITY}
        for joint in self.joints:
            poses[joint.child] = poses[joint.parent] @ joint.origin
        return poses
