"""Fidelity profiles: the stages that a sensor may not bypass."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from bm_sensors.core.errors import InputError, Problem, setting_error, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.settings import ESSENTIAL, STAGES, Stage
from bm_sensors.sensors.registry import SENSOR_TYPES


class ProfileSettings(Settings):
    """A profile file. Every stage that it does not make mandatory may be bypassed."""

    version: Literal[1] = 1
    """Of this format."""
    mandatory: list[Stage] = Field(default=[])
    """For every sensor type that has the stage."""
    types: dict[str, list[Stage]] = Field(default={})
    """By sensor type, in place of `mandatory`."""


@dataclass(frozen=True)
class Profile:
    """A fidelity profile, with the name or path by which the scenario chose it."""

    name: str
    file: Path
    shipped: bool
    settings: ProfileSettings

    def mandatory(self, pipeline: Pipeline) -> tuple[Stage, ...]:
        """Return the stages that this sensor may not bypass."""
        general = [s for s in self.settings.mandatory if s not in pipeline.meaningless]
        wanted = self.settings.types.get(pipeline.settings.type, general)
        return tuple(stage for stage in STAGES if stage in wanted or stage in ESSENTIAL)

    def check(self, pipeline: Pipeline) -> None:
        """Raise `InputError` for each mandatory stage that the sensor bypasses."""
        problems = []
        for stage in self.mandatory(pipeline):
            if stage in pipeline.bypassed:
                cause = f"fidelity '{self.name}' makes the {stage} stage mandatory"
                key = ("bypass",) if stage in pipeline.settings.bypass else ()
                reason = pipeline.bypassed[stage]
                problems.append(Problem(f"{cause}, but it is bypassed: {reason}", key=key))
        if problems:
            raise InputError(*problems)


def load_profile(name: str, base: Path) -> Profile:
    """Read the shipped profile `name`, or else the file at that path from the folder `base`."""
    shipped = {path.stem: path for path in (share_folder() / "config" / "fidelity").glob("*.yaml")}
    path = shipped.get(name, base / name)
    if not path.suffix and not path.is_file():
        raise setting_error(unknown("fidelity profile", name, shipped))
    document = read_yaml(path)
    with document.locating():
        settings = validate(ProfileSettings, document.data)
        for sensor_type in settings.types:
            if sensor_type not in SENSOR_TYPES.names():
                cause = unknown("sensor type", sensor_type, SENSOR_TYPES.names())
                raise setting_error(cause, "types", sensor_type)
    return Profile(name, path, name in shipped, settings)
