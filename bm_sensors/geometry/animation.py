"""A figure's animations as numbered frames, which all who wear its skin share.

An entity's *animation clock* is one number in Truth: `CYCLE_STEP` times the number of the cycle
that it plays, plus its phase, which rises by 1 in each round of that cycle.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.appearance import MaterialMesh, with_appearance
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.polygons import join
from bm_sensors.geometry.shapes import Cylinder, Mesh, Shape
from bm_sensors.geometry.skeleton import Clip, Figure, Skin

FRAME_RATE = 30  # frames a second, at which Gazebo Classic shows an actor too
CYCLE_STEP = 1000.0
_MAX_MATRICES = 4_000_000  # frames times nodes of one cycle, which take 0.5 GB
_MIN_TRAVEL = 0.05  # metres, below which a cycle stays in its place
_SECTORS = 32
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Cycle:
    """One round of a clip, played in place, at evenly spaced phases.

    With a `stride`, a round covers that many metres, and the phase follows the distance walked.
    Without one it follows time.
    """

    poses: Floats  # (frames, nodes, 4, 4), in the entity's frame
    morph_weights: tuple[Floats, ...]  # for each skin, (frames, targets)
    duration: float  # s
    stride: float | None = None


def frame_times(figure: Figure, duration: float) -> Floats:
    """Return the times of a clip's frames, and last that of its end. Too many raise ValueError."""
    count = max(math.ceil(duration * FRAME_RATE - 1e-6), 1)
    if count * len(figure.nodes) > _MAX_MATRICES:
        raise ValueError(f"an animation of {duration:g} s is too long for so many bones; cut it")
    return np.linspace(0, duration, count + 1)


def times_by_distance(times: Floats, progress: Floats) -> tuple[Floats, float | None]:
    """Respace frames evenly over the `progress` that a clip makes by `times`, and give its stride.

    A clip that gets nowhere keeps its times, and has no stride.
    """
    covered = np.maximum.accumulate(progress - progress[0])
    if progress[-1] - progress[0] < _MIN_TRAVEL:
        return times, None
    even = np.linspace(0, covered[-1], len(times))
    return np.interp(even, covered, times), float(covered[-1])


def new_cycle(
    figure: Figure, clip: Clip, times: Floats, poses: Floats, stride: float | None = None
) -> Cycle:
    """Make a cycle of `poses` at `times`. The last, which ends the round, is no frame."""
    weights = tuple(clip.morph_weights(skin, times[:-1]) for skin in figure.skins)
    if not all(np.isfinite(values).all() for values in (poses, *weights)):
        raise ValueError("a bone's pose is NaN or infinite")
    return Cycle(poses[:-1], weights, clip.duration, stride)


class Animation:
    """Some cycles of one figure. Their frames are numbered through, and posed when asked for."""

    def __init__(self, skins: Sequence[Skin], cycles: Sequence[Cycle]) -> None:
        self.cycles = tuple(cycles)
        self._skins = tuple(skins)
        self._counts = np.array([len(cycle.poses) for cycle in cycles])
        self._firsts = self._counts.cumsum() - self._counts
        self._outlines: dict[int, Floats] = {}
        self._level_reach = np.full((self._counts.sum(), _SECTORS), np.nan)

    def frames(self, clocks: Floats) -> Ints:
        """Return the frame that is nearest to each value of an animation clock."""
        cycles = np.rint(clocks / CYCLE_STEP).astype(np.int64)
        counts = self._counts.take(cycles, mode="clip")
        within = np.rint((clocks - cycles * CYCLE_STEP) * counts).astype(np.int64) % counts
        frames: Ints = self._firsts.take(cycles, mode="clip") + within
        return frames

    def vertices(self, frame: int) -> Floats:
        """Return the vertices of `mesh` in one frame."""
        cycle, row = self._find(frame)
        skins = zip(self._skins, cycle.morph_weights, strict=True)
        return np.vstack([skin.vertices(cycle.poses[row], weights[row]) for skin, weights in skins])

    def outline(self, frame: int) -> Floats:
        """Return the vertices that bound one frame. Those of a frame are kept once asked for."""
        from scipy.spatial import ConvexHull, QhullError

        if frame not in self._outlines:
            points = self.vertices(frame)[np.unique(self.mesh.triangles)]
            with suppress(QhullError):  # a flat figure has no hull
                points = points[ConvexHull(points).vertices]
            self._outlines[frame] = points
        return self._outlines[frame]

    def level_reach(self, frames: Ints, bearings: Floats) -> Floats:
        """Return the most that each frame reaches from the middle of `bounds` along a bearing."""
        sectors = np.floor(bearings * (_SECTORS / math.tau)).astype(np.int64) % _SECTORS
        for frame in set(frames[np.isnan(self._level_reach[frames, sectors])].tolist()):
            edges = np.linspace(0, math.tau, _SECTORS + 1)
            offsets = (self.vertices(frame) - np.mean(self.bounds, axis=0))[:, :2]
            along = (offsets @ np.array((np.cos(edges), np.sin(edges)))).max(0, initial=0)
            within = np.maximum(along[:-1], along[1:]) / math.cos(math.pi / _SECTORS)
            self._level_reach[frame] = within
        return np.asarray(self._level_reach[frames, sectors])

    def normals(self, frame: int) -> Floats:
        """Return the corner normals of `mesh` in one frame. Where it has none, they are zero."""
        cycle, row = self._find(frame)
        return np.vstack([skin.normals(cycle.poses[row]) for skin in self._skins])

    @cached_property
    def mesh(self) -> AnimatedMesh:
        """The figure in its first frame."""
        parts = [skin.mesh for skin in self._skins]
        plain = Mesh(self.vertices(0), join(parts).triangles)
        fields = vars(with_appearance(plain, parts))
        if fields.get("normals") is not None:
            fields = fields | {"normals": self.normals(0)}
        return AnimatedMesh(**fields, animation=self)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of a box that holds every frame."""
        # A vertex lies between the places that its bones give it, so a box on each bone will do.
        low, high = np.full(3, np.inf), np.full(3, -np.inf)
        for index, skin in enumerate(self._skins):
            slack = self._morph_reach(index)
            for bone in np.unique(skin.influences[skin.weights > 0]).tolist():
                own = ((skin.influences == bone) & (skin.weights > 0)).any(1)
                points = skin.mesh.vertices[own]
                box = np.array(((points - slack[own]).min(0), (points + slack[own]).max(0)))
                corners = np.c_[box[_CORNERS, np.arange(3)], np.ones(8)].T
                for cycle in self.cycles:
                    placed = cycle.poses[:, skin.bones[bone]] @ skin.inverse_binds[bone] @ corners
                    low = np.minimum(low, placed[:, :3].min((0, 2)))
                    high = np.maximum(high, placed[:, :3].max((0, 2)))
        return low, high

    @cached_property
    def body(self) -> Shape:
        """A cylinder along its greatest extent, which stands for the figure in contacts.

        It is as wide as the figure with its limbs drawn in, and ends just clear of the floor.
        """
        frames = np.unique(np.linspace(0, self._counts[0] - 1, 8).astype(int)).tolist()
        posed = [self.vertices(frame) for frame in frames]
        boxes = np.array([(points.min(0), points.max(0)) for points in posed])
        extents = np.maximum((boxes[:, 1] - boxes[:, 0]).min(0), 1e-3)
        _, width, length = np.sort(extents).tolist()
        rotation = np.roll(np.eye(3), int(extents.argmax()) + 1, axis=0)
        return Shape("body", Cylinder(width / 2, 0.98 * length), Pose(boxes.mean((0, 1)), rotation))

    def _morph_reach(self, index: int) -> Floats:
        """How far along each axis its morph targets can move each vertex of one skin."""
        skin = self._skins[index]
        if skin.morphs is None:
            return np.zeros_like(skin.mesh.vertices)
        weights = np.abs(np.vstack([cycle.morph_weights[index] for cycle in self.cycles])).max(0)
        return np.asarray(np.einsum("t,tvi->vi", weights, np.abs(skin.morphs.displacements)))

    def _find(self, frame: int) -> tuple[Cycle, int]:
        index = int(self._firsts.searchsorted(frame, side="right")) - 1
        return self.cycles[index], frame - int(self._firsts[index])


@dataclass(frozen=True, eq=False)
class AnimatedMesh(MaterialMesh):
    """A mesh whose vertices are those of its animation's first frame.

    It is a visual of an entity's root link, and has no pose there.
    """

    animation: Animation = field(kw_only=True)


def animation_of(link: Link) -> Animation | None:
    """Return the animation of a link's visuals, if one has any."""
    meshes = (shape.geometry for shape in link.visuals)
    return next((mesh.animation for mesh in meshes if isinstance(mesh, AnimatedMesh)), None)
