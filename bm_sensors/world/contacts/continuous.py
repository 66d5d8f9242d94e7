"""Continuous collision detection: touches between knots, and passing through visuals.

Each pair keeps a lower bound of its gap, as in `ContactFinder`. Where the two could close that gap
within a stretch of time, their motion is followed in strides no longer than half the least width of
what moves, so that it cannot step over even a sheet without thickness.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import STATIC, UNFELT, Anchor, Contact
from bm_sensors.truth.state import Instants, State, at_rest, interpolate
from bm_sensors.world.contacts.pairs import BroadPhase, PlacedShapes
from bm_sensors.world.contacts.shapes import NEARBY, ContactShape, contact_shapes
from bm_sensors.world.contacts.visuals import uncovered_visuals
from bm_sensors.world.loose import loose_bodies
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.physics.model import SUBSTEP

_STRIDE_RANGE = (0.0005, 0.01)  # the shortest and the longest, m
_LEAP = 8  # strides of clear way from which measuring a gap is cheaper than testing each
_MAX_STRIDES = 512  # in a stretch, which bounds the cost of a part that spins wildly
_BATCH = 64  # strides whose poses are worked out together
_REPEAT = 0.1  # metres of travel after which passing through a visual is reported again
_JUMP = 1e-6  # a larger change of pose at a knot is no round-off
_DECAL = 0.02  # metres: what reaches no farther up into a shape, from below, is ground to it
_FACETS = 0.99  # of a gap between facets, which may lie inside the solids that they stand for


class Touch(NamedTuple):
    """A contact, and the scenario time at which it was first found."""

    time: int
    contact: Contact


class _Pieces(NamedTuple):
    """Smooth pieces of motion between `knots`. `bodies` is (pieces, 2, bodies, 24)."""

    knots: Sequence[int]
    bodies: Floats

    def time(self, fraction: float) -> int:
        return self.knots[0] + math.floor(fraction * (self.knots[-1] - self.knots[0]))

    def pose(self, anchor: Anchor, fraction: float) -> Pose:
        if anchor.body == STATIC:
            return anchor.offset
        if fraction == 0:
            return State.unpack(self.bodies[0, 0, anchor.body]).pose @ anchor.offset
        return self.poses(anchor, np.array([fraction]))[0]

    def poses(self, anchor: Anchor, fractions: Floats) -> Pose:
        """Return an anchor's poses at these fractions of the whole time."""
        if anchor.body == STATIC:
            return State.unpack(at_rest(len(fractions))).pose @ anchor.offset
        knots = (np.array(self.knots) - self.knots[0]) / SECOND
        times = fractions * knots[-1]
        piece = knots[1:-1].searchsorted(times)
        at = Instants(np.diff(knots)[:, None], piece, (times - knots[piece])[:, None])
        return interpolate(self.bodies[:, :, anchor.body], at).pose @ anchor.offset


class ContinuousContacts:
    """Follows the `watched` entities among solid shapes and uncovered visuals."""

    def __init__(self, model: WorldModel, watched: frozenset[str]) -> None:
        shapes: Sequence[ContactShape] = ()
        if watched:
            shapes = contact_shapes(model) + uncovered_visuals(model, watched)
        self.shapes = shapes
        self._bodies = np.array([shape.anchor.body for shape in shapes], int)
        self._fixed = self._bodies == STATIC
        self._solid = np.array([shape.solid for shape in shapes], bool)
        self._looks_ahead = np.array([_looks_ahead(model, shape) for shape in shapes], bool)
        self._simulated = np.array([_is_simulated(model, shape.link) for shape in shapes], bool)
        self._idle = bool(
            (self._solid & (self._fixed | self._looks_ahead)).all() or self._fixed.all()
        )
        if self._idle:
            return
        self._pairs = BroadPhase(shapes, watched, self._needs_following, self._harmless)
        self._placed = placed = PlacedShapes(shapes)
        self._moving = placed.moving.T.copy()
        self._arms = np.linalg.norm(placed.poses.position, axis=1) + placed.radii
        widths = np.ptp([shape.collider.tile.bounds for shape in shapes], axis=1).min(1)
        self._widths = np.where(self._fixed, np.inf, widths)
        self._strides = np.clip(self._widths / 2, *_STRIDE_RANGE)
        self._travel = np.zeros(len(shapes))
        self._last: Floats | None = None

    def touches(
        self, knots: Sequence[int], bodies: Floats, known: Sequence[Contact]
    ) -> list[Touch]:
        """Return what touches between `knots`, besides the `known` contacts, in time order.

        `bodies` (2 · pieces, bodies, 24) holds the states at both ends of each piece in turn.
        """
        if self._idle:
            return []
        pairs, travel = self._pairs, self._travel
        span = (knots[-1] - knots[0]) / SECOND
        last = bodies[0] if self._last is None else self._last
        rows, carriers = self._moving
        shifts, turns = swept(bodies, span).take(carriers, 0).T
        travel[rows] = shifts + turns * self._arms.take(rows)
        reach = float(travel.max())
        self._last = bodies[-1]
        if np.abs(bodies[0, :, :12] - last[:, :12]).max() > _JUMP:
            pairs.forget()
        if pairs.unlisted <= 2 * reach:
            self._placed.move(bodies[0])
            pairs.renew(self._placed.poses.position, 2 * reach)
        pairs.shrink(travel, reach)
        if pairs.least > 0:
            return []

        rows = (pairs.bounds <= 0).nonzero()[0]
        closings = travel[pairs.own[rows]] + travel[pairs.other[rows]]
        chosen = self._could_miss(rows, closings, span)
        pieces = _Pieces(knots, bodies.reshape(-1, 2, *bodies.shape[1:]))
        touching = {(contact.link, contact.collision, contact.other) for contact in known}
        touches = []
        for row, closing in zip(rows[chosen].tolist(), closings[chosen].tolist(), strict=True):
            own, other = int(pairs.own[row]), int(pairs.other[row])
            ours, theirs = self.shapes[own], self.shapes[other]
            if (ours.link.path, ours.name, theirs.link.path) not in touching:
                touch, bound = self._follow(own, other, pieces, closing)
                pairs.bounds[row] = bound - closing
                if touch:
                    touches.append(touch)
        return sorted(touches, key=lambda touch: touch.time)

    def widen(self, room: float) -> float:
        """Return a lower bound of all gaps, which exceeds `room` if that is easily shown."""
        if self._idle or self._last is None:
            return math.inf if self._idle else 0.0
        pairs, poses = self._pairs, self._placed.poses
        self._placed.move(self._last)
        if pairs.unlisted <= 2 * room:
            pairs.renew(poses.position, room)

        def fine(own: int, other: int, enough: float) -> float:
            ours, theirs = self.shapes[own], self.shapes[other]
            return _gap_bound(ours, poses[own], theirs, poses[other], enough)

        return pairs.widen(room, self._placed.gap_bounds(pairs.own, pairs.other), fine)

    def skip_to(self, bodies: Floats) -> None:
        """Go on from these states, to which the bodies have got without closing any gap."""
        if not self._idle and self._last is not None:
            self._placed.move(self._last)
            self._pairs.shrink(self._placed.travel, self._placed.move(bodies))
            self._last = bodies

    def _needs_following(self, own: Ints, other: Ints) -> Bools:
        """Leave out the solids that are fixed, or that MuJoCo takes over before they touch."""
        solid, fixed = self._solid, self._fixed
        fixed_or_chassis = fixed | self._looks_ahead
        tested = solid[own] & solid[other] & fixed_or_chassis[own] & fixed_or_chassis[other]
        needed: Bools = ~(tested | (fixed[own] & fixed[other]))
        return needed

    def _harmless(self, own: Ints, other: Ints) -> Floats:
        """How far pairs may close between two tests of solids, and not slip through them."""
        strides = np.minimum(self._strides[own], self._strides[other])
        return np.where(self._solid[own] & self._solid[other], strides, -np.inf)

    def _could_miss(self, rows: Ints, closing: Floats, span: float) -> Bools:
        """Say which pairs could slip between the tests of solids at each knot or substep."""
        own, other = self._pairs.own[rows], self._pairs.other[rows]
        simulated = self._simulated[own] | self._simulated[other]
        unseen = closing * np.where(simulated, min(SUBSTEP / SECOND / span, 1), 1)
        missed: Bools = unseen > self._harmless(own, other)
        return missed

    def _follow(
        self, own: int, other: int, pieces: _Pieces, closing: float
    ) -> tuple[Touch | None, float]:
        """Return the pair's first touch, and a bound of its gap before `closing` is taken off."""
        ours, theirs = self.shapes[own], self.shapes[other]
        stride = float(min(self._strides[own], self._strides[other]))
        stride = max(stride, closing / _MAX_STRIDES)
        shape_pair = _ShapePair(ours, theirs, float(min(self._widths[own], self._widths[other])))

        def touch(fraction: float, X_WO: Pose, X_WT: Pose) -> tuple[Touch, float]:
            has_force = not (self._simulated[own] or self._simulated[other])
            found = Touch(pieces.time(fraction), shape_pair.contact(X_WO, X_WT, has_force))
            return found, 0.0 if shape_pair.solid else closing + _REPEAT

        fraction = 0.0  # of the time, in which they close by at most that part of `closing`
        while fraction < 1:
            X_WO, X_WT = pieces.pose(ours.anchor, fraction), pieces.pose(theirs.anchor, fraction)
            left = closing * (1 - fraction)
            gap = shape_pair.gap(X_WO, X_WT, left)
            if gap <= 0:
                return touch(fraction, X_WO, X_WT)
            if max(gap, stride) >= left:
                return None, closing * fraction + gap
            if gap > _LEAP * stride:
                fraction += gap / closing
                continue
            fractions = fraction + (max(gap, stride) + stride * np.arange(_BATCH + 1)) / closing
            fraction, fractions = float(fractions[-1]), fractions[:-1][fractions[:-1] < 1]
            if not len(fractions):
                break
            X_WO, X_WT = (
                pieces.poses(ours.anchor, fractions),
                pieces.poses(theirs.anchor, fractions),
            )
            first = shape_pair.first_overlap(X_WO, X_WT)
            if first is not None:
                return touch(float(fractions[first]), X_WO[first], X_WT[first])
        return None, 0.0


def swept(bodies: Floats, span: float) -> Floats:
    """Return how far each body may shift and turn (bodies, 2) in `span` seconds.

    The packed states `bodies` (instants, bodies, 24) sample that time.
    """
    rates = bodies[..., 12:].reshape(len(bodies), -1, 2, 2, 3)  # linear or angular, and its order
    most = np.sqrt(np.einsum("...i,...i", rates, rates).max(0))
    reach: Floats = span * (most[..., 0] + span / 2 * most[..., 1])
    return reach


def _gap_bound(
    ours: ContactShape, X_WO: Pose, theirs: ContactShape, X_WT: Pose, enough: float
) -> float:
    """Return a lower bound of a gap, with no more effort than it takes to exceed `enough`."""
    is_fixed = theirs.anchor.body == STATIC
    gap = ours.collider.gap_bound(X_WO, theirs.collider, X_WT)
    if gap > enough + NEARBY * is_fixed:
        return gap
    if -np.inf in (ours.max_height, theirs.max_height):
        return np.inf  # it is all ground
    return max(gap, theirs.mesh_gap_bound(X_WO.position, ours.collider.radius, -np.inf)[0])


def _looks_ahead(model: WorldModel, shape: ContactShape) -> bool:
    """Whether MuJoCo takes a shape over before it can touch: a loose one, a chassis or a wheel."""
    if shape.anchor.body == STATIC:
        return False
    body = model.bodies[shape.anchor.body]
    if shape.chassis is None:
        return shape.anchor.body in loose_bodies(model)
    drive = model.entities[shape.chassis.entity].drive
    if drive is None or drive.settings.kinematic:
        return False
    if body.joint:
        return body.joint.wheel is not None
    return body.entity == shape.chassis.entity


def _is_simulated(model: WorldModel, link: PlacedLink) -> bool:
    """Whether dynamics moves a link, and so looks for its contacts at each substep."""
    if link.anchor.body == STATIC or not link.link.collisions:
        return False
    return model.entities[model.bodies[link.anchor.body].entity].dynamics is not None


class _ShapePair:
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
        """Return a lower bound of the gap, which is exact unless it exceeds `enough`."""
        ours, theirs = self._ours.collider, self._theirs.collider
        gap = _gap_bound(self._ours, X_WO, self._theirs, X_WT, enough)
        if gap > enough:
            return gap
        for X_WA, X_WB in self._trials(X_WO, X_WT):
            gap = max(gap, ours.gap(X_WA, theirs, X_WB).distance * _FACETS)
            if gap > enough:
                break
        return gap

    def first_overlap(self, X_WO: Pose, X_WT: Pose) -> int | None:
        """Return the index of the first of many pairs of poses in which they touch."""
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

    def contact(self, X_WO: Pose, X_WT: Pose, has_force: bool) -> Contact:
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
            force=depth * min(ours.stiffness, theirs.stiffness) if has_force else 0.0,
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
