"""The interface between the scene and a ray-casting back end.

A back end is handed each job whole: all the surfaces, the motion of all their bodies as a
`History`, and every ray of a capture with its time. How it culls, instances and threads is its own
affair. `test/scene/test_caster_contract.py` holds every back end to the same closed forms.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.rays import Beams, HitFields, Hits
from bm_sensors.scene.surface import Surface
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC, Anchor


@dataclass(frozen=True, eq=False)
class CastContext:
    """How the casts of one run are carried out. None of it changes their results.

    With a `pause`, a back end casts in slices of about a millisecond, and calls `pause` before
    each. That call may block, to let another thread run, or raise, to abandon the cast. In `memory`
    a back end may keep what it found for a sensor's beams, to use again while nothing moves.
    """

    threads: int = 1
    pause: Callable[[], None] | None = None
    memory: WeakKeyDictionary[Beams, Any] | None = None


class Exclusions(NamedTuple):
    """What does not block some lines of sight."""

    housings: tuple[Housing, ...] = ()  # for every line
    entities: Ints | None = None  # one for each line, as `Surface.entity_id`
    end_housings: Sequence[Housing] = ()  # one for each line


class Blockers(NamedTuple):
    """Which surfaces can block a line of sight."""

    layers: Collection[str] | None = None  # None for all
    terrain: bool = True
    objects: bool = True


class RayCaster(ABC):
    """Finds where rays meet a set of surfaces, each of which is fixed to a body or to the world.

    A caster holds only what follows from its surfaces, so many runs can share it. In every query:

    - Times are rising nanoseconds within `truth`, and each ray meets the bodies where they are at
      its own time. A surface that has an `animation` is then in the frame that `Frames` gives.
    - Only surfaces on `layers` are met. None stands for all layers.
    - Rays pass through `housing`, as `Housing.passage` says for each surface.
    - Both sides of a triangle are met, and no ray slips between triangles that share an edge.
    - Of surfaces in one plane, a face that looks at the ray is met before one that looks away, an
      opaque one before a transparent one, a body before scenery, and otherwise the smaller.
    - Accuracy does not depend on the distance from the world's origin.

    An `infinite` surface is a whole plane to `cast_beams` and `cast_rays`. Only collision shapes
    are infinite, and the other two queries are not asked about those.
    """

    @abstractmethod
    def select(self, surfaces: Sequence[Surface]) -> RayCaster:
        """Return a caster for other surfaces of the same world, which shares what it can."""

    def successor(self, surfaces: Collection[Surface]) -> RayCaster:
        """Return a caster to `select` from once only these surfaces remain, and others may come.

        It should share what was built for them, and hold nothing of the rest.
        """
        return self

    @property
    def scattered(self) -> RayCaster:
        """A caster of the same surfaces for rays that have no neighbours, as bounced light has."""
        return self

    @abstractmethod
    def prepare(self, layers: Collection[str] | None, lines: bool) -> None:
        """Build now what the first cast or, with `lines`, the first `blocked` would wait for."""

    @abstractmethod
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
        """Return the first hits (times, beams) of beams that move with the frame `sensor`."""

    @abstractmethod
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
        """Return the first hits (...) of world rays (..., 3), with their normals and surfaces.

        `origins` and the unit `directions` have one shape. With an array of times, its first axis
        runs over those.
        """

    @abstractmethod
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
        """Return whether each ray, given as for `cast_rays`, meets anything within its `reach`."""

    @abstractmethod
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
        """Return whether anything lies between `start` and each of `ends` (n, 3), in the world.

        Surfaces within a millimetre of either end do not block.
        """


def resting_state(truth: History, times: Ints, bodies: Collection[int]) -> bytes | None:
    """Return the bodies' poses as a key, or None if any moves between the first and last time."""
    rows = sorted(body for body in bodies if body != STATIC)
    segments = truth.segments(int(times[0]), int(times[-1]))
    last: Floats = segments[-1].bodies[1].take(rows, 0)
    if last[:, 12:].any() or any((s.bodies.take(rows, 1) != last).any() for s in segments):
        return None
    return last.tobytes()
