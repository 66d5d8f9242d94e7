"""What a plug-in is, and the topics that it uses after its namespace and remappings."""

from __future__ import annotations

import re
from dataclasses import replace

from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.tags import Keys, Tags, ros_name

# A remapping, `FROM:=TO`, which `NODE:` before it restricts to one node.
_RULE = re.compile(r"(?:(\w+):(?!=|//))?(\S+?)\s*:=\s*(\S+)")
_ONLY_ROS_1 = "gazeboros(gpu|block)?laser|gazeborosrange|openni|depthcamera|multicamera|hector"
_ONLY_ROS_2 = "raysensor|gpssensor"
_POLICIES = {
    "reliability": ("reliable", "best_effort"),
    "durability": ("volatile", "transient_local"),
}
_ROS_2_TAGS = ("ros", "frame_name", "camera_name", "body_name", "joint_name")


def identity(plugin: Element) -> str:
    """Return its library in letters and digits: `libgazebo_ros_imu.so` is `libgazeborosimuso`."""
    library = plugin.get("filename").rpartition("/")[2]
    if "::" in plugin.get("name"):
        library += plugin.get("name")  # new Gazebo names the class inside the library
    return re.sub("[^a-z0-9]", "", library.lower())


def in_dialect(plugin: Tags) -> Tags:
    """Return a sensor's plug-in, made `exact` if it is for ROS 2, which ignores ROS 1's spellings.

    Several libraries have one name in both, and then only their tags tell them apart.
    """
    library = identity(plugin.element)
    tags = [child.tag for child in plugin.element.children]
    if re.search(_ONLY_ROS_1, library):
        return plugin
    if re.search(_ONLY_ROS_2, library) or any(tag in _ROS_2_TAGS for tag in tags):
        return replace(plugin, exact=True)
    camel_case = any(re.search("[a-z][A-Z]", tag) for tag in tags)
    return replace(plugin, exact=not camel_case)


def is_classic(plugin: Element) -> bool:
    """Return whether the plug-in is for Gazebo Classic."""
    return not re.search("gzsim|ign(ition)?gazebo", identity(plugin))


def label(element: Element) -> str:
    """Return the name by which a warning refers to a sensor or plug-in."""
    kind = element.get("type") if element.tag == "sensor" else element.get("filename")
    return f"<{element.tag}> '{element.get('name')}' ({kind})"


def topic_name(text: str) -> str:
    """Return a valid relative topic. Gazebo's names are looser, and often double their slashes."""
    return "/".join(ros_name(part) for part in text.split("/") if part)


class Node:
    """The ROS node of a Gazebo Classic plug-in. `name` replaces the plug-in's as the node's.

    `prefix` is the robot's namespace, with its slash. It goes before the node's private topics.
    """

    def __init__(self, plugin: Tags, name: str = "", prefix: str = "") -> None:
        self._plugin = plugin
        self._prefix = prefix
        self._name = name or plugin.element.get("name")
        self.namespace = plugin.text("ros/namespace", "robot_namespace").strip("/")
        self._rules = [
            (self._full(old), self._full(new), tags)
            for tags in (*plugin.all("ros/remapping"), *plugin.all("ros/argument"))
            for node, old, new in _RULE.findall(tags.element.text)
            if node in ("", self._name)
        ]

    def topic(self, default: str, *tags: str, folder: str = "") -> str:
        """Return one of the node's topics, with its namespace.

        ROS 2 remaps `default`. ROS 1 names the topic in one of `tags`, within `folder`.
        """
        written = self._plugin.text(*tags)
        if written and folder and not written.startswith("/"):
            written = f"{folder}/{written}"
        for name in filter(None, (default, written)):
            for old, new, rule in self._rules:
                if old == self._full(name):
                    rule.take()
                    return topic_name(new)
        topic = topic_name(self._full(written or default))
        if (written or default).startswith("~") and not self.namespace:
            return self._prefix + topic  # even if the node has the namespace's name
        return topic

    def qos(self, topic: str) -> Keys:
        """Return the QoS keys that `<ros><qos>` gives a topic, named as after remapping."""
        keys: Keys = {}
        for entry in self._plugin.all("ros/qos/topic"):
            if topic_name(self._full(entry.element.get("name"))) != topic:
                continue
            for policy, values in _POLICIES.items():
                setting = entry.first(f"publisher/{policy}")
                if setting.element.text.strip() in values:
                    keys[policy] = setting.take()
            history = entry.first("publisher/history")
            if history.element.text.strip() == "keep_last":
                history.take()
                keys["depth"] = round(history.element.number("depth"))
        return keys

    def _full(self, name: str) -> str:
        name = name.removeprefix("rostopic://")
        if name.startswith("~"):
            name = f"{self._name}/{name[1:]}"
        if not name.startswith("/"):
            name = f"{self.namespace}/{name}"
        return "/".join(filter(None, name.split("/")))


def check_tf_topic(node: Node, tags: Tags) -> None:
    """Remark on a remapping that takes a node's transforms away from /tf."""
    topic = node.topic("/tf")
    if topic != "tf":
        tags.remark(f"transforms go to /tf, not to /{topic}")
