"""The EuRoC MAV dataset's ASL format. The body frame is the IMU's, or else the first camera's."""

from __future__ import annotations

import json
import math
from functools import partial
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose, quaternion
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount, matrix
from bm_sensors.recording.sensor_data import pixels
from bm_sensors.recording.settings import StoredNoise
from bm_sensors.tools.export.cameras import ColorStream, color_streams
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.source import ExportSource, Frame, TopicListener


def _columns(name: str, unit: str, axes: str = "xyz") -> list[str]:
    return [f"{name}_{axis} [{unit}]" for axis in axes]


_IMU = ("#timestamp [ns]", *_columns("w_RS_S", "rad s^-1"), *_columns("a_RS_S", "m s^-2"))
_STATE = (
    *("#timestamp", *_columns("p_RS_R", "m"), *_columns("q_RS", "", "wxyz")),
    *_columns("v_RS_R", "m s^-1"),
    *_columns("b_w_RS_S", "rad s^-1"),
    *_columns("b_a_RS_S", "m s^-2"),
)
_MATCHED_TIME = 100.0  # s, about the length of a visual-inertial sequence


def export(source: ExportSource, output: Output) -> int:
    """Write the `mav0` folder, and return the number of images, or else of IMU samples."""
    cameras = [camera for camera in source.of_type("camera") if color_streams(source, camera)]
    imus = source.of_type("imu")
    if not (imus or cameras):
        raise source.error("euroc needs an IMU or a colour camera")
    body = next((imu for imu in imus if cameras and imu.pose_of(cameras[0])), (cameras + imus)[0])
    cameras = [camera for camera in cameras if body.pose_of(camera)]
    why = "euroc holds one IMU and the colour cameras that are fixed to it"
    source.leave_out([body, *cameras], ("imu", "camera"), why)

    def image(folder: str, frames: list[Frame], number: int, message: Message) -> None:
        name = f"{frames[number].middle}.png"
        output.image(("mav0", folder, "data", name), pixels(message), grey=True)

    listeners: list[TopicListener] = []
    for index, (camera, stream) in enumerate(
        (c, stream) for c in cameras for stream in color_streams(source, c)
    ):
        folder, frames = f"cam{index}", source.sequence(camera)
        rows = (f"{frame.middle},{frame.middle}.png" for frame in frames)
        output.lines(("mav0", folder, "data.csv"), ("#timestamp [ns],filename", *rows))
        X_BC = body.pose_of(camera)
        assert X_BC is not None
        X_BC = X_BC @ stream.pose
        _write_sensor_yaml(output, folder, "camera", camera, X_BC, _lens(stream, folder, output))
        listeners.append((stream.topic, frames, partial(image, folder, frames)))

    frames = source.sequence(body)
    readings, biases = np.zeros((2, len(frames), 6))
    if body.type == "imu":
        listeners.append((body.topics[""], frames, partial(_store_imu, readings)))
        listeners.append((source.truth_topic(body, "bias"), frames, partial(_store_imu, biases)))
    source.play(listeners)
    if body.type == "imu":
        _write_table(output, "imu0", ",".join(_IMU), frames, readings)
        _write_sensor_yaml(output, "imu0", "imu", body, IDENTITY, _noise(body, output))
    state = source.true_path(body, frames)
    wxyz = np.roll([quaternion(rotation) for rotation in state.rotation], 1, axis=1)
    truth = np.hstack((state.position, wxyz, state.velocity, biases))
    _write_table(output, "state_groundtruth_estimate0", ", ".join(_STATE), frames, truth)
    _write_sensor_yaml(output, "state_groundtruth_estimate0", "visual-inertial", body, IDENTITY, {})
    output.lines(("mav0", "body.yaml"), ["comment: Simulated by bm_sensors"])
    return len(source.sequence(cameras[0]) if cameras else frames)


def _store_imu(rows: Floats, number: int, imu: Message) -> None:
    w, a = imu.angular_velocity, imu.linear_acceleration
    rows[number] = (w.x, w.y, w.z, a.x, a.y, a.z)


def _write_table(
    output: Output, folder: str, header: str, frames: list[Frame], values: Floats
) -> None:
    """The format has no invalid samples, so those become gaps."""
    finite = np.isfinite(values.sum(1))
    if not finite.all():
        output.notes.append(f"{folder} leaves out {np.count_nonzero(~finite):,} invalid samples")
    rows = zip(frames, values.tolist(), finite, strict=True)
    lines = (f"{frame.middle},{numbers(row, '', ',')}" for frame, row, valid in rows if valid)
    output.lines(("mav0", folder, "data.csv"), (header, *lines))


def _lens(stream: ColorStream, folder: str, output: Output) -> dict[str, Any]:
    info = stream.info
    fisheye = info.distortion_model == "equidistant"
    coefficients = [*info.d.tolist(), 0.0, 0.0, 0.0, 0.0][:4]
    if info.d[4:].any():
        coefficients = info.d.tolist()
        cause = f"{folder} has {len(coefficients)} distortion coefficients, in OpenCV's order"
        output.notes.append(cause + ", and most readers take only four")
    return {
        "resolution": [info.width, info.height],
        "camera_model": "pinhole",
        "intrinsics": info.k[[0, 4, 2, 5]].tolist(),
        "distortion_model": "equidistant" if fisheye else "radial-tangential",
        "distortion_coefficients": coefficients,
    }


def _noise(imu: Mount, output: Output) -> dict[str, Any]:
    """The white noise and bias random walk of the worst axis."""
    figures = {}
    for channel, name in (("gyro", "gyroscope"), ("accel", "accelerometer")):
        noise = StoredNoise()
        if "noise" not in imu.settings.bypass:
            noise = imu.settings.noise.get(channel, noise)
        density = max(noise.density, default=0.0)
        stddev = max(noise.stddev, default=0.0)
        walk = max(noise.random_walk, default=0.0)
        figures[f"{name}_noise_density"] = density or stddev / math.sqrt(imu.settings.rate)
        stand_in = _walk_for_bounded_biases(noise)
        figures[f"{name}_random_walk"] = math.hypot(walk, stand_in)
        if stand_in:
            output.notes.append(
                f"the {name}'s bias wanders in a way that imu0/sensor.yaml has no key for, so its "
                "random walk stands in for that"
            )
    return figures


def _walk_for_bounded_biases(noise: StoredNoise) -> float:
    """A random walk K for an estimator that knows neither drift nor bias instability.

    Drift begins as a random walk of σ·√(2/τ). Bias instability B has an Allan deviation of 0.664·B,
    which that of a random walk, K·√(t/3), is made to reach at `_MATCHED_TIME`.
    """
    flicker = 0.664 * max(noise.bias_instability, default=0.0) * math.sqrt(3 / _MATCHED_TIME)
    drift = noise.drift
    if not drift:
        return float(flicker)
    onset = max(drift.steady_stddev) * math.sqrt(2 / drift.correlation_time)
    return math.hypot(flicker, onset)


def _write_sensor_yaml(
    output: Output, folder: str, kind: str, mount: Mount, X_BS: Pose, keys: dict[str, Any]
) -> None:
    """In the plain YAML that OpenCV, yaml-cpp and PyYAML all read alike."""

    def text(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(text, value))}]"
        if isinstance(value, float):
            return np.format_float_positional(value + 0.0, 15, trim="0")
        return str(value)

    rows = [*matrix(X_BS).ravel().tolist(), 0.0, 0.0, 0.0, 1.0]
    lines = [
        f"sensor_type: {kind}",
        f"comment: {json.dumps(mount.label)}",
        "T_BS:",
        "  cols: 4",
        "  rows: 4",
    ]
    lines += [f"  data: {text(rows)}", f"rate_hz: {mount.settings.rate:g}"]
    lines += [f"{key}: {text(value)}" for key, value in keys.items()]
    output.lines(("mav0", folder, "sensor.yaml"), lines)
