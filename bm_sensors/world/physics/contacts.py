"""MuJoCo's contacts as Truth's, and which of them are impacts.

An impact lasts a few substeps, so a sensor that samples at an instant would miss it or take its
peak for a whole period. While a tree's load changes abruptly, its contacts are therefore given as
impulses and its motion as jumps of velocity, which sensors add to their next sample.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import STATIC, Contact
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.physics.mujoco_model import Geom, MujocoModel

_IMPACT_ACCELERATION = 20.0  # m/s²: the change of load, for each kilogram, that counts as an impact
_FORGETTING = 0.1  # of the recent load, each substep
_QUIET_SUBSTEPS = 5  # substeps without such a change, after which the impact is over


class ContactReader:
    """Reads MuJoCo's contacts after each substep, and reports those of the `watched` entities."""

    def __init__(self, model: MujocoModel, geoms: Sequence[Geom], watched: Collection[str]) -> None:
        self._watched = watched
        self.geoms = geoms  # of the compiled model that is being stepped
        self._recent_load = dict.fromkeys(model.trees.values(), 0.0)
        self._quiet_substeps = dict.fromkeys(model.trees.values(), _QUIET_SUBSTEPS)
        self._impact_load = dict.fromkeys(model.trees.values(), 0.0)
        for body, tree in model.trees.items():
            if body in model.masses:
                self._impact_load[tree] += _IMPACT_ACCELERATION * model.masses[body].mass

    def take_over(self, previous: ContactReader) -> None:
        """Keep the recent loads of the trees that an earlier model had too."""
        for tree in self._recent_load.keys() & previous._recent_load.keys():
            self._recent_load[tree] = previous._recent_load[tree]
            self._quiet_substeps[tree] = previous._quiet_substeps[tree]

    def read(self, data: Any) -> tuple[tuple[Contact, ...], list[int]]:
        """Return the contacts, and the trees that are in an impact."""
        loads = dict.fromkeys((STATIC, *self._recent_load), 0.0)
        active = []
        if data.ncon:
            contact, forces = data.contact, data.efc_force.tolist()
            columns = (contact.efc_address, contact.geom, contact.frame, contact.pos, contact.dist)
            for row, pair, *rest in zip(*(column.tolist() for column in columns), strict=True):
                if row >= 0:
                    for geom in pair:
                        loads[self.geoms[geom].tree] += forces[row]
                    active.append((pair, forces[row : row + 3], *rest))
        in_impact = self._trees_in_impact(loads)

        contacts = []
        for (first, second), (load, u, v), frame, point, distance in active:
            # The frame's rows are the normal, from the first to the second, and two tangents.
            for own, other, sign in ((second, first, 1.0), (first, second, -1.0)):
                ours, theirs = self.geoms[own], self.geoms[other]
                if ours.link.entity not in self._watched:
                    continue
                force, impulse = load, 0.0
                if (theirs.tree if ours.tree == STATIC else ours.tree) in in_impact:
                    force, impulse = 0.0, load * SUBSTEP / SECOND
                scale = sign / (load or 1)
                friction = [(u * frame[i] + v * frame[i + 3]) * scale for i in (3, 4, 5)]
                contacts.append(
                    Contact(
                        link=ours.link.path,
                        collision=ours.name,
                        other=theirs.link.path,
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
