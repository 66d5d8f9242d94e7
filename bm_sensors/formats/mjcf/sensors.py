"""The sensors and cameras of an MJCF model, as figures that need no MuJoCo to read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from mujoco import mjtCamLight, mjtObj, mjtSensor

from bm_sensors.core.frames import IDENTITY
from bm_sensors.formats.description import MjcfCamera, MjcfSensor
from bm_sensors.formats.mjcf.bodies import BodyTree
from bm_sensors.formats.mjcf.compiling import pose_of
from bm_sensors.formats.mjcf.joints import joint_name, moved

_ON_SITES = ("accelerometer", "gyro", "magnetometer", "rangefinder", "force", "torque", "touch")
_ON_JOINTS = ("jointpos", "jointvel", "jointactfrc")
_ON_ACTUATORS = ("actuatorpos", "actuatorvel", "actuatorfrc")
_USUAL_SIZE = (640, 480)  # of MuJoCo's own images, for a camera without a resolution
_COLOR, _DEPTH = 0b1, 0b110  # the bits of a camera's `output`
MIN_SCAN_RAYS = 8  # rangefinders on one body, from which their sites are no frames of their own


def kind_of(model: Any, sensor: int) -> str:
    """Return MuJoCo's word for a sensor's type, such as `gyro`."""
    return str(mjtSensor(model.sensor_type[sensor]).name).removeprefix("mjSENS_").lower()


def scan_sites(model: Any) -> frozenset[int]:
    """Return the sites of the rangefinders that a body has many of."""
    is_ranging = model.sensor_type == mjtSensor.mjSENS_RANGEFINDER.value
    sites = model.sensor_objid[is_ranging & (model.sensor_objtype == mjtObj.mjOBJ_SITE.value)]
    bodies = model.site_bodyid[sites]
    return frozenset(sites[np.bincount(bodies)[bodies] >= MIN_SCAN_RAYS].tolist())


def sensors_on(model: Any, tree: BodyTree) -> dict[int, MjcfSensor]:
    """Return, by number, the sensors on a tree that have a counterpart here."""
    found = {}
    for number in range(model.nsensor):
        kind, target = kind_of(model, number), int(model.sensor_objid[number])
        name = model.sensor(number).name or f"{kind}{number}"
        errors = float(model.sensor_noise[number]), float(model.sensor_cutoff[number])
        joints = [target] if kind in _ON_JOINTS else []
        if kind in _ON_ACTUATORS:
            joints = moved(model, target)
        if len(joints) == 1 and model.jnt_bodyid[joints[0]] in tree.bodies:
            joint = joint_name(model, joints[0])
            found[number] = MjcfSensor(name, "joint", "", joint, IDENTITY, *errors)
        elif _is_on_site(model, number) and model.site_bodyid[target] in tree.bodies:
            link = tree.links["body", int(model.site_bodyid[target])]
            site = tree.links.get(("site", target), model.site(target).name)
            pose = pose_of(model.site_pos[target], model.site_quat[target])
            found[number] = MjcfSensor(name, kind, link, site, pose, *errors)
    return found


def _is_on_site(model: Any, sensor: int) -> bool:
    """A `framequat` counts as the orientation of an IMU on its site."""
    if model.sensor_objtype[sensor] != mjtObj.mjOBJ_SITE:
        return False
    if kind_of(model, sensor) != "framequat":
        return kind_of(model, sensor) in _ON_SITES
    beside = np.flatnonzero(model.sensor_objid == model.sensor_objid[sensor]).tolist()
    is_imu = any(kind_of(model, other) in ("gyro", "accelerometer") for other in beside)
    return is_imu and model.sensor_refid[sensor] < 0


def is_sensing(model: Any, camera: int) -> bool:
    """Return whether a camera is fixed to its body and has a perspective, as a real one does."""
    flat = model.cam_projection if hasattr(model, "cam_projection") else model.cam_orthographic
    return bool(model.cam_mode[camera] == mjtCamLight.mjCAMLIGHT_FIXED and not flat[camera])


def cameras_on(model: Any, tree: BodyTree) -> Iterator[MjcfCamera]:
    """Yield the cameras on a tree that are sensors."""
    for (kind, number), link in tree.links.items():
        if kind != "camera" or not is_sensing(model, number):
            continue
        width, height = model.cam_resolution[number].tolist()
        if (width, height) == (1, 1):
            width, height = _USUAL_SIZE
        fx = fy = height / 2 / math.tan(math.radians(model.cam_fovy[number]) / 2)
        shift_x = shift_y = 0.0
        if model.cam_sensorsize[number].all():
            pixels_per_metre = np.tile((width, height) / model.cam_sensorsize[number], 2)
            fx, fy, shift_x, shift_y = (model.cam_intrinsic[number] * pixels_per_metre).tolist()
        output = model.cam_output[number] if hasattr(model, "cam_output") else _COLOR
        has_depth = bool(output & _DEPTH) or any(w in link.lower() for w in ("depth", "rgbd"))
        centre = (width - 1) / 2 - shift_x, (height - 1) / 2 - shift_y
        has_color = bool(output & _COLOR) or not has_depth
        yield MjcfCamera(link, width, height, fx, fy, *centre, has_color, has_depth)
