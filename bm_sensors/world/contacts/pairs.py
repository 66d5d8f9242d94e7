"""Lists the pairs of shapes that are near enough to need watching.

Each pair keeps a lower bound of its gap, which shrinks by however far the two have moved. The list
is made afresh when something unlisted could have come near, so a step's cost follows the number of
neighbours, not the square of the number of shapes.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import at_rest, packed_pose
from bm_sensors.world.contacts.collision import HalfSpace
from bm_sensors.world.contacts.shapes import ContactShape
from bm_sensors.world.model import PlacedLink, WorldModel

# Metres. A wider list is made less often, but a fleet's would grow with the square of its width.
_MARGIN, _WIDE_MARGIN = 1.0, 3.0
_MAX_WIDE_GROUPS = 8
# Sums the squared changes of a packed pose to the squares of its shift and of its turn's chord.
_SHIFT_AND_CHORD = np.array([(1.0, 0.0)] * 3 + [(0.0, 0.5)] * 9)


class BroadPhase:
    """The pairs of shapes to watch: `own[i]` and `other[i]` are at least `bounds[i]` apart.

    `own` holds shapes on a chassis and shapes of `sensed` entities. `rows` has the pairs of each
    chassis. `wanted` says, given the indices of two shapes, whether to list them at all, and
    `harmless` by how much they may close in one go without counting for `least`.
    """

    def __init__(
        self,
        shapes: Sequence[ContactShape],
        sensed: Collection[str],
        wanted: Callable[[Ints, Ints], Bools] | None = None,
        harmless: Callable[[Ints, Ints], Floats] | None = None,
    ) -> None:
        self._shapes, self._wanted, self._harmless_of = shapes, wanted, harmless
        groups: dict[PlacedLink, list[int]] = defaultdict(list)
        for index, shape in enumerate(shapes):
            if shape.chassis or shape.link.entity in sensed:
                groups[shape.top].append(index)
        self._groups = [(shapes[group[0]].chassis, np.array(group)) for group in groups.values()]
        tops = {top: number for number, top in enumerate({shape.top: 0 for shape in shapes})}
        self._tops = np.array([tops[shape.top] for shape in shapes])
        self._slopes = np.array([shape.slope for shape in shapes])
        self._fixed = np.array([shape.anchor.body == STATIC for shape in shapes], bool)
        self._on_chassis = np.array([shape.chassis is not None for shape in shapes], bool)
        self._boxes = np.array([shape.box for shape in shapes]).reshape(-1, 2, 3)
        self._pairs: Ints = np.empty((2, 0), np.int64)
        self.own, self.other = self._pairs
        self.bounds: Floats = np.empty(0)
        self._harmless: Floats = np.empty(0)
        self.rows: dict[str, slice] = {}
        self.unlisted = -np.inf if groups else np.inf  # no other pair has a smaller gap
        self._listed_at: tuple[Floats, float] | None = None  # the positions and the margin then
        self.least = -np.inf  # no gap at all is smaller. Who lowers a bound must lower this too

    def shrink(self, travel: Floats, shift: float) -> None:
        """Lower the bounds, given how far each shape's surface moved, and any origin at most."""
        closing = travel.take(self.own) + travel.take(self.other)
        self.bounds -= closing
        least = float(self.bounds[closing > self._harmless].min(initial=np.inf))
        self.unlisted = unlisted = self.unlisted - 2 * shift
        self.least = least if least < unlisted else unlisted

    def widen(self, room: float, rough: Floats, fine: Callable[[int, int, float], float]) -> float:
        """Try to raise all bounds above `room`, and return the least.

        `rough` holds a bound for each pair, and `fine` finds a better one for two shapes, which
        need not be better than the distance that it is given.
        """
        bounds = np.maximum(self.bounds, rough, out=self.bounds)
        ample = 4 * room  # so that it will last
        for row in (bounds <= ample).nonzero()[0].tolist():
            bounds[row] = max(bounds[row], fine(int(self.own[row]), int(self.other[row]), ample))
            if bounds[row] <= room:
                break
        self.least = float(bounds.min(initial=self.unlisted))
        return self.least

    def forget(self) -> None:
        """Give up every bound, as after a jump."""
        self.bounds[:] = self.least = -np.inf
        self._listed_at = None
        self.unlisted = min(self.unlisted, 0.0) if self._groups else np.inf

    def renew(self, positions: Floats, reach: float) -> None:
        """See to it that all pairs within `reach` and a margin are listed."""
        margin = 2 * reach + (_MARGIN if len(self._groups) > _MAX_WIDE_GROUPS else _WIDE_MARGIN)
        if self._listed_at is not None:
            # What spins, circles or goes to and fro has got less far than it has travelled.
            before, old_margin = self._listed_at
            self.unlisted = old_margin - 2 * float(np.abs(positions - before).max())
            if self.unlisted > margin / 2:
                return
        self.unlisted, self._listed_at = margin, (positions.copy(), margin)
        boxes = self._boxes + (positions * ~self._fixed[:, None])[:, None]
        low, high = boxes[:, 0], boxes[:, 1]
        known, bounds = self._codes(), self.bounds
        found = []
        hulls = {}
        count = 0
        for chassis, group in self._groups:
            top = int(self._tops[group[0]])
            hulls[top] = first, last = low[group].min(0), high[group].max(0)
            within = (low <= last + margin) & (high >= first - margin)
            others = np.flatnonzero(within.all(1) & (self._tops != top))
            rows, columns = np.nonzero(self._can_collide(group[:, None], others))
            found.append((group[rows], others[columns]))
            if chassis:
                self.rows[chassis.entity] = slice(count, count + len(rows))
            count += len(rows)
        self._pairs = np.hstack(found)
        self.own, self.other = own, other = self._pairs
        apart = np.maximum(low[own] - high[other], low[other] - high[own]).max(1)
        self.bounds = np.where(apart > 0, apart * 0.99, -np.inf)
        _, new, old = np.intersect1d(self._codes(), known, assume_unique=True, return_indices=True)
        self.bounds[new] = np.maximum(self.bounds[new], bounds[old])
        self._bound_by_hulls(hulls)
        self.least = -np.inf
        self._harmless = np.full(count, -np.inf)
        if self._harmless_of:
            self._harmless = self._harmless_of(own, other)

    def _bound_by_hulls(self, hulls: Mapping[int, tuple[Floats, Floats]]) -> None:
        """Bound the gaps to a mesh around a robot, such as a hall, once for all of its shapes.

        `hulls` has the corners of a box about each group, by its number among the tops.
        """

        @cache
        def bound(top: int, other: int) -> float:
            low, high = hulls[top]
            centre, radius = (low + high) / 2, math.dist(low, high) / 2
            gap = self._shapes[other].mesh_gap_bound(centre, radius, -math.inf)[0]
            return gap if gap > 0 else -math.inf

        is_unknown = (self.bounds == -np.inf) & self._on_chassis[self.own]
        rows = np.flatnonzero(is_unknown & self._fixed[self.other])
        tops, others = self._tops[self.own[rows]].tolist(), self.other[rows].tolist()
        self.bounds[rows] = list(map(bound, tops, others))

    def _codes(self) -> Ints:
        """Return a number that identifies each listed pair."""
        codes: Ints = self.own * len(self._tops) + self.other
        return codes

    def _can_collide(self, a: Ints, b: Ints) -> Bools:
        """A chassis and a fixed thing collide through their proxies, and all else as it is."""
        fixed, on_chassis, slopes = self._fixed, self._on_chassis, self._slopes
        by_proxy = (on_chassis[a] & fixed[b]) | (fixed[a] & on_chassis[b])
        meet: Bools = (slopes[a] == slopes[b]) & (by_proxy == (slopes[a] >= 0))
        if self._wanted:
            meet &= self._wanted(a, b)
        return meet


class PlacedShapes:
    """The `poses` of shapes in the world, and how far any point of each went in the latest move."""

    def __init__(self, shapes: Sequence[ContactShape]) -> None:
        rows = [(i, s.anchor.body) for i, s in enumerate(shapes) if s.anchor.body != STATIC]
        self.moving = np.array(rows, np.int64).reshape(-1, 2)  # each one's index, and its body
        self.radii = np.array([shape.collider.radius for shape in shapes])
        self._packed = np.array([packed_pose(s.anchor.offset) for s in shapes]).reshape(-1, 12)
        self._rows, self._bodies = self.moving.T.copy()
        self._offsets = at_rest(len(rows))  # of the moving shapes, on their bodies
        self._offsets[:, :12] = self._packed[self._rows]
        self.poses = Pose(self._packed[:, :3], self._packed[:, 3:].reshape(-1, 3, 3))  # views
        self.travel = np.zeros(len(shapes))
        boxes = np.array([shape.collider.tile.bounds for shape in shapes]).reshape(-1, 2, 3)
        self._centres, self._halves = boxes.mean(1), (boxes[:, 1] - boxes[:, 0]) / 2
        self._spheres = 1.01 * self.radii  # a facet may lie inside the solid that it stands for
        unbounded = [i for i, shape in enumerate(shapes) if isinstance(shape.collider, HalfSpace)]
        self._spheres[unbounded] = self._halves[unbounded] = np.inf

    def move(self, bodies: Floats) -> float:
        """Take the bodies' new states, and return the farthest that any shape's origin went."""
        rows = self._rows
        poses = native.carry(bodies.take(self._bodies, 0), self._offsets)[:, :12]
        change = poses - self._packed.take(rows, 0)
        shifts, chords = np.sqrt((change * change) @ _SHIFT_AND_CHORD).T
        self._packed[rows] = poses
        self.travel[rows] = shifts + self.radii.take(rows) * chords
        return float(shifts.max(initial=0.0))

    def gap_bounds(self, own: Ints, other: Ints) -> Floats:
        """Return lower bounds of pairs' gaps, from the sphere of one to the box of the other."""
        theirs = self._packed.take(other, 0)
        apart = self._packed.take(own, 0)[:, None, :3] - theirs[:, None, :3]
        centres = (apart @ theirs[:, 3:].reshape(-1, 3, 3))[:, 0] - self._centres.take(other, 0)
        outside = np.maximum(np.abs(centres) - self._halves.take(other, 0), 0.0)
        gaps: Floats = 0.99 * np.sqrt((outside * outside).sum(1)) - self._spheres.take(own)
        return gaps


def levers(model: WorldModel, shapes: Iterable[ContactShape]) -> tuple[float, float]:
    """Return how far moving shapes reach from their root links, and from any joint.

    That holds however the joints turn. The first is infinite if a shape is on a part that slides,
    or that has a motion of its own. Loose models do not count.
    """
    extent = arm = 0.0
    for shape in shapes:
        anchor, reach = shape.anchor, shape.collider.radius
        if anchor.body == STATIC or model.bodies[anchor.body].is_loose:
            continue
        while anchor.body != STATIC:
            body = model.bodies[anchor.body]
            reach += math.hypot(*anchor.offset.position.tolist())
            anchor = body.mount
            if body.joint and body.joint.joint.kind != "prismatic":
                arm = max(arm, reach)
            elif body.joint or anchor.body != STATIC:
                return math.inf, arm
        extent = max(extent, reach)
    return extent, arm
