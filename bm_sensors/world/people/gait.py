"""Runs the animation clocks of figures that no script plays: they walk as far as they are moved."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.geometry.animation import CYCLE_STEP, animation_of
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import State
from bm_sensors.world.joints import animation_clocks
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Conditions, Motion, Stretch
from bm_sensors.world.people.script import ScriptModel

_SLOWEST_WALK = 0.05  # m/s


class GaitMotion(Motion):
    """Each figure plays its first cycle with a stride while it moves, and else its first without.

    Its arrays have a row for each figure.
    """

    def __init__(self, model: WorldModel) -> None:
        self._names: list[str] = []
        numbers, rates = [], []
        clocks = animation_clocks(model.joints)
        for name, entity in model.entities.items():
            animation = animation_of(entity.root.link)
            if animation is None or isinstance(entity.motion, ScriptModel):
                continue
            cycles = list(enumerate(animation.cycles))
            walks = [(number, 1 / cycle.stride) for number, cycle in cycles if cycle.stride]
            idles = [(n, c.duration and 1 / c.duration) for n, c in cycles if not c.stride]
            idle, per_second = idles[0] if idles else (walks[0][0], 0.0)
            walk, per_metre = walks[0] if walks else (idle, 0.0)
            body = entity.root.anchor.body
            self._names.append(name)
            numbers.append((body, model.bodies[body].mount.body, clocks[name], idle, walk))
            rates.append((per_second, per_metre))
        table = np.array(numbers, int).reshape(-1, 5).T
        self._bodies, self._mounts, self._columns, self._idle, self._walk = table
        self._carried = np.flatnonzero(self._mounts != STATIC)
        self._per_second, self._per_metre = np.array(rates, float).reshape(-1, 2).T
        self._phases = np.zeros(len(self._names))
        self._speeds = np.zeros(len(self._names))

    def __len__(self) -> int:
        return len(self._names)

    def take_over(self, previous: GaitMotion, kept: Collection[str], now: int) -> None:
        """Keep the phases."""
        phases = dict(zip(previous._names, previous._phases.tolist(), strict=True))
        self._phases = np.array([phases[name] if name in kept else 0.0 for name in self._names])

    def plan(self, now: Conditions, limit: int) -> int:
        """Note each figure's level speed over whatever carries it."""
        velocities = State.unpack(now.bodies).velocity
        own = velocities[self._bodies]
        if len(self._carried):
            own[self._carried] -= velocities[self._mounts[self._carried]]
        self._speeds = np.hypot(own[:, 0], own[:, 1])
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Write the clocks, which run at a constant rate through the stretch."""
        walks = (self._speeds > _SLOWEST_WALK) & (self._per_metre > 0)
        rates = np.where(walks, self._speeds * self._per_metre, self._per_second)
        # A figure that another simulator flings about must not run on into its next cycle.
        rounds = np.minimum(rates * ((stretch.end - stretch.start) / SECOND), CYCLE_STEP / 4)
        start = np.asarray(np.where(walks, self._walk, self._idle)) * CYCLE_STEP + self._phases
        stretch.joints[:, self._columns, 0] = start, start + rounds
        stretch.joints[:, self._columns, 1] = rates
        self._phases = (self._phases + rounds) % 1
