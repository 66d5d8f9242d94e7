"""Whether two shapes touch, where either may be only visible."""

from __future__ import annotations

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.truth.records import STATIC, UNFELT, Contact
from bm_sensors.world.contacts.shapes import ContactShape

_DECAL = 0.02  # metres: what reaches no farther up into a shape, from below, is ground to it
_FACETS = 0.99  # of a gap between facets, which may lie inside the solids that they stand for


class Meeting:
    """Two shapes, posed by `X_WO` (ours) and `X_WT` (theirs).

    If one is only visible, they touch only where they still would with the upper one raised a
    little. So a painted line, a mat or a visual floor is no obstacle to what moves over it.
    `width` is the least of those that move.
    """

    def __init__(self, ours: ContactShape, theirs: ContactShape, width: float) -> None:
        self._ours, self._theirs = ours, theirs
        self._lift = np.array((0, 0, min(_DECAL, width / 2)))
        self.solid = ours.solid and theirs.solid

    def gap(self, X_WO: Pose, X_WT: Pose, enough: float) -> float:
        """A lower bound of the way until they touch, which is exact unless above `enough`."""
        ours, theirs = self._ours.collider, self._theirs.collider
        gap = ours.least_gap(X_WO, theirs, X_WT)
        if gap > enough:
            return gap
        if -np.inf in (self._ours.summit, self._theirs.summit):
            return np.inf  # it is all ground
        for X_WA, X_WB in self._trials(X_WO, X_WT):
            gap = max(gap, ours.gap(X_WA, theirs, X_WB).distance * _FACETS)
            if gap > enough:
                break
        return gap

    def first_overlap(self, X_WO: Pose, X_WT: Pose) -> int | None:
        """Of many pairs of poses, the index of the first in which they touch."""
        ours, theirs = self._ours.collider, self._theirs.collider
        trials = self._trials(X_WO, X_WT)
        X_WA, X_WB = trials[0]
        if self._ours.anchor.body == STATIC:
            near = theirs.may_overlap(X_WB, ours, X_WA)
        else:
            near = ours.may_overlap(X_WA, theirs, X_WB)
        for index in np.flatnonzero(near).tolist():
            if all(ours.overlaps(X_WA[index], theirs, X_WB[index]) for X_WA, X_WB in trials):
                return int(index)
        return None

    def contact(self, X_WO: Pose, X_WT: Pose, pushes: bool) -> Contact:
        ours, theirs = self._ours, self._theirs
        gap = ours.collider.gap(X_WO, theirs.collider, X_WT)
        depth = max(0.0, -gap.distance) if self.solid else 0.0
        return Contact(
            link=ours.link.path,
            collision=ours.name if self.solid else UNFELT,
            other=theirs.link.path,
            point=tuple(gap.point.tolist()),
            normal=tuple(gap.normal.tolist()),
            depth=depth,
            force=depth * min(ours.stiffness, theirs.stiffness) if pushes else 0.0,
            impulse=0.0,
        )

    def _trials(self, X_WO: Pose, X_WT: Pose) -> list[tuple[Pose, Pose]]:
        if self.solid:
            return [(X_WO, X_WT)]
        ours_is_upper = self._theirs.anchor.body == STATIC or (
            self._ours.anchor.body != STATIC and (X_WO.position - X_WT.position)[..., 2].mean() >= 0
        )
        if ours_is_upper:
            return [(Pose(X_WO.position + self._lift, X_WO.rotation), X_WT), (X_WO, X_WT)]
        return [(X_WO, Pose(X_WT.position + self._lift, X_WT.rotation)), (X_WO, X_WT)]
