"""Ties simulated time to the wall clock."""

from __future__ import annotations

import math
import time

from bm_sensors.core.time import SECOND

_MAX_CATCH_UP = 0.25  # s; beyond it, overload slows simulated time and does not bunch messages
_DRIFT = 0.0002  # s that a follower's schedule may slip with each step


class WallClock:
    """Says when each stamp is due, at a real-time `factor`. A factor of 0 never waits."""

    def __init__(self, factor: float) -> None:
        self.factor = factor
        self.restart(0)

    def restart(self, stamp: int, ago: float = 0.0) -> None:
        """Make `stamp` due now, or so many seconds ago."""
        self._stamp = stamp
        self._wall = time.monotonic() - ago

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

    def limit_lag(self, stamp: int) -> None:
        """Give up any delay that is too long to catch up with, now that the run is at `stamp`."""
        if self.until(stamp) < -_MAX_CATCH_UP:
            self.restart(stamp, _MAX_CATCH_UP)

    def follow(self, stamp: int) -> None:
        """Follow another process, which sent `stamp` when it was due and whose message just came.

        The messages that travelled fastest tell best when their stamps were due.
        """
        late = -self.until(stamp)
        if _DRIFT < late < _MAX_CATCH_UP:
            self.restart(stamp, late - _DRIFT)
        else:
            self.restart(stamp)
