"""The geometry of goals: the pose to send, how far the robot is from it, and whether it rests."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bm_sensors.core.errors import RunError
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.scenario.mission.settings import MissionGoalSettings

# A robot is at rest once it has stayed within this distance and angle for this long.
_REST_DISTANCE = 0.01  # m
_REST_ANGLE = math.radians(1)
_REST_TIME = SECOND // 2


def yaw_of(pose: Pose) -> float:
    """Return a pose's heading, in radians."""
    return math.atan2(pose.rotation[1, 0], pose.rotation[0, 0])


def goal_poses(goals: Sequence[MissionGoalSettings], start: Pose) -> list[Pose]:
    """Return each goal's pose in the world. One without a heading faces away from the last."""
    poses = [start]
    for goal in goals:
        x, y, z = (*goal.position, 0.0)[:3]
        before = poses[-1].position
        yaw = math.atan2(y - before[1], x - before[0])
        if goal.yaw_deg is not None:
            yaw = math.radians(goal.yaw_deg)
        poses.append(Pose.from_rpy((x, y, z), (0, 0, yaw)))
    return poses[1:]


def miss(goal: MissionGoalSettings, pose: Pose) -> tuple[float, float]:
    """Return how far a pose is from a goal, in metres and in degrees."""
    distance = math.dist(goal.position, pose.position[: len(goal.position)])
    if goal.yaw_deg is None:
        return distance, 0.0
    return distance, abs(math.remainder(math.degrees(yaw_of(pose)) - goal.yaw_deg, 360))


def _is_at(goal: MissionGoalSettings, pose: Pose) -> bool:
    """Return whether a pose is within a goal's tolerances."""
    distance, angle = miss(goal, pose)
    return distance <= goal.radius and angle <= goal.yaw_tolerance_deg


def check_needs_motion(entity: str, goals: Sequence[MissionGoalSettings], start: Pose) -> None:
    """Raise `RunError` if a robot that never left its start would reach all of its goals."""
    if goals and all(_is_at(goal, start) for goal in goals):
        raise RunError(
            f"{entity} starts within the tolerances of all its goals, so any stack would pass; "
            "move a goal, or give it a smaller radius"
        )


class RestDetector:
    """Tells from a robot's poses whether it has come to rest. Times are in nanoseconds."""

    def __init__(self, time: int, pose: Pose) -> None:
        self.at_rest = False
        self.has_moved = False
        self._since = time
        self._pose = pose

    def update(self, time: int, pose: Pose) -> None:
        """Take the next pose."""
        distance = math.dist(pose.position, self._pose.position)
        angle = abs(math.remainder(yaw_of(pose) - yaw_of(self._pose), math.tau))
        if distance > _REST_DISTANCE or angle > _REST_ANGLE:
            self._since, self._pose, self.has_moved = time, pose, True
        self.at_rest = time - self._since >= _REST_TIME
