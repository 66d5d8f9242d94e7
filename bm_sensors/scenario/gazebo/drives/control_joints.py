"""The forward and trajectory controllers of ros2_controllers, as an entity's `joint_controllers`.

Names and defaults follow that package's `humble`, `jazzy` and `kilted` branches.
"""

from __future__ import annotations

from bm_sensors.core.errors import unknown
from bm_sensors.core.resources import distribution
from bm_sensors.scenario.gazebo.drives.control import BEFORE_JAZZY, Controller
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present
from bm_sensors.world.physics.settings import MODES

_MAX_RATE = 1000.0  # Hz, that of the physics
# The interface of each forward controller, by its class. The general one has a parameter for it.
_FORWARD = {
    "ForwardCommandController": "",
    "JointGroupPositionController": "position",
    "JointGroupVelocityController": "velocity",
    "JointGroupEffortController": "effort",
}
# Universal Robots' scaled controller is the plain one wherever nothing scales its speed.
_TRAJECTORY = ("JointTrajectoryController", "ScaledJointTrajectoryController")


def is_joint_controller(controller: Controller) -> bool:
    """Return whether `read_joint_controller` knows its type."""
    return controller.class_name in (*_FORWARD, *_TRAJECTORY) and not controller.is_ros1


def read_joint_controller(controller: Controller, robot: GazeboRobot, scope: str) -> Keys:
    """Return the keys of a forward or trajectory controller. `scope` prefixes its joints."""
    tags = controller.tags
    written = tags.texts("joints")
    if not written:
        raise UnsupportedError("no file gives its joints")
    joints = {name: scope + name for name in written}
    for joint in joints.values():
        if joint not in robot.movable:
            raise UnsupportedError(unknown("movable joint", joint, robot.movable))
        if robot.movable[joint].mimic:
            raise UnsupportedError(f"'{joint}' mimics another joint")
    if controller.class_name in _FORWARD:
        keys, topic = _forward_keys(controller), "~/commands"
    else:
        keys, topic = _trajectory_keys(controller, joints), "~/joint_trajectory"
    topic = robot.namespaced(controller.node.topic(topic))
    return keys | {"topic": topic, "joints": list(joints.values())}


def _forward_keys(controller: Controller) -> Keys:
    tags = controller.tags
    interface = _FORWARD[controller.class_name] or tags.text("interface_name")
    if interface not in MODES:
        raise UnsupportedError(f"no joint here takes commands of the interface '{interface}'")
    tags.accept("interface_name", interface)
    tags.ignore("command_interfaces", "state_interfaces")  # often copied here, and never read
    return {"type": "forward", "interface": interface}


def _trajectory_keys(controller: Controller, joints: dict[str, str]) -> Keys:
    """`joints` has each joint's name in the robot, by its name in the parameters."""
    tags = controller.tags
    is_old = distribution() in BEFORE_JAZZY
    interface = _commanded_interface(tags)
    if tags.texts("command_joints") not in ([], list(joints)):
        raise UnsupportedError("its command_joints are not its joints")
    if controller.rate > _MAX_RATE:
        tags.remark(f"it is updated at {_MAX_RATE:g} Hz, as often as the physics")
    is_open_loop = False
    if is_old or distribution() == "jazzy":
        is_open_loop = tags.flag("open_loop_control", default=False)
    tags.accept("open_loop_control", "false")
    start_from = "state" if "velocity" in tags.texts("state_interfaces") else "position"
    if is_open_loop or (not is_old and tags.flag("interpolate_from_desired_state", default=False)):
        start_from = "command"
    # These concern its action, its state topic and its activation, none of which it has here.
    tags.ignore("action_monitor_rate", "state_publish_rate")
    tags.ignore("set_last_command_interface_value_as_state_on_activation")

    tolerances = _tolerances(tags, joints, interface)
    timeout = tags.number("cmd_timeout")
    keys = present(
        type="trajectory",
        interface=interface,
        rate=min(controller.rate, _MAX_RATE),
        interpolation=tags.text("interpolation_method"),
        start_from=start_from,
        allow_partial=tags.flag("allow_partial_joints_goal", default=False),
        allow_integration=tags.flag("allow_integration_in_goal_trajectories", default=False),
        allow_moving_end=tags.flag("allow_nonzero_velocity_at_trajectory_end", default=is_old),
        timeout=timeout if timeout > tolerances.get("goal_time", 0) else None,
        tolerances=tolerances,
    )
    if is_old:  # later releases take the robot's continuous joints
        keys["wraparound"] = [joints[name] for name in joints if _wraps(tags, name)]
    if interface == "velocity" and is_open_loop:
        keys["gains"] = {joint: {"feedforward": 1.0} for joint in joints.values()}
    elif interface != "position":
        keys["gains"] = {joint: _pid(tags, name) for name, joint in joints.items()}
    return keys


def _commanded_interface(tags: Tags) -> str:
    """Of several command interfaces, the position says all that the others do."""
    interfaces = tags.texts("command_interfaces")
    known = [mode for mode in MODES if mode in interfaces]
    if not known or (len(interfaces) > 1 and known[0] != "position"):
        raise UnsupportedError(f"no joint here takes its command_interfaces, {interfaces}")
    if "effort" in known[1:]:
        tags.remark("it commands positions alone, and refuses a trajectory with efforts")
    return known[0]


def _wraps(tags: Tags, joint: str) -> bool:
    names = (f"gains.{joint}.angle_wraparound", f"gains.{joint}.normalize_error")
    flags = [tags.flag(name, default=False) for name in names]
    return any(flags)


def _tolerances(tags: Tags, joints: dict[str, str], interface: str) -> Keys:
    def by_joint(name: str) -> Keys:
        given = {joints[each]: tags.number(f"constraints.{each}.{name}") for each in joints}
        return {joint: value for joint, value in given.items() if value > 0}

    stopped = tags.number("constraints.stopped_velocity_tolerance", default=0.01)
    return present(
        path=by_joint("trajectory"),
        goal=by_joint("goal"),
        goal_time=tags.number("constraints.goal_time") or None,
        # Where it commands positions alone, it does not compute the velocity's error.
        stopped_velocity=stopped if stopped > 0 and interface != "position" else None,
    )


def _pid(tags: Tags, joint: str) -> Keys:
    def gain(name: str) -> float | None:
        path = f"gains.{joint}.{name}"
        return tags.number(path) if tags.first(path) else None

    keys = present(p=gain("p"), i=gain("i"), d=gain("d"), feedforward=gain("ff_velocity_scale"))
    if not any(keys.values()):
        tags.remark(f"'{joint}' has no gains, so it is commanded 0")
    if distribution() in BEFORE_JAZZY:
        clamp = abs(gain("i_clamp") or 0.0)
        return keys | {"integral_limits": [-clamp, clamp]}
    low, high = gain("i_clamp_min"), gain("i_clamp_max")
    both = gain("i_clamp") if distribution() == "jazzy" else None
    if both is not None:
        low, high = -abs(both) if low is None else low, abs(both) if high is None else high
    tags.accept(f"gains.{joint}.antiwindup_strategy", "none", "legacy")
    tags.accept(f"gains.{joint}.error_deadband", 0)
    limits = [gain("u_clamp_min"), gain("u_clamp_max")]
    return keys | {"integral_limits": [low, high], "output_limits": limits}
