"""MuJoCo's contacts as Truth's, and which of them are impacts.

An impact lasts a few substeps, so a sensor that samples at an instant would miss it or take its
peak for a whole period. While a tree's load changes abruptly, its contacts are therefore given as
impulses and its motion as jumps of velocity, which sensors add to their next sample.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import GROUND, STATIC, Contact
from bm_sensors.world.physics.geoms import Geom, Role
from bm_sensors.world.physics.model import SUBSTEP

_IMPACT_ACCELERATION = 20.0  # m/s²: the change of load, for each kilogram, that counts as an impact
_FORGETTING = 0.1  # of the recent load, each substep
_QUIET_SUBSTEPS = 5  # substeps without such a change, after which the impact is over
_APART = 1e-6  # metres, beyond which a contact without a load was only foreseen


class ContactReader:
    """Reads MuJoCo's contacts after each substep, and reports those of the `watched` entities."""

    def __init__(self, watched: Collection[str]) -> None:
        self._watched = watched
        self._geoms: Sequence[Geom] = ()
        self._recent_load: dict[int, float] = {}
        self._quiet_substeps: dict[int, int] = {}
        self._impact_load: dict[int, float] = {}

    def use(self, geoms: Sequence[Geom], masses: Mapping[int, float]) -> None:
        """Read another compiled model from now on. `masses` has that of each of its trees."""
        self._geoms = geoms
        self._recent_load = {tree: self._recent_load.get(tree, 0.0) for tree in masses}
        self._quiet_substeps = {t: self._quiet_substeps.get(t, _QUIET_SUBSTEPS) for t in masses}
        self._impact_load = {tree: _IMPACT_ACCELERATION * mass for tree, mass in masses.items()}

    def take_over(self, previous: ContactReader) -> None:
        """Take the recent loads of an earlier model's trees. The next `use` keeps its own."""
        self._recent_load |= previous._recent_load
        self._quiet_substeps |= previous._quiet_substeps

    def read(self, data: Any, on_ground: Collection[int]) -> tuple[tuple[Contact, ...], list[int]]:
        """Return the contacts, and the trees that are in an impact.

        In the contacts with the numbers `on_ground`, a drive only stands on the ground.
        """
        loads = dict.fromkeys((STATIC, *self._recent_load), 0.0)
        active = []
        if data.ncon:
            contact, forces = data.contact, data.efc_force.tolist()
            columns = (contact.efc_address, contact.geom, contact.frame, contact.pos, contact.dist)
            rows = zip(*(column.tolist() for column in columns), strict=True)
            for index, (row, pair, frame, point, distance) in enumerate(rows):
                if row >= 0 and (distance < _APART or forces[row]):
                    for geom in pair:
                        loads[self._geoms[geom].tree] += forces[row]
                    active.append((index, pair, forces[row : row + 3], frame, point, distance))
        in_impact = self._trees_in_impact(loads)

        contacts = []
        for index, (first, second), (load, u, v), frame, point, distance in active:
            # The frame's rows are the normal, from the first to the second, and two tangents.
            for own, other, sign in ((second, first, 1.0), (first, second, -1.0)):
                ours, theirs = self._geoms[own], self._geoms[other]
                is_ground = index in on_ground or Role.FLOOR in (ours.role, theirs.role)
                if ours.piece.link.entity not in self._watched:
                    continue
                if is_ground and ours.tree == STATIC:
                    continue
                force, impulse = load, 0.0
                if (theirs.tree if ours.tree == STATIC else ours.tree) in in_impact:
                    force, impulse = 0.0, load * SUBSTEP / SECOND
                scale = sign / (load or 1)
                friction = [(u * frame[i] + v * frame[i + 3]) * scale for i in (3, 4, 5)]
                contacts.append(
                    Contact(
                        link=ours.piece.link.path,
                        collision=ours.piece.name,
                        other=GROUND if is_ground else theirs.piece.link.path,
                        point=tuple(point),
                        normal=(sign * frame[0], sign * frame[1], sign * frame[2]),
                        depth=max(-distance, 0.0),
                        force=force,
                        impulse=impulse,
                        friction=tuple(friction),
                    )
                )
        return tuple(contacts), in_impact

    def _trees_in_impact(self, loads: dict[int, float]) -> list[int]:
        for tree, recent in self._recent_load.items():
            change = loads[tree] - recent
            self._recent_load[tree] += _FORGETTING * change
            self._quiet_substeps[tree] += 1
            if abs(change) > self._impact_load[tree]:
                self._quiet_substeps[tree] = 0
        return [tree for tree, count in self._quiet_substeps.items() if count < _QUIET_SUBSTEPS]
