"""Reads the limits for an evaluation, and refuses those that the recording cannot check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import Field

from bm_sensors.core.errors import InputError, file_error, setting_error, under, unknown
from bm_sensors.core.settings import Name, Settings, validate
from bm_sensors.formats.yaml_file import Document
from bm_sensors.recording.entities import RecordedEntity, carried_by
from bm_sensors.recording.lifetimes import Lifetime, entities_at
from bm_sensors.recording.reader import Recording
from bm_sensors.scenario.evaluation_settings import LimitsSettings
from bm_sensors.scenario.source import load, parse_override

_RECORD_AGAIN = "state this limit in the scenario, and record again"


class _Limits(Settings):
    evaluate: dict[Name, LimitsSettings] = Field(default={})


def read_limits(
    recording: Recording, limits_file: Path | None, sets: Sequence[str]
) -> tuple[dict[str, LimitsSettings], Document]:
    """Return the limits by entity, and their document, which gives later errors their line.

    They are the `evaluate` key of `limits_file`, or else of the recording's scenario, as changed by
    the `--set` values in `sets`.
    """
    lifetimes = recording.lifetimes
    overrides = [parse_override(text) for text in sets]
    for override in overrides:
        if override.key.partition(".")[0] != "evaluate":
            raise file_error(override.origin, "only keys under evaluate apply to a recorded run")
    document = load(limits_file or recording.scenario_file, overrides)
    with document.locating():
        limits = validate(_Limits, {"evaluate": document.data.get("evaluate") or {}}).evaluate
        if not limits and (limits_file or not recording.settings.mission):
            raise no_limits(limits_file or recording.folder)
        for name, limit in limits.items():
            with under("evaluate", name):
                _check_limit(recording, lifetimes, name, limit)
                _check_clearances_measured(recording, name, limit)
    return limits, document


def no_limits(source: Path) -> InputError:
    """Make the error for a file or a recording by which there is nothing to judge."""
    cause = "states no limits; give the scenario an evaluate key, or pass --limits or --set"
    return file_error(source, cause + " evaluate.ENTITY.no_contact=true")


def _check_limit(
    recording: Recording, lifetimes: Sequence[Lifetime], name: str, limit: LimitsSettings
) -> None:
    """Refuse a limit that names what the run did not have, or that could not fail."""
    _check_exists(recording, name)
    for index, path in enumerate(limit.may_touch):
        with under("may_touch", index):
            _check_exists(recording, path)
    if not limit.no_contact:
        return
    # What it carries changes only as an entity with a parent comes.
    for time in {each.start for each in lifetimes if each.name == name or each.entity.parent}:
        entities = entities_at(lifetimes, time)
        if name in entities:
            with under("no_contact"):
                _check_contacts_recorded(entities, name)


def _check_clearances_measured(recording: Recording, name: str, limit: LimitsSettings) -> None:
    for target in limit.min_clearance:
        stated = recording.settings.evaluate.get(name)
        if stated is None or target not in stated.min_clearance:
            cause = f"the run did not measure this clearance; {_RECORD_AGAIN}"
            raise setting_error(cause, "min_clearance", target)
        if stated.settle != limit.settle:
            cause = f"the run measured clearances with a settling time of {stated.settle:g} s"
            raise setting_error(f"{cause}; {_RECORD_AGAIN}, or give an estimate its own", "settle")


def _check_exists(recording: Recording, path: str) -> None:
    name, slash, link = path.partition("/")
    named = [each.entity for each in recording.lifetimes if each.name == name]
    if not named:
        if any(entry.spawn == name for entry in recording.settings.timeline):
            return  # the run ended before it came
        names = dict.fromkeys(each.name for each in recording.lifetimes)
        raise setting_error(unknown("entity", name, names))
    links = [own for entity in named for own in entity.links or ()]
    if slash and links and link not in links:
        raise setting_error(f"in '{name}', " + unknown("link", link, dict.fromkeys(links)))


def _check_contacts_recorded(entities: Mapping[str, RecordedEntity], name: str) -> None:
    parts = {part: entities[part] for part in sorted(carried_by({name}, entities))}
    solidity = {entity.solid for entity in parts.values()}
    if solidity == {False}:
        raise setting_error(f"'{name}' has no collision shape, so it could touch nothing")
    if True not in solidity:
        cause = f"the recording does not tell whether '{name}' has a collision shape"
        raise setting_error(f"{cause}; {_RECORD_AGAIN}")
    for part, entity in parts.items():
        if (entity.solid or entity.visible) and not entity.watched:
            cause = f"the run did not watch the contacts of '{part}'"
            raise setting_error(f"{cause}; {_RECORD_AGAIN}")
