"""The stretches of a recording in which an entity is judged: each lifetime within each episode."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.recording.lifetimes import Lifetime
from bm_sensors.recording.motion import Episode
from bm_sensors.truth.pose_series import PoseSeries


@dataclass(frozen=True)
class Stretch:
    """The part of an episode in which one entity was there. Times are stamps, in nanoseconds."""

    episode: Episode
    lifetime: Lifetime
    start: int
    end: int
    zero: int  # from which times count: the start of the episode, or of a mission within it
    settle: int = 0  # nanoseconds

    @property
    def begin(self) -> int:
        """When the entity's task begins, and its settling time."""
        return max(self.start, self.zero)

    @property
    def settled(self) -> int:
        """When that time is over."""
        return self.begin + self.settle

    @property
    def first(self) -> int:
        """The first instant that is judged. That of a spawn is the last of the step before."""
        return max(self.settled, self.start + (self.start > self.episode.start))

    @property
    def jumps(self) -> list[int]:
        """When the entity was teleported."""
        return [time for time in self.lifetime.jumps if self.start < time < self.end]

    def seconds(self, stamp: int) -> float:
        """Return a stamp as the limits count time."""
        return (stamp - self.zero) / SECOND

    def unsettled(self) -> str:
        """Return the finding for a stretch that ends before it has settled."""
        return f"it ended within the settling time of {self.settle / SECOND:g} s, so is unchecked"

    def true_path(self, recorded: PoseSeries) -> PoseSeries:
        """Return its part of the entity's path, with a pose just after its spawn and each jump.

        Without those, the path would sweep from the old place to the new one during a step.
        """
        path = recorded.within(self.start + 1, self.end)
        times = [time for time in self.lifetime.poses if self.start <= time < self.end]
        if not (times and len(path.stamps)):
            return path
        stamps = np.array(times) + 1
        rows = path.stamps.searchsorted(stamps)
        placed = [self.lifetime.poses[time] for time in times]
        poses = Pose(
            np.insert(path.poses.position, rows, [pose.position for pose in placed], 0),
            np.insert(path.poses.rotation, rows, [pose.rotation for pose in placed], 0),
        )
        return PoseSeries(np.insert(path.stamps, rows, stamps), poses, path.invalid)


def stretches_of(
    name: str, lifetimes: Iterable[Lifetime], episode: Episode, zero: int, settle: int
) -> list[Stretch]:
    """Return a stretch for each entity of this name that an episode had after the stamp `zero`."""
    start, end = episode.start, episode.end
    stretches = (
        Stretch(episode, each, max(each.start, start), min(each.end, end), zero, settle)
        for each in lifetimes
        if each.name == name
    )
    return [stretch for stretch in stretches if stretch.begin < stretch.end]
