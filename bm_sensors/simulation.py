"""The Python API: steps a world and its sensors, without ROS.

    from bm_sensors.simulation import Simulation

    for measurement in Simulation("robot.yaml", duration=2).run():
        if measurement.sensor == "imu":
            print(measurement.stamp, measurement.values["accel"])

The names in `__all__` are the public API. Every other module may change between releases.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.errors import InputError, unknown
from bm_sensors.core.settings import validate
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.pipeline.capability import Capability
from bm_sensors.pipeline.measurement import Measurement, Quality
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override
from bm_sensors.truth.commands import Transmit
from bm_sensors.truth.records import Contact
from bm_sensors.truth.state import State
from bm_sensors.world.faults import FaultSettings
from bm_sensors.world.physics.settings import Actuation

__all__ = ["Capability", "Contact", "InputError", "Measurement", "Quality", "Simulation", "State"]


class Simulation:
    """A scenario file, or the demo, at time 0. Bad input raises `InputError`.

    `overrides` maps dotted keys to values, as `--set` does. `threads` is for ray casting.
    """

    def __init__(
        self,
        scenario: str | PathLike[str] | None = None,
        *,
        seed: int | None = None,
        duration: float | None = None,
        threads: int | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        named = {"seed": seed, "duration": duration}
        changes = [
            Override(key, _plain(value), "overrides") for key, value in (overrides or {}).items()
        ]
        changes += [
            Override(k, _plain(value), "argument")
            for k, value in named.items()
            if value is not None
        ]
        path = None if scenario is None else Path(scenario)
        self._scenario = compile_scenario(path, changes, threads)
        for warning in self._scenario.warnings:
            warnings.warn(str(warning), stacklevel=2)
        self._world = self._scenario.new_world()
        self._history = self._scenario.new_history()

    @property
    def time(self) -> float:
        """Seconds since the start, or since the last reset."""
        return self._world.time / SECOND

    @property
    def finished(self) -> bool:
        """Whether the duration has passed and every measurement has been delivered."""
        return self._scenario.finished(self._world.time)

    def step(self) -> list[Measurement]:
        """Advance one step, and return what it delivers, in order of delivery.

        A drive's odometry comes as the sensor `ENTITY/odom`.
        """
        self._history.append(self._world.step())
        delivered = []
        for device in self._scenario.devices:
            for measurement, odometry in device.advance(self._history)[1]:
                delivered += [measurement] if device.topic else []
                delivered += [odometry] if odometry else []
        return sorted(delivered, key=lambda measurement: measurement.delivery)

    def run(self) -> Iterator[Measurement]:
        """Step until `finished`, which without a duration is never."""
        while not self.finished:
            yield from self.step()

    def command(
        self, entity: str, linear: float = 0.0, angular: float = 0.0, lateral: float = 0.0
    ) -> None:
        """What a `cmd_vel` message does: it applies from the next step until the time-out."""
        self._world.command(entity, linear, angular, lateral)

    def actuate(self, entity: str, **keys: Any) -> None:
        """Command an entity with dynamics from the next step, with the keys of its `commands`."""
        self._world.actuate(entity, validate(Actuation, _plain(keys)))

    def set_state(
        self,
        entity: str,
        time: float,
        position: Sequence[float] | None = None,
        quaternion: Sequence[float] = (0.0, 0.0, 0.0, 1.0),
        joints: Mapping[str, float] | None = None,
    ) -> None:
        """Say where an external entity is at `time`, as `self.time` counts it. It takes xyzw."""
        followers = {n: f for n, f in self._world.followers.items() if not f.settings.bag}
        if entity not in followers:
            raise ValueError(unknown("external entity without a bag", entity, followers))
        if position is None and not joints:
            raise ValueError("give a position, joints or both")
        if remark := followers[entity].out_of_step(nanoseconds(time), self._world.time):
            warnings.warn(f"{entity}: {remark}", stacklevel=2)
        if position is not None:
            followers[entity].add_pose(nanoseconds(time), position, quaternion)
        if joints:
            followers[entity].add_joints(nanoseconds(time), joints)

    def inject(self, **keys: Any) -> None:
        """Begin a fault at the next step, with the keys of an entry of `faults` but for `t`."""
        self._world.inject(validate(FaultSettings, dict(t=0, **_plain(keys))))

    def switch(self, holder: str, name: str, on: bool) -> None:
        """Set a named state of `ENTITY`, or a coding of `ENTITY/EMITTER`, from the next step."""
        self._world.switch(holder, name, on)

    def transmit(self, radio: str, payload: bytes, frequency_hz: float = 0.0) -> None:
        """Send a packet as the next step begins, by default at the centre of the radio's band."""
        self._scenario.perception.radio_channel.check(radio, payload, frequency_hz)
        self._scenario.queued.append(Transmit(radio, bytes(payload), frequency_hz))

    def reset(self) -> None:
        """Start the world and the sensors again. Stamps keep rising."""
        self._scenario.reset(self._world)

    def capabilities(self) -> dict[str, Capability]:
        sensors = self._scenario.sensors.items()
        return {name: sensor.capability for name, sensor in sensors}

    def true_state(self, link: str) -> State:
        """Privileged: the present state of `ENTITY` or `ENTITY/LINK` in the world frame."""
        return self._scenario.model.find(link).anchor.state(self._world.bodies)

    def true_contacts(self) -> tuple[Contact, ...]:
        """Privileged: the latest contacts of drives, and of entities whose sensors feel them."""
        return self._world.contacts


def _plain(value: Any) -> Any:
    """As YAML would give it: without NumPy's types, tuples or paths."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(Path(value).absolute()) if isinstance(value, PathLike) else value
