"""Adds the lights and sky of robot and world files to a scenario's, whose own keys win."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import Problem
from bm_sensors.core.frames import rotate
from bm_sensors.formats.description import Description, Light
from bm_sensors.scene.lighting import (
    AmbientSettings,
    LampSettings,
    LightingSettings,
    SkySettings,
    SunSettings,
)
from bm_sensors.world.model import PlacedLink, WorldModel

_MAX_LAMPS = 256  # each costs every pixel within its range
_FAR_AWAY = 1e5  # metres, from where a lamp stands in for a second sun
_METER_BELOW = 2.0  # metres, about from a ceiling lamp to the floor
_MIN_HEADROOM = 0.3  # of a pixel's range, which lamps may fill however bright the ambient light is


def with_lights_of(
    descriptions: Mapping[str, Description], model: WorldModel, own: LightingSettings
) -> tuple[LightingSettings, list[Problem]]:
    """Return the scenario's `own` lighting merged with that of its files, and any warnings.

    The warnings matter only to a colour camera.
    """
    lamps: dict[str, LampSettings] = {}
    sun: SunSettings | None = None
    ambient = AmbientSettings()
    sky = SkySettings()
    remarks = []
    world_is_lit = False  # by lamps of its own, in which case it gets no default sun
    if not own.imported:
        descriptions = {}
    for name, description in descriptions.items():
        if description.world and description.world.background:
            background = np.clip(description.world.background, 0, 1).tolist()
            sky = SkySettings(zenith=background, horizon=background)
        left_out = []
        dimming = _dimming(description, model, name) if description.is_world else 1.0
        for index, light in enumerate(description.lights):
            link = model.link_of(model.entities[name], light.link or None)
            if light.kind == "ambient":
                ambient = AmbientSettings(**_intensity_and_color(light))
            elif max(light.color) <= 0:
                world_is_lit |= description.is_world  # a light that is switched off leaves it dark
            elif light.kind == "directional" and sun is None:
                sun = _sun(light, link)
            elif len(lamps) == _MAX_LAMPS:
                left_out.append(light.name)
            elif light.kind == "directional":
                lamps[f"{name}/{index}"] = _further_sun(light, link)
            else:
                lamps[f"{name}/{index}"] = _lamp(light, link, dimming)
                world_is_lit |= description.is_world
        if left_out:
            cause = f"beyond one sun and {_MAX_LAMPS} lamps, lights are left out: "
            remarks.append(Problem(cause + ", ".join(left_out), key=("entities", name)))
    if sun is None:
        sun = SunSettings(intensity=0.0) if world_is_lit else SunSettings()
    merged = {
        "sun": sun.model_copy(update=own.sun.model_dump(exclude_unset=True)),
        "ambient": ambient.model_copy(update=own.ambient.model_dump(exclude_unset=True)),
        "sky": sky.model_copy(update=own.sky.model_dump(exclude_unset=True)),
        "lamps": lamps | own.lamps,
    }
    return own.model_copy(update=merged), remarks


def _intensity_and_color(light: Light) -> dict[str, Any]:
    peak = max(light.color)
    if peak <= 0:
        return {"intensity": 0.0}
    return {"intensity": min(peak, 1e6), "color": [part / peak for part in light.color]}


def _sun(light: Light, link: PlacedLink) -> SunSettings:
    toward = -rotate(light.pose.rotation, np.array(light.direction))
    for above in link.ancestry():
        toward = rotate(above.origin.rotation, toward)
    x, y, z = toward.tolist()
    return SunSettings(
        azimuth_deg=math.degrees(math.atan2(y, x)),
        elevation_deg=math.degrees(math.atan2(z, math.hypot(x, y))),
        cast_shadows=light.cast_shadows,
        **_intensity_and_color(light),
    )


def _further_sun(light: Light, link: PlacedLink) -> LampSettings:
    direction = rotate(light.pose.rotation, np.array(light.direction))
    xyz = direction * -_FAR_AWAY / max(float(np.linalg.norm(direction)), 1e-9)
    return LampSettings(
        parent=link.path,
        xyz=xyz.tolist(),
        attenuation=[1.0, 0.0, 0.0],
        cast_shadows=light.cast_shadows,
        **_intensity_and_color(light),
    )


def _dimming(world: Description, model: WorldModel, entity: str) -> float:
    """Return the factor, at most 1, that dims a world's lamps to fit the nominal exposure.

    The light on a level surface is measured below each lamp, as by a photographer's meter. The
    median reading may fill what the ambient light leaves of a pixel's range.
    """
    lit = [light for light in world.lights if max(light.color) > 0]
    lamps = [light for light in lit if light.kind not in ("ambient", "directional")][:_MAX_LAMPS]
    if not lamps:
        return 1.0
    places = np.array([_place(lamp, model, entity) for lamp in lamps])
    readings = np.zeros(len(lamps))
    for index, lamp in enumerate(lamps):
        offsets = places[index] - places + (0, 0, _METER_BELOW)
        distance = np.maximum(np.linalg.norm(offsets, axis=1), 1e-3)
        constant, by_distance, by_square = _attenuation(lamp)
        fading = constant + by_distance * distance + by_square * distance**2
        reached = distance <= (math.inf if lamp.range is None else lamp.range)
        if lamp.cone is not None:
            reached &= np.arange(len(lamps)) == index  # spot lights seldom overlap
        cosine = np.maximum(offsets[:, 2], 0) / distance
        readings += reached * max(lamp.color) * cosine / fading
    ambients = [max(light.color) for light in world.lights if light.kind == "ambient"]
    headroom = max(1 - max(ambients, default=AmbientSettings().intensity), _MIN_HEADROOM)
    return headroom / max(statistics.median(readings.tolist()), headroom)


def _place(light: Light, model: WorldModel, entity: str) -> Floats:
    """Return a light's position in the world at the start."""
    position = light.pose.position
    for above in model.link_of(model.entities[entity], light.link or None).ancestry():
        position = above.origin.apply(position)
    return position


def _attenuation(light: Light) -> list[float]:
    terms = [min(max(term, 0.0), 1e6) for term in light.attenuation]
    return terms if max(terms) > 1e-6 else [1.0, 0.0, 0.0]


def _lamp(light: Light, link: PlacedLink, dimming: float) -> LampSettings:
    keys = _intensity_and_color(light)
    keys["intensity"] *= dimming
    if light.cone is not None and any(light.direction):
        inner, outer = np.clip(np.degrees(light.cone), 0, 360).tolist()
        keys["cone_deg"] = [min(inner, outer), outer]
        keys["cone_falloff"] = min(max(light.cone_falloff, 0.0), 1e6)
        keys["direction"] = rotate(light.pose.rotation, np.array(light.direction)).tolist()
    return LampSettings(
        parent=link.path,
        xyz=light.pose.position.tolist(),
        attenuation=_attenuation(light),
        range=None if light.range is None else min(max(light.range, 1e-3), 1e6),
        cast_shadows=light.cast_shadows,
        **keys,
    )
