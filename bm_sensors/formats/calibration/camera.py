"""Camera calibration files, as a camera's keys: `camera_info`, OpenCV, Kalibr and EuRoC.

All of them put pixel centres at whole coordinates, as this package does.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from transforms3d.euler import mat2euler

from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.formats.calibration.values import matrix_cells, rigid_pose, time_offset_keys
from bm_sensors.formats.text import read_text
from bm_sensors.formats.yaml_file import Document, bounded, parse_yaml, read_yaml

_MODELS = {
    "plumb_bob": ("plumb_bob", "radtan", "radial-tangential", "radial_tangential"),
    "rational_polynomial": ("rational_polynomial",),
    "equidistant": ("equidistant", "equi", "fisheye"),
    "pinhole": ("none", "pinhole"),
}
_NAMES = {spelling: model for model, spellings in _MODELS.items() for spelling in spellings}
_CAMERA_KEYS = {"intrinsics", "camera_matrix", "k", "K"}
_TIME_SHIFT = "timeshift_cam_imu"
_SYNCHRONISED = 2e-4  # s


def read_camera_calibration(path: Path, entry: str | None = None) -> dict[str, Any]:
    """Read a calibration file as the keys of a camera.

    `entry` chooses among the cameras of a Kalibr chain.
    """
    document = _read(path)
    data = document.data if isinstance(document.data, dict) else {}
    with document.locating():
        if _CAMERA_KEYS & data.keys():
            if entry is not None:
                raise setting_error(f"it holds one camera, so there is no entry '{entry}'")
            return _camera(data) | _timing(data, data)
        cameras = [
            n for n, keys in data.items() if isinstance(keys, dict) and _CAMERA_KEYS & keys.keys()
        ]
        if not cameras:
            raise setting_error("not a camera's calibration: it has no camera_matrix or intrinsics")
        if entry is None and len(cameras) > 1:
            listed = ", ".join(map(str, cameras))
            raise setting_error(
                f"it holds several cameras; set calibration.entry to one of {listed}"
            )
        if entry is not None and entry not in cameras:
            raise setting_error(unknown("entry", entry, map(str, cameras)))
    name = entry or cameras[0]
    with document.locating(), under(name):
        return _camera(data[name]) | _timing(data[name], data[cameras[0]])


def _read(path: Path) -> Document:
    """`ros2 topic echo` ends each message with `---`. The first stands for all."""
    first, *rest = re.split(r"(?m)^---\s*$", read_text(path, 4), maxsplit=1)
    echoed = rest and re.search(r"(?m)^header:", first)
    if echoed:
        return parse_yaml(first, path)
    return read_yaml(path)


def _camera(data: dict[str, Any]) -> dict[str, Any]:
    intrinsics = _kalibr_intrinsics(data) if "intrinsics" in data else _ros_intrinsics(data)
    if min(intrinsics["fx"], intrinsics["fy"]) <= 0:
        raise setting_error("its focal lengths are not above 0; is the camera calibrated?")
    size = _numbers(data, ("resolution",), 2) or [
        *_required(data, ("image_width", "width"), 1),
        *_required(data, ("image_height", "height"), 1),
    ]
    if any(side < 1 or side % 1 for side in size):
        raise setting_error(f"an image cannot have {size[0]:g} × {size[1]:g} pixels")
    width, height = map(int, size)
    _require_whole_image(data, size)
    keys: dict[str, Any] = {
        "width": width,
        "height": height,
        "intrinsics": {"rectification": None, "projection": None, "size": [width, height]}
        | intrinsics,
        "distortion": _distortion(data),
    }
    rate = _numbers(data, ("rate_hz",), 1)
    if rate:
        keys["rate"] = rate[0]
    for name in ("T_BS", "T_imu_cam", "T_cam_imu"):
        numbers = _numbers(data, (name,), 16)
        if numbers:
            keys["extrinsics"] = _pose(name, numbers, inverse=name == "T_cam_imu")
    return keys


def _timing(data: dict[str, Any], first: dict[str, Any]) -> dict[str, Any]:
    """Kalibr's rolling shutter, and its time shift, for which t_imu = t_cam + shift.

    A camera whose shift is about that of the chain's `first` shares its trigger, and so its stamps.
    """
    shift = bounded(data.get(_TIME_SHIFT) or 0, -10, 10, _TIME_SHIFT, unit="s")
    shared = first.get(_TIME_SHIFT)
    if isinstance(shared, float) and abs(shift - shared) < _SYNCHRONISED:
        shift = shared
    keys = time_offset_keys(-shift)
    line_time = bounded(data.get("line_delay") or 0, 0, 0.01, "line_delay", unit="s")
    if line_time:
        keys["rolling_shutter"] = {"line_time": line_time}
    return keys


def _require_whole_image(data: dict[str, Any], size: list[float]) -> None:
    """Refuse binning and a region of interest.

    With either of these, a `CameraInfo`'s size and K are not those of its images.
    """
    for name in ("binning_x", "binning_y"):
        if (_numbers(data, (name,), 1) or [0])[0] > 1:
            raise setting_error("binning is not supported; use 0, and a smaller size", name)
    roi = data["roi"] if isinstance(data.get("roi"), dict) else {}
    if [roi.get("width") or 0, roi.get("height") or 0] not in ([0, 0], size):
        raise setting_error("a region of interest is not supported; give its intrinsics", "roi")


def _kalibr_intrinsics(data: dict[str, Any]) -> dict[str, Any]:
    model = data.get("camera_model", "pinhole")
    if model != "pinhole":
        cause = f"the camera model '{model}' is not supported; calibrate it as pinhole-equi"
        raise setting_error(cause, "camera_model")
    return dict(zip(("fx", "fy", "cx", "cy"), _required(data, ("intrinsics",), 4), strict=True))


def _ros_intrinsics(data: dict[str, Any]) -> dict[str, Any]:
    fx, skew, cx, zero, fy, cy, *last = _required(data, ("camera_matrix", "k", "K"), 9)
    if fx and (abs(skew) > 1e-6 * abs(fx) or zero or last != [0, 0, 1]):
        cause = "should be [fx, 0, cx, 0, fy, cy, 0, 0, 1], row by row and without skew"
        raise setting_error(cause, "camera_matrix")
    rectified = {
        "rectification": _numbers(data, ("rectification_matrix", "r", "R"), 9),
        "projection": _numbers(data, ("projection_matrix", "p", "P"), 12),
    }
    given = {name: numbers for name, numbers in rectified.items() if numbers and any(numbers)}
    return {"fx": fx, "fy": fy, "cx": cx, "cy": cy} | given


def _distortion(data: dict[str, Any]) -> dict[str, Any]:
    names = ("distortion_coefficients", "distortion_coeffs", "dist_coeffs", "d", "D")
    coefficients = _numbers(data, names, None) or []
    if any(coefficients[8:]):
        raise setting_error("thin-prism and tilt coefficients, past the eighth, are not supported")
    if data.get("fisheye_model") == 1:
        guess = "equidistant"
    elif len(coefficients) > 5:
        guess = "rational_polynomial"
    else:
        guess = "plumb_bob"
    written = str(data.get("distortion_model") or guess).strip().lower()
    if written not in _NAMES:
        raise setting_error(unknown("distortion model", written, _NAMES), "distortion_model")
    model = _NAMES[written]
    if not coefficients and data.get("distortion_model") and model != "pinhole":
        if not data.keys() & set(names):
            raise setting_error(f"the key '{names[0]}' is required")
        if model == "plumb_bob":
            model = "pinhole"
    count = {"pinhole": 0, "equidistant": 4, "plumb_bob": 5, "rational_polynomial": 8}[model]
    if any(coefficients[count:]) or 0 < len(coefficients) < min(count, 4):
        cause = f"{written} takes {count} coefficients, not {len(coefficients)}"
        raise setting_error(cause, "distortion_model")
    return {"model": model, "coefficients": (coefficients + [0.0] * count)[:count]}


def _pose(name: str, numbers: list[float], *, inverse: bool) -> dict[str, list[float]]:
    pose = rigid_pose(numbers, name)
    if inverse:
        pose = pose.inverse()
    return {"xyz": pose.position.tolist(), "rpy": list(map(float, mat2euler(pose.rotation)))}


def _required(data: dict[str, Any], names: tuple[str, ...], count: int) -> list[float]:
    numbers = _numbers(data, names, count)
    if numbers is None:
        raise setting_error(f"the key '{names[0]}' is required")
    return numbers


def _numbers(data: dict[str, Any], names: tuple[str, ...], count: int | None) -> list[float] | None:
    """The numbers under the first of `names` that the mapping has, if it has any."""
    name = next((name for name in names if data.get(name) is not None), None)
    if name is None:
        return None
    numbers = matrix_cells(data[name], 1e12, name)
    if count is not None and len(numbers) != count:
        raise setting_error(f"should hold {count} numbers, not {len(numbers)}", name)
    return numbers
