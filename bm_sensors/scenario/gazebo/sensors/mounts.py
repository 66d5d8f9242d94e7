"""Where an imported sensor sits, and the frame that its messages name."""

from __future__ import annotations

import numpy as np
from transforms3d.euler import mat2euler

from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.formats.description import Robot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

SHARED_FRAMES = (WORLD, "map", "odom")  # plug-ins name these without moving their data there


class GazeboRobot:
    """A robot that is being imported: its links and joints, and the frames given to its sensors.

    `poses` are its links' in the root, with every joint at 0. `prefix` is its namespace.
    """

    def __init__(self, entity: str, description: Robot, prefix: str) -> None:
        self.entity = entity
        self.description = description
        self._prefix = prefix
        self.namespaces: set[str] = set()  # the first parts of the names given to `namespaced`
        self.root = description.links[0].name
        self.links = {link.name: link for link in description.links}
        self.movable = {joint.name: joint for joint in description.joints if joint.kind != "fixed"}
        self.poses = description.rest_poses()
        self._frames: dict[str, tuple[str, Pose] | None] = {}  # added to tf, with link and pose
        # By link, the topmost link that it is fixed to.
        self._rigid_roots = {name: name for name in self.links}
        for joint in description.joints:
            if joint.kind == "fixed":
                self._rigid_roots[joint.child] = self._rigid_roots[joint.parent]

    def link_named(self, frame: str) -> str | None:
        """Return the link that a frame names, perhaps with a namespace or Gazebo's scopes."""
        last = frame.rpartition("/")[2]
        names = (frame, last, last.rpartition("::")[2])
        return next((name for name in names if name in self.links), None)

    def offset(self, link: str, other: str) -> Pose | None:
        """Return the pose of `other` in `link`, if they are fixed to each other."""
        if self._rigid_roots[link] != self._rigid_roots[other]:
            return None
        return self.poses[link].inverse() @ self.poses[other]

    def namespaced(self, name: str) -> str:
        """Return a topic or frame in the robot's namespace."""
        self.namespaces.add(name.partition("/")[0])
        return name if name.startswith(self._prefix) else self._prefix + name

    def mount_on(self, sensor: Tags, link: str, X_LS: Pose, frame: str, name: str) -> Keys:
        """Mount a sensor whose reading depends on its parent link, so that it stays on `link`."""
        if frame and self.link_named(frame) not in (None, link):
            sensor.remark(f"its messages are in its own frame, not in '{frame}'")
            frame = ""
        return self.mount(sensor, link, X_LS, frame, name)

    def mount(self, sensor: Tags, link: str, X_LS: Pose, frame: str, name: str) -> Keys:
        """Return the keys that mount the sensor `name` at `X_LS` on `link`.

        `frame` is the one that the file names, if any. tf never moves a link for a sensor.
        """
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
        wanted = f"{name}_link"
        if wanted in self.links:
            wanted = f"{name}_frame"
        own = self.add_frame(sensor, wanted, (link, X_LS))
        if frame:
            sensor.remark(f"it moves against the link '{named}', so its frame is '{own}'")
        return present(parent=parent, pose=pose_keys(X_LS), frame=own)

    def add_frame(self, sensor: Tags, wanted: str, place: tuple[str, Pose] | None = None) -> str:
        """Add a frame and return its name. Sensors at one `place` (link, pose) may share it."""
        name = wanted
        count = 1
        while name in self.links or not self._is_free(self.namespaced(name), place):
            count += 1
            name = f"{wanted}_{count}"
        if name != wanted:
            sensor.remark(f"the frame '{wanted}' is taken, so it has '{self.namespaced(name)}'")
        self._frames[self.namespaced(name)] = place
        return self.namespaced(name)

    def _is_free(self, frame: str, place: tuple[str, Pose] | None) -> bool:
        if frame not in self._frames:
            return True
        other = self._frames[frame]
        return bool(place and other and place[0] == other[0] and place[1].close_to(other[1]))


def pose_keys(pose: Pose) -> Keys:
    """Return a pose as a scenario gives it."""
    parts = {"xyz": pose.position, "rpy": np.array(mat2euler(pose.rotation))}
    rounded = {key: values.round(12) + 0.0 for key, values in parts.items()}
    return {key: values.tolist() for key, values in rounded.items() if values.any()}
