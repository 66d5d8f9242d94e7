"""An IMU's noise file: Kalibr's input or result, allan_variance_ros's, or EuRoC's sensor.yaml."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import Problems, setting_error, under, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.formats.calibration.values import matrix_cells, rigid_pose
from bm_sensors.formats.yaml_file import bounded, read_yaml

_TERMS = (
    "gyroscope_noise_density",
    "gyroscope_random_walk",
    "accelerometer_noise_density",
    "accelerometer_random_walk",
)


@dataclass(frozen=True, eq=False)
class ImuNoise:
    """An IMU's noise and calibration, as continuous-time figures in SI units.

    The matrices take true values to measured ones.
    """

    gyro_density: float
    gyro_random_walk: float
    accel_density: float
    accel_random_walk: float
    rate: float | None
    X_BS: Pose | None  # the sensor in the body
    gyro_matrix: Floats | None
    accel_matrix: Floats | None
    g_sensitivity: Floats | None
    time_offset: float  # how much later than the reference IMU it stamps one instant, s


def read_imu_noise(path: Path, entry: str | None = None) -> ImuNoise:
    """Read an IMU's noise file, and pass over the keys of other tools.

    Of a file with several IMUs, it reads `entry` or else the first.
    """
    document = read_yaml(path)
    data = document.data
    with document.locating():
        if not isinstance(data, dict):
            raise setting_error(f"an IMU noise file is a mapping with keys such as {_TERMS[0]}")
        if data.get("sensor_type", "imu") != "imu":
            raise setting_error(
                f"this describes a {data['sensor_type']}, not an IMU", "sensor_type"
            )
        blocks = [n for n in data if re.fullmatch(r"imu\d*", n) and isinstance(data[n], dict)]
        if entry is None and (_TERMS[0] in data or not blocks):
            return _read(data)
        entry = entry or min(blocks)
        if entry not in blocks:
            raise setting_error(unknown("entry", entry, blocks))
        with under(entry):
            return _read(data[entry])


def _read(data: dict[str, Any]) -> ImuNoise:
    if not any(term in data for term in _TERMS):
        raise setting_error("not a Kalibr or EuRoC IMU file: it needs " + ", ".join(_TERMS))
    problems = Problems()
    figures = []
    for term in _TERMS:
        with problems.under():
            if term not in data:
                raise setting_error(f"the key '{term}' is required")
            figures.append(bounded(data[term], 0, 1e6, term))
    problems.raise_any()
    rates = {k: bounded(data[k], 1e-4, 1e5, k) for k in ("update_rate", "rate_hz") if k in data}
    if len(set(rates.values())) > 1:
        raise setting_error("update_rate and rate_hz disagree", "rate_hz")
    X_BS = _pose(data, "T_BS")
    X_SB = _pose(data, "T_i_b")
    if X_BS is None and X_SB is not None:
        X_BS = X_SB.inverse()
    gyro = _matrix(data, 3, "gyroscopes", "M")
    g_sensitivity = _matrix(data, 3, "gyroscopes", "A")
    R_GS = _matrix(data, 3, "gyroscopes", "C_gyro_i")
    if R_GS is None:
        R_GS = np.eye(3)
    gyro_density, gyro_walk, accel_density, accel_walk = figures
    return ImuNoise(
        gyro_density,
        gyro_walk,
        accel_density,
        accel_walk,
        rate=next(iter(rates.values()), None),
        X_BS=X_BS,
        gyro_matrix=None if gyro is None else gyro @ R_GS,
        accel_matrix=_matrix(data, 3, "accelerometers", "M"),
        g_sensitivity=None if g_sensitivity is None else g_sensitivity @ R_GS,
        # Kalibr's offset is what must be added to this IMU's stamps.
        time_offset=0 - bounded(data.get("time_offset", 0), -10, 10, "time_offset", unit="s"),
    )


def _matrix(data: Any, size: int, *key: str) -> Floats | None:
    for name in key:
        if not isinstance(data, dict) or name not in data:
            return None
        data = data[name]
    cells = matrix_cells(data, 1e6, *key)
    if len(cells) != size * size:
        raise setting_error(f"should be a {size} × {size} matrix, not {len(cells)} values", *key)
    return np.reshape(cells, (size, size))


def _pose(data: dict[str, Any], key: str) -> Pose | None:
    matrix = _matrix(data, 4, key)
    if matrix is None:
        return None
    return rigid_pose(matrix.ravel().tolist(), key)
