"""Forward kinematics: the bodies' states in the world, from the roots' and the joints' own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, rotation_about
from bm_sensors.core.time import SECOND
from bm_sensors.truth.corners import Corner, instants, split
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import Instants, State, at_rest, interpolate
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

        joints = {index: body.joint for index, body in enumerate(bodies) if body.joint}
        self._jointed = np.array(list(joints), int)
        self._columns = np.array([joint.column for joint in joints.values()], int)
        axes = np.array([joint.joint.axis for joint in joints.values()], float).reshape(-1, 3)
        slides = np.array([joint.joint.kind == "prismatic" for joint in joints.values()], bool)
        self._slide_axes = axes * slides[:, None]
        self._turn_axes = axes * ~slides[:, None]

        self._mounts = Pose(
            np.array([body.mount.offset.position for body in bodies]).reshape(-1, 3),
            np.array([body.mount.offset.rotation for body in bodies]).reshape(-1, 3, 3),
        )
        depths: list[int] = []
        for body in bodies:
            depths.append(0 if body.mount.body == STATIC else depths[body.mount.body] + 1)
        # All bodies at one depth of the tree are put on their parents together.
        self._levels = []
        for depth in range(1, max(depths, default=0) + 1):
            children = np.flatnonzero(np.equal(depths, depth))
            parents = np.array([bodies[child].mount.body for child in children])
            self._levels.append((children, parents))

    def new_stretch(self, start: int, end: int) -> Stretch:
        """Return a stretch in which the roots rest, and the joints keep their initial velocity."""
        joints = self._initial_joints.copy()
        joints[..., 0] += joints[..., 1] * (np.array(((start,), (end,))) / SECOND)
        return Stretch(start, end, self._at_rest.copy(), joints)

    def in_world(self, corners: Sequence[Corner]) -> list[Corner]:
        """Return the corners of root links on fixed mounts, with their states in the world."""
        if not corners:
            return []
        sides = State.unpack(np.stack([corner.sides for corner in corners], 1))
        placed = sides.seen_from(self._mounts[[corner.row for corner in corners]]).pack()
        return [corner._replace(sides=placed[:, i]) for i, corner in enumerate(corners)]

    def compose(self, roots: Floats, joints: Floats) -> Floats:
        """Return the bodies' states in the world. The arguments may have any leading axes.

        `roots` (..., bodies, 24) holds each root link's state relative to its mount. The rows of
        the other bodies are overwritten, from `joints` (..., joints, 3).
        """
        if not roots.shape[-2]:
            return roots
        if len(self._jointed):
            terms = joints.take(self._columns, -2).transpose(-1, *range(joints.ndim - 1))[..., None]
            slide, turn = terms * self._slide_axes, terms * self._turn_axes
            local = State(slide[0], rotation_about(turn[0]), slide[1], slide[2], turn[1], turn[2])
            roots[..., self._jointed, :] = local.pack()
        bodies = State.unpack(roots).seen_from(self._mounts).pack()
        for children, parents in self._levels:
            parent = State.unpack(bodies.take(parents, -2))
            child = State.unpack(bodies.take(children, -2))
            bodies[..., children, :] = parent.carry(child).pack()
        return bodies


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
    states = interpolate(State.unpack(roots.swapaxes(0, 1)), each_body).pack()
    states = states.reshape(len(t), count, -1)

    whole = Instants(t[-1:], np.zeros(len(t), int), t)
    terms = _joint_terms(joints[None], whole)
    states[[0, -1]] = roots
    terms[[0, -1]] = joints
    root_ends = np.stack((states[:-1], states[1:]), 1)
    joint_ends = np.stack((terms[:-1], terms[1:]), 1)
    _follow_corners(root_ends, knots, stretch.body_corners, _body_states)
    _follow_corners(joint_ends, knots, stretch.joint_corners, _joint_terms)
    return root_ends, joint_ends


def _body_states(ends: Floats, at: Instants) -> Floats:
    return interpolate(State.unpack(ends[:, :, 0]), at).pack()[:, None]


def _joint_terms(ends: Floats, at: Instants) -> Floats:
    position, velocity = (at.cubic(ends[..., i], ends[..., i + 1]) for i in (0, 1))
    return np.stack((position.value(at.t), velocity.value(at.t), velocity.slope(at.t)), -1)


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
