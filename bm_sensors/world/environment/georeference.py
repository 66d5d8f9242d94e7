"""Where on Earth the world is."""

from __future__ import annotations

import datetime
import math
from typing import Annotated

from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Settings


class Georeference(Settings):
    """The world frame's origin. Its axes point east, north and up, unless it has a heading."""

    latitude_deg: float = Field(ge=-90, le=90)
    """WGS 84."""
    longitude_deg: float = Field(ge=-180, le=180)
    """WGS 84."""
    altitude: float = Field(default=0.0, ge=-1e5, le=1e9)
    """Above the ellipsoid, m."""
    heading_deg: float = Field(default=0.0, ge=-360, le=360)
    """From east to the world's +x, anticlockwise."""
    date: Annotated[datetime.date, Field(strict=False)] | None = None
    """Such as 2026-01-01, for the Earth's magnetic field and the satellites' places."""
    time_of_day: float = Field(default=0.0, ge=0, le=86_400)
    """Where the satellites start, in seconds of GPS time after that date's midnight. Without a
    date, it counts from the almanac's own time."""

    @property
    def R_EW(self) -> Floats:
        """The rotation that turns a vector along the world's axes into east, north and up."""
        return Pose.from_rpy(rpy=(0, 0, math.radians(self.heading_deg))).rotation
