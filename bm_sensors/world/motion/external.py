"""The `external` motion: entities that follow states from another simulator or a bag."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import cross, rotation_of
from bm_sensors.core.time import SECOND
from bm_sensors.truth.commands import Command, ExternalJoints, ExternalPose
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.joints import JointModel
from bm_sensors.world.motion.base import Motion, MotionModel, MovingEntity, Stretch
from bm_sensors.world.motion.external_settings import ExternalSettings
from bm_sensors.world.motion.track import Track

ExternalState = ExternalPose | ExternalJoints

_MAX_VALUE = 1e12


@dataclass(frozen=True, eq=False)
class ExternalModel(MotionModel):
    """The model of the `external` motion. `recorded` holds a bag's states, in rising time."""

    entity: str
    settings: ExternalSettings
    joints: Mapping[str, JointModel]
    recorded: tuple[ExternalState, ...] = ()

    def check(self, state: ExternalState) -> None:
        """Raise `ValueError` if the entity cannot take this state."""
        if isinstance(state, ExternalPose):
            self._check_pose(state)
        else:
            self._check_joints(state)

    def _check_pose(self, pose: ExternalPose) -> None:
        if not self.settings.moves_root:
            raise ValueError("this entity follows only joint states")
        if len(pose.position) != 3 or len(pose.quaternion) != 4:
            raise ValueError("a pose is a position (x, y, z) and a quaternion (x, y, z, w)")
        values = [float(value) for value in (*pose.position, *pose.quaternion)]
        if not all(abs(value) < _MAX_VALUE for value in values) or math.hypot(*values[3:]) < 1e-6:
            raise ValueError(f"the pose {values} is not finite, or has no rotation")

    def _check_joints(self, joints: ExternalJoints) -> None:
        if not self.settings.moves_joints:
            raise ValueError("this entity follows only a pose")
        for name, position in joints.positions:
            if name not in self.joints:
                raise ValueError(unknown("movable joint", name, self.joints))
            if not abs(position) < _MAX_VALUE:
                raise ValueError(f"the position of '{name}' is {position}")


class ExternalMotion(Motion):
    """Moves entities through the states that commands or bags give them."""

    command_types = (ExternalPose, ExternalJoints)

    def __init__(self, entities: Sequence[MovingEntity[ExternalModel]]) -> None:
        self._follow([(entity.body, _Follower(entity.model, entity.since)) for entity in entities])

    def _follow(self, followers: list[tuple[int, _Follower]]) -> None:
        self._followers = followers
        self._commanded = {
            follower.model.entity: follower
            for _, follower in self._followers
            if not follower.model.settings.bag
        }

    def __len__(self) -> int:
        return len(self._followers)

    def check(self, command: Command) -> None:
        """Refuse a state for an unknown entity or one that follows a bag, or an invalid state."""
        assert isinstance(command, ExternalPose | ExternalJoints)
        if command.entity not in self._commanded:
            kind = "external entity without a bag"
            raise ValueError(unknown(kind, command.entity, self._commanded))
        self._commanded[command.entity].model.check(command)

    def apply(self, command: Command) -> None:
        """Add a state to those that its entity moves through."""
        assert isinstance(command, ExternalPose | ExternalJoints)
        self._commanded[command.entity].add(command)

    def take_over(self, previous: ExternalMotion, kept: Collection[str], now: int) -> None:
        """Keep the states that each entity has been given."""
        old = {f.model.entity: f for _, f in previous._followers if f.model.entity in kept}
        self._follow([(body, old.get(new.model.entity, new)) for body, new in self._followers])

    def advance(self, stretch: Stretch) -> None:
        """Write each entity's root and joints, as interpolated between its given states."""
        for follower in self._commanded.values():
            follower.forget(stretch.start)
        for body, follower in self._followers:
            if follower.model.settings.moves_root:
                stretch.roots[:, body] = follower.root_states(stretch.start, stretch.end)
            follower.write_joints(stretch.start, stretch.end, stretch.joints)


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


class _Follower:
    """One entity's states as smooth functions of time. Until its first, it stays where it is."""

    def __init__(self, model: ExternalModel, since: int) -> None:
        self.model = model
        self._root = Track(model.settings, quaternion=slice(3, 7))
        self._groups: dict[tuple[str, ...], Track] = {}  # by the joints that arrive together
        for state in model.recorded:
            self.add(replace(state, time=state.time + since) if since else state)

    def add(self, state: ExternalState) -> None:
        if isinstance(state, ExternalPose):
            values = np.array((*state.position, *state.quaternion), float)
            values[3:] /= math.hypot(*values[3:])
            self._root.add(state.time, values)
        else:
            self._add_joints(state.time, dict(state.positions))

    def _add_joints(self, time: int, positions: Mapping[str, float]) -> None:
        names = tuple(sorted(positions))
        values = np.array([positions[name] for name in names], float)
        if names in self._groups:
            # Some simulators wrap angles, at ±π or at ±2π.
            wraps = np.array([self.model.joints[name].joint.kind == "continuous" for name in names])
            turns = np.rint((values - self._groups[names].before(time)) / math.tau)
            values -= turns * math.tau * wraps
        else:
            self._groups[names] = Track(self.model.settings)
        self._groups[names].add(time, values)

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

        spin = in_body(rate[:, 3:])
        growth = 2 * (q * rate[:, 3:]).sum(1, keepdims=True) / squared
        angular = (spin, in_body(second[:, 3:]) - spin * growth)
        return State(value[:, :3], rotation_of(q), rate[:, :3], second[:, :3], *angular).pack()

    def write_joints(self, start: int, end: int, states: Floats) -> None:
        """Write into `states` (2, joints, 3). A mimic that is not given follows its leader."""
        joints = self.model.joints
        given = {name for names in self._groups for name in names}
        for names, track in self._groups.items():
            columns = [joints[name].column for name in names]
            states[:, columns] = track.derivatives(start, end).swapaxes(1, 2)
        for joint in joints.values():
            leader, gain, offset = joint, 1.0, 0.0
            while leader.joint.name not in given and leader.joint.mimic:
                mimic = leader.joint.mimic
                offset += gain * mimic.offset
                gain *= mimic.multiplier
                leader = joints[mimic.joint]
            if leader is not joint:
                states[:, joint.column] = gain * states[:, leader.column] + (offset, 0, 0)
