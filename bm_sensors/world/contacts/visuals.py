"""The visible shapes that no collision shape stands for.

They stop nothing and no sensor feels them, but a run in which a robot passes through one has not
shown that the robot keeps clear of what it sees.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.animation import AnimatedMesh
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Plane, Shape
from bm_sensors.truth.records import STATIC
from bm_sensors.world.contacts.collision import normal_of
from bm_sensors.world.contacts.shapes import ContactShape, placed_shapes
from bm_sensors.world.contacts.tiles import bounds_of
from bm_sensors.world.model import PlacedLink, WorldModel

_LINK_MARGIN = 0.01  # metres by which a visual may stand out from a collision shape that covers it
_BODY_MARGIN = 0.05  # and from the box around all collision shapes of a watched, moving body


def uncovered_visuals(model: WorldModel, watched: frozenset[str]) -> tuple[ContactShape, ...]:
    """Return the visuals that reach beyond their collision shapes, or that have none."""
    return model.derived((uncovered_visuals, watched), lambda: _find_uncovered(model, watched))


def _find_uncovered(model: WorldModel, watched: Collection[str]) -> tuple[ContactShape, ...]:
    corners: dict[int, list[Floats]] = defaultdict(list)
    for link in model.links():
        if link.anchor.body == STATIC or link.entity not in watched:
            continue  # an obstacle counts as it is seen
        for shape in link.link.collisions:
            corners[link.anchor.body].append(_bounds_in_body(link, shape))
    hulls = {body: bounds_of(np.vstack(each)) for body, each in corners.items()}

    def uncovered(link: PlacedLink) -> Iterator[Shape]:
        hull = hulls.get(link.anchor.body)
        for visual in link.shared(_standing_out, lambda: tuple(_standing_out(link.link))):
            if hull is None or not _contains(hull, _bounds_in_body(link, visual), _BODY_MARGIN):
                yield visual

    return placed_shapes(model, uncovered, solid=False)


def _standing_out(link: Link) -> Iterator[Shape]:
    """The visuals of a link that none of its own collision shapes covers."""
    for visual in link.visuals:
        if visual.transparency >= 1 or not visual.visibility_flags:
            continue
        if isinstance(visual.geometry, AnimatedMesh):
            continue  # its cylinder stands for it, as its limbs do not stay put
        if not any(_covers(collision, visual) for collision in link.collisions):
            yield visual


def _covers(collision: Shape, visual: Shape) -> bool:
    if collision is visual:
        return True
    X_CV = collision.pose.inverse() @ visual.pose
    if collision.geometry == visual.geometry:
        shift, turn = np.abs(X_CV.position).max(), np.abs(X_CV.rotation - np.eye(3)).max()
        if shift <= _LINK_MARGIN and turn <= 1e-6:
            return True
    match collision.geometry:
        case Box(size):
            box = np.outer((-0.5, 0.5), size)
            return _contains(box, _bounds(visual, collision.pose.inverse()), _LINK_MARGIN)
        case Plane(corners, _) as plane if isinstance(visual.geometry, Plane):
            heights = (X_CV.apply(visual.geometry.vertices) - corners[0]) @ normal_of(plane)
            return bool(heights.max() <= _LINK_MARGIN)
    return False


def _bounds_in_body(link: PlacedLink, shape: Shape) -> Floats:
    return link.shared((_bounds, shape), lambda: _bounds(shape, link.anchor.offset))


def _bounds(shape: Shape, X_AL: Pose) -> Floats:
    """The shape's box in a frame A, given its link's pose there."""
    return bounds_of((X_AL @ shape.pose).apply(triangulate(shape.geometry).vertices))


def _contains(outer: Floats, inner: Floats, slack: float) -> bool:
    return bool((inner[0] >= outer[0] - slack).all() and (inner[1] <= outer[1] + slack).all())
