"""MuJoCo's joints as joints of one axis each, with the limits that their actuators set."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from mujoco import mjtBias, mjtEq, mjtJoint, mjtTrn, mjtWrap
from transforms3d.euler import quat2euler

from bm_sensors.core.arrays import Floats
from bm_sensors.geometry.links import Joint, Mimic

_AXES = {"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0)}
_ON_JOINTS = (mjtTrn.mjTRN_JOINT.value, mjtTrn.mjTRN_JOINTINPARENT.value)


def joint_name(model: Any, joint: int) -> str:
    """Return a joint's name, or one made of its number."""
    return model.joint(joint).name or f"joint{joint}"


def axes_of(model: Any, joint: int, qpos: Floats) -> list[Joint]:
    """Return a hinge or a slide as one joint, and a ball as three, about x, y and z in turn.

    They start where `qpos` has them, and have no links or origin yet.
    """
    name, address, dof = joint_name(model, joint), model.jnt_qposadr[joint], model.jnt_dofadr[joint]
    low, high = model.jnt_range[joint].tolist()
    is_limited = bool(model.jnt_limited[joint])
    kind: Literal["revolute", "continuous", "prismatic"] = (
        "revolute" if is_limited else "continuous"
    )
    if model.jnt_type[joint] == mjtJoint.mjJNT_SLIDE:
        kind = "prismatic"
    x, y, z = model.jnt_axis[joint].tolist()
    axes, starts = {name: (x, y, z)}, [qpos[address]]
    if model.jnt_type[joint] == mjtJoint.mjJNT_BALL:
        axes = {f"{name}_{letter}": axis for letter, axis in _AXES.items()}
        starts, low = quat2euler(qpos[address : address + 4], "rxyz"), -high
    return [
        Joint(
            own,
            kind,
            "",
            "",
            axis=axis,
            limits=(low, high) if is_limited else None,
            max_effort=_max_effort(model, joint),
            damping=float(model.dof_damping[dof]),
            friction=float(model.dof_frictionloss[dof]),
            start=float(start),
        )
        for (own, axis), start in zip(axes.items(), starts, strict=True)
    ]


def actuated_joints(model: Any) -> set[int]:
    """Return the joints that an actuator moves, directly or through a fixed tendon."""
    return {joint for index in range(len(model.actuator_trnid)) for joint in moved(model, index)}


def moved(model: Any, actuator: int) -> list[int]:
    """Return the joints that one actuator moves, if that can be told."""
    kind, target = model.actuator_trntype[actuator], int(model.actuator_trnid[actuator, 0])
    if kind in _ON_JOINTS:
        return [target]
    if kind != mjtTrn.mjTRN_TENDON:
        return []
    first = model.tendon_adr[target]
    wraps = range(first, first + model.tendon_num[target])
    return [int(model.wrap_objid[w]) for w in wraps if model.wrap_type[w] == mjtWrap.mjWRAP_JOINT]


def couplings(model: Any) -> dict[int, tuple[int, Mimic]]:
    """Return, by equality constraint, the joint that it makes a linear function of another."""
    found: dict[int, tuple[int, Mimic]] = {}
    leaders: dict[int, int] = {}
    for index in np.flatnonzero((model.eq_type == mjtEq.mjEQ_JOINT.value) & model.eq_active0):
        follower, leader = int(model.eq_obj1id[index]), int(model.eq_obj2id[index])
        offset, factor, *higher = model.eq_data[index, :5].tolist()
        if leader < 0 or any(higher) or not factor:
            continue
        if len(set(model.body_rootid[model.jnt_bodyid[[follower, leader]]])) > 1:
            continue
        follower_zero, leader_zero = model.qpos0[model.jnt_qposadr[[follower, leader]]].tolist()
        offset += follower_zero - factor * leader_zero
        # The constraint is symmetric, but only the leader can be commanded here.
        if _direct_actuators(model, follower) and not _direct_actuators(model, leader):
            follower, leader, factor, offset = leader, follower, 1 / factor, -offset / factor
        if follower not in leaders and follower not in _chain(leaders, leader):
            leaders[follower] = leader
            found[int(index)] = follower, Mimic(joint_name(model, leader), factor, offset)
    return found


def _chain(leaders: dict[int, int], joint: int) -> Iterator[int]:
    yield joint
    while joint in leaders:
        joint = leaders[joint]
        yield joint


def _direct_actuators(model: Any, joint: int) -> list[int]:
    on_it = np.isin(model.actuator_trntype, _ON_JOINTS) & (model.actuator_trnid[:, 0] == joint)
    actuators: list[int] = np.flatnonzero(on_it).tolist()
    return actuators


def _max_effort(model: Any, joint: int) -> float | None:
    """The lesser of the joint's own limit, and what its actuators can give together."""
    limit = np.inf
    if model.jnt_actfrclimited[joint]:
        limit = np.abs(model.jnt_actfrcrange[joint]).max()
    efforts = [_effort_of(model.actuator(index)) for index in _direct_actuators(model, joint)]
    limit = min(limit, sum(efforts) or np.inf)
    return float(limit) if 0 < limit < np.inf else None


def _effort_of(actuator: Any) -> float:
    force = np.inf
    if actuator.forcelimited.all():
        force = np.abs(actuator.forcerange).max()
    if actuator.ctrllimited.all() and actuator.biastype[0] == mjtBias.mjBIAS_NONE:  # a motor
        force = min(force, np.abs(actuator.ctrlrange).max() * abs(actuator.gainprm[0]))
    gear = float(np.abs(actuator.gear).max())
    return float(force) * gear if gear else 0.0
