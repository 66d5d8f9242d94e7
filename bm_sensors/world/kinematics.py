"""Puts every body's own motion on top of its parent's, one generation at a time."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, rotation_about
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import Instants, State, at_rest, interpolate
from bm_sensors.world.drive.base import Drive
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.external import ExternalModel, Follower
from bm_sensors.world.motion.scripted import Constant, ScriptedMotion
from bm_sensors.world.physics.model import DynamicsModel


class Kinematics:
    def __init__(self, model: WorldModel) -> None:
        bodies = model.bodies
        self._initial = at_rest(2, len(bodies))
        self.motions: list[tuple[int, ScriptedMotion]] = []
        self._drives: list[tuple[int, str]] = []
        self._followers: list[tuple[int, str]] = []
        hinged = {}
        for index, body in enumerate(bodies):
            match body.source:
                case DriveModel():
                    self._drives.append((index, body.source.entity))
                case ExternalModel():
                    self._followers.append((index, body.source.entity))
                case DynamicsModel():
                    self._initial[:, index] = body.source.initial_state()
                case JointModel():
                    hinged[index] = body.source
                case _:
                    self.motions.append((index, body.source))
        # Evaluated one by one, a hundred constant motions would cost more than a LiDAR's scan.
        steady = {index: m for index, m in self.motions if isinstance(m, Constant)}
        self._steady: tuple[list[int], Constant] | None = None
        if len(steady) > 1:
            self._steady = (list(steady), Constant.together(list(steady.values())))
            self.motions = [each for each in self.motions if each[0] not in steady]
        self._wheels = [(joint, joint.wheel) for joint in model.joints if joint.wheel is not None]
        self._joint_start = np.array([(j.position, j.velocity, 0) for j in model.joints], float)
        self._joint_start = self._joint_start.reshape(-1, 3)

        self._hinged = np.array(list(hinged), int)
        self._columns = np.array([joint.column for joint in hinged.values()], int)
        axes = np.array([joint.joint.axis for joint in hinged.values()], float).reshape(-1, 3)
        slides = np.array([joint.joint.kind == "prismatic" for joint in hinged.values()], bool)
        self._slide_axes, self._turn_axes = axes * slides[:, None], axes * ~slides[:, None]

        self._mounts = Pose(
            np.array([body.mount.offset.position for body in bodies]).reshape(-1, 3),
            np.array([body.mount.offset.rotation for body in bodies]).reshape(-1, 3, 3),
        )
        depths: list[int] = []
        self._scripted = np.ones(len(bodies), bool)  # with no dynamics above it
        for index, body in enumerate(bodies):
            dynamics, above = model.entities[body.name.partition("/")[0]].dynamics, body.mount.body
            self._scripted[index] = not dynamics and (above == STATIC or self._scripted[above])
            depths.append(0 if above == STATIC else depths[above] + 1)
        self._generations = []
        for depth in range(1, max(depths, default=0) + 1):
            children = np.flatnonzero(np.equal(depths, depth))
            parents = np.array([bodies[i].mount.body for i in children])
            self._generations.append((children, parents))

    def own_motions(
        self, start: int, end: int, drives: Mapping[str, Drive], followers: Mapping[str, Follower]
    ) -> tuple[Floats, Floats]:
        """Each root's state on its mount, and the joints', at both times. The drives move on."""
        rows = self._initial.copy()
        joints = np.array((self._joint_start, self._joint_start))
        joints[..., 0] += joints[..., 1] * (np.array(((start,), (end,))) / SECOND)
        for index, motion in self.motions:
            rows[:, index] = motion.states(start, end)
        if self._steady:
            rows[:, self._steady[0]] = self._steady[1].states(start, end)
        wheels = {}
        for index, entity in self._drives:
            rows[:, index], wheels[entity] = drives[entity].advance(end)
        for joint, side in self._wheels:
            joints[:, joint.column] += joint.gain * wheels[joint.entity][:, side]
        for index, entity in self._followers:
            rows[:, index] = followers[entity].root_states(start, end)
        for follower in followers.values():
            follower.fill_joints(start, end, joints)
        return rows, joints

    def just_after(self, before: Floats, rows: Floats, joints: Floats) -> Floats:
        """The bodies' states after a knot, where their own motions tell them, and else `before`."""
        if not self._scripted.any():
            return before
        return np.where(self._scripted[:, None], self.compose(rows.copy(), joints), before)

    def compose(self, rows: Floats, joints: Floats) -> Floats:
        """The bodies' states in the world, from their own motions with any leading axes."""
        if not rows.shape[-2]:
            return rows
        if len(self._hinged):
            terms = joints.take(self._columns, -2).transpose(-1, *range(joints.ndim - 1))[..., None]
            slide, turn = terms * self._slide_axes, terms * self._turn_axes
            local = State(slide[0], rotation_about(turn[0]), slide[1], slide[2], turn[1], turn[2])
            rows[..., self._hinged, :] = local.pack()
        rows = State.unpack(rows).seen_from(self._mounts).pack()
        for children, parents in self._generations:
            parent, child = (State.unpack(rows.take(which, -2)) for which in (parents, children))
            rows[..., children, :] = parent.carry(child).pack()
        return rows


def subdivide(rows: Floats, joints: Floats, knots: list[int]) -> tuple[Floats, Floats]:
    """Own motions (2, ...) at both ends of each piece between `knots`: (pieces, 2, ...)."""
    t = (np.array(knots)[:, None] - knots[0]) / SECOND
    count = rows.shape[1]
    each = Instants(
        np.full((count, 1), t[-1]), np.tile(np.arange(count), len(t)), t.repeat(count, 0)
    )
    states = interpolate(State.unpack(rows.swapaxes(0, 1)), each).pack().reshape(len(t), count, -1)
    at = Instants(t[-1:], np.zeros(len(t), int), t)
    position, velocity = (at.cubic(joints[None, ..., i], joints[None, ..., i + 1]) for i in (0, 1))
    terms = np.stack((position.value(t), velocity.value(t), velocity.slope(t)), -1)
    states[[0, -1]], terms[[0, -1]] = rows, joints
    return np.stack((states[:-1], states[1:]), 1), np.stack((terms[:-1], terms[1:]), 1)
