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
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from bm_sensors.core.garbage import collection_paused, importing

with importing():
    import numpy as np

    from bm_sensors.core.errors import InputError
    from bm_sensors.core.settings import validate
    from bm_sensors.core.time import LAST_SECOND, SECOND, nanoseconds
    from bm_sensors.engine.engine import Engine
    from bm_sensors.engine.sinks import ListSink
    from bm_sensors.pipeline.capability import Capability
    from bm_sensors.pipeline.measurement import Measurement, Quality
    from bm_sensors.scenario.compiler import compile_with_pipelines
    from bm_sensors.scenario.source import Override
    from bm_sensors.truth.commands import (
        Command,
        Delete,
        ExternalJoints,
        ExternalPose,
        FollowTrajectory,
        ForwardCommand,
        SetPose,
        SetSwitch,
        SetTwist,
        Spawn,
        Transmit,
    )
    from bm_sensors.truth.records import Contact
    from bm_sensors.truth.state import State
    from bm_sensors.world.control.settings import PointSettings
    from bm_sensors.world.faults import FaultSettings
    from bm_sensors.world.motion.external import TimingCheck
    from bm_sensors.world.physics.settings import Actuation

__all__ = ["Capability", "Contact", "InputError", "Measurement", "Quality", "Simulation", "State"]

_ROUNDING = 1000  # ns that `advance` overlooks, as a time such as 1/30 s is no whole number of them
_DELIVERY = attrgetter("delivery")


class Simulation:
    """A run of a scenario, or of the demo, which starts at time 0 and steps on request.

    `scenario` is a file, or a mapping with a file's keys. `overrides` maps dotted keys to values,
    as `--set` does. `threads` is for ray casting. A bad scenario raises `InputError`. A bad command
    raises at once, and changes nothing.
    """

    _overshoot: int  # ns by which `advance` has stepped further than it was asked to

    def __init__(
        self,
        scenario: str | PathLike[str] | Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
        duration: float | None = None,
        threads: int | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        changes = [
            Override(key, _plain(value), "overrides") for key, value in (overrides or {}).items()
        ]
        for key, value in (("seed", seed), ("duration", duration)):
            if value is not None:
                changes.append(Override(key, _plain(value), "argument"))
        source = scenario if scenario is None or isinstance(scenario, Mapping) else Path(scenario)
        self._compiled, pipelines = compile_with_pipelines(source, changes, threads)
        for warning in self._compiled.warnings:
            warnings.warn(str(warning), stacklevel=2)
        with collection_paused():
            self._use(Engine(self._compiled, pipelines=pipelines))

    @property
    def time(self) -> float:
        """Seconds since the start, or since the last reset."""
        return self._engine.time / SECOND

    @property
    def step_length(self) -> float:
        """Seconds in one step."""
        return self._compiled.step / SECOND

    @property
    def duration(self) -> float | None:
        """Seconds for which sensors capture, or None if the scenario sets no end."""
        return self._compiled.settings.duration

    @property
    def finished(self) -> bool:
        """Whether the duration has passed and every measurement has been delivered."""
        return self._engine.finished

    def step(self) -> list[Measurement]:
        """Advance one step, and return what it delivers, in order of delivery.

        A drive's odometry comes as the sensor `ENTITY/odom`.
        """
        self._engine.step()
        delivered = []
        for step in self._sink.take():
            delivered += step.measurements
        delivered.sort(key=_DELIVERY)
        return delivered

    def advance(self, seconds: float) -> list[Measurement]:
        """Step for `seconds`, and return what is delivered, in order of delivery.

        It takes whole steps. What the last one adds is taken off the next call, so nothing drifts.
        """
        if not 0 <= seconds <= LAST_SECOND:
            raise ValueError(f"seconds must be from 0 to {LAST_SECOND}, not {seconds}")
        end = self._engine.time - self._overshoot + nanoseconds(float(seconds))
        delivered = []
        while self._engine.time < end - _ROUNDING:
            delivered += self.step()
        overshoot = self._engine.time - end
        self._overshoot = overshoot if overshoot > _ROUNDING else 0
        return delivered

    def run(self) -> Iterator[Measurement]:
        """Step until `finished`, which without a duration is never, and yield the measurements."""
        while not self.finished:
            yield from self.step()

    def command(
        self,
        entity: str,
        linear: float = 0.0,
        angular: float = 0.0,
        lateral: float = 0.0,
        vertical: float = 0.0,
    ) -> None:
        """Command a drive or multirotor as `cmd_vel` does until its time-out, in m/s and rad/s."""
        found = self._engine.scenario.model.entities.get(entity)
        if vertical and found and found.drive:
            raise ValueError(f"'{entity}' is a drive, so it cannot climb")
        twist = SetTwist(entity, _plain(linear), _plain(angular), _plain(lateral), _plain(vertical))
        self._engine.submit(twist)

    def actuate(self, entity: str, **keys: Any) -> None:
        """Command an entity with dynamics from the next step, with the keys of its `commands`."""
        self._engine.submit(validate(Actuation, _plain(keys)).command(entity))

    def control(self, entity: str, controller: str, values: Sequence[float]) -> None:
        """Give a `forward` joint controller a value for each of its joints, from the next step."""
        self._engine.submit(ForwardCommand(entity, controller, tuple(map(float, values))))

    def follow(
        self,
        entity: str,
        controller: str,
        joints: Sequence[str],
        points: Sequence[Mapping[str, Any]],
    ) -> None:
        """Give a `trajectory` joint controller a trajectory for `joints`, which starts now.

        A point has `t`, in seconds from now, and lists of `positions`, and optionally of
        `velocities`, `accelerations` and `efforts`.
        """
        checked = tuple(validate(PointSettings, _plain(point)).resolve() for point in points)
        self._engine.submit(FollowTrajectory(entity, controller, tuple(joints), checked))

    def set_state(
        self,
        entity: str,
        time: float,
        position: Sequence[float] | None = None,
        quaternion: Sequence[float] = (0.0, 0.0, 0.0, 1.0),
        joints: Mapping[str, float] | None = None,
    ) -> None:
        """Say where an external entity is at `time`, in seconds as `self.time` counts them.

        The quaternion is (x, y, z, w), and `joints` has positions by name.
        """
        when = nanoseconds(time)
        commands: list[Command] = []
        if position is not None:
            commands.append(ExternalPose(entity, when, tuple(position), tuple(quaternion)))
        if joints:
            commands.append(ExternalJoints(entity, when, tuple(joints.items())))
        if not commands:
            raise ValueError("give a position, joints or both")
        self._engine.submit(*commands)
        if warning := self._timing_check.warning(entity, when, self._engine.time):
            warnings.warn(warning, stacklevel=2)

    def inject(self, **keys: Any) -> None:
        """Begin a fault at the next step, with the keys of an entry of `faults` but for `t`."""
        self._engine.submit(validate(FaultSettings, dict(t=0, **_plain(keys))).command())

    def switch(self, holder: str, name: str, on: bool) -> None:
        """Set a named state of `ENTITY`, or a coding of `ENTITY/EMITTER`, from the next step."""
        self._engine.submit(SetSwitch(holder, name, _plain(on)))

    def transmit(self, radio: str, payload: bytes, frequency_hz: float = 0.0) -> None:
        """Send a packet as the next step begins, by default at the centre of the radio's band."""
        if isinstance(payload, bytearray):
            payload = bytes(payload)  # as the caller may reuse it before the next step
        self._engine.submit(Transmit(radio, payload, frequency_hz))

    def spawn(
        self,
        name: str,
        entity: Mapping[str, Any],
        sensors: Mapping[str, Any] | None = None,
        *,
        namespace: str | None = None,
    ) -> None:
        """Add an entity and its sensors, with the keys of a scenario's `entities` and `sensors`.

        A sensor's `parent` is by default the entity. The times in its keys count from now.
        `namespace` is as in a `timeline`: by default none for the only robot, and else its name.
        """
        command = Spawn(name, entity, {} if sensors is None else sensors, namespace)
        for warning in self._engine.apply(command):
            warnings.warn(str(warning), stacklevel=2)

    def delete(self, name: str) -> None:
        """Remove an entity, the entities that are attached to it, and the sensors of them all."""
        self._engine.apply(Delete(name))

    def set_pose(self, entity: str, xyz: Sequence[float], rpy: Sequence[float] = (0, 0, 0)) -> None:
        """Put an entity at a pose in the world, at rest, in metres and radians.

        Its IMU feels no jump, and its odometry does not know. A script that moved it ends.
        """
        self._engine.apply(SetPose(entity, _plain(xyz), _plain(rpy)))

    def reset(self, seed: int | None = None) -> None:
        """Start the world and the sensors again. No file is read, and no mesh is rebuilt.

        With a seed, it gives the run of a new `Simulation` with that seed, stamps included.
        Without one, the draws of the present run repeat, and stamps keep rising.
        """
        if seed is not None:
            self._use(Engine(self._compiled, seed=_plain(seed)))
            return
        self._engine.reset()
        self._timing_check = TimingCheck()
        self._overshoot = 0

    def capabilities(self) -> dict[str, Capability]:
        """Each sensor's capability report, by name."""
        sensors = self._engine.scenario.sensors
        return {name: sensor.capability for name, sensor in sensors.items()}

    def true_state(self, link: str) -> State:
        """The true present state of `ENTITY` or `ENTITY/LINK`, in the world frame."""
        return self._engine.scenario.model.find(link).anchor.state(self._engine.world.bodies)

    def true_contacts(self) -> tuple[Contact, ...]:
        """The true latest contacts of drives, and of entities whose sensors feel them."""
        return self._engine.world.contacts

    def _use(self, engine: Engine) -> None:
        self._engine = engine
        self._sink = ListSink()
        engine.add_sink(self._sink)
        self._timing_check = TimingCheck()
        self._overshoot = 0


def _plain(value: Any) -> Any:
    """The value as YAML would give it, without NumPy's types, tuples or paths.

    An array is copied, so the caller may reuse it before the step that applies a command.
    """
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PathLike):
        return str(Path(value).absolute())
    return value
