"""The `camera` type: colour, depth and stereo images, with labels."""

from bm_sensors.sensors.camera.messages import CameraMessages
from bm_sensors.sensors.camera.model import Camera
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.sensors.registry import SensorType

CAMERA = SensorType(CameraSettings, Camera, CameraMessages)
