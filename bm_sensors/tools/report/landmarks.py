"""The entities that a map marks and names, and those that are too remote for its scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from bm_sensors.core.arrays import Floats
from bm_sensors.tools.plotting import INK, WIDTH, literal
from bm_sensors.tools.report.floor_plan import View
from bm_sensors.tools.report.summary import Summary

_REMOTE = 30  # times farther away than all that is nearer
_NEIGHBOURHOOD = 15.0  # m, within which nothing is remote
_MIN_VISIBLE = 0.008  # of the view's width: anything smaller gets a mark
_MAX_NAMES = 24


@dataclass(frozen=True, eq=False)
class Landmark:
    """An entity that does not move, as the map marks it."""

    name: str
    position: Floats  # of its middle
    size: Floats  # 0 for a point
    essential: bool  # whether the view must hold it


def landmarks(summary: Summary) -> list[Landmark]:
    """List the entities to mark: points and what sensors perceive first, then upright shapes."""
    boxes = {}
    scenery = summary.scenery
    if scenery is not None:
        names, owner = np.unique(scenery.entity, return_inverse=True)
        corners = scenery.vertices[scenery.triangles]
        low, high = np.full((2, len(names), 3), [[[np.inf]], [[-np.inf]]])
        np.minimum.at(low, owner[scenery.shape], corners.min(1))
        np.maximum.at(high, owner[scenery.shape], corners.max(1))
        boxes = {
            n: (a, b) for n, a, b in zip(names.tolist(), low, high, strict=True) if a[0] <= b[0]
        }
    tracked = {paths.name: paths for paths in summary.paths}
    found = []
    for name, entity in summary.settings.entities.items():
        paths = tracked.get(name)
        if paths and not paths.is_stationary:
            continue
        if name in boxes:
            lower, upper = boxes[name]
            size = upper - lower
            essential = entity.is_perceived or paths is not None
            if essential or (entity.has_shape and size[2] > 0.02 * size[:2].min()):
                found.append(Landmark(name, (lower + upper) / 2, size, essential))
        elif paths:
            found.append(Landmark(name, paths.tracks[0].position[0], np.zeros(3), True))
        else:
            start = summary.settings.start_pose(name)
            if start:
                found.append(Landmark(name, start.position, np.zeros(3), True))
    return sorted(found, key=lambda landmark: not landmark.essential)


def remote(places: dict[str, Floats]) -> set[str]:
    """Return the names of the places that lie far beyond the others.

    Distances count from the place that keeps nearest to the origin, and must have a wide gap.
    """
    if len(places) < 2:
        return set()
    home = min(places.values(), key=lambda points: float(np.abs(points).max()))[0]
    reach = {n: float(np.linalg.norm(points - home, axis=1).max()) for n, points in places.items()}
    radii = np.sort(list(reach.values()))
    # A lone point is not worth a map of its own.
    gaps = np.where(radii[:-1] > 0, radii[1:] / np.maximum(radii[:-1], _NEIGHBOURHOOD), 0)
    limit = radii[gaps.argmax()] if gaps.max() > _REMOTE else np.inf
    return {name for name, radius in reach.items() if radius > limit}


def mark(
    axes: Axes, view: View, places: Sequence[Landmark], cut: float
) -> list[tuple[str, Floats]]:
    """Draw a diamond for each landmark that the plan cannot show. Returns all that can be seen."""
    seen, diamonds = [], []
    for place in places:
        x, y, z = place.position
        if not (view.left <= x <= view.right and view.bottom <= y <= view.top):
            continue
        painted = place.size[:2].max() > _MIN_VISIBLE * view.width and z - place.size[2] / 2 < cut
        if painted or place.essential:
            seen.append((place.name, place.position))
        if place.essential and not painted:
            diamonds.append((x, y))
    if diamonds:
        axes.plot(*np.array(diamonds).T, "D", color=INK, mec="white", mew=0.8, ms=5.5, zorder=3.5)
    return seen


def write_names(axes: Axes, view: View, places: Sequence[tuple[str, Floats]]) -> None:
    """Label the places. Names that would overlap share one label."""
    inch = view.width / WIDTH
    labels: list[tuple[Floats, list[str]]] = []
    for name, position in places:
        for anchor, names in labels:
            across, up = np.abs(position - anchor)[:2] / inch
            if up < 0.16 and across < 0.035 * (len(literal(name)) + len(names[0])) + 0.05:
                if literal(name) not in names:  # as it may have been put in several places
                    names.append(literal(name))
                break
        else:
            if len(labels) < _MAX_NAMES:
                labels.append((position, [literal(name)]))
    for (x, y, _), names in labels:
        text = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
        side = (x - view.left) / view.width
        if side < 0.06:
            align = "left"
        elif side > 0.94:
            align = "right"
        else:
            align = "center"
        label = axes.annotate(text, (x, y), (0, 8), textcoords="offset points", ha=align, zorder=4)
        label.set(color=INK, path_effects=[withStroke(linewidth=2.5, foreground="white")])
