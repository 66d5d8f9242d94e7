"""Everything that one robot's description offers: sensors, a drive, and what has no place here."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from bm_sensors.formats.files import Files
from bm_sensors.formats.robot import Fitting
from bm_sensors.formats.xml_file import Element
from bm_sensors.scenario.importing.motion import import_motion, is_motion_plugin
from bm_sensors.scenario.importing.mounts import Body
from bm_sensors.scenario.importing.plugins import identity, is_classic, label
from bm_sensors.scenario.importing.sensors import LeftOutError, sensor_keys, wrench_keys
from bm_sensors.scenario.importing.tags import Keys, Tags, ros_name

# New Gazebo needs these to run its sensors at all. They hold no settings of a sensor.
_SENSOR_SYSTEMS = (
    "sensors",
    "imu",
    "navsat",
    "contact",
    "forcetorque",
    "magnetometer",
    "airpressure",
    "altimeter",
)


@dataclass(frozen=True)
class Imported:
    keys: Keys
    element: Element


class RobotImport:
    """`tag` starts the names of its sensors, and those in `unwanted` are not even read."""

    def __init__(
        self, body: Body, files: Files, tag: str, unwanted: Collection[str], *, drives: bool
    ) -> None:
        self.body, self.tag = body, tag
        self.sensors: dict[str, Imported] = {}
        self.names: set[str] = set()  # the unwanted included
        self.georeference: Keys | None = None  # where a plug-in says that the world is
        self.notes: list[str] = []
        self._topics: set[str] = set()
        self._unwanted = unwanted
        self.motion = import_motion(body, files, drives=drives)
        self.drive = self.motion.drive
        for fitting in body.robot.fittings:
            if is_motion_plugin(fitting.element):
                continue
            tags = Tags(fitting.element)
            try:
                if fitting.element.tag == "sensor" or "ftsensor" in identity(fitting.element):
                    self._sensor(tags, fitting)
                else:
                    self._plugin(tags, fitting)
                self._note(tags, label(fitting.element))
            except LeftOutError as why:
                self.notes.append(
                    fitting.element.note(f"{label(fitting.element)} is left out: {why}")
                )
        self.notes += self.motion.notes
        if self.motion.joint_states:
            name = f"{tag}joint_states"
            self.names.add(name)
            if name not in unwanted:
                self.sensors[name] = Imported(*self.motion.joint_states)

    def _sensor(self, sensor: Tags, fitting: Fitting) -> None:
        name = own = ros_name(fitting.element.get("name") or fitting.element.get("type"))
        count = 1
        while self.tag + name in self.names:
            count += 1
            name = f"{own}_{count}"
        self.names.add(self.tag + name)
        if self.tag + name in self._unwanted:
            sensor.take()
            return
        if fitting.element.tag == "sensor":
            keys = sensor_keys(sensor, fitting, self.body, name)
        else:
            keys = wrench_keys(sensor, self.body, fitting.prefix)
        # Gazebo lets sensors share a topic, as its cameras in one folder share camera_info.
        named = [(keys, "topic")] if keys["type"] != "camera" else []
        for holder, key in named + [
            (keys["topics"], tail) for tail in list(keys.get("topics", ()))
        ]:
            if holder[key] in self._topics:
                sensor.remark(
                    f"another sensor has /{holder[key]}, so it takes its own name instead"
                )
                holder[key] = self.body.own(name if key == "topic" else f"{name}/{key}")
            self._topics.add(holder[key])
        self.sensors[self.tag + name] = Imported(keys, fitting.element)

    def _plugin(self, plugin: Tags, fitting: Fitting) -> None:
        what = identity(plugin.element)
        if is_classic(plugin.element) or not any(f"{s}system" in what for s in _SENSOR_SYSTEMS):
            raise LeftOutError("there is nothing like this plug-in")
        plugin.take()

    def _note(self, tags: Tags, what: str) -> None:
        unread = ["left out " + ", ".join(paths)] if (paths := tags.unread()) else []
        if remarks := [*dict.fromkeys(tags.remarks), *unread]:
            self.notes.append(tags.element.note(f"{what}: " + "; ".join(remarks)))
