"""Truth as a `TruthState` message and back, without losing a bit."""

from __future__ import annotations

import json
import struct

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.core.frames import WORLD
from bm_sensors.messages.changes import change_text, read_change
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.template import Template, stamp_bytes
from bm_sensors.truth.corners import Corner, between
from bm_sensors.truth.records import (
    FOREVER,
    QUANTITIES,
    Contact,
    Fault,
    Layout,
    Segment,
    Truth,
    new_segment,
)
from bm_sensors.truth.state import WIDTH

TRUTH_STATE = "bm_sensors/msg/TruthState"
_STEP = struct.Struct("<Q").pack
_KNOT = struct.Struct("<q").pack
_OF_SEGMENTS = (
    *("knots", "impacts", "body_states", "joint_states", "environment"),
    *("clock_states", "gauge_states", "switch_states"),
)


class TruthSerializer:
    """Serialises a run's steps as `TruthState`, from a template where only the states differ."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._fixed: object = None  # what the templates have in common
        self._templates: dict[int, Template] = {}  # by the number of segments

    def serialize(self, truth: Truth) -> bytes:
        """Return the bytes of `truth_message`."""
        codec, segments = self._codec, truth.segments
        first = segments[0]
        eventful: object = truth.changes or first.placed
        for segment in segments:
            eventful = eventful or segment.contacts or segment.body_corners or segment.joint_corners
        if eventful:
            return codec.serialize(truth_message(codec, truth))

        fixed = (truth.layout, truth.epoch, truth.faults)
        if fixed != self._fixed:
            self._fixed, self._templates = fixed, {}
        template = self._templates.get(len(segments))
        if template is None:
            message = truth_message(codec, truth)
            template = Template(codec, message, "header.stamp", "step", *_OF_SEGMENTS)
            self._templates[len(segments)] = template

        arrays = _segment_bytes(first)
        if len(segments) > 1:
            later = map(_segment_bytes, segments[1:])
            arrays = list(map(b"".join, zip(arrays, *later, strict=True)))
        arrays[0] = _KNOT(first.start) + arrays[0]
        stamp = stamp_bytes(truth.epoch + segments[-1].end)
        return template.fill(stamp, _STEP(truth.step), *arrays)


def truth_message(codec: Codec, truth: Truth) -> Message:
    """Return one step's truth as a `TruthState` message."""
    segments, layout = truth.segments, truth.layout
    contacts = [
        codec.types["bm_sensors/msg/TrueContact"](
            **vars(contact)
            | {"point": codec.point(*contact.point), "normal": codec.vector(*contact.normal)}
            | {"friction": codec.vector(*contact.friction)},
            segment=index,
        )
        for index, segment in enumerate(segments)
        for contact in segment.contacts
    ]
    return codec.types[TRUTH_STATE](
        header=codec.header(truth.clock, WORLD),
        step=truth.step,
        epoch=truth.epoch,
        knots=np.array([segments[0].start, *(segment.end for segment in segments)], np.int64),
        impacts=np.array([segment.impact for segment in segments]),
        bodies=list(layout.bodies),
        body_states=np.array([segment.bodies for segment in segments]).ravel(),
        joints=list(layout.joints),
        joint_states=np.array([segment.joints for segment in segments]).ravel(),
        **_corner_fields("body", [c for segment in segments for c in segment.body_corners]),
        **_corner_fields("joint", [c for segment in segments for c in segment.joint_corners]),
        quantities=list(QUANTITIES),
        environment=np.array([segment.environment for segment in segments]).ravel(),
        clocks=list(layout.clocks),
        clock_states=np.array([segment.clocks for segment in segments]).ravel(),
        gauges=list(layout.gauges),
        gauge_states=np.array([segment.gauges for segment in segments]).ravel(),
        switches=list(layout.switches),
        switch_states=np.array([segment.switches for segment in segments]).ravel(),
        contacts=contacts,
        faults=[fault_text(fault) for fault in truth.faults],
        changes=[change_text(change) for change in truth.changes],
        placed=np.array(segments[0].placed, np.uint32),
    )


def read_truth(message: Message) -> Truth:
    """Return the truth that a `TruthState` message holds."""
    count, knots = len(message.impacts), message.knots.tolist()
    bodies = message.body_states.reshape(count, 2, len(message.bodies), WIDTH)
    joints = message.joint_states.reshape(count, 2, len(message.joints), 3)
    environment = message.environment.reshape(count, 2, len(message.quantities))
    clocks = message.clock_states.reshape(count, 2, len(message.clocks), 3)
    gauges = message.gauge_states.reshape(count, 2, len(message.gauges))
    switches = message.switch_states.reshape(count, len(message.switches))
    body_corners, joint_corners = _corners(message, "body", WIDTH), _corners(message, "joint", 3)
    segments = (
        new_segment(
            start=knots[index],
            end=knots[index + 1],
            bodies=bodies[index],
            joints=joints[index],
            environment=environment[index],
            clocks=clocks[index],
            gauges=gauges[index],
            switches=switches[index],
            contacts=tuple(_contact(c) for c in message.contacts if c.segment == index),
            impact=bool(message.impacts[index]),
            placed=() if index else tuple(message.placed.tolist()),
            body_corners=between(body_corners, *knots[index : index + 2]),
            joint_corners=between(joint_corners, *knots[index : index + 2]),
        )
        for index in range(count)
    )
    faults = tuple(map(parse_fault, message.faults))
    layout = Layout._make(tuple(getattr(message, field)) for field in Layout._fields)
    changes = tuple(map(read_change, message.changes))
    return Truth(message.step, message.epoch, tuple(segments), faults, layout, changes)


def fault_text(fault: Fault) -> str:
    """Return a fault as JSON, as `TruthState` and `truth/faults` carry it."""
    return json.dumps(fault._asdict() | {"end": None if fault.end == FOREVER else fault.end})


def _segment_bytes(segment: Segment) -> list[bytes]:
    """Return a segment's part of each of the fields `_OF_SEGMENTS`."""
    return [
        _KNOT(segment.end),
        b"\1" if segment.impact else b"\0",
        segment.bodies.tobytes(),
        segment.joints.tobytes(),
        segment.environment.tobytes(),
        segment.clocks.tobytes(),
        segment.gauges.tobytes(),
        segment.switches.tobytes(),
    ]


def _corner_fields(kind: str, corners: list[Corner]) -> dict[str, Array]:
    return {
        f"{kind}_corner_times": np.array([corner.time for corner in corners], np.int64),
        f"{kind}_corner_rows": np.array([corner.row for corner in corners], np.uint32),
        f"{kind}_corner_states": np.array([corner.sides for corner in corners], float).ravel(),
    }


def _corners(message: Message, kind: str, width: int) -> list[Corner]:
    times, rows, states = (
        getattr(message, f"{kind}_corner_{field}") for field in ("times", "rows", "states")
    )
    return list(map(Corner, times.tolist(), rows.tolist(), states.reshape(-1, 2, width)))


def parse_fault(text: str) -> Fault:
    """Return the fault that `fault_text` wrote."""
    fault = Fault(**json.loads(text))
    return fault._replace(
        amount=tuple(fault.amount), end=FOREVER if fault.end is None else fault.end
    )


def _contact(c: Message) -> Contact:
    point, normal, friction = ((v.x, v.y, v.z) for v in (c.point, c.normal, c.friction))
    return Contact(
        c.link, c.collision, c.other, point, normal, c.depth, c.force, c.impulse, friction
    )
