"""`/truth/mission`: when a mission started, and what became of each goal.

Each message is JSON and tells all that has happened so far, so the last one counts.
Times are stamps, in nanoseconds.
"""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from bm_sensors.messages.topics import TopicSpec
from bm_sensors.recording.changes import STRING
from bm_sensors.recording.settings import Stored

MISSION = TopicSpec("/truth/mission", STRING, privileged=True)

# `arrived` is seen in truth. The next three are what the stack's action reported.
GoalEnding = Literal["arrived", "succeeded", "aborted", "canceled", "timeout", "deleted"]


class GoalRecord(Stored):
    """One goal: its limits and, once it was sent, where the robot truly was."""

    entity: str
    number: int  # from 1, for each entity
    radius: float  # m
    yaw_tolerance_deg: float | None = None  # None if any heading will do
    timeout: float  # s
    sent: int | None = None
    ended: int | None = None
    ending: GoalEnding | None = None
    distance: float | None = None  # m, as it ended or else as the run did
    yaw_error_deg: float = 0.0
    moving: bool = False  # whether it had yet to come to rest then

    @property
    def within_tolerance(self) -> bool:
        """Whether the robot was near enough, with the right heading."""
        if self.distance is None or not self.distance <= self.radius:
            return False
        return self.yaw_tolerance_deg is None or self.yaw_error_deg <= self.yaw_tolerance_deg

    @property
    def reached(self) -> bool:
        """Whether the goal has ended with the robot there. What the stack claims has no say."""
        if self.ending in (None, "deleted") or (self.ending == "timeout" and self.moving):
            return False
        return self.within_tolerance


class MissionLog(Stored):
    """A message of `/truth/mission`."""

    start: int | None = None  # None until the stack is ready
    waiting_for: str = ""  # what the stack lacked, if the run ended before that
    goals: list[GoalRecord] = Field(default=[])
