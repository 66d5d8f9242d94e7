"""Which frame each animated surface shows at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.history import History


class Frames:
    """The frames of some animated surfaces at rising times, in nanoseconds within `truth`."""

    def __init__(self, truth: History, times: Ints, surfaces: Sequence[Surface]) -> None:
        segments = truth.segments(int(times[0]), int(times[-1]))
        knots = np.array([segments[0].start, *(segment.end for segment in segments)])
        self._segment = knots[1:].searchsorted(times)
        self._share = (times - knots.take(self._segment)) / np.diff(knots).take(self._segment)
        ends = np.array([segment.joints[..., 0] for segment in segments])
        self._ends = {surface: ends[..., surface.clock] for surface in surfaces}

    def of(self, surface: Surface, rows: Ints | slice = slice(None)) -> Ints:
        """Return a surface's frame at each of the times, or at those in `rows`."""
        assert surface.animation is not None
        first, last = self._ends[surface].take(self._segment[rows], 0).T
        return surface.animation.frames(first + self._share[rows] * (last - first))

    def key(self) -> bytes:
        """Return bytes that are equal whenever all the frames are."""
        return b"".join(self.of(surface).tobytes() for surface in self._ends)


def frame_at(truth: History, time: int, surface: Surface) -> int:
    """Return the frame that an animated surface shows at one time."""
    return int(Frames(truth, np.array([time]), [surface]).of(surface)[0])
