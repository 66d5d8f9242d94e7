"""Draws the places of the entities that have a `random_pose`, and holds those without a motion."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.truth.state import at_rest, resting_at
from bm_sensors.world.floor.extent import radius_of, standing_height, walking_radius
from bm_sensors.world.floor.free import FreeFloor, free_floor
from bm_sensors.world.floor.routes import routes_for
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.motion.base import Motion, MotionModel, MovingEntity, Stretch
from bm_sensors.world.people.settings import WanderSettings

_TRIES = 16  # places that are drawn before the whole floor is searched
_CLEARANCE = 0.3  # m
_SQUEEZED = 0.08  # m


class _Disc(NamedTuple):
    centre: complex  # as x + iy
    radius: float
    wanders: bool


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
    discs = [
        _disc(entity, entity.root.anchor.state(bodies).position)
        for entity in model.entities.values()
        if entity.root.moves and entity.name not in names
    ]
    poses = {}
    for entity in sorted(waiting, key=lambda entity: (-radius_of(entity), entity.name)):
        with under("entities", entity.name, "random_pose"):
            poses[entity.name] = pose = _draw(model, entity, seed, discs)
        discs.append(_disc(entity, pose.position))
    return poses


def _wanders(entity: Entity) -> bool:
    return isinstance(entity.settings.motion, WanderSettings)


def _disc(entity: Entity, position: Floats) -> _Disc:
    return _Disc(complex(*position[:2]), radius_of(entity), _wanders(entity))


def _draw(model: WorldModel, entity: Entity, seed: int, discs: Sequence[_Disc]) -> Pose:
    settings = entity.settings.random_pose
    assert settings is not None
    floor = free_floor(model, settings.area)
    radius = radius_of(entity)
    roomy = reach = radius + (_CLEARANCE if settings.clearance is None else settings.clearance)
    random = RandomKey((seed, "/random_pose", entity.name, entity.since)).generator()
    x, y, turn = (random.random(3) - 0.5).tolist()
    off_centre = complex(x, y) * floor.resolution
    taken = [(d.centre, d.radius + reach) for d in discs]
    point = _free_point(floor, _room_for(floor, entity, reach), taken, off_centre, random)
    may_squeeze = settings.clearance is None and _wanders(entity)
    if point is None and may_squeeze:
        reach = radius + _SQUEEZED
        taken = [(d.centre, d.radius + (reach if d.wanders else roomy)) for d in discs]
        point = _free_point(floor, _room_for(floor, entity, reach), taken, off_centre, random)
    if point is None:
        cause = f"the free floor has no room left for something that needs {2 * reach:.2f} m across"
        advice = "; place fewer, or give a larger area"
        raise setting_error(cause + advice + ("" if may_squeeze else " or a smaller clearance"))
    z = floor.height_under(point) + standing_height(entity)
    cos, sin = math.cos(math.tau * turn), math.sin(math.tau * turn)
    heading = np.array(((cos, -sin, 0), (sin, cos, 0), (0, 0, 1)))
    return Pose(np.array((point.real, point.imag, z)), heading @ entity.root.origin.rotation)


def _room_for(floor: FreeFloor, entity: Entity, reach: float) -> Ints:
    """The cells that are `reach` from the walls, and for a wanderer have a way to its goals."""
    # A cell's clearance is that of its centre, and only about right along a diagonal.
    clearance = round(reach + floor.resolution, 3)
    cells, motion = floor.room_for(clearance), entity.settings.motion
    if not isinstance(motion, WanderSettings):
        return cells
    routes = routes_for(floor, walking_radius(entity))
    part = routes.main_part
    if motion.goals:
        part = int(routes.parts(floor.cell(complex(*motion.goals[0]))))

    def connected() -> Ints:
        pool = (
            cells if part in routes.parts(cells) else np.flatnonzero(floor.clearance >= clearance)
        )
        return np.asarray(pool[routes.parts(pool) == part])

    return floor.derived((routes, clearance, part), connected)


def _free_point(
    floor: FreeFloor,
    cells: Ints,
    taken: Sequence[tuple[complex, float]],
    off_centre: complex,
    random: np.random.Generator,
) -> complex | None:
    """Draw a point in one of the `cells`, and outside the `taken` circles."""

    def among(candidates: Ints) -> complex | None:
        for _ in range(_TRIES if len(candidates) else 0):
            point = floor.centre(int(candidates[random.integers(len(candidates))])) + off_centre
            if all(abs(point - centre) >= radius for centre, radius in taken):
                return point
        return None

    point = among(cells)
    if point is not None:
        return point
    points = floor.centres(cells) @ (1, 1j) + off_centre
    for centre, radius in taken:
        is_clear = np.abs(points - centre) >= radius
        cells, points = cells[is_clear], points[is_clear]
    return among(cells)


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
