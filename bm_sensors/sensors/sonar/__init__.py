"""The `sonar` type."""

from bm_sensors.sensors.range import RangeMessages
from bm_sensors.sensors.registry import SensorType
from bm_sensors.sensors.sonar.model import Sonar
from bm_sensors.sensors.sonar.settings import SonarSettings

SONAR = SensorType(SonarSettings, Sonar, RangeMessages)
