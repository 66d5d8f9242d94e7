"""What the robot and world readers return. Lengths are metres."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.geometry.links import Joint, KinematicTree
from bm_sensors.geometry.shapes import Color, Mesh

MAX_LINKS = 2000
MAX_MIMICS = 50  # in a chain, each following the next
# The tags by which a `<sensor>` names the frame of its messages, newest first.
FRAME_TAGS = ("frame_id", "gz_frame_id", "ignition_frame_id", "frame_name")


@dataclass(frozen=True)
class Light:
    """A light source, posed in `link` or else in the root.

    At a distance of d metres it gives `color` / (c + l·d + q·d²).
    """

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
class SphericalCoordinates:
    """Where the world's origin lies, and how its axes are turned.

    `heading_deg` is as written: the angle from east to the world's +x, anticlockwise. Worlds for
    Gazebo Classic write 180 to get east, north and up.
    """

    latitude_deg: float = 0.0
    longitude_deg: float = 0.0
    elevation: float = 0.0
    heading_deg: float = 0.0
    surface_model: str = "EARTH_WGS84"


@dataclass(frozen=True)
class Atmosphere:
    """The air at sea level, and how it cools with height."""

    temperature: float | None = None  # K
    pressure: float | None = None  # Pa
    temperature_gradient: float | None = None  # K/m


@dataclass(frozen=True)
class Fog:
    """Fog as a renderer draws it: linear from `start` to `end`, or else by `density` per metre."""

    kind: Literal["constant", "linear", "quadratic"]
    color: Vector = (1.0, 1.0, 1.0)
    start: float = 1.0
    end: float = 100.0
    density: float = 1.0


@dataclass(frozen=True)
class WorldProperties:
    """The settings of an SDF `<world>`, each None where the file is silent.

    Vectors are in the world's frame.
    """

    name: str = ""
    classic: bool = False  # whether it is written for Gazebo Classic
    gravity: Vector | None = None  # m/s²
    magnetic_field: Vector | None = None  # T
    spherical_coordinates: SphericalCoordinates | None = None
    atmosphere: Atmosphere | None = None
    wind: Vector | None = None  # m/s
    fog: Fog | None = None
    background: Vector | None = None  # the colour where a camera sees nothing
    shadows: bool | None = None


@dataclass(frozen=True)
class Description(KinematicTree):
    """What a URDF, SDF, MJCF or map file describes: a tree of links, and what else it holds."""

    files: tuple[Path, ...] = ()  # every file that was read, for the manifest
    warnings: tuple[str, ...] = ()  # what the files hold that was not carried over
    world: WorldProperties | None = None  # of an SDF <world>
    is_world: bool = False  # whether its top-level models are things of their own
    lights: tuple[Light, ...] = ()
    robots: tuple[EmbeddedRobot, ...] = ()  # a world's models that have sensors or a drive
    loose: tuple[tuple[str, ...], ...] = ()  # the links of each world's model that can be pushed
    is_loose_prop: bool = False  # whether it is one such model alone, without joints or sensors
    unread: tuple[str, ...] = ()  # for each file, the elements that no reader consumed


@dataclass(frozen=True, eq=False, kw_only=True)
class ScannedWorld(Description):
    """The surfaces of a point-cloud map, whose point `origin` is the root's."""

    origin: Vector
    floor: Floats  # (rows, columns, 3), a grid of points on it
    clearance: Floats  # from each of those to the nearest obstacle; 0 where no floor was seen


@dataclass(frozen=True)
class GazeboElement:
    """A `<sensor>`, `<plugin>` or `<ros2_control>`, unread until somebody imports it.

    `link` carries it, and is the child of `joint` if it was written on one. `origin` is the frame
    that a sensor's own `<pose>` is given in, posed in that link.
    """

    element: Element
    link: str = ""
    origin: Pose = IDENTITY
    joint: str = ""
    prefix: str = ""  # of the link and joint names that it mentions, in a nested model


@dataclass(frozen=True)
class MeshFile:
    """The file that a mesh came from: its address as written, its path and its scale."""

    uri: str
    path: Path
    scale: Vector


@dataclass(frozen=True)
class MjcfSensor:
    """One of MuJoCo's sensors, on a `site` at `pose` in `link`. A `joint` one names its joint."""

    name: str
    kind: str  # MuJoCo's word, such as `gyro`
    link: str
    site: str
    pose: Pose
    noise: float  # a standard deviation
    cutoff: float  # the largest value, or 0 for none


@dataclass(frozen=True)
class MjcfCamera:
    """A pinhole camera that looks along the x axis of its own link. Its figures are in pixels."""

    link: str
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    has_color: bool
    has_depth: bool


@dataclass(frozen=True)
class MjcfEquipment:
    """What an MJCF robot senses and moves with, unread until somebody imports it."""

    file: Path
    is_free: bool  # whether its root has a free joint
    sensors: tuple[MjcfSensor, ...]
    cameras: tuple[MjcfCamera, ...]
    actuated: tuple[str, ...]  # joints
    passive: tuple[str, ...]  # the joints that nothing holds


@dataclass(frozen=True)
class Robot(Description):
    """Any URDF, an SDF model with joints or sensors, or an MJCF body. Its links are tf frames."""

    gazebo_elements: tuple[GazeboElement, ...] = ()
    hardware: tuple[GazeboElement, ...] = ()  # its <ros2_control> elements
    mesh_files: Mapping[Mesh, MeshFile] = field(default_factory=dict)
    urdf: Element | None = None  # the expanded file, if it is a URDF
    mjcf: MjcfEquipment | None = None


@dataclass(frozen=True)
class EmbeddedRobot:
    """A model of a world that has sensors or a drive, and its pose in that world."""

    name: str
    robot: Robot
    pose: Pose
    is_loose: bool  # whether Gazebo would let it fall or be pushed


def check_mimics(joints: Mapping[str, Joint], elements: Mapping[str, Element]) -> None:
    """Refuse a `<mimic>` of an unknown joint, and a cycle or an overlong chain of them."""
    for joint in joints.values():
        chain = [joint.name]
        mimic = joint.mimic
        while mimic:
            element = next(e for e in elements[chain[-1]].walk() if e.tag == "mimic")
            if mimic.joint not in joints:
                raise element.error(unknown("joint", mimic.joint, joints))
            if mimic.joint in chain:
                cycle = " -> ".join([*chain, mimic.joint])
                raise element.error(f"joints mimic each other in a cycle: {cycle}")
            if len(chain) > MAX_MIMICS:
                raise element.error(f"more than {MAX_MIMICS} joints mimic one another in a chain")
            chain.append(mimic.joint)
            mimic = joints[mimic.joint].mimic
