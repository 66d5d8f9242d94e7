"""Checks what sensors and clocks say that they depend on."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.schema import LATEST_STAMP, ScenarioSettings
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.sensors.perception.radio import RadioSettings
from bm_sensors.world.model import WorldModel


def inputs_first(sensors: Mapping[str, SensorSettings]) -> list[str]:
    """Return the sensors' names, each after those that it reads. A cycle is an error."""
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
    settings: ScenarioSettings, model: WorldModel, sensors: Collection[SensorDescription]
) -> None:
    """Refuse a clock whose stamps overflow, or that is synchronised by a radio it does not have."""
    end = settings.start_time + (settings.duration or 0)
    radios = [sensor for sensor in sensors if isinstance(sensor.settings, RadioSettings)]
    for name, clock in model.clocks.items():
        if end + clock.settings.offset > LATEST_STAMP:
            cause = "its stamps would pass the last ROS stamp, in 2038"
            raise setting_error(cause, "entities", name, "clock", "offset")
        own_radios = [radio.name for radio in radios if model.clock_of(radio.link) is clock]
        sync = clock.settings.sync
        if sync and sync.radio not in own_radios:
            cause = unknown("radio of this entity", sync.radio, own_radios)
            raise setting_error(cause, "entities", name, "clock", "sync", "radio")
