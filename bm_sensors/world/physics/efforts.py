"""The efforts of the joints that dynamics moves, as gauges of Truth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.truth.records import Segment
from bm_sensors.world.joints import JointModel
from bm_sensors.world.meters import Efforts


def effort_gauge(joint: JointModel) -> str:
    """Return the name of the gauge that holds a joint's effort, in N·m or N."""
    return f"{joint.entity}/{joint.joint.name}/effort"


@dataclass(frozen=True)
class EffortMeter:
    """Copies the motors' efforts into Truth. It has no state, and so is its own model."""

    joints: tuple[JointModel, ...]

    @property
    def gauges(self) -> tuple[str, ...]:
        """One for each joint."""
        return tuple(map(effort_gauge, self.joints))

    def new_meter(self) -> EffortMeter:
        """Return itself."""
        return self

    def take_over(self, previous: EffortMeter) -> None:
        """Do nothing."""

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        """Return the efforts, which hold throughout the segment."""
        row = [efforts.joints[joint.column] for joint in self.joints]
        return np.array((row, row))
