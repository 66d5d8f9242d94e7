"""Loose models: those of an SDF world that are not static, and that can therefore be pushed.

Each is one rigid body of the world's entity. It is mounted where the file puts it, so it needs no
motion to stay there.
"""

from __future__ import annotations

from bm_sensors.core.frames import Pose
from bm_sensors.truth.records import STATIC
from bm_sensors.world.model import PlacedLink, WorldModel


def loose_bodies(model: WorldModel) -> frozenset[int]:
    """Return the bodies of all loose models."""

    def find() -> frozenset[int]:
        return frozenset(row for row, body in enumerate(model.bodies) if body.is_loose)

    return model.derived(loose_bodies, find)


def is_loose(model: WorldModel, link: PlacedLink) -> bool:
    """Tell whether a link is part of a loose model, or is fixed to one."""
    return link.anchor.body in loose_bodies(model)


def scenery_pose(model: WorldModel, link: PlacedLink) -> Pose | None:
    """Return where a fixed or a loose link is at the start, or None for one that has a motion."""
    body, offset = link.anchor
    if body == STATIC:
        return offset
    return model.bodies[body].mount.offset @ offset if model.bodies[body].is_loose else None
