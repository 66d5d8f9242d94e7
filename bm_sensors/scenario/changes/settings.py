"""The settings of a scenario's `timeline`."""

from __future__ import annotations

from typing import Any

from pydantic import Field, model_validator

from bm_sensors.core.settings import Name, PoseSettings, Seconds, Settings
from bm_sensors.truth.commands import Change, Delete, SetPose, Spawn


class TimelineEntry(Settings):
    """One change of the world: a `spawn`, a `delete` or a `set_pose`."""

    t: Seconds
    """Time, s. The change is made before the first step that begins then or later."""
    spawn: Name | None = None
    """The name of a new entity."""
    entity: dict[str, Any] = Field(default={})
    """For `spawn`: its keys, as under `entities`."""
    sensors: dict[str, Any] = Field(default={})
    """For `spawn`: its sensors, as under `sensors`. Their `parent` is by default the entity."""
    namespace: str | None = None
    """For `spawn`: what goes in front of its topics and frames. By default nothing if it is the
    only robot, and otherwise its name."""
    delete: str | None = None
    """The entity to remove, with all that is attached to it, and their sensors."""
    set_pose: str | None = None
    """The entity to put at `pose`, at rest."""
    pose: PoseSettings | None = None
    """For `set_pose`: in the world's frame."""

    @model_validator(mode="after")
    def _one_change(self) -> TimelineEntry:
        if [self.spawn, self.delete, self.set_pose].count(None) != 2:
            raise ValueError("give one of spawn, delete and set_pose")
        if self.spawn is None and self.given("entity", "sensors", "namespace"):
            raise ValueError("entity, sensors and namespace go with spawn")
        if (self.set_pose is None) != (self.pose is None):
            raise ValueError("pose goes with set_pose, which needs it; a spawn's is under entity")
        return self

    def command(self) -> Change:
        """Return the command that makes the change at once, whatever its `t`."""
        if self.spawn is not None:
            return Spawn(self.spawn, self.entity, self.sensors, self.namespace)
        if self.delete is not None:
            return Delete(self.delete)
        assert self.set_pose is not None
        assert self.pose is not None
        return SetPose(self.set_pose, tuple(self.pose.xyz), tuple(self.pose.angles()))
