"""Finds the touches between knots, and what passes through shapes that are only visible.

Each pair keeps a lower bound of its gap, as in `ContactFinder`. Where the two could close that gap
within a stretch of time, their motion is followed in strides no longer than half the least
width of what moves, so that it cannot step over even a sheet without thickness.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.truth.interpolation import interpolate_pose
from bm_sensors.truth.records import STATIC, Anchor, Contact
from bm_sensors.truth.state import Instants, State, at_rest
from bm_sensors.world.contacts.meeting import Meeting
from bm_sensors.world.contacts.pairs import Neighbours
from bm_sensors.world.contacts.shapes import ContactShape
from bm_sensors.world.contacts.visuals import uncovered_visuals
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics.mujoco_model import SUBSTEP

_STRIDES = (0.0005, 0.01)  # the shortest and the longest, m
_LEAP = 8  # strides of clear way from which measuring a gap is cheaper than testing each
_BATCH = 64  # strides whose poses are worked out together
_REPEAT = 0.1  # metres of travel after which passing through a visual is reported again
_JUMP = 1e-6  # a larger change of pose at a knot is no round-off


class Touch(NamedTuple):
    """A contact, and the scenario time at which it was first found."""

    time: int
    contact: Contact


class _Stretch(NamedTuple):
    """Smooth pieces of motion between `knots`. `bodies` is (pieces, 2, bodies, 24)."""

    knots: Sequence[int]
    bodies: Floats

    def time(self, share: float) -> int:
        return self.knots[0] + math.floor(share * (self.knots[-1] - self.knots[0]))

    def pose(self, anchor: Anchor, share: float) -> Pose:
        if anchor.body == STATIC:
            return anchor.offset
        if share == 0:
            return State.unpack(self.bodies[0, 0, anchor.body]).pose @ anchor.offset
        return self.poses(anchor, np.array([share]))[0]

    def poses(self, anchor: Anchor, shares: Floats) -> Pose:
        """At these shares of the whole stretch."""
        if anchor.body == STATIC:
            return State.unpack(at_rest(len(shares))).pose @ anchor.offset
        knots = (np.array(self.knots) - self.knots[0]) / SECOND
        times = shares * knots[-1]
        piece = knots[1:-1].searchsorted(times)
        at = Instants(np.diff(knots)[:, None], piece, (times - knots[piece])[:, None])
        return interpolate_pose(State.unpack(self.bodies[:, :, anchor.body]), at) @ anchor.offset


class SweptContacts:
    """Follows the `watched` entities among the `solids` and the visuals that those leave bare.

    `simulated` names the links whose contacts dynamics looks for at each of its substeps.
    """

    def __init__(
        self,
        model: WorldModel,
        watched: Collection[str],
        solids: list[ContactShape],
        simulated: Collection[str],
    ) -> None:
        shapes: list[ContactShape] = []
        if watched:
            shapes = solids + uncovered_visuals(model, watched)
        self._shapes = shapes
        self._bodies = np.array([shape.anchor.body for shape in shapes], int)
        self._fixed = self._bodies == STATIC
        self._solid = np.array([shape.solid for shape in shapes], bool)
        self._rolls = np.array([_rolls(model, shape) for shape in shapes], bool)
        self._simulated = np.array([shape.link.path in simulated for shape in shapes], bool)
        self._idle = bool((self._solid & (self._fixed | self._rolls)).all())
        if self._idle:
            return
        self._pairs = Neighbours(shapes, watched, self._needs_sweeping)
        self._offsets = np.array([shape.anchor.offset.position for shape in shapes])
        self._moving = np.flatnonzero(~self._fixed)
        radii = np.array([shape.collider.radius for shape in shapes])
        self._arms = (np.linalg.norm(self._offsets, axis=1) + radii)[self._moving]
        self._carriers = self._bodies[self._moving]
        widths = np.array([np.ptp(shape.collider.tile.bounds, axis=0).min() for shape in shapes])
        self._widths = np.where(self._fixed, np.inf, widths)
        self._strides = np.clip(self._widths / 2, *_STRIDES)
        self._travel = np.zeros(len(shapes))
        self._last: Floats | None = None

    def touches(
        self, knots: Sequence[int], bodies: Floats, known: Sequence[Contact]
    ) -> list[Touch]:
        """What touches between `knots`, besides the `known` contacts, in the order of time.

        `bodies` holds the states at both ends of each piece between them.
        """
        if self._idle or not len(self._moving):
            return []
        pairs, travel = self._pairs, self._travel
        span = (knots[-1] - knots[0]) / SECOND
        travel[self._moving] = self._farthest(bodies, span)
        reach = float(travel.max())
        if self._last is not None and np.abs(bodies[0, 0, :, :12] - self._last).max() > _JUMP:
            pairs.forget()
        self._last = bodies[-1, 1, :, :12]
        if pairs.unlisted <= 2 * reach:
            pairs.renew(self._positions(bodies[0, 0]), 2 * reach)

        closing = travel[pairs.own] + travel[pairs.other]
        rows = (pairs.bounds <= closing).nonzero()[0]
        touches = []
        if len(rows):
            stretch = _Stretch(knots, bodies)
            touching = {(contact.link, contact.collision, contact.other) for contact in known}
            for row in rows[self._could_miss(rows, closing[rows], span)].tolist():
                own, other = int(pairs.own[row]), int(pairs.other[row])
                ours, theirs = self._shapes[own], self._shapes[other]
                if (ours.link.path, ours.name, theirs.link.path) not in touching:
                    touch, pairs.bounds[row] = self._follow(
                        own, other, stretch, float(closing[row])
                    )
                    if touch:
                        touches.append(touch)
        pairs.shrink(travel, reach)
        return sorted(touches, key=lambda touch: touch.time)

    def _needs_sweeping(self, own: Ints, other: Ints) -> Bools:
        """A drive looks ahead for solid things that are fixed, or that are drives."""
        solid, fixed = self._solid, self._fixed
        careful = fixed | self._rolls
        foreseen = solid[own] & solid[other] & careful[own] & careful[other]
        needed: Bools = ~(foreseen | (fixed[own] & fixed[other]))
        return needed

    def _farthest(self, bodies: Floats, span: float) -> Floats:
        """How far any point of each moving shape can travel."""
        rates = bodies[..., 12:]
        squares = (rates * rates).reshape(-1, bodies.shape[2], 4, 3).sum(3).max(0)
        speed, push, spin, twist = np.sqrt(squares)[self._carriers].T
        travel: Floats = span * (speed + span / 2 * push + (spin + span / 2 * twist) * self._arms)
        return travel

    def _positions(self, bodies: Floats) -> Floats:
        positions = self._offsets.copy()
        carriers = State.unpack(bodies[self._carriers]).pose
        positions[self._moving] = carriers.apply(self._offsets[self._moving])
        return positions

    def _could_miss(self, rows: Ints, closing: Floats, span: float) -> Bools:
        """Solids are looked at anyway, at each knot or substep. That does for slow ones."""
        own, other = self._pairs.own[rows], self._pairs.other[rows]
        share = np.where(self._simulated[own] | self._simulated[other], SUBSTEP / SECOND / span, 1)
        fast = closing * np.minimum(share, 1) > np.minimum(self._strides[own], self._strides[other])
        missed: Bools = fast | ~(self._solid[own] & self._solid[other])
        return missed

    def _follow(
        self, own: int, other: int, stretch: _Stretch, closing: float
    ) -> tuple[Touch | None, float]:
        """The pair's first touch, and a bound of its gap once that has shrunk by `closing`."""
        ours, theirs = self._shapes[own], self._shapes[other]
        stride = float(min(self._strides[own], self._strides[other]))
        meeting = Meeting(ours, theirs, float(min(self._widths[own], self._widths[other])))

        def touch(share: float, X_WO: Pose, X_WT: Pose) -> tuple[Touch, float]:
            pushes = not (self._simulated[own] or self._simulated[other])
            found = Touch(stretch.time(share), meeting.contact(X_WO, X_WT, pushes))
            return found, 0.0 if meeting.solid else closing + _REPEAT

        share = 0.0  # of the stretch, in which they close by at most that share of `closing`
        while share < 1:
            X_WO, X_WT = stretch.pose(ours.anchor, share), stretch.pose(theirs.anchor, share)
            left = closing * (1 - share)
            gap = meeting.gap(X_WO, X_WT, left)
            if gap <= 0:
                return touch(share, X_WO, X_WT)
            if max(gap, stride) >= left:
                return None, closing * share + gap
            if gap > _LEAP * stride:
                share += gap / closing
                continue
            shares = share + (max(gap, stride) + stride * np.arange(_BATCH + 1)) / closing
            share, shares = float(shares[-1]), shares[:-1][shares[:-1] < 1]
            if not len(shares):
                break
            X_WO, X_WT = stretch.poses(ours.anchor, shares), stretch.poses(theirs.anchor, shares)
            first = meeting.first_overlap(X_WO, X_WT)
            if first is not None:
                return touch(float(shares[first]), X_WO[first], X_WT[first])
        return None, 0.0


def _rolls(model: WorldModel, shape: ContactShape) -> bool:
    """Whether it is part of a drive's chassis or wheels, which move only where the way is free."""
    if shape.drive is None:
        return False
    source = model.bodies[shape.anchor.body].source
    return source is shape.drive or (isinstance(source, JointModel) and source.wheel is not None)
