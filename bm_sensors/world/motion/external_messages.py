"""Turns another simulator's messages, live or in a bag, into an entity's samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bm_sensors.core.errors import file_error, setting_error, under, unknown
from bm_sensors.core.frames import IDENTITY, Pose, quaternion, rotation_of
from bm_sensors.core.resources import expand_home
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.formats.bags.reader import Bag
from bm_sensors.formats.locate import Files
from bm_sensors.truth.commands import ExternalJoints, ExternalPose
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.motion.external import ExternalModel, Follower
from bm_sensors.world.motion.external_settings import ExternalSettings, TfSourceSettings

RESET = SECOND  # stamps that fall by more than this mean that their source began again

Sample = tuple[list[float], list[float]] | dict[str, float]  # a pose, or joints' positions


def stamp_of(time: Any) -> int:
    return int(time.sec) * SECOND + int(time.nanosec)


def feed(follower: Follower, time: int, sample: Sample) -> None:
    if isinstance(sample, dict):
        follower.add_joints(time, sample)
    else:
        follower.add_pose(time, *sample)


def sample_command(entity: str, time: int, sample: Sample) -> ExternalPose | ExternalJoints:
    """Return the command that gives `entity` a sample for the scenario time `time`."""
    if isinstance(sample, dict):
        return ExternalJoints(entity, time, tuple(sample.items()))
    position, orientation = sample
    return ExternalPose(entity, time, tuple(position), tuple(orientation))


class MessageReader:
    """It takes the messages of rclpy and of rosbags, whose fields have the same names."""

    def __init__(self, model: ExternalModel | Follower) -> None:
        self._settings, self._joints = model.settings, model.joints
        self._edges: dict[str, tuple[str, Pose, bool]] = {}  # by child: parent, pose, static

    def samples(self, topic: str, message: Any) -> Iterator[tuple[int, Sample]]:
        """Each with its stamp."""
        settings = self._settings
        if topic == settings.joint_states:
            pairs = zip(message.name, message.position, strict=False)
            if not (own := {name: float(at) for name, at in pairs if name in self._joints}):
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
        """A sample for each change of the lowest moving edge, with the latest of the others."""
        for edge in sorted(message.transforms, key=lambda e: stamp_of(e.header.stamp)):
            position, rotation = _numbers(edge.transform.translation, edge.transform.rotation)
            if not (np.isfinite(position + rotation).all() and any(rotation)):
                continue
            child, pose = edge.child_frame_id.lstrip("/"), rotation_of(np.array(rotation))
            parent = edge.header.frame_id.lstrip("/")
            self._edges[child] = (parent, Pose(np.array(position), pose), static)
            frame, X_FC, moving = source.child.lstrip("/"), IDENTITY, []
            for _ in self._edges:  # which bounds a cycle
                if frame != source.parent.lstrip("/") and frame in self._edges:
                    above, X_AF, fixed = self._edges[frame]
                    moving += [] if fixed else [frame]
                    frame, X_FC = above, X_AF @ X_FC
            if frame == source.parent.lstrip("/") and moving[:1] == [child]:
                sample = X_FC.position.tolist(), list(quaternion(X_FC.rotation))
                yield stamp_of(edge.header.stamp), sample


def _numbers(p: Any, q: Any) -> tuple[list[float], list[float]]:
    return [p.x, p.y, p.z], [q.x, q.y, q.z, q.w]


def attach_external(
    entity: str, settings: ExternalSettings, joints: dict[str, JointModel], files: Files
) -> ExternalModel:
    """It marks the entries of `joints` that it moves as driven."""
    if settings.joint_states and not joints:
        raise setting_error("the entity has no movable joints", "joint_states")
    if settings.moves_joints:
        joints.update({name: replace(joint, driven=True) for name, joint in joints.items()})
    if settings.bag is None:
        return ExternalModel(entity, settings, joints, None)
    follower, path = Follower(settings, joints), files.base / expand_home(settings.bag)
    with under("bag"):
        bag = Bag(path)
        _replay(bag, follower)
    files.read += sorted(p for p in path.iterdir() if p.is_file()) if path.is_dir() else [path]
    return ExternalModel(entity, settings, joints, follower, tuple(bag.warnings))


def _replay(bag: Bag, follower: Follower) -> None:
    path, settings, reader = bag.path, follower.settings, MessageReader(follower)
    samples: list[tuple[int, Sample]] = []
    latest: dict[str, int] = {}
    shifts = dict.fromkeys(settings.topics(), 0)
    refusals: dict[str, str] = {}
    refused: Counter[str] = Counter()
    for topic, message in _messages(bag, settings.topics()):
        try:
            for stamp, sample in reader.samples(topic, message):
                feed(Follower(settings, follower.joints), 0, sample)
                if stamp + shifts[topic] < latest.get(topic, 0) - RESET:
                    shifts[topic] = latest[topic] + SECOND // 100 - stamp
                samples.append((stamp + shifts[topic], sample))
                latest[topic] = max(latest.get(topic, 0), samples[-1][0])
        except ValueError as error:
            refusals[topic] = str(error)
            refused[topic] += 1
    for topic in settings.topics():
        if topic not in latest and not topic.endswith("_static"):
            tf = settings.tf if settings.tf and settings.tf.topic == topic else None
            cause = f"no way from '{tf.parent}' to '{tf.child}'" if tf else "no message"
            raise file_error(path, refusals.get(topic, f"{topic} holds {cause}"))
    for topic, count in refused.items():
        bag.warnings.append(f"{path}: messages of {topic} left out: {count}; {refusals[topic]}")
    samples.sort(key=lambda entry: entry[0])
    first = samples[0][0] if samples[0][0] >= SECOND else 0
    origin = first if settings.origin is None else nanoseconds(settings.origin)
    if origin > samples[-1][0]:
        raise file_error(path, f"its last stamp, {samples[-1][0] / SECOND:g} s, is before origin")
    for stamp, sample in samples:
        feed(follower, stamp - origin, sample)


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
