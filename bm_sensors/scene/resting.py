"""Casts at loose models as at fixed scenery, for as long as they are where they began.

Every moving body costs a back end time, and a furnished room may hold a hundred loose ones.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from threading import Lock

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.scene.caster import Blockers, CastContext, Exclusions, RayCaster
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams, HitFields, Hits
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

_KEPT = 4  # casters, each for one set of moved bodies
_ROUND_OFF = 1e-9


def select(caster: RayCaster, surfaces: Sequence[Surface]) -> RayCaster:
    """Do as `caster.select`, but take loose models for scenery until they move."""
    if any(surface.rest_pose for surface in surfaces):
        return RestingCaster(caster, surfaces)
    return caster.select(surfaces)


class RestingCaster(RayCaster):
    """Hands each query to a `back_end` caster in which only the moved loose bodies are bodies."""

    def __init__(self, back_end: RayCaster, surfaces: Sequence[Surface]) -> None:
        self._back_end, self._surfaces = back_end, surfaces
        poses = {s.body: s.rest_pose for s in surfaces if s.rest_pose}
        self._bodies = np.array(list(poses))
        self._rest = np.array([(*p.position, *p.rotation.ravel()) for p in poses.values()])
        self._untouched = back_end.select([surface.at_rest for surface in surfaces])
        # These form a part of their own, so that the rest of the scenery is not built again.
        self._apart = {s: replace(s.at_rest, is_original=False) for s in surfaces if s.rest_pose}
        self._casters: dict[frozenset[int], RayCaster] = {}
        self._lock = Lock()  # large scans are cast in another thread

    def select(self, surfaces: Sequence[Surface]) -> RayCaster:
        return select(self._back_end, surfaces)

    def prepare(self, layers: Collection[str] | None, lines: bool) -> None:
        self._untouched.prepare(layers, lines)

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
        rest = (beams, layers, housing, fields)
        if len(beams.directions) > 1:  # one scan, and not a batch
            caster = self._caster(self._moved(truth, int(times[-1])))
            return caster.cast_beams(context, truth, sensor, times, *rest)
        spans = self._spans(truth, times)
        return _joined(
            [c.cast_beams(context, truth, sensor, times[at], *rest) for c, _, at in spans]
        )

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
        found = [
            caster.cast_rays(context, truth, when, origins[rows], directions[rows], layers, housing)
            for caster, when, rows in self._spans(truth, time)
        ]
        return _joined(found)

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
        found = [
            caster.occluded(context, truth, when, origins[at], directions[at], reach[at], layers)
            for caster, when, at in self._spans(truth, time)
        ]
        return found[0] if len(found) == 1 else np.concatenate(found)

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
        caster = self._caster(self._moved(truth, time))
        return caster.blocked(context, truth, time, start, ends, blockers, exclude)

    def _spans(
        self, truth: History, time: int | Ints
    ) -> Iterator[tuple[RayCaster, int | Ints, slice]]:
        """Split a batch where a body begins to move, as batching must not change the last digit."""
        first, last = (self._moved(truth, int(t)) for t in np.ravel(time)[[0, -1]])
        if first == last:
            yield self._caster(last), time, slice(None)
            return
        times, start = np.ravel(time), 0
        for moved, group in groupby(times.tolist(), lambda t: self._moved(truth, t)):
            rows = slice(start, start + len(list(group)))
            yield self._caster(moved), times[rows], rows
            start = rows.stop

    def _moved(self, truth: History, time: int) -> frozenset[int]:
        poses = truth.segments(time, time)[0].bodies[1, self._bodies, :12]
        return frozenset(self._bodies[(abs(poses - self._rest) > _ROUND_OFF).any(1)].tolist())

    def _caster(self, moved: frozenset[int]) -> RayCaster:
        if not moved:
            return self._untouched
        with self._lock:
            if moved not in self._casters:
                latest = next(reversed(self._casters.values()), self._back_end)
                shown = [s if s.body in moved else self._apart.get(s, s) for s in self._surfaces]
                self._casters[moved] = latest.successor(set(shown)).select(shown)
                if len(self._casters) > _KEPT:
                    del self._casters[next(iter(self._casters))]
            return self._casters[moved]


def _joined(found: list[Hits]) -> Hits:
    if len(found) == 1:
        return found[0]
    columns = {name: [getattr(hits, name) for hits in found] for name in vars(found[0])}
    return Hits(**{name: np.concatenate(c) for name, c in columns.items() if c[0] is not None})
