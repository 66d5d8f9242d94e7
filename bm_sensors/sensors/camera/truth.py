"""A camera's ground truth, from the cast that made its image."""

from __future__ import annotations

from functools import cached_property

from bm_sensors.pipeline.sensor import SensorContext, Signals
from bm_sensors.sensors.camera.objects import ObjectFinder
from bm_sensors.sensors.camera.rays import CameraRays
from bm_sensors.sensors.camera.settings import CameraSettings
from bm_sensors.sensors.camera.view import Picture


class CameraTruth:
    def __init__(self, settings: CameraSettings, context: SensorContext, rig: CameraRays) -> None:
        self._site, self._rig, self._near = context, rig, settings.near_clip
        self._objects: tuple[Picture, Signals] | None = None

    def product(self, name: str, picture: Picture, middle: int) -> Signals:
        """With a first axis for its one capture."""
        labels, distance = self._site.labels, picture.distance
        if name == "depth":
            return {"image": distance[None] * self._rig.along_axis.reshape(distance.shape)}
        if name in ("semantic", "instance"):
            ids = labels.class_ids if name == "semantic" else labels.instance_ids
            return {"image": ids(picture.surface)[None]}
        if self._objects is None or self._objects[0] is not picture:
            X_WC = picture.truth.pose_at(picture.eye.frame, middle)
            found = self._finder.find(picture, middle, X_WC)
            found |= {"camera_position": X_WC.position, "camera_rotation": X_WC.rotation}
            self._objects = picture, {key: values[None] for key, values in found.items()}
        return self._objects[1]

    @cached_property
    def _finder(self) -> ObjectFinder:
        return ObjectFinder(self._site, self._rig, self._near)
