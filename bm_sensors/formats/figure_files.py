"""The animated mesh files that a scenario names. Each is read once, and posed once for each use."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from bm_sensors.formats.meshes.reader import read_figure
from bm_sensors.geometry.skeleton import Clip, Figure

T = TypeVar("T")

FIGURE_SUFFIXES = (".dae", ".gltf", ".glb")
_MAX_KEPT = 128  # so that a run which spawns ever new figures does not grow


class FigureFiles:
    """Keeps figures and their animations, so that entities with one skin share its frames."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    def read(self, path: Path) -> Figure:
        """Read a COLLADA or glTF file's figure."""
        status = path.stat()
        return self.shared((path, status.st_mtime_ns, status.st_size), lambda: read_figure(path))

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, which is called only if `key` has not been asked for lately."""
        value: T = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = value
        if len(self._kept) > _MAX_KEPT:
            del self._kept[next(iter(self._kept))]
        return value


def borrowed(clip: Clip, source: Figure, wearer: Figure) -> tuple[Figure, Clip]:
    """Return `wearer` with the nodes of `source`, and a clip of `source` renumbered for it.

    Nodes are matched by name, or in order if the names differ. Raises ValueError if neither fits.
    """
    if source is wearer:
        return wearer, clip
    moving = {channel.node for channel in clip.channels}
    numbers = {node.name: index for index, node in enumerate(wearer.nodes) if node.name}
    matches = {i: numbers[source.nodes[i].name] for i in moving if source.nodes[i].name in numbers}
    if 2 * len(matches) <= len(moving):
        theirs, ours = _below_root(source), _below_root(wearer)
        if [parent for _, parent in theirs] != [parent for _, parent in ours]:
            raise ValueError("its skeleton is not that of the skin")
        matches = {a: b for (a, _), (b, _) in zip(theirs, ours, strict=True) if a in moving}
    nodes = list(wearer.nodes)
    for their_node, node in matches.items():
        nodes[node] = replace(nodes[node], transforms=source.nodes[their_node].transforms)
    channels = tuple(
        replace(channel, node=matches[channel.node])
        for channel in clip.channels
        if channel.node in matches and channel.transform is not None
    )
    return replace(wearer, nodes=tuple(nodes)), Clip(clip.name, channels)


def _below_root(figure: Figure) -> list[tuple[int, int]]:
    """The root bone and the nodes below it, each with its parent's place in this list."""
    places = {figure.root_bone: 0}
    found = [(figure.root_bone, -1)]
    for index, node in enumerate(figure.nodes):
        if node.parent in places:
            places[index] = len(found)
            found.append((index, places[node.parent]))
    return found
