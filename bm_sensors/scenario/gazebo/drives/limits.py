"""The speed limiters of Gazebo and ros2_control, as a drive's limits."""

from __future__ import annotations

from dataclasses import dataclass

from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

UNLIMITED = 1000.0  # m/s or rad/s, the fastest command that a drive takes


@dataclass(frozen=True)
class AxisLimits:
    """The limits of one commanded axis, as magnitudes. None is no limit of its own."""

    speed: float | None = None
    reverse_speed: float | None = None
    acceleration: float | None = None
    deceleration: float | None = None
    reverse_acceleration: float | None = None
    reverse_deceleration: float | None = None
    jerk: float | None = None


NO_LIMITS = AxisLimits()


def gazebo_limits(plugin: Tags, axis: str = "") -> AxisLimits:
    """Return the limits that a system of new Gazebo sets on an axis.

    It clamps signed values, and `max_AXIS_velocity` goes before `max_velocity`.
    """

    def bound(end: str, quantity: str) -> float | None:
        given = [plugin.first(f"{end}_{prefix}{quantity}") for prefix in (f"{axis}_", "")]
        values = [abs(tags.element.numbers(None, 1)[0]) for tags in given if tags.take()]
        return min(values[0], UNLIMITED) if values else None

    speed, reverse_speed = bound("max", "velocity"), bound("min", "velocity")
    if speed and reverse_speed is None:
        reverse_speed = UNLIMITED
    up, down = bound("max", "acceleration"), bound("min", "acceleration")
    jerk = bound("max", "jerk")
    if jerk:
        for prefix in (f"{axis}_", ""):
            plugin.accept(f"min_{prefix}jerk", -jerk)
    return AxisLimits(speed, reverse_speed, up, down, down, up, jerk)


def limit_keys(
    plugin: Tags,
    kind: str,
    linear: AxisLimits,
    angular: AxisLimits,
    lateral: AxisLimits = NO_LIMITS,
) -> Keys:
    """Return the limit keys of a drive of this kind, without those that equal their defaults."""
    if kind == "ackermann":
        if angular.acceleration or angular.jerk:
            plugin.remark("the steering's rate limits its turn, not the angular acceleration")
        angular = AxisLimits(angular.speed, angular.reverse_speed)
    keys: Keys = {}
    reverse: Keys = {}
    for word, axis in (("", linear), ("angular_", angular)):
        acceleration = axis.acceleration or None
        deceleration = axis.deceleration or acceleration
        keys |= {
            f"max_{word}speed": axis.speed or None,
            f"max_{word}acceleration": acceleration,
            f"max_{word}deceleration": _unless(deceleration, acceleration),
            f"max_{word}jerk": axis.jerk or None,
        }
        reverse |= {
            f"max_{word}speed": _unless(axis.reverse_speed, axis.speed),
            f"max_{word}acceleration": _unless(axis.reverse_acceleration or None, acceleration),
            f"max_{word}deceleration": _unless(axis.reverse_deceleration or None, deceleration),
        }
    if kind == "omni" and (lateral.speed or linear.speed):
        keys["max_lateral_speed"] = lateral.speed or UNLIMITED
    if lateral.acceleration and lateral.acceleration != linear.acceleration:
        plugin.remark("it accelerates sideways as it does forwards")
    if lateral.speed and lateral.reverse_speed != lateral.speed:
        plugin.remark("it goes as fast to the right as to the left")
    return present(**keys, reverse=present(**reverse))


def _unless(value: float | None, default: float | None) -> float | None:
    return None if value == default else value
