"""Light between directed emitters and detectors, which both face along their −z axis.

    I / d² · c_e · c_d

I is an emitter's intensity, d the distance, and c_e and c_d the characteristic curves. A handler
may add reflected light.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Layers, NonNegative, Settings
from bm_sensors.perception.light_reflection import AngularPattern, Endpoint, Reflections, arccos_deg
from bm_sensors.perception.targets import AnchorStates
from bm_sensors.scene.caster import Exclusions
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.scene import NEAREST, Scene
from bm_sensors.truth.history import History
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.perception_settings import LightEmitterSettings


class LightHandlerSettings(Settings):
    """One wavelength or modulation. Its detectors see only its own emitters."""

    ignore_threshold: NonNegative = 0.0
    """An emitter that would add no more than this is skipped, before any ray is cast."""
    ray_threshold: NonNegative = 0.0
    """rviz shows a ray to each emitter that adds more than this."""
    reflections: bool = False
    """Add light that surfaces scatter once."""
    reflection_rays: Annotated[int, Field(ge=1, le=100_000)] = 256
    """For each emitter and each detector."""
    layers: Layers | None = None
    """The entity layers that block and reflect. By default all."""

    @model_validator(mode="after")
    def _rays_are_used(self) -> LightHandlerSettings:
        if self.given("reflection_rays") and not self.reflections:
            raise ValueError("reflection_rays needs reflections: true")
        return self


class Emitter:
    """A light emitter on a link. `rays` sample its cone for reflections."""

    def __init__(
        self,
        path: str,
        settings: LightEmitterSettings,
        model: WorldModel,
        link: PlacedLink,
        rays: int,
    ) -> None:
        self.path = path
        self.settings = settings
        X_LE = settings.pose.resolve()
        self.anchor = link.anchor.at(X_LE)
        self.housing = Housing.around(model, link, X_LE)
        self.pattern = AngularPattern(settings.curve_deg, rays)


class LightHandler(NamedTuple):
    """One entry of `light_handlers`, with the emitters that belong to it."""

    settings: LightHandlerSettings
    emitters: tuple[Emitter, ...]


@dataclass(frozen=True, eq=False)
class ReceivedLight:
    """The light that reaches one detector, with a row for each emitter."""

    direct: Floats
    reflected: Floats
    sources: Floats  # the emitters' positions in the world
    spots: Floats  # where the most reflected light comes from


class LightTransport:
    """Carries the light of one handler's emitters to its detectors, during one run."""

    def __init__(self, handler: LightHandler, scene: Scene) -> None:
        self.settings, self.emitters = handler
        self._scene = scene
        self._states = AnchorStates([emitter.anchor for emitter in self.emitters])
        self._intensity = np.array([e.settings.intensity for e in self.emitters], float)
        curves = [str(emitter.settings.curve_deg) for emitter in self.emitters]
        self._first_with_same_curve = np.array([curves.index(curve) for curve in curves], int)

    def received(self, truth: History, time: int, detector: Endpoint, on: Bools) -> ReceivedLight:
        """Return what reaches a detector from the emitters that are switched `on`."""
        X_WE = self._states.at(truth, time).pose
        light = ReceivedLight(
            np.zeros(len(on)), np.zeros(len(on)), X_WE.position, X_WE.position.copy()
        )
        which, intensity = self._unobstructed(X_WE, detector, on)
        if len(which):
            housings = [self.emitters[index].housing for index in which.tolist()]
            exclude = Exclusions((detector.housing,), end_housings=housings)
            start, ends = detector.pose.position, X_WE.position[which]
            blocked = self._scene.blocked(truth, time, start, ends, exclude, self.settings.layers)
            light.direct[which] = np.where(blocked, 0, intensity)
        if self.settings.reflections and on.any():
            reflections = Reflections(self._scene, self.settings.layers, truth, time, detector)
            threshold = self.settings.ignore_threshold
            for index in np.flatnonzero(on).tolist():
                emitter = self.emitters[index]
                source = Endpoint(emitter.anchor, X_WE[index], emitter.pattern, emitter.housing)
                found = reflections.from_emitter(source, emitter.settings.intensity, threshold)
                if found is not None:
                    light.reflected[index], light.spots[index] = found
        return light

    def _unobstructed(self, X_WE: Pose, detector: Endpoint, on: Bools) -> tuple[Ints, Floats]:
        """Return the emitters that would exceed the threshold in free space, and their light."""
        threshold = self.settings.ignore_threshold
        offsets = X_WE.position - detector.pose.position
        distance = np.linalg.norm(offsets, axis=1)
        # The curves are at most 1, so each factor can only lower the value.
        value = self._intensity / np.maximum(distance, NEAREST) ** 2
        which = np.flatnonzero(on & (value > threshold))
        coincide = distance[which] < NEAREST
        unit = offsets[which] / np.maximum(distance[which], NEAREST)[:, None]

        cos_emitter = (unit * X_WE.rotation[which, :, 2]).sum(1)
        off_axis = arccos_deg(np.where(coincide, 1, cos_emitter))
        curves = self._first_with_same_curve[which]
        for first in np.unique(curves):
            same = curves == first
            value[which[same]] *= self.emitters[first].pattern.curve(off_axis[same])
        cos_detector = -(unit * detector.pose.rotation[:, 2]).sum(1)
        value[which] *= detector.pattern.curve(arccos_deg(np.where(coincide, 1, cos_detector)))
        which = which[value[which] > threshold]
        return which, value[which]
