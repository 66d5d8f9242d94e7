"""Everything that one robot's description offers: sensors, a drive, and what has no place here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.formats.description import GazeboElement
from bm_sensors.formats.locate import Files
from bm_sensors.formats.sdf.label_plugin import is_label_plugin
from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.drives.control_sensors import with_broadcast_calibration
from bm_sensors.scenario.gazebo.drives.motion import import_motion, is_motion_plugin
from bm_sensors.scenario.gazebo.mjcf import import_mjcf
from bm_sensors.scenario.gazebo.plugins import identity, is_classic, label
from bm_sensors.scenario.gazebo.rotors import is_rotor_plugin
from bm_sensors.scenario.gazebo.sensors.hector import hector_georeference
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.sensors.reader import find_sources, is_sensor, sensor_keys
from bm_sensors.scenario.gazebo.sensors.realsense import (
    RealSenseStream,
    is_realsense,
    realsense_streams,
)
from bm_sensors.scenario.gazebo.sensors.source import LeftOutError
from bm_sensors.scenario.gazebo.tags import Keys, Tags, ros_name, unused_name

# New Gazebo needs these to run its sensors at all.
_SENSOR_SYSTEMS = (
    "sensors",
    "imu",
    "navsat",
    "contact",
    "forcetorque",
    "magnetometer",
    "airpressure",
    "altimeter",
    "cpulidar",
)
RESERVED = ("truth", "world")  # the world node's topics are under these


@dataclass(frozen=True)
class Imported:
    """Scenario keys, and the element that they came from."""

    keys: Keys
    element: Element


class RobotImport:
    """The sensors and drive of one robot, with `notes` on all that is not carried over.

    `name_prefix` starts the names of its sensors, and those in `unwanted` are not even read.
    `controllers` are further parameter files for ros2_control.
    """

    def __init__(
        self,
        robot: GazeboRobot,
        files: Files,
        name_prefix: str,
        unwanted: Collection[str],
        *,
        drives: bool,
        controllers: Sequence[Path] = (),
    ) -> None:
        self.robot = robot
        self.name_prefix = name_prefix
        self.sensors: dict[str, Imported] = {}
        self.names: set[str] = set()  # the unwanted included
        self.georeference: Keys | None = None  # where a plug-in says that the world is
        self.notes: list[str] = []
        self._topics: set[str] = set()
        self._unwanted = unwanted
        self.motion = import_motion(robot, files, drives=drives, controllers=controllers)
        if robot.description.mjcf:
            import_mjcf(robot, robot.description.mjcf, self.motion)
        self.drive = self.motion.drive
        self._streams: dict[str, RealSenseStream] = {}  # by the name of a sensor
        placements = robot.description.gazebo_elements
        # A RealSense plug-in goes first, as it speaks for sensors anywhere in the file.
        for placement in sorted(placements, key=lambda each: not is_realsense(each.element)):
            if not (is_motion_plugin(placement.element) or is_rotor_plugin(placement.element)):
                self._add(placement)
        self.notes += self.motion.notes
        for wanted, source in self.motion.sensors.items():
            name = unused_name(name_prefix + wanted, self.names)
            self.names.add(name)
            if name not in unwanted:
                self.sensors[name] = Imported(*source)
        if self.motion.joint_states:
            name = f"{name_prefix}joint_states"
            self.names.add(name)
            if name not in unwanted:
                self.sensors[name] = Imported(*self.motion.joint_states)

    def _add(self, placement: GazeboElement) -> None:
        element, tags = placement.element, Tags(placement.element)
        if is_label_plugin(element) and element.usage.whole:
            return  # it was read with the shapes
        try:
            if is_sensor(element):
                self._add_sensors(tags, placement)
            elif is_realsense(element):
                self._streams |= realsense_streams(tags, self.robot)
            else:
                _check_system(tags)
        except LeftOutError as why:
            self.notes.append(element.note(f"{label(element)} is left out: {why}"))
            return
        remarks = [*dict.fromkeys(tags.remarks), *tags.misread()]
        unread = tags.unread()
        if unread:
            remarks.append("left out " + ", ".join(unread))
        if remarks:
            self.notes.append(element.note(f"{label(element)}: " + "; ".join(remarks)))

    def _add_sensors(self, tags: Tags, placement: GazeboElement) -> None:
        element = placement.element
        name = self._new_name(element)
        if self.name_prefix + name in self._unwanted:
            tags.take()
            return
        broadcast = self.motion.broadcasters.get(element.get("name"), {})
        sources = find_sources(tags, placement, self.robot, broadcast=bool(broadcast))
        for index, source in enumerate(sources):
            if index:
                name = self._new_name(element)
            if self.name_prefix + name in self._unwanted:
                source.plugin.take()
                continue
            given = {} if source.plugin else broadcast
            stream = None if source.plugin else self._streams.get(element.get("name"))
            if stream:
                keys = stream.applied_to(sensor_keys(source, name, {"frame": stream.frame}))
            else:
                keys = with_broadcast_calibration(sensor_keys(source, name, given), given)
            if source.published_by("hectorgazeborosgps"):
                self._set_georeference(source.plugin)
            self._claim_topics(tags, keys, name)
            self.sensors[self.name_prefix + name] = Imported(keys, element)

    def _new_name(self, element: Element) -> str:
        """Take an unused name for a sensor, and return it without the prefix."""
        nearest = ros_name(element.get("name") or element.get("type"))
        name = unused_name(self.name_prefix + nearest, self.names)
        self.names.add(name)
        return name.removeprefix(self.name_prefix)

    def _set_georeference(self, plugin: Tags) -> None:
        place = hector_georeference(plugin)
        if self.georeference and place != self.georeference:
            plugin.remark("it takes the reference point of the first GPS plug-in")
        self.georeference = self.georeference or place

    def _claim_topics(self, sensor: Tags, keys: Keys, name: str) -> None:
        """Gazebo lets sensors share a topic, as its cameras in one folder share camera_info."""
        if keys["type"] == "camera":
            holder = keys.get("topics", {})
            own = {suffix: f"{name}/{suffix}" for suffix in holder}
        else:
            holder = keys
            own = {"topic": name, "velocity_topic": f"{name}/velocity"}
        for key in [key for key in own if key in holder]:
            topic = holder[key]
            if topic in self._topics or topic.partition("/")[0] in RESERVED:
                holder[key] = self.robot.namespaced(own[key])
                sensor.remark(f"/{topic} is taken, so it sends on /{holder[key]}")
            self._topics.add(holder[key])
        if keys.get("scan_and_cloud"):
            topic = keys["topic"]
            other = topic.removesuffix("/points") if "vertical" in keys else f"{topic}/points"
            if other in self._topics:
                del keys["scan_and_cloud"]
            self._topics.add(other)


def _check_system(plugin: Tags) -> None:
    """The systems that run new Gazebo's sensors are harmless. Any other plug-in is unknown."""
    library = identity(plugin.element)
    if is_classic(plugin.element) or not any(f"{s}system" in library for s in _SENSOR_SYSTEMS):
        raise LeftOutError("there is nothing like this plug-in")
    plugin.ignore("render_engine", "disable_on_drained_battery")
    plugin.accept("use_units_gauss", "false")
    plugin.accept("use_earth_frame_ned", "false")
