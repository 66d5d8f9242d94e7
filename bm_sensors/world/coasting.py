"""Stretches in which a few drives roll through open space, and nothing else moves.

There no other motion has anything to plan, MuJoCo has nothing to hold, and no contact can begin.
So the bounds of the gaps are not lowered pair by pair. One sum of how far anything can have moved
is held against the least of them, and they catch up when that is no longer enough.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND
from bm_sensors.world.contacts.continuous import ContinuousContacts
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.contacts.pairs import levers
from bm_sensors.world.drive.motion import MAX_DRIVES_WITH_RAMP_KNOTS, DriveMotion
from bm_sensors.world.kinematics import Kinematics
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Motion
from bm_sensors.world.physics.motion import DynamicsMotion

_SLACK = 0.01  # metres, for a contact's skin and for accelerations that grow within a stretch
_MIN_ROOM = 0.1  # metres, below which the bounds would have to catch up too often
_PAUSE = 25  # stretches between two tries, while there is less


class Coasting:
    """Advances a run's drives while `is_on`. `motions` are all that have entities."""

    def __init__(
        self,
        model: WorldModel,
        kinematics: Kinematics,
        motions: Sequence[Motion],
        finder: ContactFinder,
        continuous: ContinuousContacts,
    ) -> None:
        self.is_on = False
        self._pause = 0
        self._kinematics, self._finder, self._continuous = kinematics, finder, continuous
        self._drives = [each for each in motions if isinstance(each, DriveMotion)]
        self._dynamics = [each for each in motions if isinstance(each, DynamicsMotion)]
        # A larger fleet shares the cost of a stretch, and some bound of its gaps is always low.
        self._is_possible = (
            0 < sum(map(len, self._drives)) <= MAX_DRIVES_WITH_RAMP_KNOTS
            and len(motions) == len(self._drives) + len(self._dynamics)
            and not (kinematics.has_spinning or model.meters)
        )
        if self._is_possible:
            self._extent, self._arm = levers(model, [*finder.shapes, *continuous.shapes])
            self._is_possible = self._extent < math.inf

    def try_to_begin(self, roots: Floats, joints: Floats, environment: Floats) -> None:
        """Turn it on if all is quiet, given the states of the roots and the joints."""
        self._pause -= 1
        if not self._is_possible or self._pause > 0 or not self._finder.is_open:
            return
        [drives] = self._drives
        if drives.has_wheel_loads or not all(each.is_idle for each in self._dynamics):
            return
        if self._find_room():
            self.is_on, self._moved = True, 0.0
            self._rolled_to = -1
            self._bases = list(drives.bases.values())
            self._rollers = [base.roller for base in self._bases]
            self._roots, self._joints = np.array((roots, roots)), np.array((joints, joints))
            self._environment, self._closing = environment, self._closing_speed()

    def end(self, bodies: Floats) -> None:
        """Turn it off, and let the bounds catch up with the bodies' present states."""
        if self.is_on:
            self._catch_up(bodies)
        self.is_on = False

    def advance(
        self, start: int, end: int, bodies: Floats
    ) -> tuple[int, Floats, Floats, Floats] | None:
        """Move on from the states `bodies` to the next knot, which is `end` at the latest.

        Return that knot, and the roots, joints and bodies at both ends. Return None instead, and
        leave the time as it is, if something may come near or a drive has lost its footing.
        """
        has_changed = False
        for base in self._bases:
            if start >= base.due:
                base.plan(start, self._environment)
                has_changed = True
            if base.smooth_until < end:
                end = base.smooth_until
        if has_changed:
            self._closing = self._closing_speed()
        closing = self._closing * (end - start)
        needed = self._moved + closing + _SLACK
        if needed >= self._room or needed >= self._finder.pairs.least:
            self._catch_up(bodies)
            if not self._find_room() or closing + _SLACK >= self._room:
                return None
        self._moved += closing
        roots, joints = self._roots, self._joints.copy()
        if has_changed or start != self._rolled_to:
            native.roll(self._rollers, start, 0, roots, joints)
        else:  # it begins as the last one ended
            roots[0], joints[0] = roots[1], joints[1]
        native.roll(self._rollers, end, 1, roots, joints)
        self._joints, self._rolled_to = joints, end
        return end, roots, joints, self._kinematics.compose(roots, joints)

    def _closing_speed(self) -> float:
        """Return how fast any gap can close until a drive is due, in metres a nanosecond."""
        fastest = second = 0.0
        for base in self._bases:
            speed = math.inf if base.is_falling else base.top_speed(self._extent, self._arm)
            if speed > second:
                fastest, second = (speed, fastest) if speed > fastest else (fastest, speed)
        return (fastest + second) / SECOND

    def _catch_up(self, bodies: Floats) -> None:
        if self._moved:
            self._finder.move(bodies)
            self._continuous.skip_to(bodies)
            self._moved = 0.0

    def _find_room(self) -> bool:
        """Bound all gaps afresh, and return whether there is room enough."""
        self._room = self._finder.widen(_MIN_ROOM)
        if self._room > _MIN_ROOM:
            self._room = min(self._room, self._continuous.widen(_MIN_ROOM))
        self._pause = 0 if self._room > _MIN_ROOM else _PAUSE
        return not self._pause
