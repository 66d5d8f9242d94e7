"""The length that each sealed topic is padded to, in bytes.

It follows from what the scenario holds, its timeline included, and never from what happens in it.
Each figure leaves room for the longest message that is likely. `padding.py` says what becomes of a
longer one.
"""

from __future__ import annotations

import math

from bm_sensors.core.time import GRID
from bm_sensors.messages.topics import SHORT
from bm_sensors.messages.truth import TRUTH_STATE
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.truth.records import QUANTITIES, STATIC
from bm_sensors.truth.state import WIDTH
from bm_sensors.world.drive.motion import MAX_DRIVES_WITH_RAMP_KNOTS
from bm_sensors.world.physics.model import SUBSTEP

# The bytes of one item, without its names.
_CONTACT = 136
_FAULT = 320
_OBJECT_LABELS = "bm_sensors/msg/ObjectLabels"
_MARKERS = "visualization_msgs/msg/MarkerArray"
_PER_ENTITY = {"bm_sensors/msg/Detections": 48, _MARKERS: 384, _OBJECT_LABELS: 208}

_LARGEST_PACKET = 2**16  # of a radio
_SPARE_SEGMENTS = 4  # in a step, for impacts and changes of speed
_CORNERS = 2  # of a drive in a step: one for each of its ramps
_CONTACTS_OF_A_PUSH = 8
_SPARE_FAULTS = 4  # for those that a service injects


def room_for_entities(scenario: Scenario) -> dict[str, int]:
    """By message type, the bytes that it takes to tell of the entities that are now present."""
    return {kind: _entity_bytes(scenario, kind) for kind in (TRUTH_STATE, *_PER_ENTITY)}


def state_length(scenario: Scenario) -> int:
    """The padded length of `truth/state`, which grows with each contact, impact and fault."""
    return faults_length(scenario) + _room(scenario, TRUTH_STATE)


def faults_length(scenario: Scenario) -> int:
    """The padded length of `truth/faults`, with room for every fault in one step."""
    return SHORT + _FAULT * (len(scenario.settings.faults) + _SPARE_FAULTS)


def sensor_length(scenario: Scenario, sensor: Pipeline, message_type: str, size: int) -> int:
    """The padded length of a sensor's privileged topic. `size` is a large message's, or 0."""
    longest = SHORT + size + size // 16
    if message_type == "bm_sensors/msg/RadioPacket":
        return longest + _LARGEST_PACKET
    if message_type in _PER_ENTITY:
        longest += _room(scenario, message_type)
    if sensor.triggered:
        longest *= math.ceil(sensor.settings.rate * scenario.settings.step) + 1
    return longest


def _room(scenario: Scenario, message_type: str) -> int:
    return max(_entity_bytes(scenario, message_type), scenario.timeline_room.get(message_type, 0))


def _entity_bytes(scenario: Scenario, message_type: str) -> int:
    model = scenario.model
    if message_type == TRUTH_STATE:
        return _state_bytes(scenario)
    names = list(model.entities)
    if message_type == _OBJECT_LABELS:
        instances = scenario.labels.instances if scenario.labels.products else ()
        names = [instance.name + instance.category for instance in instances]
    elif message_type == _MARKERS:
        # A line to each entity or radio, or a direct and a reflected one to each light.
        names += scenario.sensors
        for entity in model.entities.values():
            names += 2 * [f"{entity.name}/{light}" for light in entity.settings.light_emitters]
    return _named_items(names, _PER_ENTITY[message_type])


def _state_bytes(scenario: Scenario) -> int:
    model = scenario.model
    dynamic_links = [link for link in model.links() if model.entities[link.entity].dynamics]
    drives = len(model.drives())
    regular = math.ceil(scenario.step / (SUBSTEP if dynamic_links else GRID))
    segments = regular + _SPARE_SEGMENTS + drives

    numbers = WIDTH * len(model.bodies) + 3 * (len(model.joints) + len(model.clocks))
    numbers += len(QUANTITIES) + len(model.gauges)
    states = 2 * 8 * numbers + len(model.switches) + 16

    moving = sum(link.anchor.body != STATIC for link in model.links() if link.link.collisions)
    contacts = (
        8 + 4 * drives + moving + 8 * sum(bool(link.link.collisions) for link in dynamic_links)
    )
    longest_path = max((len(link.path.encode()) for link in model.links()), default=0)
    contact = _CONTACT + 3 * longest_path
    length = segments * (states + contacts * contact)
    if any(not drive.settings.kinematic for drive in model.drives()):
        # A drive that touches something is stepped as dynamics is.
        substeps = math.ceil(scenario.step / SUBSTEP) + _SPARE_SEGMENTS
        length = max(length, substeps * (states + _CONTACTS_OF_A_PUSH * contact))

    if drives > MAX_DRIVES_WITH_RAMP_KNOTS:
        length += _CORNERS * (drives * (16 * WIDTH + 12) + len(model.joints) * (16 * 3 + 12))

    names = [body.name for body in model.bodies]
    names += [f"{joint.entity}/{joint.joint.name}" for joint in model.joints]
    names += [*QUANTITIES, *model.clocks, *model.gauges, *model.switches]
    return _named_items(names, 8) + length


def _named_items(names: list[str], each: int) -> int:
    """The bytes of one item for each name."""
    return sum(len(name.encode()) + each for name in names)
