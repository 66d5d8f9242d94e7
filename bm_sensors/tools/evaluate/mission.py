"""Judges a recorded mission: whether it started, and each of its goals."""

from __future__ import annotations

from collections.abc import Iterator

from bm_sensors.core.time import SECOND
from bm_sensors.recording.testing.mission_log import GoalRecord, MissionLog
from bm_sensors.recording.testing.results import Check

_REPORTS = {
    "succeeded": "the stack reported success",
    "aborted": "the stack gave up",
    "canceled": "it was canceled",
}


def check_mission(log: MissionLog, origin: int) -> Iterator[Check]:
    """Yield a check for the start and for each goal. `origin` is the stamp of the run's start."""
    if log.start is None:
        finding = "the run ended during its delay"
        if log.waiting_for:
            finding = f"the run ended while it was waiting for {log.waiting_for}"
        yield Check("mission", "started", False, finding)
        return
    finding = f"at {(log.start - origin) / SECOND:.2f} s, from which the times below count"
    yield Check("mission", "started", True, finding)
    for goal in log.goals:
        yield Check(goal.entity, f"goal {goal.number}", goal.reached, _finding(goal))


def _finding(goal: GoalRecord) -> str:
    if goal.ending == "deleted":
        return "the robot was deleted"
    if goal.sent is None:
        return "it was not sent, as the goal before it was not reached"
    if goal.distance is None:
        return "the run ended before it was reached"
    place = f"{goal.distance:.3f} m"
    limits = f"radius {goal.radius:g}"
    if goal.yaw_tolerance_deg is not None:
        place += f" and {goal.yaw_error_deg:.1f}°"
        limits += f", tolerance {goal.yaw_tolerance_deg:g}"
    if goal.ended is None:
        return f"the run ended first, with the robot {place} off; {limits}"
    took = f"{(goal.ended - goal.sent) / SECOND:.2f} s"
    limits += f", timeout {goal.timeout:g}"
    if goal.reached:
        remark = ""
        if goal.ending in ("aborted", "canceled"):
            remark = f", although {_REPORTS[goal.ending]}"
        return f"reached in {took}, {place} off{remark}; {limits}"
    if goal.ending in _REPORTS:
        return f"{_REPORTS[goal.ending]} after {took}, with the robot {place} off; {limits}"
    state = "still moving, " if goal.within_tolerance else ""
    return f"timed out with the robot {state}{place} off; {limits}"
