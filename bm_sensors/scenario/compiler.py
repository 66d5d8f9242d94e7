"""Compiles a scenario file into a `Scenario`, or raises `InputError` with its problems.

load      source.py   the YAML file, with `--set` applied
import    inputs.py   the keys of Gazebo's files and of device files, beneath the user's
validate  schema.py   the whole, once
build     here        the world, then each sensor in it, then each change of its timeline
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from bm_sensors.core.errors import under
from bm_sensors.core.garbage import collection_paused
from bm_sensors.core.resources import demo_scenario
from bm_sensors.formats.yaml_file import Document
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.advice import advice
from bm_sensors.scenario.building import build_sensors, surround
from bm_sensors.scenario.changes.timeline import compile_timeline
from bm_sensors.scenario.clearances import check_clearances
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.evaluation_settings import check_limits
from bm_sensors.scenario.fidelity import load_profile
from bm_sensors.scenario.inputs import Inputs, read_inputs
from bm_sensors.scenario.mission.settings import check_missions
from bm_sensors.scenario.source import MAPPING, Override, load
from bm_sensors.scene.labelling.labeller import Labeller
from bm_sensors.scene.scene import Scene, new_caster
from bm_sensors.world.assembly import assemble
from bm_sensors.world.faults import FaultPlan
from bm_sensors.world.model import WorldModel


def compile_scenario(
    source: Path | Mapping[str, Any] | None,
    overrides: Iterable[Override] = (),
    threads: int | None = None,
) -> Scenario:
    """Compile a scenario's file, a mapping whose paths count from the current folder, or the demo.

    `threads` is for ray casting, and is by default one for each core.
    """
    return compile_with_pipelines(source, overrides, threads)[0]


def compile_with_pipelines(
    source: Path | Mapping[str, Any] | None, overrides: Iterable[Override], threads: int | None
) -> tuple[Scenario, Mapping[str, Pipeline]]:
    """As `compile_scenario`, but also return the pipelines that checked its sensors.

    They are as `Scenario.new_pipelines` makes them, so one run may use them.
    """
    if source is None:
        source = demo_scenario()
    overrides = tuple(overrides)
    with collection_paused():
        document = load(source, overrides)
    path = Path(MAPPING).absolute() if isinstance(source, Mapping) else source
    with document.locating():
        inputs = read_inputs(document, path.absolute().parent)
        threads = threads or len(os.sched_getaffinity(0))
        with collection_paused():  # not before, as the mesh libraries leave large cycles behind
            scenario, pipelines = _build(path, overrides, document, inputs, threads)
        return _with_timeline(scenario, document), pipelines


def _build(
    path: Path, overrides: tuple[Override, ...], document: Document, inputs: Inputs, threads: int
) -> tuple[Scenario, Mapping[str, Pipeline]]:
    """Build the world, then the sensors in it, and check that they all fit together."""
    settings = inputs.settings
    with under("fidelity"):
        profile = load_profile(settings.fidelity, inputs.files.base)
    model = _build_world(inputs)
    surroundings, light_warnings = surround(
        settings,
        model,
        Scene(
            model,
            threads,
            new_caster(settings.caster),
            Labeller(settings.labels, inputs.files).divide,
        ),
        inputs.sensors,
        inputs.files,
    )
    built = build_sensors(settings, profile, surroundings, inputs.sensors)
    channels = {sensor.name: sensor.channel_axes for sensor in built.sensors if sensor.topic}

    warnings = [*inputs.warnings, *model.warnings, *built.warnings]
    if any("color" in axes for axes in channels.values()):
        warnings += light_warnings
    for hint in advice(settings, model, surroundings.perception, built.sensors):
        if hint.key not in model.used and hint.key not in inputs.world_defaults:
            warnings.append(hint)

    read = (*model.files, *surroundings.perception.signatures.files, *inputs.files.read)
    own_file = () if document.file == MAPPING else (path,)
    scenario = Scenario(
        path=path,
        overrides=overrides,
        settings=settings,
        profile=profile,
        surroundings=surroundings,
        frames=built.frames,
        all_sensors=built.sensors,
        described=MappingProxyType(built.descriptions),
        faults=FaultPlan(MappingProxyType(channels), tuple(settings.faults)),
        warnings=tuple(map(document.locate, warnings)),
        files=tuple(dict.fromkeys((*own_file, profile.file, *read))),
        expanded=json.dumps(document.data),
        places=MappingProxyType(document.places),
        entity_files=inputs.entity_files,
    )
    return scenario, built.pipelines


def _build_world(inputs: Inputs) -> WorldModel:
    settings = inputs.settings
    model = assemble(
        settings.entities,
        inputs.descriptions,
        settings.environment,
        inputs.files,
        settings.georeference,
        settings.gases,
    )
    # A sensor's `layers` may name one that only an entity of the timeline is on.
    later = {
        str(entry.entity.get("layer", "default")) for entry in settings.timeline if entry.spawn
    }
    return replace(model, layers=model.layers | later) if later - model.layers else model


def _with_timeline(scenario: Scenario, document: Document) -> Scenario:
    """Check the timeline, and then the keys that may name what it spawns."""
    timeline = compile_timeline(scenario)
    model = scenario.model
    everything = replace(model, entities={**timeline.entities, **model.entities})
    check_limits(scenario.settings.evaluate, everything)
    check_clearances(scenario.settings.evaluate, everything, scenario.labels)
    check_missions(scenario.settings.mission, model, scenario.frames.namespaces)
    later = {name: sensor.channel_axes for name, sensor in timeline.sensors.items()}
    faults = replace(scenario.faults, later=MappingProxyType(later))
    faults.scripted()  # which refuses an entry that fits no sensor
    return replace(
        scenario,
        faults=faults,
        timeline=timeline.changes,
        timeline_room=MappingProxyType(timeline.room),
        later_trees=timeline.tf_trees,
        later_odometry=frozenset(timeline.odometry_topics),
        passing_topics=frozenset(timeline.passing_topics),
        warnings=(*scenario.warnings, *map(document.locate, timeline.warnings)),
        files=tuple(dict.fromkeys((*scenario.files, *timeline.files))),
    )
