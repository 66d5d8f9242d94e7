"""What the server of `commands.py` does once, so that no command has to. It starts no thread."""

from contextlib import suppress
from importlib import import_module

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.schema import ScenarioSettings

for name in (
    "bm_sensors.cli.main",
    "bm_sensors.recording.recorder",
    "bm_sensors.simulation",
    "fcl",
    "matplotlib.figure",
    "mujoco",
    "open3d",
    "pytest",
    "scipy.interpolate",
    "scipy.signal",
    "trimesh",
):
    import_module(name)
with suppress(ImportError):  # without ROS
    import_module("bm_sensors.ros.entry")
codec_in_use()
ScenarioSettings.model_rebuild()
