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

    @property
    def first(self) -> int:
        """Its first instant. That of a spawn is still the last of the step before."""
        return self.start + (self.start > self.episode.start)

    def seconds(self, stamp: int) -> float:
        """Return a stamp as the scenario counts time."""
        return (stamp - self.episode.start) / SECOND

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


def stretches_of(name: str, lifetimes: Iterable[Lifetime], episode: Episode) -> list[Stretch]:
    """Return a stretch for each entity of this name that an episode had."""
    stretches = (
        Stretch(episode, each, max(each.start, episode.start), min(each.end, episode.end))
        for each in lifetimes
        if each.name == name
    )
    return [stretch for stretch in stretches if stretch.start < stretch.end]
