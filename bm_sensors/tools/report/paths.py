"""Each entity's true path and odometry, and the drift between them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.recording.poses import PoseLog
from bm_sensors.truth.pose_series import PoseSeries


@dataclass(frozen=True, eq=False)
class Track:
    """The path of the frame `frame`. `name` is an entity's, or that of an odometry topic."""

    name: str
    frame: str
    series: PoseSeries
    jumps: tuple[int, ...] = ()  # the times after which it was put elsewhere

    @staticmethod
    def from_log(name: str, log: PoseLog, times: Ints | None = None) -> Track | None:
        """Return the log's path, or None if it has no valid pose. `times` replace its stamps."""
        series = log.as_received(times)
        if not len(series.stamps):
            return None
        return Track(name, log.child_frame, series)

    @property
    def stamps(self) -> Ints:
        """The time of each pose, in nanoseconds."""
        return self.series.stamps

    @property
    def position(self) -> Floats:
        """The positions, (n, 3)."""
        return self.series.poses.position

    @property
    def forward(self) -> Floats:
        """The direction of the frame's x axis at each pose, (n, 3)."""
        return self.series.poses.rotation[:, :, 0]

    def placed(self, X_WO: Pose) -> Track:
        """Return the same path in the world, given the pose of its own frame O."""
        return replace(self, series=replace(self.series, poses=X_WO @ self.series.poses))

    def pieces(self, episode_starts: list[int]) -> list[Floats]:
        """Split the positions at each reset and each jump, which are no part of the path."""
        breaks = sorted((*episode_starts[1:], *(time + 1 for time in self.jumps)))
        pieces = np.split(self.position, self.stamps.searchsorted(breaks))
        return [piece for piece in pieces if len(piece)]

    def length(self, episode_starts: list[int]) -> float:
        """Return the distance travelled, in metres."""
        steps = (np.diff(piece, axis=0) for piece in self.pieces(episode_starts))
        return float(sum(np.linalg.norm(step, axis=1).sum() for step in steps))


@dataclass(frozen=True)
class Drift:
    """The error of odometry against the true pose."""

    distance: float  # m
    heading: float  # rad, positive where odometry points to the left of the truth


@dataclass(frozen=True)
class EntityPaths:
    """One entity's true path and odometry. If it has both, both are in the world frame."""

    truth: Track | None
    odometry: Track | None

    @property
    def tracks(self) -> list[Track]:
        """Those of the two that it has."""
        return [track for track in (self.truth, self.odometry) if track]

    @property
    def name(self) -> str:
        """The entity's name or, without truth, the odometry's topic."""
        return self.tracks[0].name

    @property
    def is_stationary(self) -> bool:
        """Whether it never moves, and has a true path only because it carries a sensor."""
        truth = self.truth
        if truth is None or self.odometry:
            return False
        return not (np.ptp(truth.position, axis=0).any() or np.ptp(truth.forward, axis=0).any())

    def drift(self) -> Drift | None:
        """Return the drift at the last odometry stamp that the true path covers."""
        if not (self.truth and self.odometry):
            return None
        row = max(int(self.odometry.stamps.searchsorted(self.truth.stamps[-1], "right")) - 1, 0)
        true = self.truth.series.at(self.odometry.stamps[row : row + 1])[0]
        estimated = self.odometry.series.poses[row]
        turn = math.remainder(_yaw(estimated) - _yaw(true), math.tau)
        return Drift(math.dist(true.position, estimated.position), turn)


def pair_tracks(
    true: list[Track], odometry: list[Track], starts: Mapping[str, Pose]
) -> list[EntityPaths]:
    """Match each odometry to the entity whose root was then its child frame. Those come first.

    `starts` has the entities' first poses, since a true track begins one step later.
    """
    unmatched = list(odometry)
    paths = []
    for truth in true:
        # An earlier entity with that frame has taken its own by now.
        alike = (track for track in unmatched if track.frame == truth.frame)
        own = next((track for track in alike if track.stamps[0] <= truth.stamps[-1]), None)
        if own:
            unmatched.remove(own)
            own = own.placed(starts.get(truth.name, truth.series.poses[0]))
        paths.append(EntityPaths(truth, own))
    paths += [EntityPaths(None, track) for track in unmatched]
    return sorted(paths, key=lambda entity: (entity.odometry is None, entity.name))


def _yaw(pose: Pose) -> float:
    return math.atan2(pose.rotation[1, 0], pose.rotation[0, 0])
