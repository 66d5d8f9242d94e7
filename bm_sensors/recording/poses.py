"""Poses over time, from pose messages and from tf."""

from __future__ import annotations

from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from bm_sensors.core.arrays import Bools, Ints
from bm_sensors.core.frames import IDENTITY, Pose, rotation_about
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of

POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
)


@dataclass(frozen=True, eq=False)
class Poses:
    """With rising stamps. `invalid` has the stamps of messages that held no pose."""

    stamps: Ints
    poses: Pose
    invalid: Ints

    def within(self, first: int, last: int) -> Poses:
        rows, bad = ((first <= s) & (s <= last) for s in (self.stamps, self.invalid))
        return Poses(self.stamps[rows], _rows(self.poses, rows), self.invalid[bad])

    def at(self, times: Ints, reach: int = 0) -> Pose:
        """Interpolated. Beyond either end it goes on for `reach` nanoseconds, and then holds."""
        stamps = self.stamps
        if len(stamps) == 1:
            return _rows(self.poses, np.zeros(len(times), np.int64))
        times = times.clip(stamps[0] - reach, stamps[-1] + reach)
        row = (stamps.searchsorted(times) - 1).clip(0, len(stamps) - 2)
        share = ((times - stamps[row]) / (stamps[row + 1] - stamps[row]))[:, None]
        before = _rows(self.poses, row)
        move = before.inverse() @ _rows(self.poses, row + 1)
        turn = Rotation.from_matrix(move.rotation).as_rotvec()
        return before @ Pose(move.position * share, rotation_about(turn * share))


class PoseLog:
    """Takes any of `POSE_TYPES`."""

    def __init__(self) -> None:
        self.frame = self.child_frame = ""
        self._stamps, self._values = array("q"), array("d")

    def add(self, message: Message) -> None:
        if hasattr(message, "transform"):
            p, q = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            p, q = pose.position, pose.orientation
        self.frame = message.header.frame_id.removeprefix("/")
        self.child_frame = getattr(message, "child_frame_id", "").removeprefix("/")
        self._stamps.append(stamp_of(message.header.stamp))
        self._values.extend((p.x, p.y, p.z, q.x, q.y, q.z, q.w))

    def poses(self) -> Poses:
        """Of several with one stamp, the last counts."""
        stamps, values = np.array(self._stamps, np.int64), np.array(self._values).reshape(-1, 7)
        valid = (np.abs(values) < 1e100).all(1) & (np.abs(values[:, 3:]).max(1, initial=0) > 1e-6)
        kept, rows = np.unique(stamps[valid][::-1], return_index=True)
        values = values[valid][::-1][rows]
        rotation = (
            Rotation.from_quat(values[:, 3:]).as_matrix() if len(kept) else np.empty((0, 3, 3))
        )
        return Poses(kept, Pose(values[:, :3], rotation), stamps[~valid])


class Transforms:
    """The edges on `/tf` and `/tf_static`."""

    def __init__(self) -> None:
        self._edges: dict[str, dict[str, PoseLog]] = defaultdict(dict)  # by child, then parent
        self._static: set[PoseLog] = set()
        self.true_edges: set[tuple[str, str]] = set()  # parent and child

    def mark_true(self, message: Message) -> None:
        """Leave these edges out of every lookup: open truth published them, not an estimator."""
        for edge in message.transforms:
            self.true_edges.add((edge.header.frame_id, edge.child_frame_id))

    def add(self, message: Message, static: bool) -> None:
        for edge in message.transforms:
            parents = self._edges[edge.child_frame_id.removeprefix("/")]
            log = parents.setdefault(edge.header.frame_id.removeprefix("/"), PoseLog())
            log.add(edge)
            if static:
                self._static.add(log)

    def fixed(self, parent: str, child: str) -> Pose | None:
        """`child` in `parent`, if static edges join them."""
        chain = self._chain(parent, child)
        if chain is None or not self._static.issuperset(chain):
            return None
        pose = IDENTITY
        for edge in (log.poses() for log in chain):
            if not len(edge.stamps):
                return None
            pose = pose @ edge.poses[-1]
        return pose

    def moving(self, parent: str, child: str) -> list[tuple[Poses, bool]] | None:
        """The edges from `parent` down to `child`, and whether each is static."""
        chain = self._chain(parent, child)
        return None if chain is None else [(log.poses(), log in self._static) for log in chain]

    def _chain(self, parent: str, child: str) -> list[PoseLog] | None:
        """By breadth, because a frame may have had several parents."""
        chains: dict[str, list[PoseLog]] = {child: []}
        frames = [child]
        for frame in frames:  # which grows
            for above, log in self._edges.get(frame, {}).items():
                if above not in chains and (above, frame) not in self.true_edges:
                    chains[above] = [log, *chains[frame]]
                    frames.append(above)
        return chains.get(parent)


def _rows(poses: Pose, rows: Ints | Bools) -> Pose:
    return Pose(poses.position[rows], poses.rotation[rows])
