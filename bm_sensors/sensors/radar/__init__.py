"""The `radar` type."""

from bm_sensors.sensors.radar.messages import RadarMessages
from bm_sensors.sensors.radar.model import Radar
from bm_sensors.sensors.radar.settings import RadarSettings
from bm_sensors.sensors.registry import SensorType

RADAR = SensorType(RadarSettings, Radar, RadarMessages)
