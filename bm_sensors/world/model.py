"""The compiled world: everything about it that does not change from step to step.

Links that are fixed to one another share one *body*. Only bodies have a state in Truth, so a
furnished house costs nothing per step, and a robot costs its base and its moving joints.

Spawning or deleting an entity makes a new model. In that, the other entities are the same objects,
with the same bodies and joints. A deleted entity leaves its own *vacant*, for a later one to take.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

from bm_sensors.core.errors import Key, Problem, setting_error, unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Description, Robot
from bm_sensors.geometry.animation import animation_of
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Shape
from bm_sensors.truth.records import STATIC, Anchor, Layout
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.environment.atmosphere import Atmosphere
from bm_sensors.world.environment.gases import Gas
from bm_sensors.world.environment.timeline import Environment
from bm_sensors.world.joints import JointModel
from bm_sensors.world.meters import MeterModel
from bm_sensors.world.motion.base import Chassis, MotionModel, MovingEntity
from bm_sensors.world.motion.external import ExternalModel
from bm_sensors.world.perception_settings import ClockSettings
from bm_sensors.world.physics.model import DynamicsModel
from bm_sensors.world.switches import Timelines

M = TypeVar("M", bound=MotionModel)
T = TypeVar("T")

_GREY = (0.7, 0.7, 0.7)


@dataclass(frozen=True, eq=False)
class PlacedLink:
    """A link of an entity, with its place in the world."""

    entity: str
    link: Link
    anchor: Anchor
    parent: PlacedLink | None
    origin: Pose  # its initial pose in `parent`, or in the world
    moves: bool  # relative to `parent`
    twin: PlacedLink | None = field(default=None, repr=False)  # of a fleet's first robot
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """As `WorldModel.derived`, for what follows from this link and outlasts other entities."""
        if key not in self._derived:
            self._derived[key] = build()
        result: T = self._derived[key]
        return result

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """As `derived`, but once for this link and its *twins*, the same link of a fleet's robots.

        Twins have equal shapes, in equal poses on their bodies and in their root links. So the
        result may follow from those, but not from a name, a setting or a place in the world.
        """
        return (self.twin or self).derived((PlacedLink.shared, key), build)

    def anchor_of(self, shape: Shape) -> Anchor:
        """Return where one of its shapes is on its body."""
        offset = self.shared((Anchor, shape.pose), lambda: self.anchor.offset @ shape.pose)
        return Anchor(self.anchor.body, offset)

    @property
    def path(self) -> str:
        """Its full name, `ENTITY/LINK`."""
        return f"{self.entity}/{self.link.name}"

    def ancestry(self) -> Iterator[PlacedLink]:
        """Yield this link, its parent, and so on up to the world."""
        link: PlacedLink | None = self
        while link is not None:
            yield link
            link = link.parent


@dataclass(frozen=True)
class Body:
    """A rigid body, which moves relative to `mount`. The mount's own body has a lower number."""

    name: str
    entity: str
    mount: Anchor
    joint: JointModel | None  # that moves it; None for a root link, which its entity's motion moves
    is_loose: bool = False  # whether it is a world's model, which only a push moves


VACANT_BODY = Body("", "", Anchor(STATIC, IDENTITY), None)


def vacant_joint(column: int) -> JointModel:
    """Return what stands in a column of the joints that no entity has."""
    return JointModel("", Joint("", "fixed", "", ""), column)


@dataclass(frozen=True)
class Entity:
    """A compiled entity."""

    name: str
    settings: EntitySettings
    links: Mapping[str, PlacedLink]  # the root first
    joints: Mapping[str, JointModel]
    motion: MotionModel | None
    chassis: Chassis | None  # if it travels on the ground
    robot: Robot | None  # its description, if that names its frames
    description: Description
    id: int  # which no other entity of the run has had
    since: int = 0  # the scenario time at which it was spawned, ns
    is_original: bool = True  # whether it is as the scenario placed it

    @cached_property
    def root(self) -> PlacedLink:
        """Its root link."""
        return next(iter(self.links.values()))

    @property
    def category(self) -> str | None:
        """Its `class`. Without one, an animated figure is a person."""
        is_figure = animation_of(self.root.link) is not None
        return self.settings.category or ("person" if is_figure else None)

    @property
    def drive(self) -> DriveModel | None:
        """Its motion, if that is a drive."""
        return self._motion_if(DriveModel)

    @property
    def dynamics(self) -> DynamicsModel | None:
        """Its motion, if that is dynamics."""
        return self._motion_if(DynamicsModel)

    @property
    def external(self) -> ExternalModel | None:
        """Its motion, if that comes from outside."""
        return self._motion_if(ExternalModel)

    @property
    def self_supporting(self) -> bool:
        """Whether it takes only its starting place from its parent, and puts no load on it."""
        return self.root.moves and bool(self.chassis or self.dynamics)

    def _motion_if(self, kind: type[M]) -> M | None:
        return self.motion if isinstance(self.motion, kind) else None


@dataclass(frozen=True)
class ClockModel:
    """An entity's own clock."""

    entity: str
    settings: ClockSettings
    column: int  # in Truth's clock states


@dataclass(frozen=True, eq=False)
class WorldModel:
    """The immutable description of a world, which any number of `World`s can share."""

    environment: Environment
    atmosphere: Atmosphere
    entities: Mapping[str, Entity]  # parents first
    bodies: tuple[Body, ...]
    joints: tuple[JointModel, ...]
    clocks: Mapping[str, ClockModel]
    switches: Timelines
    meters: tuple[MeterModel, ...]
    gauges: Mapping[str, int]  # their columns in Truth, by name
    gases: Mapping[str, Gas]
    used: frozenset[Key]  # settings that the world itself reads, even if no sensor does
    files: tuple[Path, ...]
    warnings: tuple[Problem, ...]
    next_id: int  # of the next entity to be added
    layers: frozenset[str]  # that an entity is on, or has been
    before_changes: WorldModel | None = None  # as the scenario gives it, if this one differs
    # Those of all spawned entities.
    namespaces: Mapping[str, str] = field(default_factory=lambda: MappingProxyType({}))
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return `build()`, which is called only the first time that `key` is asked for.

        This is for costly structures that follow from the model alone, such as collision shapes.
        All runs share the result, so it must hold no state of any.
        """
        if key not in self._derived:
            self._derived[key] = build()
        result: T = self._derived[key]
        return result

    @property
    def first(self) -> WorldModel:
        """The model with which a run starts."""
        return self.before_changes or self

    @cached_property
    def layout(self) -> Layout:
        """The names of the rows and columns of its Truth."""
        return Layout(
            bodies=tuple(body.name for body in self.bodies),
            joints=tuple(j.entity and f"{j.entity}/{j.joint.name}" for j in self.joints),
            clocks=tuple(self.clocks),
            gauges=tuple(self.gauges),
            switches=tuple(self.switches),
        )

    def entity(self, name: str) -> Entity:
        """Return the entity of this name, or raise `InputError`."""
        if name not in self.entities:
            raise setting_error(unknown("entity", name, self.entities))
        return self.entities[name]

    def attached_to(self, name: str, carried: bool = False) -> list[str]:
        """Return an entity and all that hang from it, parents first.

        With `carried`, those that take only their starting place from their parent are left out.
        """
        found = [name]
        for other, entity in self.entities.items():
            parent = entity.root.parent
            if parent and parent.entity in found and not (carried and entity.self_supporting):
                found.append(other)
        return found

    def links(self) -> list[PlacedLink]:
        """Return the links of all entities."""
        return [link for entity in self.entities.values() for link in entity.links.values()]

    def drives(self) -> list[DriveModel]:
        """Return the models of all drives."""
        return [entity.model for entity in self.moved_by(DriveModel)]

    def moved_by(self, kind: type[M]) -> list[MovingEntity[M]]:
        """Return the entities whose motion is of one kind."""
        return [
            MovingEntity(name, entity.root.anchor.body, entity.motion, entity.since)
            for name, entity in self.entities.items()
            if isinstance(entity.motion, kind)
        ]

    def chassis_of(self, link: PlacedLink) -> Chassis | None:
        """Return the chassis that carries a link, if any does."""
        for above in link.ancestry():
            chassis = self.entities[above.entity].chassis
            if chassis:
                return chassis
        return None

    def is_rotor(self, body: int) -> bool:
        """Tell whether a body is a rotor, which collides as the disc that it sweeps."""
        if body == STATIC:
            return False
        dynamics = self.entities[self.bodies[body].entity].dynamics
        return dynamics is not None and dynamics.spins(self.bodies[body].joint)

    def watched_entities(self, sensed: Collection[str]) -> frozenset[str]:
        """Return the entities whose contacts are found: the `sensed`, and all on a chassis."""
        return frozenset(
            name
            for name, entity in self.entities.items()
            if name in sensed or self.chassis_of(entity.root)
        )

    def switch_column(self, entity: str, state: str | None) -> int | None:
        """Return the column among Truth's switches of the state that a `state` key names."""
        if state is None:
            return None
        states = self.entities[entity].settings.states
        if state not in states:
            raise setting_error(f"on '{entity}', " + unknown("state", state, states), "state")
        return list(self.switches).index(f"{entity}/{state}")

    def color(self, link: PlacedLink, shape: Shape) -> Sequence[float]:
        """Return a shape's colour in sRGB: its entity's, or its file's, or grey."""
        return self.entities[link.entity].settings.material.color or shape.color or _GREY

    def clock_of(self, link: PlacedLink) -> ClockModel | None:
        """Return the clock that stamps the sensors on a link: the nearest one above it."""
        for above in link.ancestry():
            if above.entity in self.clocks:
                return self.clocks[above.entity]
        return None

    def link_of(self, entity: Entity, link: str | None) -> PlacedLink:
        """Return an entity's link of this name, or its root for None."""
        return entity.root if link is None else self.find(f"{entity.name}/{link}")

    def find(self, path: str) -> PlacedLink:
        """Return the link that `ENTITY` or `ENTITY/LINK` names."""
        return find_link(self.entities, path)


def find_link(entities: Mapping[str, Entity], path: str) -> PlacedLink:
    """Return the link that `ENTITY` or `ENTITY/LINK` names, or raise `InputError`."""
    name, slash, link = path.partition("/")
    if name not in entities:
        raise setting_error(unknown("entity", name, entities))
    entity = entities[name]
    if not slash:
        return entity.root
    if link not in entity.links:
        raise setting_error(f"in '{name}', " + unknown("link", link, entity.links))
    return entity.links[link]
