"""A GNSS receiver: the antenna's position on WGS 84.

The stages act on east, north and up in metres, and only the result becomes degrees. A `drift`
gives the slow wander of a real fix. Measurement dropout gives "no fix".
"""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
import pymap3d

from bm_sensors.core.errors import setting_error
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, Signals, Site
from bm_sensors.pipeline.settings import SensorSettings, Stage
from bm_sensors.world.truth import Anchor, History

NO_FIX = -1
_STATUS = {"fix": 0, "sbas": 1, "gbas": 2}  # sensor_msgs/NavSatStatus


class GnssSettings(SensorSettings):
    """Channels: `horizontal` (east and north, m) and `vertical` (m)."""

    status: Literal["fix", "sbas", "gbas"] = "fix"
    """The status of a valid fix: plain, or with satellite or ground augmentation such as RTK."""


class Gnss(Sensor[GnssSettings]):
    settings_type = GnssSettings
    meaningless: ClassVar[dict[Stage, str]] = {
        **Sensor.meaningless,
        "saturation": "a position has no full scale",
    }
    channels = (Channel("horizontal", "m", 2), Channel("vertical", "m"))
    truth_dependencies = ("pose", "georeference")
    envelope = ("open sky: no satellites, shadowing or reflections, so it also works indoors",)

    def __init__(self, settings: GnssSettings, site: Site) -> None:
        super().__init__(settings, site)
        if (place := site.georeference) is None:
            raise setting_error("a gnss sensor needs the scenario's georeference", "type")
        self._origin = (place.latitude_deg, place.longitude_deg, place.altitude)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        position = captures.mean(truth.pose(mount, captures.instants()).position)
        return {"horizontal": position[:, :2], "vertical": position[:, 2:]}

    def outputs(self) -> tuple[Output, ...]:
        return (
            Output("latitude_deg", "deg", "float64", (), (-90, 90)),
            Output("longitude_deg", "deg", "float64", (), (-180, 180)),
            Output("altitude", "m", "float64", ()),
            Output("status", "NavSatStatus", "int8", (), (NO_FIX, 2)),
        )

    def values(self, signals: Signals, captures: Captures) -> Signals:
        enu = np.hstack((signals["horizontal"], signals["vertical"]))
        valid = ~np.isnan(enu[:, 0])
        geodetic = np.full(enu.shape, np.nan)
        for row in np.flatnonzero(valid):
            geodetic[row] = pymap3d.enu2geodetic(*enu[row], *self._origin)
        return {
            "latitude_deg": geodetic[:, 0],
            "longitude_deg": geodetic[:, 1],
            "altitude": geodetic[:, 2],
            "status": np.where(valid, _STATUS[self.settings.status], NO_FIX).astype(np.int8),
        }
