"""An entity's rotors in MuJoCo: the bodies that they push, and what is read from there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.world.inertia import Mass
from bm_sensors.world.model import Entity
from bm_sensors.world.rotors.aerodynamics import RotorGroup
from bm_sensors.world.rotors.model import Rotor

_GROUND_REACH = 0.05  # metres below it, within which a vehicle counts as standing

_FORCE_FIRST = np.array(((3, 4, 5), (0, 1, 2)))  # a wrench in the order of `xfrc_applied`


class _Carrier(NamedTuple):
    body: int  # in MuJoCo
    rotors: Ints  # their numbers on the entity
    group: RotorGroup


def root_body(model: Any, entity: Entity) -> int:
    """Return MuJoCo's number for an entity's root link."""
    return int(model.body(str(entity.root.anchor.body)).id)


def whole_mass(data: Any, root: int) -> Mass:
    """Return the mass of a root body and of all that it carries, in its frame."""
    xx, yy, zz, xy, xz, yz, *_, mass = data.crb[root].tolist()
    tensor = np.array(((xx, xy, xz), (xy, yy, yz), (xz, yz, zz)))
    return Mass(mass, data.subtree_com[root], tensor).seen_from(_pose(data, root).inverse())


def contact_normals(model: Any, data: Any, root: int) -> list[Floats]:
    """Return the normals of the obstacles that a root body's tree touches, pointing at it.

    A loose body that is lighter than it is no obstacle, but a load to carry or to push.
    """
    if not data.ncon:
        return []
    contact = data.contact
    trees = model.body_rootid[model.geom_bodyid[contact.geom]]
    ours = trees == root
    masses = model.body_subtreemass
    is_load = (model.body_dofnum[trees] > 0) & (masses[trees] < masses[root])
    sides = ours[:, 1].astype(float) - ours[:, 0]
    touching = (sides != 0) & (contact.exclude == 0) & ~is_load.any(1)
    return list(contact.frame[touching, :3] * sides[touching, None])


def stands_on_ground(model: Any, data: Any, root: int) -> bool:
    """Tell whether a free body has something just beneath it. It leaves `data` out of date."""
    import mujoco

    height = model.jnt_qposadr[model.body_jntadr[root]] + 2
    actual = float(data.qpos[height])
    found = False
    for drop in (0.02 * _GROUND_REACH, 0.3 * _GROUND_REACH, _GROUND_REACH):
        data.qpos[height] = actual - drop
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        found |= any(normal[2] > 0.5 for normal in contact_normals(model, data, root))
    data.qpos[height] = actual
    return found


class Mounting:
    """Where an entity's rotors are in one MuJoCo model, whose `data` has current positions."""

    def __init__(self, model: Any, data: Any, entity: Entity, rotors: Sequence[Rotor]) -> None:
        import mujoco

        self._mujoco = mujoco
        self.model = model
        self.root = root_body(model, entity)
        self._twist = np.zeros(6)
        bodies, poses = [], []
        for rotor in rotors:
            body, pose = self.root, IDENTITY
            if rotor.joint:
                link = entity.links[rotor.joint.joint.child]
                own = model.body(str(link.anchor.body)).id
                body = int(model.body_parentid[own])
                rotation = np.zeros(9)
                mujoco.mju_quat2Mat(rotation, model.body_quat[own])
                pose = Pose(model.body_pos[own], rotation.reshape(3, 3))
            bodies.append(body)
            poses.append(pose @ Pose(np.array(rotor.hub)))
        hubs = np.array([pose.position for pose in poses])
        axes = np.array([pose.rotation[:, 2] for pose in poses])
        self._carriers = []
        for body in dict.fromkeys(bodies):
            rows = np.flatnonzero(np.equal(bodies, body))
            carried = [rotors[row] for row in rows.tolist()]
            group = RotorGroup(carried, hubs[rows], axes[rows], model.body_ipos[body])
            self._carriers.append(_Carrier(body, rows, group))
        X_RW = _pose(data, self.root).inverse()
        in_root = [
            X_RW @ _pose(data, body) @ pose for body, pose in zip(bodies, poses, strict=True)
        ]
        self.hubs = np.array([pose.position for pose in in_root])
        self.axes = np.array([pose.rotation[:, 2] for pose in in_root])

    def clear(self, data: Any) -> None:
        """Take back the forces of the last substep."""
        for carrier in self._carriers:
            data.xfrc_applied[carrier.body] = 0

    def twist(self, data: Any, body: int) -> Floats:
        """Return the angular and linear velocity of a body's frame, along its own axes."""
        mujoco = self._mujoco
        mujoco.mj_objectVelocity(self.model, data, mujoco.mjtObj.mjOBJ_XBODY, body, self._twist, 1)
        return self._twist.copy()

    def push(self, data: Any, speeds: Floats, thrusts: Floats, wind: Floats) -> None:
        """Add the rotors' forces and moments to the bodies that carry them."""
        for body, rows, group in self._carriers:
            R_WB = data.xmat[body].reshape(3, 3)
            twist = self.twist(data, body)
            twist[3:] -= wind.dot(R_WB)
            wrench = group.wrench(speeds.take(rows), thrusts.take(rows), twist)
            data.xfrc_applied[body] += wrench.take(_FORCE_FIRST).dot(R_WB.T).ravel()


def _pose(data: Any, body: int) -> Pose:
    return Pose(data.xpos[body], data.xmat[body].reshape(3, 3))
