"""Checks what sensors and clocks say that they depend on."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.time import LAST_SECOND
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.sensors.perception.radio import Radio
from bm_sensors.world.model import WorldModel


def inputs_first(sensors: Mapping[str, SensorSettings]) -> list[str]:
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(sensors, ()))
    for name, settings in sensors.items():
        for key, source in settings.inputs().items():
            if source not in sensors:
                raise setting_error(unknown("sensor", source, sensors), "sensors", name, key)
            sorter.add(name, source)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        key = next(key for key, source in sensors[cycle[0]].inputs().items() if source == cycle[1])
        cause = "the inputs form a cycle: " + " -> ".join(cycle)
        raise setting_error(cause, "sensors", cycle[0], key) from None


def check_clocks(
    model: WorldModel, pipelines: Mapping[str, Pipeline], run: ScenarioSettings
) -> None:
    for name, clock in model.clocks.items():
        if run.start_time + (run.duration or 0) + clock.settings.offset > LAST_SECOND - 3600:
            cause = "its stamps would pass the last ROS stamp, in 2038"
            raise setting_error(cause, "entities", name, "clock", "offset")
        sensors = (pipeline.sensor for pipeline in pipelines.values())
        radios = [
            s.context.name for s in sensors if isinstance(s, Radio) and s.context.clock is clock
        ]
        if (sync := clock.settings.sync) and sync.radio not in radios:
            cause = unknown("radio of this entity", sync.radio, radios)
            raise setting_error(cause, "entities", name, "clock", "sync", "radio")
