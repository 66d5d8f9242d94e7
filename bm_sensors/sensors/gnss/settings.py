"""A GNSS receiver's keys."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from bm_sensors.core.settings import (
    Interval,
    Layers,
    Positive,
    Seconds,
    Settings,
    Topic,
    Vector,
    listed,
)
from bm_sensors.pipeline.settings import SensorSettings

_Sources = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    Field(min_length=1),
    BeforeValidator(listed, json_schema_input_type=str | list[str]),
]


class RangeErrorSettings(Settings):
    """One satellite's range error in each state, as a standard deviation (UERE), m."""

    single: Positive = 1.8
    """Without corrections."""
    sbas: Positive = 1.2
    """With SBAS."""
    rtk_float: Positive = 0.35
    """Until the carrier's whole cycles are resolved."""
    rtk_fixed: Positive = 0.012
    """After that, and between two antennas."""


class ReceiverSettings(Settings):
    """How a receiver with a `constellation` tracks it."""

    mask_deg: float = Field(default=10.0, ge=0, lt=90)
    """Lower satellites are ignored."""
    range_stddev: RangeErrorSettings = RangeErrorSettings()
    """The errors that the geometry then dilutes."""
    range_rate_stddev: Positive = 0.05
    """Of one satellite's Doppler measurement, m/s."""
    correlation_time: Positive = 1800.0
    """Of the errors from orbits, clocks and the atmosphere, s."""
    multipath_time: Positive = 80.0
    """Of the errors from the ground and small things nearby, s."""
    reflection_loss_db: float | None = Field(default=12.0, ge=1, le=30)
    """How much weaker a reflected signal is. Null for no reflections."""
    start_up_time: Seconds | None = None
    """To the first fix, s. By default it has been running, and starts in its best state."""
    reacquisition_time: Seconds = 2.0
    """From when a lost signal returns until it is used, s."""
    convergence_time: Seconds = 10.0
    """From single to SBAS, from RTK float to fixed, and until there is a heading, s."""
    correction_outages: list[Interval] = Field(default=[])
    """`[from, until]` times without SBAS or RTK corrections, s."""
    layers: Layers | None = None
    """The entity layers that block and reflect signals. By default all."""


class GnssSettings(SensorSettings):
    """Channels: `horizontal` (east and north, m), `vertical` (m) and, where they are published,
    `velocity` (east, north and up, m/s) and `heading` (rad)."""

    status: Literal["fix", "sbas", "gbas"] = "fix"
    """Its best status: plain, with SBAS, or with ground-based corrections, which is RTK."""
    constellation: _Sources | None = None
    """`gps`, `glonass`, `galileo`, `beidou`, or a YUMA or SEM almanac; or a list of these.
    Without it there are no satellites, and a fix everywhere."""
    receiver: ReceiverSettings = ReceiverSettings()
    """How it tracks the constellation."""
    velocity: bool | None = None
    """Publish `NAME/velocity`. By default only with a constellation."""
    velocity_topic: Topic | None = None
    """In place of `NAME/velocity`."""
    velocity_message: Literal["twist", "vector_enu", "vector_nwu"] = "twist"
    """A `TwistWithCovarianceStamped` in the world frame, or a `Vector3Stamped` of east, north and
    up or of north, west and up."""
    second_antenna: Vector | None = None
    """Where that is in the sensor's frame, m. It adds `NAME/heading`."""

    def own_noise(self) -> dict[str, float]:
        """Return the errors of one satellite's signal in the best state, if it tracks any."""
        if not self.constellation:
            return {}
        errors = self.receiver.range_stddev
        best = {"fix": errors.single, "sbas": errors.sbas, "gbas": errors.rtk_fixed}[self.status]
        return {
            "horizontal": best,
            "vertical": best,
            "velocity": self.receiver.range_rate_stddev,
            "heading": errors.rtk_fixed,  # for antennas a metre apart
        }
