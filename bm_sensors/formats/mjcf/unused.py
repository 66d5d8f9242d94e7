"""Lists what an MJCF model holds that the simulation does not use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from mujoco import mj_id2name, mjtEq, mjtJoint, mjtObj, mjtTexture

from bm_sensors.formats.mjcf.bodies import body_name
from bm_sensors.formats.mjcf.compiling import CompiledMjcf
from bm_sensors.formats.mjcf.joints import couplings, joint_name, moved
from bm_sensors.formats.mjcf.sensors import is_sensing, kind_of

_MAX_NAMED = 5
_SECTIONS = {
    "option": "<option>, but for gravity",
    "contact": "<contact>'s exclusions and coefficients",
    "visual": "<visual>",
    "custom": "<custom>",
}


def of_robot(model: Any, top: int) -> list[str]:
    """Return what is lost of a top-level body that runs as a robot."""
    lost: dict[str, list[str]] = defaultdict(list)
    is_own = model.body_rootid == top
    for joint in np.flatnonzero(is_own[model.jnt_bodyid]).tolist():
        name = joint_name(model, joint)
        if model.jnt_stiffness[joint]:
            lost["the springs of the joints"].append(name)
        if model.dof_armature[model.jnt_dofadr[joint]]:
            lost["the armatures of the joints"].append(name)
        if model.jnt_type[joint] == mjtJoint.mjJNT_BALL and model.jnt_limited[joint]:
            lost["the cones, which limit each of three axes instead, of the joints"].append(name)
    for actuator in range(len(model.actuator_trnid)):
        if is_own[model.jnt_bodyid[moved(model, actuator)]].any():
            what = "the gains and dynamics, but not the force limits, of the actuators"
            lost[what].append(model.actuator(actuator).name or f"#{actuator}")
    for body in np.flatnonzero(is_own & (model.body_gravcomp % 1 != 0)).tolist():
        lost["the partial gravity compensation of the bodies"].append(body_name(model, body))
    for camera in np.flatnonzero(is_own[model.cam_bodyid]).tolist():
        if not is_sensing(model, camera):
            what = "the tracking or orthographic cameras, which are only fixed frames,"
            lost[what].append(model.cam(camera).name or f"#{camera}")
    return [f"{what} {listing(names)}" for what, names in lost.items()]


def of_file(
    compiled: CompiledMjcf, used_sensors: Collection[int], keyframe: int | None
) -> list[str]:
    """Return what is lost of the model as a whole."""
    model = compiled.model
    lost: dict[str, list[str]] = defaultdict(list)
    for what, kind, number in _unused_objects(model, used_sensors, keyframe):
        lost[what].append(mj_id2name(model, kind, number) or f"#{number}")
    notes = [f"{what} {listing(names)}" for what, names in lost.items()]
    if model.opt.density or model.opt.viscosity:
        notes.append("the medium's density, viscosity and wind")
    if model.nplugin:
        notes.append("its plug-ins, but for the meshes that they make")
    return notes + [what for tag, what in _SECTIONS.items() if tag in compiled.sections]


def _unused_objects(
    model: Any, used_sensors: Collection[int], keyframe: int | None
) -> Iterator[tuple[str, mjtObj, int]]:
    for sensor in range(model.nsensor):
        if sensor not in used_sensors:
            yield f"the {kind_of(model, sensor)} sensors", mjtObj.mjOBJ_SENSOR, sensor
    for actuator in range(len(model.actuator_trnid)):
        if not moved(model, actuator):
            yield "the actuators", mjtObj.mjOBJ_ACTUATOR, actuator
    mimics = couplings(model)
    for equality in range(model.neq):
        if equality not in mimics:
            kind = mjtEq(model.eq_type[equality]).name.removeprefix("mjEQ_").lower()
            yield f"the {kind} constraints", mjtObj.mjOBJ_EQUALITY, equality
    for texture in range(model.ntex):
        if model.tex_type[texture] == mjtTexture.mjTEXTURE_SKYBOX:
            yield "the skybox", mjtObj.mjOBJ_TEXTURE, texture
        elif model.tex_type[texture] == mjtTexture.mjTEXTURE_CUBE:
            yield "all but the mean colour of the cube textures", mjtObj.mjOBJ_TEXTURE, texture
    for camera in np.flatnonzero(model.cam_bodyid == 0).tolist():
        yield "the world's cameras, which are only frames,", mjtObj.mjOBJ_CAMERA, camera
    for key in range(model.nkey):
        if key != keyframe:
            yield "the keyframes", mjtObj.mjOBJ_KEY, key
    for what, kind, count in (
        ("the tendons", mjtObj.mjOBJ_TENDON, model.ntendon),
        ("the flexes", mjtObj.mjOBJ_FLEX, model.nflex),
        ("the skins", mjtObj.mjOBJ_SKIN, model.nskin),
        ("the lights", mjtObj.mjOBJ_LIGHT, model.nlight),
    ):
        yield from ((what, kind, number) for number in range(count))


def listing(names: list[str]) -> str:
    """Return the first few of some names, and how many more there are."""
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
