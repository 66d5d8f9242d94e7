"""The sensor types. Other packages add theirs to the entry-point group `bm_sensors.sensors`."""

from typing import Any

from bm_sensors.core.registry import Registry
from bm_sensors.pipeline.sensor import Sensor

SENSOR_TYPES: Registry[type[Sensor[Any]]] = Registry(
    "sensor type",
    "bm_sensors.sensors",
    {
        "camera": "bm_sensors.sensors.camera.sensor:Camera",
        "contact": "bm_sensors.sensors.contact:ContactSensor",
        "encoder": "bm_sensors.sensors.joints:Encoder",
        "force_torque": "bm_sensors.sensors.force_torque:ForceTorque",
        "tactile": "bm_sensors.sensors.tactile:Tactile",
        "gnss": "bm_sensors.sensors.gnss.sensor:Gnss",
        "imu": "bm_sensors.sensors.imu.sensor:Imu",
        "joint_state": "bm_sensors.sensors.joints:JointState",
        "lidar": "bm_sensors.sensors.lidar.sensor:Lidar",
        "light_detector": "bm_sensors.sensors.perception.light_detector:LightDetector",
        "line_of_sight": "bm_sensors.sensors.perception.line_of_sight:LineOfSight",
        "proximity": "bm_sensors.sensors.perception.nearby:Proximity",
        "radar": "bm_sensors.sensors.radar.sensor:Radar",
        "radio": "bm_sensors.sensors.perception.radio:Radio",
        "signature": "bm_sensors.sensors.perception.signature:SignatureSensor",
        "sonar": "bm_sensors.sensors.sonar.sensor:Sonar",
        "trigger": "bm_sensors.sensors.perception.nearby:Trigger",
        "range": "bm_sensors.sensors.range:Range",
        "magnetometer": "bm_sensors.sensors.magnetometer:Magnetometer",
        "battery": "bm_sensors.sensors.electrical:BatteryMonitor",
        "power": "bm_sensors.sensors.electrical:PowerMonitor",
        "temperature": "bm_sensors.sensors.atmospheric:Thermometer",
        "pressure": "bm_sensors.sensors.atmospheric:Barometer",
        "humidity": "bm_sensors.sensors.atmospheric:Hygrometer",
        "gas": "bm_sensors.sensors.atmospheric:GasSensor",
    },
)
