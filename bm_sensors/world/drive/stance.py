"""Finds the plane that a drive stands in, from probes beneath its wheels and its body.

The wheels set height, roll and pitch by least squares; with one axle, the nose and the tail set
the pitch. A probe takes the highest surface that would pass beneath the body. One that finds none
within reach stays in the plane. The drive is *supported* while the others surround its centre of
mass.
"""

from __future__ import annotations

import cmath
import math
from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats
from bm_sensors.world.contacts.ground import Ground, Probes
from bm_sensors.world.contacts.shapes import clearance
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.path import tilt_of, tilted

_PROBES = 5  # along each side of the body
_MAX_STRIDES = 64
_MAX_LEAN = 0.2  # the gradient by which a robot may rest tipped on to a caster or a skid
_EPSILON = 1e-9


class Stance(NamedTuple):
    """The plane that a drive stands in, through its axle.

    `bulge` is how far the ground under the body rises above that plane.
    """

    place: complex
    heading: float
    height: float
    gradient: complex
    bulge: float = 0.0
    is_supported: bool = True

    def height_at(self, place: complex) -> float:
        """Return the plane's height at a place."""
        return self.height + (self.gradient.conjugate() * (place - self.place)).real

    def moved(self, place: complex, heading: float) -> Stance:
        """Return a stance at another place in the same plane, as on even ground."""
        return Stance(place, heading, self.height_at(place), self.gradient)


class StanceSolver:
    """Fits one drive's stance to the ground beneath it."""

    def __init__(self, model: DriveModel, ground: Ground, centre: complex) -> None:
        """`centre` is its centre of mass, from the axle."""
        self._model, self._ground = model, ground
        self.is_even = False  # whether the latest fit found all probes in the plane
        self._step = clearance(model.settings.step_height)
        self._max_gradient = math.tan(math.radians(model.settings.max_slope_deg)) + 1e-6
        hubs = tuple(w.hub for w in model.wheels + model.pivots if not w.steered)
        layout = _lay_out(hubs, model.outline, model.settings.wheels.separation, centre)
        self._probes, self._terms, self._weights, self._bearings = layout
        self.radius = self._probes.reach
        self.max_bulge = self.radius * self._max_gradient
        self.max_drop = self._step + model.settings.wheels.radius  # that it rolls down

    def on(self, ground: Ground) -> StanceSolver:
        """Return a copy that probes another `ground`."""
        twin = copy(self)
        twin._ground = ground
        return twin

    def settle(self, stance: Stance) -> Stance | None:
        """Return the stance on the ground that a robot is put over or sunk in, if any."""
        model, offsets = self._model, self._probes.places @ np.array(_axes(stance))
        heights = self._ground.under(stance.place, offsets, self.radius)
        top = stance.height + max(model.height, 2 * model.settings.wheels.radius, self._step)
        found = np.where(heights <= top, heights, -np.inf).max(0, initial=-np.inf)
        if np.isfinite(found).mean() <= 0.5:
            # A lone surface overhead is terrain. A shelf or a roof has an underside too.
            found = heights.max(0, initial=-np.inf)
            lowest = np.where(np.isfinite(heights), heights, np.inf).min(0, initial=np.inf)
            if (abs(found - lowest) < 1e-6).mean() <= 0.5:
                return None
        height = float(np.sort(found)[len(found) // 2])
        stance = stance._replace(height=height, gradient=0j)
        for _ in range(8):
            stance, last = self._fit(stance, self.radius, stance.bulge)[0], stance
            if stance == last:
                break
        return stance

    def regain(self, stance: Stance) -> bool:
        """Return whether the ground carries a robot that has come down in about this stance."""
        fitted = stance
        for _ in range(4):
            fitted = self._fit(fitted, 0.0, fitted.bulge)[0]
        is_level = abs(fitted.gradient - stance.gradient) <= _MAX_LEAN
        is_down = abs(fitted.height - stance.height) <= self.max_drop
        return fitted.is_supported and is_level and is_down

    def move(self, stance: Stance, place: complex, heading: float, lift: float) -> Stance:
        """Return the stance at the next tick. `lift` raises the body."""
        shift, turn = place - stance.place, heading - stance.heading
        travel = abs(shift) + abs(turn) * self.radius
        result, refused = self._fit(stance.moved(place, heading), travel, lift)
        if not refused:
            return result
        # Something too high for a step lies ahead. Short strides tell whether a slope leads there.
        strides = min(math.ceil(travel * self._max_gradient / self._step), _MAX_STRIDES)
        for left in reversed(range(strides)):
            ahead = stance.moved(place - shift * left / strides, heading - turn * left / strides)
            stance, _ = self._fit(ahead, travel / strides, max(lift, stance.bulge))
        return stance

    def even_room(self, stance: Stance, travel: float) -> float:
        """Return how far the axle may get from a stance on even ground, and find the same plane.

        That holds while no probe moves by more than `travel` in a tick.
        """
        ceiling = self._step + travel * self._max_gradient
        even = self._ground.even_radius(stance.place, stance.height, stance.gradient, ceiling)
        return even - self.radius

    def _fit(self, stance: Stance, travel: float, lift: float) -> tuple[Stance, bool]:
        """Fit the plane to the probes once.

        Also return whether a surface was refused that a slope within `travel` could have led to.
        """
        place, _, height, gradient, bulge, is_supported = stance
        forward, left = _axes(stance)
        stride = self._step + travel * self._max_gradient
        above, unevenness = self._ground.above(
            self._probes, place, forward, left, height, gradient, stride + lift
        )
        self.is_even = unevenness < _EPSILON
        if self.is_even:
            return (stance if is_supported and not bulge else Stance(*stance[:4])), False
        gradients = self._ground.gradients
        highest = np.where(above <= stride + lift, above, -np.inf).max(0, initial=-np.inf)
        allowed = self._step + lift + travel * abs(gradients - stance.gradient)
        allowed = np.where(abs(gradients) <= self._max_gradient, allowed, _EPSILON)
        rise = np.where(above <= allowed[:, None], above, -np.inf).max(0, initial=-np.inf)
        refused = bool((highest > rise).any())
        # The ground may fall away by a step, and by as much more as a change of slope explains.
        bend = abs(gradients[np.isfinite(above).any(1)] - stance.gradient).max(initial=0.0)
        reach = self.max_drop + min(2 * self.radius * bend, self.max_bulge + stride - self._step)
        in_reach = rise >= -reach
        if not in_reach.any():
            return Stance(*stance[:3], 0j, is_supported=False), refused
        rise = np.where(in_reach, np.maximum(rise, -stride), 0.0)
        change = self._weights @ rise[: self._weights.shape[1]]
        rest = (rise - self._terms @ change)[in_reach]
        # Between the probes, a crest may rise further by a part of their spread.
        bulge = min(max(float(rest.max() + np.ptp(rest) / 4), 0.0), self.max_bulge)
        up, pitch, roll = change.tolist()
        gradient = 1j * (roll * forward - pitch * left) / (forward.conjugate() * left).imag
        gradient += stance.gradient
        if abs(gradient) <= _EPSILON:
            gradient = 0j
        is_supported = self._surround_centre(in_reach)
        return Stance(*stance[:2], stance.height + up, gradient, bulge, is_supported), refused

    def _surround_centre(self, chosen: Bools) -> bool:
        """Whether no line through the centre of mass has all the chosen probes on one side."""
        if chosen.all():
            return True
        bearings = np.sort(self._bearings[chosen])
        return bool(np.diff(bearings, append=bearings[0] + math.tau).max() < math.pi - 1e-6)


@lru_cache(maxsize=64)  # as the robots of a fleet have one layout
def _lay_out(
    hubs: tuple[complex, ...], outline: tuple[complex, complex], separation: float, centre: complex
) -> tuple[Probes, Floats, Floats, Floats]:
    """Return a drive's probes, their `_terms`, the weights that fit a plane to the first of them,
    and their bearings from the centre of mass."""
    wheels = np.array(hubs)
    corners = np.array((*outline, *wheels))
    rear, front = corners.real.min(), corners.real.max()
    sideways = np.linspace(corners.imag.min(), corners.imag.max(), _PROBES)
    body = (np.linspace(rear, front, _PROBES)[:, None] + 1j * sideways).ravel()
    if np.ptp(wheels.real):
        supports, weights = wheels, _least_squares(wheels)
    else:
        shortest = separation / 4
        rear, front = min(rear, -shortest), max(front, shortest)
        supports = np.array((*wheels, front, rear))
        across = 1 / (wheels[0] - wheels[1]).imag
        along = 1 / (front - rear)
        weights = np.array(((0.5, 0.5, 0, 0), (0, 0, along, -along), (across, -across, 0, 0)))
    places = np.concatenate((supports, body))
    terms = _terms(places)
    # A centre of mass beyond its own outline is a mistake in the robot's file.
    x = np.clip(centre.real, 0.9 * rear, 0.9 * front)
    y = np.clip(centre.imag, 0.9 * sideways[0], 0.9 * sideways[-1])
    probes = Probes(terms[:, 1:].copy(), float(abs(places).max()))
    return probes, terms, weights, np.angle(places - complex(x, y))


def _axes(stance: Stance) -> tuple[complex, complex]:
    """Return the unit vectors forward and left, as seen from above."""
    facing = cmath.rect(1, stance.heading)
    if not stance.gradient:
        return facing, 1j * facing
    q = tilt_of(stance.gradient)
    return tilted(q, facing)[0], tilted(q, 1j * facing)[0]


def _terms(points: Array) -> Floats:
    return np.column_stack((np.ones(len(points)), points.real, points.imag))


def _least_squares(points: Array) -> Floats:
    """Return the matrix from heights at `points` to a plane's height and its two slopes."""
    return np.linalg.pinv(_terms(points))
