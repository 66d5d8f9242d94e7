"""A robot's description, with what its file holds beyond links and joints."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Description
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.geometry.links import Joint
from bm_sensors.geometry.shapes import Mesh

MAX_LINKS = 2000
MAX_MIMICS = 50  # in a chain, each following the next
# The tags by which a `<sensor>` names the frame of its messages, newest first.
FRAME_TAGS = ("frame_id", "gz_frame_id", "ignition_frame_id", "frame_name")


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
    uri: str
    path: Path
    scale: Vector


@dataclass(frozen=True)
class Robot(Description):
    """Any URDF, or an SDF model with joints or sensors. Its links name its tf frames."""

    fittings: tuple[GazeboElement, ...] = ()
    hardware: tuple[GazeboElement, ...] = ()  # its <ros2_control> elements
    mesh_files: Mapping[Mesh, MeshFile] = field(default_factory=dict)
    urdf: Element | None = None  # the expanded file, unless it is SDF


@dataclass(frozen=True)
class EmbeddedRobot:
    """A model of a world that has sensors or a drive, and its pose in that world."""

    name: str
    robot: Robot
    pose: Pose
    is_loose: bool  # whether Gazebo would let it fall or be pushed


def check_mimics(joints: Mapping[str, Joint], elements: Mapping[str, Element]) -> None:
    for joint in joints.values():
        chain = [joint.name]
        while mimic := joints[chain[-1]].mimic:
            element = next(e for e in elements[chain[-1]].walk() if e.tag == "mimic")
            if mimic.joint not in joints:
                raise element.error(unknown("joint", mimic.joint, joints))
            if mimic.joint in chain:
                cycle = " -> ".join([*chain, mimic.joint])
                raise element.error(f"joints mimic each other in a cycle: {cycle}")
            if len(chain) > MAX_MIMICS:
                raise element.error(f"more than {MAX_MIMICS} joints mimic one another in a chain")
            chain.append(mimic.joint)
