"""Lays what Gazebo's files say beneath a scenario's own keys: robots, sensors, drives and air.

The result imports nothing, so the scenario that is kept with a recording shows every value. The
scenario is not yet validated, so a value of the wrong shape is passed over here and refused later.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from bm_sensors.core.errors import Key, Problems, setting_error, unknown
from bm_sensors.core.settings import Settings, listed
from bm_sensors.formats.description import Description, Robot
from bm_sensors.formats.locate import Files
from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.entity_files import EntityFiles
from bm_sensors.scenario.gazebo.drives.control_motion import (
    add_passive_joints,
    dynamics_keys,
    fitted,
    needs_dynamics,
)
from bm_sensors.scenario.gazebo.drives.precedence import drive_beneath
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError
from bm_sensors.scenario.gazebo.fleet import FleetImport
from bm_sensors.scenario.gazebo.partial_keys import importing_entities, is_whole_sensor
from bm_sensors.scenario.gazebo.robot import Imported, RobotImport
from bm_sensors.scenario.gazebo.rotors import import_rotors
from bm_sensors.scenario.gazebo.sensors.precedence import sensor_beneath
from bm_sensors.scenario.gazebo.tags import Keys, present
from bm_sensors.scenario.gazebo.world_actors import add_world_actors
from bm_sensors.scenario.gazebo.world_robots import add_world_robots
from bm_sensors.scenario.gazebo.world_settings import ImportedWorld
from bm_sensors.scenario.layers import merge, part, put
from bm_sensors.scenario.schema import validate_sources
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.world.control.settings import JointControllerSettings
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.entity import EntitySettings, TfSettings
from bm_sensors.world.physics.settings import DynamicsSettings
from bm_sensors.world.rotors.settings import MultirotorSettings


@dataclass(frozen=True)
class ImportReport:
    """What an import did, for the warnings that follow validation."""

    imported: frozenset[str] = frozenset()  # the entities that had `import_sensors`
    notes: Mapping[str, list[str]] = field(default_factory=dict)  # by entity, what is left out
    world_defaults: frozenset[Key] = frozenset()  # the keys that an SDF world supplied


def needs_import(data: Keys) -> bool:
    """Return whether any entity of a scenario has a file that may supply keys."""
    entities = data.get("entities")
    return isinstance(entities, dict) and any(
        isinstance(entity, dict)
        and (entity.get("sdf") or entity.get("mjcf") or entity.get("import_sensors") is True)
        for entity in entities.values()
    )


def import_gazebo(
    document: Document,
    sources: Mapping[str, EntitySettings],
    entity_files: EntityFiles,
    namespace: str | None = None,
) -> ImportReport:
    """Add the imported keys to `document`, in place.

    `sources` holds, by entity, the keys that say which files it comes from. A spawned robot
    has a `namespace`, which may be empty. Otherwise each of several robots has its name for one.
    """
    data = document.data
    if add_world_actors(document, sources, entity_files):
        sources = validate_sources(data).entities
    if add_world_robots(document, sources, entity_files):
        sources = validate_sources(data).entities
    descriptions = entity_files.read_all(sources)
    world = ImportedWorld(sources, descriptions)

    notes: dict[str, list[str]] = {}
    names = importing_entities(data)
    if names:
        if data.get("sensors") is None:
            data["sensors"] = {}
        if not isinstance(data["sensors"], dict):
            raise setting_error("should be a mapping of keys to values", "sensors")
        robots = [
            name for name in descriptions if _is_robot(data["entities"][name], descriptions[name])
        ]
        importer = _RobotImporter(document, entity_files.files, world)
        problems = Problems()
        for name in names:
            with problems.under("entities", name, "import_sensors"):
                own = namespace or (name if len(robots) > 1 else "")
                notes[name] = importer.add(name, descriptions[name], own)
        problems.raise_any()
        importer.resolve_partial_sensors()

    quantities, remarks = world.fill(data)
    notes.setdefault(world.entity, []).extend(remarks)
    defaults = frozenset(("environment", quantity) for quantity in quantities)
    return ImportReport(frozenset(names), notes, defaults)


class _RobotImporter:
    """Adds one robot after another to a scenario."""

    def __init__(self, document: Document, files: Files, world: ImportedWorld) -> None:
        self._document = document
        self._data: Keys = document.data
        self._files = files
        self._fleet = FleetImport(files)
        self._world = world
        self._has_own_georeference = bool(self._data.get("georeference"))
        self._offered: set[str] = set()  # the names of all sensors that the files have

    def add(self, name: str, description: Description, namespace: str) -> list[str]:
        """Import one entity's sensors and drive, and return notes on what is left out.

        With a `namespace`, its topics start with that, and its sensors' names with its own.
        """
        entity = self._data["entities"][name]
        entity["import_sensors"] = False
        if description.is_world:
            return ["no model of this world has a sensor or a drive"]
        if not isinstance(description, Robot):
            cause = "this needs a urdf, or an sdf with a model that has joints, sensors or plug-ins"
            raise setting_error(cause)

        controllers = [self._files.find(path) for path in listed(entity.pop("controllers", []))]
        motion = entity.get("motion", {})
        found = self._fleet.robot(
            name,
            description,
            namespace,
            unwanted=[sensor for sensor, keys in self._data["sensors"].items() if keys is None],
            drives=isinstance(motion, dict) and motion.get("type", "drive") == "drive",
            controllers=controllers,
        )
        sensors = found.sensors | self._add_motion(name, found)
        self._offered |= found.names
        if found.georeference and not self._has_own_georeference:
            self._data["georeference"] = found.georeference

        notes = [*found.notes, *self._add_rotors(name, found), *self._add_controllers(name, found)]
        for sensor, imported in sensors.items():
            notes += self._add_sensor(sensor, imported)
        is_loose = "model" in entity and any(each.is_loose for each in description.robots)
        if is_loose and not entity.get("motion"):
            notes.append(
                "held in place, though not <static>; `motion: {type: dynamics}` lets it fall"
            )
        if not (
            description.gazebo_elements
            or description.mjcf
            or controllers
            or found.motion.has_manager
        ):
            notes.append(
                "the file has no <sensor> or <plugin>; they may be in a separate Gazebo file"
            )
        return notes

    def resolve_partial_sensors(self) -> None:
        """Drop the nulls that masked a sensor, and refuse keys that found none to change."""
        sensors = self._data["sensors"]
        problems = Problems()
        for name, keys in list(sensors.items()):
            if name in self._offered and keys is None:
                del sensors[name]
            elif keys is None or (isinstance(keys, dict) and not is_whole_sensor(keys)):
                with problems.under("sensors", name):
                    cause = unknown("imported sensor", name, self._offered)
                    raise setting_error(cause + " (a new sensor needs a type)")
        problems.raise_any()

    def _add_motion(self, name: str, found: RobotImport) -> dict[str, Imported]:
        """Add the drive and the joints' start positions, and return the drive's encoder."""
        entity = self._data["entities"][name]
        encoder = {}
        if found.drive:
            drive, element = found.drive
            motion = drive_beneath(entity.get("motion", {}), drive.motion)
            self._lay_beneath(("entities", name, "motion"), motion, element, DriveSettings)
            if not drive.sends_tf:
                self._lay_beneath(
                    ("entities", name, "tf"), {"odometry": False}, element, TfSettings
                )
            encoder = self._encoder(found, drive.rate, element)
        elif found.motion.dynamics and entity.get("motion", {}) is not None:
            motion, element = found.motion.dynamics
            if entity.get("parent"):
                motion = motion | {"base": "fixed"}
            self._lay_beneath(("entities", name, "motion"), motion, element, DynamicsSettings)
        own_joints = entity.get("joints") or {}
        if found.motion.joints and isinstance(own_joints, dict):
            entity["joints"] = found.motion.joints | own_joints
        return encoder

    def _add_rotors(self, name: str, found: RobotImport) -> list[str]:
        """Add the motion that flies on the robot's rotors, if it has any, and return notes."""
        rotors = import_rotors(found.robot, self._data["entities"][name])
        if rotors.element:
            flies = rotors.motion["type"] == "multirotor"
            kind = MultirotorSettings if flies else DynamicsSettings
            self._lay_beneath(("entities", name, "motion"), rotors.motion, rotors.element, kind)
        return rotors.notes

    def _add_controllers(self, name: str, found: RobotImport) -> list[str]:
        """Add the joint controllers that the entity's motion can obey, and return any notes."""
        entity = self._data["entities"][name]
        own = entity.get("joint_controllers", {})
        if own is None:
            del entity["joint_controllers"]
        if not (isinstance(own, dict) and found.motion.controllers):
            return []
        controllers = dict(found.motion.controllers)
        for masked in [key for key in controllers if key in own and own[key] is None]:
            del own[masked], controllers[masked]
        entity["joint_controllers"] = own
        if "motion" not in entity and needs_dynamics(keys for keys, _ in controllers.values()):
            entity["motion"] = dynamics_keys(found.robot)
            if entity.get("parent"):
                entity["motion"]["base"] = "fixed"
        add_passive_joints(entity.get("motion"), found.motion.passive)
        notes = []
        for key, (keys, element) in controllers.items():
            try:
                keys, remark = fitted(keys, entity.get("motion"))
            except UnsupportedError as why:
                notes.append(element.note(f"controller '{key}' is left out: {why}"))
                continue
            if remark:
                notes.append(element.note(f"controller '{key}': {remark}"))
            place = ("entities", name, "joint_controllers", key)
            self._lay_beneath(place, keys, element, JointControllerSettings)
            if found.motion.has_manager:
                # The user's manager and robot_state_publisher send these.
                self._lay_beneath(("entities", name, "tf"), {"links": False}, element, TfSettings)
                entity.setdefault("robot_description", False)
                entity.setdefault("joint_states", False)
        return notes

    def _encoder(self, found: RobotImport, rate: float, element: Element) -> dict[str, Imported]:
        """An encoder of the wheels, which gives odometry its rate, unless the scenario has one."""
        name = f"{found.name_prefix}wheels"
        found.names.add(name)
        entity = found.robot.entity
        joints = _drive_joints(self._data["entities"][entity]["motion"])
        sensors = self._data["sensors"]
        if name in sensors and sensors[name] is None:
            return {}
        if any(
            _is_encoder_of(sensors[other], entity, joints) for other in sensors if other != name
        ):
            return {}
        keys = present(type="encoder", parent=entity, frame=found.robot.root, joints=joints)
        return {
            name: Imported(
                keys | {"rate": rate, "topic": found.robot.namespaced("wheels")}, element
            )
        }

    def _add_sensor(self, name: str, imported: Imported) -> list[str]:
        """Add one sensor, with the keys that it takes from its world, and return any notes."""
        keys = sensor_beneath(self._data["sensors"].get(name), imported.keys)
        if keys["type"] == "magnetometer" and not self._has_own_georeference:
            keys = present(earth_field=self._world.magnetic_field()) | keys
        has_colour = keys["type"] == "camera" and "color" in keys.get("outputs", ["color"])
        if has_colour and self._world.is_foggy:
            keys = keys | {"environment": {"fog": True}}
        settings_type = SENSOR_TYPES.load(keys["type"]).settings
        self._lay_beneath(("sensors", name), keys, imported.element, settings_type)

        whole = self._data["sensors"][name]
        is_gnss = isinstance(whole, dict) and whole.get("type") == "gnss"
        if is_gnss and not (self._data.get("georeference") or self._world.is_on_earth):
            self._data["georeference"] = {"latitude_deg": 0, "longitude_deg": 0}
            return ["with no georeference, the world is at 0° N, 0° E, as in Gazebo"]
        return []

    def _lay_beneath(
        self, key: tuple[str, ...], keys: Keys, element: Element, settings_type: type[Settings]
    ) -> None:
        """Put imported `keys` at `key`, beneath the scenario's own. Another `type` hides them."""
        layer = Document(element.file, keys, {(): (element.file, element.line)})
        holder = self._data
        for name in key[:-1]:
            holder = holder[name]
        if key[-1] in holder:
            own = part(self._document, *key)
            kind = keys.get("type")
            if not isinstance(own.data, dict) or own.data.get("type", kind) != kind:
                return
            layer = merge(layer, own, settings_type)
        put(self._document, key, layer)


def _is_robot(entity: Keys, description: Description) -> bool:
    motion = entity.get("motion")
    if isinstance(description, Robot):
        jointed = any(joint.kind != "fixed" for joint in description.joints)
        return jointed or bool(motion) or bool(entity.get("import_sensors"))
    return isinstance(motion, dict) and motion.get("type") == "drive"


def _drive_joints(motion: Keys) -> list[object]:
    """The wheel and steering joints that a drive's keys name."""
    joints = []
    for block in (motion.get("wheels"), motion.get("steering")):
        for side in ("left", "right", "middle"):
            if isinstance(block, dict) and side in block:
                joints += listed(block[side])
    return joints


def _is_encoder_of(sensor: object, entity: str, joints: list[object]) -> bool:
    """Whether a scenario's sensor is an encoder of the entity that may read one of these joints."""
    if not isinstance(sensor, dict) or sensor.get("type") != "encoder":
        return False
    if str(sensor.get("parent")).partition("/")[0] != entity:
        return False
    read = sensor.get("joints")
    return not (joints and isinstance(read, list)) or any(joint in read for joint in joints)
