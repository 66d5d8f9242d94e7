"""Chooses what MuJoCo simulates, besides the entities with dynamics.

A drive rolls in closed form until it could touch something, or loses the ground. A loose model
sleeps until something that moves comes near, unless it starts in mid-air. Scripted bodies and
scenery are loaded only near what is simulated. So while nothing is near anything, MuJoCo is not
stepped, or even imported.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.truth.records import STATIC
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.shapes import SKIN
from bm_sensors.world.drive.base import Base
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics.bodies import Extents, moving_bodies
from bm_sensors.world.physics.geoms import Piece, Role, Solid
from bm_sensors.world.physics.scenery import NearbyScenery, scenery_of

_MARGIN = 0.02  # metres that an impact or a thrust may add to a body's travel
_NEIGHBOUR = 0.005  # metres within which a loose model wakes with another
_SUPPORT = 0.01  # metres within which something must be, for a loose model to start at rest
_LINGER = 0.5  # metres within which a scripted body stays loaded, to save compiling
_RESTING = 0.002  # m/s
_GRIPPING = 1e-3  # m/s of skid, below which a drive can go back to its closed form
_CREEP = 1e-6  # metres of travel that are only the solver's noise
_RELEASE = 5 * GRID  # for which a drive is kept after it was last near something
_SLEEP = 3 * SECOND // 10  # for which a loose model is kept after it was last disturbed


class Selection(NamedTuple):
    """What MuJoCo holds besides dynamics: bodies with their roles, and fixed pieces."""

    guests: tuple[tuple[int, Role], ...] = ()
    scenery: tuple[Piece, ...] = ()
    floors: tuple[Piece, ...] = ()
    lifts: tuple[tuple[int, float], ...] = ()  # by drive, how far its underside clears a crest


class Selector:
    """One run's choice. `bases` holds, by body, the drives that can be deflected."""

    def __init__(self, model: WorldModel, finder: ContactFinder, bases: Mapping[int, Base]) -> None:
        self._model, self._finder, self._bases = model, finder, bases
        self._bodies = kinds = moving_bodies(model)
        self._scenery = NearbyScenery(model)
        self.needed: dict[int, int] = {}  # by drive or loose model that is simulated, until when
        self._loaded = np.zeros(len(model.bodies), bool)  # of the scripted bodies
        self._floors: dict[int, Piece] = {}
        self._dynamic = np.flatnonzero(kinds.dynamic & kinds.solid)
        self._loose = np.flatnonzero(kinds.loose)
        self._newcomers = self._loose  # which may yet be found in mid-air
        self._scripted = kinds.solid & ~kinds.dynamic & ~kinds.loose
        # A drive's own shapes wake a loose model by their exact gap, and not by their box.
        self._wakers = np.flatnonzero(self._scripted & ((kinds.base == STATIC) | kinds.limb))
        self._is_running = bool(kinds.dynamic.any())
        self._may_wake = bool(len(self._loose) and len(self._wakers))

    @property
    def is_idle(self) -> bool:
        """Whether nothing is needed, and only a drive could change that."""
        return not (self._is_running or self._may_wake or self.needed or len(self._newcomers))

    def take_over(self, previous: Selector, bodies: Collection[int]) -> None:
        """Go on simulating those of these bodies that an earlier model's selector needed."""
        self.needed = {body: until for body, until in previous.needed.items() if body in bodies}
        known = np.setdiff1d(list(bodies), previous._newcomers)
        self._newcomers = np.setdiff1d(self._loose, known)

    def select(self, time: int, bodies: Floats) -> Selection | None:
        """Return what is needed until the next grid line, or None if MuJoCo is not."""
        if self.is_idle:
            is_clear = self._finder.pairs.least > SKIN + 2 * self._farthest(time)
            if is_clear and not self.needed:
                return None
        if len(self._newcomers):
            self.needed |= dict.fromkeys(self._in_mid_air(bodies), time + _SLEEP)
            self._newcomers = self._loose[:0]
        extents = None
        if self._is_running or self.needed or self._may_wake:
            extents = self._bodies.extents(bodies)
        touched = self._engage_drives(time, extents)
        if extents is None:
            if not self.needed:
                return None
            extents = self._bodies.extents(bodies)
        if len(self._loose):
            self._wake(time, extents, touched)
        if time % GRID == 0:
            self.needed = {body: until for body, until in self.needed.items() if until > time}
        if not (self._is_running or self.needed):
            return None
        return self._selection(extents)

    def _in_mid_air(self, bodies: Floats) -> list[int]:
        """Return the new loose models that nothing holds up, and that have somewhere to land."""
        extents, scenery = self._bodies.extents(bodies), scenery_of(self._model)
        lows, highs = extents.low - _SUPPORT, extents.high + _SUPPORT
        new = self._newcomers
        held = np.array([any(scenery.within(lows[body], highs[body])) for body in new])
        supports = np.concatenate((new[held], np.setdiff1d(self._loose, new)))
        while len(supports):
            found = _overlap(extents, supports, new, _SUPPORT) & ~held
            held |= found
            supports = new[found]
        lows[:, 2] = -np.inf
        free = new[~held].tolist()
        return [body for body in free if any(scenery.within(lows[body], highs[body]))]

    def _farthest(self, time: int) -> float:
        """Note the drives that fall or skid. Return a bound of any drive's travel by the grid."""
        seconds, farthest = (GRID - time % GRID) / SECOND, 0.0
        for body, base in self._bases.items():
            distance = base.max_travel(seconds)
            if distance > farthest:
                farthest = distance
            if base.is_falling or base.skid > _GRIPPING:
                self.needed[body] = time + _RELEASE
        return farthest

    def _engage_drives(self, time: int, extents: Extents | None) -> list[int]:
        """Note the drives that MuJoCo must move. Return the loose models that they may push."""
        kinds, finder, needed = self._bodies, self._finder, self.needed
        farthest = self._farthest(time)
        travel: dict[int, float] = {}  # of what MuJoCo moves
        if extents is not None and self._bases:
            travel = {b: float(extents.travel[b]) for b in (*needed, *self._dynamic.tolist())}
            farthest = max((farthest, *travel.values()))
        if not (self._bases and (farthest or needed or self._is_running)):
            return []
        touched = []
        for pair, gap in finder.near(SKIN + 2 * farthest).items():
            own, other = map(finder.body, pair)
            if own == STATIC or kinds.base[own] == STATIC:
                continue
            own = int(kinds.base[own])
            is_free = False
            if other != STATIC:
                is_free = kinds.dynamic[other] or (kinds.loose[other] and other in needed)
                if kinds.base[other] != STATIC:
                    other = int(kinds.base[other])
            closing = self._travel(own, travel) + self._travel(other, travel)
            is_closing = closing > _CREEP
            if gap.distance <= SKIN + closing and (is_closing or is_free):
                needed[own] = time + _RELEASE
                if other != STATIC and kinds.loose[other] and is_closing:
                    touched.append(other)
        return touched

    def _travel(self, body: int, simulated: Mapping[int, float]) -> float:
        rolled = self._bases[body].travel() if body in self._bases else 0.0
        return max(rolled, simulated.get(body, 0.0))

    def _wake(self, time: int, extents: Extents, touched: list[int]) -> None:
        """Keep awake each loose model that moves or is near what does, and all that touch those."""
        loose = self._loose
        falling = [body for body, base in self._bases.items() if base.is_falling]
        wakers = self._wakers[extents.speed[self._wakers] > _RESTING]
        front = np.concatenate((wakers, self._dynamic, np.array(falling, int)))
        disturbed = np.zeros(len(extents.speed), bool)
        found = extents.speed[loose] > _RESTING
        if touched:
            found |= np.isin(loose, touched)
        found |= _overlap(extents, front, loose, _NEIGHBOUR)
        while found.any():
            front = loose[found]
            disturbed[front] = True
            found = _overlap(extents, front, loose, _NEIGHBOUR) & ~disturbed[loose]
        self.needed |= dict.fromkeys(np.flatnonzero(disturbed).tolist(), time + _SLEEP)

    def _selection(self, extents: Extents) -> Selection:
        kinds = self._bodies
        guests = {body: self._role(body) for body in sorted(self.needed)}
        drives = [body for body in guests if body in self._bases]
        free = np.array([*self._dynamic, *(body for body in guests if kinds.loose[body])], int)
        parts = np.empty(0, int)
        if drives:
            parts = np.flatnonzero((kinds.base[:, None] == drives).any(1))

        if self._scripted.any():
            candidates = self._scripted.copy()
            candidates[parts] &= kinds.limb[parts]
            others = np.flatnonzero(candidates)
            margins = np.where(self._loaded[others], _LINGER, _MARGIN)[:, None]
            near = _overlap(extents, free, others, margins)
            near |= _overlap(extents, parts, others, margins) & (kinds.base[others] == STATIC)
            self._loaded[:] = False
            self._loaded[others[near]] = True
            guests |= dict.fromkeys(others[near].tolist(), Role.SCRIPTED)

        boxes = np.stack((extents.low - _MARGIN, extents.high + _MARGIN), 1)
        by_body = {body: boxes[body] for body in free.tolist()}
        for body in drives:
            own = boxes[kinds.base == body]
            spare = self._bases[body].travel()
            by_body[body] = np.array((own[:, 0].min(0) - spare, own[:, 1].max(0) + spare))
        lifts = tuple((body, self._finder.lift(self._bases[body].model.entity)) for body in drives)
        scenery = self._scenery.choose(by_body)
        return Selection(tuple(guests.items()), scenery, self._floor(guests), lifts)

    def _role(self, body: int) -> Role:
        if body not in self._bases:
            return Role.LOOSE
        return Role.FALLING if self._bases[body].is_falling else Role.STANDING

    def _floor(self, guests: Mapping[int, Role]) -> tuple[Piece, ...]:
        """Return the implied floors of the falling drives, or one for the loose models."""
        owners = [body for body, role in guests.items() if role is Role.FALLING]
        if not owners and Role.LOOSE in guests.values():
            owners = [body for body, base in self._bases.items() if base.floor][:1]
        floors = []
        for body in owners:
            pose = self._bases[body].floor
            if pose is None:
                continue
            if body not in self._floors or self._floors[body].solid.pose is not pose:
                root = self._bodies.links[body][0]
                self._floors[body] = Piece(root, "", 1.0, Solid(pose, "plane", (0, 0, 1)))
            floors.append(self._floors[body])
        return tuple(floors)


def _overlap(extents: Extents, some: Ints, others: Ints, margin: Floats | float) -> Bools:
    """Return, for each of `others`, whether its box is within `margin` of that of any of `some`."""
    if not len(some):
        return np.zeros(len(others), bool)
    low, high = extents.low[others] - margin, extents.high[others] + margin
    meet = (extents.low[some, None] <= high) & (extents.high[some, None] >= low)
    return np.asarray(meet.all(2).any(0))
