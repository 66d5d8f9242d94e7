"""True and odometry paths, and how far they part."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass, replace

import numpy as np
from transforms3d.quaternions import quat2mat

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose, rotate
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of


@dataclass(frozen=True, eq=False)
class Track:
    """`name` is an entity's, or an odometry topic."""

    name: str
    frame: str
    stamps: Ints
    position: Floats  # (n, 3)
    forward: Floats  # (n, 3): the frame's x axis
    first: Pose

    def placed(self, X_WO: Pose) -> Track:
        position, forward = X_WO.apply(self.position), rotate(X_WO.rotation, self.forward)
        return replace(self, position=position, forward=forward, first=X_WO @ self.first)

    def pieces(self, run_starts: list[int]) -> list[Floats]:
        """The positions of each run, since a reset is a jump and no journey."""
        return np.split(self.position, self.stamps.searchsorted(run_starts[1:]))

    def length(self, run_starts: list[int]) -> float:
        steps = (np.diff(piece, axis=0) for piece in self.pieces(run_starts))
        return float(sum(np.linalg.norm(step, axis=1).sum() for step in steps))


@dataclass(frozen=True)
class Drift:
    distance: float  # m
    heading: float  # rad, positive where odometry points to the left of the truth


@dataclass(frozen=True)
class Journey:
    """One entity. With both tracks, the odometry is in the world frame."""

    truth: Track | None
    odometry: Track | None

    @property
    def tracks(self) -> list[Track]:
        return [track for track in (self.truth, self.odometry) if track]

    @property
    def name(self) -> str:
        return self.tracks[0].name

    @property
    def stays(self) -> bool:
        """Whether it is followed only because it carries a sensor."""
        truth = self.truth
        if truth is None or self.odometry:
            return False
        return not (np.ptp(truth.position, axis=0).any() or np.ptp(truth.forward, axis=0).any())

    def drift(self) -> Drift | None:
        """At the last odometry stamp that the truth reaches."""
        if not (self.truth and self.odometry):
            return None
        truth, odometry = self.truth, self.odometry
        row = max(int(odometry.stamps.searchsorted(truth.stamps[-1], "right")) - 1, 0)
        times = truth.stamps - odometry.stamps[row]
        position, forward = (
            np.array([np.interp(0, times, axis) for axis in values.T])
            for values in (truth.position, truth.forward)
        )
        turn = math.atan2(*odometry.forward[row, 1::-1]) - math.atan2(*forward[1::-1])
        return Drift(math.dist(position, odometry.position[row]), math.remainder(turn, math.tau))


class TrackLog:
    """The poses on a `nav_msgs/Odometry` topic."""

    def __init__(self, name: str) -> None:
        self._name, self._frame = name, ""
        self._stamps, self._poses = array("q"), array("d")

    def add(self, odometry: Message) -> None:
        p, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        self._frame = odometry.child_frame_id
        self._stamps.append(stamp_of(odometry.header.stamp))
        self._poses.extend((p.x, p.y, p.z, q.w, q.x, q.y, q.z))

    @property
    def stamps(self) -> Ints:
        return np.array(self._stamps, np.int64)

    def track(self, times: Ints | None = None) -> Track | None:
        """`times` replace the stamps, one for each."""
        poses = np.array(self._poses).reshape(-1, 7)
        valid = (np.abs(poses) < 1e100).all(1)
        if not valid.any():
            return None
        poses, stamps = poses[valid], (self.stamps if times is None else times)[valid]
        w, x, y, z = poses[:, 3:].T
        forward = np.column_stack(
            (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y))
        )
        first = Pose(poses[0, :3], quat2mat(poses[0, 3:]))
        return Track(self._name, self._frame, stamps, poses[:, :3], forward, first)


def pair_tracks(true: list[Track], odometry: list[Track], starts: dict[str, Pose]) -> list[Journey]:
    """Odometry belongs to the entity whose root is its child frame. Those with it come first.

    `starts` has poses at time 0 by entity; a true track begins one step later.
    """
    unclaimed = {track.frame: track for track in odometry}
    journeys = []
    for truth in true:
        own = unclaimed.pop(truth.frame, None)
        journeys.append(Journey(truth, own and own.placed(starts.get(truth.name, truth.first))))
    journeys += [Journey(None, track) for track in unclaimed.values()]
    return sorted(journeys, key=lambda journey: (journey.odometry is None, journey.name))
