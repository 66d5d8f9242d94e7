"""Forward kinematics: the bodies' states in the world, from the roots' and the joints' own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND
from bm_sensors.truth.corners import Corner, instants, split
from bm_sensors.truth.state import (
    WIDTH,
    Instants,
    at_rest,
    interpolate,
    interpolate_joints,
    resting_at,
)
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import Stretch


class Kinematics:
    """The tree of a world's bodies, as arrays. It holds no state of a run."""

    def __init__(self, model: WorldModel) -> None:
        bodies = model.bodies
        self._at_rest = at_rest(2, len(bodies))
        initial = []
        for joint in model.joints:
            since = model.entities[joint.entity].since / SECOND if joint.entity else 0.0
            initial.append((joint.position - joint.velocity * since, joint.velocity, 0))
        self._initial_joints = np.array((initial, initial), float).reshape(2, -1, 3)
        self.has_spinning = bool(self._initial_joints[..., 1].any())  # at a constant velocity

        parents = [(body.mount.body, body.joint.column if body.joint else -1) for body in bodies]
        self._tree = np.array(parents, int).reshape(-1, 2)
        self._mounts = np.array([resting_at(b.mount.offset) for b in bodies]).reshape(-1, WIDTH)
        axes = np.zeros((len(bodies), 2, 3))  # along which each slides, and about which it turns
        for row, body in enumerate(bodies):
            if body.joint:
                axes[row, int(body.joint.joint.kind != "prismatic")] = body.joint.joint.axis
        self._geometry = np.hstack((self._mounts[:, :12], axes.reshape(-1, 6)))

    def new_stretch(self, start: int, end: int) -> Stretch:
        """Return a stretch in which the roots rest, and the joints keep their initial velocity."""
        joints = self._initial_joints.copy()
        if self.has_spinning:
            joints[..., 0] += joints[..., 1] * ((start / SECOND,), (end / SECOND,))
        return Stretch(start, end, self._at_rest.copy(), joints)

    def in_world(self, corners: Sequence[Corner]) -> list[Corner]:
        """Return the corners of root links on fixed mounts, with their states in the world."""
        if not corners:
            return []
        mounts = self._mounts[[corner.row for corner in corners]].repeat(2, 0)
        sides = np.concatenate([corner.sides for corner in corners])
        placed = native.carry(mounts, sides).reshape(-1, 2, WIDTH)
        return [Corner(c.time, c.row, each) for c, each in zip(corners, placed, strict=True)]

    def compose(self, roots: Floats, joints: Floats) -> Floats:
        """Return the bodies' states in the world. The arguments may have any leading axes.

        `roots` (..., bodies, 24) holds each root link's state relative to its mount. The rows of
        the other bodies are not read: those follow from `joints` (..., joints, 3).
        """
        if roots.ndim == 3:
            bodies = roots.copy()
            native.compose(bodies, joints, self._tree, self._geometry)
            return bodies
        count = math.prod(roots.shape[:-2])
        flat = (each.reshape(count, *each.shape[-2:]) for each in (roots, joints))
        return self.compose(*flat).reshape(roots.shape)


def subdivide(stretch: Stretch, knots: list[int]) -> tuple[Floats, Floats]:
    """Interpolate a stretch's roots and joints to both ends of each piece between `knots`.

    Both results have the leading axes (pieces, 2).
    """
    roots, joints = stretch.roots, stretch.joints
    t = (np.array(knots)[:, None] - knots[0]) / SECOND
    count = roots.shape[1]
    # Each body counts as a segment of its own, so that one call interpolates them all.
    spans = np.full((count, 1), t[-1])
    each_body = Instants(spans, np.tile(np.arange(count), len(t)), t.repeat(count, 0))
    states = interpolate(roots.swapaxes(0, 1), each_body).pack()
    states = states.reshape(len(t), count, -1)

    whole = Instants(t[-1:], np.zeros(len(t), int), t)
    terms = interpolate_joints(joints[None], whole)
    states[[0, -1]] = roots
    terms[[0, -1]] = joints
    root_ends = np.stack((states[:-1], states[1:]), 1)
    joint_ends = np.stack((terms[:-1], terms[1:]), 1)
    _follow_corners(root_ends, knots, stretch.body_corners, _body_states)
    _follow_corners(joint_ends, knots, stretch.joint_corners, interpolate_joints)
    return root_ends, joint_ends


def _body_states(ends: Floats, at: Instants) -> Floats:
    return interpolate(ends[:, :, 0], at).pack()[:, None]


def _follow_corners(
    ends: Floats,
    knots: list[int],
    corners: Sequence[Corner],
    evaluate: Callable[[Floats, Instants], Floats],
) -> None:
    """Interpolate again, piece by piece, the rows of `ends` that have corners."""
    inner = np.array(knots[1:-1], int)
    for row in {corner.row for corner in corners} if len(inner) else ():
        outer = np.array([(ends[0, 0, row], ends[-1, 1, row])])
        own, pieces = split((knots[0], knots[-1]), outer, (c for c in corners if c.row == row))
        ends[:-1, 1, row] = evaluate(pieces[:, :, None], instants(own, inner, "left"))[:, 0]
        ends[1:, 0, row] = evaluate(pieces[:, :, None], instants(own, inner, "right"))[:, 0]
