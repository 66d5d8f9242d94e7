"""Ray casting against everything visible.

There is one part for each cluster of a static layer and one for each moving link, and nothing is
rebuilt while running. Each ray is moved into a part's frame at its own time.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Mesh
from bm_sensors.formats.primitives import triangulate
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.scene_part import Beams, Echo, Lines, Part, Surface
from bm_sensors.world.state import State, at_rest
from bm_sensors.world.truth import STATIC, Anchor, History

NEAREST = 1e-3  # metres: what the inverse-distance laws take zero distance for
_CLUSTER = 4096.0  # metres, across which float32 still resolves half a millimetre


@dataclass(frozen=True, eq=False)
class Hits:
    """One value a ray. A miss has an infinite distance, and zero for the rest."""

    distance: Floats
    reflectivity: Floats
    incidence: Floats  # the cosine of the angle between the ray and the surface's normal
    normals: Floats | None = None  # in the sensor's frame, facing the ray


class Scene:
    def __init__(self, model: WorldModel, threads: int) -> None:
        self._model = model
        self.threads = threads
        self._unchanging: dict[object, Echo] = {}
        names = (*model.entities, *(link.path for link in model.links()))
        self._ids = {name: number for number, name in enumerate(names)}

    def id_of(self, thing: PlacedLink | str | None) -> int:
        """A link's or an entity's number, for `blocked`."""
        return -1 if thing is None else self._ids[thing if isinstance(thing, str) else thing.path]

    def check_layers(self, layers: list[str] | None) -> None:
        known = (
            {entity.settings.layer for entity in self._model.entities.values()} if layers else set()
        )
        for index, layer in enumerate(layers or ()):
            if layer not in known:
                raise setting_error(unknown("layer", layer, known), "layers", index)

    def prepare(self) -> None:
        """Build now what the first cast would otherwise wait for."""
        for part in self._parts:
            part.build()

    def cast(
        self,
        truth: History,
        sensor: Anchor,
        times: Ints,
        beams: Beams,
        *,
        layers: Collection[str] | None = None,
        exclude: PlacedLink | None = None,
        normals: bool = False,
    ) -> Hits:
        """The first hits (times, beams), with sensor and targets where they are at each time."""
        shape = (len(times), beams.directions.shape[1])

        poses: dict[int, Pose] = {}

        def seen_from(body: int) -> Pose:
            """The sensor's pose in a body's frame, at each time."""
            if body == sensor.body:
                return State.unpack(at_rest(len(times))).pose @ sensor.offset
            if not poses:
                poses[STATIC] = truth.pose(sensor, times)
            if body not in poses:
                poses[body] = truth.pose(Anchor(body, IDENTITY), times).inverse() @ poses[STATIC]
            return poses[body]

        nearest: list[Array] = []
        for part in self._parts:
            if (layers is not None and part.layer not in layers) or part.links == {exclude}:
                continue
            # What is fixed to the sensor, be it its own robot or a still scene, looks the same
            # every time.
            key = (part, sensor, beams, len(times), exclude, normals)
            echo = self._unchanging.get(key) or part.echo(
                seen_from(part.body), beams, self.threads, exclude, normals
            )
            if part.body == sensor.body:
                self._unchanging[key] = echo
            if echo.rays is None and not nearest:
                nearest = (
                    [v.copy() for v in echo.values] if part.body == sensor.body else echo.values
                )
            elif len(echo.values[0]):
                nearest = nearest or _misses(shape, normals)
                rays = np.arange(len(nearest[0])) if echo.rays is None else echo.rays
                nearer = echo.values[0] < nearest[0][rays]
                for best, candidate in zip(nearest, echo.values, strict=True):
                    best[rays[nearer]] = candidate[nearer]
        found = nearest or _misses(shape, normals)
        return Hits(*(values.reshape(shape + values.shape[1:]) for values in found))

    def blocked(
        self,
        truth: History,
        time: int,
        start: Floats,
        ends: Floats,
        ignored: tuple[int, Ints],
        layers: Collection[str] | None = None,
        terrain: Collection[bool] = (True, False),
    ) -> Bools:
        """Whether anything lies between `start` and each end, surfaces at the very ends aside.

        `ignored` holds an id that blocks no ray, and for each ray an id that does not block it.
        `terrain` says whether terrain, objects or both block.
        """
        blocked = np.zeros(len(ends), bool)
        parts = [
            p for p in self._parts if p.terrain in terrain and (layers is None or p.layer in layers)
        ]
        if not (parts and len(ends)):
            return blocked
        lines = Lines(start, ends)
        for part in parts:
            X_WB = None if part.body == STATIC else truth.bodies(time).pose[part.body]
            part.block(lines, X_WB, ignored, self.threads, blocked)
        return blocked

    @cached_property
    def _parts(self) -> list[Part]:
        groups: dict[tuple[int, str, bool, object], list[Surface]] = defaultdict(list)
        first_centre = None
        for link in self._model.links():
            settings = self._model.entities[link.entity].settings
            terrain = link.anchor.body == STATIC if settings.terrain is None else settings.terrain
            ids = (self.id_of(link), self.id_of(link.entity))
            for shape in link.link.visuals:
                mesh = triangulate(shape.geometry)
                vertices = (link.anchor.offset @ shape.pose).apply(mesh.vertices)
                group: object = link.path
                if link.anchor.body == STATIC:
                    centre = (vertices.min(0) + vertices.max(0)) / 2
                    first_centre = centre if first_centre is None else first_centre
                    # Targets lie apart from scenery, which can then be tested without exemptions.
                    is_target = bool(settings.signatures or settings.los_targets)
                    group = (is_target, *np.round((centre - first_centre) / _CLUSTER))
                surface = Surface(
                    link, Mesh(vertices, mesh.triangles), settings.material.reflectivity, ids
                )
                groups[link.anchor.body, settings.layer, terrain, group].append(surface)
        # Static parts come first, because one that takes every ray can start the result.
        return [
            Part(*key[:3], groups[key], len(self._ids))
            for key in sorted(groups, key=lambda key: key[0])
        ]


def _misses(shape: tuple[int, int], normals: bool) -> list[Array]:
    rays = shape[0] * shape[1]
    values = [np.full(rays, value, np.float32) for value in (np.inf, 0, 0)]
    return values + [np.zeros((rays, 3), np.float32)] * normals
