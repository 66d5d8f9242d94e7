"""Where an imported sensor sits, and the frame that its messages name."""

from __future__ import annotations

import numpy as np
from transforms3d.euler import mat2euler

from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.formats.description import Robot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

SHARED_FRAMES = (WORLD, "map", "odom")  # plug-ins name these without moving their data there


class Body:
    """A robot as an entity, with its links' poses in the root while every joint is at 0."""

    def __init__(self, entity: str, robot: Robot, prefix: str) -> None:
        self.entity, self.robot, self._prefix = entity, robot, prefix
        self.root = robot.links[0].name
        self.links = {link.name: link for link in robot.links}
        self.movable = {joint.name: joint for joint in robot.joints if joint.kind != "fixed"}
        self.poses = robot.rest_poses()
        self._frames: dict[str, tuple[str, Pose] | None] = {}  # added to tf, with link and pose
        self._groups = {self.root: self.root}
        for joint in robot.joints:
            fixed = joint.kind == "fixed"
            self._groups[joint.child] = self._groups[joint.parent] if fixed else joint.child

    def link_named(self, frame: str) -> str | None:
        """Files add a namespace or Gazebo's scopes to a link's name."""
        last = frame.rpartition("/")[2]
        names = (frame, last, last.rpartition("::")[2])
        return next((name for name in names if name in self.links), None)

    def offset(self, link: str, other: str) -> Pose | None:
        """`other` in `link`, if they are fixed to each other."""
        if self._groups[link] != self._groups[other]:
            return None
        return self.poses[link].inverse() @ self.poses[other]

    def own(self, name: str) -> str:
        """A topic or frame in the robot's namespace."""
        return name if name.startswith(self._prefix) else self._prefix + name

    def mount_on(self, sensor: Tags, link: str, X_LS: Pose, frame: str, name: str) -> Keys:
        """As `mount`, for a sensor whose reading depends on which link is its parent."""
        named = self.link_named(frame) if frame else None
        if named not in (None, link):
            sensor.remark(f"its messages are in its own frame, not in '{frame}'")
            frame = ""
        return self.mount(sensor, link, X_LS, frame, name)

    def mount(self, sensor: Tags, link: str, X_LS: Pose, frame: str, name: str) -> Keys:
        """`frame` is the one that the file names, if any. tf never moves a link for a sensor."""
        parent = f"{self.entity}/{link}"
        named = self.link_named(frame) if frame else link
        if named is None and frame.strip("/") in SHARED_FRAMES:
            sensor.remark(f"its messages are in its own frame, not in '{frame}'")
            return self.mount(sensor, link, X_LS, "", name)
        if named is None:
            own = self.add_frame(sensor, frame.strip("/"), (link, X_LS))
            return present(parent=parent, pose=pose_keys(X_LS), frame=own)
        X_FL = self.offset(named, link)
        on_frame: Keys = {"parent": f"{self.entity}/{named}", "frame": named}
        if X_FL is not None and (X_FL @ X_LS).close_to(IDENTITY):
            return on_frame
        if X_FL is not None and frame:
            sensor.remark(f"its <pose> is off its frame '{named}', so that is a misalignment")
            return on_frame | {"calibration": {"misalignment": pose_keys(X_FL @ X_LS)}}
        wanted = f"{name}_frame" if f"{name}_link" in self.links else f"{name}_link"
        own = self.add_frame(sensor, wanted, (link, X_LS))
        if frame:
            sensor.remark(f"it moves against the link '{named}', so its frame is '{own}'")
        return present(parent=parent, pose=pose_keys(X_LS), frame=own)

    def add_frame(self, sensor: Tags, wanted: str, place: tuple[str, Pose] | None = None) -> str:
        """The name for a new frame. Sensors with one `place`, a link and a pose, may share it."""
        name, count = wanted, 1
        while name in self.links or not self._is_free(self.own(name), place):
            count += 1
            name = f"{wanted}_{count}"
        if name != wanted:
            sensor.remark(f"the frame '{wanted}' is taken, so it has '{self.own(name)}'")
        self._frames[self.own(name)] = place
        return self.own(name)

    def _is_free(self, frame: str, place: tuple[str, Pose] | None) -> bool:
        if frame not in self._frames:
            return True
        other = self._frames[frame]
        return bool(place and other and place[0] == other[0] and place[1].close_to(other[1]))


def pose_keys(pose: Pose) -> Keys:
    """A pose as a scenario gives it."""
    parts = {"xyz": pose.position, "rpy": np.array(mat2euler(pose.rotation))}
    rounded = {key: values.round(12) + 0.0 for key, values in parts.items()}
    return {key: values.tolist() for key, values in rounded.items() if values.any()}
