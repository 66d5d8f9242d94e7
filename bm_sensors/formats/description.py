"""What the robot and world readers return. Lengths are metres."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.world_properties import WorldProperties
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Color

if TYPE_CHECKING:
    from bm_sensors.formats.robot import EmbeddedRobot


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
