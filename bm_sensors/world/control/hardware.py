"""The commands that `joint_state_topic_hardware_interface` sends for a `controller_manager`.

Its `JointState` names all joints, but each array holds values only for the joints that have that
command interface. An interface that no controller has written is NaN, and one that a controller
has left keeps its last value. So a joint with several obeys the one whose value changed last.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from bm_sensors.core.errors import unknown
from bm_sensors.truth.commands import ControlMode, HardwareCommand
from bm_sensors.world.control.model import check_plausible, refusal
from bm_sensors.world.control.settings import HardwareSettings
from bm_sensors.world.joints import JointModel
from bm_sensors.world.motion.base import MotionModel
from bm_sensors.world.physics.settings import MODES
from bm_sensors.world.servo import Setpoint

_Values = dict[ControlMode, float]  # of one joint


class TopicHardware:
    """One topic-based hardware interface in one run."""

    def __init__(
        self,
        settings: HardwareSettings,
        motion: MotionModel | None,
        joints: Mapping[str, JointModel],
    ) -> None:
        self._interfaces = settings.joints
        self._mimics = {name for name in settings.joints if joints[name].joint.mimic}
        self._refusals = {
            (name, mode): refusal(motion, joints[name], mode)
            for name, modes in settings.joints.items()
            for mode in modes
        }
        self._latest: dict[str, _Values] = {}
        self._modes: dict[str, ControlMode] = {}

    def read(self, command: HardwareCommand) -> dict[str, _Values]:
        """Return the values that a message gives each joint, or raise `ValueError`."""
        for name in command.names:
            if name not in self._interfaces:
                raise ValueError(unknown("joint of this hardware", name, self._interfaces))
        found: dict[str, _Values] = {}
        for mode in MODES:
            for name, value in self._named(command, mode):
                if math.isnan(value) or name in self._mimics:
                    continue
                check_plausible([value])
                cause = self._refusals.get((name, mode), f"'{name}' has no {mode} interface")
                if cause is None:
                    found.setdefault(name, {})[mode] = value
                elif value:  # older releases send 0 where nothing has been written
                    raise ValueError(cause)
        return found

    def setpoints(self, command: HardwareCommand) -> dict[str, Setpoint]:
        """Take a checked message, and return what it commands of each joint."""
        setpoints = {}
        for name, values in self.read(command).items():
            mode = self._modes[name] = self._active_mode(name, values)
            self._latest[name] = values
            setpoints[name] = Setpoint(mode, values[mode])
        return setpoints

    def _named(self, command: HardwareCommand, mode: ControlMode) -> list[tuple[str, float]]:
        values: tuple[float, ...] = getattr(command, mode)
        names = list(command.names)
        if len(values) != len(names):
            names = [name for name in names if mode in self._interfaces[name]]
        if values and len(values) != len(names):
            cause = f"{mode} has {len(values)} values, but {len(names)} of the joints take one"
            raise ValueError(cause)
        return list(zip(names, values, strict=False))

    def _active_mode(self, name: str, values: _Values) -> ControlMode:
        latest = self._latest.get(name, {})
        for mode, value in values.items():
            # A controller that stops writes a velocity of 0, which must not take the joint.
            if value != latest.get(mode) and (value or mode == "position"):
                return mode
        active = self._modes.get(name)
        if active is not None and active in values:
            return active
        return next(iter(values))
