"""A Gymnasium environment for any scenario. It needs the extra `gym`."""

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "bm_sensors.gym needs Gymnasium: pip install 'bm_sensors[gym]'", name=error.name
    ) from error

from bm_sensors.gym.environment import RobotEnv

__all__ = ["RobotEnv"]

gymnasium.register("BmSensors-v0", entry_point="bm_sensors.gym:RobotEnv")
