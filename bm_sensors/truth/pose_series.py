"""Poses that are known only at sample times, such as those of a recorded topic.

Truth's own segments hold velocities too, and `state.interpolate` uses them. Here there are none, so
the position moves along a straight line and the orientation turns at a constant rate.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from bm_sensors.core.arrays import Bools, Ints
from bm_sensors.core.frames import Pose, rotation_about


@dataclass(frozen=True, eq=False)
class PoseSeries:
    """A frame's poses at rising stamps, in nanoseconds.

    `invalid` has the stamps of samples that held no usable pose, which are not among `stamps`.
    """

    stamps: Ints
    poses: Pose
    invalid: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def select(self, rows: Ints | Bools) -> Pose:
        """Return the poses in the given rows."""
        return Pose(self.poses.position[rows], self.poses.rotation[rows])

    def within(self, first: int, last: int) -> PoseSeries:
        """Return the part that is stamped from `first` to `last`, both included."""
        rows = (first <= self.stamps) & (self.stamps <= last)
        invalid_rows = (first <= self.invalid) & (self.invalid <= last)
        return PoseSeries(self.stamps[rows], self.select(rows), self.invalid[invalid_rows])

    def at(self, times: Ints, extrapolate: int = 0) -> Pose:
        """Interpolate the pose at each of `times`.

        Beyond either end, the motion continues for `extrapolate` nanoseconds and then stops.
        """
        stamps = self.stamps
        if len(stamps) == 1:
            return self.select(np.zeros(len(times), np.int64))
        times = times.clip(stamps[0] - extrapolate, stamps[-1] + extrapolate)
        row = (stamps.searchsorted(times) - 1).clip(0, len(stamps) - 2)
        fraction = ((times - stamps[row]) / (stamps[row + 1] - stamps[row]))[:, None]
        before = self.select(row)
        move = before.inverse() @ self.select(row + 1)
        turn = Rotation.from_matrix(move.rotation).as_rotvec()
        return before @ Pose(move.position * fraction, rotation_about(turn * fraction))
