"""What a robot's plug-ins say about its motion: its drive, its joint states and its first pose."""

from __future__ import annotations

from dataclasses import dataclass, field

from bm_sensors.formats.files import Files
from bm_sensors.formats.xml_file import Element
from bm_sensors.scenario.importing.control import find_controller, is_control, read_controller
from bm_sensors.scenario.importing.drives import Drive, is_drive, read_drive
from bm_sensors.scenario.importing.mounts import Body
from bm_sensors.scenario.importing.plugins import identity
from bm_sensors.scenario.importing.tags import Keys, Tags


@dataclass
class ImportedMotion:
    """Scenario keys, each with the element that it came from, and lines for the one warning."""

    drive: tuple[Drive, Element] | None = None
    joint_states: tuple[Keys, Element] | None = None  # the keys of a `joint_state` sensor
    joints: tuple[Keys, Element] | None = None  # the entity's key of that name
    broadcasters: dict[str, Keys] = field(default_factory=dict)  # topic, frame and rate by sensor
    notes: list[str] = field(default_factory=list)


def is_motion_plugin(element: Element) -> bool:
    """Whether `import_motion` answers for this element."""
    plugin = Tags(element)
    known = is_drive(plugin) or is_control(plugin) or "jointstatepublisher" in identity(element)
    return element.tag == "plugin" and known


def import_motion(body: Body, files: Files, *, drives: bool) -> ImportedMotion:
    """Read all such plug-ins. Without `drives`, the scenario gives the robot another motion."""
    found = ImportedMotion()
    for fitting in body.robot.fittings if drives else ():
        plugin = Tags(fitting.element)
        if is_drive(plugin):
            found.drive = read_drive(plugin, body, fitting.prefix), plugin.element
        elif is_control(plugin) and (controller := find_controller(plugin, files)):
            found.drive = read_controller(controller, plugin, body), controller.element
    return found
