"""Writes imported sensors and drives into a scenario, beneath the keys that it has itself.

The result imports nothing, so the scenario that is kept with a recording shows every value.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path

from bm_sensors.core.errors import Problems, setting_error, unknown
from bm_sensors.core.settings import listed
from bm_sensors.formats.description import Description, Robot
from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.gazebo.drives.yielding import yield_drive_to
from bm_sensors.scenario.gazebo.overrides import importing_entities, is_whole
from bm_sensors.scenario.gazebo.robot import Imported, RobotImport
from bm_sensors.scenario.gazebo.sensors.mounts import Body
from bm_sensors.scenario.gazebo.sensors.yielding import yield_to
from bm_sensors.scenario.gazebo.tags import Keys, present
from bm_sensors.scenario.gazebo.world_robots import add_world_robots
from bm_sensors.scenario.inputs import Described, read_entities
from bm_sensors.scenario.layers import merge, part, put
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.world.drive.settings import DriveSettings


def import_robots(document: Document, base: Path) -> Described | None:
    """Change `document` in place. Return what was read, if any entity has `import_sensors`."""
    add_world_robots(document, base)
    data = document.data
    if not (names := importing_entities(data)):
        return None
    # Until they are merged, these keys may be incomplete.
    entities = dict(data["entities"])
    entities |= {name: entities[name] | {"motion": None} for name in names}
    sensors = data.get("sensors")
    rest: Keys = {"sensors": {}} if isinstance(sensors, dict | None) else {}
    described = read_entities(data | rest | {"entities": entities}, base)
    data["sensors"] = sensors or {}

    merger, problems = _Merger(document, described, bool(data.get("georeference"))), Problems()
    several = sum(_is_robot(e, described.descriptions[n]) for n, e in data["entities"].items()) > 1
    for name in names:
        with problems.under("entities", name, "import_sensors"):
            merger.add(name, several=several)
    problems.raise_any()
    merger.finish()
    return described


def _is_robot(entity: Keys, description: Description) -> bool:
    motion = entity.get("motion")
    if isinstance(description, Robot):
        jointed = any(joint.kind != "fixed" for joint in description.joints)
        return jointed or bool(motion) or bool(entity.get("import_sensors"))
    return isinstance(motion, dict) and motion.get("type") == "drive"


def _counts_any(sensor: object, entity: str, joints: list[object]) -> bool:
    """Whether a scenario's sensor is an encoder of the entity that may read one of these joints."""
    if not isinstance(sensor, dict) or sensor.get("type") != "encoder":
        return False
    read = sensor.get("joints")
    overlaps = not (joints and isinstance(read, list)) or any(joint in read for joint in joints)
    return overlaps and str(sensor.get("parent")).partition("/")[0] == entity


@dataclass
class _Merger:
    """Adds one robot after another to a scenario."""

    document: Document
    described: Described
    has_georeference: bool  # of the scenario's own
    _names: set[str] = field(default_factory=set)  # of all sensors that the files offer

    def add(self, name: str, *, several: bool) -> None:
        data, robot = self.document.data, self.described.descriptions[name]
        entity, own = data["entities"][name], data["sensors"]
        if robot.is_world:
            self.described.left_out[name].append("no model of this world has a sensor or a drive")
            entity["import_sensors"] = False
            return
        if not isinstance(robot, Robot):
            cause = "this needs a urdf, or an sdf with a model that has joints, sensors or plug-ins"
            raise setting_error(cause)
        motion = entity.get("motion", {})
        drives = isinstance(motion, dict) and motion.get("type", "drive") == "drive"
        body = Body(name, robot, f"{name}/" if several else "")
        unwanted = [sensor for sensor, keys in own.items() if keys is None]
        tag = f"{name}_" if several else ""
        files = self.described.files
        controllers = [files.find(path) for path in listed(entity.pop("controllers", []))]
        found = RobotImport(body, files, tag, unwanted, drives=drives, controllers=controllers)
        sensors = found.sensors
        if found.drive:
            drive, element = found.drive
            keys = yield_drive_to(motion, drive.motion)
            self._put(("entities", name), "motion", Imported(keys, element))
            if not drive.sends_tf:
                self._put(("entities", name), "tf", Imported({"odometry": False}, element))
            sensors |= self._encoder(found, drive.rate, element)
        if found.motion.joints:
            initial, _ = found.motion.joints
            own_joints = entity.get("joints") or {}
            entity["joints"] = initial | own_joints if isinstance(own_joints, dict) else own_joints
        if found.georeference and not self.has_georeference:
            data["georeference"] = found.georeference
        self._names |= found.names
        for sensor, imported in sensors.items():
            imported = self._in_world(yield_to(own.get(sensor), imported))
            self._put(("sensors",), sensor, imported)
            is_placed = data.get("georeference") or self.described.world.is_on_earth
            if own[sensor].get("type") == "gnss" and not is_placed:
                data["georeference"] = {"latitude_deg": 0, "longitude_deg": 0}
                found.notes.append("with no georeference, the world is at 0° N, 0° E, as in Gazebo")
        entity["import_sensors"] = False
        self.described.left_out[name] += found.notes
        is_taken_loose = "model" in entity and any(each.is_loose for each in robot.robots)
        if is_taken_loose and not entity.get("motion"):
            note = "held in place, though not <static>; `motion: {type: dynamics}` lets it fall"
            self.described.left_out[name].append(note)
        if not (robot.gazebo_elements or controllers):
            note = "the file has no <sensor> or <plugin>; they may be in a separate Gazebo file"
            self.described.left_out[name].append(note)

    def finish(self) -> None:
        """A null has now done its work, and a partial sensor must have found its other half."""
        sensors, problems = self.document.data["sensors"], Problems()
        for name, keys in list(sensors.items()):
            if name in self._names and keys is None:
                del sensors[name]
            elif keys is None or (isinstance(keys, dict) and not is_whole(keys)):
                with problems.under("sensors", name):
                    cause = unknown("imported sensor", name, self._names)
                    raise setting_error(cause + " (a new sensor needs a type)")
        problems.raise_any()

    def _encoder(self, found: RobotImport, rate: float, element: Element) -> dict[str, Imported]:
        """Odometry takes its rate from the sensor that reads the wheels."""
        data, name, entity = self.document.data, f"{found.tag}wheels", found.body.entity
        found.names.add(name)
        motion = data["entities"][entity]["motion"]
        parts = [motion[k] for k in ("wheels", "steering") if isinstance(motion.get(k), dict)]
        sides = [p[side] for p in parts for side in ("left", "right", "middle") if side in p]
        joints = [joint for side in sides for joint in (side if isinstance(side, list) else [side])]
        for other, keys in data["sensors"].items():
            if (keys is None) if other == name else _counts_any(keys, entity, joints):
                return {}
        keys = present(type="encoder", parent=entity, frame=found.body.root, joints=joints)
        return {name: Imported(keys | {"rate": rate, "topic": found.body.own("wheels")}, element)}

    def _in_world(self, imported: Imported) -> Imported:
        """With the keys that a Gazebo sensor takes from its world."""
        keys, world = dict(imported.keys), self.described.world
        if keys["type"] == "magnetometer" and not self.has_georeference:
            keys = present(earth_field=world.magnetic_field()) | keys
        if (
            keys["type"] == "camera"
            and world.is_foggy
            and "color" in keys.get("outputs", ["color"])
        ):
            keys["environment"] = {"fog": True}
        return Imported(keys, imported.element)

    def _put(self, holder_key: tuple[str, ...], name: str, imported: Imported) -> None:
        document, key, element = self.document, (*holder_key, name), imported.element
        layer = Document(element.file, imported.keys, {(): (element.file, element.line)})
        if name in reduce(getitem, holder_key, document.data):
            own, kind = part(document, *key), imported.keys.get("type")
            if isinstance(own.data, dict) and own.data.get("type", kind) == kind:
                if own.data.get("commands") is not None:
                    layer.data = {k: v for k, v in layer.data.items() if k != "cmd_vel"}
                is_sensor = holder_key == ("sensors",)
                layer = merge(
                    layer,
                    own,
                    SENSOR_TYPES.load(str(kind)).settings if is_sensor else DriveSettings,
                )
            else:
                layer = own
        put(document, key, layer)
