"""The steps of a recording's clocks, so that a dataset's times can rise throughout."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.messages.codec import Message
from bm_sensors.world.clocks import ERROR

_ROUNDING = 1000  # ns: an error of decades, as a float, is no finer


class Steps:
    """Those of one clock. Each shows in the readings after its virtual time."""

    def __init__(self, sizes: dict[int, int]) -> None:
        self._times = list(sizes)
        self._back = [0, *accumulate(max(-size, 0) for size in sizes.values())]

    def set_back(self, time: int) -> int:
        """How far the clock has been set back by then, in all, in nanoseconds."""
        return self._back[bisect_left(self._times, time)]

    def any_within(self, start: int, end: int) -> bool:
        return bisect_left(self._times, start) != bisect_left(self._times, end)


class StepLog:
    """Finds the steps in `/truth/state`: those of synchronising, and those of a reset."""

    def __init__(self) -> None:
        self._sizes: dict[str, dict[int, int]] = defaultdict(dict)  # by entity, and then by time
        self._errors: Floats | None = None  # as the last state ended

    def add(self, state: Message) -> None:
        if not len(state.clocks):
            return
        errors = state.clock_states.reshape(-1, 2, len(state.clocks), 3)[..., ERROR]
        before = errors[:1, 0] if self._errors is None else self._errors
        jumps = errors[:, 0] - np.concatenate((before, errors[:-1, 1]))
        self._errors = errors[-1:, 1]
        for segment, clock in np.argwhere(np.abs(jumps) > _ROUNDING):
            # A run's first instant already has that run's clock.
            time = state.epoch + (int(state.knots[segment]) or -1)
            self._sizes[state.clocks[clock]][time] = round(jumps[segment, clock])

    @property
    def entities(self) -> list[str]:
        """Those whose clocks have stepped."""
        return list(self._sizes)

    def of(self, entity: str | None) -> Steps:
        return Steps(self._sizes.get(entity or "", {}))
