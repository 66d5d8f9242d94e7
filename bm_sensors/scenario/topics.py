"""The names of a scenario's topics, and the check that no two collide."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from bm_sensors.core.errors import Key, Problems, setting_error
from bm_sensors.scenario.frames import FrameTree
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.world.control.model import commanded_joints
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.rotors.settings import MultirotorSettings

_RESERVED = ("clock", "tf", "tf_static", "diagnostics", "rosout", "parameter_events")
# Several entities may listen to one topic of these kinds.
_DRIVE_COMMANDS = "drive commands"
_EXTERNAL_TRUTH = "external truth"
_UNSTAMPED = ("humble", "iron", "jazzy")  # where Nav2 sends a plain Twist by default
_CONTROLLER_TOPICS = {
    "forward": "{name}/commands",
    "trajectory": "{name}/joint_trajectory",
    "hardware": "robot_joint_commands",
}


class _Claim(NamedTuple):
    topic: str
    owner: str  # as an error names it
    key: Key


def command_topics(model: WorldModel) -> dict[str, str]:
    """Return, by entity, the `cmd_vel` topic of each drive and multirotor that has no script.

    Where a `controller_manager` turns the wheels, `cmd_vel` is meant for its base controller.
    """
    return _twist_topics(model, scripted=False)


def scripted_topics(model: WorldModel) -> dict[str, str]:
    """Return, by entity, the `cmd_vel` topic that each with a script would obey without it."""
    return _twist_topics(model, scripted=True)


def _twist_topics(model: WorldModel, *, scripted: bool) -> dict[str, str]:
    topics = {}
    drives, vehicles = model.first.drives(), twist_takers(model.first)
    for name, settings in twist_takers(model).items():
        is_overruled = _has_wheel_hardware(model.entities[name]) and not settings.given("cmd_vel")
        if (settings.commands is not None) == scripted and not is_overruled:
            peers = drives if isinstance(settings, DriveSettings) else vehicles
            topics[name] = settings.cmd_vel.topic or _drive_topic(model, name, "cmd_vel", peers)
    return topics


def twist_takers(model: WorldModel) -> dict[str, DriveSettings | MultirotorSettings]:
    """Return, by entity, the settings of each motion that follows velocity commands."""
    return {
        name: entity.settings.motion
        for name, entity in model.entities.items()
        if isinstance(entity.settings.motion, DriveSettings | MultirotorSettings)
    }


def twist_type(choice: str, distribution: str) -> str:
    """Return `Twist` or `TwistStamped`, for a `cmd_vel.type` under a ROS distribution."""
    if choice == "twist" or (choice == "auto" and distribution in _UNSTAMPED):
        return "Twist"
    return "TwistStamped"


def odometry_topics(model: WorldModel) -> dict[str, str]:
    """Return, by entity, the odometry topic of each drive."""
    drives, first = model.drives(), model.first.drives()
    return {
        drive.entity: drive.settings.odometry.topic
        or _drive_topic(model, drive.entity, "odom", first)
        for drive in drives
    }


def switch_topics(model: WorldModel) -> dict[str, str]:
    """Return, by `ENTITY` or `ENTITY/EMITTER`, the topic that changes its states or codings."""
    topics = {}
    for path in model.switches:
        holder = path.rpartition("/")[0]
        topics[holder] = f"{holder}/codings" if "/" in holder else f"{holder}/states"
    return topics


def actuation_topics(model: WorldModel) -> list[tuple[str, str, str]]:
    """Return the entity, the kind (`wrench`, `joints` or `rotors`) and the topic of each input."""
    topics = []
    for name, entity in model.entities.items():
        if entity.dynamics is None or entity.dynamics.settings.commands is not None:
            continue
        settings = entity.dynamics.settings
        namespace = model.namespaces.get(name) or name
        is_multirotor = entity.dynamics.multirotor is not None
        if entity.dynamics.start and not is_multirotor:
            topics.append((name, "wrench", settings.wrench_topic or f"{namespace}/wrench"))
        if entity.dynamics.rotors and not is_multirotor:
            topics.append((name, "rotors", settings.rotor_topic or f"{namespace}/rotor_speeds"))
        joints = entity.joints.values()
        if any(not (is_multirotor and entity.dynamics.spins(joint)) for joint in joints):
            topics.append((name, "joints", settings.joint_topic or f"{namespace}/joint_commands"))
    return topics


def controller_topics(model: WorldModel) -> list[tuple[str, str, str, str]]:
    """Return the entity, the name, the type and the topic of each joint controller."""
    topics: list[tuple[str, str, str, str]] = []
    for name, entity in model.entities.items():
        namespace = model.namespaces.get(name)
        for key, controller in entity.settings.joint_controllers.items():
            default = _CONTROLLER_TOPICS[controller.type].format(name=key)
            if namespace or controller.type != "hardware":
                default = f"{namespace or name}/{default}"
            topics.append((name, key, controller.type, controller.topic or default))
    return topics


def description_topic(entity: Entity, frames: FrameTree, taken: Collection[str]) -> str | None:
    """Return the topic of a robot's URDF, unless it is switched off or in `taken`."""
    topic = f"{frames.prefix(entity)}robot_description"
    if topic in taken or not entity.settings.robot_description:
        return None
    return topic


def joint_states_topic(entity: Entity, frames: FrameTree, taken: Collection[str]) -> str | None:
    """Return the topic of a robot's joint states, unless it is switched off or in `taken`."""
    wanted = entity.settings.joint_states
    if wanted is None:
        # Another simulator sends joint states itself, and we may be following them.
        wanted = entity.external is None
    topic = f"{frames.prefix(entity)}joint_states"
    if topic in taken or not wanted:
        return None
    return topic


def check_topics(
    model: WorldModel,
    sensors: Iterable[SensorDescription],
    descriptions: Mapping[str, str],
) -> None:
    """Raise `InputError` for each topic that has two owners or a reserved name.

    `descriptions` has, by entity, the topic of its URDF.
    """
    robots = [
        _Claim(topic, f"the description of '{name}'", ("entities", name, "robot_description"))
        for name, topic in descriptions.items()
    ]
    owners = dict.fromkeys(_RESERVED, "ROS")
    problems = Problems()
    for claim in (*_input_claims(model), *_output_claims(sensors), *robots):
        topic = claim.topic.removeprefix("/")
        with problems.under(*claim.key):
            if topic.partition("/")[0] in ("truth", "world"):
                raise setting_error(f"the topic /{topic} is under a name that the world node uses")
            shareable = claim.owner in (_DRIVE_COMMANDS, _EXTERNAL_TRUTH)
            if topic in owners and not (shareable and owners[topic] == claim.owner):
                raise setting_error(f"the topic /{topic} is already used by {owners[topic]}")
        owners[topic] = claim.owner
    problems.raise_any()


def _drive_topic(model: WorldModel, entity: str, topic: str, drives: Collection[object]) -> str:
    """The only drive has the plain name, and each of several has its entity's in front.

    `drives` are those at the start, so that no spawn renames a topic.
    """
    namespace = model.namespaces.get(entity, entity if len(drives) > 1 else "")
    return f"{namespace}/{topic}" if namespace else topic


def _has_wheel_hardware(entity: Entity) -> bool:
    controllers = entity.settings.joint_controllers.values()
    commanded = commanded_joints(each for each in controllers if each.type == "hardware")
    return entity.drive is not None and not commanded.isdisjoint(entity.drive.settings.joints())


def _input_claims(model: WorldModel) -> Iterator[_Claim]:
    for name, topic in command_topics(model).items():
        yield _Claim(topic, _DRIVE_COMMANDS, ("entities", name, "motion", "cmd_vel"))
    for holder, topic in switch_topics(model).items():
        yield _Claim(topic, f"the switches of '{holder}'", ("entities", holder.partition("/")[0]))
    for name, _, topic in actuation_topics(model):
        yield _Claim(topic, f"the commands of '{name}'", ("entities", name, "motion"))
    for name, key, _, topic in controller_topics(model):
        owner = f"the controller '{key}' of '{name}'"
        yield _Claim(topic, owner, ("entities", name, "joint_controllers", key))
    for name, entity in model.entities.items():
        if entity.external and entity.external.settings.live:
            for topic, message_type in entity.external.settings.topics().items():
                if "tf2" not in message_type:
                    yield _Claim(topic, _EXTERNAL_TRUTH, ("entities", name, "motion"))


def _output_claims(sensors: Iterable[SensorDescription]) -> Iterator[_Claim]:
    for sensor in sensors:
        if sensor.odometry:
            name = sensor.odometry.entity.name
            key = ("entities", name, "motion", "odometry")
            yield _Claim(sensor.odometry.topic, f"the odometry of '{name}'", key)
        if sensor.topic:
            reports = (f"{sensor.name}/info", f"{sensor.name}/capability")
            for topic in (sensor.topic, *reports, *sensor.other_topics.values()):
                yield _Claim(topic, f"the sensor '{sensor.name}'", ("sensors", sensor.name))
