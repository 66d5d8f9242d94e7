"""Which frame each animated surface shows at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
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
        self._ends = ends
        self._surfaces = surfaces

    def of(self, surface: Surface, rows: Ints | slice = slice(None)) -> Ints:
        """Return a surface's frame at each of the times, or at those in `rows`."""
        assert surface.animation is not None
        assert surface.clock is not None
        return surface.animation.frames(self.clocks(surface.clock, rows))

    def clocks(self, columns: Ints | int, rows: Ints | slice) -> Floats:
        """Return the animation clocks in some columns of the joints, each at the time of a row."""
        segment = self._segment[rows]
        first, last = self._ends[segment, 0, columns], self._ends[segment, 1, columns]
        return np.asarray(first + self._share[rows] * (last - first))

    def all_clocks(self) -> Floats:
        """Return every surface's animation clock at each time: (surfaces, times)."""
        columns = np.array([surface.clock for surface in self._surfaces])
        first, last = self._ends.take(columns, 2).transpose(1, 2, 0)
        change = (last - first).take(self._segment, 1)
        return np.asarray(first.take(self._segment, 1) + self._share * change)

    def key(self) -> bytes:
        """Return bytes that are equal whenever all the frames are."""
        return b"".join(self.of(surface).tobytes() for surface in self._surfaces)


def frame_at(truth: History, time: int, surface: Surface) -> int:
    """Return the frame that an animated surface shows at one time."""
    return int(Frames(truth, np.array([time]), [surface]).of(surface)[0])
