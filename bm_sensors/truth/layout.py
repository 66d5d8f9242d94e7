"""Moves Truth from one layout of its arrays to another, as entities come and go."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.truth.corners import Corner
from bm_sensors.truth.records import Layout, Segment
from bm_sensors.truth.state import at_rest


class Rearrangement:
    """Takes segments from the `old` layout to the `new` one, by name."""

    def __init__(self, old: Layout, new: Layout) -> None:
        self._new = new
        self._moves = dict(zip(Layout._fields, map(_moves, old, new), strict=True))

    def apply(self, segment: Segment, first: Segment | None = None) -> Segment:
        """Return a segment in the new layout.

        What only the new layout has stays as it is at the start of the segment `first`, which is
        in that layout. Without one it rests at the origin.
        """
        new, moves = self._new, self._moves
        bodies = at_rest(2, len(new.bodies))
        joints = np.zeros((2, len(new.joints), 3))
        clocks = np.zeros((2, len(new.clocks), 3))
        gauges = np.zeros((2, len(new.gauges)))
        switches = np.zeros((1, len(new.switches)), bool)
        if first is not None:
            bodies[..., :12] = first.bodies[0, :, :12]
            joints[..., 0] = first.joints[0, :, 0]
            clocks[:], gauges[:], switches[:] = first.clocks[0], first.gauges[0], first.switches
        rows = dict(zip(*moves["bodies"], strict=True))
        return replace(
            segment,
            bodies=_filled(bodies, segment.bodies, moves["bodies"]),
            joints=_filled(joints, segment.joints, moves["joints"]),
            clocks=_filled(clocks, segment.clocks, moves["clocks"]),
            gauges=_filled(gauges, segment.gauges, moves["gauges"]),
            switches=_filled(switches, segment.switches[None], moves["switches"])[0],
            placed=tuple(rows[body] for body in segment.placed if body in rows),
            body_corners=_renumbered(segment.body_corners, moves["bodies"]),
            joint_corners=_renumbered(segment.joint_corners, moves["joints"]),
        )


def _moves(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """The old and the new index of each name that both have."""
    before = {name: index for index, name in enumerate(old) if name}
    after = [index for index, name in enumerate(new) if name in before]
    return [before[new[index]] for index in after], after


def _renumbered(
    corners: tuple[Corner, ...], moves: tuple[list[int], list[int]]
) -> tuple[Corner, ...]:
    rows = dict(zip(*moves, strict=True))
    return tuple(corner._replace(row=rows[corner.row]) for corner in corners if corner.row in rows)


def _filled(target: Array, source: Array, moves: tuple[list[int], list[int]]) -> Array:
    target[:, moves[1]] = source[:, moves[0]]
    return target
