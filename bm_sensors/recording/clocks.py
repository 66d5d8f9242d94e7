"""The entity clocks of a recording: their true errors, and the steps by which they were set."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of
from bm_sensors.world.clocks import ERROR

TRUE_CLOCK = "bm_sensors/msg/TrueClock"
_ROUNDING = 1000  # ns: an error of decades, as a float, is no finer


@dataclass(frozen=True, eq=False)
class TrueClock:
    """An entity clock's true error and stratum, at the end of each step."""

    entity: str
    drift: float  # nominal, as a fraction
    stamps: Ints
    error: Floats  # s
    stratum: Ints

    def times_of(self, readings: Ints, deliveries: Ints, start: int, latency: int) -> Ints:
        """Return the simulated times at which the clock showed a sensor's `readings`.

        The readings are in the order of capture, and `start` is the run's first stamp. A clock is
        set as a step begins, so each step is followed back from its end, at the nominal drift. A
        clock that was set back shows some readings twice, and the sensor's mean `latency` then
        decides.
        """
        ends = (self.stamps - start).astype(float)
        begins = np.append(0, ends[:-1])
        earliest = 0.0
        times = []
        shown = ends + self.error * SECOND
        for reading, delivery in zip(readings - start, deliveries - start, strict=True):
            first, last = np.minimum(ends.searchsorted((earliest, delivery)), len(ends) - 1)
            steps = slice(min(first, last), last + 1)
            solved = ends[steps] - (shown[steps] - reading) / (1 + self.drift)
            possible = solved.clip(begins[steps], np.minimum(ends[steps], delivery))
            miss = np.abs(solved - possible)
            best = np.lexsort(
                (np.abs(delivery - latency - possible), miss > miss.min() + _ROUNDING)
            )
            # A step's own solution beats that of its neighbour, which was clipped to their border.
            close = np.flatnonzero(np.abs(possible - possible[best[0]]) <= _ROUNDING)
            earliest = possible[close[miss[close].argmin()]]
            times.append(round(earliest))
            earliest -= _ROUNDING
        return start + np.array(times, np.int64)


class ClockLog:
    """Collects the messages of a `/truth/ENTITY/clock` topic."""

    def __init__(self) -> None:
        self._stamps, self._errors, self._strata = array("q"), array("d"), array("q")

    def add(self, clock: Message) -> None:
        """Take the next message. Raises ValueError if its error is absurd."""
        if not abs(clock.error) < 1e10:
            raise ValueError(f"the clock's error is {clock.error}")
        self._stamps.append(stamp_of(clock.header.stamp))
        self._errors.append(clock.error)
        self._strata.append(clock.stratum)

    def clock(self, entity: str, drift: float) -> TrueClock:
        """Return what has been collected. `drift` is the clock's nominal drift, as a fraction."""
        columns = np.array(self._stamps), np.array(self._errors), np.array(self._strata)
        return TrueClock(entity, drift, *columns)


class ClockSteps:
    """The steps of one clock, as sizes by simulated time. Each shows in later readings only."""

    def __init__(self, sizes: dict[int, int]) -> None:
        self._times = list(sizes)
        self._back = [0, *accumulate(max(-size, 0) for size in sizes.values())]

    def set_back(self, time: int) -> int:
        """Return how far the clock has been set back in all by `time`, in nanoseconds."""
        return self._back[bisect_left(self._times, time)]

    def any_within(self, start: int, end: int) -> bool:
        """Whether the clock was set between two times."""
        return bisect_left(self._times, start) != bisect_left(self._times, end)


class ClockStepLog:
    """Finds the clocks' steps in `/truth/state`, from synchronising, resets and spawns."""

    def __init__(self) -> None:
        self._sizes: dict[str, dict[int, int]] = defaultdict(dict)  # by entity, and then by time
        self._errors: dict[str, float] = {}  # as the last state that had each clock ended

    def add(self, state: Message) -> None:
        """Take the next `TruthState` message."""
        if not len(state.clocks):
            return
        errors = state.clock_states.reshape(-1, 2, len(state.clocks), 3)[..., ERROR]
        first = zip(state.clocks, errors[0, 0].tolist(), strict=True)
        before = [self._errors.get(name, error) for name, error in first]
        jumps = errors[:, 0] - np.vstack((before, errors[:-1, 1]))
        self._errors.update(zip(state.clocks, errors[-1, 1].tolist(), strict=True))
        for segment, clock in np.argwhere(np.abs(jumps) > _ROUNDING):
            # A run's first instant already has that run's clock.
            time = state.epoch + (int(state.knots[segment]) or -1)
            self._sizes[state.clocks[clock]][time] = round(jumps[segment, clock])

    @property
    def entities(self) -> list[str]:
        """The entities whose clocks have stepped."""
        return list(self._sizes)

    def of(self, entity: str | None) -> ClockSteps:
        """Return the steps of an entity's clock. There are none for None."""
        return ClockSteps(self._sizes.get(entity or "", {}))
