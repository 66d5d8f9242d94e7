"""A camera's ground truth: label images, and the boxes, poses and visibility of instances.

All of it comes from the cast that made the image. To learn how much of an instance is hidden, only
the rays that met something nearer inside its box are cast again, and at that instance alone.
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
from bm_sensors.scene.animation import frame_at
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import TRIANGLES_AT_ONCE, Surface
from bm_sensors.sensors.camera.buffers import GeometryBuffer
from bm_sensors.sensors.camera.rays import CameraCaster
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

_MAX_RAYS = 4096  # for one instance
_GOLDEN = (math.sqrt(5) - 1) / 2
_FEW_VERTICES = 2000
_LONG_EDGES = 64
_EDGE_POINTS = 16  # on each of those
_SHUTTER_ROUNDS = 4


class GroundTruth:
    """Makes the products that a camera's `ground_truth` lists."""

    def __init__(self, context: SensorContext, caster: CameraCaster, near_clip: float) -> None:
        self._context = context
        self._caster = caster
        self._near_clip = near_clip
        self._objects: tuple[GeometryBuffer, Signals] | None = None

    def product(self, name: str, buffer: GeometryBuffer, middle: int) -> Signals:
        """Return one product, with a first axis for its one capture, whose mid-time is `middle`."""
        labels = self._context.labels
        if name == "depth":
            scale = self._caster.rays.depth_per_metre.reshape(buffer.distance.shape)
            return {"image": buffer.distance[None] * scale}
        if name == "semantic":
            return {"image": labels.class_ids(buffer.surface)[None]}
        if name == "instance":
            return {"image": labels.instance_ids(buffer.surface)[None]}
        # Boxes and poses are one list of objects, which is made once for a capture.
        if self._objects is None or self._objects[0] is not buffer:
            X_WC = buffer.truth.pose_at(buffer.viewpoint.frame, middle)
            found = self._finder.find(buffer, middle, X_WC)
            found |= {"camera_position": X_WC.position, "camera_rotation": X_WC.rotation}
            self._objects = buffer, {key: values[None] for key, values in found.items()}
        return self._objects[1]

    @cached_property
    def _finder(self) -> ObjectFinder:
        return ObjectFinder(self._context, self._caster, self._near_clip)


class _Outline:
    """One instance's surfaces, and for each of its bodies the points that bound it."""

    def __init__(self, surfaces: list[Surface], scene: Scene) -> None:
        self._surfaces = surfaces
        self._scene = scene

    @cached_property
    def alone(self) -> Scene:
        return self._scene.only(self._surfaces)

    def points(self, truth: History, time: int) -> list[tuple[Anchor, Floats]]:
        rigid = self._scene.shared((_Outline, *self._surfaces), self._points)
        posed = [
            (Anchor(skin.body, IDENTITY), skin.animation.outline(frame_at(truth, time, skin)))
            for skin in self._surfaces
            if skin.animation
        ]
        return [*rigid.items(), *posed]

    def _points(self) -> dict[Anchor, Floats]:
        by_body = defaultdict(list)
        for surface in self._surfaces:
            if not surface.animation:
                by_body[surface.body].append(surface)
        return {Anchor(body, IDENTITY): _bounding_points(own) for body, own in by_body.items()}


class ObjectFinder:
    """Measures the instances that a camera sees. Each is numbered as in `Labels.instances`."""

    def __init__(self, context: SensorContext, caster: CameraCaster, near_clip: float) -> None:
        self._instances = context.labels.instances
        self._rays = caster.rays
        self._lens = caster.rays.lens
        self._near_clip = near_clip
        numbers = context.labels.owners()
        self._by_surface = np.array([*numbers, -1], np.int32)
        surfaces = defaultdict(list)
        for surface in context.scene.surfaces:
            if caster.scene.shows(surface) and not caster.housings[0].includes(surface):
                surfaces[numbers[surface.index]].append(surface)
        self._outlines = {number: _Outline(own, context.scene) for number, own in surfaces.items()}

    def find(self, buffer: GeometryBuffer, middle: int, X_WC: Pose) -> Signals:
        """Return a row for each instance with a pixel. `X_WC` is the camera's pose at `middle`."""
        image = self._by_surface.take(buffer.surface)
        numbers, pixels, visible_boxes = _visible(image, len(self._instances))
        count = len(numbers)
        whole_boxes = np.zeros((count, 4))
        hidden = np.zeros(count)
        position, center, size = np.zeros((3, count, 3))
        rotation = np.zeros((count, 9))
        for row, number in enumerate(numbers.tolist()):
            box, farthest = self._whole_box(self._outlines[number], buffer)
            whole_boxes[row, :2] = np.minimum(box[:2], visible_boxes[row, :2])
            whole_boxes[row, 2:] = np.maximum(box[2:], visible_boxes[row, 2:])
            hidden[row] = self._hidden(buffer, image, number, whole_boxes[row], farthest)

            X_WO, low, high = self._box_3d(number, buffer.truth, middle)
            X_CO = X_WC.inverse() @ X_WO
            position[row] = X_CO.position
            rotation[row] = X_CO.rotation.ravel()
            center[row] = X_CO.apply((low + high) / 2)
            size[row] = high - low
        inside = whole_boxes.clip(0, image.shape[::-1] * 2)
        return {
            "instance": numbers,
            "visible_pixels": pixels,
            "visible_box": visible_boxes,
            "whole_box": whole_boxes,
            "position": position,
            "rotation": rotation,
            "center": center,
            "size": size,
            "truncation": 1 - _area(inside) / _area(whole_boxes),
            "visible_fraction": pixels / (pixels + hidden),
        }

    def _box_3d(self, number: int, truth: History, time: int) -> tuple[Pose, Floats, Floats]:
        """Return an instance's pose in the world, and the corners of its box in its own frame."""
        X_WO = truth.pose_at(self._instances[number].anchor, time)
        X_OW = X_WO.inverse()
        by_body = self._outlines[number].points(truth, time)
        points = np.vstack([_moved(X_OW @ truth.pose_at(body, time), own) for body, own in by_body])
        return X_WO, points.min(0), points.max(0)

    def _whole_box(self, outline: _Outline, buffer: GeometryBuffer) -> tuple[Floats, float]:
        """Return an instance's box in pixels, hidden parts included, and its greatest distance."""
        rolling = buffer.times[0] != buffer.times[-1]
        corners = []
        farthest = 0.0
        X_CW = (buffer.X_WC if rolling else buffer.X_WC[0]).inverse()
        for body, points in outline.points(buffer.truth, int(buffer.times[len(buffer.times) // 2])):
            if rolling:
                # Each point is seen when the shutter reaches the row that it then lies in.
                X_CB = X_CW @ buffer.truth.pose(body, buffer.times)
                rows = np.full(len(points), len(buffer.times) // 2)
                for _ in range(_SHUTTER_ROUNDS):
                    seen = rotate(X_CB.rotation[rows], points) + X_CB.position[rows]
                    pixels = self._lens.project(seen)
                    rows = np.rint(pixels[:, 1]).clip(0, len(buffer.times) - 1).astype(int)
            else:
                seen = _moved(X_CW @ buffer.truth.pose_at(body, int(buffer.times[0])), points)
                pixels = self._lens.project(seen)
            corners += [pixels.min(0), pixels.max(0)]
            farthest = max(farthest, float(np.einsum("ij,ij->i", seen, seen).max()) ** 0.5)
        return np.r_[np.min(corners, 0), np.max(corners, 0)] + 0.5, farthest

    def _hidden(
        self, buffer: GeometryBuffer, image: Ints, number: int, box: Floats, farthest: float
    ) -> float:
        """Return how many more pixels it would fill if nothing stood before it."""
        left, top, right, bottom = np.add(box, (-1, -1, 2, 2)).clip(0, 1e6).astype(int).tolist()
        window = np.s_[top:bottom, left:right]
        before = (image[window] != number) & (buffer.distance[window] < farthest * 1.01)
        places = np.flatnonzero(before)
        count = len(places)
        if not count:
            return 0
        if count > _MAX_RAYS:
            # One from each of equal runs, at places that no straight edge keeps step with.
            runs = np.arange(_MAX_RAYS)
            places = places[((runs + runs * _GOLDEN % 1) * (count / _MAX_RAYS)).astype(int)]
        rows, columns = np.divmod(places, before.shape[1])
        rows, columns = rows + top, columns + left
        local = self._rays.directions_at(rows, columns)
        directions = rotate(buffer.X_WC.rotation[rows], local)
        start = self._rays.clip_distance(self._near_clip, local)
        origins = buffer.X_WC.position[rows] + directions * start[:, None]
        rays = (buffer.truth, buffer.times_of(rows), origins[:, None], directions[:, None])
        met = self._outlines[number].alone.occluded(*rays, np.inf)
        return float(met.mean()) * count


def _visible(image: Ints, count: int) -> tuple[Ints, Ints, Floats]:
    """Return the instances that have pixels, how many, and their boxes, from runs in each row."""
    begins = np.ones(image.shape, bool)
    np.not_equal(image[:, 1:], image[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=image.size)
    owners = image.ravel().take(starts)
    rows, columns = np.divmod(starts, image.shape[1])
    boxes = np.array([[image.size], [image.size], [0], [0]]).repeat(count + 1, 1)
    np.minimum.at(boxes[0], owners, columns)
    np.minimum.at(boxes[1], owners, rows)
    np.maximum.at(boxes[2], owners, columns + lengths)
    np.maximum.at(boxes[3], owners, rows + 1)
    pixels = np.bincount(owners + 1, lengths, count + 1)[1:].astype(int)
    numbers = np.flatnonzero(pixels)
    return numbers, pixels[numbers], boxes.T[numbers].astype(float)


def _bounding_points(surfaces: list[Surface]) -> Floats:
    """Return the convex hull's vertices, and points along long edges, which a lens may bend."""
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
    """Return the longest edges of some triangles (n, 3, 3)."""
    return _longest(np.stack((corners, np.roll(corners, 1, 1) - corners)).reshape(2, -1, 3))


def _longest(edges: Floats) -> Floats:
    """Return the longest few of some edges (2, n, 3), given as starts and steps."""
    squares = np.einsum("ij,ij->i", edges[1], edges[1])
    return edges[:, np.argsort(-squares, kind="stable")[:_LONG_EDGES]]


def _moved(pose: Pose, points: Floats) -> Floats:
    return points @ pose.rotation.T + pose.position


def _area(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
