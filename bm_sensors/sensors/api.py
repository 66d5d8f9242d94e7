"""Everything that a package needs to add a sensor type. See `docs/adding_a_sensor.md`.

These names, with the members that the page lists, are a stable interface. The modules that they
come from may change between releases.
"""

from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import Pose, rotate, unrotate
from bm_sensors.core.settings import Layers, NonNegative, Positive, Settings, Vector
from bm_sensors.core.time import SECOND
from bm_sensors.messages.builder import Companion, MessageBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import MultiTopic
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, ScalarSensor, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scene.rays import Hits
from bm_sensors.sensors.ray_sensor import RaySensor
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.truth.state import State

__all__ = [
    "SECOND",
    "Anchor",
    "Captures",
    "Channel",
    "Codec",
    "Companion",
    "Datasheet",
    "History",
    "Hits",
    "Layers",
    "Measurement",
    "Message",
    "MessageBuilder",
    "MultiTopic",
    "NonNegative",
    "Output",
    "Pose",
    "Positive",
    "RaySensor",
    "ScalarSensor",
    "Sensor",
    "SensorContext",
    "SensorSettings",
    "SensorType",
    "Settings",
    "Signals",
    "State",
    "Vector",
    "rotate",
    "setting_error",
    "unrotate",
]
