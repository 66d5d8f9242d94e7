"""Light between directed emitters and detectors, which both face along their −z axis.

    I / d² · c_e · c_d

I is an emitter's intensity, d the distance, and c_e and c_d the characteristic curves. A handler
may add reflected light.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.settings import Layers, NonNegative, Settings
from bm_sensors.perception.light_reflection import Eye, Fan, Reflections, degrees
from bm_sensors.perception.targets import Frames
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.part import Exemptions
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
        self.path, self.settings = path, settings
        X_LE = settings.pose.resolve()
        self.anchor, self.housing = link.anchor.at(X_LE), Housing.around(model, link, X_LE)
        self.fan = Fan(settings.curve_deg, rays)


@dataclass(frozen=True, eq=False)
class Light:
    """By emitter."""

    direct: Floats
    reflected: Floats
    sources: Floats  # their positions
    spots: Floats  # where the most reflected light comes from


class LightHandler:
    def __init__(
        self, settings: LightHandlerSettings, emitters: list[Emitter], scene: Scene
    ) -> None:
        self.settings, self.emitters, self._scene = settings, emitters, scene
        self._frames = Frames([emitter.anchor for emitter in emitters])
        self._intensity = np.array([emitter.settings.intensity for emitter in emitters], float)
        curves = [str(emitter.settings.curve_deg) for emitter in emitters]
        self._alike = np.array([curves.index(curve) for curve in curves], int)

    def light(self, truth: History, time: int, eye: Eye, lit: Bools) -> Light:
        """What reaches a detector from the emitters that are `lit`."""
        sources = self._frames.at(truth, time).pose
        light = Light(
            np.zeros(len(lit)), np.zeros(len(lit)), sources.position, sources.position.copy()
        )
        ignored, towards = self.settings.ignore_threshold, sources.position - eye.pose.position
        distance = np.linalg.norm(towards, axis=1)
        # The curves are at most 1, so each factor can only lower the value.
        value = self._intensity / np.maximum(distance, NEAREST) ** 2
        which = np.flatnonzero(lit & (value > ignored))
        coincide, unit = (
            distance[which] < NEAREST,
            towards[which] / np.maximum(distance[which], NEAREST)[:, None],
        )
        off_axis = degrees(np.where(coincide, 1, (unit * sources.rotation[which, :, 2]).sum(1)))
        for first in np.unique(self._alike[which]):
            same = self._alike[which] == first
            value[which[same]] *= self.emitters[first].fan.curve(off_axis[same])
        value[which] *= eye.fan.curve(
            degrees(np.where(coincide, 1, -(unit * eye.pose.rotation[:, 2]).sum(1)))
        )
        if len(which := which[value[which] > ignored]):
            housings = [self.emitters[index].housing for index in which.tolist()]
            exempt = Exemptions((eye.housing,), far_housings=housings)
            ends, layers = sources.position[which], self.settings.layers
            blocked = self._scene.blocked(truth, time, eye.pose.position, ends, exempt, layers)
            light.direct[which] = np.where(blocked, 0, value[which])
        if self.settings.reflections and lit.any():
            reflections = Reflections(self._scene, self.settings.layers, truth, time, eye)
            for index in np.flatnonzero(lit).tolist():
                emitter = self.emitters[index]
                source = Eye(emitter.anchor, sources[index], emitter.fan, emitter.housing)
                found = reflections.of(source, emitter.settings.intensity, ignored)
                if found is not None:
                    light.reflected[index], light.spots[index] = found
        return light
