"""A drive, as compiled.

A point in a plane is a complex number here and in the other drive modules, so that a product is
a rotation: forward is real, and left is imaginary. The *axle* is the point on the ground that the
drive turns about: amid its wheels, or between the rear ones of an Ackermann drive. The *drive
frame* is the root link's, turned about the vertical so that x is forward.
"""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

from bm_sensors.core.frames import Pose
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.motion.base import MotionModel


class Wheel(NamedTuple):
    """A wheel, or a steering joint, by its place in the plane."""

    joint: str
    hub: complex  # from the axle
    roller: float = 0.0  # of a mecanum wheel: how much it rolls for a move to the left
    steered: bool = False

    @property
    def rolling(self) -> tuple[float, float, float]:
        """How far an unsteered wheel's rim rolls for a metre forward, one left, and a radian."""
        return 1.0, self.roller, self.roller * self.hub.real - self.hub.imag


@dataclass(frozen=True)
class DriveModel(MotionModel):
    """A drive's true geometry, in the drive frame."""

    entity: str
    settings: DriveSettings
    start: Pose  # of the drive frame, in the world, before it settles on the ground
    axle: complex
    ground_level: float  # the height of the ground
    wheels: tuple[Wheel, ...]  # the left, the right and the middle ones, each from front to rear
    pivots: tuple[Wheel, ...]  # the steering joints
    wheelbase: float  # negative where the rear wheels steer
    max_steering: float
    outline: tuple[complex, complex]  # the rear right and front left of its body, from the axle
    height: float  # of its body, above the ground
    track: float  # how far apart the description's wheels are; 0 without one
    mass: float

    @property
    def axle_in_root(self) -> complex:
        """The axle in the root link's own frame."""
        return self.axle * cmath.rect(1, math.radians(self.settings.forward_deg))

    @property
    def environment_dependencies(self) -> tuple[str, ...]:
        """The quantities of the environment that its motion depends on."""
        return ("gravity", "wetness", "rain_mm_h") if self.settings.slip else ("gravity",)
