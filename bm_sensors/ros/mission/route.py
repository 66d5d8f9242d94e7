"""Takes one robot through its goals."""

from __future__ import annotations

from bm_sensors.core.frames import Pose
from bm_sensors.core.time import nanoseconds
from bm_sensors.recording.testing.mission_log import GoalEnding, GoalRecord
from bm_sensors.ros.mission.link import StackLink
from bm_sensors.scenario.mission.goals import RestDetector, check_needs_motion, goal_poses, miss
from bm_sensors.scenario.mission.settings import MissionSettings


class Route:
    """Sends each goal once the one before is reached, and keeps a record of each.

    A goal ends when the stack's action says so or, without one, when the robot rests there. Its
    timeout ends it too. Only the true pose at that time decides whether it was reached.
    """

    def __init__(self, entity: str, settings: MissionSettings, link: StackLink) -> None:
        self.entity = entity
        self.link = link
        self.records = [
            GoalRecord(
                entity=entity,
                number=number,
                radius=goal.radius,
                yaw_tolerance_deg=None if goal.yaw_deg is None else goal.yaw_tolerance_deg,
                timeout=goal.timeout,
            )
            for number, goal in enumerate(settings.goals, 1)
        ]
        self.done = not settings.goals
        self._goals = settings.goals
        self._poses: list[Pose] = []
        self._index = 0
        self._rest: RestDetector | None = None  # since the present goal was sent

    def place(self, X_WB: Pose) -> None:
        """Learn where the robot starts."""
        check_needs_motion(self.entity, self._goals, X_WB)
        self.link.place(X_WB)
        self._poses = goal_poses(self._goals, X_WB)

    def advance(self, stamp: int, X_WB: Pose | None) -> bool:
        """Take the true pose, or None if the robot is gone. True if a goal was sent or ended."""
        if self.done:
            return False
        if X_WB is None:
            self._end(stamp, "deleted")
            return True
        if self._rest is None:
            self._send(stamp, X_WB)
            return True
        self._rest.update(stamp, X_WB)
        goal = self._goals[self._index]
        distance, angle = miss(goal, X_WB)
        moving = goal.stop and not self._rest.at_rest
        self._note(distance=distance, yaw_error_deg=angle, moving=moving)
        ending = self._ending(stamp)
        if ending is None:
            if not self._rest.has_moved:
                self.link.repeat_lost_goal()
            return False
        self._end(stamp, ending)
        if not self.done:
            self._send(stamp, X_WB)
        return True

    def _ending(self, stamp: int) -> GoalEnding | None:
        goal, record = self._goals[self._index], self.records[self._index]
        if report := self.link.report:
            return report
        if record.within_tolerance and not (record.moving or (goal.stop and self.link.working)):
            return "arrived"
        assert record.sent is not None
        return "timeout" if stamp - record.sent >= nanoseconds(goal.timeout) else None

    def _send(self, stamp: int, X_WB: Pose) -> None:
        has_height = len(self._goals[self._index].position) == 3
        self.link.send_goal(stamp, self._poses[self._index], has_height)
        self._rest = RestDetector(stamp, X_WB)
        self._note(sent=stamp)

    def _end(self, stamp: int, ending: GoalEnding) -> None:
        self._note(ended=stamp, ending=ending)
        self.done = not self.records[self._index].reached or self._index + 1 == len(self.records)
        self._index += 1

    def _note(self, **values: object) -> None:
        self.records[self._index] = self.records[self._index].model_copy(update=values)
