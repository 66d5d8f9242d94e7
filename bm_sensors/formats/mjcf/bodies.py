"""A top-level body of an MJCF model, with all that it carries, as a tree of links.

MuJoCo lets a body have several joints, each about a point of its own. Here a link has one joint,
at its origin, so massless links go between. Named sites and cameras become massless links too.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from mujoco import mjtJoint

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.formats.mjcf.compiling import pose_of
from bm_sensors.formats.mjcf.geoms import Geoms
from bm_sensors.formats.mjcf.joints import axes_of, couplings, joint_name
from bm_sensors.geometry.links import Inertia, Joint, KinematicTree, Link
from bm_sensors.geometry.shapes import Shape

# A camera looks along its -z with y up. Its link looks along +x with z up.
_CAMERA_LINK = Pose(rotation=np.array([[0.0, -1, 0], [0, 0, 1], [-1, 0, 0]]))
_UPRIGHT = 1 - 1e-9


def body_name(model: Any, body: int) -> str:
    """Return a body's name, or one made of its number."""
    return model.body(body).name or f"body{body}"


def is_free(model: Any, body: int) -> bool:
    """Return whether a body has a free joint."""
    joint = model.body_jntadr[body]
    return bool(joint >= 0 and model.jnt_type[joint] == mjtJoint.mjJNT_FREE)


def mounts_of(model: Any, body: int) -> list[tuple[str, str, int, Pose]]:
    """Return the name, kind, number and pose of each named site and each camera on a body."""
    mounts = []
    for site in np.flatnonzero(model.site_bodyid == body).tolist():
        pose = pose_of(model.site_pos[site], model.site_quat[site])
        mounts.append((model.site(site).name, "site", site, pose))
    for camera in np.flatnonzero(model.cam_bodyid == body).tolist():
        pose = pose_of(model.cam_pos[camera], model.cam_quat[camera]) @ _CAMERA_LINK
        mounts.append((model.cam(camera).name or f"camera{camera}", "camera", camera, pose))
    return [mount for mount in mounts if mount[0]]


class BodyTree:
    """The links of the top-level body `top`, whose joints start at `qpos`.

    `pose` is the root link's in the file's world. `links` names the link of each ("body", number),
    "site" and "camera". The sites in `without` get none.
    """

    def __init__(
        self, model: Any, geoms: Geoms, top: int, qpos: Floats, without: frozenset[int]
    ) -> None:
        self._model, self._geoms, self._qpos = model, geoms, qpos
        self.bodies: list[int] = np.flatnonzero(model.body_rootid == top).tolist()
        self._links: list[Link] = []
        self._joints: list[Joint] = []
        self._link_names = {WORLD}
        self.joints: list[int] = np.flatnonzero(model.body_rootid[model.jnt_bodyid] == top).tolist()
        self._joint_names = {joint_name(model, joint) for joint in self.joints}
        self.axes: dict[int, list[str]] = defaultdict(list)  # by MuJoCo's joint, the names here
        self._mimics = dict(couplings(model).values())
        self.links = {
            ("body", body): _unused(body_name(model, body), self._link_names)
            for body in self.bodies
        }
        self.pose = self._add_top(top)
        for body in self.bodies[1:]:
            self._add_body(body, self.links["body", int(model.body_parentid[body])])
        for body in self.bodies:
            for name, kind, number, pose in mounts_of(model, body):
                if kind == "camera" or number not in without:
                    wanted = f"{name}_{kind}" if name in self._link_names else name
                    link = self.links[kind, number] = _unused(wanted, self._link_names)
                    self._fix(Link(link), self.links["body", body], pose)
        self.tree = KinematicTree(tuple(self._links), tuple(self._joints))

    def _add_top(self, top: int) -> Pose:
        """A body on joints hangs from `world`. One that is tilted gets a level root link."""
        model = self._model
        pose = pose_of(model.body_pos[top], model.body_quat[top])
        if is_free(model, top):
            free = self._qpos[model.jnt_qposadr[model.body_jntadr[top]] :]
            pose = pose_of(free[:3], free[3:7])
        elif model.body_jntnum[top]:
            self._links.append(Link(WORLD))
            self._add_body(top, WORLD)
            return IDENTITY
        link = self._link(top)
        if pose.rotation[2, 2] >= _UPRIGHT:
            self._links.append(link)
            return pose
        root = _unused(f"{link.name}_root", self._link_names)
        self._links.append(Link(root))
        self._fix(link, root, Pose(rotation=pose.rotation))
        return Pose(pose.position)

    def _add_body(self, body: int, parent: str) -> None:
        model, link = self._model, self._link(body)
        X_PB = pose_of(model.body_pos[body], model.body_quat[body])  # in the latest link, P
        first = model.body_jntadr[body]
        axes = [
            (joint, axis)
            for joint in range(first, first + model.body_jntnum[body])
            for axis in axes_of(model, joint, self._qpos)
        ]
        for count, (joint, axis) in enumerate(axes, 1):
            anchor = np.zeros(3) if axis.kind == "prismatic" else model.jnt_pos[joint].copy()
            # The file draws the body with its joint at `ref`.
            is_ball = model.jnt_type[joint] == mjtJoint.mjJNT_BALL
            reference = 0.0 if is_ball else float(model.qpos0[model.jnt_qposadr[joint]])
            origin = replace(axis, origin=X_PB @ Pose(anchor)).pose_at(-reference)
            is_body = count == len(axes) and not anchor.any()
            child = link if is_body else Link(_unused(f"{axis.name}_link", self._link_names))
            name = _unused(axis.name, self._joint_names) if is_ball else axis.name
            placed = replace(axis, name=name, parent=parent, child=child.name, origin=origin)
            self.axes[joint].append(name)
            self._links.append(child)
            self._joints.append(replace(placed, mimic=self._mimics.get(joint)))
            if is_body:
                return
            parent, X_PB = child.name, Pose(-anchor)
        self._fix(link, parent, X_PB)

    def _fix(self, link: Link, parent: str, pose: Pose) -> None:
        name = _unused(f"{link.name}_fixed", self._joint_names)
        self._links.append(link)
        self._joints.append(Joint(name, "fixed", parent, link.name, pose))

    def _link(self, body: int) -> Link:
        model = self._model
        first = model.body_geomadr[body]
        visuals, collisions = shapes_of(self._geoms, range(first, first + model.body_geomnum[body]))
        mass, inertia = float(model.body_mass[body]), None
        if mass > 0:
            principal = Inertia(np.zeros(3), np.diag(model.body_inertia[body]))
            inertia = principal.transformed(pose_of(model.body_ipos[body], model.body_iquat[body]))
        weightless = bool(model.body_gravcomp[body] == 1)
        return Link(self.links["body", body], visuals, collisions, mass, inertia, weightless)


def shapes_of(geoms: Geoms, numbers: range | list[int]) -> tuple[tuple[Shape, ...], ...]:
    """Return the visuals and the collision shapes of some geoms."""
    return tuple(
        tuple(filter(None, map(kind, numbers))) for kind in (geoms.visual, geoms.collision)
    )


def _unused(wanted: str, used: set[str]) -> str:
    """Take a name that is not in `used`. A scenario parts entity and link with a slash."""
    wanted = name = "_".join(wanted.replace("/", " ").split()) or "link"
    count = 1
    while name in used:
        count += 1
        name = f"{wanted}_{count}"
    used.add(name)
    return name
