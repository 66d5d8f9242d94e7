"""What has been read so far of a robot's drive, joint-state and ros2_control plug-ins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.drives.base import Drive
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError
from bm_sensors.scenario.gazebo.tags import Keys, Tags


@dataclass
class ImportedMotion:
    """Scenario keys, with the elements that they came from, and notes for the warning."""

    may_drive: bool  # false where the scenario gives the robot another motion
    drive: tuple[Drive, Element] | None = None
    dynamics: tuple[Keys, Element] | None = None  # the motion of an MJCF robot that has no drive
    joint_states: tuple[Keys, Element] | None = None  # the keys of a `joint_state` sensor
    joints: Keys = field(default_factory=dict)  # the entity's key of that name
    broadcasters: dict[str, Keys] = field(default_factory=dict)  # topic, frame and rate by sensor
    sensors: dict[str, tuple[Keys, Element]] = field(default_factory=dict)  # with no <sensor>
    controllers: dict[str, tuple[Keys, Element]] = field(default_factory=dict)  # of joints
    passive: list[str] = field(default_factory=list)  # the joints that nothing holds
    has_manager: bool = False  # whether the user's own controller_manager runs the controllers
    notes: list[str] = field(default_factory=list)

    def add_joint_states(self, tags: Tags, keys: Keys) -> None:
        """Add a joint-state publisher. Several together make one sensor."""
        if not keys["joints"]:
            raise UnsupportedError("the robot has no movable joints")
        if self.joint_states is None:
            self.joint_states = keys, tags.element
            return
        first = self.joint_states[0]
        first["joints"] = list(dict.fromkeys(first["joints"] + keys["joints"]))
        if (first["topic"], first["rate"]) != (keys["topic"], keys["rate"]):
            tags.remark(f"its joints join those on /{first['topic']}, at {first['rate']:g} Hz")

    def claim_drive(self) -> None:
        """Raise `UnsupportedError` unless the robot can still be given a drive."""
        if not self.may_drive:
            raise UnsupportedError("the scenario gives the robot another motion")
        if self.drive:
            raise UnsupportedError("only the first drive is imported")

    @contextmanager
    def reading(self, tags: Tags, what: str, shared: Sequence[str] = ()) -> Iterator[Tags]:
        """Note what was not carried over of one plug-in or controller, or why none of it was.

        Its `shared` parameters may be meant for another controller, so they go unremarked here.
        """
        try:
            yield tags
        except UnsupportedError as why:
            self.notes.append(tags.element.note(f"{what} is left out: {why}"))
            return
        remarks = list(dict.fromkeys(tags.remarks))
        unread = [name for name in tags.unread() if name not in shared]
        if unread:
            remarks.append("left out " + ", ".join(unread))
        if remarks:
            self.notes.append(tags.element.note(f"{what}: " + "; ".join(remarks)))
