"""Light between directed emitters and detectors, which both face along their −z axis.

    direct      I / d² · c_e · c_d
    reflected   Σ I · c_e · ΔΩ · ρ/π · cos θ / d² · c_d

I is an emitter's intensity, d a distance, and c_e and c_d the characteristic curves. For reflection
the emitter's cone is split into rays of solid angle ΔΩ. Each lights a spot of reflectivity ρ, which
scatters by Lambert's law; θ is between the spot's normal and the detector.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.curves import Curve
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Layers, NonNegative, Settings
from bm_sensors.perception.roster import Frames
from bm_sensors.world.agent_settings import LightEmitterSettings
from bm_sensors.world.model import PlacedLink
from bm_sensors.world.scene import NEAREST, Scene
from bm_sensors.world.scene_part import Beams
from bm_sensors.world.truth import History


class LightHandlerSettings(Settings):
    """One wavelength or modulation. Its detectors see only its own emitters."""

    ignore_threshold: NonNegative = 0.0
    """An emitter that would add no more than this is skipped, before any ray is cast."""
    ray_threshold: NonNegative = 0.0
    """rviz shows a ray to each emitter that adds more than this."""
    reflections: bool = False
    """Add light that surfaces scatter once."""
    reflection_rays: Annotated[int, Field(ge=1, le=100_000)] = 256
    """For each emitter."""
    layers: Layers | None = None
    """The entity layers that block and reflect. By default all."""

    @model_validator(mode="after")
    def _rays_are_used(self) -> LightHandlerSettings:
        if self.given("reflection_rays") and not self.reflections:
            raise ValueError("reflection_rays needs reflections: true")
        return self


class Emitter:
    def __init__(
        self, path: str, settings: LightEmitterSettings, link: PlacedLink, rays: int
    ) -> None:
        self.path, self.settings, self._rays = path, settings, rays
        self.anchor, self.housing = link.anchor.at(settings.pose.resolve()), link.housing()
        self.curve = Curve(settings.curve_deg)

    @cached_property
    def fan(self) -> tuple[Beams, Floats]:
        """Directions that fill its cone evenly, on a Fibonacci spiral, and the flux along each."""
        points = self.settings.curve_deg
        lit = [index for index, (_, value) in enumerate(points) if value > 0]
        edge = 180.0 if not lit or lit[-1] == len(points) - 1 else points[lit[-1] + 1][0]
        cap, index = 1 - math.cos(math.radians(edge)), np.arange(self._rays)
        along, turn = 1 - cap * (index + 0.5) / self._rays, index * math.pi * (3 - math.sqrt(5))
        across = np.sqrt(1 - along * along)
        directions = np.column_stack((across * np.cos(turn), across * np.sin(turn), -along))
        flux = self.settings.intensity * self.curve(_degrees(along)) * math.tau * cap / self._rays
        return Beams(directions[None]), flux


@dataclass(frozen=True)
class Eye:
    """A detector at one time."""

    pose: Pose
    curve: Curve
    housing: int  # its id in the scene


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
        self._housings = np.array([scene.id_of(emitter.housing) for emitter in emitters], int)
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
        off_axis = _degrees(np.where(coincide, 1, (unit * sources.rotation[which, :, 2]).sum(1)))
        for first in np.unique(self._alike[which]):
            same = self._alike[which] == first
            value[which[same]] *= self.emitters[first].curve(off_axis[same])
        value[which] *= eye.curve(
            _degrees(np.where(coincide, 1, -(unit * eye.pose.rotation[:, 2]).sum(1)))
        )
        if len(which := which[value[which] > ignored]):
            ends, ids = sources.position[which], (eye.housing, self._housings[which])
            blocked = self._scene.blocked(
                truth, time, eye.pose.position, ends, ids, self.settings.layers
            )
            light.direct[which] = np.where(blocked, 0, value[which])
        for index in np.flatnonzero(lit).tolist() if self.settings.reflections else ():
            self._reflect(truth, time, eye, index, sources[index], light)
        return light

    def _reflect(
        self, truth: History, time: int, eye: Eye, index: int, source: Pose, light: Light
    ) -> None:
        emitter, layers = self.emitters[index], self.settings.layers
        beams, flux = emitter.fan
        hits = self._scene.cast(
            truth,
            emitter.anchor,
            np.array([time]),
            beams,
            layers=layers,
            exclude=emitter.housing,
            normals=True,
        )
        hit = np.isfinite(hits.distance[0])
        assert hits.normals is not None
        normals = (source.rotation @ hits.normals[0, hit, :, None])[..., 0]
        spots = source.apply(beams.directions[0, hit] * hits.distance[0, hit, None])
        towards = eye.pose.position - spots
        distance = np.maximum(np.linalg.norm(towards, axis=1), NEAREST)
        unit = towards / distance[:, None]
        value = (
            flux[hit] * hits.reflectivity[0, hit] / math.pi * np.maximum((unit * normals).sum(1), 0)
        )
        value *= eye.curve(_degrees((unit * eye.pose.rotation[:, 2]).sum(1))) / distance**2
        if value.sum() <= self.settings.ignore_threshold:
            return
        spots, value = spots[value > 0], value[value > 0]
        ids = (eye.housing, np.full(len(spots), self._housings[index]))
        value[self._scene.blocked(truth, time, eye.pose.position, spots, ids, layers)] = 0
        light.reflected[index], light.spots[index] = value.sum(), spots[value.argmax()]


def _degrees(cosine: Floats) -> Floats:
    angle: Floats = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
    return angle
