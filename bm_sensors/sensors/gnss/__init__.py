"""The `gnss` type: a satellite receiver."""

from bm_sensors.sensors.gnss.messages import GnssMessages
from bm_sensors.sensors.gnss.model import Gnss
from bm_sensors.sensors.gnss.settings import GnssSettings
from bm_sensors.sensors.registry import SensorType

GNSS = SensorType(GnssSettings, Gnss, GnssMessages)
