"""Turns measurements into an environment's observations, and its actions into commands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from bm_sensors.core.arrays import Array
from bm_sensors.core.errors import Problems, setting_error, unknown
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sensor import Output
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.simulation import Simulation
from bm_sensors.world.physics.settings import MODES

Range = Sequence[float]  # (low, high)

_ODOMETRY = (
    Output("pose", "m, rad", "float64", (3,)),
    Output("twist", "m/s, rad/s", "float64", (3,)),
)
_TWIST = ("linear", "angular", "lateral")
_WRENCH = ("thrust", "torque")
_AXES = ("x", "y", "z")


class Observations:
    """The latest delivered values of some sensors, named `SENSOR.VALUE` and kept to ranges."""

    def __init__(self, scenario: Scenario, ranges: Mapping[str, Range | None]) -> None:
        outputs = {name: each.capability.outputs for name, each in scenario.sensors.items()}
        for sensor in scenario.all_sensors:
            if sensor.odometry:
                outputs[f"{sensor.odometry.entity.name}/odom"] = _ODOMETRY
        self._boxes: dict[str, spaces.Box] = {}
        problems = Problems()
        for name, limits in ranges.items():
            with problems.under("observations", name):
                self._boxes[name] = _box(_find_output(name, outputs), limits)
        problems.raise_any()
        if not ranges:
            raise setting_error("name at least one value, as SENSOR.VALUE", "observations")

        self.space: spaces.Space[Any] = spaces.Dict(dict(self._boxes))
        self._sensors = {name.partition(".")[0] for name in ranges}
        on_events = {name for name, s in scenario.sensors.items() if s.capability.rate is None}
        self._periodic = self._sensors - on_events
        self._latest: dict[str, Measurement] = {}

    def clear(self) -> None:
        """Forget what the last episode delivered."""
        self._latest.clear()

    def take(self, measurements: Iterable[Measurement]) -> None:
        """Keep the latest of these measurements, which are in order of delivery."""
        for measurement in measurements:
            if measurement.sensor in self._sensors:
                self._latest[measurement.sensor] = measurement

    def awaited(self) -> list[str]:
        """The sensors with a rate that have yet to deliver anything."""
        return sorted(self._periodic - self._latest.keys())

    def current(self) -> dict[str, Array]:
        """The observation. NaN, which is no reading, becomes the top of the value's range."""
        observation = {}
        for name, box in self._boxes.items():
            sensor, _, output = name.partition(".")
            values = np.zeros(box.shape)
            if sensor in self._latest:
                values = np.reshape(self._latest[sensor].values[output], box.shape)
            # Unlike `clip`, `fmin` takes the other number in place of NaN.
            observation[name] = np.fmax(np.fmin(values, box.high), box.low).astype(box.dtype)
        return observation


class Actions:
    """Maps an action's numbers, each from -1 to 1, onto the ranges of one entity's commands."""

    def __init__(self, scenario: Scenario, entity: str, ranges: Mapping[str, Range]) -> None:
        valid = _command_names(scenario, entity)
        problems = Problems()
        limits = []
        for name in ranges:
            with problems.under("actions", name):
                if name not in valid:
                    raise setting_error(f"for '{entity}', " + unknown("command", name, valid))
                limits.append(_checked(ranges[name]))
        problems.raise_any()
        if not ranges:
            raise setting_error("name at least one command, such as linear", "actions")
        self.space = spaces.Box(-1.0, 1.0, (len(ranges),), np.float32)
        self._entity = entity
        self._rotors = sum(name.startswith("rotor_speeds.") for name in valid)
        self._names = list(ranges)
        self._low, self._high = np.transpose(limits)

    def commands(self, action: Any) -> dict[str, float]:
        """The commands' values for an action, by name. It is first clipped to the space."""
        numbers = np.asarray(action, float)
        if numbers.shape != self.space.shape or np.isnan(numbers).any():
            names = ", ".join(self._names)
            raise ValueError(f"an action has a number for each of {names}, so {action} is none")
        share = (numbers.clip(-1, 1) + 1) / 2
        values = self._low * (1 - share) + self._high * share
        return dict(zip(self._names, values.tolist(), strict=True))

    def send(self, simulation: Simulation, commands: Mapping[str, float]) -> None:
        """Give the entity these commands, from the next step."""
        twist = {}
        actuation: dict[str, Any] = {}
        for name, value in commands.items():
            kind, _, part = name.partition(".")
            if kind in _WRENCH:
                actuation.setdefault(kind, [0.0, 0.0, 0.0])[_AXES.index(part)] = value
            elif kind == "rotor_speeds":
                actuation.setdefault(kind, [0.0] * self._rotors)[int(part)] = value
            elif kind in MODES:
                actuation.setdefault(kind, {})[part] = value
            else:
                twist[kind] = value
        if twist:
            simulation.command(self._entity, **twist)
        if actuation:
            simulation.actuate(self._entity, **actuation)


def _command_names(scenario: Scenario, name: str) -> list[str]:
    entity = scenario.model.entities[name]
    if entity.drive:
        return list(_TWIST)
    if not entity.dynamics:
        return []
    dynamics = entity.dynamics
    others = [name for name, joint in entity.joints.items() if not dynamics.spins(joint)]
    joints = [f"{mode}.{joint}" for mode in MODES for joint in others]
    if dynamics.multirotor:
        return [*_TWIST, "vertical", *joints]
    wrenches = [f"{kind}.{axis}" for kind in _WRENCH for axis in _AXES]
    return wrenches + joints + [f"rotor_speeds.{index}" for index in range(len(dynamics.rotors))]


def _find_output(name: str, outputs: Mapping[str, Sequence[Output]]) -> Output:
    sensor, _, value = name.partition(".")
    if sensor not in outputs:
        raise setting_error(unknown("sensor", sensor, outputs))
    by_name = {output.name: output for output in outputs[sensor]}
    if value not in by_name:
        raise setting_error(unknown("value", value, by_name))
    return by_name[value]


def _box(output: Output, limits: Range | None) -> spaces.Box:
    if -1 in output.shape or output.dtype == "str":
        raise setting_error("only numbers of a fixed count can be observed")
    dtype: Any = np.dtype(output.dtype)
    own = output.bounds
    if dtype.kind == "b":
        dtype, own = np.uint8, (0, 1)
    if limits is None:
        limits = own
    if limits is None:
        raise setting_error("it has no bounds of its own, so give (low, high)")
    low, high = _checked(limits)
    try:
        return spaces.Box(low, high, output.shape or (1,), dtype)
    except ValueError as error:
        raise setting_error(str(error)) from None


def _checked(limits: Any) -> tuple[float, float]:
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise setting_error(f"should be (low, high), finite and rising, not {limits!r:.60}")
    return low, high
