"""The echoes of laser beams: what surfaces send back, and which of it a device reports.

An echo's intensity is 1 for a white diffuse surface that faces the beam. At an incidence θ it is

    ρ·cos θ  +  retroreflectivity·cos²θ  +  for glass, 4·exp(−θ² / 2w²) within 3w, with w = 2°

Each face of glass leaves `transmittance` of the echoes behind it, so that a pane, which has two
faces, passes that share each way. Light is neither refracted nor mirrored.

A shape with SDF's `laser_retro` has that published intensity at every incidence, as in Gazebo.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.core.frames import rotate
from bm_sensors.scene.caster import resting_state
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams, Hits
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

Returns = Literal["first", "strongest", "last", "dual"]

_GLINT = 4.0
_GLINT_WIDTH = math.radians(2)
_MAX_FACES = 32  # of glass, on one ray
_MAX_RETRO = 2000.0  # at which Gazebo's GPU LiDAR clips `laser_retro`
_PAST_FACE = 2e-4  # metres


class LaserEchoes(NamedTuple):
    """The echoes of some beams. The last axis runs over a beam's echoes.

    An absent echo has an infinite distance.
    """

    distance: Floats
    intensity: Floats
    surface: Ints | None  # in `Scene.surfaces`, or -1

    def reshape(self, *shape: int) -> LaserEchoes:
        """Return the echoes with every array in this shape."""
        return _reshaped(*self, shape)

    def take(self, index: Ints) -> LaserEchoes:
        """Return the echoes at these indices of the last axis."""
        starts = np.arange(0, self.distance.size, self.distance.shape[-1])
        flat = index + starts.reshape(*index.shape[:-1], 1)
        surface = None if self.surface is None else self.surface.take(flat)
        return LaserEchoes(self.distance.take(flat), self.intensity.take(flat), surface)


def _reshaped(
    distance: Floats, intensity: Floats, surface: Ints | None, shape: tuple[int, ...]
) -> LaserEchoes:
    if surface is not None:
        surface = surface.reshape(shape)
    return LaserEchoes(distance.reshape(shape), intensity.reshape(shape), surface)


class Tracer:
    """Follows rays through glass to the first opaque surface. Without `light`, all are opaque."""

    def __init__(
        self,
        scene: Scene,
        layers: Collection[str] | None,
        housing: Housing,
        near_clip: float,
        light: bool,
        intensity_scale: float,
    ) -> None:
        self._scene = scene
        self._layers = layers
        self._housing = housing
        self._near_clip = near_clip
        self._light = light
        self._intensity_scale = intensity_scale
        self._at_rest: tuple[object, LaserEchoes] | None = None
        self._clipped: tuple[Beams, Beams] | None = None

    @cached_property
    def _materials(self) -> Floats | None:
        """A table of retroreflectivity, transmittance and fixed intensity, if any is set.

        It has a column for each surface, and a last one for a miss.
        """
        key = (Tracer, self._scene.sees, self._light, self._intensity_scale)
        return self._scene.shared(key, self._material_table)

    def _material_table(self) -> Floats | None:
        rows = [
            (s.material.retroreflectivity, s.material.transmittance, self._fixed_intensity(s))
            for s in self._scene.surfaces
        ]
        table = np.array([*rows, (0, 0, 0)], np.float32).T
        return table if self._light and table.any() else None

    @cached_property
    def _has_glass(self) -> bool:
        return self._materials is not None and bool(self._materials[1].any())

    def _fixed_intensity(self, surface: Surface) -> float:
        """Return that of `laser_retro`, or 0 if the scenario sets how the entity reflects."""
        retro = max(surface.shape.laser_retro or 0.0, 0.0)
        if not retro or surface.material.given("reflectivity", "retroreflectivity"):
            return 0.0
        if self._scene.sees == "visuals":
            retro = min(retro, _MAX_RETRO)
        return retro / self._intensity_scale

    def _from_near_clip(self, beams: Beams) -> Beams:
        if not self._near_clip:
            return beams
        if self._clipped is None or self._clipped[0] is not beams:
            self._clipped = beams, beams.advanced(self._near_clip)
        return self._clipped[1]

    def trace(
        self,
        truth: History,
        mount: Anchor,
        times: Ints,
        beams: Beams,
        shape: tuple[int, int],
        surfaces: bool,
    ) -> LaserEchoes:
        """Return the echoes as (*shape, any number), in the order of their times and rays.

        Do not change them, because they are given again while nothing moves.
        """
        materials = self._materials
        key = None
        has_glass = self._has_glass
        if has_glass:
            bodies = range(truth.segments(truth.end, truth.end)[0].bodies.shape[1])
            state = resting_state(truth, times, bodies)
            if state is not None:
                key = (state, mount, beams, len(times), shape)
            if self._at_rest and self._at_rest[0] == key:
                return self._at_rest[1]
        hits = self._scene.cast(
            truth,
            mount,
            times,
            self._from_near_clip(beams),
            layers=self._layers,
            exclude=self._housing,
            surfaces=surfaces or materials is not None,
        )
        distance = hits.distance
        if self._near_clip:
            distance += self._near_clip
        if materials is None:
            intensity = hits.reflectivity
            intensity *= hits.incidence
            return _reshaped(distance, intensity, hits.surface, (*shape, -1))
        retro, passes, fixed = materials.take(np.asarray(hits.surface), 1, mode="wrap")
        if not (has_glass and passes.any()):
            intensity = _intensity(hits.reflectivity, retro, fixed, hits.incidence)
            return _reshaped(distance, intensity, hits.surface, (*shape, -1))
        echoes = self._through_glass(truth, mount, times, beams, hits, materials)
        echoes = echoes.reshape(*shape, -1)
        self._at_rest = None if key is None else (key, echoes)
        return echoes

    def _through_glass(
        self,
        truth: History,
        mount: Anchor,
        times: Ints,
        beams: Beams,
        hits: Hits,
        materials: Floats,
    ) -> LaserEchoes:
        count, width = hits.distance.shape
        rays: Ints = np.arange(count * width)
        remaining = np.ones(len(rays), np.float32)
        travelled = np.zeros(len(rays), np.float32)
        layers: list[tuple[Ints, Array, Array, Array]] = []
        found = (hits.distance, hits.reflectivity, hits.incidence, hits.surface)
        while True:
            distance, reflectivity, cosine, surface = (np.ravel(np.asarray(v)) for v in found)
            retro, passes, fixed = materials.take(surface, 1)
            distance = distance + travelled
            intensity = _intensity(reflectivity, retro, fixed, cosine)
            glass = np.flatnonzero(passes > 0)
            off_normal = np.arccos(np.minimum(cosine[glass], 1)) / _GLINT_WIDTH
            intensity[glass] += _GLINT * np.exp(-0.5 * off_normal**2) * (off_normal < 3)
            no_echo = (passes > 0) & (intensity == 0)
            layers.append(
                (rays, np.where(no_echo, np.inf, distance), intensity * remaining, surface)
            )
            if not len(glass) or len(layers) > _MAX_FACES:
                break
            rays, remaining = rays[glass], remaining[glass] * passes[glass]
            travelled = distance[glass] * np.float32(1 + 1e-6) + np.float32(_PAST_FACE)
            hits, own = self._cast_onward(truth, mount, times, beams, rays, travelled)
            values = (hits.distance, hits.reflectivity, hits.incidence, np.asarray(hits.surface))
            found = (values[0][own], values[1][own], values[2][own], values[3][own])
        shape = (count * width, len(layers))
        whole = [np.full(shape, np.inf, np.float32), np.zeros(shape, np.float32)]
        whole.append(np.full(shape, -1, np.int32))
        for depth, (rays, *values_at_depth) in enumerate(layers):
            for into, layer in zip(whole, values_at_depth, strict=True):
                into[rays, depth] = layer
        return LaserEchoes(*whole)

    def _cast_onward(
        self, truth: History, mount: Anchor, times: Ints, beams: Beams, rays: Ints, start: Floats
    ) -> tuple[Hits, Array]:
        """Return the next hits of some rays, and a mask that undoes their padding.

        The rays of each time are padded to one number, so that they can be cast together.
        """
        bundle, beam = np.divmod(rays, beams.directions.shape[1])
        used, first, sizes = np.unique(bundle, return_index=True, return_counts=True)
        slots = np.arange(sizes.max())
        padded = first[:, None] + np.minimum(slots, sizes[:, None] - 1)
        chosen = (bundle % len(beams.directions), beam)
        directions = beams.directions[chosen].astype(float)
        origins = directions * start[:, None]
        if beams.origins is not None:
            origins += beams.origins[chosen]
        X_WS = truth.pose(mount, times[used])
        R_WS = X_WS.rotation[:, None]
        hits = self._scene.cast_rays(
            truth,
            times[used],
            X_WS.position[:, None] + rotate(R_WS, origins[padded]),
            rotate(R_WS, directions[padded]),
            layers=self._layers,
            exclude=self._housing,
        )
        return hits, slots < sizes[:, None]


def _intensity(reflectivity: Floats, retro: Floats, fixed: Floats, cosine: Floats) -> Floats:
    return np.where(fixed > 0, fixed, (reflectivity + retro * cosine) * cosine)


def merge_echoes(echoes: LaserEchoes, separation: float, share: float) -> LaserEchoes:
    """Merge the echoes (beams, n) that follow one another within `separation`.

    Each carries `share` of its beam. The result is at their weighted mean range, and takes the
    surface of its brightest part.
    """
    distance, intensity, surface = echoes.take(echoes.distance.argsort(-1, kind="stable"))
    present = np.isfinite(distance)
    starts = present.copy()
    starts[:, 1:] &= distance[:, 1:] > distance[:, :-1] + np.float32(separation)
    slots = starts.cumsum(1, dtype=np.int16) - 1
    shape = (len(distance), max(int(slots.max()) + 1, 1))
    whole = LaserEchoes(
        np.full(shape, np.inf, np.float32),
        np.zeros(shape, np.float32),
        None if surface is None else np.full(shape, -1, np.int32),
    )
    firsts = np.flatnonzero(starts[present])
    if not len(firsts):
        return whole
    into, intensity = (starts.nonzero()[0], slots[starts]), intensity[present]
    weight = intensity.astype(float) + 1e-12
    total = np.add.reduceat(weight, firsts)
    whole.distance[into] = np.add.reduceat(weight * distance[present], firsts) / total
    whole.intensity[into] = np.add.reduceat(intensity, firsts) * share
    if surface is not None and whole.surface is not None:
        # Floats that are not negative sort as their bits do.
        ranked = intensity.view(np.int32).astype(np.int64) << 32 | surface[present]
        whole.surface[into] = np.maximum.reduceat(ranked, firsts) & 0x7FFFFFFF
    return whole


def select_returns(echoes: LaserEchoes, returns: Returns, farthest: float) -> LaserEchoes:
    """Return one echo for each beam or, for `dual`, the strongest and then the last.

    Where the last is also the strongest, the second strongest follows it.
    """
    distance = echoes.distance
    if returns != "dual" and distance.shape[-1] == 1:
        return echoes
    first = distance.argmin(-1, keepdims=True)
    if returns == "first":
        return echoes.take(first)
    in_range = distance <= farthest
    any_in_range = in_range.any(-1, keepdims=True)
    last = np.where(any_in_range, np.where(in_range, distance, -1).argmax(-1, keepdims=True), first)
    if returns == "last":
        return echoes.take(last)
    power = np.where(in_range, echoes.intensity / np.clip(distance, 1e-6, 1e9) ** 2, -1)
    strongest = np.where(any_in_range, power.argmax(-1, keepdims=True), first)
    if returns == "strongest":
        return echoes.take(strongest)
    np.put_along_axis(power, strongest, -1, -1)
    other = np.where(last == strongest, power.argmax(-1, keepdims=True), last)
    both = echoes.take(np.concatenate((strongest, other), -1))
    np.copyto(both.distance[..., 1], np.inf, where=power.max(-1) < 0)
    return both
