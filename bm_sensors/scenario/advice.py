"""Warnings about what is valid, but will not do what its author probably expects."""

from __future__ import annotations

from collections.abc import Iterator

from bm_sensors.core.errors import Problem
from bm_sensors.scenario.device import Device
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.world import World


def advice(
    settings: ScenarioSettings, model: WorldModel, devices: list[Device]
) -> Iterator[Problem]:
    read = {name for device in devices for name in device.pipeline.environment_dependencies}
    for quantity in sorted(settings.environment.model_fields_set - read):
        cause = "no sensor depends on this, so it appears only in truth"
        yield Problem(cause, key=("environment", quantity))
    for device in devices:
        sensor, key = device.pipeline.sensor, ("sensors", device.name)
        yield from (Problem(cause, key=key) for cause in sensor.warnings)
        if sensor.periodic and not device.pipeline.pending:
            yield Problem("no capture fits within the duration, so it delivers nothing", key=key)
    for entity in model.entities.values():
        for cause, *key_below in _about(entity):
            yield Problem(cause, key=("entities", entity.name, *key_below))
    yield from _overlapping_starts(model)


def _about(entity: Entity) -> Iterator[tuple[str, ...]]:
    if entity.drive:
        if not any(link.link.collisions for link in entity.links.values()):
            yield ("the drive has no collision geometry of its own, so walls do not stop it",)
        given, built = entity.drive.settings.wheels.separation, entity.drive.track
        if built and abs(given - built) > 0.1 * built:
            yield f"the URDF's wheels are {built:.4g} m apart", "motion", "wheels", "separation"
        return
    if entity.settings.mass is not None:
        yield "only a drive uses its mass", "mass"
    if entity.settings.tf.given("odometry"):
        yield "only a drive has odometry", "tf", "odometry"


def _overlapping_starts(model: WorldModel) -> Iterator[Problem]:
    waiting = {drive.entity for drive in model.drives()}
    for contact in World(model, 1, 0, 0, (), []).step().segments[0].contacts if waiting else ():
        if contact.depth > 1e-6 and (entity := contact.link.partition("/")[0]) in waiting:
            waiting.remove(entity)
            where = ", ".join(f"{value:.3f}" for value in contact.point)
            cause = (
                f"the drive starts inside {contact.other}, near ({where}). "
                "If that is the floor, raise the pose until the wheels stand on it"
            )
            yield Problem(cause, key=("entities", entity, "pose"))
