"""What a sensor model says about itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from bm_sensors.core.errors import unknown
from bm_sensors.pipeline.settings import STAGES, Stage


@dataclass(frozen=True)
class Datasheet:
    """A model's declarations, which fill its capability report and decide which stages run.

    Set one on the class. Where it depends on the settings, give the instance its own with
    `dataclasses.replace`.
    """

    truth_dependencies: tuple[str, ...] = ("pose",)
    """What it reads of the world, in words."""
    environment_dependencies: tuple[str, ...] = ()
    """The quantities of the environment that it always reads, such as `gravity`."""
    weather_dependencies: tuple[str, ...] = ()
    """Those that `apply_environment` reads. Naming any switches the environment stage on."""
    envelope: tuple[str, ...] = ()
    """Where the model holds, and what it leaves out."""
    randomness: tuple[str, ...] = ()
    """What it draws from `context.key`, in words. A sensor that draws is never ideal."""
    own_stages: tuple[Stage, ...] = ()
    """The stages that its own keys switch on, so that their hooks are called."""
    meaningless: Mapping[Stage, str] = field(default_factory=dict)
    """The stages that a scenario may not configure, each with the reason."""
    has_pose: bool = True
    """Whether its values depend on its pose. If not, a misalignment is refused."""

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            text = getattr(self, name)
            if isinstance(text, str):
                raise TypeError(f"a Datasheet's {name} must be a tuple, such as ({text!r},)")
        for stage in (*self.own_stages, *self.meaningless):
            if stage not in STAGES:
                raise ValueError(f"a Datasheet names the {unknown('stage', stage, STAGES)}")
