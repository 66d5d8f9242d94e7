"""Finds which collision shapes are near or touching at one instant.

Each pair keeps a lower bound of its gap. Only a pair whose bound has run out is measured, so open
space costs almost nothing.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.truth.records import Contact
from bm_sensors.world.contacts.collision import Collider, Gap
from bm_sensors.world.contacts.pairs import BroadPhase, PlacedShapes, levers
from bm_sensors.world.contacts.shapes import NEARBY, SKIN, TOUCH, ContactShape, contact_shapes
from bm_sensors.world.model import WorldModel

Pair = tuple[int, int]

_FEW = 2  # pairs, whose bounds are found faster one by one than as arrays


@dataclass
class _Clearance:
    """How a chassis meets fixed things at present."""

    shapes: list[int]
    lift: float = 0.0
    lowest_step: float = -np.inf
    ignored: float = -np.inf  # the greatest height of the shapes that it has stopped watching


class ContactFinder:
    """Finds the contacts at each knot, of whatever is on a chassis and of the `sensed` entities.

    Call `move` before the first query.
    """

    def __init__(self, model: WorldModel, sensed: Collection[str]) -> None:
        # MuJoCo reports the contacts of entities with dynamics.
        simulated = {name for name, entity in model.entities.items() if entity.dynamics}
        sensed = set(sensed) - simulated
        shapes: Sequence[ContactShape] = ()
        if model.watched_entities(sensed):
            shapes = contact_shapes(model)
        self._model, self.shapes = model, shapes
        self.pairs = BroadPhase(shapes, sensed)
        self._carriers = [shape.chassis.entity if shape.chassis else "" for shape in shapes]
        self._clearances: dict[str, _Clearance] = defaultdict(lambda: _Clearance([]))
        for index, carrier in enumerate(self._carriers):
            self._clearances[carrier].shapes.append(index)
        self._placed = placed = PlacedShapes(shapes)
        self._poses, self._radii = placed.poses, placed.radii
        self._gaps: dict[Pair, Gap] = {}
        self._touching: set[Pair] = set()

    @property
    def is_open(self) -> bool:
        """Whether it is known, without measuring, that nothing touches or has just ceased to."""
        return self.pairs.least > 2 * SKIN and not self._touching

    def move(self, bodies: Floats) -> None:
        """Take the bodies' new states."""
        if not self.shapes:
            self.pairs.least = np.inf
            return
        travel = self._placed.travel
        self.pairs.shrink(travel, self._placed.move(bodies))
        if self._gaps:
            self._gaps = {p: g for p, g in self._gaps.items() if travel[p[0]] + travel[p[1]] == 0}

    def set_clearance(self, entity: str, lift: float, lowest_step: float) -> None:
        """Raise a chassis's underside by `lift`, and let it pass over all below `lowest_step`."""
        clearance, pairs = self._clearances[entity], self.pairs
        # Each height needs colliders of its own, so there are few: 2 mm, 3 mm, 4.5 mm and so on.
        lift = 2e-3 * 1.5 ** math.ceil(math.log(lift / 2e-3, 1.5)) if lift > 2e-3 else 0.0
        if lift != clearance.lift:
            pairs.bounds[pairs.rows.get(entity, slice(0, 0))] -= abs(lift - clearance.lift)
            pairs.least = -np.inf
            self._gaps.clear()
            clearance.lift = lift
        clearance.lowest_step = lowest_step + TOUCH
        if clearance.lowest_step < clearance.ignored:
            clearance.ignored = pairs.least = -np.inf
            pairs.bounds[
                np.isin(pairs.own, clearance.shapes) | np.isin(pairs.other, clearance.shapes)
            ] = 0

    def near(self, reach: float) -> dict[Pair, Gap]:
        """Return the pairs within `reach` metres."""
        pairs, poses = self.pairs, self._poses
        found: dict[Pair, Gap] = {}
        if pairs.unlisted <= reach:
            pairs.renew(poses.position, reach)
        rows = (pairs.bounds <= reach).nonzero()[0]
        if len(rows) > _FEW:
            pairs.bounds[rows] = bounds = self._rough_bounds(pairs.own[rows], pairs.other[rows])
            rows = rows[bounds <= reach]
        for row in rows.tolist():
            pair = (int(pairs.own[row]), int(pairs.other[row]))
            bound = self._gap_bound(*pair, reach)
            if bound <= reach:
                if pair not in self._gaps:
                    own, theirs = map(self._collider, pair)
                    self._gaps[pair] = own.gap(poses[pair[0]], theirs, poses[pair[1]])
                # A facet may lie inside the solid that it stands for.
                bound = self._gaps[pair].distance * 0.99 - SKIN
                if self._gaps[pair].distance <= reach:
                    found[pair] = self._gaps[pair]
            pairs.bounds[row] = bound
        pairs.least = float(pairs.bounds.min(initial=pairs.unlisted))
        return found

    def widen(self, room: float) -> float:
        """Return a lower bound of all gaps, which exceeds `room` if that is easily shown."""
        pairs = self.pairs
        if pairs.unlisted <= 2 * room:
            pairs.renew(self._poses.position, room)
        rough = self._rough_bounds(pairs.own, pairs.other)
        return pairs.widen(room, rough, self._gap_bound)

    def lift(self, entity: str) -> float:
        """Return how far a chassis's underside is raised at present."""
        return self._clearances[entity].lift

    def body(self, shape: int) -> int:
        """Return the body of a shape's link."""
        return self.shapes[shape].link.anchor.body

    def extent(self, entity: str, point: Floats) -> float:
        """Return how far from `point` the shapes on an entity's chassis can reach."""
        shapes = self._clearances[entity].shapes
        apart = self._poses.position[shapes] - point
        return float((np.sqrt((apart * apart).sum(1)) + self._radii[shapes]).max(initial=0.0))

    def max_extent(self, entity: str) -> float:
        """Return how far from its root link those shapes can reach, however its joints turn.

        It is infinite if a part can slide, or has a motion of its own.
        """
        return levers(self._model, (self.shapes[i] for i in self._clearances[entity].shapes))[0]

    def contacts(self) -> tuple[Contact, ...]:
        """Return a contact for every touching pair, with the load of their overlap."""
        contacts, touched = [], self._touching
        if self.is_open:
            return ()
        self._touching = set()
        for pair, gap in self.near(2 * SKIN).items():
            own, other = self.shapes[pair[0]], self.shapes[pair[1]]
            margin = 0.0
            if own.chassis or other.chassis:
                # A touch ends farther out than it begins, or a turning robot's facets chatter.
                margin = 2 * SKIN if pair in touched else SKIN
            if gap.distance > margin + TOUCH:
                continue
            self._touching.add(pair)
            depth = max(0.0, -gap.distance)
            contacts.append(
                Contact(
                    link=own.link.path,
                    collision=own.name,
                    other=other.link.path,
                    point=tuple(gap.point.tolist()),
                    normal=tuple(gap.normal.tolist()),
                    depth=depth,
                    force=depth * min(own.stiffness, other.stiffness),
                    impulse=0.0,
                )
            )
        return tuple(contacts)

    def _collider(self, index: int) -> Collider:
        shape, lift = self.shapes[index], self._clearances[self._carriers[index]].lift
        return shape.underside.raised(lift) if shape.underside else shape.collider

    def _rough_bounds(self, own: Ints, other: Ints) -> Floats:
        lift = max([clearance.lift for clearance in self._clearances.values()], default=0.0)
        return self._placed.gap_bounds(own, other) - lift

    def _gap_bound(self, own: int, other: int, reach: float) -> float:
        """Return a cheap lower bound. It is infinite for what a chassis now passes over."""
        shapes, poses = self.shapes, self._poses
        ours, theirs = self._collider(own), self._collider(other)
        X_WO, X_WT = poses[own], poses[other]
        bound = ours.gap_bound(X_WO, theirs, X_WT)
        if bound > reach + NEARBY:
            return bound
        clearance = self._clearances[self._carriers[own] or self._carriers[other]]
        max_height = min(shapes[own].max_height, shapes[other].max_height)
        if max_height <= clearance.lowest_step:
            clearance.ignored = max(clearance.ignored, max_height)
            return np.inf
        floor = clearance.lowest_step if shapes[other].slope >= 0 else -np.inf
        finer, ignored = shapes[other].mesh_gap_bound(X_WO.position, ours.radius, floor)
        clearance.ignored = max(clearance.ignored, ignored)
        return max(bound, finer)
