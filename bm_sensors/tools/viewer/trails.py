"""The path that a robot really took, and those that its odometry and a localiser believe in."""

from __future__ import annotations

import itertools
import math
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, WORLD, Pose, rotation_of
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of
from bm_sensors.truth.records import Anchor
from bm_sensors.truth.state import State

SAMPLE_EVERY = SECOND // 10
_MIN_STRIDE = 0.02  # m between the points of a trail
_MAX_POINTS = 200_000  # of a trail, which then starts afresh
_MAX_AGE = 1.0  # s, beyond which an estimate's stamp is taken to be of another clock
_ids = itertools.count(1)


@dataclass(frozen=True, eq=False)
class Traveller:
    """An entity that carries sensors, from its start or its spawn to a reset or its deletion."""

    name: str
    root: Anchor
    start: Pose  # of its root, where its odometry frame lies
    since: int  # the stamp of that start
    odometry: str | None = None  # the topic
    estimates: tuple[str, ...] = ()  # the topics on which the software under test gives its pose
    tf: str = "/tf"  # the topic of its tree
    has_odometry_tf: bool = True  # or else that edge is the estimate of the software under test


class Estimate(NamedTuple):
    """A pose, in a frame whose place in the world is yet to be chosen."""

    stamp: int
    frame: str
    pose: Pose


class Trail:
    """One path of one entity, with its distance from the true one."""

    def __init__(self, entity: str, kind: str) -> None:
        self.id = next(_ids)
        self.entity = entity
        self.kind = kind  # "truth", "odometry", or the name of a localiser's frame or topic
        self._stamps = array("q")
        self._points = array("d")  # x, y and z, which are NaN where the line is broken
        self._errors = array("d")
        self._sampled = 0

    def add(self, stamp: int, position: Floats, error: float = 0.0, jumped: bool = False) -> None:
        """Take the position at a stamp. After a jump or a pause in sampling, the line is broken."""
        if not (np.isfinite(position).all() and math.isfinite(error)):
            return
        if len(self._stamps) > _MAX_POINTS:
            self.id = next(_ids)
            for column in (self._stamps, self._points, self._errors):
                del column[: len(column) // len(self._errors) * (_MAX_POINTS // 2)]
        was_away, self._sampled = stamp - self._sampled > 2 * SECOND, stamp
        if self._stamps:
            stride = math.dist(position, self._points[-3:])
            if stride < _MIN_STRIDE and abs(error - self._errors[-1]) < _MIN_STRIDE / 4:
                return
            if jumped or (was_away and stride > 10 * _MIN_STRIDE):
                self._append(stamp, (math.nan,) * 3, error)
        self._append(stamp, position.tolist(), error)

    def content(self, stamp: int, known: int) -> dict[str, Any] | None:
        """Return it up to a stamp for a page that has `known` points, or None before it begins."""
        count = bisect_right(self._stamps, stamp)
        if not count:
            return None
        first = min(known, count)
        return {
            "id": self.id,
            "entity": self.entity,
            "kind": self.kind,
            "error": self._errors[count - 1],
            "first": first,
            "points": np.array(self._points[3 * first : 3 * count]),
        }

    def _append(self, stamp: int, position: Iterable[float], error: float) -> None:
        self._stamps.append(stamp)
        self._points.extend(position)
        self._errors.append(error)


class Trails:
    """The trails of some travellers. `open_truth` says that tf has true edges from `world`."""

    def __init__(self, open_truth: bool) -> None:
        self._open_truth = open_truth
        self._trails: dict[Traveller, dict[str, Trail]] = {}
        self._frames: dict[tuple[Traveller, str], Pose] = {}  # of the estimates, in the world
        self._positions: dict[Traveller, tuple[int, Floats]] = {}  # the latest true ones
        self._edges: dict[str, dict[str, Message]] = defaultdict(dict)  # by topic and child

    def add_transforms(self, topic: str, message: Message) -> None:
        """Take a `TFMessage`."""
        for edge in message.transforms:
            if not (self._open_truth and edge.header.frame_id == WORLD):
                self._edges[topic][edge.child_frame_id.removeprefix("/")] = edge

    def sample(
        self, traveller: Traveller, stamp: int, state: State, latest: Mapping[str, Message]
    ) -> None:
        """Extend a traveller's trails, given its true state and the latest message by topic."""
        before, position = self._positions.get(traveller, (stamp, state.position))
        self._positions[traveller] = (stamp, state.position)
        reach = (math.hypot(*state.velocity) + 2) * (stamp - before) / SECOND
        jumped = math.dist(position, state.position) > reach + _MIN_STRIDE
        self._trail(traveller, "truth").add(stamp, state.position, jumped=jumped)

        estimates = {t: _estimate(latest[t]) for t in traveller.estimates if t in latest}
        if traveller.odometry in latest:
            odometry = _estimate(latest[traveller.odometry or ""])
            self._frames[traveller, "odometry"] = traveller.start
            estimates["odometry"] = odometry
            if odometry and (localised := self._localised(traveller, odometry)):
                estimates[f"tf {localised.frame}"] = localised
        for kind, estimate in estimates.items():
            if estimate:
                self._add_estimate(traveller, kind, estimate, stamp, state)

    def keep_only(self, travellers: Iterable[Traveller]) -> None:
        """Forget the trails of all others."""
        kept = set(travellers)
        self._trails = {key: each for key, each in self._trails.items() if key in kept}
        self._positions = {key: each for key, each in self._positions.items() if key in kept}
        self._frames = {key: each for key, each in self._frames.items() if key[0] in kept}

    def content(
        self, travellers: Iterable[Traveller], stamp: int, known: Mapping[int, int]
    ) -> list[dict[str, Any]]:
        """Return these travellers' trails up to a stamp, less the points that are `known` by id."""
        trails = (trail for each in travellers for trail in self._trails.get(each, {}).values())
        return list(filter(None, (each.content(stamp, known.get(each.id, 0)) for each in trails)))

    def _trail(self, traveller: Traveller, kind: str) -> Trail:
        trails = self._trails.setdefault(traveller, {})
        if kind not in trails:
            trails[kind] = Trail(traveller.name, kind)
        return trails[kind]

    def _add_estimate(
        self, traveller: Traveller, kind: str, estimate: Estimate, stamp: int, state: State
    ) -> None:
        age = (stamp - estimate.stamp) / SECOND
        true = state.position - state.velocity * (age if abs(age) < _MAX_AGE else 0)

        def error(X_WF: Pose) -> float:
            # Many localisers are planar, and put the robot at a height of zero.
            return math.dist(X_WF.apply(estimate.pose.position)[:2], true[:2])

        if (traveller, kind) not in self._frames:
            # SLAM's map begins at the robot, and a map that was made from the world is the world's.
            frames = (
                traveller.start,
                IDENTITY,
                Pose(np.array((0, 0, traveller.start.position[2]))),
            )
            nearest = min(
                frames, key=lambda X_WF: math.dist(X_WF.apply(estimate.pose.position), true)
            )
            self._frames[traveller, kind] = nearest
        X_WF = self._frames[traveller, kind]
        self._trail(traveller, kind).add(stamp, X_WF.apply(estimate.pose.position), error(X_WF))

    def _localised(self, traveller: Traveller, odometry: Estimate) -> Estimate | None:
        """The robot in the frame above its odometry frame, as the software under test has it."""
        edges, estimate = self._edges[traveller.tf], None
        if not traveller.has_odometry_tf:
            below = (e for e in edges.values() if e.header.frame_id == odometry.frame)
            estimate = next(map(_estimate, below), None)
        local = estimate or odometry
        if odometry.frame in edges and (above := _estimate(edges[odometry.frame])):
            return Estimate(local.stamp, above.frame, above.pose @ local.pose)
        return estimate


def _estimate(message: Message) -> Estimate | None:
    """The pose of a stamped pose, odometry or transform. None if it is no valid one of those."""
    try:
        if hasattr(message, "transform"):
            p, q = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            p, q = pose.position, pose.orientation
        header = message.header
    except AttributeError:
        return None
    position, quaternion = np.array((p.x, p.y, p.z)), np.array((q.x, q.y, q.z, q.w))
    length = math.hypot(*quaternion)
    if not (math.hypot(*position) < 1e15 and 1e-6 < length < 1e6):
        return None
    frame = header.frame_id.removeprefix("/")
    pose = Pose(position, rotation_of(quaternion / length))
    return Estimate(stamp_of(header.stamp), frame, pose)
