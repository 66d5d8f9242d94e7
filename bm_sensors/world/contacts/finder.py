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
from bm_sensors.core.frames import Pose
from bm_sensors.truth.records import STATIC, Contact
from bm_sensors.world.contacts.collision import Collider, Gap
from bm_sensors.world.contacts.pairs import BroadPhase
from bm_sensors.world.contacts.shapes import SKIN, TOUCH, ContactShape, contact_shapes
from bm_sensors.world.model import WorldModel

Pair = tuple[int, int]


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
        self._shapes = shapes
        self._pairs = BroadPhase(shapes, sensed)
        self._carriers = [shape.chassis.entity if shape.chassis else "" for shape in shapes]
        self._clearances: dict[str, _Clearance] = defaultdict(lambda: _Clearance([]))
        for index, carrier in enumerate(self._carriers):
            self._clearances[carrier].shapes.append(index)
        self._moving: Ints = np.flatnonzero([shape.anchor.body != STATIC for shape in shapes])
        self._bodies = np.array([shapes[i].anchor.body for i in self._moving.tolist()], int)
        self._radii = np.array([shape.collider.radius for shape in shapes])
        self._poses = Pose(
            np.array([shape.anchor.offset.position for shape in shapes]).reshape(-1, 3),
            np.array([shape.anchor.offset.rotation for shape in shapes]).reshape(-1, 3, 3),
        )
        self._offsets = self._poses[self._moving.tolist()]
        self._placed = self._offsets
        self._gaps: dict[Pair, Gap] = {}
        self._touching: set[Pair] = set()

    def move(self, bodies: Pose) -> None:
        """Take the bodies' new poses."""
        moving, old = self._moving, self._placed
        if not len(moving):
            return
        carriers = Pose(bodies.position[self._bodies], bodies.rotation[self._bodies])
        self._placed = new = carriers @ self._offsets
        step, turn = new.position - old.position, new.rotation - old.rotation
        shift = np.sqrt((step * step).sum(1))
        travel = np.zeros(len(self._shapes))
        travel[moving] = shift + self._radii[moving] * np.sqrt((turn * turn).sum((1, 2)) / 2)
        self._poses.position[moving], self._poses.rotation[moving] = new.position, new.rotation
        self._pairs.shrink(travel, float(shift.max()))
        self._gaps = {p: gap for p, gap in self._gaps.items() if travel[p[0]] + travel[p[1]] == 0}

    def set_clearance(self, entity: str, lift: float, lowest_step: float) -> None:
        """Raise a chassis's underside by `lift`, and let it pass over all below `lowest_step`."""
        clearance, pairs = self._clearances[entity], self._pairs
        # Each height needs colliders of its own, so there are few: 2 mm, 3 mm, 4.5 mm and so on.
        lift = 2e-3 * 1.5 ** math.ceil(math.log(lift / 2e-3, 1.5)) if lift > 2e-3 else 0.0
        if lift != clearance.lift:
            pairs.bounds[pairs.rows.get(entity, slice(0, 0))] -= abs(lift - clearance.lift)
            self._gaps.clear()
            clearance.lift = lift
        clearance.lowest_step = lowest_step + TOUCH
        if clearance.lowest_step < clearance.ignored:
            clearance.ignored = -np.inf
            pairs.bounds[
                np.isin(pairs.own, clearance.shapes) | np.isin(pairs.other, clearance.shapes)
            ] = 0

    def near(self, reach: float) -> dict[Pair, Gap]:
        """Return the pairs within `reach` metres."""
        pairs, poses = self._pairs, self._poses
        found = {}
        if pairs.unlisted <= reach:
            pairs.renew(poses.position, reach)
        for row in (pairs.bounds <= reach).nonzero()[0].tolist():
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
        return found

    def lift(self, entity: str) -> float:
        """Return how far a chassis's underside is raised at present."""
        return self._clearances[entity].lift

    def body(self, shape: int) -> int:
        """Return the body of a shape's link."""
        return self._shapes[shape].link.anchor.body

    def extent(self, entity: str, point: Floats) -> float:
        """Return how far from `point` the shapes on an entity's chassis can reach."""
        shapes = self._clearances[entity].shapes
        apart = self._poses.position[shapes] - point
        return float((np.sqrt((apart * apart).sum(1)) + self._radii[shapes]).max(initial=0.0))

    def contacts(self) -> tuple[Contact, ...]:
        """Return a contact for every touching pair, with the load of their overlap."""
        contacts = []
        touched = self._touching
        self._touching = set()
        for pair, gap in self.near(2 * SKIN).items():
            own, other = self._shapes[pair[0]], self._shapes[pair[1]]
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
        shape, lift = self._shapes[index], self._clearances[self._carriers[index]].lift
        return shape.underside.raised(lift) if shape.underside else shape.collider

    def _gap_bound(self, own: int, other: int, reach: float) -> float:
        """Return a cheap lower bound. It is infinite for what a chassis now passes over."""
        shapes, poses = self._shapes, self._poses
        bound = self._collider(own).gap_bound(poses[own], self._collider(other), poses[other])
        if bound > reach:
            return bound
        clearance = self._clearances[self._carriers[own] or self._carriers[other]]
        max_height = min(shapes[own].max_height, shapes[other].max_height)
        if max_height <= clearance.lowest_step:
            clearance.ignored = max(clearance.ignored, max_height)
            return np.inf
        return bound
