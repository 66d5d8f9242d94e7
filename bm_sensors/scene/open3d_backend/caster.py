"""Casts each query at the parts that it may meet, and joins their answers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.scene.animation import Frames, frame_at
from bm_sensors.scene.caster import Blockers, CastContext, Exclusions, RayCaster, resting_state
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.open3d_backend.animated import AnimatedPart
from bm_sensors.scene.open3d_backend.culling import PartRays, cull_beams, cull_rays
from bm_sensors.scene.open3d_backend.division import Division, PartPool
from bm_sensors.scene.open3d_backend.lines import Lines, mark_blocked
from bm_sensors.scene.open3d_backend.merging import PartHits, nearest
from bm_sensors.scene.open3d_backend.moving_parts import cull_for_moving_parts
from bm_sensors.scene.open3d_backend.part import Part
from bm_sensors.scene.rays import Beams, HitFields, Hits
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import State, at_rest

_MAX_REMEMBERED = 16  # results for one set of beams
_RAY_FIELDS = HitFields(normals=True, surfaces=True)


class Open3dCaster(RayCaster):
    """Casts at `surfaces` through Open3D. Casters with one `pool` share their parts."""

    def __init__(self, surfaces: Sequence[Surface] = (), pool: PartPool | None = None) -> None:
        self._pool = pool or PartPool()
        self._division = Division(surfaces, self._pool)

    def select(self, surfaces: Sequence[Surface]) -> Open3dCaster:
        return Open3dCaster(surfaces, self._pool)

    def successor(self, surfaces: Collection[Surface]) -> Open3dCaster:
        return Open3dCaster(pool=self._pool.retaining(surfaces))

    def prepare(self, layers: Collection[str] | None, lines: bool) -> None:
        if lines:
            for part in self._division.for_lines(Blockers(layers)):
                if not isinstance(part, AnimatedPart):
                    part.plain.triangles.build()
        else:
            for part in self._division.for_rays(layers):
                part.build()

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
        parts = self._division.for_rays(layers, housing)
        # Static parts come first, because one that takes every ray can start the result.
        static = [part for part in parts if part.body == STATIC]
        own = [part for part in parts if part.body == sensor.body != STATIC]
        moving = [part for part in parts if part.body not in (STATIC, sensor.body)]
        capture = _Capture(truth, sensor, times, beams)
        memory: dict[object, tuple[bytes, list[PartHits]]] = {}
        if context.memory is not None:
            memory = context.memory.setdefault(beams, memory)

        answers: list[PartHits] = []
        for group in filter(None, (static, own, moving)):
            # What is fixed to the sensor, or at rest while the sensor is, looks the same again.
            bodies = {sensor.body, *(part.body for part in group)}
            state = b"" if len(bodies) == 1 else resting_state(truth, times, bodies)
            frames = _frames_of(group, truth, times)
            if state is not None and frames:
                state += frames.key()
            key = (*static, *group, sensor, len(times), housing, fields)
            if state is not None and key in memory and memory[key][0] == state:
                answers += memory[key][1]
                continue
            # What the scenery hides needs no rays.
            reach = None
            if answers and answers[0].indices is None:
                reach = answers[0].values["distance"].reshape(len(times), -1)
            culled = capture.rays_for(group, reach, frames)
            found = [
                part.cast(rays, context, housing, fields)
                for part, rays in _posed(culled, frames, beams.directions.shape[1])
            ]
            if state is not None:
                if len(memory) >= _MAX_REMEMBERED:
                    memory.clear()
                found = [hits.for_reuse() for hits in found]
                memory[key] = (state, found)
            answers += found
        return nearest(answers, (len(times), beams.directions.shape[1]), fields)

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
        parts = self._division.for_rays(layers, housing)
        answers = [
            part.cast(rays, context, housing, _RAY_FIELDS)
            for part, rays in _world_rays_for(parts, truth, time, origins, directions)
        ]
        return nearest(answers, origins.shape[:-1], _RAY_FIELDS)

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
        limits = reach.ravel()
        occluded = np.zeros(len(limits), bool)
        parts = self._division.for_rays(layers)
        for part, rays in _world_rays_for(parts, truth, time, origins, directions):
            occluded[rays.indices] |= part.occludes(rays, limits[rays.indices], context)
        return occluded.reshape(reach.shape)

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
        blocked = np.zeros(len(ends), bool)
        parts = self._division.for_lines(blockers)
        if not (parts and len(ends)):
            return blocked
        lines = Lines(start, ends)
        for part in parts:
            X_WB = None if part.body == STATIC else truth.bodies(time).pose[part.body]
            if isinstance(part, AnimatedPart):
                part = part.frame(frame_at(truth, time, part.surface))
            mark_blocked(part, X_WB, lines, exclude, context, blocked)
        return blocked


class _Capture:
    """A sensor's beams at some times. Its poses in the world are worked out only if needed."""

    def __init__(self, truth: History, sensor: Anchor, times: Ints, beams: Beams) -> None:
        self._truth = truth
        self._sensor = sensor
        self._times = times
        self._beams = beams
        self._X_WS: Pose | None = None

    def rays_for(
        self, parts: list[Part], reach: Floats | None, frames: Frames | None
    ) -> Iterable[tuple[Part, PartRays | None]]:
        """Cull for parts that are all static, all on the sensor's body, or all on other bodies."""
        body, beams = parts[0].body, self._beams
        if body == self._sensor.body:
            X_BS = State.unpack(at_rest(len(self._times))).pose @ self._sensor.offset
        else:
            if self._X_WS is None:
                self._X_WS = self._truth.pose(self._sensor, self._times)
            if body != STATIC:
                return cull_for_moving_parts(
                    self._truth, self._times, self._X_WS, beams, parts, reach, frames
                )
            X_BS = self._X_WS
        return [
            (part, cull_beams(Pose(X_BS.position - part.centre, X_BS.rotation), beams, part.radius))
            for part in parts
        ]


def _frames_of(parts: Sequence[Part], truth: History, times: Ints) -> Frames | None:
    surfaces = [part.surface for part in parts if isinstance(part, AnimatedPart)]
    return Frames(truth, times, surfaces) if surfaces else None


def _posed(
    culled: Iterable[tuple[Part, PartRays | None]], frames: Frames | None, width: int
) -> Iterator[tuple[Part, PartRays]]:
    """Yield the parts that have rays. An animated one is split into the frames that they meet."""
    for part, rays in culled:
        if rays is None:
            continue
        if frames and isinstance(part, AnimatedPart):
            yield from part.split(rays, frames, width)
        else:
            yield part, rays


def _world_rays_for(
    parts: Sequence[Part], truth: History, time: int | Ints, origins: Floats, directions: Floats
) -> Iterator[tuple[Part, PartRays]]:
    if not origins.size:
        return
    by_time = (np.size(time), -1, 3)
    origins, directions = origins.reshape(by_time), directions.reshape(by_time)
    frames = _frames_of(parts, truth, np.atleast_1d(time))
    poses: dict[int, Pose] = {}
    for part in parts:
        if part.body != STATIC and part.body not in poses:
            if isinstance(time, np.ndarray):
                poses[part.body] = truth.pose(Anchor(part.body, IDENTITY), time)
            else:
                poses[part.body] = truth.bodies(time).pose[[part.body]]
        rays = cull_rays(poses.get(part.body), part.centre, part.radius, origins, directions)
        yield from _posed([(part, rays)], frames, origins.shape[1])
