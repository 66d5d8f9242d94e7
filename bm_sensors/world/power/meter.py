"""An entity's battery and the temperatures of its components, as gauges of Truth.

    V = E(q) − R·I        V·I = Σ P        dq/dt = −I / capacity
    τ · dT/dt = T_air + thermal_resistance · heat − T

q is the charge from 0 to 1, and P each load's power. The battery gives at most E² / 4R, and the
loads then share what there is. Empty, it gives 0 V; full, it takes no charge. Neither slows the
robot. It has no memory, ageing or dependence on temperature.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import QUANTITIES, Segment
from bm_sensors.world.model import Efforts, Entity, WorldModel
from bm_sensors.world.power.loads import Load
from bm_sensors.world.power.settings import BATTERY, BatterySettings

_TEMPERATURE = QUANTITIES.index("temperature_c")


def attach_electrics(entity: Entity, model: WorldModel) -> None:
    """Add its gauges to the model, and check the names that its components and magnets give."""
    settings, loads, gauges = entity.settings, {}, list[str]()
    if settings.battery:
        for name, load in sorted(settings.battery.loads.items()):
            with under("battery", "loads", name):
                loads[name] = Load(load, entity, model)
        gauges = ["voltage", "charge", *(f"{name}/current" for name in (BATTERY, *loads))]
    for name, component in sorted(settings.components.items()):
        gauges.append(f"{name}/temperature_c")
        model.used.add(("environment", "temperature_c"))
        for source in component.heated_by:
            with under("components", name, "heated_by"):
                _check_load(entity, source)
    for name, magnet in settings.magnets.items():
        with under("magnets", name, "link"):
            model.link_of(entity, magnet.link)
        if magnet.load is not None:
            with under("magnets", name, "load"):
                _check_load(entity, magnet.load)
    if gauges:
        names = [f"{entity.name}/{gauge}" for gauge in gauges]
        model.add_meter(names, partial(_Electrics, entity, model, loads))


def current_column(model: WorldModel, entity: Entity, load: str) -> int:
    """Among the gauges, the current of a load or of the whole battery."""
    _check_load(entity, load)
    return model.gauges[f"{entity.name}/{load}/current"]


def _check_load(entity: Entity, load: str) -> None:
    if (battery := entity.settings.battery) is None:
        raise setting_error(f"the entity '{entity.name}' has no battery")
    if load != BATTERY and load not in battery.loads:
        raise setting_error(unknown("load", load, [BATTERY, *battery.loads]))


class _Supply(NamedTuple):
    voltage: float
    current: float
    shares: list[float]  # of each load's demand, how much is met


class _Battery:
    def __init__(self, settings: BatterySettings, loads: Mapping[str, Load]) -> None:
        self._loads, self._resistance = loads, settings.resistance
        self._curve = np.array(settings.voltage, float).T.copy()
        self._coulombs, self._charge = 3600 * settings.capacity_ah, settings.charge

    def advance(
        self, segment: Segment, efforts: Efforts
    ) -> tuple[list[list[float]], list[dict[str, float]]]:
        """At both ends, its gauges and the heat of each load."""
        demands = [load.demand(segment, efforts) for load in self._loads.values()]
        powers = [[power[end] for power, _ in demands] for end in (0, 1)]
        drain, before = (segment.end - segment.start) / SECOND / self._coulombs, self._charge
        first = self._supply(before, powers[0])
        last = self._supply(before - first.current * drain, powers[1])
        self._charge = min(max(before - (first.current + last.current) / 2 * drain, 0.0), 1.0)
        gauges, heats = [], []
        for end, (charge, supply) in enumerate(((before, first), (self._charge, last))):
            voltage, current, shares = supply
            met = zip(shares, powers[end], strict=True)
            gauges.append([voltage, charge, current, *(s * p / (voltage or 1) for s, p in met)])
            lost = zip(self._loads, shares, demands, strict=True)
            heats.append({name: share * heat[end] for name, share, (_, heat) in lost})
            heats[end][BATTERY] = current * current * self._resistance
        return gauges, heats

    def _supply(self, charge: float, powers: list[float]) -> _Supply:
        """Whether it is empty or full is judged at the segment's start."""
        drawn, fed = sum(p for p in powers if p > 0), -sum(p for p in powers if p < 0)
        if self._charge <= 0 and not fed:
            return _Supply(0.0, 0.0, [0.0] * len(powers))
        emf, net = float(np.interp(charge, self._curve[0], self._curve[1])), drawn - fed
        most = emf * emf / (4 * self._resistance) if self._resistance else math.inf
        given = min(net, 0.0 if self._charge <= 0 else most)
        given = max(given, 0.0) if self._charge >= 1 else given
        voltage = (emf + math.sqrt(max(emf * emf - 4 * self._resistance * given, 0.0))) / 2
        out = (given + fed) / drawn if given < net else 1.0
        back = (drawn - given) / fed if given > net else 1.0
        return _Supply(voltage, given / voltage, [out if p >= 0 else back for p in powers])


class _Electrics:
    def __init__(self, entity: Entity, model: WorldModel, loads: Mapping[str, Load]) -> None:
        settings = entity.settings
        self._battery = _Battery(settings.battery, loads) if settings.battery else None
        self._components = [component for _, component in sorted(settings.components.items())]
        self._temperatures = [component.temperature_c for component in self._components]
        self._root, self._atmosphere = entity.root.anchor, model.atmosphere

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        gauges: list[list[float]] = [[], []]
        heats: list[dict[str, float]] = [{}, {}]
        if self._battery:
            gauges, heats = self._battery.advance(segment, efforts)
        if self._components:
            self._warm(segment, heats, gauges)
        return np.array(gauges)

    def _warm(
        self, segment: Segment, heats: list[dict[str, float]], gauges: list[list[float]]
    ) -> None:
        body, offset = self._root
        heights = [float(offset.position[2])] * 2
        if body >= 0:
            rows = segment.bodies[:, body]
            heights = (rows[:, 2] + rows[:, 9:12] @ offset.position).tolist()
        at_origin = segment.environment[:, _TEMPERATURE].tolist()
        air = list(map(self._atmosphere.temperature_c, heights, at_origin))
        span = (segment.end - segment.start) / SECOND
        for index, part in enumerate(self._components):
            watts = (part.heat + sum(heat[name] for name in part.heated_by) for heat in heats)
            aims = [t + (part.thermal_resistance or 0) * w for t, w in zip(air, watts, strict=True)]
            first = air[0] if (known := self._temperatures[index]) is None else known
            last = lagged(first, aims[0], aims[1], span / part.time_constant)
            self._temperatures[index] = last
            gauges[0].append(first)
            gauges[1].append(last)


def lagged(value: float, first: float, last: float, spans: float) -> float:
    """A first-order lag after `spans` time constants. Exact for an input that is linear."""
    closed = -math.expm1(-spans)
    return value + (first - value) * closed + (last - first) * (1 - closed / spans)
