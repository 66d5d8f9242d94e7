"""An entity that follows states from outside."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import cross, rotation_of
from bm_sensors.core.time import SECOND
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.motion.external_settings import ExternalSettings
from bm_sensors.world.motion.track import Track

_LARGEST = 1e12


class TimingCheck:
    """Notices a caller whose states for external entities do not keep the scenario's time."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._warned: set[str] = set()

    def warning(self, entity: str, time: int, now: int) -> str | None:
        """Return a warning, once for each entity, if its state for `time` is stale or early."""
        stale = 0 <= time < now - SECOND // 2
        early = entity not in self._seen and time > now + SECOND
        self._seen.add(entity)
        if entity in self._warned or not (stale or early):
            return None
        self._warned.add(entity)
        return (
            f"{entity}: a state for {time / SECOND:g} s came at {now / SECOND:g} s. Count time "
            "from the scenario's start, and advance your physics as far as each step goes"
        )


class Follower:
    """Times are scenario nanoseconds. Until its first sample it stays where it was put."""

    def __init__(self, settings: ExternalSettings, joints: Mapping[str, JointModel]) -> None:
        self.settings, self.joints = settings, joints
        self.clear()

    def clear(self) -> None:
        self._root = Track(self.settings, slice(3, 7))
        self._groups: dict[tuple[str, ...], Track] = {}  # by the joints that arrive together
        self._warned = False

    def out_of_step(self, time: int, now: int) -> str | None:
        """Once, a warning that a caller's states do not keep the scenario's time."""
        is_first = not (self._root or self._groups)
        stale, early = 0 <= time < now - SECOND // 2, is_first and time > now + SECOND
        if self._warned or not (stale or early):
            return None
        self._warned = True
        return (
            f"a state for {time / SECOND:g} s came at {now / SECOND:g} s. Count time from the "
            "scenario's start, and advance your physics as far as each step goes"
        )

    def check_pose(self, position: Sequence[float], quaternion: Sequence[float]) -> None:
        values = np.array((*position, *quaternion), float)
        if not self.settings.moves_root:
            raise ValueError("this entity follows only joint states")
        if len(position) != 3 or len(quaternion) != 4:
            raise ValueError("a pose is a position (x, y, z) and a quaternion (x, y, z, w)")
        if not (np.abs(values) < _LARGEST).all() or math.hypot(*values[3:]) < 1e-6:
            raise ValueError(f"the pose {values.tolist()} is not finite, or has no rotation")

    def add_pose(self, time: int, position: Sequence[float], quaternion: Sequence[float]) -> None:
        self.check_pose(position, quaternion)
        values = np.array((*position, *quaternion), float)
        values[3:] /= math.hypot(*values[3:])
        self._root.add(time, values)

    def check_joints(self, positions: Mapping[str, float]) -> None:
        if not self.settings.moves_joints:
            raise ValueError("this entity follows only a pose")
        for name, position in positions.items():
            if name not in self.joints:
                raise ValueError(unknown("movable joint", name, self.joints))
            if not abs(position) < _LARGEST:
                raise ValueError(f"the position of '{name}' is {position}")

    def add_joints(self, time: int, positions: Mapping[str, float]) -> None:
        self.check_joints(positions)
        names = tuple(sorted(positions))
        values = np.array([positions[name] for name in names], float)
        if names not in self._groups:
            self._groups[names] = Track(self.settings)
        if track := self._groups[names]:
            # Some simulators wrap angles, at ±π or at ±2π.
            turns = [self.joints[name].joint.kind == "continuous" for name in names]
            values -= np.rint((values - track.before(time)) / math.tau) * math.tau * np.array(turns)
        track.add(time, values)

    def forget(self, now: int) -> None:
        for track in filter(None, (self._root, *self._groups.values())):
            track.forget(now)

    def root_states(self, start: int, end: int) -> Floats:
        if not self._root:
            return at_rest(2)
        value, rate, second = self._root.derivatives(start, end).swapaxes(0, 1)
        q = value[:, 3:]
        squared = (q * q).sum(1, keepdims=True)

        def in_body(change: Floats) -> Floats:
            """Twice the vector part of q⁻¹ × change."""
            v, w = q[:, :3], q[:, 3:]
            product = w * change[:, :3] - change[:, 3:] * v - cross(v, change[:, :3])
            rate: Floats = 2 * product / squared
            return rate

        spin, stretch = in_body(rate[:, 3:]), 2 * (q * rate[:, 3:]).sum(1, keepdims=True) / squared
        angular = (spin, in_body(second[:, 3:]) - spin * stretch)
        return State(value[:, :3], rotation_of(q), rate[:, :3], second[:, :3], *angular).pack()

    def fill_joints(self, start: int, end: int, states: Floats) -> None:
        """Write into `states` (2, joints, 3). A mimic that is not given follows its leader."""
        given = {name for names in self._groups for name in names}
        for names, track in self._groups.items():
            columns = [self.joints[name].column for name in names]
            states[:, columns] = track.derivatives(start, end).swapaxes(1, 2)
        for name, joint in self.joints.items():
            leader, gain, offset = joint, 1.0, 0.0
            while leader.joint.name not in given and (mimic := leader.joint.mimic):
                gain, offset = gain * mimic.multiplier, offset + gain * mimic.offset
                leader = self.joints[mimic.joint]
            if name not in given and leader is not joint:
                states[:, joint.column] = gain * states[:, leader.column] + (offset, 0, 0)


@dataclass(frozen=True, eq=False)
class ExternalModel:
    """`recorded` holds a bag's samples."""

    entity: str
    settings: ExternalSettings
    joints: Mapping[str, JointModel]
    recorded: Follower | None
    warnings: tuple[str, ...] = ()  # of what the bag lacks

    def follower(self) -> Follower:
        return self.recorded or Follower(self.settings, self.joints)
