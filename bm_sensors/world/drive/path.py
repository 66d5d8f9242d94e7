"""The terms of a drive's motion in a tilting plane. `native/motion/roller.hpp` integrates it.

The plane's frame T is the level frame, turned the shortest way to the plane's normal n. That
*tilt* is q = (nx + i·ny) / (1 + nz). The robot has a heading in T, and its axle moves within T.
*Heave* is a further, vertical shift that keeps it on the ground; on an even slope it is constant.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from bm_sensors.core.time import GRID, SECOND

# The ground and the tyres' grip are sampled once in each *tick*, whatever the scenario's step.
# Each sample is the latest of four points of a uniform cubic B-spline, and belongs to two ticks
# later. Such a curve has a continuous second derivative, it never overshoots, and three ticks
# after a change it is exactly constant again.
TICK = 4 * GRID
TICK_SECONDS = TICK / SECOND

Vector = tuple[complex, float]  # its horizontal and vertical parts


def tilt_of(gradient: complex) -> complex:
    """Return the tilt of a plane whose height has this gradient."""
    return -gradient / (1 + math.sqrt(1 + abs(gradient) ** 2))


def gradient_of(q: complex) -> complex:
    """Return the gradient of the height of a plane that has this tilt."""
    return -2 * q / (1 - abs(q) ** 2)


def tilted(q: complex, along: complex, up: float = 0.0) -> Vector:
    """Return a vector of T in the level frame. With −q it converts the other way."""
    if not q:
        return along, up
    square, across = abs(q) ** 2, q.real * along.real + q.imag * along.imag
    return (
        along + q * (2 * (up - across) / (1 + square)),
        (up * (1 - square) - 2 * across) / (1 + square),
    )


@dataclass(slots=True)
class AxleState:
    """The pose and the speeds of the axle at one time. Its height is `climb` plus `heave`."""

    place: complex
    climb: float
    heading: float
    velocity: complex = 0j  # in the robot's own plane
    turn_rate: float = 0.0
    tilt: complex = 0j
    heave: float = 0.0
