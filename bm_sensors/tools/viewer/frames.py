"""Puts together one picture for the page, in the same way for a live run and for a recording."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.recording.bag import Delivered, stamp_of
from bm_sensors.recording.mounts import matrix
from bm_sensors.tools.viewer import readings
from bm_sensors.tools.viewer.requests import FrameRequest
from bm_sensors.tools.viewer.stage import Layer, Stage
from bm_sensors.truth.records import QUANTITIES, STATIC, Fault, Truth
from bm_sensors.truth.state import Instants, interpolate

MAX_SIGHTINGS = 100  # the messages of lines that are shown together
_LINGER = 2 * SECOND  # for which a line stays, as in rviz
_RAIN, _VISIBILITY = QUANTITIES.index("rain_mm_h"), QUANTITIES.index("visibility")


class Moment(NamedTuple):
    """The world at the scenario time `time`, whose stamp is `stamp`."""

    time: int
    stamp: int
    bodies: Floats  # packed states
    joints: Floats  # positions
    environment: Floats
    faults: Sequence[Fault] = ()

    @staticmethod
    def after(truth: Truth) -> Moment:
        """Return the moment at the end of a step."""
        last = truth.segments[-1]
        states = (last.bodies[1], last.joints[1, :, 0], last.environment[1])
        return Moment(truth.end, truth.clock, *states, truth.faults)

    @staticmethod
    def within(truth: Truth, stamp: int) -> Moment:
        """Return the moment of a step that is nearest to a stamp."""
        time = min(max(stamp - truth.epoch, truth.segments[0].start), truth.end)
        segment = next(segment for segment in truth.segments if segment.end >= time)
        span, t = np.array([segment.end - segment.start, time - segment.start]) / SECOND
        rows = np.arange(segment.bodies.shape[1])
        column = np.ones((len(rows), 1))
        bodies = interpolate(
            segment.bodies.swapaxes(0, 1), Instants(span * column, rows, t * column)
        )
        side = round(t / span)
        states = (bodies.pack(), segment.joints[side, :, 0], segment.environment[side])
        return Moment(time, truth.epoch + time, *states, truth.faults)


class Flow(NamedTuple):
    """A sensor's recent rate in Hz, its lost measurements, and anything else that is wrong."""

    rate: float | None
    lost: int
    trouble: str = ""


class Past(ABC):
    """The recent past of a run."""

    @abstractmethod
    def delivered(self, topic: str, stamp: int, count: int) -> list[Delivered]:
        """Return the last `count` messages of a topic up to a stamp, the newest first."""

    @abstractmethod
    def truth_at(self, stamp: int) -> Truth | None:
        """Return the step that runs through a stamp, or else the nearest that is known."""


def rate_span(nominal: float | None) -> int:
    """Return the time over which a sensor's rate is measured, in nanoseconds."""
    return max(2 * SECOND, nanoseconds(3 / nominal) if nominal else 0)


def measured_rate(count: int, span: int, nominal: float | None) -> float | None:
    """Return the rate of `count` measurements in `span` nanoseconds, or None if it is too soon.

    The ends of a span alone can add or take one, so a count that is so near gives the nominal rate.
    """
    if span < SECOND // 2 or count < 0:
        return None
    if nominal and count and abs(count - nominal * span / SECOND) <= 1:
        return nominal
    return count / span * SECOND


def frame_content(
    request: FrameRequest, stage: Stage, moment: Moment, past: Past, flows: Mapping[str, Flow]
) -> dict[str, Any]:
    """Return what the page draws of a moment, less the stage and the layers that it has."""
    frames = [
        animation.frames(moment.joints[clock : clock + 1]).sum()  # 0 where the clock is unknown
        for animation, clock in stage.animated
    ]
    faults: dict[str, list[str]] = {}
    for fault in moment.faults:
        if fault.sensor and fault.mode != "none" and fault.start <= moment.time < fault.end:
            faults.setdefault(fault.sensor, []).append(fault.mode)
    shown = [(stage.layers[t], known) for t, known in request.layers.items() if t in stage.layers]
    return {
        "stage": None if request.stage == stage.id else stage.content(),
        "time": moment.time / SECOND,
        "bodies": moment.bodies[:, :15],  # position, rotation and velocity
        "frames": np.array(frames, np.int32),
        "rain": float(moment.environment[_RAIN]),
        "visibility": float(moment.environment[_VISIBILITY]),
        "sensors": [
            (*flows.get(sensor.name, Flow(None, 0)), faults.get(sensor.name, ()))
            for sensor in stage.sensors
        ],
        "layers": [_layer_content(layer, known, moment, past) for layer, known in shown],
    }


def _layer_content(layer: Layer, known: str, moment: Moment, past: Past) -> dict[str, Any]:
    """A layer's version, and its data if the page has another. Version "" is for no message."""
    is_lines = layer.kind == "lines"
    kept_for = max(nanoseconds(2.5 * layer.period), _LINGER if is_lines else SECOND // 2)
    since = moment.stamp - min(kept_for, moment.time)
    recent = past.delivered(layer.topic, moment.stamp, MAX_SIGHTINGS if is_lines else 1)
    recent = [each for each in recent if each.time >= since]
    version = f"{recent[0].time}/{len(recent)}" if recent else ""
    content: dict[str, Any] = {"topic": layer.topic, "version": version}
    if version in ("", known):
        return content
    if is_lines:
        return content | {"lines": readings.sight_lines(each.decode() for each in recent)}
    message = recent[0].decode()
    if layer.kind == "image":
        return content | {"image": readings.jpeg(message)}
    X_WS = _sensor_pose(layer, stamp_of(message.header.stamp), recent[0].time, moment, past)
    if layer.kind == "range":
        lines = readings.range_lines(message)
        lines[:, :3] = X_WS.apply(lines[:, :3])
        return content | {"lines": lines}
    return content | {"points": readings.points(message), "pose": matrix(X_WS)}


def _sensor_pose(layer: Layer, stamp: int, delivery: int, moment: Moment, past: Past) -> Pose:
    """Where a sensor was at a message's stamp. A scan's skew is left in, as rviz leaves it."""
    body, X_BS = layer.anchor
    if body == STATIC:
        return X_BS
    if not moment.stamp - moment.time <= stamp <= delivery:  # it has a clock of its own
        stamp = delivery
    truth = past.truth_at(stamp)
    if truth and truth.epoch == moment.stamp - moment.time and body < len(truth.layout.bodies):
        moment = Moment.within(truth, stamp)
    return layer.anchor.state(moment.bodies).pose
