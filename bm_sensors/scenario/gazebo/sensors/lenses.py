"""The `<lens>` and `<distortion>` of a Gazebo camera, as intrinsics and distortion.

A wide-angle lens puts a ray at θ from the axis at the radius r = c1·f·fun(θ / c2), in half widths
of the image. That curve is fitted with the four coefficients of an equidistant lens.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.scenario.gazebo.tags import Keys, Tags

_INTRINSICS = {"fx": 277.0, "fy": 277.0, "cx": 160.0, "cy": 120.0}  # SDF's defaults
_MAPPINGS = {  # c1, c2 and fun
    "stereographic": (2.0, 2.0, "tan"),
    "equidistant": (1.0, 1.0, "id"),
    "equisolid_angle": (2.0, 2.0, "sin"),
    "orthographic": (1.0, 1.0, "sin"),
}
_PINHOLES = ("gnomonical", "gnomonic")
_CLOSE = 1.5  # pixels: Gazebo's versions put the image's centre at (width ± 1) / 2


class _Function(NamedTuple):
    apply: Callable[[Floats], Floats]
    invert: Callable[[float], float]


_FUNCTIONS = {
    "tan": _Function(np.tan, math.atan),
    "sin": _Function(np.sin, lambda value: math.asin(min(value, 1))),
    "id": _Function(np.asarray, float),
}


def lens_keys(
    camera: Tags, plugin: Tags, size: tuple[int, int], *, wide: bool, stereo: bool
) -> Keys:
    """Return a camera's field of view or intrinsics, and its distortion."""
    hfov = camera.number("horizontal_fov", default=1.047)
    if hfov <= 0:
        raise camera.first("horizontal_fov").element.error("<horizontal_fov> must be above 0")
    lens = camera.first("lens")
    lens.ignore("env_texture_size")
    mapping = lens.text("type") or "stereographic"
    if wide and mapping not in _PINHOLES:
        return _fisheye(lens, mapping, hfov, size)
    # Gazebo reads these only for a wide-angle camera.
    lens.ignore("scale_to_hfov", "cutoff_angle", "custom_function")
    return _pinhole(lens, plugin, hfov, size, stereo) | _distortion(camera, plugin)


def _pinhole(lens: Tags, plugin: Tags, hfov: float, size: tuple[int, int], stereo: bool) -> Keys:
    width, height = size
    focal = width / 2 / math.tan(hfov / 2)
    matrix = {"fx": focal, "fy": focal, "cx": (width - 1) / 2, "cy": (height - 1) / 2}
    intrinsics, projection = lens.first("intrinsics"), lens.first("projection")
    if intrinsics:
        matrix = {key: intrinsics.number(key, default=value) for key, value in _INTRINSICS.items()}
        intrinsics.accept("s", 0)
    if projection:
        drawn = {k: projection.number(f"p_{k}", default=value) for k, value in _INTRINSICS.items()}
        if drawn != matrix:
            lens.remark("Gazebo draws the image with <projection>, so that is its camera matrix")
        matrix = drawn

    _accept_true_figures(plugin, matrix)
    # A stereo pair makes its own projection and rectification.
    stated: Keys = {}
    if not stereo:
        stated = _stated_matrices(projection, plugin, matrix)
    if intrinsics or projection:
        return {"intrinsics": matrix | stated}
    if stated:
        return {"intrinsics": matrix | stated | {"size": list(size)}}
    return {"hfov_deg": math.degrees(hfov)}


def _accept_true_figures(plugin: Tags, matrix: dict[str, float]) -> None:
    """A plug-in's focal length and centre change only its CameraInfo, and 0 asks for the true."""
    for tag, key in (("focal_length", "fx"), ("cx", "cx"), ("cx_prime", "cx"), ("cy", "cy")):
        for stated in plugin.all(tag):
            number = stated.element.numbers(None, 1)[0]
            if number == 0 or abs(number - matrix[key]) < _CLOSE:
                stated.take()


def _stated_matrices(projection: Tags, plugin: Tags, matrix: dict[str, float]) -> Keys:
    """CameraInfo's P and R, where they are not those of a single camera."""
    fx, fy, cx, cy = matrix.values()
    monocular = [fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0]
    published = list(monocular)
    published[3] = projection.number("tx") or -fx * plugin.number("hack_baseline")
    published[7] = projection.number("ty")
    for index, tag in ((0, "P_fx"), (2, "P_cx"), (3, "Tx"), (5, "P_fy"), (6, "P_cy"), (7, "Ty")):
        published[index] = plugin.number(tag, default=published[index])
    identity = np.eye(3).ravel().tolist()
    rectification = plugin.numbers("rectification_matrix", identity)

    keys: Keys = {}
    if published != monocular:
        keys["projection"] = published
    if rectification != identity:
        keys["rectification"] = rectification
    return keys


def _distortion(camera: Tags, plugin: Tags) -> Keys:
    terms = [camera.number(f"distortion/{term}") for term in ("k1", "k2", "p1", "p2", "k3")]
    for term, value in zip(("k1", "k2", "t1", "t2", "k3"), terms, strict=True):
        plugin.accept(f"distortion_{term}", value, 1e-8)  # a tutorial's stand-in for 0
    plugin.accept("auto_distortion", "true")
    if not any(terms):
        camera.ignore("distortion/center")
        plugin.ignore("border_crop", "auto_distortion")
        return {}
    camera.accept("distortion/center", "0.5 0.5")
    plugin.accept("border_crop", "false")
    return {"distortion": {"model": "plumb_bob", "coefficients": terms}}


def _fisheye(lens: Tags, mapping: str, hfov: float, size: tuple[int, int]) -> Keys:
    custom = lens.first("custom_function")
    focal = 1.0
    if mapping == "custom":
        c1, c2 = custom.number("c1", default=1), custom.number("c2", default=1)
        name = custom.text("fun") or "tan"
        focal = custom.number("f", default=1)
        custom.accept("c3", 0)
        if name not in _FUNCTIONS or min(c1, c2, focal) <= 0:
            raise custom.element.error("a lens needs c1, c2 and f above 0, and sin, tan or id")
    elif mapping in _MAPPINGS:
        c1, c2, name = _MAPPINGS[mapping]
        custom.take()
    else:
        known = ", ".join([_PINHOLES[0], *_MAPPINGS, "custom"])
        raise lens.element.error(f"a lens's <type> must be one of {known}, not '{mapping:.80}'")

    function = _FUNCTIONS[name]
    scale = c1 * focal
    if lens.flag("scale_to_hfov", default=True):
        edge = float(function.apply(np.array(hfov / 2 / c2)))
        if edge < 1e-9:
            raise lens.element.error("this lens cannot span the camera's <horizontal_fov>")
        scale = 1 / edge
    width, height = size
    corner = min(c2 * function.invert(math.hypot(1, height / max(width, 1)) / scale), math.pi)
    if lens.number("cutoff_angle", default=math.pi / 2) < corner - 1e-3:
        lens.remark("its image is not blacked out beyond the <cutoff_angle>")

    angles = np.linspace(0, corner, 200)
    excess = c2 * function.apply(angles / c2) - angles
    powers = angles[:, None] ** np.array([3, 5, 7, 9])
    coefficients = np.linalg.lstsq(powers, excess, rcond=None)[0]
    fx = width / 2 * scale / c2
    error = fx * np.abs(powers @ coefficients - excess).max()
    if error > 1:
        lens.remark(f"its {mapping} lens is followed only to within {error:.0f} pixels")
    distortion = {"model": "equidistant", "coefficients": coefficients.round(12).tolist()}
    return {"intrinsics": {"fx": fx, "size": list(size)}, "distortion": distortion}
