"""The sensor types. Other packages add theirs to the entry-point group `bm_sensors.sensors`."""

from typing import Any

from bm_sensors.core.registry import Registry
from bm_sensors.pipeline.sensor import Sensor

SENSOR_TYPES: Registry[type[Sensor[Any]]] = Registry(
    "sensor type",
    "bm_sensors.sensors",
    {
        "contact": "bm_sensors.sensors.contact:ContactSensor",
        "encoder": "bm_sensors.sensors.joints:Encoder",
        "gnss": "bm_sensors.sensors.gnss:Gnss",
        "imu": "bm_sensors.sensors.imu:Imu",
        "joint_state": "bm_sensors.sensors.joints:JointState",
        "lidar": "bm_sensors.sensors.lidar:Lidar",
        "range": "bm_sensors.sensors.range:Range",
    },
)
