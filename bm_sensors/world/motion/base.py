"""The interface between the world and whatever moves its entities.

Each kind of motion has two parts. A `MotionModel` is the compiled, immutable description of how
one entity moves. A `Motion` holds the state of one run, and advances all entities of its kind
together, so it is free to keep them in arrays. It addresses them by their body and joint numbers.

The world advances in *stretches*, in which all motion is smooth. A time at which some motion
changes its formula is a *knot*, and ends a stretch. For each stretch, the world calls every
motion's `plan`, and then every motion's `advance`.

When an entity is spawned or deleted, the world makes all motions afresh, and each one then takes
over the state of the one that it replaces.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.formats.locate import Files
from bm_sensors.geometry.links import KinematicTree
from bm_sensors.truth.commands import Command
from bm_sensors.truth.corners import Corner
from bm_sensors.truth.records import Anchor, Contact
from bm_sensors.world.joints import JointModel
from bm_sensors.world.meters import Efforts


class MotionModel:
    """The immutable description of how one entity moves. Each kind of motion derives from it."""


M_co = TypeVar("M_co", bound=MotionModel, covariant=True)


@dataclass(frozen=True)
class MovingEntity(Generic[M_co]):
    """An entity as a `Motion` sees it. `body` is the number of its root link's body."""

    name: str
    body: int
    model: M_co
    since: int = 0  # when it was spawned, in scenario nanoseconds. A path's times count from then


@dataclass(frozen=True)
class MotionContext:
    """What a kind of motion is told about an entity when its settings are compiled."""

    entity: str
    tree: KinematicTree
    joints: Mapping[str, JointModel]
    mount: Anchor  # where its `parent` and its `pose` put it
    mass: float | None  # as the scenario gives it
    files: Files
    since: int = 0  # as in `MovingEntity`
    gravity: float | None = None  # m/s², unless it changes with time


@dataclass(frozen=True)
class Chassis:
    """How an entity that travels on the ground meets fixed shapes. Lengths are metres."""

    entity: str
    max_slope_deg: float  # gentler faces are ground, and steeper ones are obstacles
    step_height: float
    ground_level: float  # the height of the ground in the root link's frame


@dataclass(frozen=True)
class CompiledMotion:
    """The result of compiling an entity's `motion` settings."""

    model: MotionModel
    joints: Mapping[str, JointModel]  # all of the entity's, with those that it moves marked
    mount: Anchor  # the frame in which it gives the root link's state
    moves_root: bool = True
    chassis: Chassis | None = None
    warnings: tuple[str, ...] = ()


class Interactions(NamedTuple):
    """The contacts and the efforts in one segment, and whether it begins with an impact."""

    contacts: tuple[Contact, ...]
    impact: bool
    efforts: Efforts


class Subdivision(NamedTuple):
    """A stretch that a physics engine has cut into its own steps, with a row for each."""

    knots: list[int]
    roots: Floats  # (substeps, 2, bodies, 24)
    joints: Floats  # (substeps, 2, joints, 3)
    substeps: list[Interactions]


@dataclass(slots=True)
class Stretch:
    """The time between two knots, as the motions fill it in. Times are scenario nanoseconds."""

    start: int
    end: int
    roots: Floats  # (2, bodies, 24): at both ends, each root link's state relative to its mount
    joints: Floats  # (2, joints, 3): position, velocity and acceleration
    contacts: tuple[Contact, ...] = ()  # at the start
    impact: bool = False  # whether a velocity jumps at the start
    subdivision: Subdivision | None = None
    body_corners: tuple[Corner, ...] = ()  # of root links on fixed mounts, relative to those
    joint_corners: tuple[Corner, ...] = ()


@dataclass(slots=True)
class Conditions:
    """The state of the world as a stretch begins."""

    time: int
    bodies: Floats  # (bodies, 24), in the world
    environment: Floats  # one value for each of `QUANTITIES`
    joints: Floats  # (joints, 3): position, velocity and acceleration
    flat: frozenset[str] = frozenset()  # the entities whose battery is empty


class Motion(ABC):
    """Advances every entity of one kind of motion, for the length of one run."""

    command_types: ClassVar[tuple[type, ...]] = ()

    @abstractmethod
    def __len__(self) -> int:
        """Count its entities. The world does not step a motion that has none."""

    def claims(self, command: Command) -> bool:
        """Tell whether a command is for it, although another motion has that type of command."""
        return False

    def check(self, command: Command) -> None:
        """Raise `ValueError` or `InputError` if it cannot obey a command of its `command_types`."""
        raise NotImplementedError

    def apply(self, command: Command) -> None:
        """Obey a command that has passed `check`, from the next stretch on."""
        raise NotImplementedError

    def place(self, stretch: Stretch) -> None:
        """Write the initial states into a stretch that starts and ends at time 0."""
        self.advance(stretch)

    def start(self, bodies: Floats) -> None:  # noqa: B027
        """Take every body's initial state in the world, once all entities are placed."""

    def take_over(self, previous: Any, kept: Collection[str], now: int) -> None:  # noqa: B027
        """Go on from `previous`, the motion of this class before the entities changed.

        The entities in `kept` continue as they were there, and the others begin at the time `now`.
        It is called after `start`, it may take objects from `previous`, and it must not fail.
        """

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Put an entity's root link at a pose, at rest and with no command, and return True.

        Return False if the entity is not one of its own, or only follows a script. The world then
        holds it there. Joints keep their positions.
        """
        return False

    def settled(self, entity: str) -> Floats | None:
        """Return the root link's state on its mount, if `set_pose` has let it settle elsewhere."""
        return None

    def plan(self, now: Conditions, limit: int) -> int:
        """Return the time of its next knot, at most `limit`."""
        return limit

    @abstractmethod
    def advance(self, stretch: Stretch) -> None:
        """Move its entities to the end of the stretch, and write their states into it."""


def freeze(pose: Pose) -> Pose:
    """Make a pose's arrays read-only, as all that a model holds must be, and return the pose."""
    pose.position.flags.writeable = False
    pose.rotation.flags.writeable = False
    return pose
