"""The lines of a first scenario, with comments on what to change."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from bm_sensors.formats.description import Description
from bm_sensors.scenario.gazebo.drives.base import Drive
from bm_sensors.scenario.gazebo.drives.control_motion import needs_dynamics
from bm_sensors.scenario.gazebo.robot import RobotImport
from bm_sensors.scenario.gazebo.tags import Keys, ros_name
from bm_sensors.tools.init.flow import flow, one_line
from bm_sensors.tools.init.placement import StartPose
from bm_sensors.tools.init.realism import Realism
from bm_sensors.tools.init.robot import RobotEquipment
from bm_sensors.tools.init.sensor_text import PLAIN_IMU, sensor_entries, sensors_of
from bm_sensors.world.rotors.multirotor import CANNOT_HOVER

_SCRIPT = "commands: [{t: 0, linear: 0.2, angular: 0.3}]"
_SQUARE = (
    "{t: 0, vertical: 1}",
    "{t: 2, linear: 1}",
    "{t: 4, lateral: 1}",
    "{t: 6, linear: -1}",
    "{t: 8, lateral: -1}",
    "{t: 10, vertical: -1}",
)
_DRIVE_ERRORS = {
    "slip": "Tyres on a hard floor, so that odometry drifts (estimates).",
    "wheels": "A calibrated skid-steer base still turns 1 % less than it counts (an estimate).",
}
_CONTROLLER_MESSAGES = {
    "forward": "Float64MultiArray",
    "trajectory": "JointTrajectory",
    "hardware": "a controller_manager's JointState",
}


def heading(search_paths: list[str], skip_missing: bool, ideal: bool) -> list[str]:
    """Return the lines that come before the first entity."""
    lines = [
        "# Check it:   bm-sensors check FILE",
        "# Run it:     bm-sensors run FILE --view",
        "# Record it:  bm-sensors record FILE -o out --duration 10",
        "version: 1",
        "seed: 0  # the same seed gives the same noise",
        "# duration: 60  # s; without it, a live run goes on until it is stopped",
        "# truth: {access: open}  # shows the world and the true pose in rviz",
    ]
    if not ideal:
        lines.append("# fidelity: realistic  # refuses any sensor or drive without real errors")
    if search_paths:
        lines.append(f"search_paths: {flow(search_paths)}  # for package:// and model://")
    if skip_missing:
        lines.append("skip_missing: true  # models and meshes that are not found are left out")
    return [*lines, "", "entities:"]


def robot_in_world(
    entities: Mapping[str, Keys],
    equipment: RobotEquipment | None,
    start: StartPose,
    world: Description | None,
    realism: Realism | None,
) -> Iterator[str]:
    """Yield the lines for one robot and its world. Without `equipment` it is a plain shape.

    Without `realism`, it has only the errors that its file gives.
    """
    if world is not None:
        yield from _entity("arena", entities["arena"])
        if world.robots:
            names = ", ".join(flow(robot.name) for robot in world.robots)
            yield f"    # import_sensors: true  # also runs the world's own robots: {names}"
    if not start.on_floor:
        yield "  floor: {shape: {box: [200, 200, 0.2]}, pose: {xyz: [0, 0, -0.1]}}"
    if world is None:
        yield "  # Something to see. In its place, give a world as `sdf`, `map` or a mesh `shape`."
        x = 4
        if equipment and equipment.dynamics:
            x = max(x, math.ceil(equipment.reach) + 2)  # out of the way of its joints
        crate = {"shape": {"box": [1, 2, 1]}, "pose": {"xyz": [x, 0, 0.5]}}
        yield f"  crate: {flow(crate | {'material': {'color': [0.8, 0.6, 0.3]}})}"
        if equipment and equipment.flight:
            yield "  tower: {shape: {box: [4, 4, 20]}, pose: {xyz: [10, -15, 10]}}"
    yield from _entity("robot", entities["robot"])
    z = start.z
    if equipment and equipment.stance:
        z = round(z - equipment.stance.rise, 4)
    pose = {"xyz": [start.x, start.y, z], "rpy_deg": [0, 0, start.yaw_deg]}
    yield f"    pose: {flow(pose)}  # a free place on the floor"
    if equipment is None:
        yield ""
        yield from sensor_entries({"imu": PLAIN_IMU}, realism)
        return
    imported = equipment.imported
    robot = imported.robot.description
    if robot.gazebo_elements or robot.hardware or robot.mjcf or "controllers" in entities["robot"]:
        yield "    import_sensors: true  # its <sensor> elements and its drive plug-in"
    yield from _motion(equipment, _errors_of("robot", realism))
    yield from sensors_of(equipment, realism)
    yield from _step(imported)


def world_of_robots(
    source: Keys,
    robots: Mapping[str, RobotEquipment],
    chosen: str | None,
    own_keys: Keys,
    realism: Realism | None,
) -> Iterator[str]:
    """Yield the lines for a world that holds its robots.

    If one is `chosen`, only that one runs, with `own_keys` added to it.
    """
    names = {model: ros_name(model) for model in robots}
    arena = "arena"
    while arena in names.values():
        arena += "_world"
    yield from _entity(arena, source)
    if chosen is None:
        yield "    import_sensors: true  # each model with a sensor or a drive becomes an entity"
        yield "  # Keys under a robot's name are added to it, and null leaves it as scenery:"
    else:
        robot = source | {"model": chosen, "import_sensors": True} | own_keys
        yield from _entity(names[chosen], robot)
    for model, equipment in robots.items():
        imported = equipment.imported
        parts = list(imported.sensors)
        keys = "null"
        if imported.drive:
            parts.insert(0, f"a {imported.drive[0].motion['kind']} drive")
            keys = f"{{motion: {{{_SCRIPT}}}}}"
        elif equipment.flight:
            parts.insert(0, f"{len(equipment.flight['rotors'])} rotors")
            if equipment.flight["type"] == "multirotor":
                keys = f"{{motion: {{commands: [{_SQUARE[0]}]}}}}"
        has = f"it has {', '.join(parts) or 'nothing'}"
        errors = _errors_of(names[model], realism)
        if chosen is None and errors:
            yield f"  {flow(names[model])}:  # {has}"
        elif chosen is None:
            yield f"  # {flow(names[model])}: {keys}  # {has}"
        if errors:
            yield from _drive_errors(errors, has_cmd_vel=True)
    yield ""
    yield "# `bm-sensors check` lists the sensors. Keys under a sensor's name change it."
    yield from sensor_entries({}, realism)


def _errors_of(entity: str, realism: Realism | None) -> Keys:
    return realism.drives.get(entity, {}) if realism else {}


def _drive_errors(errors: Keys, *, has_cmd_vel: bool) -> Iterator[str]:
    """The `motion` to lay over an imported drive."""
    yield "    motion:"
    for key, value in errors.items():
        yield f"      # {_DRIVE_ERRORS[key]}"
        yield f"      {key}: {flow(value)}"
    if has_cmd_vel:
        yield f"      # {_SCRIPT}  # a script instead"


def _entity(name: str, keys: Keys) -> Iterator[str]:
    yield f"  {flow(name)}:"
    for key, value in keys.items():
        yield f"    {key}: {flow(value)}"


def _motion(equipment: RobotEquipment, errors: Keys) -> Iterator[str]:
    imported = equipment.imported
    yield from _joint_controllers(imported)
    if imported.drive and "cmd_vel" in imported.drive[0].motion:
        yield from _imported_drive(imported.drive[0], errors)
    elif imported.drive:
        yield f"    # Its wheels make it a drive of the kind {imported.drive[0].motion['kind']}."
        if errors:
            yield from _drive_errors(errors, has_cmd_vel=False)
    elif equipment.flight:
        yield from _flight(equipment.flight)
    elif equipment.dynamics:
        yield f"    motion: {flow(equipment.dynamics)}"
        if equipment.stance and equipment.stance.joints:
            yield "    joints:  # it stands like this until it is commanded"
            for name, position in equipment.stance.joints.items():
                yield f"      {flow(name)}: {flow({'position': position})}"
    else:
        yield from _own_motion(equipment, errors)


def _flight(motion: Keys) -> Iterator[str]:
    if motion["type"] == "dynamics":
        topic = motion.get("rotor_topic", "robot/rotor_speeds")
        yield f"    # It takes no cmd_vel, as {CANNOT_HOVER}."
        yield f"    motion: {{type: dynamics}}  # its rotors take their speeds on /{topic}"
        return
    topic = motion.get("cmd_vel", {}).get("topic", "cmd_vel")
    count = len(motion["rotors"])
    yield f"    motion:  # its {count} rotors fly it by /{topic}, where linear.z climbs"
    yield "      type: multirotor  # or dynamics, to set the rotors' speeds yourself"
    yield "      # commands:  # a script instead: up, round a square of 2 m, and down"
    for command in _SQUARE:
        yield f"      #   - {command}"


def _joint_controllers(imported: RobotImport) -> Iterator[str]:
    for name, (keys, _) in imported.motion.controllers.items():
        message = _CONTROLLER_MESSAGES[keys["type"]]
        yield f"    # Its controller {name} obeys {message} on /{keys['topic']}."


def _step(imported: RobotImport) -> Iterator[str]:
    """A loop that is closed over topics on efforts must get to run at the rate of its states."""
    controllers = [keys for keys, _ in imported.motion.controllers.values()]
    sensors = [each.keys for each in imported.sensors.values()]
    rate = max((keys["rate"] for keys in sensors if keys["type"] == "joint_state"), default=0)
    if rate > 100 and needs_dynamics(keys for keys in controllers if keys["type"] != "trajectory"):
        step = max(round(1 / rate, 3), 0.001)
        yield from ("", f"step: {step:g}  # s; a command applies from the next step")


def _own_motion(equipment: RobotEquipment, errors: Keys) -> Iterator[str]:
    """The motion of a robot that brings none."""
    imported = equipment.imported
    if imported.robot.description.hardware and equipment.measured:
        yield "    # For its own base controller, give that file to init with --controllers."
    if equipment.measured is None:
        yield f"    # It stays put until it is given a `motion`: {one_line(equipment.why_not)}."
        if imported.robot.movable:
            yield "    # motion: {type: dynamics, base: fixed}  # obeys /robot/joint_commands"
        return
    yield "    motion:  # measured on the robot's wheels; it obeys /cmd_vel, and sends /odom"
    for key, value in equipment.measured.motion.items():
        remark = ""
        if value == "skid_steer" and len(equipment.measured.joints()) == 4:
            remark = "  # or omni, if these are mecanum wheels"
        if key == "wheels" and key in errors:
            yield f"      # {_DRIVE_ERRORS[key]}"
            value = value | errors[key]
        yield f"      {key}: {flow(value)}{remark}"
    if "slip" in errors:
        yield f"      # {_DRIVE_ERRORS['slip']}"
        yield f"      slip: {flow(errors['slip'])}"
    yield f"      # {_SCRIPT}  # a script instead"


def _imported_drive(drive: Drive, errors: Keys) -> Iterator[str]:
    command, odometry = drive.motion["cmd_vel"], drive.motion["odometry"]
    message = {"twist": "Twist on ", "twist_stamped": "TwistStamped on "}.get(
        command.get("type"), ""
    )
    sends = ""
    if odometry.get("publish", True):
        sends = f", and sends /{odometry['topic']}"
    yield f"    # The {drive.motion['kind']} drive obeys {message}/{command['topic']}{sends}."
    if not command["timeout"]:
        yield "    # As in Gazebo, it keeps to its last command unless given a cmd_vel.timeout."
    if errors:
        yield from _drive_errors(errors, has_cmd_vel=True)
    else:
        yield f"    # motion: {{{_SCRIPT}}}  # a script instead"
    if not drive.sends_tf:
        yield "    # Its plug-in leaves tf from odom to a state estimator. Without one:"
        yield "    # tf: {odometry: true}"
