"""Where a sensor sits relative to its IMU, as odometry software asks for it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from transforms3d.euler import mat2euler

from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.scenario.device import Device


def pair_imus(devices: Iterable[Device]) -> None:
    """Give `extrinsics` to each device that names an IMU. Like tf, they are nominal."""
    named = {device.name: device for device in devices}
    imus = [name for name, device in named.items() if device.pipeline.settings.type == "imu"]
    for name, device in named.items():
        if not isinstance(imu := device.pipeline.settings.imu, str):
            continue
        with under("sensors", name, "imu"):
            if imu not in imus:
                raise setting_error(unknown("IMU sensor", imu, imus))
            (body, X_BS), (imu_body, X_BI) = _placed(device), _placed(named[imu])
            if body != imu_body:
                raise setting_error(f"'{imu}' moves relative to this sensor, so has no extrinsics")
        X_IS = X_BI.inverse() @ X_BS
        device.extrinsics = {
            "sensor": imu,
            "frame": named[imu].pipeline.frame,
            "sensor_in_imu": _numbers(X_IS),
            "imu_in_sensor": _numbers(X_IS.inverse()),
        }


def _placed(device: Device) -> tuple[int, Pose]:
    """The body that carries it, and the pose there of the frame that its messages are in."""
    sensor = device.pipeline.sensor
    anchor = sensor.context.link.anchor.at(sensor.settings.pose.resolve())
    return anchor.at(sensor.data_frame[1]) if sensor.data_frame else anchor


def _numbers(pose: Pose) -> dict[str, Any]:
    forms = {
        "xyz": pose.position,
        "rpy": mat2euler(pose.rotation),
        "quaternion_xyzw": quaternion(pose.rotation),
        "rotation": pose.rotation.ravel(),
    }
    return {name: [round(float(x), 9) + 0.0 for x in form] for name, form in forms.items()}
