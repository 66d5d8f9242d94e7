"""The length that each sealed topic is padded to, in bytes.

It follows from what the scenario holds, and never from what happens in it. Each figure leaves room
for the longest message that is likely. `padding.py` says what becomes of a longer one.
"""

from __future__ import annotations

import math

from bm_sensors.core.time import GRID
from bm_sensors.messages.topics import SHORT
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.truth.records import QUANTITIES, STATIC
from bm_sensors.truth.state import WIDTH
from bm_sensors.world.physics.model import SUBSTEP

# The bytes of one item, without its names.
_CONTACT = 136
_DETECTION = 48
_MARKER = 384
_OBJECT = 208
_FAULT = 320

_LARGEST_PACKET = 2**16  # of a radio
_SPARE_SEGMENTS = 4  # in a step, for impacts and changes of speed
_CONTACTS_OF_A_PUSH = 8
_SPARE_FAULTS = 4  # for those that a service injects


def state_length(scenario: Scenario) -> int:
    """The padded length of `truth/state`, which grows with each contact, impact and fault."""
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

    names = [body.name for body in model.bodies]
    names += [f"{joint.entity}/{joint.joint.name}" for joint in model.joints]
    names += [*QUANTITIES, *model.clocks, *model.gauges, *model.switches]
    return faults_length(scenario) + _named_items(names, 8) + length


def faults_length(scenario: Scenario) -> int:
    """The padded length of `truth/faults`, with room for every fault in one step."""
    return SHORT + _FAULT * (len(scenario.settings.faults) + _SPARE_FAULTS)


def sensor_length(scenario: Scenario, sensor: Pipeline, message_type: str, size: int) -> int:
    """The padded length of a sensor's privileged topic. `size` is a large message's, or 0."""
    model = scenario.model
    longest = SHORT + size + size // 16
    match message_type:
        case "bm_sensors/msg/Detections":
            longest += _named_items(list(model.entities), _DETECTION)
        case "bm_sensors/msg/ObjectLabels":
            names = [instance.name + instance.category for instance in scenario.labels.instances]
            longest += _named_items(names, _OBJECT)
        case "bm_sensors/msg/RadioPacket":
            return longest + _LARGEST_PACKET
        case "visualization_msgs/msg/MarkerArray":
            # A line to each entity or radio, or a direct and a reflected one to each light.
            names = [*model.entities, *scenario.sensors]
            for entity in model.entities.values():
                names += 2 * [f"{entity.name}/{light}" for light in entity.settings.light_emitters]
            longest += _named_items(names, _MARKER)
    if sensor.triggered:
        longest *= math.ceil(sensor.settings.rate * scenario.settings.step) + 1
    return longest


def _named_items(names: list[str], each: int) -> int:
    """The bytes of one item for each name."""
    return sum(len(name.encode()) + each for name in names)
