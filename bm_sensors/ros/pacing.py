"""Ties virtual time to the wall clock."""

from __future__ import annotations

import math
import time

from bm_sensors.core.time import SECOND

_MAX_CATCH_UP = 0.25  # seconds; beyond it, overload slows virtual time rather than bunching it
_DRIFT = 0.0002  # seconds that a follower's schedule may slip with each step


class Pacer:
    """Virtual times are stamps. A `factor` of 0 never waits."""

    def __init__(self, factor: float) -> None:
        self.factor = factor
        self.restart(0)

    def restart(self, stamp: int, wall: float | None = None) -> None:
        """Make `stamp` due now, or at a `wall` time."""
        self._stamp, self._wall = stamp, wall or time.monotonic()

    def now(self) -> float:
        """The latest stamp that is due."""
        if not self.factor:
            return math.inf
        return self._stamp + int((time.monotonic() - self._wall) * self.factor * SECOND)

    def until(self, stamp: int) -> float:
        """Seconds until `stamp` is due; negative if it is overdue."""
        if not self.factor:
            return 0.0
        return self._wall + (stamp - self._stamp) / (self.factor * SECOND) - time.monotonic()

    def reached(self, stamp: int) -> None:
        if self.until(stamp) < -_MAX_CATCH_UP:
            self.restart(stamp, time.monotonic() - _MAX_CATCH_UP)

    def follow(self, stamp: int) -> None:
        """Another pacer's `stamp` has arrived. Those that came quickest tell when it was due."""
        late = -self.until(stamp)
        delay = late - _DRIFT if _DRIFT < late < _MAX_CATCH_UP else 0
        self.restart(stamp, time.monotonic() - delay)
