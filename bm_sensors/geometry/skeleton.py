"""Skeletons, the meshes that they bend, and the clips that move them.

A vertex v with weights w is at Σ w·M·B·(v + Σ m·d): linear blend skinning, as COLLADA and glTF
define it. M is a node's 4 × 4 matrix in the file's frame, B the inverse bind matrix, and d the
displacement of a morph target that has the weight m.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import rotation_about, rotation_of
from bm_sensors.geometry.shapes import Mesh

# `rotate` is an axis and degrees, `quaternion` is (x, y, z, w), and `matrix` is written by rows.
TransformKind = Literal["translate", "rotate", "quaternion", "scale", "matrix"]
Interpolation = Literal["step", "linear", "slerp", "matrix", "cubic"]


@dataclass(frozen=True, eq=False)
class Transform:
    """One factor of a node's matrix, with its numbers at rest."""

    kind: TransformKind
    values: Floats


@dataclass(frozen=True, eq=False)
class Node:
    """A bone, or another node of a file's scene. A parent comes before its children."""

    name: str
    parent: int  # -1 for none
    transforms: tuple[Transform, ...]  # their product is its matrix in the parent


@dataclass(frozen=True, eq=False)
class Track:
    """Values (keys, n) at rising times in seconds. They hold before the first and after the last.

    A `cubic` track has three rows for each key: the slope before it, the value, the slope after it.
    """

    times: Floats
    values: Floats
    interpolation: Interpolation = "linear"

    def at(self, times: Floats) -> Floats:
        """Return a row of values for each time."""
        times = times.clip(self.times[0], self.times[-1])
        before = self.times.searchsorted(times, side="right") - 1
        after = np.minimum(before + 1, len(self.times) - 1)
        span = (self.times[after] - self.times[before])[:, None]
        share = (times - self.times[before])[:, None] / np.maximum(span, 1e-300)
        if self.interpolation == "cubic":
            arriving, value, leaving = (self.values[row::3] for row in range(3))
            rise = share * share * (3 - 2 * share)
            bend = (1 - share) * leaving[before] - share * arriving[after]
            level = (1 - rise) * value[before] + rise * value[after]
            return np.asarray(level + span * share * (1 - share) * bend)
        first, last = self.values[before], self.values[after]
        if self.interpolation == "step":
            return first
        if self.interpolation == "slerp":
            return _slerp(first, last, share)
        if self.interpolation == "matrix":
            return _between_matrices(first.reshape(-1, 4, 4), last.reshape(-1, 4, 4), share)
        return np.asarray(first + share * (last - first))


@dataclass(frozen=True, eq=False)
class Channel:
    """A track that sets some numbers of a node's transform or, for None, its morph weights."""

    node: int
    transform: int | None
    track: Track
    first: int = 0  # of the numbers that it sets


@dataclass(frozen=True, eq=False)
class Clip:
    """One animation of a skeleton. It lasts from time 0 to its last key."""

    name: str
    channels: tuple[Channel, ...] = ()

    @property
    def duration(self) -> float:
        """Its length in seconds."""
        return max([0.0, *(float(channel.track.times[-1]) for channel in self.channels)])

    def matrices(self, nodes: Sequence[Node], times: Floats) -> Floats:
        """Return each node's matrix in its parent: (times, nodes, 4, 4)."""
        values = [[np.tile(t.values, (len(times), 1)) for t in node.transforms] for node in nodes]
        for channel in self.channels:
            if channel.transform is not None:
                rows = channel.track.at(times)
                columns = slice(channel.first, channel.first + rows.shape[1])
                values[channel.node][channel.transform][:, columns] = rows
        local = np.tile(np.eye(4), (len(times), len(nodes), 1, 1))
        for index, node in enumerate(nodes):
            for transform, rows in zip(node.transforms, values[index], strict=True):
                local[:, index] = local[:, index] @ _matrices(transform.kind, rows)
        return local

    def morph_weights(self, skin: Skin, times: Floats) -> Floats:
        """Return the weights of a skin's morph targets: (times, targets)."""
        if skin.morphs is None:
            return np.empty((len(times), 0))
        for channel in self.channels:
            if channel.transform is None and channel.node == skin.morphs.node:
                return channel.track.at(times)
        return np.tile(skin.morphs.weights, (len(times), 1))


@dataclass(frozen=True, eq=False)
class Morphs:
    """A mesh's morph targets, and the node whose channel weighs them."""

    node: int
    displacements: Floats  # (targets, vertices, 3)
    weights: Floats  # at rest


@dataclass(frozen=True, eq=False)
class Skin:
    """A mesh that follows some nodes, its bones. A rigid part of a figure has one bone."""

    name: str
    mesh: Mesh  # as it was bound
    bones: Ints  # their nodes
    inverse_binds: Floats  # (bones, 4, 4)
    influences: Ints  # (vertices, n), among the bones
    weights: Floats  # (vertices, n), each row adding up to 1
    morphs: Morphs | None = None

    @staticmethod
    def rigid(name: str, mesh: Mesh, node: int, X_NM: Floats, morphs: Morphs | None = None) -> Skin:
        """Make the skin of a mesh that has the matrix `X_NM` in one node."""
        shape = (len(mesh.vertices), 1)
        influences = np.zeros(shape, np.int64)
        return Skin(name, mesh, np.array([node]), X_NM[None], influences, np.ones(shape), morphs)

    def vertex_matrices(self, pose: Floats) -> Floats:
        """Return each vertex's blended matrix (3, 4), given the nodes' matrices in the file."""
        bones = (pose[self.bones] @ self.inverse_binds)[:, :3].reshape(-1, 12)
        blended = np.zeros((len(self.weights), 12))
        for influence, weight in zip(self.influences.T, self.weights.T, strict=True):
            blended += bones.take(influence, 0) * weight[:, None]
        return blended.reshape(-1, 3, 4)

    def vertices(self, pose: Floats, morph_weights: Floats) -> Floats:
        """Return its vertices in a pose."""
        points = self.mesh.vertices
        if self.morphs is not None:
            points = points + np.einsum("t,tvi->vi", morph_weights, self.morphs.displacements)
        matrices = self.vertex_matrices(pose)
        return np.asarray(np.einsum("vij,vj->vi", matrices[..., :3], points) + matrices[..., 3])

    def normals(self, pose: Floats) -> Floats:
        """Return its corner normals (triangles, 3, 3) in a pose, or zeros if it has none."""
        bound = getattr(self.mesh, "normals", None)
        if bound is None:
            return np.zeros((len(self.mesh.triangles), 3, 3), np.float32)
        turns = self.vertex_matrices(pose)[..., :3].astype(np.float32)
        turned: Floats = np.einsum("tcij,tcj->tci", turns[self.mesh.triangles], bound)
        turned /= np.maximum(np.linalg.norm(turned, axis=2, keepdims=True), np.float32(1e-30))
        return turned


@dataclass(frozen=True, eq=False)
class Figure:
    """All that an animated mesh file holds. `notes` says what of it is not played as written."""

    nodes: tuple[Node, ...]
    skins: tuple[Skin, ...]
    clips: tuple[Clip, ...]
    notes: tuple[str, ...] = ()

    @property
    def root_bone(self) -> int:
        """The node that carries the whole figure: the lowest one above every bone that bends it."""
        bending = [skin for skin in self.skins if len(skin.bones) > 1] or self.skins
        chains = [self._ancestry(int(bone)) for skin in bending for bone in skin.bones]
        return max(set.intersection(*chains), default=0)

    def poses(self, local: Floats) -> Floats:
        """Turn the nodes' matrices (times, nodes, 4, 4) in their parents into those in the file."""
        poses = local.copy()
        for index, node in enumerate(self.nodes):
            if node.parent >= 0:
                poses[:, index] = poses[:, node.parent] @ local[:, index]
        return poses

    def _ancestry(self, node: int) -> set[int]:
        chain = set()
        while node >= 0:
            chain.add(node)
            node = self.nodes[node].parent
        return chain


def normalised_weights(weights: Floats) -> Floats:
    """Scale each row to add up to 1. A vertex without any weight follows its first influence."""
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("a skin's weight is negative or not finite")
    weights = weights.astype(float)
    weights[weights.sum(1) == 0, 0] = 1
    return np.asarray(weights / weights.sum(1, keepdims=True))


def _matrices(kind: TransformKind, rows: Floats) -> Floats:
    if kind == "matrix":
        return rows.reshape(-1, 4, 4)
    matrices = np.tile(np.eye(4), (len(rows), 1, 1))
    if kind == "translate":
        matrices[:, :3, 3] = rows
    elif kind == "scale":
        matrices[:, :3, :3] *= rows[:, None]
    elif kind == "quaternion":
        matrices[:, :3, :3] = rotation_of(rows)
    else:
        length = np.maximum(np.linalg.norm(rows[:, :3], axis=1, keepdims=True), 1e-300)
        matrices[:, :3, :3] = rotation_about(rows[:, :3] / length * np.radians(rows[:, 3:]))
    return matrices


def _slerp(first: Floats, last: Floats, share: Floats) -> Floats:
    """Quaternions that turn at a constant rate, the short way round. They are not normalised."""
    first, last = (q / np.linalg.norm(q, axis=1, keepdims=True) for q in (first, last))
    cosine = (first * last).sum(1, keepdims=True)
    angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1)), 1e-9)
    arriving = np.copysign(np.sin(share * angle), cosine)
    return np.asarray((np.sin((1 - share) * angle) * first + arriving * last) / np.sin(angle))


def _between_matrices(first: Floats, last: Floats, share: Floats) -> Floats:
    """Each is split into a rotation, which turns, and a stretch and a shift, which are blended."""
    from scipy.spatial.transform import Rotation

    def split(matrices: Floats) -> tuple[Floats, Floats]:
        left, _, right = np.linalg.svd(matrices[:, :3, :3])
        left[..., 2] *= np.sign(np.linalg.det(left @ right))[:, None]
        rotation = left @ right
        stretch = rotation.swapaxes(1, 2) @ matrices[:, :3, :3]
        return Rotation.from_matrix(rotation).as_quat(), stretch

    (turn, stretch), (last_turn, last_stretch) = split(first), split(last)
    blended = first + share[..., None] * (last - first)
    stretch = stretch + share[..., None] * (last_stretch - stretch)
    blended[:, :3, :3] = rotation_of(_slerp(turn, last_turn, share)) @ stretch
    return blended.reshape(-1, 16)
