"""Fidelity profiles: the stages that a sensor may not bypass, and the errors that it must have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from bm_sensors.core.errors import InputError, Problem, setting_error, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.pipeline.noise_floor import LEAST_LATENCY, quiet_channels
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.settings import ESSENTIAL, STAGES, Stage
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.world.drive.belief import odometry_belief
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.model import WorldModel

_LEAST_COMPLIANCE = 0.01
_LEAST_WHEEL_ERROR = 0.005  # of the distance and of the turn that odometry counts


class ProfileSettings(Settings):
    """A profile file. Every stage that it does not make mandatory may be bypassed."""

    version: Literal[1] = 1
    """Of this format."""
    mandatory: list[Stage] = Field(default=[])
    """For every sensor type that has the stage."""
    types: dict[str, list[Stage]] = Field(default={})
    """By sensor type, in place of `mandatory`."""
    real_errors: bool = False
    """Refuse token errors: where those stages are mandatory, each channel's noise and the latency
    must be as large as the best real device's. Each drive's odometry must drift."""


@dataclass(frozen=True)
class Profile:
    """A fidelity profile, with the name or path by which the scenario chose it."""

    name: str
    file: Path
    shipped: bool
    settings: ProfileSettings

    def mandatory(self, pipeline: Pipeline) -> tuple[Stage, ...]:
        """Return the stages that this sensor may not bypass."""
        general = [s for s in self.settings.mandatory if s not in pipeline.plan.meaningless]
        wanted = self.settings.types.get(pipeline.settings.type, general)
        return tuple(stage for stage in STAGES if stage in wanted or stage in ESSENTIAL)

    def check(self, pipeline: Pipeline) -> None:
        """Raise `InputError` for each mandatory stage that the sensor bypasses or fakes."""
        problems = []
        for stage in self.mandatory(pipeline):
            if stage in pipeline.plan.bypassed:
                cause = f"fidelity '{self.name}' makes the {stage} stage mandatory"
                key = ("bypass",) if stage in pipeline.settings.bypass else ()
                reason = pipeline.plan.bypassed[stage]
                problems.append(Problem(f"{cause}, but it is bypassed: {reason}", key=key))
        if self.settings.real_errors:
            problems += self._token_errors(pipeline)
        if problems:
            raise InputError(*problems)

    def check_drives(self, model: WorldModel) -> None:
        """Raise `InputError` for each drive whose odometry is better than the profile allows."""
        problems = []
        for drive in model.drives() if self.settings.real_errors else ():
            if not odometry_drifts(drive):
                cause = (
                    f"fidelity '{self.name}' needs odometry that drifts, but these wheels do not "
                    f"slip; give it `slip: {{}}`, or a slip.dry of at least {_LEAST_COMPLIANCE:g}"
                )
                problems.append(Problem(cause, key=("entities", drive.entity, "motion")))
        if problems:
            raise InputError(*problems)

    def _token_errors(self, pipeline: Pipeline) -> Iterator[Problem]:
        """The problems of the mandatory stages that run, but do too little."""
        running = set(self.mandatory(pipeline)) - set(pipeline.plan.bypassed)
        for channel, stddev, floor in quiet_channels(pipeline) if "noise" in running else ():
            has = "no noise"
            if stddev.min():
                has = f"a standard deviation of only {stddev.min():.3g}"
            if stddev.min() < stddev.max():
                has += " on one axis"
            cause = f"fidelity '{self.name}' needs real noise on each channel, but "
            cause += f"{channel.name} has {has}; give noise.{channel.name} a stddev"
            if floor:
                cause += f" of at least {floor:g} {channel.unit}".removesuffix(" 1")
            yield Problem(cause, key=("noise",) if pipeline.settings.noise else ())
        latency = pipeline.settings.latency
        if "latency" in running and 0 < latency.mean + latency.jitter < LEAST_LATENCY:
            cause = f"fidelity '{self.name}' needs a latency of at least {LEAST_LATENCY:g} s"
            yield Problem(cause, key=("latency",))


def wheels_slip(drive: DriveSettings) -> bool:
    """Return whether a drive has more than a token slip on dry ground."""
    return drive.slip is not None and drive.slip.dry >= _LEAST_COMPLIANCE


def odometry_drifts(drive: DriveModel) -> bool:
    """Return whether a drive's wheels slip, or its odometry miscounts both distances and turns."""
    if wheels_slip(drive.settings):
        return True
    distance, _, turn = odometry_belief(drive).response().diagonal().tolist()
    gains = [distance] if drive.pivots else [distance, turn]  # a car turns as far as it drives
    return all(abs(gain - 1) >= _LEAST_WHEEL_ERROR for gain in gains)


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
