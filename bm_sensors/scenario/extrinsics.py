"""Where a sensor sits relative to its IMU, in the forms that odometry software asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from transforms3d.euler import mat2euler

from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.scenario.sensor_description import Extrinsics, SensorDescription


def with_extrinsics(sensors: Sequence[SensorDescription]) -> list[SensorDescription]:
    """Return the sensors, with `extrinsics` for each that names an IMU."""
    imus = {sensor.name: sensor for sensor in sensors if sensor.settings.type == "imu"}
    paired = []
    for sensor in sensors:
        imu = sensor.settings.imu
        if not isinstance(imu, str):
            paired.append(sensor)
            continue
        with under("sensors", sensor.name, "imu"):
            if imu not in imus:
                raise setting_error(unknown("IMU sensor", imu, imus))
            paired.append(replace(sensor, extrinsics=_extrinsics(sensor, imus[imu])))
    return paired


def extrinsics_report(extrinsics: Extrinsics) -> dict[str, Any]:
    """Return the `imu` block of a capability report."""
    return {
        "sensor": extrinsics.imu,
        "frame": extrinsics.imu_frame,
        "sensor_in_imu": _pose_forms(extrinsics.X_IS),
        "imu_in_sensor": _pose_forms(extrinsics.X_IS.inverse()),
    }


def _extrinsics(sensor: SensorDescription, imu: SensorDescription) -> Extrinsics:
    if sensor.nominal.body != imu.nominal.body:
        raise setting_error(f"'{imu.name}' moves relative to this sensor, so has no extrinsics")
    return Extrinsics(imu.name, imu.frame, imu.nominal.offset.inverse() @ sensor.nominal.offset)


def _pose_forms(pose: Pose) -> dict[str, list[float]]:
    forms = {
        "xyz": pose.position,
        "rpy": mat2euler(pose.rotation),
        "quaternion_xyzw": quaternion(pose.rotation),
        "rotation": pose.rotation.ravel(),
    }
    # Adding 0.0 turns -0.0 into 0.0.
    return {name: [round(float(x), 9) + 0.0 for x in form] for name, form in forms.items()}
