"""What a sensor type supplies to the pipeline."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from bm_sensors.core.arrays import Array
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.settings import SensorSettings, Stage
from bm_sensors.world.georeference import Georeference
from bm_sensors.world.model import Entity, PlacedLink
from bm_sensors.world.scene import Scene
from bm_sensors.world.truth import Anchor, History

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


@dataclass(frozen=True)
class Output:
    """One entry of a measurement's `values`."""

    name: str
    unit: str
    dtype: str
    shape: tuple[int, ...]
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Site:
    """Where a sensor is mounted, and the static things that it may read."""

    entity: Entity
    link: PlacedLink
    scene: Scene
    layers: frozenset[str]
    georeference: Georeference | None


S = TypeVar("S", bound=SensorSettings)


class Sensor(ABC, Generic[S]):
    """The physics of one sensor type. It keeps no state between captures and draws nothing.

    A constructor checks its settings against the site, and raises `setting_error`.
    """

    settings_type: type[S]
    meaningless: ClassVar[Mapping[Stage, str]] = {"environment": "no weather model applies"}
    has_pose: ClassVar[bool] = True  # whether a misalignment would change its values
    feels_contacts: ClassVar[bool] = False
    largest_block: ClassVar[int] = 1024

    channels: tuple[Channel, ...]
    truth_dependencies: tuple[str, ...]
    envelope: tuple[str, ...]  # where the model holds, and what it leaves out
    environment_dependencies: tuple[str, ...] = ()  # that it always reads
    weather_dependencies: tuple[str, ...] = ()  # that `degrade` reads
    capture_share: float = 0.0  # the part of a period that a capture lasts by default

    def __init__(self, settings: S, site: Site) -> None:
        self.settings = settings
        self.site = site

    def prepare(self) -> None:
        """Do now what would otherwise hold up the first capture of a live run."""

    @abstractmethod
    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """The truth stage: the ideal value of every channel."""

    def degrade(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """The environment stage. It leaves the arrays that it is given unchanged."""
        return signals

    def outputs(self) -> tuple[Output, ...]:
        """What `values` gives for each capture."""
        return tuple(Output(c.name, c.unit, c.dtype, (c.axes * c.rays,)) for c in self.channels)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        """The outputs, one row a capture, from the channels after the last stage."""
        return {channel.name: signals[channel.name] for channel in self.channels}
