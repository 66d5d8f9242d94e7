"""The skins, morph targets and animations of a glTF file, in its own axes."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.formats.meshes.gltf import GltfFile, GltfPart
from bm_sensors.geometry.appearance import MaterialMesh
from bm_sensors.geometry.polygons import Submesh, transformed
from bm_sensors.geometry.skeleton import (
    Channel,
    Clip,
    Figure,
    Interpolation,
    Morphs,
    Node,
    Skin,
    Track,
    Transform,
    normalised_weights,
)

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_PATHS = {"translation": 0, "rotation": 1, "scale": 2, "weights": None}
_INTERPOLATIONS: dict[str, Interpolation] = {
    "LINEAR": "linear",
    "STEP": "step",
    "CUBICSPLINE": "cubic",
}


def read_gltf(data: bytes, path: Path) -> list[Submesh]:
    """Read the primitives of a glTF or GLB file's scene, each named after its node.

    Skins and morph targets shape them as the file's nodes stand, before any animation.
    """
    file = GltfFile(data, path)
    parts = file.parts()
    nodes = file.header.get("nodes", [])
    if not any("skin" in nodes[part.node] or part.primitive.get("targets") for part in parts):
        return [Submesh(part.name, transformed(part.mesh, part.matrix)) for part in parts]
    figure = _Reader(file).figure(parts, clips=False)
    still, once = Clip(""), np.zeros(1)
    [pose] = figure.poses(still.matrices(figure.nodes, once))
    submeshes = []
    for skin in figure.skins:
        mesh = replace(skin.mesh, vertices=skin.vertices(pose, still.morph_weights(skin, once)[0]))
        if isinstance(mesh, MaterialMesh) and mesh.normals is not None:
            mesh = replace(mesh, normals=skin.normals(pose))
        submeshes.append(Submesh(skin.name, mesh))
    return submeshes


def read_gltf_figure(data: bytes, path: Path) -> Figure:
    """Read a glTF or GLB file's figure, with a clip for each of its animations."""
    file = GltfFile(data, path)
    return _Reader(file).figure(file.parts(), clips=True)


class _Reader:
    """Numbers a file's nodes from 1, parents first. Node 0 is the scene."""

    def __init__(self, file: GltfFile) -> None:
        self._file = file
        self._header = file.header
        self._notes: list[str] = []
        self._nodes = [Node("", -1, ())]
        self._numbers: dict[int, int] = {}
        written = file.header.get("nodes", [])
        children = {child for node in written for child in node.get("children", [])}
        pending = [(index, 0) for index in range(len(written)) if index not in children]
        for index, parent in pending:  # which grows as children are found
            if index in self._numbers:
                raise ValueError(f"the node {index} has two parents")
            self._numbers[index] = len(self._nodes)
            self._nodes.append(_node(written[index], parent))
            pending += [(c, self._numbers[index]) for c in written[index].get("children", [])]

    def figure(self, parts: list[GltfPart], *, clips: bool) -> Figure:
        skins = tuple(map(self._skin, parts))
        animations = self._header.get("animations", []) if clips else []
        played = tuple(self._clip(animation, skins) for animation in animations)
        return Figure(tuple(self._nodes), skins, played, tuple(dict.fromkeys(self._notes)))

    def _skin(self, part: GltfPart) -> Skin:
        node, number = self._header["nodes"][part.node], self._numbers[part.node]
        attributes = part.primitive["attributes"]
        morphs = self._morphs(part, number)
        if "skin" not in node or "JOINTS_0" not in attributes:
            return Skin.rigid(part.name, part.mesh, number, np.eye(4), morphs)
        skin = self._header["skins"][node["skin"]]
        bones = np.array([self._numbers[joint] for joint in skin["joints"]])
        binds: Floats = np.tile(np.eye(4), (len(bones), 1, 1))
        if "inverseBindMatrices" in skin:
            by_columns = self._accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
            binds = by_columns[np.arange(len(bones))].swapaxes(1, 2)
        sets = range(sum(name.startswith("JOINTS_") for name in attributes))
        joints, weights = (
            np.hstack([self._accessor(attributes[f"{name}_{i}"]) for i in sets])[part.positions]
            for name in ("JOINTS", "WEIGHTS")
        )
        influences = np.where(weights > 0, joints, 0).astype(np.int64)
        if influences.max(initial=0) >= len(bones):
            raise ValueError(f"a vertex follows a bone beyond the {len(bones)} of its skin")
        weights = normalised_weights(weights)
        return Skin(part.name, part.mesh, bones, binds, influences, weights, morphs)

    def _morphs(self, part: GltfPart, number: int) -> Morphs | None:
        targets = part.primitive.get("targets")
        if not targets:
            return None
        displacements = np.zeros((len(targets), len(part.positions), 3))
        for row, target in zip(displacements, targets, strict=True):
            if "POSITION" in target:
                row[:] = self._accessor(target["POSITION"])[part.positions]
        node = self._header["nodes"][part.node]
        weights = node.get("weights", self._header["meshes"][node["mesh"]].get("weights"))
        at_rest = np.array(weights or [0] * len(targets), float).reshape(len(targets))
        return Morphs(number, displacements, at_rest)

    def _clip(self, animation: Any, skins: tuple[Skin, ...]) -> Clip:
        targets = {skin.morphs.node: len(skin.morphs.weights) for skin in skins if skin.morphs}
        channels = []
        for channel in animation["channels"]:
            target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
            if "node" not in target or target["path"] not in _PATHS:
                self._notes.append(f"{self._file.path}: channels that move no node are not played")
                continue
            node, transform = self._numbers[target["node"]], _PATHS[target["path"]]
            if transform is None:
                width = targets[node]
            elif len(self._nodes[node].transforms) == 1:
                raise ValueError(f"the node {target['node']} is animated, but has a matrix")
            else:
                width = len(self._nodes[node].transforms[transform].values)
            interpolation = _INTERPOLATIONS[sampler.get("interpolation", "LINEAR")]
            if interpolation == "linear" and target["path"] == "rotation":
                interpolation = "slerp"
            times = self._accessor(sampler["input"])[:, 0]
            if not len(times) or (np.diff(times) < 0).any():
                raise ValueError("an animation's times do not rise")
            rows = len(times) * (3 if interpolation == "cubic" else 1)
            values = self._accessor(sampler["output"]).reshape(rows, width)
            channels.append(Channel(node, transform, Track(times, values, interpolation)))
        return Clip(animation.get("name", ""), tuple(channels))

    def _accessor(self, index: int) -> Floats:
        """An accessor's rows. trimesh decodes only those of vertices."""
        accessor = self._header["accessors"][index]
        view = self._header["bufferViews"][accessor["bufferView"]]
        kind, width = np.dtype(_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        stored: Floats = np.ndarray(
            (accessor["count"], width),
            kind,
            self._file.buffers[view["buffer"]],
            view.get("byteOffset", 0) + accessor.get("byteOffset", 0),
            (max(view.get("byteStride", 0), width * kind.itemsize), kind.itemsize),
        )
        values = stored.astype(float)
        if accessor.get("normalized") and kind.kind != "f":
            values = np.maximum(values / np.iinfo(kind).max, -1)
        if not np.isfinite(values).all():
            raise ValueError(f"the accessor {index} holds a number that is NaN or infinite")
        return values


def _node(node: Any, parent: int) -> Node:
    def numbers(key: str, default: tuple[float, ...]) -> Floats:
        return np.array(node.get(key, default), float).reshape(len(default))

    transforms: tuple[Transform, ...] = (
        Transform("translate", numbers("translation", (0, 0, 0))),
        Transform("quaternion", numbers("rotation", (0, 0, 0, 1))),
        Transform("scale", numbers("scale", (1, 1, 1))),
    )
    matrix = numbers("matrix", tuple(np.eye(4).ravel())).reshape(4, 4).T
    if (matrix != np.eye(4)).any():
        transforms = (Transform("matrix", matrix.ravel()),)
    return Node(node.get("name", ""), parent, transforms)
