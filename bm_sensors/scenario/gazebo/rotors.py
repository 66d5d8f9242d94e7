"""Reads Gazebo's motor plug-ins as rotors, and its velocity controller as a multirotor's limits."""

from __future__ import annotations

from dataclasses import dataclass, field

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import WORLD
from bm_sensors.formats.description import GazeboElement
from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError
from bm_sensors.scenario.gazebo.plugins import identity, is_classic, label, topic_name
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present
from bm_sensors.world.joints import JointModel
from bm_sensors.world.rotors.model import Rotor, why_no_rotor
from bm_sensors.world.rotors.multirotor import CANNOT_HOVER, is_controllable
from bm_sensors.world.rotors.settings import RotorSettings

_OTHER_MOTION = "the scenario gives the robot another motion"
_MOTORS = ("multicoptermotormodel", "gazebomotormodel")
_CONTROLLERS = ("multicoptercontrolsystem", "multicoptervelocitycontrol")
# By tag: the rotor's key, and Gazebo's default.
_CONSTANTS = {
    "motorConstant": ("motor_constant", 8.54858e-6),
    "momentConstant": ("moment_constant", 0.016),
    "maxRotVelocity": ("max_speed", 838.0),
    "timeConstantUp": ("time_constant_up", 1 / 80),
    "timeConstantDown": ("time_constant_down", 1 / 40),
    "rotorDragCoefficient": ("drag_coefficient", 1e-4),
    "rollingMomentCoefficient": ("rolling_moment_coefficient", 1e-6),
}


@dataclass
class ImportedRotors:
    """The keys of a `multirotor` or `dynamics` motion, if the robot has rotors, and notes."""

    motion: Keys = field(default_factory=dict)
    element: Element | None = None  # the first motor plug-in
    notes: list[str] = field(default_factory=list)


def is_rotor_plugin(element: Element) -> bool:
    """Return whether `import_rotors` reads this element."""
    return _is_one_of(element, _MOTORS + _CONTROLLERS)


def import_rotors(robot: GazeboRobot, entity: Keys) -> ImportedRotors:
    """Read a robot's rotors, for the type of motion that the keys of its `entity` give.

    If they give none, it is `multirotor` where the controller can fly on them, and else `dynamics`.
    """
    motion = entity.get("motion", {})
    motion_type = motion.get("type") if isinstance(motion, dict) else "none"
    is_mounted = robot.root == WORLD or ("parent" in entity and "model" not in entity)
    found = ImportedRotors()
    placements = robot.description.gazebo_elements
    numbered: list[tuple[float, Keys]] = []
    topic = ""
    for placement in (each for each in placements if _is_one_of(each.element, _MOTORS)):
        plugin = Tags(placement.element)
        try:
            if motion_type not in (None, "multirotor", "dynamics"):
                raise UnsupportedError(_OTHER_MOTION)
            if motion.get("base") == "fixed" or (is_mounted and not motion):
                raise UnsupportedError("the robot is fixed in place")
            keys = _rotor_keys(plugin, placement, robot, [keys for _, keys in numbered])
        except UnsupportedError as why:
            found.notes += _left_out(plugin, why)
            continue
        numbered.append((plugin.number("actuator_number", "motorNumber"), keys))
        own_topic = _topic(plugin, robot, "")
        topic = topic or own_topic
        if own_topic != topic:
            plugin.remark(f"its speed comes with the others', on /{topic}")
        found.element = found.element or plugin.element
        found.notes += _remarks(plugin)

    numbered.sort(key=lambda entry: entry[0])
    rotors = [keys for _, keys in numbered]
    why_not = _OTHER_MOTION
    if not rotors:
        why_not = "the robot has no imported rotors"
    elif motion_type is None:
        motion_type = "multirotor" if _can_fly(rotors, robot) else "dynamics"
        why_not = CANNOT_HOVER
    if found.element:
        found.motion = {"type": motion_type, "rotors": rotors}
        if motion_type == "dynamics":
            found.motion |= present(rotor_topic=topic)
            if [number for number, _ in numbered] != list(range(len(rotors))):
                order = ", ".join(keys["joint"] for keys in rotors)
                found.notes.append(found.element.note(f"rotor speeds are in the order {order}"))
    for placement in (each for each in placements if _is_one_of(each.element, _CONTROLLERS)):
        plugin = Tags(placement.element)
        if found.motion.get("type") == "multirotor":
            found.motion |= _controller_keys(plugin, robot)
            found.notes += _remarks(plugin)
        else:
            found.notes += _left_out(plugin, why_not)
    if found.motion and motion.get("commands") is not None:
        for key in ("cmd_vel", "rotor_topic"):  # which the scenario's script replaces
            found.motion.pop(key, None)
    return found


def _is_one_of(element: Element, words: tuple[str, ...]) -> bool:
    return element.tag == "plugin" and any(word in identity(element) for word in words)


def _rotor_keys(
    plugin: Tags, placement: GazeboElement, robot: GazeboRobot, earlier: list[Keys]
) -> Keys:
    element = plugin.element
    kind = plugin.text("motorType") or "velocity"
    if kind != "velocity":
        raise UnsupportedError(f"its motorType is '{kind}', so it is no rotor")
    name = placement.prefix + plugin.text("jointName")
    if name not in robot.movable:
        raise UnsupportedError(unknown("movable joint", name, robot.movable))
    if any(keys["joint"] == name for keys in earlier):
        raise UnsupportedError(f"'{name}' has a motor already")
    joint = robot.movable[name]
    cause = why_no_rotor(joint, robot.description.joints)
    if cause:
        raise UnsupportedError(cause)
    if placement.prefix + plugin.text("linkName") != joint.child:
        plugin.remark(f"it pushes on '{joint.child}', the child of its joint")
    direction = plugin.text("turningDirection") or "cw"
    if direction not in ("cw", "ccw"):
        raise element.error(unknown("turningDirection", direction, ("cw", "ccw")))

    keys: Keys = {"joint": name, "direction": direction}
    for tag, (key, default) in _CONSTANTS.items():
        keys[key] = plugin.number(tag, default=default)
    if is_classic(element) and "librotors" not in identity(element):  # PX4's
        keys["zero_thrust_airspeed"] = plugin.number("maxRelativeAirspeed", default=25.0)
        keys["reversible"] = plugin.flag("reversible", default=False)
        if direction == "cw":
            keys["rolling_moment_coefficient"] *= -1
    else:
        keys["reversible"] = True
    # The slowdown only spares Gazebo's solver, and the topics are Gazebo's own, not ROS's.
    plugin.ignore("rotorVelocitySlowdownSim", "motorSpeedPubTopic", "windSpeedSubTopic")
    return keys


def _can_fly(rotors: list[Keys], robot: GazeboRobot) -> bool:
    compiled = []
    for keys in rotors:
        joint = JointModel(robot.entity, robot.movable[keys["joint"]], 0)
        compiled.append(Rotor(RotorSettings.model_construct(**keys), joint, (0.0, 0.0, 0.0)))
    return is_controllable(compiled, robot.description)


def _topic(plugin: Tags, robot: GazeboRobot, default: str) -> str:
    namespace = plugin.text("robotNamespace")
    name = plugin.text("commandSubTopic") or default
    if not name:
        return ""
    if not namespace and not is_classic(plugin.element):
        namespace = robot.entity
    return robot.namespaced(topic_name(f"{namespace}/{name}"))


def _controller_keys(plugin: Tags, robot: GazeboRobot) -> Keys:
    """It keeps to its last command. Its gains are for another control law."""
    keys: Keys = {"cmd_vel": {"topic": _topic(plugin, robot, "cmd_vel"), "timeout": 0}}
    for tag, level, vertical in (
        ("maximumLinearVelocity", "max_speed", "max_vertical_speed"),
        ("maximumLinearAcceleration", "max_acceleration", "max_vertical_acceleration"),
    ):
        if plugin.first(tag):
            x, y, z = map(abs, plugin.numbers(tag, (0, 0, 0)))
            keys |= {level: min(x, y), vertical: z}
            if x != y:
                plugin.remark(f"the lower of x and y in {tag} holds for both")
    if plugin.first("maximumAngularVelocity"):
        keys["max_angular_speed"] = abs(plugin.numbers("maximumAngularVelocity", (0, 0, 0))[2])
    # The motor plug-ins and the links say the same.
    plugin.ignore("comLinkName", "rotorConfiguration")
    return keys


def _left_out(plugin: Tags, why: object) -> list[str]:
    return [plugin.element.note(f"{label(plugin.element)} is left out: {why}")]


def _remarks(plugin: Tags) -> list[str]:
    remarks = [*plugin.remarks, *plugin.misread()]
    unread = plugin.unread()
    if unread:
        remarks.append("left out " + ", ".join(unread))
    if not remarks:
        return []
    return [plugin.element.note(f"{label(plugin.element)}: " + "; ".join(remarks))]
