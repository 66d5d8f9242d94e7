"""Makes entities of the robots that stand in an SDF world."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from copy import deepcopy

from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.settings import PoseSettings, validate
from bm_sensors.formats.description import EmbeddedRobot
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.entity_files import EntityFiles
from bm_sensors.scenario.gazebo.partial_keys import has_own_file
from bm_sensors.scenario.gazebo.sensors.mounts import pose_keys
from bm_sensors.scenario.gazebo.tags import Keys, present, ros_name, unused_name
from bm_sensors.world.entity import EntitySettings

# What a robot takes from its world.
_INHERITED_KEYS = ("sdf", "mjcf", "keyframe", "xacro_args", "controllers", "layer")


def add_world_robots(
    document: Document, sources: Mapping[str, EntitySettings], entity_files: EntityFiles
) -> bool:
    """Give each robot of a world an entity and a pose in `document`, and say if it gained any.

    A world with `import_sensors` gains an entity for each robot that none names as its `model`.
    An entity of that name with no file of its own adds its keys to the robot's, and a null one
    leaves the robot standing as scenery. `sources` holds the keys that name the entities' files.
    """
    entities = document.data["entities"]
    added: list[str] = []
    for name, entity in sources.items():
        with under("entities", name):
            if entity.model is not None and not entity.given("pose"):
                (robot,) = entity_files.read(name, entity).robots
                worlds = (n for n in sources if entity_files.is_world_of(sources[n], entity))
                world_keys: Keys = next((entities[world] for world in worlds), {})
                entities[name] = _placed(robot, world_keys, entities[name])
            elif entity.model is None and entity.world_file and entity.import_sensors:
                world = entity_files.read(name, entity)
                if world.is_world and world.robots:
                    others = sources.values()
                    taken = {e.model for e in others if entity_files.is_world_of(entity, e)}
                    robots = [robot for robot in world.robots if robot.name not in taken]
                    added += _add_robots(document, name, robots, added)
    if added:
        _refuse_unmatched(entities, added)
    return bool(added)


def _add_robots(
    document: Document, world: str, robots: list[EmbeddedRobot], used: Collection[str]
) -> list[str]:
    """Add an entity for each of `robots`, and return their names, which differ from the `used`."""
    entities = document.data["entities"]
    inherited = {key: entities[world][key] for key in _INHERITED_KEYS if key in entities[world]}
    entities[world]["import_sensors"] = False
    entities[world].pop("controllers", None)
    names: list[str] = []
    for robot in robots:
        # Models such as `bot-1` and `bot_1` have one nearest name.
        name = unused_name(ros_name(robot.name), {world, *used, *names})
        names.append(name)
        own = entities.get(name, {})
        if own is None:
            del entities[name]
            continue
        if not isinstance(own, dict) or has_own_file(own):
            cause = f"the world's robot '{robot.name}' needs the name '{name}'"
            raise setting_error(f"{cause}; rename that entity", "import_sensors")
        keys = inherited | {"model": robot.name, "import_sensors": True} | own
        entities[name] = _placed(robot, entities[world], deepcopy(keys))
        if ("entities", world) in document.places:
            document.places.setdefault(("entities", name), document.places["entities", world])
    return names


def _placed(robot: EmbeddedRobot, world: Keys, own: Keys) -> Keys:
    """A robot's `own` keys, with the parent, position and rotation that they leave to its world."""
    X_PF = validate(PoseSettings, world.get("pose", {})).resolve()
    pose = pose_keys(X_PF @ robot.pose)
    own_pose = own.get("pose", {})
    if not isinstance(own_pose, dict):
        return own  # which validation refuses
    if "rpy_deg" in own_pose:
        pose.pop("rpy", None)
    return present(parent=world.get("parent")) | own | {"pose": pose | own_pose}


def _refuse_unmatched(entities: Keys, robots: Collection[str]) -> None:
    """Keys that can only be meant for a world's robot must have found one."""
    for name, keys in entities.items():
        is_partial = (
            isinstance(keys, dict) and keys.get("import_sensors") and not has_own_file(keys)
        )
        if keys is None or is_partial:
            raise setting_error(unknown("robot", name, robots), "entities", name)
