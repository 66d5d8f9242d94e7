"""Makes an imported sensor's keys give way to those that the scenario has for it.

A key of the scenario replaces the imported key of the same name when the two are merged. This
module deals with the other imported keys, which would undo it or clash with it.
"""

from __future__ import annotations

from copy import deepcopy

from bm_sensors.scenario.gazebo.tags import Keys

# What a file says of a sensor's place and names, which holds for whatever device is put there.
_PLACEMENT = (
    *("type", "parent", "pose", "frame", "topic", "topics", "outputs", "axes", "optical_frame"),
    *("near_clip", "visibility_mask", "velocity", "velocity_topic", "velocity_message"),
)
# By each key that switches a part of a sensor off, the keys that describe only that part.
_PARTS = {
    "orientation": ("orientation_reference", "reference_rpy"),
    "velocity": ("velocity_topic", "velocity_message"),
    "vertical": ("cloud", "scan_and_cloud"),
}
_TOPICS_OF = {"color": "image_raw", "depth": "depth", "points": "points"}
_BY_CHANNEL = ("noise", "quantization")


def sensor_beneath(own: object, imported: Keys) -> Keys:
    """Return an imported sensor's keys, ready for the scenario's `own` keys to be laid over it."""
    if not isinstance(own, dict):
        return imported
    keys = deepcopy(imported)
    calibration = own.get("calibration")
    if "device" in own:
        keys = placement(keys)
    elif isinstance(calibration, dict) and "file" in calibration:
        keys = placement(keys, "rate")

    if "fov_deg" in own and "fan" not in own:
        keys.pop("fan", None)
    _widen_clip_planes(keys, own)
    _drop_unused_parts(keys, own)
    _drop_unused_topics(keys, own)
    _drop_image_noise(keys, own)
    return keys


def placement(keys: Keys, *also: str) -> Keys:
    """Return the imported keys that hold for any device that is put in a sensor's place."""
    kept = {key: keys[key] for key in (*_PLACEMENT, *also) if key in keys}
    # The file's pose is imported as this, where it is off the link that is named as the frame.
    misalignment = keys.get("calibration", {}).get("misalignment")
    if misalignment:
        kept["calibration"] = {"misalignment": misalignment}
    return kept


def _widen_clip_planes(keys: Keys, own: Keys) -> None:
    """Rays must cover the ranges that the scenario asks for."""
    nearest = own.get("min_range")
    farthest = own.get("max_range")
    if "near_clip" in keys and isinstance(nearest, int | float):
        keys["near_clip"] = min(keys["near_clip"], max(nearest, 0))
    if "far_clip" in keys and isinstance(farthest, int | float):
        keys["far_clip"] = max(keys["far_clip"], farthest)


def _drop_unused_parts(keys: Keys, own: Keys) -> None:
    for part, describing in _PARTS.items():
        if own.get(part, True) or not keys.get(part):
            continue
        for key in describing:
            keys.pop(key, None)
        for stage in _BY_CHANNEL:
            keys.get(stage, {}).pop(part, None)
        keys.get("calibration", {}).get("bias", {}).pop(part, None)


def _drop_unused_topics(keys: Keys, own: Keys) -> None:
    """A camera whose `outputs` the scenario narrows loses the topics of the others."""
    outputs = own.get("outputs")
    if not isinstance(outputs, list):
        return
    for output, suffix in _TOPICS_OF.items():
        if output not in outputs:
            keys.get("topics", {}).pop(suffix, None)
    if "depth" not in outputs and "points" not in outputs:
        keys.get("topics", {}).pop("depth/camera_info", None)


def _drop_image_noise(keys: Keys, own: Keys) -> None:
    """A file's image noise is imported as `photon_noise`, but `noise.color` replaces it too."""
    noise = own.get("noise", {})
    replaced = noise is None or (isinstance(noise, dict) and "color" in noise)
    if replaced and keys.pop("photon_noise", None):
        keys.setdefault("noise", {})["color"] = {}  # for a null to remove
