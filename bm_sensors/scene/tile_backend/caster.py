"""Casts beams and rays in the compiled library, and leaves lines of sight to Open3D."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.scene.caster import Blockers, CastContext, Exclusions, RayCaster, resting_state
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams, HitFields, Hits
from bm_sensors.scene.surface import Surface
from bm_sensors.scene.tile_backend.query import empty_fields, world_rays
from bm_sensors.scene.tile_backend.stage import Stage
from bm_sensors.scene.tile_backend.tiling import Tiling, tiling_of
from bm_sensors.scene.tile_backend.trees import TreePool
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import packed_pose

_MAX_REMEMBERED = 16  # results for one set of beams
_RAY_FIELDS = HitFields(normals=True, surfaces=True)


class _Shared:
    """What all the casters that were selected from one have in common."""

    def __init__(self, pool: TreePool, lanes: int) -> None:
        self.pool = pool
        self.lanes = lanes
        self._tilings: WeakKeyDictionary[Beams, dict[int, Tiling]] = WeakKeyDictionary()

    def tiling(self, beams: Beams, rows: int) -> Tiling:
        """Return the tiling of beams that fire at `rows` instants."""
        known = self._tilings.get(beams.pattern)
        if known is None:
            known = self._tilings[beams.pattern] = {}
        if rows not in known:
            known[rows] = tiling_of(self.lanes, rows, beams.directions, sort=True)
        return known[rows]

    @cached_property
    def open3d(self) -> RayCaster:
        from bm_sensors.scene.open3d_backend.caster import Open3dCaster

        return Open3dCaster()


class TileCaster(RayCaster):
    """Casts at no surfaces, until `select` gives it some.

    `lanes` is the width of the vector instructions: 4, or 8 on a processor with AVX2. Both give the
    same bits.
    """

    def __init__(self, lanes: int = native.MAX_LANES) -> None:
        self._shared = _Shared(TreePool(), lanes)
        self._surfaces: Sequence[Surface] = ()
        self._stages: dict[frozenset[str] | None, Stage] = {}
        self._open3d: RayCaster | None = None

    def select(self, surfaces: Sequence[Surface]) -> TileCaster:
        caster = TileCaster()
        caster._shared, caster._surfaces = self._shared, surfaces
        return caster

    def successor(self, surfaces: Collection[Surface]) -> TileCaster:
        caster, shared = TileCaster(), self._shared
        caster._shared = _Shared(shared.pool.retaining(surfaces), shared.lanes)
        if "open3d" in vars(shared):
            caster._shared.open3d = shared.open3d.successor(surfaces)
        return caster

    @property
    def scattered(self) -> RayCaster:
        """Open3D's caster for the same surfaces. Tiles gain nothing on rays that go all ways."""
        if self._open3d is None:
            self._open3d = self._shared.open3d.select(self._surfaces)
        return self._open3d

    def prepare(self, layers: Collection[str] | None, lines: bool) -> None:
        if lines:
            self.scattered.prepare(layers, lines)
        else:
            self._stage(layers).build()

    def cast_beams(
        self,
        context: CastContext,
        truth: History,
        sensor: Anchor,
        times: Ints,
        beams: Beams,
        layers: Collection[str] | None,
        housing: Housing | None,
        fields: HitFields,
    ) -> Hits:
        stage = self._stage(layers)
        sweep = stage.sweep(truth, times)
        frames, frame_trees = stage.frames(truth, times)

        def cast() -> Hits:
            # The fields of `Rays`, as a plain tuple is quicker to make.
            frame = (False, sensor.body, packed_pose(sensor.offset))
            rays = (*frame, times, *beams.planes, None, None, frames, frame_trees)
            tiling = self._shared.tiling(beams, len(times))
            found = empty_fields((len(times), len(tiling.order)), fields)
            scene = (stage.patches(housing), sweep, truth.timeline)
            native.cast(found, rays, tiling, *scene, context.threads, context.pause)
            return Hits(*found)

        if context.memory is None or sweep.moves:
            return cast()
        bodies = {sensor.body, *stage.bodies}
        poses = b"" if bodies == {STATIC} else resting_state(truth, times, bodies)
        if poses is None:
            return cast()
        # Nothing moves, so the same beams meet the same again.
        memory = context.memory.setdefault(beams, {})
        key, state = (stage, sensor, len(times), housing, fields), (poses, frame_trees)
        if key not in memory or memory[key][0] != state or (memory[key][1] != frames).any():
            if len(memory) >= _MAX_REMEMBERED:
                memory.clear()
            memory[key] = (state, frames, cast())
        kept = vars(memory[key][2]).items()
        return Hits(**{name: values.copy() for name, values in kept if values is not None})

    def cast_rays(
        self,
        context: CastContext,
        truth: History,
        time: int | Ints,
        origins: Floats,
        directions: Floats,
        layers: Collection[str] | None,
        housing: Housing | None,
    ) -> Hits:
        stage = self._stage(layers)
        return Hits(
            *self._in_world(context, truth, time, origins, directions, None, stage, housing)
        )

    def occluded(
        self,
        context: CastContext,
        truth: History,
        time: int | Ints,
        origins: Floats,
        directions: Floats,
        reach: Floats,
        layers: Collection[str] | None,
    ) -> Bools:
        stage = self._stage(layers)
        found = self._in_world(context, truth, time, origins, directions, reach, stage, None)
        occluded: Bools = found[0] < np.inf
        return occluded

    def blocked(
        self,
        context: CastContext,
        truth: History,
        time: int,
        start: Floats,
        ends: Floats,
        blockers: Blockers,
        exclude: Exclusions,
    ) -> Bools:
        return self.scattered.blocked(context, truth, time, start, ends, blockers, exclude)

    def _stage(self, layers: Collection[str] | None) -> Stage:
        key = None if layers is None else frozenset(layers)
        if key not in self._stages:
            shown = [s for s in self._surfaces if key is None or s.layer in key]
            self._stages[key] = Stage(shown, self._shared.pool)
        return self._stages[key]

    def _in_world(
        self,
        context: CastContext,
        truth: History,
        time: int | Ints,
        origins: Floats,
        directions: Floats,
        reach: Floats | None,
        stage: Stage,
        housing: Housing | None,
    ) -> list[Array]:
        """Return the first fields of `Hits`. With a `reach`, only the distance to any hit."""
        shape, times = origins.shape[:-1], np.atleast_1d(time)
        if len(shape) > 1 and len(times) == 1:  # keep the rows of an image, for square tiles
            times = times.repeat(shape[0])
        if not len(times):
            times = np.array([truth.end])
        grid = (len(times), math.prod(shape) // len(times))
        origins, directions = origins.reshape(*grid, 3), directions.reshape(*grid, 3)
        rays = world_rays(
            times, origins, directions, None if reach is None else reach.reshape(grid)
        )
        frames, frame_trees = stage.frames(truth, times)
        rays = rays._replace(frames=frames, frame_trees=frame_trees)
        tiling = tiling_of(self._shared.lanes, len(times), directions, origins)
        found = empty_fields(shape, _RAY_FIELDS if reach is None else None)
        scene = (stage.patches(housing), stage.sweep(truth, times), truth.timeline)
        native.cast(found, rays, tiling, *scene, context.threads, context.pause)
        return [values for values in found if values is not None]
