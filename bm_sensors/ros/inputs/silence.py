"""Tells a source of states that has died from one that has nothing new to say.

An external entity coasts to rest when its states stop, and its truth is then only a guess. That
is harmless in two cases: the silence is short, or the source publishes only on change and has come
to rest.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

from bm_sensors.core.time import SECOND

_UNCHANGED = 1e-6  # m or rad between two states
_MAX_REPEATS = 10  # unchanged states in a row, beyond which a source publishes at a steady rate
_RESTING_SPEED = 0.01  # m/s or rad/s
_BRAKED = 0.4  # of the steps before; even braking to rest makes the last step at most a third
_STEPS_KEPT = 4


class StateStream:
    """The recent history of one source, such as a pose topic. Times are nanoseconds.

    `max_silence` is the longest silence that needs no explanation.
    """

    def __init__(self, max_silence: int, time: int, values: Sequence[float]) -> None:
        self.last_time = time
        self._max_silence = max_silence
        self._values = values
        self._steps: deque[float] = deque(maxlen=_STEPS_KEPT)  # distances between recent states
        self._speed = 0.0
        self._repeats = 0
        self._periodic = False

    def add(self, time: int, values: Sequence[float]) -> None:
        """Take a state. A late or repeated stamp says nothing about how the source ended."""
        interval = time - self.last_time
        if interval <= 0:
            return
        step = math.dist(values, self._values)
        self._steps.append(step)
        # A single state after a long silence places the entity, and does not set it moving.
        self._speed = step / interval * SECOND if interval <= self._max_silence else 0.0
        self._repeats = self._repeats + 1 if step < _UNCHANGED else 0
        self._periodic |= self._repeats > _MAX_REPEATS
        self.last_time = time
        self._values = values

    def lost(self, now: int) -> bool:
        """Whether the source has been silent for long, and rest does not explain that."""
        if now - self.last_time <= self._max_silence:
            return False
        return self._periodic or not self._at_rest()

    def _at_rest(self) -> bool:
        if self._speed < _RESTING_SPEED:
            return True
        *earlier, last = self._steps
        return last < _BRAKED * min(earlier, default=0)
