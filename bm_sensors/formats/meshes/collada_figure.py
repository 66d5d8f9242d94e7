"""The skeleton, skins and animation of a COLLADA file. pycollada reads no animation."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError, file_error
from bm_sensors.formats.meshes.collada import NODE_MARK, ColladaPart, collada_parts, open_collada
from bm_sensors.geometry.skeleton import (
    Channel,
    Clip,
    Figure,
    Interpolation,
    Node,
    Skin,
    Track,
    Transform,
    TransformKind,
    normalised_weights,
)

_KINDS: dict[str, tuple[TransformKind, int]] = {
    "matrix": ("matrix", 16),
    "translate": ("translate", 3),
    "rotate": ("rotate", 4),
    "scale": ("scale", 3),
}
_MEMBERS = {"": 0, ".X": 0, ".Y": 1, ".Z": 2, ".ANGLE": 3}
_TARGET = re.compile(r"(.+)/([^/.(]+)(\.\w+|(?:\(\d+\))*)")


def read_collada_figure(data: bytes, path: Path) -> Figure:
    """Read a COLLADA file's figure, in metres. All its channels make one clip, as in Gazebo."""
    root, unit = open_collada(data, path)
    document = _Document(root, path, unit)
    clip = document.clip()
    # Reading the geometry strips the tree, so the controllers are read from it first.
    bindings = {element.get("id"): _Binding(element, document) for element in document.skinning()}
    rest = Figure(tuple(document.nodes), (), ()).poses(
        Clip("").matrices(document.nodes, np.zeros(1))
    )[0]
    skins = []
    for part in collada_parts(root, path, unit):
        binding = bindings.get(part.instance.get("url", "").lstrip("#"))
        if binding:
            skins.append(binding.skin(part))
        else:
            X_NM = np.linalg.pinv(rest[part.node]) @ part.matrix
            skins.append(Skin.rigid(part.name, part.mesh, part.node, X_NM))
    clips = (clip,) if clip.channels else ()
    return Figure(tuple(document.nodes), tuple(skins), clips, tuple(dict.fromkeys(document.notes)))


class _Document:
    """A file's scene as nodes. Node 0 turns the file's unit into metres."""

    def __init__(self, root: Any, path: Path, unit: float) -> None:
        self.path = path
        self.nodes = [Node("", -1, (Transform("scale", np.full(3, unit)),))]
        self.notes: list[str] = []
        self._root = root
        self._by_id = {element.get("id"): element for element in root.iterfind(".//*[@id]")}
        self._transforms: dict[tuple[int, str], int] = {}  # by node and sid
        shown = root.find("{*}scene/{*}instance_visual_scene")
        if shown is None:
            self._scene = root.find("{*}library_visual_scenes/{*}visual_scene")
        else:
            self._scene = self.target(shown, "url")
        if self._scene is None:
            raise file_error(path, "the file has no <visual_scene>")
        for element in self._scene.iter("{*}node"):
            self._add_node(element)
        if root.find(".//{*}controller/{*}morph") is not None:
            self.notes.append(f"{path}: the morph targets of a COLLADA file are not played")

    def error(self, element: Any, cause: str) -> InputError:
        """Make an error that points at an element."""
        return file_error(self.path, cause, element.sourceline)

    def target(self, element: Any, attribute: str) -> Any:
        """Return the element that an attribute refers to."""
        name = element.get(attribute, "").lstrip("#")
        if name not in self._by_id:
            raise self.error(element, f"nothing has the id '{name}'")
        return self._by_id[name]

    def words(self, holder: Any, semantic: str) -> list[str]:
        """Return the array of one of an element's inputs, which is empty if it lacks that one."""
        column = holder.find(f"{{*}}input[@semantic='{semantic}']")
        if column is None:
            return []
        arrays = ("{*}float_array", "{*}Name_array", "{*}IDREF_array")
        return " ".join(a.text or "" for a in self.target(column, "source").iter(*arrays)).split()

    def numbers(self, element: Any, words: list[str]) -> Floats:
        """Convert words to finite numbers."""
        try:
            values = np.array([word.replace(",", ".") for word in words], float)
        except ValueError as error:
            raise self.error(element, str(error)) from None
        if not np.isfinite(values).all():
            raise self.error(element, "a number is NaN or infinite")
        return values

    def skinning(self) -> list[Any]:
        """Return the controllers that are skins."""
        return [skin.getparent() for skin in self._root.iterfind(".//{*}controller/{*}skin")]

    def bone(self, name: str, instance: Any) -> int:
        """Find the node that a skin calls `name`, first within the skeletons of its instance."""
        tops = [(top.text or "").strip().lstrip("#") for top in instance.findall("{*}skeleton")]
        for top in (*(self._by_id[top] for top in tops if top in self._by_id), self._scene):
            for attribute in ("sid", "id", "name"):
                for element in top.iter("{*}node"):
                    if element.get(attribute) == name and NODE_MARK in element.attrib:
                        return int(element.get(NODE_MARK))
        raise file_error(self.path, f"a skin has the bone '{name}', which the scene lacks")

    def clip(self) -> Clip:
        """Read the channels that move nodes of the scene."""
        channels = map(self._channel, self._root.iterfind("{*}library_animations//{*}channel"))
        return Clip(self.path.stem, tuple(channel for channel in channels if channel))

    def _add_node(self, element: Any) -> None:
        index = len(self.nodes)
        transforms: list[Transform] = []
        for child in element.iterchildren(*(f"{{*}}{tag}" for tag in _KINDS)):
            kind, width = _KINDS[etree.QName(child).localname]
            values = self.numbers(child, (child.text or "").split())
            if len(values) != width:
                raise self.error(child, f"a <{kind}> needs {width} numbers, not {len(values)}")
            self._transforms[index, child.get("sid")] = len(transforms)
            transforms.append(Transform(kind, values))
        name = element.get("sid") or element.get("name") or element.get("id", "")
        parent = int(element.getparent().get(NODE_MARK, 0))
        self.nodes.append(Node(name, parent, tuple(transforms)))
        element.set(NODE_MARK, str(index))

    def _channel(self, element: Any) -> Channel | None:
        match = _TARGET.fullmatch(element.get("target", ""))
        holder = self._by_id.get(match[1]) if match else None
        node = -1 if holder is None else int(holder.get(NODE_MARK, -1))
        if not match or (node, match[2]) not in self._transforms:
            self.notes.append(f"{self.path}: channels that move no node are not played")
            return None
        transform = self._transforms[node, match[2]]
        width = len(self.nodes[node].transforms[transform].values)
        # A matrix's entry is selected by column and then by row.
        places = [int(place) for place in re.findall(r"\d+", match[3])]
        first = _MEMBERS.get(match[3], sum(p * 4**i for i, p in enumerate(places)))

        sampler = self.target(element, "source")
        times = self.numbers(sampler, self.words(sampler, "INPUT"))
        values = self.numbers(sampler, self.words(sampler, "OUTPUT"))
        count = 1 if match[3] else width
        if not len(times) or len(values) != count * len(times) or first + count > width:
            raise self.error(element, f"the keys of '{match[0]}' do not fit what they animate")
        if (np.diff(times) < 0).any():
            raise self.error(element, f"the times of '{match[0]}' do not rise")
        kinds = set(self.words(sampler, "INTERPOLATION"))
        if kinds - {"LINEAR"} and kinds != {"STEP"}:
            self.notes.append(f"{self.path}: curves between keys are played as straight lines")
        interpolation: Interpolation = "linear"
        if kinds == {"STEP"}:
            interpolation = "step"
        elif count == 16:
            interpolation = "matrix"
        track = Track(times, values.reshape(-1, count), interpolation)
        return Channel(node, transform, track, first)


class _Binding:
    """A skin controller: which bones move each position of its geometry, and how much."""

    def __init__(self, controller: Any, document: _Document) -> None:
        self._document = document
        skin = controller.find("{*}skin")
        joints, table = skin.find("{*}joints"), skin.find("{*}vertex_weights")
        if joints is None or table is None:
            raise document.error(skin, "a <skin> needs <joints> and <vertex_weights>")
        self._names = document.words(joints, "JOINT")
        binds = document.numbers(joints, document.words(joints, "INV_BIND_MATRIX"))
        if not self._names or len(binds) != 16 * len(self._names):
            raise document.error(joints, "a skin needs a bind matrix for each of its bones")
        self._shape: Floats = np.eye(4)
        shape = skin.find("{*}bind_shape_matrix")
        if shape is not None:
            self._shape = document.numbers(shape, (shape.text or "").split()).reshape(4, 4)
        self._inverse_binds = binds.reshape(-1, 4, 4) @ self._shape

        counts = np.array(table.findtext("{*}vcount", "").split(), int)
        offsets = {c.get("semantic"): int(c.get("offset", 0)) for c in table.findall("{*}input")}
        pairs = np.array(table.findtext("{*}v", "").split(), int).reshape(-1, len(offsets))
        weights = document.numbers(table, document.words(table, "WEIGHT"))
        bones = pairs[:, offsets["JOINT"]]
        if counts.sum() != len(pairs) or not ((bones >= -1) & (bones < len(self._names))).all():
            raise document.error(table, "the weights do not fit the skin's vertices and bones")
        # The bone -1, which a vertex without weights has too, is the bind shape itself.
        used = np.arange(counts.max(initial=1)) < counts[:, None]
        self._influences = np.full(used.shape, len(self._names))
        self._influences[used] = bones % (len(self._names) + 1)
        self._weights = np.zeros(used.shape)
        self._weights[used] = weights[pairs[:, offsets["WEIGHT"]]]

    def skin(self, part: ColladaPart) -> Skin:
        """Bind one primitive of its geometry."""
        bones = [self._document.bone(name, part.instance) for name in self._names]
        binds = self._inverse_binds
        influences = self._influences[part.positions]
        weights = normalised_weights(self._weights[part.positions])
        if weights[influences == len(bones)].any():
            bones, binds = [*bones, 0], np.concatenate((binds, self._shape[None]))
        influences = np.minimum(influences, len(bones) - 1)
        return Skin(part.name, part.mesh, np.array(bones), binds, influences, weights)
