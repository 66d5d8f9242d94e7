"""MuJoCo's contacts as Truth's, and which of them are impacts.

An impact lasts a few substeps, so a sensor that samples at an instant would miss it or take its
peak for a whole period. While a tree's load changes abruptly, its contacts are therefore given as
impulses and its motion as jumps of velocity, which sensors add to their next sample.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import STATIC, Contact
from bm_sensors.world.physics.mujoco_model import SUBSTEP, MujocoModel

_ABRUPT = 20.0  # m/s²: the change of load, for each kilogram, that counts as an impact
_FORGETTING = 0.1  # of the recent load, each substep
_CALM = 5  # substeps without such a change, after which the impact is over


class PhysicsContacts:
    """It reports for the `watched` entities."""

    def __init__(self, rig: MujocoModel, watched: Collection[str]) -> None:
        self._entities = watched
        self.take_geoms(rig)
        self._recent = dict.fromkeys(rig.trees.values(), 0.0)
        self._abrupt, self._calm = dict(self._recent), dict.fromkeys(self._recent, _CALM)
        for body, tree in rig.trees.items():
            self._abrupt[tree] += _ABRUPT * rig.masses[body].mass if body in rig.masses else 0

    def take_geoms(self, rig: MujocoModel) -> None:
        """Follow the rig's latest model."""
        self._geoms, self._friction = rig.geoms, rig.model.geom_friction[:, 0]
        self._same_friction = len(set(self._friction.tolist())) < 2
        self._watched = [
            g.link.path if g.link.entity in self._entities else None for g in rig.geoms
        ]

    def lower_friction(self, data: Any) -> bool:
        """MuJoCo takes the higher of two coefficients. Return whether any had to change."""
        if self._same_friction or not data.ncon:
            return False
        contact = data.contact
        lower = self._friction[contact.geom].min(1)
        changes = bool((contact.friction[:, 0] != lower).any())
        contact.friction[:, :2] = lower[:, None]
        return changes

    @staticmethod
    def keep_sliding_flat(data: Any) -> None:
        """MuJoCo's convex friction lifts a sliding contact by μ × its slip, so that it hops.

        Taking that off the normal's reference, as de Saxcé does, leaves Coulomb's law.
        """
        if data.ncon:
            contact, wanted = data.contact, data.efc_aref
            active = contact.efc_address >= 0
            rows, mu = contact.efc_address[active], contact.friction[active, 0]
            # In an impact, friction takes up some of the slip at once.
            slip = np.hypot(wanted[rows + 1], wanted[rows + 2]) - mu * np.maximum(wanted[rows], 0)
            wanted[rows] -= mu * np.maximum(slip, 0)

    def read(self, data: Any) -> tuple[tuple[Contact, ...], list[int]]:
        """After a substep: the contacts, and the trees that are in an impact."""
        loads, found = dict.fromkeys((STATIC, *self._recent), 0.0), []
        if data.ncon:
            each, forces = data.contact, data.efc_force.tolist()
            columns = (each.efc_address, each.geom, each.frame, each.pos, each.dist)
            for row, pair, *rest in zip(*(column.tolist() for column in columns), strict=True):
                if row >= 0:
                    for geom in pair:
                        loads[self._geoms[geom].tree] += forces[row]
                    found.append((pair, forces[row : row + 3], *rest))
        for tree, recent in self._recent.items():
            change = loads[tree] - recent
            self._recent[tree] += _FORGETTING * change
            self._calm[tree] = 0 if abs(change) > self._abrupt[tree] else self._calm[tree] + 1
        struck = [tree for tree, calm in self._calm.items() if calm < _CALM]
        contacts = []
        for (first, second), (load, u, v), frame, point, distance in found:
            # The frame's rows are the normal, from the first to the second, and two tangents.
            for own, other, sign in ((second, first, 1.0), (first, second, -1.0)):
                if (path := self._watched[own]) is None:
                    continue
                ours, theirs, share = self._geoms[own], self._geoms[other], sign / (load or 1)
                sudden = (theirs.tree if ours.tree == STATIC else ours.tree) in struck
                contacts.append(
                    Contact(
                        link=path,
                        collision=ours.name,
                        other=theirs.link.path,
                        point=tuple(point),
                        normal=(sign * frame[0], sign * frame[1], sign * frame[2]),
                        depth=max(-distance, 0.0),
                        force=0.0 if sudden else load,
                        impulse=load * SUBSTEP / SECOND if sudden else 0.0,
                        friction=tuple(
                            [(u * frame[i] + v * frame[i + 3]) * share for i in (3, 4, 5)]
                        ),
                    )
                )
        return tuple(contacts), struck
