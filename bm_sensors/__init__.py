"""Simulated robot sensors for ROS 2. The Python API is in `bm_sensors.simulation`."""

# rosidl may replace this file on installation, so nothing may depend on it. In a checkout it
# lets the generated `bm_sensors.msg` be found beside the source tree.
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
