"""Answers questions about a sensor, so that callers need not know its optional interfaces."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from bm_sensors.core.frames import Pose
from bm_sensors.pipeline.interfaces import ContactSensing, Imaging, MultiTopic, RayCasting
from bm_sensors.pipeline.sensor import Sensor
from bm_sensors.scene.housing import Housing


def topic(sensor: Sensor[Any]) -> str:
    """Return its own topic."""
    if isinstance(sensor, Imaging):
        return sensor.topic
    written: str | None = sensor.settings.topic
    return written or sensor.context.name


def other_topics(sensor: Sensor[Any]) -> dict[str, str]:
    """Return its further topics, by suffix."""
    if not isinstance(sensor, MultiTopic):
        return {}
    name = sensor.context.name
    return {suffix: sensor.topic_of(suffix) or f"{name}/{suffix}" for suffix in sensor.extra_topics}


def data_frame(sensor: Sensor[Any]) -> tuple[str, Pose] | None:
    """Return the name and pose of a child frame that its messages are in, if it has one."""
    return sensor.data_frame if isinstance(sensor, Imaging) else None


def contacts_of(sensor: Sensor[Any]) -> Collection[str]:
    """Return the entities and links whose contacts it reads."""
    return sensor.contacts_of if isinstance(sensor, ContactSensing) else ()


def housing(sensor: Sensor[Any]) -> Housing:
    """Return the shapes that its rays pass through."""
    return sensor.housing if isinstance(sensor, RayCasting) else Housing()
