"""Matches imported joint controllers with the motion that can obey them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bm_sensors.core.frames import WORLD
from bm_sensors.core.settings import listed
from bm_sensors.scenario.gazebo.drives.base import Drive
from bm_sensors.scenario.gazebo.drives.guess import guess_layout
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, Wheels
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys

_GEOMETRY = ("type", "kind", "forward_deg", "wheels", "steering")
_WHEEL_ACCELERATION = 5.0  # m/s²: the user's controller sets any gentler limit
_JOINT_ACCELERATION = 50.0  # rad/s² or m/s², likewise
_ODOMETRY_RATE = 50.0  # Hz


def interfaces(controller: Keys) -> dict[str, list[str]]:
    """Return the modes in which a controller, given as its keys, may command each joint."""
    if controller["type"] == "hardware":
        return dict(controller["joints"])
    return {joint: [controller["interface"]] for joint in controller["joints"]}


def wheel_drive(controllers: Iterable[Keys], wheels: Wheels, known: Drive | None) -> Drive | None:
    """Return the drive of a base whose wheels these controllers turn, if they turn any.

    Its geometry is that of a `known` drive, or else what the robot's wheels suggest.
    """
    if known:
        geometry = {key: value for key, value in known.motion.items() if key in _GEOMETRY}
    else:
        try:
            layout = guess_layout(wheels)
        except UnsupportedError:
            return None
        if layout is None or wheels.robot.root == WORLD:
            return None
        geometry = layout.keys()
    drive = Drive(geometry | {"max_acceleration": _WHEEL_ACCELERATION}, _ODOMETRY_RATE)
    taken = _drive_modes(drive.motion)
    commanded = [(j, modes) for keys in controllers for j, modes in interfaces(keys).items()]
    turned = [joint for joint, modes in commanded if "velocity" in modes]
    if not any(taken.get(joint) == "velocity" for joint in turned):
        return None
    # A legged robot may have wheels for feet.
    legs = [joint for joint, modes in commanded if joint not in taken and modes == ["effort"]]
    return None if legs and not known else drive


def needs_dynamics(controllers: Iterable[Keys]) -> bool:
    """Return whether any of these controllers can command a joint only by its effort."""
    return any(modes == ["effort"] for keys in controllers for modes in interfaces(keys).values())


def dynamics_keys(robot: GazeboRobot) -> Keys:
    """Return the dynamics of a robot: free if its base has several limbs, and else bolted down."""
    limbs = [
        joint
        for joint in robot.movable.values()
        if robot.offset(robot.root, joint.parent) is not None
    ]
    is_free = len(limbs) > 1 and robot.root != WORLD
    base = "free" if is_free else "fixed"
    return {"type": "dynamics", "base": base, "max_joint_acceleration": _JOINT_ACCELERATION}


def add_passive_joints(motion: object, joints: Sequence[str]) -> None:
    """Let these joints hang freely under dynamics, unless the scenario says what holds."""
    if not (isinstance(motion, dict) and motion.get("type") == "dynamics" and joints):
        return
    if motion.keys().isdisjoint(("hold", "passive", "commands")):
        motion["passive"] = list(joints)


def fitted(controller: Keys, motion: object) -> tuple[Keys, str]:
    """Return a controller as an entity with this `motion` can obey it, and a remark on any change.

    Raises `UnsupportedError` if it cannot.
    """
    if not isinstance(motion, dict):
        motion = {}
    kind = motion.get("type")
    is_scripted = motion.get("commands") is not None
    if kind == "external" or (kind == "dynamics" and is_scripted):
        raise UnsupportedError("the scenario's motion moves its joints")
    if kind in ("dynamics", "multirotor"):
        return controller, ""
    taken = _drive_modes(motion) if kind == "drive" else {}
    commanded = {joint: modes for joint, modes in interfaces(controller).items() if modes}
    for joint, modes in commanded.items():
        if joint in taken and is_scripted:
            raise UnsupportedError("the drive follows its scripted commands")
        if joint in taken and taken[joint] not in modes:
            raise UnsupportedError(f"the drive's '{joint}' takes only {taken[joint]} commands")
    if not needs_dynamics([controller]):
        return controller, ""
    if controller["type"] != "trajectory":
        raise UnsupportedError("efforts need `motion: {type: dynamics}`")
    plain = {key: value for key, value in controller.items() if key not in ("gains", "limits")}
    return plain | {"interface": "position"}, "without dynamics, it commands positions"


def _drive_modes(motion: Keys) -> dict[str, str]:
    """The mode in which each joint that a drive's keys name takes commands."""
    modes: dict[str, str] = {}
    for key, mode in (("wheels", "velocity"), ("steering", "position")):
        block = motion.get(key)
        for side in ("left", "right", "middle"):
            if isinstance(block, dict) and side in block:
                modes |= {str(name): mode for name in listed(block[side])}
    return modes
