"""The `<state>` that Gazebo Classic saves with a world, which overrides what the world declares."""

from __future__ import annotations

from dataclasses import dataclass, field

from bm_sensors.core.frames import Pose
from bm_sensors.formats.sdf.shapes import read_pose, read_vector
from bm_sensors.formats.xml.element import Element, Vector


@dataclass
class SavedState:
    """The content of a world's `<state>`. Poses are in the world, and names are in full."""

    poses: dict[str, Pose] = field(default_factory=dict)  # of models and links
    light_poses: dict[str, Pose] = field(default_factory=dict)
    scales: dict[str, Vector] = field(default_factory=dict)  # of models
    insertions: list[Element] = field(default_factory=list)
    deletions: set[str] = field(default_factory=set)

    def add(self, state: Element) -> None:
        """Read a `<state>`. Its times and velocities do not matter to what is held in place."""
        state.accept()
        for insertions in state.all("insertions"):
            self.insertions += insertions.all("model", "light")
        for deletions in state.all("deletions"):
            self.deletions |= {name.text.strip() for name in deletions.all("name")}
        for light in state.all("light", "light_state"):
            pose = light.find("pose")
            if pose:
                self.light_poses[light.get("name")] = read_pose(pose)
        self._add_poses(state, "")

    def _add_poses(self, holder: Element, prefix: str) -> None:
        for element in holder.all("model", "model_state", "link", "link_state"):
            name = prefix + element.require("name").removeprefix(prefix)
            pose = element.find("pose")
            if pose:
                self.poses[name] = read_pose(pose)
            if element.tag.startswith("model"):
                self.scales[name] = read_vector(element, "scale")
                if min(self.scales[name]) <= 0:
                    raise element.child("scale").error("a model's scale must be positive")
                self._add_poses(element, f"{name}::")
