"""An SDF actor's `<skin>` and `<animation>`s, posed as one of the Gazebos poses them.

On a trajectory, the new Gazebo puts the root bone at the waypoint. Gazebo Classic takes out only
the root's x, so that its waypoints lie on the floor. Only Classic heeds the scales.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError
from bm_sensors.formats.figure_files import FIGURE_SUFFIXES, FigureFiles, borrowed
from bm_sensors.formats.geometry_files import UnreadableFileError
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.actor_script import Playing
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.animation import (
    Animation,
    Cycle,
    frame_times,
    new_cycle,
    times_by_distance,
)
from bm_sensors.geometry.skeleton import Clip, Figure


class _Source(NamedTuple):
    """An animation as an actor names it."""

    path: Path
    name: str = ""
    scale: float = 1.0
    by_distance: bool = False


class ActorSkin:
    """An actor's skin. It collects the cycles that the script chooses."""

    def __init__(
        self, actor: Element, base: Path, context: ReadContext, figures: FigureFiles, classic: bool
    ) -> None:
        self._actor = actor
        self._base = base
        self._context = context
        self._figures = figures
        self._classic = classic
        self._is_held_by_root = not classic  # or else it keeps its height above its waypoints
        skin = actor.child("skin")
        self._path = self._open(skin)
        self._scale = self._read_scale(skin)
        self._figure = figures.read(self._path)
        if not any(len(part.mesh.triangles) for part in self._figure.skins):
            raise skin.error(f"{self._path} has no triangles")
        self._sources: dict[str, _Source] = {}
        for element in actor.all("animation"):
            with context.collect_problems():
                self._add_source(element)
        self._cycles: list[Cycle] = []

    def choose(self, kind: str | None, distance: float | None) -> Playing:
        """Return how a trajectory of some type plays. See `ChooseAnimation`."""
        if kind is None and self._classic:
            kind = min(self._sources, default=None)
        if kind is not None and kind not in self._sources and self._sources:
            self._context.warn(self._actor, f"no <animation> is called '{kind}'; the skin's plays")
        source = self._sources.get(kind or "", _Source(self._path))
        # The new Gazebo goes by time until the actor has covered some distance.
        if distance is None or not (distance or self._classic):
            source = source._replace(by_distance=False)
        is_led = distance is not None
        key = (
            self._figure,
            self._figures.read(source.path),
            self._scale,
            self._is_held_by_root,
            source,
            is_led,
        )
        try:
            cycle, travel = self._figures.shared(key, lambda: self._cycle(source, is_led))
        except ValueError as error:
            raise self._actor.error(f"cannot play {source.path}: {error}") from None
        if cycle not in self._cycles:
            self._cycles.append(cycle)
        return Playing(self._cycles.index(cycle), cycle.duration, cycle.stride, tuple(travel))

    def for_plugin(self) -> Playing:
        """Return its first animation, with the root bone at the pose as plug-ins have it."""
        self._is_held_by_root = True
        return self.choose(next(iter(self._sources), None), 1.0)

    def animation(self) -> Animation:
        """Return the cycles that have been chosen."""
        cycles = tuple(self._cycles)
        return self._figures.shared(cycles, lambda: Animation(self._figure.skins, cycles))

    def _open(self, element: Element) -> Path:
        """Find and read the file that an element names."""
        name = element.child("filename")
        path = self._context.geometry.find(name, name.text, self._base)
        try:
            self._context.warnings += self._figures.read(path).notes
        except InputError as error:
            if self._context.locator.skip_missing:
                raise UnreadableFileError(name, str(path), str(error)) from None
            raise name.error(str(error)) from None
        self._context.files += self._context.geometry.sources(path)
        return path

    def _read_scale(self, element: Element) -> float:
        scale = element.value("scale", 1.0)
        if not scale > 0:
            raise element.child("scale").error("a scale must be greater than zero")
        if scale != 1 and not self._classic:
            self._context.warn(element, "its <scale> has no effect, as in the new Gazebo")
            return 1.0
        return scale

    def _add_source(self, element: Element) -> None:
        name, by_distance = element.require("name"), element.flag("interpolate_x")
        if Path(element.text_of("filename")).suffix.lower() in FIGURE_SUFFIXES:
            scale = self._read_scale(element)
            self._sources[name] = _Source(self._open(element), name, scale, by_distance)
        else:
            element.accept()
            self._context.warn(element, "only COLLADA and glTF animations play; the skin's does")
            self._sources[name] = _Source(self._path, name, self._scale, by_distance)

    def _cycle(self, source: _Source, is_led: bool) -> tuple[Cycle, Floats]:
        """A cycle in place, and the travel that was taken out of it for lack of waypoints."""
        lender = self._figures.read(source.path)
        if not lender.clips and source.path != self._path:
            raise ValueError("it holds no animation")
        named = (clip for clip in lender.clips if clip.name == source.name)
        clip = next(named, lender.clips[0] if lender.clips else Clip(""))
        figure, clip = borrowed(clip, lender, self._figure)
        stretch = source.scale / self._scale if source.name else 1.0

        times, stride = frame_times(figure, clip.duration), None
        poses = self._poses(figure, clip, times, stretch)
        if source.by_distance:
            times, stride = times_by_distance(times, poses[:, figure.root_bone, 0, 3])
            poses = self._poses(figure, clip, times, stretch)
        root = poses[:, figure.root_bone, :3, 3]
        travel = np.zeros(3)
        if not is_led:
            travel = (root[-1] - root[0]) * (1, 1, 0)
            shift = np.linspace(0, 1, len(times))[:, None] * travel
        elif self._is_held_by_root:
            shift = root.copy()
        else:
            shift = root * (1, 0, 0)
        if clip.channels:
            poses[..., :3, 3] -= shift[:, None]
        return new_cycle(figure, clip, times, poses, stride), travel

    def _poses(self, figure: Figure, clip: Clip, times: Floats, stretch: float) -> Floats:
        local = clip.matrices(figure.nodes, times)
        local[:, sorted({channel.node for channel in clip.channels}), :3, 3] *= stretch
        poses = figure.poses(local)
        poses[..., :3, :] *= self._scale
        return poses
