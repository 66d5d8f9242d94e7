"""What a plug-in is, and the topics that it uses after its namespace and remappings."""

from __future__ import annotations

import re

from bm_sensors.formats.xml_file import Element
from bm_sensors.scenario.importing.tags import Tags, ros_name

# A remapping, `FROM:=TO`, which `NODE:` before it restricts to one node.
_RULE = re.compile(r"(?:(\w+):(?!=|//))?(\S+?)\s*:=\s*(\S+)")


def identity(plugin: Element) -> str:
    """Its library in letters and digits: `libgazebo_ros_imu.so` is `libgazeborosimuso`."""
    name = plugin.get("name") if "::" in plugin.get("name") else ""
    return re.sub("[^a-z0-9]", "", (plugin.get("filename").rpartition("/")[2] + name).lower())


def is_classic(plugin: Element) -> bool:
    return not re.search("gzsim|ign(ition)?gazebo", identity(plugin))


def label(element: Element) -> str:
    kind = element.get("type") if element.tag == "sensor" else element.get("filename")
    return f"<{element.tag}> '{element.get('name')}' ({kind})"


def topic_name(text: str) -> str:
    """A valid relative name. Gazebo's own names are looser, and its slashes are often doubled."""
    return "/".join(ros_name(part) for part in text.split("/") if part)


class Node:
    """The ROS node of a Gazebo Classic plug-in. `name` replaces the plug-in's as the node's."""

    def __init__(self, plugin: Tags, name: str = "") -> None:
        self._plugin = plugin
        self._name = name or plugin.element.get("name")
        self.namespace = plugin.text("ros/namespace", "robot_namespace").strip("/")
        self._rules = [
            (self._full(old), self._full(new), tags)
            for tags in (*plugin.all("ros/remapping"), *plugin.all("ros/argument"))
            for node, old, new in _RULE.findall(tags.element.text)
            if node in ("", self._name)
        ]

    def topic(self, default: str, *tags: str, folder: str = "") -> str:
        """ROS 2 remaps `default`. ROS 1 names the topic in one of `tags`, within `folder`."""
        written = self._plugin.text(*tags)
        if written and folder and not written.startswith("/"):
            written = f"{folder}/{written}"
        for name in filter(None, (default, written)):
            for old, new, rule in self._rules:
                if old == self._full(name):
                    rule.take()
                    return topic_name(new)
        return topic_name(self._full(written or default))

    def _full(self, name: str) -> str:
        name = name.removeprefix("rostopic://")
        if name.startswith("~"):
            name = f"{self._name}/{name[1:]}"
        parts = (name if name.startswith("/") else f"{self.namespace}/{name}").split("/")
        return "/".join(filter(None, parts))
