"""What the readers of drive plug-ins and base controllers share.

The robot's geometry gives the drive's `wheels`. The sizes that a plug-in states are only what its
controller assumes, and are kept only where they differ.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY
from bm_sensors.formats.sdf.joints import SECOND_AXIS
from bm_sensors.scenario.gazebo.drives.wheels import Layout, UnsupportedError, Wheels, two_sided
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present
from bm_sensors.sensors.odometry import is_stacked

_NOTABLE_ERROR = 0.02  # relative for a size, and in metres for a place
_AXES = {1 + 0j: "x", 1j: "y", -1 + 0j: "−x", -1j: "−y"}


@dataclass(frozen=True)
class Drive:
    """An imported drive. `rate` is its odometry's, and `sends_tf` joins `odom` to the robot."""

    motion: Keys
    rate: float
    sends_tf: bool = True

    def joints(self) -> list[str]:
        """Return the wheels and steering joints that it names."""
        names: list[str] = []
        for side in ("left", "right", "middle"):
            names += self.motion["wheels"].get(side, ())
            if side in self.motion.get("steering", ()):
                names.append(self.motion["steering"][side])
        return names


@dataclass(frozen=True)
class DriveSource:
    """A plug-in or a controller, with the robot that it drives.

    `scope` prefixes the joints that it names. `partners` are further plug-ins of its kind, which
    obey the same topic and drive other axles.
    """

    tags: Tags
    wheels: Wheels
    scope: str = ""
    partners: Sequence[Tags] = ()

    @property
    def robot(self) -> GazeboRobot:
        """The robot."""
        return self.wheels.robot

    def joints(self, *paths: str, default: str = "") -> list[str]:
        """Return the movable joints that are named at any of these paths."""
        holders = (self.tags, *self.partners)
        written = [name for tags in holders for path in paths for name in tags.texts(path)]
        given = [self._unchained(name) for name in written or [default] if name]
        names = list(dict.fromkeys(self.scope + name for name in given))
        if not names:
            raise self.tags.element.error(f"the drive must name a joint in '{paths[0]}'")
        for name in names:
            if name in self.robot.movable:
                continue
            if any(joint.name == name for joint in self.robot.description.joints):
                raise UnsupportedError(f"'{name}' is fixed")
            raise self.tags.element.error(unknown("movable joint", name, self.robot.movable))
        return names

    def _unchained(self, name: str) -> str:
        """A base controller that is chained to another names a joint as `CONTROLLER/JOINT`."""
        _, slash, joint = name.partition("/")
        movable = self.robot.movable
        if not (slash and self.tags.exact and self.scope + joint in movable):
            return name
        if self.scope + name in movable:
            return name
        self.tags.remark("it commands its joints directly, not through a chain of controllers")
        return joint

    def rolling(self, *paths: str, default: str = "") -> list[str]:
        """Return the named wheel joints. One with two axes rolls about its second."""
        names = self.joints(*paths, default=default)
        return [n + SECOND_AXIS if n + SECOND_AXIS in self.robot.movable else n for n in names]


@dataclass
class Assumptions:
    """What a controller is told of its base. A size of 0 is one that it measures itself."""

    radius: float = 0.0
    separation: float = 0.0
    wheelbase: float = 0.0
    base_frame: str = ""  # the link that it takes to be at the point that the drive turns about
    base_offset: tuple[float, float, float] = (0.0, 0.0, 0.0)  # x, y and yaw from that point
    knows_pose: bool = False  # whether its odometry is the simulator's true motion
    others: Keys = field(default_factory=dict)  # further keys of `controller`


def base_keys(source: DriveSource, layout: Layout, assumed: Assumptions) -> Keys:
    """Return the keys of a drive with this true layout, and what its controller assumes."""
    wheels = layout.wheels
    wheels["radius"] = wheels["radius"] or assumed.radius
    if not wheels["radius"]:
        raise UnsupportedError("its wheels have no shape, and it gives no radius")
    controller: Keys = {}
    sizes = (
        ("radius", assumed.radius, wheels["radius"]),
        ("separation", assumed.separation, wheels["separation"]),
        ("wheelbase", assumed.wheelbase, layout.wheelbase),
    )
    for key, stated, true in sizes:
        if stated < 0:
            raise source.tags.element.error(f"the wheels' {key} must be positive, not {stated:g}")
        if stated and not math.isclose(stated, true, rel_tol=1e-5):
            controller[key] = round(stated, 9)
        if key == "separation":
            stated /= wheels.get("scrub", 1)  # widening by the scrub is deliberate
        if stated and not math.isclose(stated, true, rel_tol=_NOTABLE_ERROR):
            source.tags.remark(
                f"it takes the wheels' {key} for {stated:.4g} m, but that is {true:.4g} m, "
                "so the robot does not move as commanded"
            )
    if assumed.radius and "radius_multipliers" in wheels:
        controller["radius_multipliers"] = [1.0, 1.0]
        if "radius_multipliers" not in assumed.others:
            _remark_on_sides(source, wheels)
    _remark_on_directions(source, layout)
    controller |= present(reversed=layout.reversed, root_pose=_root_pose(source, layout, assumed))
    odometry = child_frame_keys(source, assumed.base_frame)
    if assumed.knows_pose and controller | assumed.others:
        odometry["calibrated"] = True
    return layout.keys() | present(controller=controller | assumed.others, odometry=odometry)


def sliding_keys(source: DriveSource, base_frame: str) -> Keys:
    """Return the keys for a plug-in that slides the whole model, and knows nothing of wheels."""
    wheels = source.wheels
    along_x = [name for name in wheels.on_ground() if abs(wheels.rolls(name).real) > 0.999]
    left, right = wheels.sides([name for name in along_x if wheels.radius(name)], 1)
    if len(left) == len(right) == 2:
        keys = two_sided(wheels, left, right, omni=True).keys()
    else:
        source.tags.remark("the robot does not have four wheels, so odometry reads virtual ones")
        keys = {"type": "drive", "kind": "omni", "wheels": {"radius": 0.05, "separation": 0.3}}
    return keys | present(odometry=child_frame_keys(source, base_frame))


def connect(motion: Keys, robot: GazeboRobot, command: str, odometry: str, frame: str) -> None:
    """Add a drive's topics and its odometry's frame. An empty name takes the usual one."""
    motion.setdefault("cmd_vel", {})["topic"] = robot.namespaced(command or "cmd_vel")
    motion.setdefault("odometry", {})["topic"] = robot.namespaced(odometry or "odom")
    motion["odometry"]["frame"] = robot.namespaced(frame.strip("/") or "odom")


def limit_wheel_rates(motion: Keys, robot: GazeboRobot) -> None:
    """Limit the wheels to the velocity in their joints' <limit>, as new Gazebo does."""
    wheels = motion["wheels"]
    names = [name for side in ("left", "right", "middle") for name in wheels.get(side, ())]
    rates = list(filter(None, (robot.movable[name].max_velocity for name in names)))
    if rates and min(rates) < 1e6:
        wheels["max_rate"] = min(rates)


def child_frame_keys(source: DriveSource, frame: str) -> Keys:
    """Return the keys of `odometry` that make its messages name this frame, where they can."""
    robot = source.robot
    link = robot.link_named(frame) if frame else robot.root
    if link == robot.root:
        return {}
    if link:
        X_RL = robot.offset(robot.root, link)
        if X_RL is not None and is_stacked(X_RL):
            return {"child_frame": link}
    source.tags.remark(f"odometry follows the root link '{robot.root}', not '{frame}'")
    return {}


def _is_swapped(layout: Layout) -> bool:
    """Whether it rolls along x, but with the wheels that it calls left on its right."""
    named = [*layout.wheels.get("left", ()), *layout.wheels.get("right", ())]
    return layout.forward == -1 and not layout.steering and layout.reversed == named


def _remark_on_sides(source: DriveSource, wheels: Keys) -> None:
    left, right = (wheels["radius"] * factor for factor in wheels["radius_multipliers"])
    source.tags.remark(
        f"it has one radius for wheels of {left:.4g} m on the left and {right:.4g} m on the right, "
        "so the robot veers"
    )


def _remark_on_directions(source: DriveSource, layout: Layout) -> None:
    if _is_swapped(layout):
        source.tags.remark(
            "its left wheels are on the robot's right, so it turns the wrong way, as in Gazebo"
        )
        return
    if layout.reversed:
        source.tags.remark(
            f"it turns {', '.join(layout.reversed)} the wrong way, as Gazebo would with such an "
            "<axis>; `controller: {reversed: []}` in the motion corrects that"
        )
    if layout.forward != 1:
        axis = _AXES.get(layout.forward, f"{math.degrees(cmath.phase(layout.forward)):.0f}°")
        source.tags.remark(f"its wheels face along {axis} of '{source.robot.root}', not along x")


def _root_pose(source: DriveSource, layout: Layout, assumed: Assumptions) -> list[float] | None:
    """Where the controller's assumptions put the root link, or None if that is where it is."""
    if assumed.knows_pose:
        return None
    robot = source.robot
    base = robot.link_named(assumed.base_frame) or robot.root
    X_BR = robot.offset(base, robot.root) or IDENTITY
    x, y, yaw = assumed.base_offset
    turn = cmath.rect(1, yaw)
    place = complex(x, y) + turn * complex(*X_BR.position[:2])
    facing = turn * complex(*X_BR.rotation[:2, 0])
    error = abs(place + layout.axle / layout.forward)
    if error < 1e-6 and abs(facing - 1 / layout.forward) < 1e-6:
        return None
    is_askew = abs(facing - 1 / layout.forward) > _NOTABLE_ERROR and not _is_swapped(layout)
    mistakes = []
    if error > _NOTABLE_ERROR:
        mistakes.append(f"gives the motion of the axle's middle for that of '{base}'")
    if is_askew:
        mistakes.append("reports the direction in which it drives as x")
    if mistakes:
        source.tags.remark(
            f"as in Gazebo, odometry {' and '.join(mistakes)}; "
            "`odometry: {calibrated: true}` in the motion corrects that"
        )
    return [round(value, 9) + 0.0 for value in (place.real, place.imag, cmath.phase(facing))]
