"""Compares the MJCF reader with MuJoCo itself: link poses, masses and ray hits.

    python validation/mjcf.py FOLDER...

Every model in the folders that MuJoCo compiles is posed at random joint positions by both.
"""

import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np
from transforms3d.euler import euler2quat, mat2euler

from bm_sensors.core.errors import InputError
from bm_sensors.formats.mjcf.bodies import body_name, is_free
from bm_sensors.formats.mjcf.compiling import compile_mjcf
from bm_sensors.formats.mjcf.joints import joint_name
from bm_sensors.formats.mjcf.reader import MjcfFile
from bm_sensors.formats.recognise import is_mjcf
from bm_sensors.simulation import Simulation

AGREES = 0.002  # m
RAYS = {"horizontal": {"samples": 24, "min_deg": -25, "max_deg": 25}}
RAYS["vertical"] = RAYS["horizontal"]


@dataclass
class Errors:
    """The differences from MuJoCo for one model."""

    poses: list[float] = field(default_factory=list)  # by body, in m and in a matrix's entries
    masses: list[float] = field(default_factory=list)  # relative, of mass, centre and inertia
    ranges: list[float] = field(default_factory=list)  # m, by ray that either of the two hits with


def compare_bodies(path: Path, model, errors: Errors) -> None:
    """Pose each top-level body's tree at random, here and by `mj_kinematics`."""
    file, data = MjcfFile(path, "qpos0", skip_missing=True), mujoco.MjData(model)
    random, positions = np.random.default_rng(0), {}
    for joint in range(model.njnt):
        name, values = joint_name(model, joint), random.uniform(-1, 1, 3)
        if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_BALL:
            data.joint(joint).qpos = euler2quat(*values, "rxyz")
            positions |= {
                f"{name}_{axis}": value for axis, value in zip("xyz", values, strict=True)
            }
        elif not is_free(model, model.jnt_bodyid[joint]):
            data.joint(joint).qpos = positions[name] = values[0]
    mujoco.mj_kinematics(model, data)

    def link_name(body: int) -> str:
        return "_".join(body_name(model, body).replace("/", " ").split())

    for top in np.flatnonzero(model.body_parentid == 0)[1:]:
        (taken,) = file.read(link_name(top), ()).robots
        links = {link.name: link for link in taken.robot.links}
        poses = {taken.robot.links[0].name: taken.pose}
        for joint in taken.robot.joints:
            poses[joint.child] = poses[joint.parent] @ joint.pose_at(positions.get(joint.name, 0))
        for body in np.flatnonzero(model.body_rootid == top):
            link, pose, theirs = links[link_name(body)], poses[link_name(body)], data.body(body)
            apart = np.append(pose.position - theirs.xpos, pose.rotation.ravel() - theirs.xmat)
            errors.poses.append(np.abs(apart).max())
            if model.body_mass[body] > 0:
                inertia, axes = link.inertia.transformed(pose), theirs.ximat.reshape(3, 3)
                tensor = axes * model.body_inertia[body] @ axes.T
                errors.masses.append(
                    max(
                        abs(link.mass / model.body_mass[body] - 1),
                        np.abs(inertia.centre - theirs.xipos).max(),
                        np.abs(inertia.tensor - tensor).max() / max(tensor.max(), 1e-12),
                    )
                )


def compare_rays(path: Path, model, missing, errors: Errors) -> None:
    """Look at the model from three sides with a LiDAR, and cast the same rays with `mj_ray`."""
    data = mujoco.MjData(model)
    for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value):
        if model.mesh(model.geom_dataid[geom]).name in missing:
            model.geom_group[geom] = 5
    mujoco.mj_kinematics(model, data)
    model.flex_group[:] = 5
    entity = {"mjcf": str(path), "keyframe": "qpos0"}
    file = MjcfFile(path, "qpos0", skip_missing=True)
    whole = file.read(None, ())
    if not whole.is_world:
        pose = file.read("_".join(body_name(model, 1).replace("/", " ").split()), ()).robots[0].pose
        entity["pose"] = {"xyz": pose.position.tolist(), "rpy": list(mat2euler(pose.rotation))}
        # A scenario would move a joint that starts outside its limits.
        for joint in np.flatnonzero(model.jnt_limited & (model.jnt_type > 1)):
            data.joint(joint).qpos = data.joint(joint).qpos.clip(*model.jnt_range[joint])
        mujoco.mj_kinematics(model, data)
    bounded = model.geom_rbound > 0
    places = data.geom_xpos[bounded] if bounded.any() else np.zeros((1, 3))
    centre = np.median(places, axis=0)
    distance = 2 * np.median(np.linalg.norm(places - centre, axis=1)) + 0.6
    sensors, entities, eyes = {}, {"model": entity}, {}
    for yaw in (0.3, 2.4, 4.5):
        name, quaternion = f"eye{len(eyes)}", euler2quat(0, 0.4, yaw)
        rotation = np.empty(9)
        mujoco.mju_quat2Mat(rotation, quaternion)
        eyes[name] = centre - distance * rotation[::3], rotation.reshape(3, 3)
        entities[name] = {"pose": {"xyz": eyes[name][0].tolist(), "rpy": [0, 0.4, yaw]}}
        sensors[name] = {"type": "lidar", "parent": name, "rate": 10, "integration_time": 0} | RAYS
        sensors[name] |= {"min_range": 0, "max_range": 50}
    scenario = {"version": 1, "skip_missing": True, "entities": entities, "sensors": sensors}
    angles = np.radians(np.linspace(-25, 25, 24))
    azimuth, elevation = np.meshgrid(angles, angles, indexing="ij")
    level = np.cos(elevation)
    local = np.stack((level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)), -1)
    shown, geom = np.array([1, 1, 1, 0, 0, 0], np.uint8), np.zeros(1, np.int32)
    for scan in Simulation(scenario, threads=1).advance(0.05):
        origin, rotation = eyes[scan.sensor]
        for ours, ray in zip(scan.values["range"].ravel(), local.reshape(-1, 3), strict=True):
            theirs = mujoco.mj_ray(model, data, origin, rotation @ ray, shown, 1, -1, geom)
            if 0 <= theirs < 50 or np.isfinite(ours):
                errors.ranges.append(abs(ours - theirs))


def main(folders: list[str]) -> None:
    """Print a line for each model, and the totals."""
    warnings.simplefilter("ignore")
    total, models = Errors(), 0
    for path in (path for folder in folders for path in sorted(Path(folder).rglob("*.xml"))):
        if not is_mjcf(path):
            continue
        errors = Errors()
        try:
            compiled = compile_mjcf(path, skip_missing=True)
            compare_bodies(path, compiled.model, errors)
            compare_rays(path, compiled.model, compiled.missing_meshes, errors)
        except InputError as error:
            print("refused:", path, str(error)[-150:])
            continue
        models += 1
        print(path, summary(errors), flush=True)
        for name, values in vars(errors).items():
            getattr(total, name).extend(values)
    print(f"{models} models:", summary(total))


def summary(errors: Errors) -> str:
    """Return the counts, and the largest errors."""
    agreeing = np.mean(np.less(errors.ranges or [0], AGREES))
    return (
        f"{len(errors.poses)} bodies within {max(errors.poses, default=0):.0e}, masses within "
        f"{max(errors.masses, default=0):.0e}, {agreeing:.2%} of {len(errors.ranges)} rays agree"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
