"""Makes entities of the robots that stand in an SDF world."""

from __future__ import annotations

from collections.abc import Collection
from copy import deepcopy
from pathlib import Path

from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.settings import PoseSettings, validate
from bm_sensors.formats.description import EmbeddedRobot
from bm_sensors.formats.locate import Files
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.xml.element import read_xml
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.gazebo.overrides import has_own_file, importing_entities
from bm_sensors.scenario.gazebo.sensors.mounts import pose_keys
from bm_sensors.scenario.gazebo.tags import Keys, present, ros_name
from bm_sensors.scenario.inputs import files_of, outline
from bm_sensors.world.entity import EntitySettings, describe, is_world_of

_SHARED_KEYS = ("sdf", "xacro_args", "controllers", "layer")  # from a world to its robots


def add_world_robots(document: Document, base: Path) -> None:
    """Change `document` in place, so that each robot of a world has an entity and a pose.

    A world with `import_sensors` gains an entity for each robot that none names as its `model`.
    An entity of that name with no file of its own adds its keys to the robot's, and a null one
    leaves the robot standing as scenery.
    """
    entities = document.data.get("entities")
    if not isinstance(entities, dict):
        return
    from_sdf = {n: e for n, e in entities.items() if isinstance(e, dict) and e.get("sdf")}
    importing = [name for name in importing_entities(document.data) if name in from_sdf]
    if not importing and not any(entity.get("model") for entity in from_sdf.values()):
        return
    settings = outline(document.data)
    files = files_of(settings, base)
    everyone = settings.entities.values()
    offered: list[str] = []
    for name, entity in settings.entities.items():
        with under("entities", name):
            if entity.model is not None and not entity.given("pose"):
                (robot,) = describe(name, entity, files.locator, base).robots
                worlds = [n for n, e in settings.entities.items() if is_world_of(e, entity, files)]
                entities[name] = _placed(
                    robot, entities[worlds[0]] if worlds else {}, entities[name]
                )
            elif entity.model is None and name in importing and _may_be_world(entity, files):
                world = describe(name, entity, files.locator, base)
                taken = {other.model for other in everyone if is_world_of(entity, other, files)}
                if world.is_world and world.robots:
                    robots = [robot for robot in world.robots if robot.name not in taken]
                    offered += _add_robots(document, name, robots, offered)
    if offered:
        _refuse_strays(entities, offered)


def _may_be_world(entity: EntitySettings, files: Files) -> bool:
    """A quick look, so that a lone robot's meshes are not read twice."""
    with under("sdf"):
        path = files.locator.resolve(str(entity.sdf), files.base)
        refuse_unsupported(path)
        if not path.is_file():
            return False
        root = read_xml(path)
    return bool(root.all("world")) or len(root.all("model", "include")) != 1


def _add_robots(
    document: Document, world: str, robots: list[EmbeddedRobot], used: Collection[str]
) -> list[str]:
    """Add an entity for each of `robots`, and return their names, which differ from the `used`."""
    entities = document.data["entities"]
    shared = {key: entities[world][key] for key in _SHARED_KEYS if key in entities[world]}
    entities[world]["import_sensors"] = False
    entities[world].pop("controllers", None)
    names: list[str] = []
    for robot in robots:
        name = _free_name(robot.name, {world, *used, *names})
        names.append(name)
        own = entities.get(name, {})
        if own is None:
            del entities[name]
            continue
        if not isinstance(own, dict) or has_own_file(own):
            cause = f"the world's robot '{robot.name}' needs the name '{name}'"
            raise setting_error(f"{cause}; rename that entity", "import_sensors")
        keys = shared | {"model": robot.name, "import_sensors": True} | own
        entities[name] = _placed(robot, entities[world], deepcopy(keys))
        if place := document.places.get(("entities", world)):
            document.places.setdefault(("entities", name), place)
    return names


def _free_name(model: str, used: Collection[str]) -> str:
    """Models such as `bot-1` and `bot_1` have one nearest name, so the later one is numbered."""
    name = nearest = ros_name(model)
    count = 1
    while name in used:
        count += 1
        name = f"{nearest}_{count}"
    return name


def _placed(robot: EmbeddedRobot, world: Keys, own: Keys) -> Keys:
    """A robot's `own` keys, with the parent, position and rotation that they leave to its world."""
    X_PF = validate(PoseSettings, world.get("pose", {})).resolve()
    pose, own_pose = pose_keys(X_PF @ robot.pose), own.get("pose", {})
    if not isinstance(own_pose, dict):
        return own  # which validation refuses
    if "rpy_deg" in own_pose:
        pose.pop("rpy", None)
    return present(parent=world.get("parent")) | own | {"pose": pose | own_pose}


def _refuse_strays(entities: Keys, robots: Collection[str]) -> None:
    """Keys that can only be meant for a world's robot must have found one."""
    for name, keys in entities.items():
        is_partial = (
            isinstance(keys, dict) and keys.get("import_sensors") and not has_own_file(keys)
        )
        if keys is None or is_partial:
            raise setting_error(unknown("robot", name, robots), "entities", name)
