"""Warnings about what is valid, but will not do what its author probably expects."""

from __future__ import annotations

from collections.abc import Iterator

from bm_sensors.core.errors import Key, Problem
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.scenario.device import Device
from bm_sensors.scenario.drive_advice import distant_ground
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.scene.housing import LARGEST_BODY
from bm_sensors.sensors.perception.light_detector import LightDetectorSettings
from bm_sensors.sensors.perception.line_of_sight import LineOfSightSettings
from bm_sensors.sensors.perception.signature import SignatureSensorSettings
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.world import World

# Metres, beyond which a housing is more likely the room or, for the far-seeing sensors of the
# world node, the hill.
_LARGEST_HOUSING = {False: LARGEST_BODY, True: 100.0}
_UNREAD = "no sensor depends on this, so it appears only in truth"


def advice(
    settings: ScenarioSettings,
    model: WorldModel,
    perception: PerceptionModels,
    devices: list[Device],
) -> Iterator[Problem]:
    read = {name for device in devices for name in device.pipeline.environment_dependencies}
    read |= {name for drive in model.drives() for name in drive.environment_dependencies}
    for quantity in sorted(settings.environment.model_fields_set - read):
        yield Problem(_UNREAD, key=("environment", quantity))
    for index, fault in enumerate(settings.faults):
        if settings.duration is not None and fault.t > settings.duration:
            yield Problem("the run ends before this", key=("faults", index, "t"))
        for quantity in sorted(set(fault.environment) - read):
            yield Problem(_UNREAD, key=("faults", index, "environment", quantity))
    for device in devices:
        sensor, key = device.pipeline.sensor, ("sensors", device.name)
        yield from (Problem(cause, key=key) for cause in sensor.warnings)
        if large := sensor.housing.larger_than(_LARGEST_HOUSING[sensor.in_world]):
            link, size = large
            cause = (
                f"its rays pass through its housing, {link.path}, which is {size:.0f} m "
                "across; for that to block them, mount it on a point entity attached there"
            )
            yield Problem(cause, key=key)
        if sensor.periodic and not device.pipeline.pending:
            yield Problem("no capture fits within the duration, so it delivers nothing", key=key)
    felt = {name for device in devices for name in device.pipeline.sensor.contacts_of}
    for entity in model.entities.values():
        carriers = {link.entity for link in entity.root.ancestry()}
        weighed = entity.name in felt or any(model.entities[name].dynamics for name in carriers)
        for cause, *key_below in _about(entity, weighed):
            yield Problem(cause, key=("entities", entity.name, *key_below))
    yield from _unperceived(settings, perception, devices)
    yield from _overlapping_starts(model)


def _unperceived(
    settings: ScenarioSettings, perception: PerceptionModels, devices: list[Device]
) -> Iterator[Problem]:
    sensors = [device.pipeline.settings for device in devices]
    domains = {s.domain for s in sensors if isinstance(s, SignatureSensorSettings)}
    handlers = {s.handler for s in sensors if isinstance(s, LightDetectorSettings)}
    for name in sorted(set(settings.signature_domains) - domains):
        yield Problem("no sensor uses this domain", key=("signature_domains", name))
    for name in sorted(set(settings.light_handlers) - handlers):
        yield Problem("no detector uses this handler", key=("light_handlers", name))
    # One warning of each kind is enough, however many entities share the cause.
    firsts: dict[str, Key] = {}
    looks = any(isinstance(s, LineOfSightSettings) for s in sensors)
    for name, entity in settings.entities.items():
        for domain in sorted(set(entity.signatures) - domains - set(settings.signature_domains)):
            firsts.setdefault(
                f"no sensor uses the domain '{domain}'", ("entities", name, "signatures", domain)
            )
        for state in sorted(set(entity.states) - perception.signatures.states_read[name]):
            firsts.setdefault(
                f"no signature rule reads '{state}'", ("entities", name, "states", state)
            )
        if entity.los_targets and not looks:
            firsts.setdefault("there is no line_of_sight sensor", ("entities", name, "los_targets"))
    yield from (Problem(cause, key=key) for cause, key in firsts.items())


def _about(entity: Entity, weighed: bool) -> Iterator[tuple[str, ...]]:
    if entity.drive:
        if not any(link.link.collisions for link in entity.links.values()):
            yield ("the drive has no collision geometry of its own, so walls do not stop it",)
        given, built = entity.drive.settings.wheels.separation, entity.drive.track
        if built and abs(given - built) > 0.1 * built:
            yield f"the URDF's wheels are {built:.4g} m apart", "motion", "wheels", "separation"
        return
    if entity.dynamics:
        if entity.settings.material.given("stiffness"):
            yield "dynamics treats every body as rigid", "material", "stiffness"
        if entity.dynamics.start and not any(k.link.collisions for k in entity.links.values()):
            yield ("the body has no collision geometry of its own, so no floor stops it",)
            if not any(k.link.visuals or k.link.inertia for k in entity.links.values()):
                yield ("without a shape it has almost no inertia, so any torque spins it wildly",)
    elif entity.settings.mass is not None and not weighed:
        yield "only a drive, dynamics or a force_torque sensor uses its mass", "mass"
    if entity.settings.tf.given("odometry"):
        yield "only a drive has odometry", "tf", "odometry"


def _overlapping_starts(model: WorldModel) -> Iterator[Problem]:
    waiting = {drive.entity for drive in model.drives()}
    dynamic = {name for name, entity in model.entities.items() if entity.dynamics}
    waiting |= dynamic
    world = World(model, 1, 0, 0, dynamic, []) if waiting else None
    yield from distant_ground(model, world.bodies) if world else ()
    for contact in world.step().segments[0].contacts if world else ():
        entity = contact.link.partition("/")[0]
        if entity in waiting and contact.depth > (2e-3 if entity in dynamic else 1e-6):
            waiting.remove(entity)
            where = ", ".join(f"{value:.3f}" for value in contact.point)
            cause = (
                f"it starts inside {contact.other}, near ({where}). "
                "If that is the floor, raise the pose until it stands on it"
            )
            yield Problem(cause, key=("entities", entity, "pose"))
