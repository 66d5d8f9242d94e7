"""Keeps a topic's messages apart in wall time, so that a short queue does not overflow.

DDS tells a publisher neither how deep a subscriber's queue is, nor when a message has been
processed. The sensor-data QoS keeps five. So no more than two messages ever leave together, and a
backlog is worked off only a little faster than the topic's usual rate.
"""

from __future__ import annotations

import math
from enum import Enum, auto

from bm_sensors.core.time import SECOND

_CATCH_UP = 1.25  # how much faster than its paced rate a topic may go
_SHORTEST = 0.001  # seconds between messages, unless the sensor itself is faster
_LONGEST = 0.1
_PEAK = 2.0  # how much faster than its recent mean rate an unpaced topic may go
_MEMORY = 2.0  # seconds over which that mean is taken
_PAUSE = 0.25  # a longer silence counts as only so long


class SpeedSource(Enum):
    """What sets the speed of a run that has no real-time factor."""

    PROCESSOR = auto()
    LOCKSTEP = auto()
    OTHER_SIMULATOR = auto()


class Spacing:
    """The schedule of one topic, whose messages are `period` simulated seconds apart, if known.

    `stamp` is a message's time of delivery in nanoseconds, and `now` a wall time in seconds.
    """

    def __init__(self, period: float | None, stamp: int, now: float) -> None:
        self._period = period
        self._stamp = stamp  # of the last message
        self._sent = now  # when it left
        self._slot = now  # and when it was meant to
        self._messages = self._seconds = 0.0  # recent ones, with a fading memory

    def due(self, stamp: int, factor: float, source: SpeedSource) -> float:
        """The wall time from which the next message may leave."""
        return self._slot + self._gap(stamp, factor, source)

    def sent(self, stamp: int, now: float, factor: float, source: SpeedSource) -> None:
        """Count a message. It passes on up to a gap of lateness, so that jitter costs no speed."""
        gap = self._gap(stamp, factor, source)
        self._slot = min(max(self._slot + gap, now - gap), now)  # one of a burst leaves early
        silence = min(now - self._sent, _PAUSE)
        fading = math.exp(-silence / _MEMORY)
        self._messages = self._messages * fading + 1
        self._seconds = self._seconds * fading + silence
        self._stamp = stamp
        self._sent = now

    def time_budget(self, stamp: int, factor: float, source: SpeedSource) -> float:
        """The time that a subscriber may take for the next message, and still keep up.

        An unpaced run slows to about real time for it, also in lockstep.
        """
        if source is not SpeedSource.OTHER_SIMULATOR:
            factor = factor or 1
        return self._gap(stamp, factor, source) * _CATCH_UP

    def _gap(self, stamp: int, factor: float, source: SpeedSource) -> float:
        """The least wall time between the last message and the one for `stamp`."""
        speed = _CATCH_UP * (factor or 1)
        shortest = min((self._period or _SHORTEST) / speed, _SHORTEST)
        if source is SpeedSource.LOCKSTEP and not factor:
            return shortest  # the mean would include the controller's own time
        simulated = min((stamp - self._stamp) / SECOND, self._period or math.inf)
        paced = min(simulated / speed, _LONGEST)
        if factor:
            return max(paced, shortest)
        even = min(self._seconds / (self._messages or 1) / _PEAK, paced)
        if source is SpeedSource.OTHER_SIMULATOR:
            return even  # any floor could leave the run further and further behind it
        return max(even, shortest)
