"""Truth as a `TruthState` message and back, without losing a bit."""

from __future__ import annotations

import json

import numpy as np

from bm_sensors.core.frames import WORLD
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.truth.records import FOREVER, QUANTITIES, Contact, Fault, Segment, Truth
from bm_sensors.truth.state import WIDTH
from bm_sensors.world.model import WorldModel

TRUTH_STATE = "bm_sensors/msg/TruthState"


def truth_message(codec: Codec, model: WorldModel, truth: Truth) -> Message:
    """Return one step's truth as a `TruthState` message."""
    segments = truth.segments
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
        bodies=[body.name for body in model.bodies],
        body_states=np.array([segment.bodies for segment in segments]).ravel(),
        joints=[f"{joint.entity}/{joint.joint.name}" for joint in model.joints],
        joint_states=np.array([segment.joints for segment in segments]).ravel(),
        quantities=list(QUANTITIES),
        environment=np.array([segment.environment for segment in segments]).ravel(),
        clocks=list(model.clocks),
        clock_states=np.array([segment.clocks for segment in segments]).ravel(),
        gauges=list(model.gauges),
        gauge_states=np.array([segment.gauges for segment in segments]).ravel(),
        switches=list(model.switches),
        switch_states=np.array([segment.switches for segment in segments]).ravel(),
        contacts=contacts,
        faults=[fault_text(fault) for fault in truth.faults],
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
    segments = (
        Segment(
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
        )
        for index in range(count)
    )
    return Truth(message.step, message.epoch, tuple(segments), tuple(map(_fault, message.faults)))


def fault_text(fault: Fault) -> str:
    """Return a fault as JSON, as `TruthState` and `truth/faults` carry it."""
    return json.dumps(fault._asdict() | {"end": None if fault.end == FOREVER else fault.end})


def _fault(text: str) -> Fault:
    fault = Fault(**json.loads(text))
    return fault._replace(
        amount=tuple(fault.amount), end=FOREVER if fault.end is None else fault.end
    )


def _contact(c: Message) -> Contact:
    point, normal, friction = ((v.x, v.y, v.z) for v in (c.point, c.normal, c.friction))
    return Contact(
        c.link, c.collision, c.other, point, normal, c.depth, c.force, c.impulse, friction
    )
