"""The viewer of a recording. The page keeps the time, so each browser plays for itself."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from types import SimpleNamespace

import numpy as np

from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import IDENTITY
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE
from bm_sensors.messages.truth import read_truth
from bm_sensors.recording.bag import BagIndex, Delivered
from bm_sensors.recording.poses import POSE_TYPES
from bm_sensors.recording.reader import Recording
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.tools.viewer.assets import Assets
from bm_sensors.tools.viewer.frames import (
    Flow,
    Moment,
    Past,
    frame_content,
    measured_rate,
    rate_span,
)
from bm_sensors.tools.viewer.packet import pack
from bm_sensors.tools.viewer.recorded_stage import PlainStages, Recompiler
from bm_sensors.tools.viewer.requests import Action, FrameRequest, RefusedError
from bm_sensors.tools.viewer.scenario_stage import scenario_stage, travellers_of
from bm_sensors.tools.viewer.server import Source
from bm_sensors.tools.viewer.stage import Stage, StageSensor, layers_of
from bm_sensors.tools.viewer.trails import SAMPLE_EVERY, Trails, Traveller
from bm_sensors.truth.records import FOREVER, STATIC, Anchor, Truth

_STATE = "/truth/state"
# The fields of `TruthState` that older recordings lack.
_LATER_FIELDS = dict.fromkeys(
    (
        "changes",
        "placed",
        *(
            f"{kind}_corner_{part}"
            for kind in ("body", "joint")
            for part in ("times", "rows", "states")
        ),
    ),
    np.empty(0),
)


@dataclass(frozen=True, eq=False)
class _Period:
    """The steps from the stamp `start` to the next change or reset."""

    start: int
    bodies: tuple[str, ...]
    scenario: Scenario | None
    travellers: Collection[Traveller]


class Playback(Source, Past):
    """Reads a recording once, and then shows any moment of it. `note` says what it cannot draw."""

    def __init__(self, recording: Recording, trust: bool = False) -> None:
        self._recording = recording
        self._title = recording.folder.resolve().name
        self._assets = Assets()
        self._lock = threading.Lock()
        self._public = [BagIndex(bag) for bag in recording.public_bags()]
        self._truth = BagIndex(recording.truth_bag())
        self._indexes: dict[str, BagIndex] = {}  # by topic
        self._poses: dict[str, list[tuple[int, bytes]]] = defaultdict(list)  # a few a second
        self._periods: list[_Period] = []
        self._trails = Trails(open_truth=True)
        self._stage_of = lru_cache(4)(self._new_stage)
        self._end = 0

        self._read_public_bags()
        self._recompiler = Recompiler(recording, self._robot_descriptions(), trust)
        self._read_truth()
        if not self._periods:
            raise file_error(recording.folder, "holds no step, so there is nothing to show")
        self._indexes |= dict.fromkeys(self._truth.types, self._truth)
        self._stage_of(self._periods[0])  # so that damage shows now
        self.note = self._recompiler.note

    def frame(self, request: FrameRequest) -> bytes:
        start = self._periods[0].start
        length = (self._end - start) / SECOND
        with self._lock:
            stamp = start + nanoseconds(min(max(request.time, 0), length))
            truth = self.truth_at(stamp)
            moment = Moment.within(truth, stamp)
            starts = [period.start for period in self._periods]
            period = self._periods[bisect_left(starts, truth.clock) - 1]
            stage = self._stage_of(period)
            flows = {sensor.name: self._flow(sensor, moment, period) for sensor in stage.sensors}
            content = frame_content(request, stage, moment, self, flows)
            content["trails"] = self._trails.content(period.travellers, stamp, request.trails)
        state = "" if self._recording.manifest.closed else "cut off"
        status = {"state": state, "position": (stamp - start) / SECOND, "length": length}
        return pack(content | {"status": status})

    def asset(self, number: int, frame: int | None) -> bytes | None:
        return self._assets.data(number, frame)

    def act(self, action: Action) -> None:
        raise RefusedError("a recording cannot be changed")

    def delivered(self, topic: str, stamp: int, count: int) -> list[Delivered]:
        return self._indexes[topic].delivered(topic, stamp, count) if topic in self._indexes else []

    def truth_at(self, stamp: int) -> Truth:
        return _read_state(self._truth.first_from(_STATE, stamp).decode())

    def _read_public_bags(self) -> None:
        for index in self._public:
            is_pose: dict[str, bool] = {}
            for topic, time, data in index.scan():
                if topic not in is_pose:
                    self._indexes.setdefault(topic, index)
                    is_pose[topic] = index.types[topic] in POSE_TYPES
                if is_pose[topic]:
                    kept = self._poses[topic]
                    if kept and (kept[-1][0] - 1) // SAMPLE_EVERY == (time - 1) // SAMPLE_EVERY:
                        kept.pop()
                    kept.append((time, data))

    def _robot_descriptions(self) -> list[str]:
        index = self._public[0]
        return [
            index.first_from(topic, 0).decode().data
            for topic, kind in index.types.items()
            if topic.endswith("/robot_description") and kind == "std_msgs/msg/String"
        ]

    def _read_truth(self) -> None:
        """Divide the run into periods, and lay the trails."""
        epoch, next_sample = None, 0
        travellers: dict[object, Traveller] = {}
        transforms = self._user_transforms()
        waiting = next(transforms, None)
        for topic, time, data in self._truth.scan():
            if topic != _STATE:
                continue
            self._end = time
            state = self._truth.decode(topic, data)
            is_start, epoch = state.epoch != epoch, state.epoch
            if is_start or getattr(state, "changes", ()):
                travellers = self._begin_period(_read_state(state), is_start, travellers)
            if is_start or time >= next_sample:
                next_sample = (time // SAMPLE_EVERY + 1) * SAMPLE_EVERY
                while waiting and waiting[0] <= time:
                    self._trails.add_transforms(*waiting[1:])
                    waiting = next(transforms, None)
                bodies = _read_state(state).segments[-1].bodies[1]
                for each in travellers.values():
                    self._trails.sample(
                        each, time, each.root.state(bodies), self._latest(each, time)
                    )

    def _begin_period(
        self, truth: Truth, is_start: bool, known: dict[object, Traveller]
    ) -> dict[object, Traveller]:
        start = truth.epoch + truth.segments[0].start
        if not self._periods:
            self._plain = PlainStages(self._recording, truth, self._assets)
        self._recompiler.follow(truth, is_start)
        scenario = self._recompiler.scenario
        known = {} if is_start else known
        if scenario:
            travellers = travellers_of(scenario, truth, known)
        else:
            travellers = self._plain_travellers(truth, start, known)
        self._periods.append(_Period(start, truth.layout.bodies, scenario, [*travellers.values()]))
        return travellers

    def _plain_travellers(
        self, truth: Truth, start: int, known: dict[object, Traveller]
    ) -> dict[object, Traveller]:
        """The entities that move by themselves and carry sensors, as the recording alone tells."""
        present = self._plain.present(start)
        carriers = {sensor.entity for sensor in self._sensors(start)}
        bodies = {
            name: self._plain.root_body(name, present, truth.layout.bodies) for name in present
        }
        robots = [
            name
            for name, body in bodies.items()
            if name in carriers
            and body != STATIC
            and truth.layout.bodies[body].startswith(name + "/")
        ]
        found = [topic for topic, index in self._indexes.items() if index.types[topic] == ODOMETRY]
        odometry = [topic for topic in found if self._indexes[topic] is self._public[0]]
        of_the_user = [topic for topic in found if topic not in odometry]
        travellers: dict[object, Traveller] = {}
        for name in robots:
            root = Anchor(bodies[name], IDENTITY)
            prefix = f"/{name}/" if len(robots) > 1 else "/"
            own = next((topic for topic in odometry if topic.startswith(prefix)), None)
            estimates = tuple(topic for topic in of_the_user if topic.startswith(prefix))
            tf = f"{prefix}tf" if f"{prefix}tf" in self._indexes else "/tf"
            pose = root.state(truth.segments[0].bodies[0]).pose
            new = Traveller(name, root, pose, start, own, estimates, tf)
            travellers[present[name]] = known.get(present[name], new)
        return travellers

    def _user_transforms(self) -> Iterator[tuple[int, str, Message]]:
        """The tf messages of the software under test, in time order, with their topics."""
        found = [
            (each, topic)
            for index in self._public[1:]
            for topic, kind in index.types.items()
            if kind == TF_MESSAGE
            for each in reversed(index.delivered(topic, FOREVER, FOREVER))
        ]
        for each, topic in sorted(found, key=lambda pair: pair[0].time):
            yield each.time, topic, each.decode()

    def _latest(self, traveller: Traveller, stamp: int) -> dict[str, Message]:
        latest = {}
        for topic in self._poses.keys() & {traveller.odometry, *traveller.estimates}:
            kept = self._poses[topic]
            row = bisect_right(kept, stamp, key=lambda each: each[0]) - 1
            if row >= 0 and kept[row][0] > traveller.since:
                latest[topic] = self._indexes[topic].decode(topic, kept[row][1])
        return latest

    def _sensors(self, start: int) -> list[StageSensor]:
        """The sensors of the step that begins at a stamp."""
        types = {topic: index.types[topic] for topic, index in self._indexes.items()}
        sensors = []
        for mount in self._recording.sensors.values():
            placement = mount.placement_at(start + 1)
            if placement is None:
                continue
            topics = [*mount.topics.values(), f"/truth/{mount.name}/markers"]
            own = {topic: types[topic] for topic in topics if topic in types}
            anchor, rate = Anchor(placement.body, placement.nominal), mount.settings.rate
            stored = self._recording.settings.sensors.get(mount.name)
            entity = placement.entity or ((stored and stored.parent) or "").partition("/")[0]
            layers = layers_of(mount.name, own, anchor, rate)
            sensors.append(StageSensor(mount.name, mount.type, entity, rate, layers))
        return sensors

    def _new_stage(self, period: _Period) -> Stage:
        sensors = self._sensors(period.start)
        if period.scenario:
            return scenario_stage(period.scenario, self._title, sensors, self._assets)
        stage = self._plain.stage(self._title, period.start, period.bodies, sensors)
        return replace(stage, note=self._recompiler.note)

    def _flow(self, sensor: StageSensor, moment: Moment, period: _Period) -> Flow:
        """A sensor's rate, and the gaps in its sequence numbers since it began."""
        index, topic = self._public[0], f"/{sensor.name}/info"
        began = moment.stamp - moment.time
        for mount in self._recording.sensors.values():
            if mount.name == sensor.name and (placement := mount.placement_at(period.start + 1)):
                began += placement.since
        span = min(rate_span(sensor.rate), moment.stamp - began)
        rate = measured_rate(
            index.count(topic, moment.stamp - span, moment.stamp), span, sensor.rate
        )
        received = index.count(topic, began - 1, moment.stamp)
        if not received:
            return Flow(rate, 0)
        [last] = index.delivered(topic, moment.stamp, 1)
        return Flow(rate, max(int(last.decode().sequence) + 1 - received, 0))


def _read_state(message: Message) -> Truth:
    """A recorded step, without the contacts, which the viewer does not show."""
    return read_truth(SimpleNamespace(**(_LATER_FIELDS | vars(message) | {"contacts": ()})))
