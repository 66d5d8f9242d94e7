"""Gazebo's contact sensor as a `contact`."""

from __future__ import annotations

from bm_sensors.scenario.gazebo.sensors.collision_names import gazebo_collisions
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor, LeftOutError
from bm_sensors.scenario.gazebo.tags import Keys, present


def contact_keys(source: GazeboSensor) -> Keys:
    """A contact sensor that feels with the shapes that the file names."""
    link = source.body.links[source.fitting.link]
    known = {shape.name: shape.name for shape in link.collisions}
    known |= gazebo_collisions(source.body, link.name)
    wanted = source.sensor.texts("contact/collision")
    found = [known[name] for name in wanted if name in known]
    if absent := [name for name in wanted if name not in known]:
        cause = f"Gazebo has no collision '{absent[0]}' there"
        if known:
            cause += ", only " + ", ".join(filter(None, known))
        source.sensor.remark(cause if found else f"{cause}, so it feels with all of '{link.name}'")
    if not (found or link.collisions):
        raise LeftOutError(f"the link '{link.name}' has no collision geometry")
    return present(type="contact", collisions=found)
