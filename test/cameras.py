"""Runs a camera through its station, and decodes what it publishes."""

from collections import defaultdict

import numpy as np
from engines import serialized

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario

# An upright surface gets three quarters of the ambient light, and so shows its own colour.
FLAT = {"sun": {"intensity": 0}, "ambient": {"intensity": 4 / 3}}
_TYPES = {"32FC1": "<f4", "32SC1": "<i4", "16UC1": "<u2"}


def pixels(image):
    rows = image.data.view(_TYPES.get(image.encoding, "u1")).reshape(image.height, image.width, -1)
    return rows[..., 0] if rows.shape[2] == 1 else rows


def published(path, wanted=lambda spec: not spec.on_request, threads=1):
    """By topic, every message of every sensor."""
    scenario, codec = compile_scenario(path, threads=threads), codec_in_use()
    found = defaultdict(list)
    for spec, _, data in serialized(scenario, wanted=wanted, world=False):
        found[spec.topic].append(codec.deserialize(data, spec.type))
    return dict(found)


def camera(**keys):
    return {"type": "camera", "parent": "rig", "rate": 10, "width": 160, "height": 120, **keys}


def shoot(bench, entities, rig=None, top=None, **keys):
    """One capture of the camera `cam`, by the tails of its topics. Images are arrays."""
    sensors, top = {"cam": camera(**keys)}, {"duration": 0.1, "lighting": FLAT} | (top or {})
    found = published(bench.write({"rig": rig or {}, **entities}, sensors, **top))
    return {
        topic.replace("cam/", ""): pixels(first) if hasattr(first, "encoding") else first
        for topic, (first, *_) in found.items()
    }


def by_name(labels):
    return {label.name: label for label in labels.objects}


def srgb(light):
    """IEC 61966-2-1, as an 8-bit level."""
    light = np.clip(light, 0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def colored(*rgb):
    return {"material": {"color": list(rgb * 3)[:3]}}
