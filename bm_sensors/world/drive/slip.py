"""Linear tyre slip: a wheel covers less ground than its rim rolls, by the ratio

    s = compliance · traction / weight

Traction is what accelerates the wheel's share of the robot, holds it on a slope and overcomes
rolling resistance. Sideways, the same law gives a slip angle. The compliance goes from its dry to
its wet value with the ground's wetness, and varies from patch to patch of the ground.

The wheels of a skid-steer drive also scrub in a turn. With the same compliance in both directions,
the moments balance at 1 / (1 + 4·mean(x²) / separation²) of the turn rate that they roll for.
A larger sideways compliance divides that second term by as much.
"""

from __future__ import annotations

import cmath
import math

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.random import RandomKey
from bm_sensors.truth.records import QUANTITIES
from bm_sensors.world.drive.belief import body_from_wheels
from bm_sensors.world.drive.model import DriveModel, Wheel
from bm_sensors.world.drive.path import AxleState, tilted
from bm_sensors.world.drive.settings import SlipSettings

_PATCH_SIZE = 0.5  # metres
_SOAKING_RAIN = 5.0  # mm/h, at which rain alone leaves 1/e of the ground's dryness
_MAX_SLIP = 0.9
_MIN_COMPLIANCE = 1e-6  # the least compliance, which keeps the ratio of two finite
_COLUMNS = [QUANTITIES.index(name) for name in ("gravity", "wetness", "rain_mm_h")]


class Slip:
    """One drive's slip, as a matrix from the twist that its wheels roll to the true twist."""

    def __init__(self, model: DriveModel, settings: SlipSettings, key: RandomKey) -> None:
        self._model, self._settings, self._key = model, settings, key
        self._wheels = [wheel for wheel in model.wheels if not wheel.steered]
        self._rolling = np.array([wheel.rolling for wheel in self._wheels])
        self._body = body_from_wheels(self._wheels)
        self._sideways = 1.0  # the sideways compliance over the forward one
        if settings.lateral is not None:
            self._sideways = max(settings.lateral, _MIN_COMPLIANCE) / max(
                settings.dry, _MIN_COMPLIANCE
            )
        if model.settings.kind == "skid_steer" and model.settings.wheels.scrub is None:
            # One wheel a side stands for a track, which bears along its whole length.
            spread = np.mean([w.hub.real**2 for w in self._wheels]) or model.wheelbase**2 / 12
            self._body[2] /= 1 + 4 * spread / self._sideways / model.settings.wheels.separation**2
        # A bicycle's wheels are in line, so their rolling says nothing of the turn.
        self._is_bicycle = bool(model.pivots) and len(self._wheels) == 1
        self._patches: dict[Wheel, tuple[tuple[int, int], float]] = {}
        # The points of the matrix's spline: (rows, points, columns).
        self.gains: Floats = np.stack([self._gain(np.zeros(len(self._wheels)))] * 4, 1)

    def tick(
        self, now: AxleState, rolled: tuple[complex, float, complex, float], environment: Floats
    ) -> None:
        """Work out the slip for the present loads and weather, and add it to the spline.

        `rolled` is the velocity and the turn rate that the wheels roll for, and their derivatives.
        """
        settings, facing = self._settings, cmath.rect(1, now.heading)
        gravity, wetness, rain = environment[_COLUMNS].tolist()
        dryness = (1 - wetness) * math.exp(-rain / _SOAKING_RAIN)
        compliance = settings.wet + (settings.dry - settings.wet) * dryness
        if settings.lateral is not None:
            compliance = max(compliance, _MIN_COMPLIANCE)
        by_wheel = compliance * np.array(
            [self._patch_factor(w, now.place + facing * w.hub) for w in self._wheels]
        )
        v, omega, a, alpha = rolled
        gravity = max(gravity, 1e-6)
        load = (a + 1j * omega * v) / gravity + tilted(-now.tilt, 0j, 1.0)[0] / facing
        direction = np.sign(self._rolling @ (v.real, v.imag, omega))
        traction = self._rolling @ (load.real, load.imag, alpha / gravity) * direction
        slip = np.clip(by_wheel * (traction + settings.rolling_resistance), -_MAX_SLIP, _MAX_SLIP)
        if self._model.pivots:  # the steering keeps a car on its arc
            slip[:] = slip.mean()
        gain = self._gain(slip)
        if self._model.settings.kind != "omni":
            sideways = float(by_wheel.mean()) * self._sideways * load.imag
            sideways = min(max(sideways, -_MAX_SLIP), _MAX_SLIP)
            gain[1, 0] = -sideways * np.sign(v.real)
        self.gains[:, :3] = self.gains[:, 1:]
        self.gains[:, 3] = gain

    def _gain(self, slip: Floats) -> Floats:
        """Return the matrix for each wheel's slip ratio, without the sideways slip."""
        gain: Floats = (self._body * (1 - slip)) @ self._rolling
        if self._is_bicycle:
            gain = np.diag([1.0, 0.0, 1.0]) * (1 - slip[0])
        return gain

    def _patch_factor(self, wheel: Wheel, place: complex) -> float:
        """Return the log-normal factor, with a mean of 1, of the ground under a wheel."""
        cell = (math.floor(place.real / _PATCH_SIZE), math.floor(place.imag / _PATCH_SIZE))
        if wheel not in self._patches or self._patches[wheel][0] != cell:
            variance = math.log1p(self._settings.variation**2)
            draw = self._key.child(*cell).generator().standard_normal()
            self._patches[wheel] = cell, math.exp(math.sqrt(variance) * draw - variance / 2)
        return self._patches[wheel][1]
