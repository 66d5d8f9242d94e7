"""Boxes, poses and visibility of the instances in a camera's image.

The scene is not cast again. To learn how much of an instance is hidden, only the rays that met
something nearer inside its box are cast, and at that instance alone.
"""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose, rotate
from bm_sensors.pipeline.sensor import SensorContext, Signals
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import TRIANGLES_AT_ONCE, Surface
from bm_sensors.sensors.camera.rays import CameraRays
from bm_sensors.sensors.camera.view import Picture
from bm_sensors.truth.records import Anchor

_MAX_RAYS = 4096  # for one instance
_GOLDEN = (math.sqrt(5) - 1) / 2
_FEW_VERTICES = 2000
_LONG_EDGES, _EDGE_POINTS = 64, 16
_SHUTTER_ROUNDS = 4
_COLUMNS = {"visible_box": 4, "whole_box": 4, "position": 3, "rotation": 9, "center": 3, "size": 3}


class _Outline:
    """One instance's surfaces, and for each of its bodies the points that bound it."""

    def __init__(self, surfaces: list[Surface], scene: Scene) -> None:
        self._surfaces, self._scene = surfaces, scene

    @cached_property
    def alone(self) -> Scene:
        return self._scene.only(self._surfaces)

    @cached_property
    def points(self) -> dict[Anchor, Floats]:
        by_body = defaultdict(list)
        for surface in self._surfaces:
            by_body[surface.link.anchor.body].append(surface)
        return {Anchor(body, IDENTITY): _bounding(own) for body, own in by_body.items()}


class ObjectFinder:
    def __init__(self, context: SensorContext, rig: CameraRays, near: float) -> None:
        self._instances, self._lens = context.labels.instances, rig.lens
        self._rig, self._near = rig, near
        numbers = {link: n for n, instance in enumerate(self._instances) for link in instance.links}
        self._by_surface = np.array(
            [*(numbers[s.link] for s in context.scene.surfaces), -1], np.int32
        )
        surfaces = defaultdict(list)
        for surface in context.scene.surfaces:
            if rig.scene.shows(surface) and not rig.housings[0].includes(surface):
                surfaces[numbers[surface.link]].append(surface)
        self._outlines = {number: _Outline(own, context.scene) for number, own in surfaces.items()}

    def find(self, picture: Picture, middle: int, X_WC: Pose) -> Signals:
        """A row for each instance that has a pixel. `X_WC` is the camera's pose at `middle`."""
        image, truth = self._by_surface.take(picture.surface), picture.truth
        numbers, pixels, boxes = _visible(image, len(self._instances))
        found: dict[str, Floats] = {n: np.zeros((len(numbers), w)) for n, w in _COLUMNS.items()}
        found["visible_box"], hidden = boxes, np.zeros(len(numbers))
        for row, number in enumerate(numbers.tolist()):
            outline = self._outlines[number]
            box, farthest = self._whole_box(outline, picture)
            box = np.r_[np.minimum(box[:2], boxes[row, :2]), np.maximum(box[2:], boxes[row, 2:])]
            found["whole_box"][row] = box
            hidden[row] = self._hidden(picture, image, number, box, farthest)

            X_WO = truth.pose_at(self._instances[number].links[0].anchor, middle)
            X_OW, X_CO = X_WO.inverse(), X_WC.inverse() @ X_WO
            own = np.vstack(
                [_moved(X_OW @ truth.pose_at(b, middle), p) for b, p in outline.points.items()]
            )
            low, high = own.min(0), own.max(0)
            found["position"][row], found["rotation"][row] = X_CO.position, X_CO.rotation.ravel()
            found["center"][row], found["size"][row] = X_CO.apply((low + high) / 2), high - low
        whole = found["whole_box"]
        inside = whole.clip(0, image.shape[::-1] * 2)
        found |= {"truncation": 1 - _area(inside) / _area(whole)}
        found |= {"visible_fraction": pixels / (pixels + hidden)}
        return {"instance": numbers, "visible_pixels": pixels, **found}

    def _whole_box(self, outline: _Outline, picture: Picture) -> tuple[Floats, float]:
        """And the distance of its farthest point."""
        rolling = picture.times[0] != picture.times[-1]
        corners, farthest = [], 0.0
        X_CW = (picture.X_WC if rolling else picture.X_WC[0]).inverse()
        for body, points in outline.points.items():
            if rolling:
                # Each point is seen when the shutter reaches the row that it then lies in.
                X_CB = X_CW @ picture.truth.pose(body, picture.times)
                rows = np.full(len(points), len(picture.times) // 2)
                for _ in range(_SHUTTER_ROUNDS):
                    seen = rotate(X_CB.rotation[rows], points) + X_CB.position[rows]
                    pixels = self._lens.project(seen)
                    rows = np.rint(pixels[:, 1]).clip(0, len(picture.times) - 1).astype(int)
            else:
                seen = _moved(X_CW @ picture.truth.pose_at(body, int(picture.times[0])), points)
                pixels = self._lens.project(seen)
            corners += [pixels.min(0), pixels.max(0)]
            farthest = max(farthest, float(np.einsum("ij,ij->i", seen, seen).max()) ** 0.5)
        return np.r_[np.min(corners, 0), np.max(corners, 0)] + 0.5, farthest

    def _hidden(
        self, picture: Picture, image: Ints, number: int, box: Floats, farthest: float
    ) -> float:
        """How many more pixels it would fill if nothing stood before it."""
        left, top, right, bottom = np.add(box, (-1, -1, 2, 2)).clip(0, 1e6).astype(int).tolist()
        window = np.s_[top:bottom, left:right]
        before = (image[window] != number) & (picture.distance[window] < farthest * 1.01)
        places = np.flatnonzero(before)
        if not (count := len(places)):
            return 0
        if count > _MAX_RAYS:
            # One from each of equal runs, at places that no straight edge keeps step with.
            runs = np.arange(_MAX_RAYS)
            places = places[((runs + runs * _GOLDEN % 1) * (count / _MAX_RAYS)).astype(int)]
        rows, columns = np.divmod(places, before.shape[1])
        rows, columns = rows + top, columns + left
        local = self._rig.directions_at(rows, columns)
        directions = rotate(picture.X_WC.rotation[rows], local)
        start = self._rig.clip_distance(self._near, local)
        origins = picture.X_WC.position[rows] + directions * start[:, None]
        rays = (picture.truth, picture.when(rows), origins[:, None], directions[:, None])
        met = self._outlines[number].alone.occluded(*rays, np.inf)
        return float(met.mean()) * count


def _visible(image: Ints, count: int) -> tuple[Ints, Ints, Floats]:
    """The instances that have pixels, how many, and their boxes, from the runs along each row."""
    begins = np.ones(image.shape, bool)
    np.not_equal(image[:, 1:], image[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    lengths, owners = np.diff(starts, append=image.size), image.ravel().take(starts)
    rows, columns = np.divmod(starts, image.shape[1])
    boxes = np.array([[image.size], [image.size], [0], [0]]).repeat(count + 1, 1)
    for side, values in enumerate((columns, rows, columns + lengths, rows + 1)):
        (np.minimum if side < 2 else np.maximum).at(boxes[side], owners, values)
    pixels = np.bincount(owners + 1, lengths, count + 1)[1:].astype(int)
    numbers = np.flatnonzero(pixels)
    return numbers, pixels[numbers], boxes.T[numbers].astype(float)


def _bounding(surfaces: list[Surface]) -> Floats:
    """The convex hull's vertices, and points along the longest edges, which a lens may bend."""
    pieces = (
        _longest_edges(mesh.vertices[mesh.triangles[first : first + TRIANGLES_AT_ONCE]])
        for mesh in (surface.mesh for surface in surfaces)
        for first in range(0, len(mesh.triangles), TRIANGLES_AT_ONCE)
    )
    starts, edges = _longest(np.concatenate(list(pieces), 1))
    along = np.linspace(0, 1, _EDGE_POINTS, endpoint=False)[1:, None, None]
    between = (starts + edges * along).reshape(-1, 3)
    vertices = np.vstack([s.mesh.vertices[np.unique(s.mesh.triangles)] for s in surfaces])
    if len(vertices) > _FEW_VERTICES:
        from scipy.spatial import ConvexHull, QhullError  # takes half a second

        with suppress(QhullError):  # a flat mesh has no hull
            vertices = vertices[ConvexHull(vertices - vertices[0]).vertices]
    return np.vstack((vertices, between))


def _longest_edges(corners: Floats) -> Floats:
    """Of some triangles (n, 3, 3)."""
    return _longest(np.stack((corners, np.roll(corners, 1, 1) - corners)).reshape(2, -1, 3))


def _longest(edges: Floats) -> Floats:
    """The first few by length of edges (2, n, 3), given as starts and steps."""
    squares = np.einsum("ij,ij->i", edges[1], edges[1])
    return edges[:, np.argsort(-squares, kind="stable")[:_LONG_EDGES]]


def _moved(pose: Pose, points: Floats) -> Floats:
    return points @ pose.rotation.T + pose.position


def _area(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
