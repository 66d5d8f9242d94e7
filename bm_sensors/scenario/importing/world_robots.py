"""Makes entities of the robots that stand in an SDF world."""

from __future__ import annotations

from pathlib import Path

from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Description
from bm_sensors.formats.files import Files
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.xml_file import read_xml
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.importing.mounts import pose_keys
from bm_sensors.scenario.importing.overrides import importing_entities
from bm_sensors.scenario.importing.tags import Keys, ros_name
from bm_sensors.scenario.inputs import files_of, outline
from bm_sensors.world.entity import EntitySettings, describe

_SOURCES = ("shape", "urdf", "sdf", "map")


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
    for name, entity in settings.entities.items():
        with under("entities", name):
            if entity.model is not None and not entity.given("pose"):
                (robot,) = describe(name, entity, files.locator, base).robots
                worlds = (e for e in settings.entities.values() if e.is_world_of(entity))
                X_WF = next((world.pose.resolve() for world in worlds), IDENTITY)
                entities[name]["pose"] = pose_keys(X_WF @ robot.pose)
            elif entity.model is None and name in importing and _may_be_world(entity, files):
                world = describe(name, entity, files.locator, base)
                taken = {e.model for e in settings.entities.values() if entity.is_world_of(e)}
                if world.is_world:
                    _add_robots(document, name, world, entity.pose.resolve(), taken)


def _may_be_world(entity: EntitySettings, files: Files) -> bool:
    """A quick look, so that a lone robot's meshes are not read twice."""
    with under("sdf"):
        path = files.locator.resolve(str(entity.sdf), files.base)
        refuse_unsupported(path)
        return path.is_file() and len(read_xml(path).all("model", "include")) != 1


def _add_robots(
    document: Document, name: str, world: Description, X_WF: Pose, taken: set[str | None]
) -> None:
    entities = document.data["entities"]
    source: Keys = {k: entities[name][k] for k in ("sdf", "xacro_args") if k in entities[name]}
    for robot in (robot for robot in world.robots if robot.name not in taken):
        robot_name = ros_name(robot.name)
        own = entities.get(robot_name, {})
        if own is None:
            del entities[robot_name]
            continue
        if not isinstance(own, dict) or any(key in own for key in _SOURCES):
            cause = f"the world's robot '{robot.name}' needs the name '{robot_name}'"
            raise setting_error(f"{cause}; rename that entity", "import_sensors")
        imported = {"model": robot.name, "pose": pose_keys(X_WF @ robot.pose)}
        entities[robot_name] = source | imported | {"import_sensors": True} | own
        if place := document.places.get(("entities", name)):
            document.places.setdefault(("entities", robot_name), place)
    if world.robots:
        entities[name]["import_sensors"] = False
