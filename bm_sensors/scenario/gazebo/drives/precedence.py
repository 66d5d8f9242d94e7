"""Makes an imported drive's keys give way to those that the scenario has for it.

A key of the scenario replaces the imported key of the same name when the two are merged. This
module removes the other imported keys, which would undo it or clash with it.
"""

from __future__ import annotations

from copy import deepcopy

from bm_sensors.core.settings import listed
from bm_sensors.scenario.gazebo.tags import Keys
from bm_sensors.world.drive.settings import KINDS_BY_KEY

_OF_THE_JOINTS = ("controller.reversed", "controller.root_pose")
# By each key of the scenario, the imported keys that it also stands for.
_REPLACED = {
    "commands": ("cmd_vel",),
    "max_speed": ("reverse.max_speed", "max_lateral_speed"),
    "max_angular_speed": ("reverse.max_angular_speed",),
    "max_acceleration": (
        "max_deceleration",
        "reverse.max_acceleration",
        "reverse.max_deceleration",
    ),
    "max_deceleration": ("reverse.max_deceleration",),
    "max_angular_acceleration": (
        "max_angular_deceleration",
        "reverse.max_angular_acceleration",
        "reverse.max_angular_deceleration",
    ),
    "max_angular_deceleration": ("reverse.max_angular_deceleration",),
    "wheels.radius": (
        "wheels.radius_multipliers",
        "controller.radius",
        "controller.radius_multipliers",
    ),
    "wheels.separation": ("wheels.scrub", "controller.separation"),
    "wheels.wheelbase": ("controller.wheelbase",),
    "wheels.left": _OF_THE_JOINTS,
    "wheels.right": _OF_THE_JOINTS,
}


def drive_beneath(own: object, imported: Keys) -> Keys:
    """Return the imported motion, ready for the scenario's `own` motion to be laid over it."""
    if not isinstance(own, dict):
        return imported
    motion = deepcopy(imported)
    for key, replaced in _REPLACED.items():
        if _value(own, key) is not None:
            for other in replaced:
                _remove(motion, other)
    kind = own.get("kind") or motion["kind"]
    if kind != "skid_steer" and "scrub" in motion["wheels"]:
        _remove(motion, "controller.separation")  # it was widened to make up for the scrub
    for key, kinds in KINDS_BY_KEY.items():
        if kind not in kinds:
            _remove(motion, key)
    if _swaps_sides(own, motion):
        motion["forward_deg"] = (motion.get("forward_deg", 0) + 180) % 360
    return motion


def _swaps_sides(own: Keys, motion: Keys) -> bool:
    """Whether the scenario's left wheels are the imported right ones, so that it faces about."""
    right = motion["wheels"].get("right", [])
    return any(name in right for name in listed(_value(own, "wheels.left")))


def _value(motion: Keys, key: str) -> object:
    holder, name = _find(motion, key)
    return holder.get(name)


def _remove(motion: Keys, key: str) -> None:
    holder, name = _find(motion, key)
    holder.pop(name, None)


def _find(motion: Keys, key: str) -> tuple[Keys, str]:
    """The mapping that holds `NAME` or `BLOCK.NAME`, or an empty one, and the name in it."""
    block, _, name = key.rpartition(".")
    if not block:
        return motion, name
    if isinstance(motion.get(block), dict):
        return motion[block], name
    return {}, name
