"""Changes to MuJoCo's constraint problem, made between `mj_step1` and `mj_step2`.

This is the only module that writes to the solver's rows. `efc_aref`, the acceleration that each
constraint row aims for, is a public field of `MjData`, but MuJoCo treats it as an intermediate
result. No actuator, model option or callback sets it for a single row. So this code relies on:

- `mj_step1` filling `efc_aref`, and `mj_step2` not computing it again;
- the order of the rows: equalities, then joints' dry friction, then limits and contacts;
- an elliptic contact having its normal row first, and then its two tangents.

The supported versions of MuJoCo are pinned for that reason. The tests of sliding friction and of
joint commands fail if one of these stops being true.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND
from bm_sensors.world.physics.model import SUBSTEP

MAX_PARTING = 0.3  # m/s, at which a body is pushed out of what it overlaps
_DEEP = 0.002  # metres
_H = SUBSTEP / SECOND


def use_lower_friction(data: Any, geom_friction: Sequence[float]) -> bool:
    """Give each contact the lower coefficient of its two geoms, where MuJoCo takes the higher.

    Return whether any has changed.
    """
    contact, has_changed = data.contact, False
    friction = contact.friction
    pairs = zip(contact.geom.tolist(), friction[:, 0].tolist(), strict=True)
    for index, ((first, second), given) in enumerate(pairs):
        lower = min(geom_friction[first], geom_friction[second])
        if lower != given:
            friction[index, :2], has_changed = lower, True
    return has_changed


def rebuild_rows(model: Any, data: Any) -> None:
    """Make the solver's rows again, after contacts have been changed or excluded."""
    import mujoco

    data.contact.efc_address[:] = -1
    mujoco.mj_makeConstraint(model, data)
    mujoco.mj_island(model, data)
    mujoco.mj_projectConstraint(model, data)
    mujoco.mj_referenceConstraint(model, data)


def stop_at_surface(data: Any, row: int, distance: float, max_parting: float = np.inf) -> None:
    """Make a contact hard, so that its two sides close by at most `distance` in this substep.

    If they overlap, they part at no more than `max_parting`, m/s.
    """
    parting = float(data.efc_vel[row])
    needed = (-max(distance, 0.0) / _H - parting) / _H
    if distance <= 0:
        needed = min(max(needed, float(data.efc_aref[row])), (max_parting - parting) / _H)
    data.efc_aref[row] = needed


def ease_out_of_overlaps(data: Any) -> None:
    """Part shapes that overlap deeply at `MAX_PARTING`. Their spring would throw them apart."""
    if not data.ncon or min(data.contact.dist.tolist()) > -_DEEP:
        return
    contact = data.contact
    rows = contact.efc_address[(contact.dist <= -_DEEP) & (contact.efc_address >= 0)]
    data.efc_aref[rows] = np.minimum(data.efc_aref[rows], (MAX_PARTING - data.efc_vel[rows]) / _H)


def change_parting_speed(data: Any, row: int, change: float) -> None:
    """Make a contact's two sides part faster by at least `change` m/s, whatever their overlap."""
    data.efc_aref[row] = change / _H


def move_surface(data: Any, row: int, along_tangents: Floats) -> None:
    """Make friction aim for a relative velocity, as on a conveyor, and not for rest."""
    data.efc_aref[row + 1 : row + 3] += data.efc_KBIP[row, 1] * along_tangents


def keep_sliding_flat(data: Any) -> None:
    """Make friction follow Coulomb's law.

    MuJoCo's convex friction lifts a sliding contact by μ × its slip, so that it hops. This takes
    that amount off the normal row's reference, as de Saxcé does.
    """
    if not data.ncon:
        return
    contact, reference = data.contact, data.efc_aref
    aims, frictions = reference.tolist(), contact.friction.tolist()
    for row, friction in zip(contact.efc_address.tolist(), frictions, strict=True):
        if row >= 0:
            mu, normal = friction[0], aims[row]
            slip = math.hypot(aims[row + 1], aims[row + 2] * (friction[1] / mu))
            if normal > 0:
                slip -= mu * normal  # which friction takes up at once in an impact
            if slip > 0:
                reference[row] = normal - mu * slip


def set_joint_accelerations(data: Any, accelerations: Mapping[int, float]) -> None:
    """Make the dry-friction constraints of these degrees of freedom aim for an acceleration."""
    reference = data.efc_aref
    for row, dof in enumerate(data.efc_id[_friction_rows(data)].tolist(), data.ne):
        if dof in accelerations:
            reference[row] = accelerations[dof]


def joint_constraint_forces(data: Any) -> dict[int, float]:
    """Return the force of each dry-friction constraint after a step, by degree of freedom."""
    rows = _friction_rows(data)
    return dict(zip(data.efc_id[rows].tolist(), data.efc_force[rows].tolist(), strict=True))


def _friction_rows(data: Any) -> slice:
    return slice(data.ne, data.ne + data.nf)
