"""Draws the places of the entities that have a `random_pose`, and holds those without a motion."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.truth.state import at_rest, resting_at
from bm_sensors.world.floor.extent import extent_of, standing_height
from bm_sensors.world.floor.free import free_floor
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.motion.base import Motion, MotionModel, MovingEntity, Stretch

_TRIES = 16  # places that are drawn before the whole floor is searched
_Disc = tuple[complex, float]  # its centre as x + iy, and its radius


def draw_poses(
    model: WorldModel, seed: int, bodies: Floats, kept: Collection[str]
) -> dict[str, Pose]:
    """Return a pose for each entity that has a `random_pose` and is not among the `kept`.

    They keep clear of each other, and of the other moving entities at their states in `bodies`.
    The widest are placed first. Raises `InputError` if one finds no room.
    """
    waiting = [e for e in model.entities.values() if e.settings.random_pose and e.name not in kept]
    if not waiting:
        return {}
    names = {entity.name for entity in waiting}
    taken = [
        (*entity.root.anchor.state(bodies).position[:2], _radius(entity))
        for entity in model.entities.values()
        if entity.root.moves and entity.name not in names
    ]
    discs = [(complex(x, y), radius) for x, y, radius in taken]
    poses = {}
    for entity in sorted(waiting, key=lambda entity: (-_radius(entity), entity.name)):
        with under("entities", entity.name, "random_pose"):
            poses[entity.name] = pose = _draw(model, entity, seed, discs)
        discs.append((complex(*pose.position[:2]), _radius(entity)))
    return poses


def _radius(entity: Entity) -> float:
    extent = extent_of(entity)
    return extent.radius if extent else 0.0


def _draw(model: WorldModel, entity: Entity, seed: int, discs: Sequence[_Disc]) -> Pose:
    settings = entity.settings.random_pose
    assert settings is not None
    floor = free_floor(model, settings.area)
    reach = _radius(entity) + settings.clearance
    # A cell's clearance is that of its centre, and only about right along a diagonal.
    cells = floor.room_for(round(reach + floor.resolution, 3))
    random = RandomKey((seed, "/random_pose", entity.name, entity.since)).generator()
    x, y, turn = (random.random(3) - 0.5).tolist()
    off_centre = complex(x, y) * floor.resolution

    def place_among(candidates: Ints, tries: int) -> complex | None:
        for _ in range(tries if len(candidates) else 0):
            point = floor.centre(int(candidates[random.integers(len(candidates))])) + off_centre
            if all(abs(point - centre) >= reach + radius for centre, radius in discs):
                return point
        return None

    point = place_among(cells, _TRIES)
    if point is None:
        points = floor.centres(cells) @ (1, 1j) + off_centre
        for centre, radius in discs:
            is_clear = np.abs(points - centre) >= reach + radius
            cells, points = cells[is_clear], points[is_clear]
        point = place_among(cells, _TRIES)
    if point is None:
        cause = f"the free floor has no room left for something that needs {2 * reach:.2f} m across"
        raise setting_error(cause + "; place fewer, or give a larger area or a smaller clearance")
    z = floor.height_under(point) + standing_height(entity)
    cos, sin = math.cos(math.tau * turn), math.sin(math.tau * turn)
    heading = np.array(((cos, -sin, 0), (sin, cos, 0), (0, 0, 1)))
    return Pose(np.array((point.real, point.imag, z)), heading @ entity.root.origin.rotation)


class Standing(MotionModel):
    """Stands for no motion, in an entity that needs a body all the same."""


class StandingMotion(Motion):
    """Holds entities where they were last put."""

    def __init__(self, entities: Sequence[MovingEntity[Standing]], model: WorldModel) -> None:
        self._rows = {entity.name: row for row, entity in enumerate(entities)}
        self._bodies = np.array([entity.body for entity in entities], int)
        self._model = model
        self._states = at_rest(len(entities))

    def __len__(self) -> int:
        return len(self._rows)

    def take_over(self, previous: StandingMotion, kept: Collection[str], now: int) -> None:
        """Leave the kept entities where they stand."""
        for name in self._rows.keys() & kept:
            self._states[self._rows[name]] = previous._states[previous._rows[name]]

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Hold an entity at a pose from now on. One that something carries is left to the world."""
        if entity not in self._rows or self._model.entities[entity].root.parent:
            return False
        row = self._rows[entity]
        X_MB = self._model.bodies[self._bodies[row]].mount.offset.inverse() @ X_WB
        self._states[row] = resting_at(X_MB)
        return True

    def advance(self, stretch: Stretch) -> None:
        """Write the states, which do not change."""
        stretch.roots[:, self._bodies] = self._states
