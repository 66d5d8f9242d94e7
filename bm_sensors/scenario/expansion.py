"""Writes out each sensor in full: its device, then its calibration file, then its own keys.

The result names neither, and holds each built-in IMU as a sensor, so the scenario that is kept
with a recording does not change when the catalogue does.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from transforms3d.euler import mat2euler

from bm_sensors.core.errors import Problems, setting_error, under
from bm_sensors.core.frames import Pose
from bm_sensors.core.resources import expand_home
from bm_sensors.core.settings import PoseSettings, validate
from bm_sensors.formats.locate import Files, Locator
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.catalogue import find_device, is_name, read_device
from bm_sensors.scenario.layers import merge, part, put
from bm_sensors.sensors.registry import SENSOR_TYPES

Find = Callable[[str], Path]


def expand_sensors(document: Document, base: Path) -> list[Path]:
    """Change a scenario in place, and return the files that were read."""
    sensors, folders = document.data.get("sensors"), document.data.get("search_paths")
    if not isinstance(sensors, dict):
        return []
    folders = folders if isinstance(folders, list) else []  # validation names the fault
    files = Files(Locator([base / expand_home(str(folder)) for folder in folders]), base)
    problems = Problems()
    for name in [name for name, sensor in sensors.items() if is_layered(sensor)]:
        with problems.under("sensors", name):
            put(document, ("sensors", name), _expand(part(document, "sensors", name), files.find))
            _add_imu(document, name, files.find)
    problems.raise_any()
    return files.read


def is_layered(sensor: Any) -> bool:
    return isinstance(sensor, dict) and (
        "device" in sensor or "imu" in sensor or _calibration_file(sensor) is not None
    )


def _calibration_file(sensor: dict[str, Any]) -> Any:
    calibration = sensor.get("calibration")
    return calibration.get("file") if isinstance(calibration, dict) else None


def _expand(own: Document, find: Find) -> Document:
    below = Document(own.file, {})
    if (device := own.data.pop("device", None)) is not None:
        with under("device"):
            entry = read_device(find_device(device, find))
        below = entry.keys
        _anchor(below.data, entry.file.parent)
        if (kind := own.data.get("type", below.data["type"])) != below.data["type"]:
            cause = f"the device '{device}' is of type {below.data['type']}, not {kind}"
            raise setting_error(cause, "type")
    if own.data.get("imu") is True and "imu" in below.data:
        del own.data["imu"]
    if (kind := own.data.get("type", below.data.get("type"))) is None:
        return own
    with under("type"):
        model = SENSOR_TYPES.load(str(kind)).settings
    plain = merge(below, own, model)
    if not isinstance(text := _calibration_file(plain.data), str):
        return plain
    with under("calibration", "file"):
        file = find(text)
        name = plain.data["calibration"].get("entry")
        keys = model.calibration_entry(file, str(name)) if name else model.calibration_keys(file)
    if _calibration_file(own.data) or "revision" not in below.data["calibration"]:
        keys["calibration"] = {"revision": file.name[:200]} | keys.get("calibration", {})
    calibrated = merge(below, Document(file, keys), model)
    calibrated.data = _without_nulls(calibrated.data)  # what the file removes may not be there
    whole = merge(calibrated, own, model)
    whole.data["calibration"].pop("file", None)
    whole.data["calibration"].pop("entry", None)
    return whole


def _without_nulls(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {
        name: value if name == "imu" else _without_nulls(value)
        for name, value in data.items()
        if value is not None
    }


def _anchor(keys: dict[str, Any], folder: Path) -> None:
    """Paths in a device file are relative to that file."""
    for name, value in keys.items():
        if isinstance(value, dict):
            _anchor(value, folder)
        elif name == "constellation" and isinstance(value, list):
            keys[name] = [_anchored(name, item, folder) for item in value]
        else:
            keys[name] = _anchored(name, value, folder)


def _anchored(name: str, value: Any, folder: Path) -> Any:
    if not isinstance(value, str) or "://" in value or value.startswith("$("):
        return value
    is_path = name == "file" or (name in ("device", "constellation") and not is_name(value))
    return str(folder / expand_home(value)) if is_path else value


def _add_imu(document: Document, name: str, find: Find) -> None:
    """Make a sensor of a built-in IMU, and leave its name in its place."""
    sensors = document.data["sensors"]
    host, own_name = sensors[name], f"{name}_imu"
    if host.get("imu") is None or host["imu"] is False:
        host.pop("imu", None)
        return
    if isinstance(host["imu"], str):
        return
    with under("imu"):
        if not isinstance(host["imu"], dict):
            raise setting_error("should be the built-in IMU's keys, false, or an IMU sensor's name")
        if own_name in sensors:
            cause = f"its built-in IMU would be '{own_name}', which is taken; set the built-in "
            raise setting_error(cause + "one's keys here, or switch it off with imu: false")
        imu = part(document, "sensors", name, "imu")
        for key in ("parent", "imu"):
            if key in imu.data:
                raise setting_error("a built-in IMU cannot have this key", key)
        if imu.data.setdefault("type", "imu") != "imu":
            raise setting_error("a built-in IMU is of type imu", "type")
        imu = _expand(imu, find)
        put(document, ("sensors", name, "imu"), imu)
        X_SI, X_II = _pose(imu.data, "pose"), _pose(imu.data, "calibration", "misalignment")
    X_PS, X_SS = _pose(host, "pose"), _pose(host, "calibration", "misalignment")
    imu.data |= {"pose": _keys(X_PS @ X_SI)} | {k: host[k] for k in ("parent",) if k in host}
    bypassed = isinstance(host.get("bypass"), list) and "calibration" in host["bypass"]
    calibration = imu.data.get("calibration", {})
    if not (X_SS.close_to(Pose()) or bypassed) and isinstance(calibration, dict):
        # A housing that is askew takes its IMU along.
        askew = _keys(X_SI.inverse() @ X_SS @ X_SI @ X_II)
        imu.data["calibration"] = calibration | {"misalignment": askew}
    put(document, ("sensors", own_name), imu)
    host["imu"] = own_name


def _pose(data: Any, *key: str) -> Pose:
    for name in key:
        data = data.get(name) if isinstance(data, dict) else None
    with under(*key):
        return Pose() if data is None else validate(PoseSettings, data).resolve()


def _keys(pose: Pose) -> dict[str, list[float]]:
    return {"xyz": pose.position.tolist(), "rpy": list(map(float, mat2euler(pose.rotation)))}
