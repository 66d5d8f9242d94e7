"""An accelerometer and a gyro, in the sensor's frame (REP 145).

    accel = Rᵀ(a − g) + α × r + ω × (ω × r)        gyro = ω

R turns the sensor's frame into the world's, a is the carrier's acceleration, r the lever arm and
g = (0, 0, −gravity), so a level IMU at rest reads +9.81 m/s² on z. An impact's change of velocity
is added to the next sample as Δv / period, so that the samples still integrate to the true path.
"""

from __future__ import annotations

import numpy as np
from transforms3d.euler import euler2quat, mat2euler

from bm_sensors.core.frames import unrotate
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, Signals, Site
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.world.truth import Anchor, History


class ImuSettings(SensorSettings):
    """Channels: `gyro` (rad/s), `accel` (m/s²) and, when switched on, `orientation` (rad)."""

    orientation: bool = False
    """Also report the attitude in the world frame. Its channel is roll, pitch and yaw."""


class Imu(Sensor[ImuSettings]):
    settings_type = ImuSettings
    truth_dependencies = ("pose", "velocity", "acceleration", "impacts")
    environment_dependencies = ("gravity",)
    envelope = (
        "a rigid mount, in a flat world that does not rotate",
        "no vibration, bandwidth limit, cross-axis or temperature effects",
    )

    def __init__(self, settings: ImuSettings, site: Site) -> None:
        super().__init__(settings, site)
        self.channels = (Channel("gyro", "rad/s", 3), Channel("accel", "m/s^2", 3))
        if settings.orientation:
            self.channels += (Channel("orientation", "rad", 3),)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        times = captures.instants()
        state = truth.state(mount, times)
        specific_force = state.acceleration.copy()
        specific_force[:, 2] += truth.environment("gravity", times)
        accel = captures.mean(unrotate(state.rotation, specific_force))
        each = len(times) // len(accel)
        R_WS = state.rotation[each // 2 :: each]
        for time, jump in truth.velocity_jumps(mount, captures.previous_end, int(captures.end[-1])):
            row = captures.first_after(time)
            accel[row] += unrotate(R_WS[row], jump) / captures.period
        signals: Signals = {"gyro": captures.mean(state.angular_velocity), "accel": accel}
        if self.settings.orientation:
            signals["orientation"] = np.array([mat2euler(rotation) for rotation in R_WS])
        return signals

    def outputs(self) -> tuple[Output, ...]:
        attitude = (Output("quaternion", "xyzw", "float64", (4,), (-1, 1)),)
        return super().outputs() + (attitude if self.settings.orientation else ())

    def values(self, signals: Signals, captures: Captures) -> Signals:
        values = super().values(signals, captures)
        if self.settings.orientation:
            wxyz = np.array([euler2quat(*angles) for angles in signals["orientation"].tolist()])
            values["quaternion"] = wxyz[:, [1, 2, 3, 0]]
        return values
