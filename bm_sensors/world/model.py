"""The compiled world: everything about it that does not change while it runs.

Links that are fixed to one another share one *body*. Only bodies have a state in Truth, so a
furnished house costs nothing per step, and a robot costs its base and its moving joints.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import Key, Problem, setting_error, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.formats.description import Robot
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.shapes import Shape
from bm_sensors.truth.records import Anchor, Segment
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.environment.atmosphere import Atmosphere
from bm_sensors.world.environment.timeline import Environment
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.motion.external import ExternalModel
from bm_sensors.world.motion.scripted import ScriptedMotion
from bm_sensors.world.perception_settings import ClockSettings
from bm_sensors.world.physics.model import DynamicsModel
from bm_sensors.world.switches import Timelines

if TYPE_CHECKING:
    from bm_sensors.world.environment.gases import Gas

BodyMover = ScriptedMotion | DriveModel | DynamicsModel | ExternalModel | JointModel


@dataclass(frozen=True, eq=False)
class PlacedLink:
    """`origin` is its pose in `parent`, or in the world, at the start; `moves` if that changes."""

    entity: str
    link: Link
    anchor: Anchor
    parent: PlacedLink | None
    origin: Pose
    moves: bool

    @property
    def path(self) -> str:
        return f"{self.entity}/{self.link.name}"

    def ancestry(self) -> Iterator[PlacedLink]:
        """Itself, its parent, and so on."""
        link: PlacedLink | None = self
        while link is not None:
            yield link
            link = link.parent


@dataclass(frozen=True)
class Body:
    """Moved by `source` relative to `mount`, whose own body comes earlier in the list."""

    name: str
    mount: Anchor
    source: BodyMover


@dataclass(frozen=True)
class Entity:
    name: str
    settings: EntitySettings
    links: Mapping[str, PlacedLink]  # the root first
    joints: Mapping[str, JointModel]
    drive: DriveModel | None
    robot: Robot | None = None  # its description, if that names its frames
    dynamics: DynamicsModel | None = None
    external: ExternalModel | None = None

    @property
    def root(self) -> PlacedLink:
        return next(iter(self.links.values()))


@dataclass(frozen=True)
class ClockModel:
    entity: str
    settings: ClockSettings
    column: int  # in Truth's clock states


class Efforts(NamedTuple):
    """What motors exert throughout a segment, where the motion does not show it."""

    stalls: Mapping[str, float]  # by drive, its push against obstacles
    thrusts: Mapping[str, Floats]  # by free body, along its own axes
    joints: Mapping[int, float]  # by column, of the joints that dynamics moves


class Meter(Protocol):
    """Steps some of Truth's gauges: scalar states such as a battery's charge."""

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        """Its gauges at both ends of a segment that has none yet: (2, gauges)."""


@dataclass
class WorldModel:
    environment: Environment
    entities: dict[str, Entity] = field(default_factory=dict)
    bodies: list[Body] = field(default_factory=list)
    joints: list[JointModel] = field(default_factory=list)
    clocks: dict[str, ClockModel] = field(default_factory=dict)
    switches: Timelines = field(default_factory=dict)
    gauges: dict[str, int] = field(default_factory=dict)  # their columns, by name
    meters: list[Callable[[], Meter]] = field(default_factory=list)
    atmosphere: Atmosphere = field(default_factory=lambda: Atmosphere(0.0))
    gases: dict[str, Gas] = field(default_factory=dict)
    used: set[Key] = field(default_factory=set)  # settings that meters read, if no sensor does
    files: list[Path] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def add_meter(self, gauges: Sequence[str], start: Callable[[], Meter]) -> None:
        """`start` makes the meter afresh, at the start and after a reset."""
        self.gauges |= {name: column for column, name in enumerate(gauges, len(self.gauges))}
        self.meters.append(start)

    def switch_column(self, entity: str, state: str | None) -> int | None:
        """Among Truth's switches, the one that a `state` key names."""
        if state is None:
            return None
        if state not in (states := self.entities[entity].settings.states):
            raise setting_error(f"on '{entity}', " + unknown("state", state, states), "state")
        self.used.add(("entities", entity, "states", state))
        return list(self.switches).index(f"{entity}/{state}")

    def links(self) -> list[PlacedLink]:
        return [link for entity in self.entities.values() for link in entity.links.values()]

    def drives(self) -> list[DriveModel]:
        return [entity.drive for entity in self.entities.values() if entity.drive]

    def color(self, link: PlacedLink, shape: Shape) -> Sequence[float]:
        return self.entities[link.entity].settings.material.color or shape.color or (0.7, 0.7, 0.7)

    def clock_of(self, link: PlacedLink) -> ClockModel | None:
        return next(
            (self.clocks[up.entity] for up in link.ancestry() if up.entity in self.clocks), None
        )

    def link_of(self, entity: Entity, link: str | None) -> PlacedLink:
        return entity.root if link is None else self.find(f"{entity.name}/{link}")

    def find(self, path: str) -> PlacedLink:
        """The link that `ENTITY` or `ENTITY/LINK` names."""
        name, slash, link = path.partition("/")
        if name not in self.entities:
            raise setting_error(unknown("entity", name, self.entities))
        entity = self.entities[name]
        if not slash:
            return entity.root
        if link not in entity.links:
            raise setting_error(f"in '{name}', " + unknown("link", link, entity.links))
        return entity.links[link]
