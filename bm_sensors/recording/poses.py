"""Collects poses over time, from pose messages and from tf."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from bm_sensors.core.arrays import Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of
from bm_sensors.truth.pose_series import PoseSeries

POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
)


class PoseLog:
    """Collects the poses of one topic or tf edge, from messages of any of `POSE_TYPES`."""

    def __init__(self) -> None:
        self.frame = self.child_frame = ""
        self._frames: list[tuple[int, str, str]] = []  # from which stamp on, and the two frames
        self._stamps = array("q")
        self._values = array("d")  # x, y, z and a quaternion for each message

    @property
    def stamps(self) -> Ints:
        """The stamp of every message, valid or not, in the order of arrival."""
        return np.array(self._stamps, np.int64)

    def add(self, message: Message) -> None:
        """Take the next message."""
        if hasattr(message, "transform"):
            p, q = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            p, q = pose.position, pose.orientation
        self.frame = message.header.frame_id.removeprefix("/")
        self.child_frame = getattr(message, "child_frame_id", "").removeprefix("/")
        self._stamps.append(stamp_of(message.header.stamp))
        self._values.extend((p.x, p.y, p.z, q.x, q.y, q.z, q.w))
        if not self._frames or self._frames[-1][1:] != (self.frame, self.child_frame):
            self._frames.append((self._stamps[-1], self.frame, self.child_frame))

    def frames_at(self, stamp: int) -> tuple[str, str]:
        """Return the frame and the child frame of the last message up to a stamp, or the first."""
        earlier = (entry for entry in reversed(self._frames) if entry[0] <= stamp)
        return next(earlier, self._frames[0])[1:]

    def as_received(self, times: Ints | None = None) -> PoseSeries:
        """Return the poses in the order of arrival. `times` replace the messages' stamps."""
        stamps = self.stamps if times is None else times
        values = np.array(self._values).reshape(-1, 7)
        valid = (np.abs(values) < 1e100).all(1) & (np.abs(values[:, 3:]).max(1, initial=0) > 1e-6)
        rotations = np.empty((0, 3, 3))
        if valid.any():
            rotations = Rotation.from_quat(values[valid, 3:]).as_matrix()
        return PoseSeries(stamps[valid], Pose(values[valid, :3], rotations), stamps[~valid])

    def poses(self) -> PoseSeries:
        """Return the poses sorted by stamp. Of several with one stamp, the last counts."""
        received = self.as_received()
        stamps, from_end = np.unique(received.stamps[::-1], return_index=True)
        return PoseSeries(
            stamps, received.select(len(received.stamps) - 1 - from_end), received.invalid
        )


class Transforms:
    """Collects the edges on `/tf` and `/tf_static`, and finds chains of them."""

    def __init__(self) -> None:
        self._edges: dict[str, dict[str, PoseLog]] = defaultdict(dict)  # by child, then parent
        self._static: set[PoseLog] = set()
        self.true_edges: set[tuple[str, str]] = set()  # parent and child

    def mark_true(self, message: Message) -> None:
        """Leave these edges out of every lookup: open truth published them, not an estimator."""
        for edge in message.transforms:
            self.true_edges.add((edge.header.frame_id, edge.child_frame_id))

    def add(
        self, message: Message, static: bool, keep: Callable[[Message], bool] = lambda edge: True
    ) -> None:
        """Take the edges of a `TFMessage` that `keep` accepts. `static` is for `/tf_static`."""
        for edge in filter(keep, message.transforms):
            parents = self._edges[edge.child_frame_id.removeprefix("/")]
            log = parents.setdefault(edge.header.frame_id.removeprefix("/"), PoseLog())
            log.add(edge)
            if static:
                self._static.add(log)

    def fixed(self, parent: str, child: str, before: int) -> Pose | None:
        """Return the pose of `child` in `parent`, or None unless static edges join them.

        An edge that has changed counts as it was just `before` that stamp.
        """
        chain = self._chain(parent, child)
        if chain is None or not self._static.issuperset(chain):
            return None
        pose = IDENTITY
        for edge in (_latest(log.poses(), before) for log in chain):
            if not len(edge.stamps):
                return None
            pose = pose @ edge.poses[-1]
        return pose

    def moving(self, parent: str, child: str, before: int) -> list[tuple[PoseSeries, bool]] | None:
        """Return the edges from `parent` down to `child`, each with whether it is static.

        A static edge that has changed counts as it was just `before` that stamp.
        """
        chain = self._chain(parent, child)
        if chain is None:
            return None
        return [
            (_latest(log.poses(), before), True) if log in self._static else (log.poses(), False)
            for log in chain
        ]

    def _chain(self, parent: str, child: str) -> list[PoseLog] | None:
        """Search breadth first, because a frame may have had several parents."""
        chains: dict[str, list[PoseLog]] = {child: []}
        frames = [child]
        for frame in frames:  # which grows
            for above, log in self._edges.get(frame, {}).items():
                if above not in chains and (above, frame) not in self.true_edges:
                    chains[above] = [log, *chains[frame]]
                    frames.append(above)
        return chains.get(parent)


def _latest(edge: PoseSeries, before: int) -> PoseSeries:
    """A static edge's one pose. Other software may have stamped all of them by the wall clock."""
    earlier = edge.stamps[edge.stamps < before]
    if not len(earlier):
        earlier = edge.stamps
    return edge.within(earlier[-1], earlier[-1]) if len(earlier) else edge
