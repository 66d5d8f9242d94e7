"""What a sensor type supplies to the pipeline."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.random import RandomKey
from bm_sensors.formats.locate import Files
from bm_sensors.perception.models import PerceptionRun
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.settings import SensorSettings, Stage
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.labels import Labels
from bm_sensors.scene.lighting import LightingSettings
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import Sees
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.model import ClockModel, Entity, PlacedLink, WorldModel

# One row a capture under each channel's name. Other names carry a sensor's own working values.
Signals = dict[str, Array]


@dataclass(frozen=True)
class Channel:
    """A quantity that the stages act on, as rows of `axes` or of `rays` values.

    Each axis has its own errors. Rays share their bias and drift, but not their white noise.
    """

    name: str
    unit: str
    axes: int = 1
    rays: int = 1
    dtype: str = "float64"
    step: float | None = None  # a resolution that the type's own keys set
    reach: tuple[float, float] | None = None  # beyond these, a range is -inf or +inf (REP 117)
    rate_of: str | None = None  # the device derives it from successive values of this channel
    members: tuple[str, ...] | None = None  # the axes' names, by which their draws are keyed

    @staticmethod
    def for_each(members: tuple[str, ...], name: str, unit: str) -> Channel:
        """An axis for each target, sender or coding, whose errors do not depend on the others."""
        return Channel(name, unit, len(members), members=members)


@dataclass(frozen=True)
class Output:
    """One entry of a measurement's `values`. A size of -1 varies."""

    name: str
    unit: str
    dtype: str
    shape: tuple[int, ...]
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Sightline:
    """Privileged: the way in the world by which a sensor perceives something."""

    name: str
    points: tuple[Floats, ...]
    color: tuple[float, float, float]
    opacity: float


class InputSensor(Protocol):
    """A sensor that another reads."""

    sensor: Sensor[Any]
    latest: list[Measurement]  # what it delivered in this step


@dataclass(frozen=True)
class SensorContext:
    """Where a sensor is mounted, and the static things that it may read."""

    name: str
    entity: Entity
    link: PlacedLink
    scene: Scene
    perception: PerceptionRun
    clock: ClockModel | None
    inputs: Mapping[str, InputSensor]
    key: RandomKey
    georeference: Georeference | None
    model: WorldModel
    files: Files
    labels: Labels
    lighting: LightingSettings

    def housing(self, X_LS: Pose, sees: Sees = "visuals") -> Housing:
        """The housing of a sensor that has this pose on the link."""
        return Housing.around(self.model, self.link, X_LS, sees)


S = TypeVar("S", bound=SensorSettings)


class Sensor(ABC, Generic[S]):
    """The physics of one sensor type.

    A constructor checks its settings against the site, and raises `setting_error`. `sense` may be
    called twice for one capture, so a sensor that remembers or draws does that in `detect`.
    """

    settings_type: type[S]
    meaningless: ClassVar[Mapping[Stage, str]] = {"environment": "no weather model applies"}
    has_pose: ClassVar[bool] = True  # whether a misalignment would change its values
    largest_block: ClassVar[int] = 1024
    in_world: ClassVar[bool] = False  # whether it runs in the world node, not in one of its own
    periodic: ClassVar[bool] = True  # whether it captures at its rate
    triggered: ClassVar[bool] = False  # whether it captures at each `next_event`

    channels: tuple[Channel, ...]
    truth_dependencies: tuple[str, ...]
    envelope: tuple[str, ...]  # where the model holds, and what it leaves out
    environment_dependencies: tuple[str, ...] = ()  # that it always reads
    weather_dependencies: tuple[str, ...] = ()  # that `apply_environment` reads
    capture_share: float = 0.0  # the part of a period that a capture lasts by default
    contacts_of: Collection[str] = ()  # the entities whose contacts it reads
    own_randomness: tuple[str, ...] = ()  # what it draws from `context.key`
    own_stages: tuple[Stage, ...] = ()  # that its type's keys configure
    own_topics: tuple[str, ...] = ()  # the tails of its further topics, for `topic_of`
    annotations: tuple[str, ...] = ()  # the privileged products that `annotate` makes
    data_frame: tuple[str, Pose] | None = None  # a child frame that its messages are given in
    housing = Housing()  # what its rays pass through
    warnings: tuple[str, ...] = ()

    def __init__(self, settings: S, context: SensorContext) -> None:
        self.settings = settings
        self.context = context

    @property
    def topic(self) -> str:
        return self.settings.topic or self.context.name

    def topic_of(self, tail: str) -> str:
        return f"{self.context.name}/{tail}"

    def prepare(self) -> None:
        """Do now what would otherwise hold up the first capture of a live run."""

    def mounted(self, mount: Anchor) -> None:
        """Told once where it really is, misalignment included."""

    def restart(self) -> None:
        """Forget everything, at the start and after a reset."""

    def begin_step(self, truth: History, mount: Anchor) -> None:
        """Take in what has happened, before any capture of the step."""

    def next_event(self) -> int | None:
        """The time of the next capture outside its rate."""
        return None

    @abstractmethod
    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """The truth stage: the ideal value of every channel."""

    def apply_environment(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """The environment stage. It leaves the arrays that it is given unchanged."""
        return signals

    def detect(self, signals: Signals, captures: Captures) -> Signals:
        """After the environment stage: what the device makes of its signals."""
        return signals

    def calibrate(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """Its own fixed errors, in the calibration stage. It leaves its arguments unchanged."""
        return signals

    def add_noise(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """Its own random errors, in the noise stage. It leaves its arguments unchanged."""
        return signals

    def annotate(
        self, name: str, signals: Signals, truth: History, mount: Anchor, captures: Captures
    ) -> Signals:
        """A privileged product, one row a capture, from the signals after the last stage.

        It is asked for only while somebody takes it, so it must not draw or remember.
        """
        raise KeyError(name)

    def sightlines(
        self, signals: Signals, truth: History, mount: Anchor, time: int
    ) -> list[Sightline]:
        """For rviz, from the signals that `detect` gave."""
        return []

    def delivered(self, measurement: Measurement) -> Sequence[Any]:
        """Return the commands for the world that follow from a measurement's arrival."""
        return ()

    def lost(self, measurement: Measurement) -> None:
        """Told of each that never will."""

    def outputs(self) -> tuple[Output, ...]:
        """What `values` gives for each capture."""
        return tuple(Output(c.name, c.unit, c.dtype, (c.axes * c.rays,)) for c in self.channels)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        """The outputs, one row a capture, from the channels after the last stage."""
        return {channel.name: signals[channel.name] for channel in self.channels}
