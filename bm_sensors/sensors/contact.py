"""A contact sensor: whether its shapes touch anything, and the sum of their normal loads.

An impact's impulse is added to the next sample as impulse / period, so none falls between samples.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Annotated

import numpy as np
from pydantic import Field

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.settings import NonNegative
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import ContactSensing
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import GROUND, Anchor, Contact, Segment
from bm_sensors.world.model import PlacedLink


class ContactSettings(SensorSettings):
    """Channel: `force` (N). A parent `ENTITY` feels with every link, `ENTITY/LINK` with one."""

    collisions: Annotated[list[str], Field(min_length=1)] | None = None
    """Feel only with these: the parent's named collision shapes, or its entity's `LINK` or
    `LINK/SHAPE`."""
    threshold: NonNegative = 0.0
    """The measured load at which it closes, N. At 0, any touch closes it."""


class ContactSensor(Sensor[ContactSettings], ContactSensing):
    """A bumper or foot switch, which reports a touch and its normal load."""

    datasheet = Datasheet(
        has_pose=False,
        truth_dependencies=("contacts",),
        envelope=(
            "normal loads only, found every 1 ms with dynamics, and else swept between steps",
            "without dynamics, loads come from a drive's push and impacts, from overlap, "
            "or from the weight on a wheel or caster",
        ),
    )
    channels = (Channel("force", "N"),)

    def __init__(self, settings: ContactSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        self.contacts_of = (context.entity.name,)
        if settings.given("pose"):
            self.warnings = ("pose moves only its frame; its parent and collisions say what feels",)
        links = [context.link] if "/" in settings.parent else list(context.entity.links.values())
        own = [(link, shape.name) for link in links for shape in link.link.collisions]
        if not (own or settings.collisions):
            cause = f"'{settings.parent}' has no collision geometry to feel with"
            raise setting_error(cause, "parent")
        self._shapes = {(link.path, shape) for link, shape in own}
        if settings.collisions:
            self._shapes = self._named(settings.collisions, own)
        # A bumper that is a whole entity, or a chassis with a caster, does not feel the floor.
        one_shape = "/" in settings.parent and len(own) == 1
        self._senses_ground = bool(settings.collisions) or one_shape
        if self._senses_ground:
            self.contacts_of = (context.entity.name, *sorted({path for path, _ in self._shapes}))

    def _named(self, names: list[str], own: list[tuple[PlacedLink, str]]) -> set[tuple[str, str]]:
        """Return the link's path and the name of each shape that `names` choose.

        `own` lists the parent's shapes.
        """
        choices: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for link, shape in own:
            if shape:
                choices[shape].add((link.path, shape))
        shape_names = set(choices) if "/" in self.settings.parent else set()
        for link in self.context.entity.links.values():
            for collision in link.link.collisions:
                if link.link.name not in shape_names or link is self.context.link:
                    choices[link.link.name].add((link.path, collision.name))
                if collision.name:
                    choices[f"{link.link.name}/{collision.name}"].add((link.path, collision.name))
        for index, name in enumerate(names):
            if name not in choices:
                raise setting_error(unknown("collision", name, choices), "collisions", index)
        return {shape for name in names for shape in choices[name]}

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the sum of the normal loads on its shapes, in N, and whether anything touches."""
        times = captures.instants().tolist()
        found = [self._own_contacts(truth.segments(time, time)[0]) for time in times]
        force = captures.mean(np.array([[sum(c.force for c in now)] for now in found], float))
        touching = captures.mean(np.array([[bool(now)] for now in found], float))[:, 0] > 0
        # A touch too brief for any sample to meet still closes the next one.
        for segment in truth.segments(captures.previous_end, int(captures.end[-1])):
            if segment.start < captures.previous_end:
                continue
            contacts = self._own_contacts(segment)
            if contacts:
                row = captures.first_after(segment.start)
                if row < len(force):
                    force[row] += sum(contact.impulse for contact in contacts) / captures.period
                    touching[row] = True
        return {"force": force, "touching": touching}

    def outputs(self) -> tuple[Output, ...]:
        return Output("in_contact", "1", "bool", ()), Output("force", "N", "float64", ())

    def values(self, signals: Signals, captures: Captures) -> Signals:
        """Return the measured force, and whether that or any touch closes the switch."""
        force, threshold = signals["force"][:, 0], self.settings.threshold
        closed = force >= threshold if threshold else signals["touching"] & ~np.isnan(force)
        return {"in_contact": closed, "force": force}

    def _own_contacts(self, segment: Segment) -> list[Contact]:
        found = [c for c in segment.contacts if (c.link, c.collision) in self._shapes]
        if self._senses_ground:
            return found
        return [c for c in found if c.other != GROUND]


class ContactMessages(MessageBuilder[ContactSensor]):
    """Builds a `bm_sensors/Contact`."""

    message_type = "bm_sensors/msg/Contact"

    def build(self, header: Message, measurement: Measurement) -> Message:
        values = measurement.values
        return self.codec.types[self.message_type](
            header, bool(values["in_contact"]), values["force"]
        )


CONTACT = SensorType(ContactSettings, ContactSensor, ContactMessages)
