"""A drive's true layout, measured on the robot's description.

A point or a direction in the root link's horizontal plane is a complex number, x + i·y.
"""

from __future__ import annotations

import cmath
import math
import re
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from bm_sensors.core.frames import rotate
from bm_sensors.geometry.links import Joint
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, present
from bm_sensors.world.drive.tyre import Tyre, measure_tyre
from bm_sensors.world.drive.wheels import steering_within

_MAX_STEERING = 1.5  # rad; a kinematic car cannot steer a right angle

_ALIGNED = 0.9  # the cosine within which an axis counts as lying along a direction
_GROUND_BAND = 0.02  # m; wheels whose lowest points are this close stand on one floor
_AXLE_BAND = 0.02  # m; joints that are this close lengthwise are on one axle
_SAME_SIZE = 1e-3  # relative; two meshes of one tyre may differ by this much
_CASTER = re.compile("caster|castor|swivel", re.IGNORECASE)


class UnsupportedError(Exception):
    """A plug-in, a controller or a layout of wheels has no counterpart. Its text says why."""


class Wheels:
    """Answers geometric questions about a robot's movable joints, by their names."""

    def __init__(self, robot: GazeboRobot) -> None:
        self.robot = robot
        self._above = {joint.child: joint for joint in robot.description.joints}

    def radius(self, name: str) -> float:
        """Return the radius of its tyre, or of those that mimic it, or 0 if there is no shape."""
        followers = [n for n, j in self.robot.movable.items() if j.mimic and j.mimic.joint == name]
        return round(max(self._tyre(each).radius for each in (name, *followers)), 6)

    def hub(self, name: str) -> complex:
        """Return the position of the middle of its tyre."""
        pose = self.robot.poses[self.robot.movable[name].child]
        x, y, _ = pose.apply(self._tyre(name).centre).tolist()
        return complex(x, y)

    def origin(self, name: str) -> complex:
        """Return the position of the joint."""
        x, y, _ = self.robot.poses[self.robot.movable[name].child].position.tolist()
        return complex(x, y)

    def rolls(self, name: str) -> complex:
        """Return the direction in which a positive turn of the joint rolls the robot."""
        x, y, _ = self._axis(name)
        return complex(y, -x)

    def upward(self, name: str) -> float:
        """Return the vertical part of its axis."""
        return self._axis(name)[2]

    def is_wheel(self, name: str) -> bool:
        """Return whether it turns without end about a level axis."""
        joint = self.robot.movable[name]
        is_free = joint.limits is None or joint.limits[1] - joint.limits[0] > 4 * math.pi
        return joint.kind != "prismatic" and is_free and abs(self.rolls(name)) > _ALIGNED

    def is_swivel(self, name: str) -> bool:
        """Return whether it turns about the vertical."""
        return self.robot.movable[name].kind != "prismatic" and abs(self.upward(name)) > _ALIGNED

    def swivel_of(self, name: str) -> str | None:
        """Return the nearest joint that turns this one about the vertical."""
        return next(filter(self.is_swivel, self.carriers(name)), None)

    def is_caster(self, name: str) -> bool:
        """Return whether it is named as a caster, or trails behind a swivel without limits."""
        swivel = self.swivel_of(name)
        if any(
            _CASTER.search(text) for text in (name, self.robot.movable[name].child, swivel or "")
        ):
            return True
        if swivel is None or "steer" in swivel.lower():
            return False
        trail = ((self.hub(name) - self.origin(swivel)) / self.rolls(name)).real
        return self.robot.movable[swivel].limits is None and abs(trail) > 1e-3

    def on_ground(self) -> list[str]:
        """Return the wheels that the robot stands on, without casters, rollers and mimics."""
        wheels = [
            name
            for name, joint in self.robot.movable.items()
            if self.is_wheel(name)
            and not joint.mimic
            and not any(map(self.is_wheel, self.carriers(name)))
            and not self.is_caster(name)
        ]
        bottoms = {
            name: self.robot.poses[self.robot.movable[name].child].position[2] - self.radius(name)
            for name in wheels
        }
        return [name for name in wheels if bottoms[name] < min(bottoms.values()) + _GROUND_BAND]

    def sides(self, names: list[str], forward: complex) -> tuple[list[str], list[str]]:
        """Return the wheels left and right of their common middle, each from front to rear."""
        places = {name: self.hub(name) / forward for name in names}
        across = [place.imag for place in places.values()]
        middle = (min(across, default=0) + max(across, default=0)) / 2
        ordered = sorted(names, key=lambda name: -places[name].real)
        left = [name for name in ordered if places[name].imag > middle + 1e-3]
        return left, [name for name in ordered if places[name].imag < middle - 1e-3]

    def _tyre(self, name: str) -> Tyre:
        return measure_tyre(self.robot.description, self.robot.movable[name])

    def _axis(self, name: str) -> list[float]:
        joint = self.robot.movable[name]
        axis: list[float] = rotate(
            self.robot.poses[joint.child].rotation, np.array(joint.axis, float)
        ).tolist()
        return axis

    def carriers(self, name: str) -> list[str]:
        """Return the movable joints between it and the root, the nearest first."""
        found = []
        joint: Joint | None = self.robot.movable[name]
        while joint is not None:
            joint = self._above.get(joint.parent)
            if joint is not None and joint.kind != "fixed":
                found.append(joint.name)
        return found


@dataclass
class Layout:
    """A base's true geometry, as the keys of a drive and as the figures behind them."""

    kind: str
    forward: complex
    axle: complex  # the point that it turns about
    wheels: Keys
    wheelbase: float = 0.0
    steering: Keys = field(default_factory=dict)
    # The joints for which a positive turn does not go forward, or does not steer to the left.
    reversed: list[str] = field(default_factory=list)

    def keys(self) -> Keys:
        """Return the keys of a drive whose controller knows the truth."""
        forward_deg = round(math.degrees(cmath.phase(self.forward)), 4) or None
        keys = present(kind=self.kind, forward_deg=forward_deg, wheels=self.wheels)
        return {"type": "drive"} | keys | present(steering=self.steering)


def two_sided(wheels: Wheels, left: list[str], right: list[str], *, omni: bool = False) -> Layout:
    """Measure a base that steers by its wheels' speeds. It faces so that `left` is on its left."""
    _check_turning(wheels, left + right)
    if len(left) != len(right):
        raise UnsupportedError(f"it has {len(left)} left wheels but {len(right)} right wheels")
    forward = _snapped(wheels.rolls(left[0]))
    separation = ((_mean(wheels, left) - _mean(wheels, right)) / forward).imag
    if abs(separation) < 1e-3:
        raise UnsupportedError("its left and right wheels are not side by side")
    if separation < 0:
        forward = _snapped(-forward)
    left, right = (
        sorted(side, key=lambda name: -(wheels.hub(name) / forward).real) for side in (left, right)
    )
    if omni:
        kind = "omni"
    elif len(left) == 1:
        kind = "differential"
    else:
        kind = "skid_steer"
    keys: Keys = {"left": left, "right": right} | _radius_keys(wheels, left, right)
    return Layout(
        kind,
        forward,
        _mean(wheels, left + right),
        keys | {"separation": round(abs(separation), 6)},
        wheelbase=abs(((wheels.hub(left[0]) - wheels.hub(left[-1])) / forward).real),
        reversed=[name for name in left + right if (wheels.rolls(name) / forward).real < 0],
    )


def steered(wheels: Wheels, steering: list[str], driven: list[str], forward: complex) -> Layout:
    """Measure a car, a tricycle or a bicycle. The wheels that are not `driven` are looked for."""
    movable = wheels.robot.movable
    _check_turning(wheels, driven)
    forward = _snapped(forward)
    pivots = _pivots(wheels, steering, forward)
    front = sum(map(wheels.origin, steering)) / len(steering)
    standing = list(dict.fromkeys(driven + wheels.on_ground()))
    fixed = [name for name in standing if wheels.swivel_of(name) is None]
    fixed = [name for name in fixed if name in driven] or fixed
    if not fixed:
        raise UnsupportedError("it has no wheels that are not steered")
    behind = {name: ((front - wheels.hub(name)) / forward).real for name in fixed}
    wheelbase = max(behind.values(), key=abs)
    fixed = [name for name in fixed if abs(behind[name] - wheelbase) < _AXLE_BAND]
    if abs(wheelbase) < 1e-3:
        raise UnsupportedError("its steering is level with its fixed wheels")

    turning = [[name for name in standing if wheels.swivel_of(name) == p][:1] for p in pivots]
    keys = _car_keys(wheels, fixed, turning, forward, abs(wheelbase))
    names = ("middle",) if len(pivots) == 1 else ("left", "right")
    hubs = [complex(wheelbase, ((wheels.origin(p) - front) / forward).imag) for p in pivots]
    limits = [steering_within(movable[p], hub) for p, hub in zip(pivots, hubs, strict=True)]
    rates = list(filter(None, (movable[pivot].max_velocity for pivot in pivots)))
    angles: Keys = dict(zip(names, pivots, strict=True))
    angles |= present(max_angle=round(min(*limits, _MAX_STEERING), 6))
    angles |= present(max_rate=min(rates, default=None))
    rolling = [name for side in ("left", "right", "middle") for name in keys.get(side, ())]
    backwards = [n for n in driven if n in rolling and (wheels.rolls(n) / forward).real < 0]
    backwards += [pivot for pivot in pivots if wheels.upward(pivot) * wheelbase < 0]
    return Layout(
        "ackermann", forward, _mean(wheels, fixed), keys, abs(wheelbase), angles, backwards
    )


def _pivots(wheels: Wheels, steering: list[str], forward: complex) -> list[str]:
    """The one or two steering joints that can be commanded, the left one first."""
    leaders = set()
    for name in steering:
        if not wheels.is_swivel(name):
            raise UnsupportedError(f"'{name}' does not turn about the vertical")
        mimic = wheels.robot.movable[name].mimic
        leaders.add(mimic.joint if mimic else name)
    pivots = sorted(leaders, key=lambda name: -(wheels.origin(name) / forward).imag)
    if np.ptp([(wheels.origin(name) / forward).real for name in pivots]) > _AXLE_BAND:
        raise UnsupportedError("it steers more than one axle")
    del pivots[1:-1]  # of three in a row, the middle one is virtual
    return pivots


def _radius_keys(wheels: Wheels, left: list[str], right: list[str]) -> Keys:
    """The mean radius, and each side's factor on it. A wheel without a shape is like the rest."""
    sides = [[wheels.radius(name) for name in side] for side in (left, right)]
    radii = [fmean(filter(None, side)) for side in sides if any(side)]
    if not radii:
        return {"radius": 0.0}
    radius = round(fmean(radii), 6)
    if math.isclose(min(radii), max(radii), rel_tol=_SAME_SIZE):
        return {"radius": radius}
    return {"radius": radius, "radius_multipliers": [round(each / radius, 9) for each in radii]}


def _car_keys(
    wheels: Wheels, fixed: list[str], turning: list[list[str]], forward: complex, wheelbase: float
) -> Keys:
    """The `wheels` of a steered base. `turning` holds the wheel on each steering joint, if any."""
    left, right = (side[:1] for side in wheels.sides(fixed, forward))
    if not all(turning):
        turning = [[] for _ in turning]
    if len(turning) == 2 and not left:
        raise UnsupportedError("it has two steering joints but only one fixed wheel")
    if not left:
        # A bicycle has no track. Its separation only scales what is measured across it.
        keys: Keys = {"middle": turning[0] + fixed[:1]}
        separation = wheelbase
    else:
        separation = ((wheels.hub(left[0]) - wheels.hub(right[0])) / forward).imag
        if len(turning) == 2:
            keys = {"left": turning[0] + left, "right": turning[1] + right}
        else:
            keys = present(left=left, right=right, middle=turning[0])
    keys |= {"radius": wheels.radius(fixed[0]), "separation": round(separation, 6)}
    if turning[0] and wheels.radius(turning[0][0]) not in (0, keys["radius"]):
        keys["steered_radius"] = wheels.radius(turning[0][0])
    return keys


def _check_turning(wheels: Wheels, names: list[str]) -> None:
    for name in names:
        joint = wheels.robot.movable[name]
        if joint.mimic:
            raise UnsupportedError(f"'{name}' mimics another joint, so it cannot be driven")
        if joint.kind == "prismatic" or abs(wheels.rolls(name)) < _ALIGNED:
            raise UnsupportedError(f"'{name}' does not turn about a level axis of the root link")
        if abs((wheels.rolls(name) / wheels.rolls(names[0])).real) < _ALIGNED:
            raise UnsupportedError(f"the axes of '{names[0]}' and '{name}' are not parallel")


def _mean(wheels: Wheels, names: list[str]) -> complex:
    return sum(map(wheels.hub, names)) / len(names)


def _snapped(direction: complex) -> complex:
    """A unit vector. Files write a right angle as 1.57, so one within a degree becomes exact."""
    for exact in (1 + 0j, 1j, -1 + 0j, -1j):
        if abs(cmath.phase(direction / exact)) < math.radians(1):
            return exact
    return direction / abs(direction)
