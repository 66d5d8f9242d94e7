"""An entity's battery and the temperatures of its components, as gauges of Truth.

    V = E(q) − R·I        V·I = Σ P        dq/dt = −I / capacity
    τ · dT/dt = T_air + thermal_resistance · heat − T

q is the charge from 0 to 1, and P each load's power. The battery gives at most E² / 4R, and the
loads then share what there is. Empty, it gives 0 V, and a drive stops. Full, it takes no charge.
It has no memory, ageing or dependence on temperature.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import Key, setting_error, under, unknown
from bm_sensors.core.time import SECOND
from bm_sensors.truth.records import QUANTITIES, STATIC, Segment
from bm_sensors.world.environment.atmosphere import Atmosphere
from bm_sensors.world.meters import Efforts, Meter
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.power.loads import Load
from bm_sensors.world.power.settings import BATTERY, BatterySettings

_TEMPERATURE = QUANTITIES.index("temperature_c")


@dataclass(frozen=True, eq=False)
class Electrics:
    """An entity's compiled battery, loads and components: the model of their meter."""

    entity: Entity
    atmosphere: Atmosphere
    loads: Mapping[str, Load]
    gauges: tuple[str, ...]
    used: frozenset[Key]  # the settings that it reads

    def new_meter(self) -> Meter:
        """Return a meter with the initial charge and temperatures."""
        return ElectricsMeter(self)


def compile_electrics(entity: Entity, model: WorldModel) -> Electrics:
    """Compile an entity's electrics, and check the names that its components and magnets give."""
    settings = entity.settings
    loads = {}
    gauges = []
    used: set[Key] = set()
    if settings.battery:
        for name, load in sorted(settings.battery.loads.items()):
            with under("battery", "loads", name):
                loads[name] = Load(load, entity, model)
            used |= loads[name].used
        gauges = ["voltage", "charge", *(f"{name}/current" for name in (BATTERY, *loads))]
    for name, component in sorted(settings.components.items()):
        gauges.append(f"{name}/temperature_c")
        used.add(("environment", "temperature_c"))
        for source in component.heated_by:
            with under("components", name, "heated_by"):
                _check_load(entity, source)
    for name, magnet in settings.magnets.items():
        with under("magnets", name, "link"):
            model.link_of(entity, magnet.link)
        if magnet.load is not None:
            with under("magnets", name, "load"):
                _check_load(entity, magnet.load)
    names = tuple(f"{entity.name}/{gauge}" for gauge in gauges)
    return Electrics(entity, model.atmosphere, MappingProxyType(loads), names, frozenset(used))


def current_column(model: WorldModel, entity: Entity, load: str) -> int:
    """Return the column among the gauges of a load's current, or of the whole battery's."""
    _check_load(entity, load)
    return model.gauges[f"{entity.name}/{load}/current"]


def _check_load(entity: Entity, load: str) -> None:
    battery = entity.settings.battery
    if battery is None:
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
        self._charges, self._voltages = np.array(settings.voltage, float).T.tolist()
        self._coulombs, self._charge = 3600 * settings.capacity_ah, settings.charge

    def advance(
        self, segment: Segment, efforts: Efforts
    ) -> tuple[list[list[float]], list[dict[str, float]]]:
        """Return its gauges, and the heat of each load, at both ends of a segment."""
        demands = [load.demand(segment, efforts) for load in self._loads.values()]
        powers = [[power[end] for power, _ in demands] for end in (0, 1)]
        drain = (segment.end - segment.start) / SECOND / self._coulombs  # of charge, per ampere
        before = self._charge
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

    def _emf(self, charge: float) -> float:
        """The voltage without a load, which is linear between the curve's points."""
        charges, voltages = self._charges, self._voltages
        index = bisect_right(charges, charge)
        if index in (0, len(charges)):
            return float(voltages[-1 if index else 0])
        slope = (voltages[index] - voltages[index - 1]) / (charges[index] - charges[index - 1])
        return float(slope * (charge - charges[index - 1]) + voltages[index - 1])

    def _supply(self, charge: float, powers: list[float]) -> _Supply:
        """Meet the loads' demands. Being empty or full is judged at the segment's start."""
        drawn = fed = 0.0
        for power in powers:
            if power > 0:
                drawn += power
            else:
                fed -= power
        if self._charge <= 0 and not fed:
            return _Supply(0.0, 0.0, [0.0] * len(powers))
        emf = self._emf(charge)
        net = drawn - fed
        given = net
        if self._charge <= 0:
            given = min(given, 0.0)
        elif self._resistance:
            given = min(given, emf * emf / (4 * self._resistance))
        if self._charge >= 1:
            given = max(given, 0.0)
        voltage = (emf + math.sqrt(max(emf * emf - 4 * self._resistance * given, 0.0))) / 2
        consumers = chargers = 1.0
        if given < net:
            consumers = (given + fed) / drawn
        elif given > net:
            chargers = (drawn - given) / fed
        shares = [consumers if power >= 0 else chargers for power in powers]
        return _Supply(voltage, given / voltage, shares)


class ElectricsMeter:
    """One entity's charge and temperatures during a run."""

    def __init__(self, model: Electrics) -> None:
        settings = model.entity.settings
        self._battery = _Battery(settings.battery, model.loads) if settings.battery else None
        self._components = [component for _, component in sorted(settings.components.items())]
        self._temperatures = [component.temperature_c for component in self._components]
        self._root = model.entity.root.anchor
        self._atmosphere = model.atmosphere
        self.entity = model.entity.name

    @property
    def is_flat(self) -> bool:
        """Whether it has a battery, and that is empty."""
        return self._battery is not None and self._battery._charge <= 0

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        """Return its gauges at both ends of a segment."""
        gauges: list[list[float]] = [[], []]
        heats: list[dict[str, float]] = [{}, {}]
        if self._battery:
            gauges, heats = self._battery.advance(segment, efforts)
        if self._components:
            self._warm(segment, heats, gauges)
        return np.array(gauges)

    def take_over(self, previous: ElectricsMeter) -> None:
        """Go on from the charge and the temperatures of an earlier model's meter."""
        self._temperatures = previous._temperatures
        if self._battery and previous._battery:
            self._battery._charge = previous._battery._charge

    def _warm(
        self, segment: Segment, heats: list[dict[str, float]], gauges: list[list[float]]
    ) -> None:
        """Advance the components' temperatures, and append them to `gauges`."""
        body, offset = self._root
        heights = [float(offset.position[2])] * 2
        if body != STATIC:
            rows = segment.bodies[:, body]
            heights = (rows[:, 2] + rows[:, 9:12] @ offset.position).tolist()
        at_origin = segment.environment[:, _TEMPERATURE].tolist()
        air = list(map(self._atmosphere.temperature_c, heights, at_origin))
        span = (segment.end - segment.start) / SECOND
        for index, part in enumerate(self._components):
            watts = (part.heat + sum(heat[name] for name in part.heated_by) for heat in heats)
            steady = [
                t + (part.thermal_resistance or 0) * w for t, w in zip(air, watts, strict=True)
            ]
            first = self._temperatures[index]
            if first is None:
                first = air[0]
            last = lagged(first, steady[0], steady[1], span / part.time_constant)
            self._temperatures[index] = last
            gauges[0].append(first)
            gauges[1].append(last)


def lagged(value: float, first: float, last: float, spans: float) -> float:
    """Return the output of a first-order lag after `spans` time constants.

    It starts at `value`, and the input goes linearly from `first` to `last`.
    """
    closed = -math.expm1(-spans)
    return value + (first - value) * closed + (last - first) * (1 - closed / spans)
