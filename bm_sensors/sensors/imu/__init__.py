"""The `imu` type: an accelerometer and a gyro."""

from bm_sensors.sensors.imu.messages import ImuMessages
from bm_sensors.sensors.imu.model import Imu
from bm_sensors.sensors.imu.settings import ImuSettings
from bm_sensors.sensors.registry import SensorType

IMU = SensorType(ImuSettings, Imu, ImuMessages)
