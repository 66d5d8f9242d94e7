"""The scene: what sensors cast their rays into."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.scene import resting
from bm_sensors.scene.caster import Blockers, CastContext, Exclusions, RayCaster
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams, HitFields, Hits
from bm_sensors.scene.surface import Divider, Sees, Surface, surfaces_of
from bm_sensors.scene.tile_backend.caster import TileCaster
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.model import PlacedLink, WorldModel

NEAREST = 1e-3  # metres: what the inverse-distance laws take zero distance for
ALL_FLAGS = 0xFFFFFFFF

T = TypeVar("T")
CasterName = Literal["tiles", "open3d"]


def new_caster(name: CasterName) -> RayCaster:
    """Return the back end that a scenario's `caster` names."""
    if name == "tiles":
        return TileCaster()
    from bm_sensors.scene.open3d_backend.caster import Open3dCaster

    return Open3dCaster()


class _StaticData:
    """The static data that all views and runs of one scene share, each made when first needed."""

    def __init__(self, model: WorldModel, caster: RayCaster, divide: Divider | None) -> None:
        self.model = model
        self._divide = divide
        self.caster = caster
        self.derived: dict[Hashable, Any] = {}  # what `Scene.shared` keeps
        self._surfaces: dict[Sees, Sequence[Surface]] = {}
        self._selections: dict[tuple[Sees, int, bool], _Selection] = {}

    def changed(self, model: WorldModel) -> _StaticData:
        """Return the data of a changed world, with all that still holds of the surfaces."""
        surfaces = {
            sees: surfaces_of(model, sees, old, self._divide)
            for sees, old in self._surfaces.items()
        }
        remaining = {surface for some in surfaces.values() for surface in some}
        remaining |= {surface.at_rest for surface in remaining if surface.rest_pose}
        data = _StaticData(model, self.caster.successor(remaining), self._divide)
        data._surfaces |= surfaces
        return data

    def surfaces(self, sees: Sees) -> Sequence[Surface]:
        """Return every visual, or every collision shape."""
        if sees not in self._surfaces:
            self._surfaces[sees] = surfaces_of(self.model, sees, divide=self._divide)
        return self._surfaces[sees]

    def selection(self, sees: Sees, mask: int, shadows: bool) -> _Selection:
        """Return the surfaces of `Scene.view`."""

        def shows(surface: Surface) -> bool:
            shape = surface.shape
            if shadows and not shape.cast_shadows:
                return False
            return bool(shape.visibility_flags & mask)

        key = (sees, mask, shadows)
        if key not in self._selections:
            self._selections[key] = _Selection(self, sees, shows)
        return self._selections[key]


class _Selection:
    """Some surfaces of one kind, and their caster."""

    def __init__(self, static: _StaticData, sees: Sees, shows: Callable[[Surface], bool]) -> None:
        self._static = static
        self.sees: Sees = sees
        self.shows = shows
        self._is_scattered = False

    @cached_property
    def caster(self) -> RayCaster:
        shown = list(filter(self.shows, self._static.surfaces(self.sees)))
        back_end = self._static.caster
        return resting.select(back_end.scattered if self._is_scattered else back_end, shown)

    @cached_property
    def scattered(self) -> _Selection:
        """The same surfaces, with the back end for rays that have no neighbours."""
        selection = _Selection(self._static, self.sees, self.shows)
        selection._is_scattered = True
        return selection


class Scene:
    """What rays meet in a world: its visuals, unless `view` has chosen other shapes.

    A compiled scene holds no state of a run. `for_run` gives the scene that a run's sensors use.
    `caster` chooses the back end, and `RayCaster` states the rules that all queries follow.
    `divide` cuts the meshes whose parts have labels of their own.
    """

    def __init__(
        self,
        model: WorldModel,
        threads: int,
        caster: RayCaster | None = None,
        divide: Divider | None = None,
    ) -> None:
        self._static = _StaticData(model, caster or TileCaster(), divide)
        self._selection = self._static.selection("visuals", ALL_FLAGS, shadows=False)
        self._context = CastContext(threads)

    def changed(self, model: WorldModel) -> Scene:
        """Return the scene of a model that was made from this one's, by spawning for example.

        The two share the surfaces and the ray-casting structures of the entities that both have.
        """
        scene = copy(self)
        scene._static = self._static.changed(model)
        scene._selection = scene._static.selection("visuals", ALL_FLAGS, shadows=False)
        return scene

    def for_run(self, pause: Callable[[], None] | None = None) -> Scene:
        """Return this scene for one run, in which casts are not repeated while nothing moves.

        With `pause`, its casts go in short slices, and `pause` is called before each.
        """
        scene = copy(self)
        scene._context = CastContext(self.threads, pause, WeakKeyDictionary())
        return scene

    def view(self, sees: Sees = "visuals", mask: int = ALL_FLAGS, shadows: bool = False) -> Scene:
        """Return the scene of the shapes that share a flag with `mask`.

        With `shadows`, it has only those that cast a shadow.
        """
        return self._showing(self._static.selection(sees, mask, shadows))

    def only(self, surfaces: Iterable[Surface]) -> Scene:
        """Return a scene of these surfaces alone."""
        return self._showing(_Selection(self._static, self.sees, set(surfaces).__contains__))

    def scattered(self) -> Scene:
        """Return this scene for rays that go all ways, as `RayCaster.scattered` casts them."""
        return self._showing(self._selection.scattered)

    @property
    def threads(self) -> int:
        """The number of threads that a large cast may use."""
        return self._context.threads

    @property
    def sees(self) -> Sees:
        """Whether its rays meet visuals or collision shapes."""
        return self._selection.sees

    @property
    def surfaces(self) -> Sequence[Surface]:
        """Every shape of the kind that it `sees`, shown or not. `Hits.surface` indexes these."""
        return self._static.surfaces(self.sees)

    def shows(self, surface: Surface) -> bool:
        """Return whether its rays can meet one of `surfaces`."""
        return self._selection.shows(surface)

    def id_of(self, entity: str) -> int:
        """Return an entity's number, as `Exclusions` and `Surface` have it."""
        return self._static.model.entities[entity].id

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return static data that all runs share, such as a ray table. `make` is called once.

        Begin `key` with the class or function that makes it. It must hold no state of a run.
        A `changed` scene makes it again.
        """
        derived = self._static.derived
        if key not in derived:
            derived[key] = make()
        value: T = derived[key]
        return value

    def housing(self, link: PlacedLink, X_LS: Pose, sees: Sees = "visuals") -> Housing:
        """Return the housing of a sensor that has the pose `X_LS` on `link`.

        Every run gets the same object, so what a caster has worked out for it is used again.
        """
        key = (Housing, X_LS.position.tobytes(), sees)
        return link.derived(key, lambda: Housing.around(self._static.model, link, X_LS, sees))

    def check_layers(self, layers: Collection[str] | None) -> None:
        """Raise a setting error for a layer that no entity is on."""
        if not layers:
            return
        known = self._static.model.layers
        for index, layer in enumerate(layers):
            if layer not in known:
                raise setting_error(unknown("layer", layer, known), "layers", index)

    def prepare(self, layers: Collection[str] | None = None, lines: bool = False) -> None:
        """Build now what the first cast or, with `lines`, the first `blocked` would wait for."""
        self._selection.caster.prepare(layers, lines)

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
        """Return the first hits (times, beams), with sensor and bodies as they are at each time.

        `normals`, `surfaces` and `triangles` ask for the optional fields of `Hits`.
        """
        fields = HitFields(normals, surfaces, triangles)
        return self._selection.caster.cast_beams(
            self._context, truth, sensor, times, beams, layers, exclude, fields
        )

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
        """Return the first hits of rays in the world, with their surfaces and world-frame normals.

        `origins` and unit `directions` broadcast to (..., 3), and the hits have the shape (...).
        With rising times in place of one, the first axis runs over those. A ray that leaves a
        surface should start 0.1 mm or more off it.
        """
        origins, directions = np.broadcast_arrays(origins, directions)
        return self._selection.caster.cast_rays(
            self._context, truth, time, origins, directions, layers, exclude
        )

    def occluded(
        self,
        truth: History,
        time: int | Ints,
        origins: Floats,
        directions: Floats,
        reach: Floats | float,
        layers: Collection[str] | None = None,
    ) -> Bools:
        """Return whether the rays, given as for `cast_rays`, meet anything within `reach`."""
        origins, directions = np.broadcast_arrays(origins, directions)
        reaches = np.broadcast_to(reach, origins.shape[:-1])
        return self._selection.caster.occluded(
            self._context, truth, time, origins, directions, reaches, layers
        )

    def blocked(
        self,
        truth: History,
        time: int,
        start: Floats,
        ends: Floats,
        exclude: Exclusions,
        layers: Collection[str] | None = None,
        *,
        terrain: bool = True,
        objects: bool = True,
    ) -> Bools:
        """Return whether anything lies between `start` and each end, surfaces at the ends aside.

        `terrain` and `objects` say whether those two kinds of surface block.
        """
        blockers = Blockers(layers, terrain, objects)
        return self._selection.caster.blocked(
            self._context, truth, time, start, ends, blockers, exclude
        )

    def _showing(self, selection: _Selection) -> Scene:
        scene = copy(self)
        scene._selection = selection
        return scene
