"""Keeps a small or fast body from passing through a thin shape.

MuJoCo's contacts begin only once two shapes overlap, and yield for some substeps. A body that sinks
past its middle is then pushed out on the far side. So a body that could do that looks ahead along
its path, and its contact with what it finds there begins early, and stops it at the surface.
A coin or a rod could swing through about that one point, so a second contact holds its middle.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import STATIC
from bm_sensors.world.physics import constraints
from bm_sensors.world.physics.geoms import MIN_CONTACT_FRICTION, Geom, Role
from bm_sensors.world.physics.model import SUBSTEP

_H = SUBSTEP / SECOND
_SINKING = 3  # substeps' travel, which a soft contact does not let a body sink by
_NOT_SIMULATED = np.array((1, 0, 0, 0, 0, 0), np.uint8)  # the groups of geoms that a ray meets
_DRIVE_TRAVEL = 0.002  # metres. A drive that sinks farther into a kerb would be lifted over it
_CORE = 0.5  # of its least half width: how near to a surface a geom's middle may come
_ANY = -1
_DRIVES = (Role.STANDING, Role.LIMB)


class FastBodies:
    """Guards the thickest geom of each body that MuJoCo moves, and every geom of a drive."""

    def __init__(self, model: Any, geoms: Sequence[Geom]) -> None:
        halves = model.geom_aabb[:, 3:].min(1)
        thickest: dict[int, int] = {}
        for index in np.argsort(halves, kind="stable").tolist():
            if geoms[index].tree != STATIC:
                body = model.geom_bodyid[index]  # a rotor's disc counts with what it is fixed to
                thickest[int(model.body_weldid[body] or body)] = index
        is_drive = np.array([geom.role in _DRIVES for geom in geoms], bool)
        self._guarded = np.union1d(list(thickest.values()), np.flatnonzero(is_drive)).astype(int)
        self._safe_travel = np.where(is_drive, _DRIVE_TRAVEL, halves / _SINKING)[self._guarded]
        self._geoms, self._cores = geoms, _CORE * halves
        self._targets: dict[int, int] = {}  # by geom that looks ahead, what it has found
        self._indices: list[int] = []  # of their contacts
        # It need not look while no joint is this fast, in m/s or in rad/s on arms of a metre.
        self._safe_rate = float(self._safe_travel.min(initial=np.inf)) / _H / 2

    def look_ahead(self, model: Any, data: Any) -> None:
        """Widen the geoms that are about to hit something. Call it before `mj_step1`."""
        import mujoco

        if np.abs(data.qvel).max(initial=0.0) < self._safe_rate:
            return
        now = data.qpos.copy()
        mujoco.mj_integratePos(model, data.qpos, data.qvel, _H)
        mujoco.mj_kinematics(model, data)
        ahead = data.geom_xpos[self._guarded]
        data.qpos = now
        mujoco.mj_kinematics(model, data)
        moves = ahead - data.geom_xpos[self._guarded]
        travels = np.linalg.norm(moves, axis=1)
        for row in np.flatnonzero(travels > self._safe_travel).tolist():
            geom, travel = int(self._guarded[row]), float(travels[row])
            target = np.array([_ANY], np.int32)
            # A ray from a drive's middle would miss a pole, so it meets everything early.
            if self._geoms[geom].role not in _DRIVES:
                origin, direction = data.geom_xpos[geom], moves[row] / travel
                distance = mujoco.mj_ray(
                    model, data, origin, direction, _NOT_SIMULATED, True, -1, target
                )
                if not 0 <= distance <= model.geom_rbound[geom] + (_SINKING + 1) * travel:
                    continue
            self._targets[geom] = int(target[0])
            model.geom_margin[geom] = model.body_margin[model.geom_bodyid[geom]] = 2 * travel

    def edit(self, model: Any, data: Any) -> bool:
        """Exclude the early contacts with anything else. Return whether any geom was widened."""
        self._indices = []
        if not self._targets:
            return False
        contact = data.contact
        met: dict[int, int] = {}  # by geom, a contact with what it has found
        for index, pair in enumerate(contact.geom.tolist()):
            targets = [self._targets[geom] for geom in pair if geom in self._targets]
            if not targets:
                continue
            distance = float(contact.dist[index])
            contact.includemargin[index] = max(distance, 0.0) + 1e-9
            if distance <= 0 or any(target in (_ANY, *pair) for target in targets):
                self._indices.append(index)
            else:
                contact.exclude[index] = 1
            for geom, other in (pair, pair[::-1]):
                if self._targets.get(geom) == other:
                    met[geom] = index
        for geom, index in met.items():
            self._hold_middle(model, data, geom, index)
        for geom in self._targets:
            model.geom_margin[geom] = model.body_margin[model.geom_bodyid[geom]] = 0
        self._targets = {}
        return True

    def _hold_middle(self, model: Any, data: Any, geom: int, index: int) -> None:
        """Add a smooth contact at a geom's middle, with the surface of one of its contacts."""
        import mujoco

        found, middle = data.contact[index], data.geom_xpos[geom]
        outward = found.frame[:3] * (1 if found.geom[1] == geom else -1)
        height = float((middle - found.pos) @ outward + found.dist / 2)
        if height <= 0:
            return
        added = copy(found)
        added.pos, added.dist = middle, height - self._cores[geom]
        added.includemargin = max(added.dist, 0.0) + 1e-9
        added.friction[:2] = MIN_CONTACT_FRICTION
        self._indices.append(data.ncon)
        mujoco.mj_addContact(model, data, added)

    def aim(self, data: Any) -> None:
        """Make the contacts that are left stop their bodies at the surface."""
        for index in self._indices:
            row = int(data.contact.efc_address[index])
            if row >= 0:
                constraints.stop_at_surface(data, row, float(data.contact.dist[index]))
