"""The `lidar` type: 2D and 3D laser scanners."""

from bm_sensors.sensors.lidar.messages import LidarMessages
from bm_sensors.sensors.lidar.model import Lidar
from bm_sensors.sensors.lidar.settings import LidarSettings
from bm_sensors.sensors.registry import SensorType

LIDAR = SensorType(LidarSettings, Lidar, LidarMessages)
