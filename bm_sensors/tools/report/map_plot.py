"""The map: the floor plan with true paths, odometry paths and satellite fixes."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter
from PIL import Image

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import rotation_about
from bm_sensors.tools.plotting import INK, RED, WIDTH, color, extremes, literal, new_figure
from bm_sensors.tools.report.changes import outlines
from bm_sensors.tools.report.floor_plan import (
    CutHeights,
    View,
    choose_cut,
    choose_view,
    paint_plan,
)
from bm_sensors.tools.report.landmarks import landmarks, mark, remote, write_names
from bm_sensors.tools.report.paths import EntityPaths, Track
from bm_sensors.tools.report.sensor_summary import FIXES
from bm_sensors.tools.report.summary import Summary

_MAX_NAMED = 12
_MAX_FIXES = 3000
_IN_KILOMETRES = 3000  # m: the width of view from which the axes are
_PATH_COLORS = ("#1257b5", "#7a3fc4", "#0b7f5a", "#0e8ba1", "#7a4a2e", "#b0428a")


class Map:
    """A recording's map from above. `level` is None if the recording has no geometry.

    Remote entities would shrink all else to a dot, so only a `wide` map has them.
    """

    def __init__(self, summary: Summary, wide: bool = False) -> None:
        self._summary = summary
        scenery = summary.scenery
        marks = landmarks(summary)
        moving = [entity for entity in summary.paths if not entity.is_stationary]
        places = {entity.name: _positions(entity.tracks) for entity in moving}
        places |= {place.name: place.position[None] for place in marks if place.essential}
        placed = outlines(summary)
        for each in placed:
            places[each.name] = np.vstack((places.get(each.name, each.position), each.position))
        self.remote = remote(places)
        left_out = set() if wide else self.remote
        self._paths = [
            (index, each) for index, each in enumerate(moving) if each.name not in left_out
        ]
        self._marks = [place for place in marks if place.name not in left_out]
        self.outlines = [each for each in placed if each.name not in left_out]
        shown = [points for name, points in places.items() if name not in left_out]
        self.view: View = choose_view(scenery, np.vstack([np.empty((0, 3)), *shown]))
        self.level: CutHeights | None = None
        if scenery is not None and len(scenery.triangles):
            # Where there are robots, it is their surroundings that must show.
            near = [entity for entity in summary.paths if entity.name not in self.remote]
            robots = [entity.truth for entity in near if entity.truth and entity.odometry]
            tracks = robots or [track for entity in near for track in entity.tracks]
            self.level = choose_cut(scenery, _positions(tracks))
        self.has_paths = bool(self._paths)
        self.is_empty = self.level is None and not shown

    def figure(self) -> Figure:
        """Draw the map as a figure of its own, with axes and a legend."""
        height = (WIDTH - 0.8) * self.view.height / self.view.width + 0.95
        figure = new_figure(height)
        axes = figure.add_axes((0.7 / WIDTH, 0.5 / height, 1 - 0.8 / WIDTH, 1 - 0.95 / height))
        lines = self.draw(axes)
        unit = "m"
        if self.view.width > _IN_KILOMETRES:
            unit = "km"
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(FuncFormatter(_kilometres))
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        if lines:
            axes.legend(list(lines.values()), list(lines), loc=(0, 1), ncol=6, handlelength=2.6)
        return figure

    def draw(self, axes: Axes) -> dict[str, Line2D]:
        """Draw the map into `axes`, and return the legend's entries."""
        summary, view = self._summary, self.view
        lines: dict[str, Line2D] = {}
        if summary.scenery is not None and self.level is not None:
            extent = (view.left, view.right, view.bottom, view.top)
            plan = Image.fromarray(paint_plan(summary.scenery, view, self.level))
            # Pillow shrinks it to the axes several times faster than matplotlib would.
            plan.thumbnail(axes.get_window_extent().size, Image.Resampling.HAMMING)
            axes.imshow(plan.convert("RGBA"), extent=extent, interpolation="nearest")
            axes.grid(False)
        for index, entity in self._paths:
            lines |= self._draw_paths(axes, entity, index)
        names = [(entity.name, entity.tracks[0].position[0]) for _, entity in self._paths]
        names += mark(axes, view, self._marks, self.level.cut if self.level else -np.inf)
        for outline in self.outlines:
            x, y = np.vstack((outline.corners, outline.corners[:1])).T
            marker = "" if len(outline.corners) > 1 else "x"
            axes.plot(x, y, ":", marker=marker, color=INK, lw=1.3, zorder=1.7)
            names.append((outline.name, outline.position))
        write_names(axes, view, names)
        lines = dict(list(lines.items())[: _MAX_NAMED - 1])
        for sensor in summary.sensors:
            fixes = sensor.signal(FIXES)
            if fixes and summary.georeferenced:
                R_EW = rotation_about(np.array((0, 0, summary.heading)))
                x, y, _ = (fixes.values[:: len(fixes.values) // _MAX_FIXES + 1] @ R_EW).T
                label = f"fixes of {literal(sensor.label)}"
                (lines[label],) = axes.plot(x, y, ".", color=RED, ms=3, mew=0, zorder=1.5)
        axes.set(xlim=(view.left, view.right), ylim=(view.bottom, view.top), aspect="equal")
        return lines

    def _draw_paths(self, axes: Axes, entity: EntityPaths, index: int) -> dict[str, Line2D]:
        lines = {}
        name = literal(entity.name)
        own = _PATH_COLORS[index % len(_PATH_COLORS)]
        if entity.truth:
            lines[f"true path of {name}"] = self._draw_track(axes, entity.truth, own, "-")
        if entity.odometry:
            shade = own if index else color(1)
            lines[f"odometry of {name}"] = self._draw_track(axes, entity.odometry, shade, "--")
        return lines

    def _draw_track(self, axes: Axes, track: Track, shade: str, dashes: str) -> Line2D:
        """A ring marks the start, and an arrowhead the last pose."""
        parts = []
        for piece in track.pieces(self._summary.episode_starts):
            rows = np.union1d(extremes(piece[:, 0]), extremes(piece[:, 1]))
            parts += [piece[rows], np.full((1, 3), np.nan)]
        x, y, _ = np.vstack(parts).T
        axes.plot(x, y, color="white", lw=3.2, alpha=0.6, zorder=1.8)
        (line,) = axes.plot(x, y, dashes, color=shade, lw=1.7)
        axes.plot(*track.position[0, :2], "o", color=shade, mfc="white", ms=5, mew=1.4)
        heading = np.exp(1j * np.arctan2(track.forward[-1, 1], track.forward[-1, 0]))
        arrowhead = heading * np.array((1, -0.7 + 0.7j, -0.3, -0.7 - 0.7j, 1))
        marker = list(zip(arrowhead.real, arrowhead.imag, strict=True))
        axes.plot(*track.position[-1, :2], marker=marker, color=shade, mec="white", ms=13, zorder=3)
        return line


def _kilometres(metres: float, _: int) -> str:
    return f"{metres / 1000:.10g}".replace("-", "−")


def _positions(tracks: list[Track]) -> Floats:
    return np.vstack([np.empty((0, 3)), *(track.position for track in tracks)])
