"""Finds which collision shapes are near or touching.

Only a pair whose bound has run out is measured, so open space costs almost nothing.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.truth.records import STATIC, Contact
from bm_sensors.world.contacts.collision import Collider, Gap
from bm_sensors.world.contacts.pairs import Neighbours
from bm_sensors.world.contacts.shapes import SKIN, TOUCH, ContactShape
from bm_sensors.world.drive.model import DriveModel

Pair = tuple[int, int]


@dataclass(frozen=True)
class Load:
    force: float = 0.0
    impulse: float = 0.0


@dataclass
class _Rider:
    """How a drive meets fixed things at present."""

    shapes: list[int]
    lift: float = 0.0
    lowest_step: float = -np.inf
    ignored: float = -np.inf  # the highest summit of the shapes that it has stopped watching


class ContactFinder:
    """Watches those `shapes` that belong to a drive, or to the entities in `sensed`."""

    def __init__(self, shapes: list[ContactShape], sensed: Collection[str], bodies: Pose) -> None:
        self._shapes = shapes
        self._pairs = Neighbours(shapes, sensed)
        self._drivers = [shape.drive.entity if shape.drive else "" for shape in shapes]
        self._riders: dict[str, _Rider] = defaultdict(lambda: _Rider([]))
        for index, driver in enumerate(self._drivers):
            self._riders[driver].shapes.append(index)
        self._moving = np.flatnonzero([shape.anchor.body != STATIC for shape in shapes])
        self._bodies = np.array([shapes[i].anchor.body for i in self._moving], int)
        self._radii = np.array([shape.collider.radius for shape in shapes])
        self._poses = Pose(
            np.array([shape.anchor.offset.position for shape in shapes]).reshape(-1, 3),
            np.array([shape.anchor.offset.rotation for shape in shapes]).reshape(-1, 3, 3),
        )
        self._offsets = self._poses[self._moving.tolist()]
        self._placed = self._offsets
        self._gaps: dict[Pair, Gap] = {}
        self._touching: set[Pair] = set()
        self.move(bodies)

    def move(self, bodies: Pose) -> None:
        """Take the bodies' new poses."""
        moving, old = self._moving, self._placed
        if not len(moving):
            return
        carriers = Pose(bodies.position[self._bodies], bodies.rotation[self._bodies])
        self._placed = new = carriers @ self._offsets
        shift, turn = new.position - old.position, new.rotation - old.rotation
        shift = np.sqrt((shift * shift).sum(1))
        travel = np.zeros(len(self._shapes))
        travel[moving] = shift + self._radii[moving] * np.sqrt((turn * turn).sum((1, 2)) / 2)
        self._poses.position[moving], self._poses.rotation[moving] = new.position, new.rotation
        self._pairs.shrink(travel, float(shift.max()))
        self._gaps = {p: gap for p, gap in self._gaps.items() if travel[p[0]] + travel[p[1]] == 0}

    def ride(self, drive: DriveModel, lift: float, lowest_step: float) -> None:
        """Raise a drive's underside by `lift`. It passes over all that is below `lowest_step`."""
        rider, pairs = self._riders[drive.entity], self._pairs
        # Each height needs colliders of its own, so there are few: 2 mm, 3 mm, 4.5 mm and so on.
        lift = 2e-3 * 1.5 ** math.ceil(math.log(lift / 2e-3, 1.5)) if lift > 2e-3 else 0.0
        if lift != rider.lift:
            pairs.bounds[pairs.rows.get(drive.entity, slice(0, 0))] -= abs(lift - rider.lift)
            self._gaps.clear()
            rider.lift = lift
        rider.lowest_step = lowest_step + TOUCH
        if rider.lowest_step < rider.ignored:
            rider.ignored = -np.inf
            pairs.bounds[np.isin(pairs.own, rider.shapes) | np.isin(pairs.other, rider.shapes)] = 0

    def near(self, reach: float, drive: DriveModel | None = None) -> dict[Pair, Gap]:
        """The pairs within `reach`: all of them, or those of one drive."""
        pairs, found = self._pairs, {}
        if pairs.unlisted <= reach:
            pairs.renew(self._poses.position, reach)
        rows = pairs.rows.get(drive.entity, slice(0, 0)) if drive else slice(0, None)
        for row in (pairs.bounds[rows] <= reach).nonzero()[0].tolist():
            row += rows.start
            pair = (int(pairs.own[row]), int(pairs.other[row]))
            bound = self._least_gap(*pair, reach)
            if bound <= reach:
                if pair not in self._gaps:
                    self._gaps[pair] = self.gap_after(pair, {})
                # A facet may lie inside the solid that it stands for.
                bound = self._gaps[pair].distance * 0.99 - SKIN
                if self._gaps[pair].distance <= reach:
                    found[pair] = self._gaps[pair]
            pairs.bounds[row] = bound
        return found

    def gap_after(self, pair: Pair, moves: Mapping[str, Pose]) -> Gap:
        """The gap if the drives named in `moves` were so displaced in the world."""

        def pose(index: int) -> Pose:
            move = moves.get(self._drivers[index])
            return move @ self._poses[index] if move else self._poses[index]

        own, theirs = map(self._collider, pair)
        return own.gap(pose(pair[0]), theirs, pose(pair[1]))

    def driver(self, shape: int) -> str:
        """The name of the drive that carries a shape, or an empty one."""
        return self._drivers[shape]

    def extent(self, drive: DriveModel, point: Floats) -> float:
        """How far from `point` the drive's shapes can reach."""
        shapes = self._riders[drive.entity].shapes
        apart = self._poses.position[shapes] - point
        return float((np.sqrt((apart * apart).sum(1)) + self._radii[shapes]).max(initial=0.0))

    def contacts(self, loads: Mapping[Pair, Load]) -> tuple[Contact, ...]:
        """Every touching pair, with the loads that drives put on them."""
        contacts, touched, self._touching = [], self._touching, set()
        for pair, gap in self.near(2 * SKIN).items():
            own, other = self._shapes[pair[0]], self._shapes[pair[1]]
            # A touch ends farther out than it begins, or a turning robot's facets would chatter.
            margin = SKIN * (2 if pair in touched else 1) if own.drive or other.drive else 0
            if gap.distance > margin + TOUCH:
                continue
            self._touching.add(pair)
            depth = max(0.0, -gap.distance)
            ours, theirs = loads.get(pair, Load()), loads.get(pair[::-1], Load())
            force = max(ours.force, theirs.force, depth * min(own.stiffness, other.stiffness))
            contacts.append(
                Contact(
                    link=own.link.path,
                    collision=own.name,
                    other=other.link.path,
                    point=tuple(gap.point.tolist()),
                    normal=tuple(gap.normal.tolist()),
                    depth=depth,
                    force=force,
                    impulse=max(ours.impulse, theirs.impulse),
                )
            )
        return tuple(contacts)

    def _collider(self, index: int) -> Collider:
        shape, lift = self._shapes[index], self._riders[self._drivers[index]].lift
        return shape.underside.raised(lift) if shape.underside else shape.collider

    def _least_gap(self, own: int, other: int, reach: float) -> float:
        """A cheap bound. It is endless for what a drive passes over, until that drive descends."""
        shapes, poses = self._shapes, self._poses
        bound = self._collider(own).least_gap(poses[own], self._collider(other), poses[other])
        if bound > reach:
            return bound
        rider = self._riders[self._drivers[own] or self._drivers[other]]
        summit = min(shapes[own].summit, shapes[other].summit)
        if summit <= rider.lowest_step:
            rider.ignored = max(rider.ignored, summit)
            return np.inf
        return bound
