"""Carries a drive smoothly over the ground.

At each tick it finds the stance at the place where the drive will be two ticks later, which is
the next point of the splines of its tilt and heave. So it neither lags nor overshoots. On a level
floor it finds out how far that extends, and takes no samples until it nears the end.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from copy import copy

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.world.contacts.ground import Ground, Surfaces
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.path import TICK_SECONDS, AxleState, gradient_of, tilt_of, tilted
from bm_sensors.world.drive.stance import Stance, StanceSolver

_LOOK_AHEAD = 2 * TICK_SECONDS
_LEVEL = 1e-6  # a gradient so slight that the height of a step is the same all around
_STEADY = 5  # even ticks, after which the splines and the lift are constant
_WORTHWHILE = 0.5  # metres of even ground, after which it looks for more at once
_SURVEY = 25  # ticks on even ground, between two tries to find out how far it extends
_SPARE = 0.05  # metres before the end of even ground at which it is sampled again


class GroundFollower:
    """Gives a drive its tilt and heave, in the frame G, which is its starting pose made level.

    A drive that starts on no ground has the plane of its pose for a floor. One that starts too
    steep for any ground, as on a wall, keeps to that plane, which is then G's.
    """

    is_steady: bool  # whether the latest tick has left the `points` as they were
    _stances: list[Stance]  # of the latest four ticks
    _steps: list[float]  # `_step_over` each of those
    _resting: bool
    _room: float  # how far from the latest stance the ground is known to be even
    _pace: float  # and up to what speed of its probes
    _tilts: list[complex]  # the points of the splines
    _heaves: list[float]
    _even_ticks: int  # in how many ticks in a row they have had the same point added

    def __init__(
        self, model: DriveModel, surfaces: Surfaces, centre: complex, needs_ground: bool
    ) -> None:
        """`centre` is the centre of mass, from the axle. With `needs_ground`, none is implied."""
        start = model.start
        nx, ny, nz = start.rotation[:, 2].tolist()
        self._follows = nz >= math.cos(math.radians(model.settings.max_slope_deg)) - 1e-9
        q, self.X_WG = 0j, start
        if self._follows and (nx or ny):
            q = complex(nx, ny) / (1 + nz)
            x, y, z = start.rotation[:, 0].tolist()
            facing = tilted(-q, complex(x, y), z)[0]
            self.X_WG = Pose(
                start.position, Pose.from_rpy(rpy=(0, 0, cmath.phase(facing))).rotation
            )
            q /= facing
        self._ground = ground = Ground(surfaces, self.X_WG)
        self._solver = StanceSolver(model, ground, centre)
        self._model = model
        self._step = float(self.X_WG.position[2]) + model.settings.step_height  # in the world
        place, height = tilted(q, model.axle, model.ground_level)
        posed = Stance(place, 0.0, height, gradient_of(q))
        settled = self._solver.settle(posed) if self._follows else None
        self.floor: Pose | None = None  # the implied floor in the world, if it has one
        if settled is None and needs_ground and self._follows:
            posed = posed._replace(is_supported=False)
        elif settled is None:
            self.floor = start @ Pose(np.array((0, 0, model.ground_level)))
            ground.add_plane(posed.height_at(0j), posed.gradient)
        stance = settled or posed
        self._begin_at(stance)
        heave = stance.height if abs(stance.height - height) > 1e-9 else height
        self._keep(tilt_of(stance.gradient), heave)
        self.start = AxleState(place, 0.0, 0.0)
        # The height in the world up to which nothing is an obstacle before the next tick.
        self.lowest_step = self._steps[0] if self._follows else -math.inf
        self.lift = stance.bulge  # how far the underside must be raised to clear the ground
        self.sway = 0.0  # a turn rate that moves its parts as fast as the splines do

    def use(self, surfaces: Surfaces) -> None:
        """Stand on these surfaces from the next tick on."""
        self._ground.use(surfaces)
        self._resting, self._pace = False, 0.0

    @property
    def points(self) -> list[tuple[float, float, float]]:
        """The four points of the spline, each with the tilt as x and y and the heave as z."""
        return [(q.real, q.imag, z) for q, z in zip(self._tilts, self._heaves, strict=True)]

    @property
    def is_supported(self) -> bool:
        """Whether the ground carries the drive where it is now, as of the latest tick."""
        return self._stances[1].is_supported

    @property
    def max_drop(self) -> float:
        """The highest step that it rolls down, m."""
        return self._solver.max_drop

    def __copy__(self) -> GroundFollower:
        """Return one in the same state, which goes on by itself."""
        twin = object.__new__(GroundFollower)
        vars(twin).update(vars(self), _stances=[*self._stances], _steps=[*self._steps])
        twin._ground = copy(self._ground)
        twin._solver = self._solver.on(twin._ground)
        return twin

    def axle_at(self, X_WD: Pose, q: complex | None = None) -> tuple[Stance, complex]:
        """Return the stance and the tilt of a drive frame. `q` replaces that tilt."""
        X_GD, model = self.X_WG.inverse() @ X_WD, self._model
        (fx, _, nx), (fy, _, ny), (fz, _, nz) = X_GD.rotation.tolist()
        if q is None:
            q = complex(nx, ny) / (1 + nz)
        heading = cmath.phase(tilted(-q, complex(fx, fy), fz)[0])
        x, y, z = X_GD.apply(np.array((model.axle.real, model.axle.imag, model.ground_level)))
        return Stance(complex(x, y), heading, float(z), gradient_of(q)), q

    def hold(self, now: AxleState) -> None:
        """Keep the present tilt and heave, while the ground does not carry the drive."""
        self._keep(now.tilt, now.heave)
        self.lift = self.sway = 0.0

    def resume(self, X_WD: Pose) -> AxleState | None:
        """Follow the ground again from a pose of the drive frame, if the ground carries it."""
        stance, q = self.axle_at(X_WD)
        if not self._solver.regain(stance):
            return None
        self._begin_at(stance)
        self._keep(q, stance.height)
        return AxleState(stance.place, 0.0, stance.heading)

    def is_even_ahead(self, place: complex, velocity: complex, turn_rate: float) -> bool:
        """Tell whether it is known that a tick at this place and speed would change nothing."""
        speed = abs(velocity)
        reach = abs(place - self._stances[3].place) + 2 * _LOOK_AHEAD * speed
        return reach < self._room and speed + abs(turn_rate) * self._solver.radius < self._pace

    def tick(self, now: AxleState) -> None:
        """Sample the ground ahead, and add the result to the splines of tilt and heave."""
        if not self._follows:
            return
        if self._room:  # of which it has left out the ticks
            last = self._stances[3]
            self._begin_at(last.moved(now.place, now.heading))
            self._even_ticks = _SURVEY - 1 if abs(now.place - last.place) > _WORTHWHILE else _STEADY
        turn = now.turn_rate * _LOOK_AHEAD
        chord = now.velocity * cmath.rect(_LOOK_AHEAD, now.heading + turn / 2)
        chord *= math.sin(turn / 2) / (turn / 2) if turn else 1  # the chord of an arc
        _, _, earlier, q = self._tilts
        place = now.place + tilted(q, chord)[0]
        heading = now.heading + turn
        stance = last = self._stances[3]
        if not (self._resting and place == last.place and heading == last.heading):
            stance = self._solver.move(last, place, heading, self.lift)
        self._resting = stance == last
        del self._stances[0], self._steps[0]
        self._stances.append(stance)
        self._steps.append(self._step_over(stance))
        self.lowest_step = min(self._steps)

        tilt = q if stance.gradient == last.gradient else tilt_of(stance.gradient)
        shift, climb = tilted((earlier + 2 * q + tilt) / 4, chord)
        heave, held = stance.height_at(now.place + shift) - now.climb - climb, self._heaves[3]
        if abs(heave - held) < 1e-9:
            heave = held
        is_even = heave == held and tilt == q and stance.bulge == last.bulge
        self._even_ticks = self._even_ticks + 1 if is_even else 0
        self.is_steady = self._even_ticks >= _STEADY
        if not self.is_steady:
            self._push(tilt, heave)
        elif self._even_ticks % _SURVEY == 0 and abs(stance.gradient) < _LEVEL:
            self._survey(now, stance)

    def _survey(self, now: AxleState, stance: Stance) -> None:
        if stance.is_supported and not stance.bulge and self._solver.is_even:
            self._pace = 0.5 + 2 * (abs(now.velocity) + abs(now.turn_rate) * self._solver.radius)
            room = self._solver.even_room(stance, 2 * _LOOK_AHEAD * self._pace) - _SPARE
            self._room = max(room, 0.0)

    def _push(self, tilt: complex, heave: float) -> None:
        self._tilts, self._heaves = [*self._tilts[1:], tilt], [*self._heaves[1:], heave]
        # Where a spline cuts a corner, it passes beneath the stances.
        radius = self._solver.radius
        (lean, leaning), (rise, rising) = _roughness(self._tilts), _roughness(self._heaves)
        self.lift = max([each.bulge for each in self._stances])
        self.lift = min(self.lift + (rising + 2 * radius * leaning) / 4, self._solver.max_bulge)
        self.sway = (rise + 2 * radius * lean) / radius / TICK_SECONDS

    def _begin_at(self, stance: Stance) -> None:
        self._stances, self._steps = [stance] * 4, [self._step_over(stance)] * 4
        self._resting, self._room = False, 0.0

    def _step_over(self, stance: Stance) -> float:
        """Return the height in the world of a step at the lowest edge of a stance."""
        return self._step + stance.height - self._solver.radius * abs(stance.gradient)

    def _keep(self, tilt: complex, heave: float) -> None:
        self._tilts, self._heaves = [tilt] * 4, [heave] * 4
        self._even_ticks, self.is_steady = 0, False


def _roughness(points: Sequence[complex]) -> tuple[float, float]:
    """Return the largest first difference of four points, and the largest second one."""
    a, b, c, d = points
    first, second, third = b - a, c - b, d - c
    bend = max(abs(second - first), abs(third - second))
    return max(abs(first), abs(second), abs(third)), bend
