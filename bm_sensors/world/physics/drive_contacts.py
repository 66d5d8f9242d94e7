"""The rules for the contacts of drives, applied to those that MuJoCo has found.

- A drive that stands ignores the ground, which its closed form follows.
- Its sides are smooth, as a bumper is, and they do not yield. They neither lift a load nor press
  it down.
- A scripted body stops it from driving in, but does not shove it. Nothing could resist such a
  body, so it would throw the robot, or press it through a wall.
- A drive that has lost its footing is pulled along by whatever its underside rests on.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import cross
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics import constraints
from bm_sensors.world.physics.geoms import MIN_CONTACT_FRICTION, Geom, Role
from bm_sensors.world.physics.traction import Traction

SIDE_FRICTION = 0.2  # unless the entity's material gives one
_UPRIGHT = math.sqrt(0.5)  # a normal with more of "up" than this is on its top or its underside
_SHALLOW = 0.005  # metres. The normal of a deeper overlap no longer says from where it began


class _Touch(NamedTuple):
    number: int  # among MuJoCo's contacts
    traction: Traction
    sign: float  # which turns the contact's normal towards the drive
    other: Role


class DriveContacts:
    """Edits each substep's contacts."""

    def __init__(self, world: WorldModel) -> None:
        self._world = world
        self._geoms: Sequence[Geom] = ()
        self._tractions: Mapping[int, Traction] = {}
        self.underfoot: dict[int, Traction] = {}  # by contact, the falling drive that it carries
        self.on_ground: set[int] = set()  # those that are fixed ground, before it has fallen
        self._touches: list[_Touch] = []
        self._approaches: dict[tuple[int, str], Floats] = {}  # normals, by drive and scripted link

    def use(self, geoms: Sequence[Geom], tractions: Mapping[int, Traction]) -> None:
        """Edit those of another compiled model from now on. `tractions` has its drives, by body."""
        self._geoms, self._tractions = geoms, tractions
        self._approaches = {key: n for key, n in self._approaches.items() if key[0] in tractions}

    def edit(self, data: Any) -> bool:
        """Change or exclude contacts, before the solver's rows are made. Return whether any was."""
        self._touches, self.underfoot, self.on_ground = [], {}, set()
        earlier, self._approaches = self._approaches, {}
        if not (self._tractions and data.ncon):
            return False
        contact = data.contact
        frames, friction, excluded = contact.frame, contact.friction, contact.exclude
        for index, (first, second) in enumerate(contact.geom.tolist()):
            own, other, sign = self._geoms[second], self._geoms[first], 1.0
            if own.tree not in self._tractions:
                own, other, sign = other, own, -1.0
            if own.tree not in self._tractions or excluded[index]:
                continue
            traction = self._tractions[own.tree]
            base, up = traction.base, traction.rotation[:, 2]
            normal = sign * frames[index, :3]
            upward = float(normal.dot(up))
            if other.role is Role.SCRIPTED and not base.is_falling:
                key = (own.tree, other.piece.link.path)
                if key in earlier and contact.dist[index] < -_SHALLOW:
                    normal = earlier[key]
                elif abs(upward) > _UPRIGHT:
                    excluded[index] = 1
                    continue
                self._approaches[key] = normal
                frames[index] = _frame(sign * normal, up)
                friction[index, :2] = MIN_CONTACT_FRICTION
            elif other.role is Role.FIXED and not base.is_falling and base.is_ground(normal):
                excluded[index] = 1
                continue
            elif base.is_falling and upward > _UPRIGHT:
                self.underfoot[index] = traction
                if other.role is Role.FIXED and not base.has_fallen:
                    self.on_ground.add(index)
                friction[index, :2] = max(base.model.settings.traction, MIN_CONTACT_FRICTION)
            elif upward > -_UPRIGHT and not base.has_fallen:
                material = self._world.entities[base.model.entity].settings.material
                if not material.given("friction"):
                    friction[index, :2] = min(friction[index, 0], SIDE_FRICTION)
                if other.role is not Role.FIXED and abs(upward) < _UPRIGHT:
                    along = cross(up, frames[index, :3]) / math.sqrt(1 - upward**2)
                    frames[index, 3:] = (*along, *cross(frames[index, :3], along))
                    friction[index, 1] = MIN_CONTACT_FRICTION
            self._touches.append(_Touch(index, traction, sign, other.role))
        return True

    def aim(self, data: Any) -> None:
        """Change what the rows of those contacts aim for."""
        if not self._touches:
            return
        contact = data.contact
        rows, distances = contact.efc_address.tolist(), contact.dist.tolist()
        for index, traction, sign, other in self._touches:
            row = rows[index]
            if row < 0:
                continue
            if other is Role.SCRIPTED and not traction.base.is_falling:
                velocity = traction.velocity_at(data, contact.pos[index])
                retreat = sign * float(contact.frame[index, :3] @ velocity)
                approach = retreat - float(data.efc_vel[row])  # of the scripted body
                if distances[index] > 0 and approach <= 0:
                    constraints.stop_at_surface(data, row, distances[index])
                else:
                    constraints.change_parting_speed(data, row, min(approach, 0.0) - retreat)
                continue
            constraints.stop_at_surface(data, row, distances[index], constraints.MAX_PARTING)
            if index in self.underfoot:
                rolled = traction.rolled_velocity_at(data, contact.pos[index])
                tangents = contact.frame[index, 3:].reshape(2, 3)
                constraints.move_surface(data, row, sign * tangents @ rolled)


def _frame(normal: Floats, up: Floats) -> Floats:
    """A contact's frame, whose normal is the given one made level."""
    level = normal - (normal @ up) * up
    level /= math.sqrt(level @ level)
    return np.concatenate((level, up, np.cross(level, up)))
