"""Poses between the ends of segments."""

from __future__ import annotations

from bm_sensors.core.frames import Pose
from bm_sensors.truth.state import Instants, State, interpolate


def interpolate_pose(ends: State, at: Instants) -> Pose:
    """Return the poses at some instants, given the states (segments, 2) at both ends."""
    return interpolate(ends, at).pose
