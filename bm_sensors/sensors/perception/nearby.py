"""Proximity and trigger sensors detect whatever is near, with strength 1, even through walls."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.core.settings import Layers, Positive
from bm_sensors.geometry.shapes import Box, Cylinder, Sphere
from bm_sensors.perception.targets import shapes_of
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.sensor import SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scene.housing import Housing
from bm_sensors.sensors.perception.base import DetectionsMessages, EntityDetector
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.contacts.collision import Collider
from bm_sensors.world.shape_settings import PrimitiveSettings


class NearbySettings(SensorSettings):
    """The keys that proximity and trigger sensors share."""

    layers: Layers | None = None
    """It detects only entities on these layers. By default on any."""


class ProximitySettings(NearbySettings):
    """Channel: `strength`."""

    max_range: Positive
    """To the nearest point of an entity's box, m."""


class TriggerSettings(NearbySettings):
    """Channel: `strength`."""

    volume: PrimitiveSettings
    """Centred on the sensor. It detects the entities whose geometry reaches into it."""


S = TypeVar("S", bound=NearbySettings)


class Nearby(EntityDetector[S]):
    """A sensor that detects entities by where they are, without casting rays."""

    datasheet = Datasheet(truth_dependencies=("pose", "entities' poses and shapes"))

    def __init__(self, settings: S, context: SensorContext) -> None:
        super().__init__(settings, context)
        self.housing = Housing()  # it casts no rays
        context.scene.check_layers(settings.layers)
        if settings.layers is not None:
            self.detectable &= np.isin(self.target_table.layers, settings.layers)

    def prepare(self) -> None:
        """Do nothing, as it casts no rays."""

    def within(self, reach: Floats | float, truth: History, origin: Floats, time: int) -> Bools:
        """Return a mask of the entities whose boxes come within `reach` of a world point."""
        roots = self.roots.at(truth, time)
        centres, sizes = self.target_table.boxes
        outside = np.abs(unrotate(roots.rotation, origin - roots.position) - centres) - sizes / 2
        outside = np.maximum(outside, 0)
        near: Bools = np.sqrt(np.einsum("ij,ij->i", outside, outside)) <= reach
        return near & self.detectable


class Proximity(Nearby[ProximitySettings]):
    """The model of a sensor that detects every entity within a range."""

    datasheet = replace(Nearby.datasheet, envelope=("an entity's shape is its box at the start",))

    def find_targets(self, truth: History, mount: Anchor, time: int) -> Signals:
        """Return a strength of 1 for each entity whose box comes within `max_range`."""
        near = self.within(
            self.settings.max_range, truth, truth.pose_at(mount, time).position, time
        )
        return {"strength": np.where(near, 1.0, np.nan)}


class Trigger(Nearby[TriggerSettings]):
    """The model of a sensor that detects every entity that reaches into a volume."""

    datasheet = replace(
        Nearby.datasheet,
        envelope=("a mesh is a surface, so a volume wholly inside one does not detect it",),
    )

    def __init__(self, settings: TriggerSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        self._geometry = settings.volume.primitive()
        self._volume = Collider(self._geometry)
        # By entity, each made when it first comes near a trigger.
        self._shapes: dict[int, list[tuple[Anchor, Collider]]] = context.scene.shared(Trigger, dict)
        # A moving joint can carry a link outside the box that its entity started with.
        jointed = [
            any(j.moves for j in entity.joints.values()) for entity in self.target_table.entities
        ]
        self._reach = np.where(jointed, np.inf, self._volume.radius)

    def find_targets(self, truth: History, mount: Anchor, time: int) -> Signals:
        """Return a strength of 1 for each entity that overlaps the volume.

        An entity without shapes counts while its origin is inside.
        """
        X_WV = truth.pose_at(mount, time)
        strength = np.full(len(self.detectable), np.nan)
        for index in np.flatnonzero(self.within(self._reach, truth, X_WV.position, time)).tolist():
            shapes = self._shapes_of(index)
            if shapes:
                posed = ((shape, truth.pose_at(anchor, time)) for anchor, shape in shapes)
                inside = any(self._volume.overlaps(X_WV, shape, pose) for shape, pose in posed)
            else:
                inside = self._contains(X_WV, self.roots.at(truth, time).position[index])
            if inside:
                strength[index] = 1.0
        return {"strength": strength}

    def _shapes_of(self, index: int) -> list[tuple[Anchor, Collider]]:
        if index not in self._shapes:
            links = self.target_table.entities[index].links.values()
            self._shapes[index] = [
                (link.anchor.at(s.pose), Collider(s.geometry))
                for link in links
                for s in shapes_of(link)
            ]
        return self._shapes[index]

    def _contains(self, X_WV: Pose, point: Floats) -> bool:
        local = X_WV.inverse().apply(point)
        match self._geometry:
            case Box(size):
                return bool((2 * np.abs(local) <= size).all())
            case Sphere(radius):
                return bool(local @ local <= radius**2)
            case Cylinder(radius, length):
                return bool(local[:2] @ local[:2] <= radius**2 and 2 * abs(local[2]) <= length)


PROXIMITY = SensorType(ProximitySettings, Proximity, DetectionsMessages)
TRIGGER = SensorType(TriggerSettings, Trigger, DetectionsMessages)
