"""Turns another simulator's messages, live or in a bag, into an entity's samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from bm_sensors.core.errors import file_error, setting_error, under, unknown
from bm_sensors.core.frames import IDENTITY, Pose, quaternion, rotation_of
from bm_sensors.core.resources import expand_home
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.truth.commands import ExternalJoints, ExternalPose
from bm_sensors.world.joints import all_driven
from bm_sensors.world.motion.base import CompiledMotion, MotionContext
from bm_sensors.world.motion.external import ExternalModel, ExternalState
from bm_sensors.world.motion.external_settings import ExternalSettings, TfSourceSettings

if TYPE_CHECKING:
    from bm_sensors.formats.bags.reader import Bag

RESET = SECOND  # stamps that fall by more than this mean that their source began again

Sample = tuple[list[float], list[float]] | dict[str, float]  # a pose, or joints' positions


def stamp_of(time: Any) -> int:
    """Return a `builtin_interfaces/Time` in nanoseconds."""
    return int(time.sec) * SECOND + int(time.nanosec)


def sample_command(entity: str, time: int, sample: Sample) -> ExternalState:
    """Return the command that gives `entity` a sample for the scenario time `time`."""
    if isinstance(sample, dict):
        return ExternalJoints(entity, time, tuple(sample.items()))
    position, orientation = sample
    return ExternalPose(entity, time, tuple(position), tuple(orientation))


class MessageReader:
    """Extracts one entity's samples from messages, of rclpy or of rosbags alike."""

    def __init__(self, model: ExternalModel) -> None:
        self._settings, self._joints = model.settings, model.joints
        self._edges: dict[str, tuple[str, Pose, bool]] = {}  # by child: parent, pose, static

    def samples(self, topic: str, message: Any) -> Iterator[tuple[int, Sample]]:
        """Yield the samples in a message, each after its stamp."""
        settings = self._settings
        if topic == settings.joint_states:
            pairs = zip(message.name, message.position, strict=False)
            own = {name: float(position) for name, position in pairs if name in self._joints}
            if not own:
                raise ValueError(f"{topic} gives no position for any of {', '.join(self._joints)}")
            yield stamp_of(message.header.stamp), own
        elif settings.tf:
            yield from self._transforms(settings.tf, message, topic != settings.tf.topic)
        else:
            pose = getattr(message.pose, "pose", message.pose)
            yield stamp_of(message.header.stamp), _numbers(pose.position, pose.orientation)

    def _transforms(
        self, source: TfSourceSettings, message: Any, static: bool
    ) -> Iterator[tuple[int, Sample]]:
        """Yield a sample for each change of the lowest moving edge, with the latest of the rest."""
        for edge in sorted(message.transforms, key=lambda e: stamp_of(e.header.stamp)):
            position, rotation = _numbers(edge.transform.translation, edge.transform.rotation)
            if not (np.isfinite(position + rotation).all() and any(rotation)):
                continue
            child, pose = edge.child_frame_id.lstrip("/"), rotation_of(np.array(rotation))
            parent = edge.header.frame_id.lstrip("/")
            self._edges[child] = (parent, Pose(np.array(position), pose), static)
            X_PC, moving = self._look_up(source)
            if X_PC is not None and moving[:1] == [child]:
                sample = X_PC.position.tolist(), list(quaternion(X_PC.rotation))
                yield stamp_of(edge.header.stamp), sample

    def _look_up(self, source: TfSourceSettings) -> tuple[Pose | None, list[str]]:
        """Return the child's pose in the parent, if known, and the moving frames between them."""
        frame, parent = source.child.lstrip("/"), source.parent.lstrip("/")
        X_FC = IDENTITY
        moving = []
        for _ in self._edges:  # which bounds a cycle
            if frame == parent or frame not in self._edges:
                break
            above, X_AF, is_static = self._edges[frame]
            if not is_static:
                moving.append(frame)
            frame, X_FC = above, X_AF @ X_FC
        return (X_FC if frame == parent else None), moving


def _numbers(p: Any, q: Any) -> tuple[list[float], list[float]]:
    return [p.x, p.y, p.z], [q.x, q.y, q.z, q.w]


def compile_external(settings: ExternalSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `external` motion, and read its bag if it has one."""
    joints = context.joints
    if settings.joint_states and not joints:
        raise setting_error("the entity has no movable joints", "joint_states")
    if settings.moves_joints:
        joints = all_driven(joints)
    model = ExternalModel(context.entity, settings, MappingProxyType(dict(joints)))
    warnings: tuple[str, ...] = ()
    if settings.bag is not None:
        from bm_sensors.formats.bags.reader import Bag

        path = context.files.base / expand_home(settings.bag)
        with under("bag"):
            bag = Bag(path)
            model = replace(model, recorded=_recorded_states(bag, model))
        if path.is_dir():
            context.files.read += sorted(file for file in path.iterdir() if file.is_file())
        else:
            context.files.read.append(path)
        warnings = tuple(bag.warnings)
    return CompiledMotion(model, joints, context.mount, settings.moves_root, warnings=warnings)


def _recorded_states(bag: Bag, model: ExternalModel) -> tuple[ExternalState, ...]:
    """Return a bag's states for an entity, in rising scenario time."""
    samples = sorted(_stamped_samples(bag, model), key=lambda entry: entry[0])
    first, last = samples[0][0], samples[-1][0]
    origin = first if first >= SECOND else 0
    if model.settings.origin is not None:
        origin = nanoseconds(model.settings.origin)
    if origin > last:
        raise file_error(bag.path, f"its last stamp, {last / SECOND:g} s, is before origin")
    return tuple(sample_command(model.entity, stamp - origin, sample) for stamp, sample in samples)


def _stamped_samples(bag: Bag, model: ExternalModel) -> list[tuple[int, Sample]]:
    """Return a bag's usable samples. Where a topic's stamps begin again, they are moved on."""
    settings, reader = model.settings, MessageReader(model)
    samples: list[tuple[int, Sample]] = []
    latest: dict[str, int] = {}
    shifts = dict.fromkeys(settings.topics(), 0)
    errors: dict[str, str] = {}
    refused: Counter[str] = Counter()
    for topic, message in _messages(bag, settings.topics()):
        try:
            for stamp, sample in reader.samples(topic, message):
                model.check(sample_command(model.entity, stamp, sample))
                if stamp + shifts[topic] < latest.get(topic, 0) - RESET:
                    shifts[topic] = latest[topic] + SECOND // 100 - stamp
                samples.append((stamp + shifts[topic], sample))
                latest[topic] = max(latest.get(topic, 0), samples[-1][0])
        except ValueError as error:
            errors[topic] = str(error)
            refused[topic] += 1
    for topic in settings.topics():
        if topic not in latest and not topic.endswith("_static"):
            cause = "no message"
            if settings.tf and settings.tf.topic == topic:
                cause = f"no way from '{settings.tf.parent}' to '{settings.tf.child}'"
            raise file_error(bag.path, errors.get(topic, f"{topic} holds {cause}"))
    for topic, count in refused.items():
        bag.warnings.append(f"{bag.path}: messages of {topic} left out: {count}; {errors[topic]}")
    return samples


def _messages(bag: Bag, kinds: dict[str, str]) -> Iterator[tuple[str, Any]]:
    names = {"/" + topic.lstrip("/"): topic for topic in kinds}

    def wanted(name: str, kind: str) -> bool:
        return name in names and kind == kinds[names[name]]

    for name, message in bag.messages(wanted, by_time=True):
        yield names[name], message
    for name, topic in names.items():
        if name not in bag.types and not name.endswith("_static"):
            raise file_error(bag.path, unknown("topic", name, bag.types))
        if bag.types.get(name, kinds[topic]) != kinds[topic]:
            raise file_error(bag.path, f"{name} holds {bag.types[name]}, not {kinds[topic]}")
