"""What a sensor delivers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.records import quick_constructor


class Quality(IntFlag):
    """A measurement's quality flags, as in `msg/MeasurementInfo.msg`."""

    IDEAL = 1
    SATURATED = 2
    INVALID = 4


@dataclass(frozen=True, eq=False, slots=True)
class Measurement:
    """One capture of one sensor, as it is delivered.

    Times are nanoseconds, as in ROS stamps. `stamp` is the start of the capture.
    """

    sensor: str
    frame: str
    sequence: int
    stamp: int
    capture_end: int
    delivery: int
    values: Mapping[str, Array]  # as the capability report's outputs declare
    variance: Mapping[str, Floats]  # by channel, one entry an axis
    calibration_revision: str
    flags: int  # of `Quality`


new_measurement = quick_constructor(Measurement)
