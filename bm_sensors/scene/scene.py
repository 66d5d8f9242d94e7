"""Ray casting against the shapes of the world.

There are parts for each cluster of scenery and one for each moving link, and nothing is rebuilt
while running. Each ray is moved into a part's frame at its own time.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.scene.aiming import Aim, Beams, aim_beams, aim_rays
from bm_sensors.scene.division import Parts
from bm_sensors.scene.hits import Echo, nearest
from bm_sensors.scene.hits import Hits as Hits
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.movers import aim_at_movers, resting_state
from bm_sensors.scene.part import Exclusions, Lines, Part
from bm_sensors.scene.surface import Sees, Surface, surfaces_of
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.model import WorldModel

NEAREST = 1e-3  # metres: what the inverse-distance laws take zero distance for
ALL_FLAGS = 0xFFFFFFFF
_MAX_KEPT = 16  # results for one set of beams


class _Shared:
    """What the views of one world have in common. Each piece is made when it is first needed."""

    def __init__(self) -> None:
        self.surfaces: dict[Sees, list[Surface]] = {}
        self.parts: dict[tuple[Surface, ...], Part] = {}
        self.views: dict[tuple[Sees, int, bool], Scene] = {}


class Scene:
    """What rays meet in a world: its visuals, unless `view` has chosen other shapes."""

    def __init__(self, model: WorldModel, threads: int) -> None:
        self._model, self.threads = model, threads
        self._ids = {name: number for number, name in enumerate(model.entities)}
        self._shared = _Shared()
        self._shared.views["visuals", ALL_FLAGS, False] = self
        self._choose("visuals", lambda surface: True)

    def view(self, sees: Sees = "visuals", mask: int = ALL_FLAGS, shadows: bool = False) -> Scene:
        """The scene of the shapes that share a flag with `mask` and, if `shadows`, cast one."""

        def chosen(surface: Surface) -> bool:
            shape = surface.shape
            return bool(shape.visibility_flags & mask) and (shape.cast_shadows or not shadows)

        views, key = self._shared.views, (sees, mask, shadows)
        if key not in views:
            views[key] = copy(self)
            views[key]._choose(sees, chosen)
        return views[key]

    def for_run(self, pause: Callable[[], None] | None = None) -> Scene:
        """Return this scene for the sensors of one run."""
        return self

    def only(self, surfaces: Iterable[Surface]) -> Scene:
        """A scene of these surfaces alone."""
        scene = copy(self)
        scene._choose(self.sees, set(surfaces).__contains__)
        return scene

    @property
    def surfaces(self) -> list[Surface]:
        """Every shape of the kind that it `sees`, shown or not. `Hits.surface` indexes these."""
        if self.sees not in self._shared.surfaces:
            self._shared.surfaces[self.sees] = surfaces_of(self._model, self.sees, self._ids)
        return self._shared.surfaces[self.sees]

    def id_of(self, entity: str) -> int:
        """An entity's number, for `blocked`."""
        return self._ids[entity]

    def check_layers(self, layers: list[str] | None) -> None:
        known = (
            {entity.settings.layer for entity in self._model.entities.values()} if layers else set()
        )
        for index, layer in enumerate(layers or ()):
            if layer not in known:
                raise setting_error(unknown("layer", layer, known), "layers", index)

    def prepare(self, layers: Collection[str] | None = None, lines: bool = False) -> None:
        """Build now what the first cast or, with `lines`, the first `blocked` would wait for."""
        parts = self._parts.apart(layers, (True, False)) if lines else self._parts.joined(layers)
        for part in parts:
            part.build(lines)

    def cast(
        self,
        truth: History,
        sensor: Anchor,
        times: Ints,
        beams: Beams,
        *,
        layers: Collection[str] | None = None,
        exclude: Housing | None = None,
        normals: bool = False,
        surfaces: bool = False,
        triangles: bool = False,
    ) -> Hits:
        """The first hits (times, beams), with sensor and targets where they are at each time."""
        asked = {"normals": normals, "surface": surfaces, "triangle": triangles}
        extras = tuple(name for name, wanted in asked.items() if wanted)
        parts = self._visible(layers, exclude)
        X_WS: list[Pose] = []

        def in_world() -> Pose:
            X_WS[:] = X_WS or [truth.pose(sensor, times)]
            return X_WS[0]

        def aims(group: list[Part]) -> Iterable[tuple[Part, Aim | None]]:
            if group[0].body == sensor.body:
                X_BS = State.unpack(at_rest(len(times))).pose @ sensor.offset
            elif group[0].body == STATIC:
                X_BS = in_world()
            else:
                return aim_at_movers(truth, times, in_world(), beams, group)
            return [
                (p, aim_beams(Pose(X_BS.position - p.centre, X_BS.rotation), beams, p.radius))
                for p in group
            ]

        echoes: list[Echo] = []
        kept = self._kept.setdefault(beams, {})
        # Static parts come first, because one that takes every ray can start the result.
        static = [part for part in parts if part.body == STATIC]
        own = [part for part in parts if part.body == sensor.body != STATIC]
        moving = [part for part in parts if part.body not in (STATIC, sensor.body)]
        for group in filter(None, (static, own, moving)):
            # What is fixed to the sensor, or at rest while the sensor is, looks the same again.
            bodies = {sensor.body, *(part.body for part in group)}
            state = b"" if len(bodies) == 1 else resting_state(truth, times, bodies)
            key = (*group, sensor, len(times), exclude, extras)
            if state is not None and key in kept and kept[key][0] == state:
                echoes += kept[key][1]
                continue
            found = [
                self._echo(part, aim, exclude, extras)
                for part, aim in aims(group)
                if aim is not None
            ]
            if state is not None:
                if len(kept) >= _MAX_KEPT:
                    kept.clear()
                kept[key] = (state, found := [echo.to_keep() for echo in found])
            echoes += found
        return nearest(echoes, (len(times), beams.directions.shape[1]), extras)

    def cast_rays(
        self,
        truth: History,
        time: int | Ints,
        origins: Floats,
        directions: Floats,
        *,
        layers: Collection[str] | None = None,
        exclude: Housing | None = None,
    ) -> Hits:
        """The first hits of rays in the world, with their surfaces and world-frame normals.

        `origins` and unit `directions` broadcast to (..., 3), and the hits have the shape (...).
        With rising times in place of one, the first axis runs over those. A ray that leaves a
        surface should start 0.1 mm or more off it.
        """
        origins, directions = np.broadcast_arrays(origins, directions)
        extras = ("normals", "surface")
        echoes = [
            self._echo(part, aim, exclude, extras)
            for part, aim in _aims(self._visible(layers, exclude), truth, time, origins, directions)
        ]
        return nearest(echoes, origins.shape[:-1], extras)

    def occluded(
        self,
        truth: History,
        time: int | Ints,
        origins: Floats,
        directions: Floats,
        reach: Floats | float,
        layers: Collection[str] | None = None,
    ) -> Bools:
        """Whether the rays, given as for `cast_rays`, meet anything within `reach`."""
        origins, directions = np.broadcast_arrays(origins, directions)
        limits = np.broadcast_to(reach, origins.shape[:-1]).ravel()
        occluded = np.zeros(len(limits), bool)
        for part, aim in _aims(self._visible(layers, None), truth, time, origins, directions):
            occluded[aim.chosen] |= part.occludes(aim, limits[aim.chosen], self.threads)
        return occluded.reshape(origins.shape[:-1])

    def blocked(
        self,
        truth: History,
        time: int,
        start: Floats,
        ends: Floats,
        exempt: Exclusions,
        layers: Collection[str] | None = None,
        *,
        terrain: bool = True,
        objects: bool = True,
    ) -> Bools:
        """Whether anything lies between `start` and each end, surfaces at the very ends aside.

        `terrain` says whether terrain, objects or both block.
        """
        blocked = np.zeros(len(ends), bool)
        parts = self._parts.apart(layers, [True] * terrain + [False] * objects)
        if not (parts and len(ends)):
            return blocked
        lines = Lines(start, ends)
        for part in parts:
            X_WB = None if part.body == STATIC else truth.bodies(time).pose[part.body]
            part.block(lines, X_WB, exempt, self.threads, blocked)
        return blocked

    def _choose(self, sees: Sees, shows: Callable[[Surface], bool]) -> None:
        self.sees: Sees = sees
        self.shows = shows
        self._division: Parts | None = None
        self._outside: dict[object, list[Part]] = {}
        self._kept: WeakKeyDictionary[Beams, dict[object, tuple[bytes, list[Echo]]]]
        self._kept = WeakKeyDictionary()

    def _echo(self, part: Part, aim: Aim, exclude: Housing | None, extras: Sequence[str]) -> Echo:
        values = part.echo(aim, self.threads, exclude, extras)
        return Echo(aim.chosen, values, part.resolution, part.opaque)

    def _visible(self, layers: Collection[str] | None, exclude: Housing | None) -> list[Part]:
        if not exclude:
            return self._parts.joined(layers)
        key = (None if layers is None else tuple(layers), exclude)
        if key not in self._outside:
            parts = self._parts.joined(layers)
            self._outside[key] = [part for part in parts if not part.lies_within(exclude)]
        return self._outside[key]

    @property
    def _parts(self) -> Parts:
        if self._division is None:
            shown = filter(self.shows, self.surfaces)
            self._division = Parts(self._model, shown, self.sees, self._shared.parts)
        return self._division


def _aims(
    parts: Sequence[Part], truth: History, time: int | Ints, origins: Floats, directions: Floats
) -> Iterator[tuple[Part, Aim]]:
    if not origins.size:
        return
    rows = (np.size(time), -1, 3)
    origins, directions = origins.reshape(rows), directions.reshape(rows)
    poses: dict[int, Pose] = {}
    for part in parts:
        if part.body != STATIC and part.body not in poses:
            poses[part.body] = (
                truth.pose(Anchor(part.body, IDENTITY), time)
                if isinstance(time, np.ndarray)
                else truth.bodies(time).pose[[part.body]]
            )
        if aim := aim_rays(poses.get(part.body), part.centre, part.radius, origins, directions):
            yield part, aim
