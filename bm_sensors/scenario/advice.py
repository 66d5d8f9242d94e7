"""Warnings about what is valid, but will not do what its author probably expects."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from bm_sensors.core.errors import Key, Problem
from bm_sensors.formats.xml.unread import listed_lines
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.truth.records import QUANTITIES
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.environment.gases import WIND
from bm_sensors.world.inertia import link_mass, payload
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.motion.multirotor_attitude import TiltedWaypoints
from bm_sensors.world.world import World

_UNREAD = "no sensor depends on this, so it appears only in truth"
_USUAL_SETTLING = 0.25  # m; robots are commonly spawned a little above the floor
_TOLERATED_DEPTH = 1e-6  # m
_TOLERATED_DYNAMIC_DEPTH = 2e-3  # m; a body rests slightly inside what carries it
_MIN_THRUST_TO_WEIGHT = 1.1
_PLACED_NOTE = re.compile(r"(?P<file>.+?):(?P<line>\d+): (?P<remark>.+)", re.DOTALL)


def advice(
    settings: ScenarioSettings,
    model: WorldModel,
    perception: PerceptionModels,
    sensors: Collection[SensorDescription],
) -> Iterator[Problem]:
    """Yield the warnings about a compiled scenario, each with the key that it concerns."""
    sensor_settings = [sensor.settings for sensor in sensors]
    yield from _unread_environment(settings, model, sensors)
    for sensor in sensors:
        for cause in sensor.warnings:
            yield Problem(cause, key=("sensors", sensor.name))
    felt = {name for sensor in sensors for name in sensor.contacts_of}
    for entity in model.entities.values():
        yield from entity_advice(entity, model, felt)
    yield from _unperceived(settings, perception, sensor_settings)
    yield from _bad_starts(model)
    yield from _unsensed(settings, sensor_settings)


def entity_advice(entity: Entity, model: WorldModel, felt: Collection[str]) -> Iterator[Problem]:
    """Yield the warnings about one entity. Sensors feel the contacts of those that are `felt`."""
    if entity.drive:
        yield from _drive_advice(entity, entity.drive)
    else:
        yield from _undriven_advice(entity, model, felt)


def left_out_warning(name: str, entity: EntitySettings, notes: Iterable[str]) -> Problem:
    """Return the one warning that lists what an entity's files hold and the simulation does not."""
    cause = "\n  ".join(["not everything is carried over as written:", *_without_repeats(notes)])
    return Problem(cause, key=("entities", name, *entity.given("import_sensors")))


def _without_repeats(notes: Iterable[str]) -> list[str]:
    """A remark that holds for several lines of a file, as for each rotor, is made once."""
    first_notes: dict[tuple[str, ...], str] = {}
    other_lines: dict[tuple[str, ...], set[int]] = {}
    for note in dict.fromkeys(notes):
        placed = _PLACED_NOTE.fullmatch(note)
        subject = placed.group("file", "remark") if placed else (note,)
        if placed and subject in first_notes:
            other_lines.setdefault(subject, set()).add(int(placed["line"]))
        else:
            first_notes[subject] = note
    for subject, lines in other_lines.items():
        first_notes[subject] += f"; likewise at {listed_lines(lines)}"
    return list(first_notes.values())


def _unread_environment(
    settings: ScenarioSettings, model: WorldModel, sensors: Iterable[SensorDescription]
) -> Iterator[Problem]:
    read = {name for sensor in sensors for name in sensor.capability.environment_dependencies}
    read |= {name for drive in model.drives() for name in drive.environment_dependencies}
    if any(entity.dynamics and entity.dynamics.flies for entity in model.entities.values()):
        read |= {"gravity", *WIND}
    if model.moved_by(TiltedWaypoints):
        read.add("gravity")
    for quantity in sorted(settings.environment.model_fields_set - read):
        yield Problem(_UNREAD, key=("environment", quantity))
    for index, fault in enumerate(settings.faults):
        if settings.duration is not None and fault.t > settings.duration:
            yield Problem("the run ends before this", key=("faults", index, "t"))
        for quantity in sorted(set(fault.environment) - read):
            yield Problem(_UNREAD, key=("faults", index, "environment", quantity))


def _drive_advice(entity: Entity, drive: DriveModel) -> Iterator[Problem]:
    key = ("entities", entity.name)
    if not _has_collisions(entity):
        cause = "the drive has no collision geometry of its own, so walls do not stop it"
        yield Problem(cause, key=key)
    if drive.track and abs(drive.settings.wheels.separation - drive.track) > 0.1 * drive.track:
        cause = f"the URDF's wheels are {drive.track:.4g} m apart"
        yield Problem(cause, key=(*key, "motion", "wheels", "separation"))


def _undriven_advice(entity: Entity, model: WorldModel, felt: Collection[str]) -> Iterator[Problem]:
    """For an entity without a drive. `felt` names the entities whose contacts a sensor reads."""
    key = ("entities", entity.name)
    if entity.dynamics:
        yield from _weak_rotors(entity, model)
        if entity.settings.material.given("stiffness"):
            yield Problem(
                "dynamics treats every body as rigid", key=(*key, "material", "stiffness")
            )
        if entity.dynamics.start and not _has_collisions(entity):
            cause = "the body has no collision geometry of its own, so no floor stops it"
            yield Problem(cause, key=key)
            if not any(link.link.visuals or link.link.inertia for link in entity.links.values()):
                cause = "without a shape it has almost no inertia, so any torque spins it wildly"
                yield Problem(cause, key=key)
    elif entity.settings.mass is not None and entity.name not in felt:
        carriers = [model.entities[link.entity] for link in entity.root.ancestry()]
        if not any(carrier.dynamics for carrier in carriers):
            cause = "only a drive, dynamics or a force_torque sensor uses its mass"
            yield Problem(cause, key=(*key, "mass"))
    if entity.settings.tf.given("odometry"):
        yield Problem("only a drive has odometry", key=(*key, "tf", "odometry"))


def _weak_rotors(entity: Entity, model: WorldModel) -> Iterator[Problem]:
    multirotor = entity.dynamics.multirotor if entity.dynamics else None
    if multirotor is None:
        return
    gravity = model.environment.initial[QUANTITIES.index("gravity")]
    if not gravity:
        cause = "it steers by tilting against its weight, so without gravity it cannot fly level"
        yield Problem(cause, key=("entities", entity.name, "motion"))
    if multirotor.rotors is None:
        return
    links = [*entity.links.values(), *payload(model, entity)]
    weight = gravity * sum(link_mass(model, link) for link in links)
    thrust = sum(rotor.motor_constant * rotor.max_speed**2 for rotor in multirotor.rotors)
    if thrust < _MIN_THRUST_TO_WEIGHT * weight:
        cause = f"its rotors lift {thrust:.3g} N at most, and it weighs {weight:.3g} N"
        yield Problem(f"{cause}, so it can hardly fly", key=("entities", entity.name, "motion"))


def _has_collisions(entity: Entity) -> bool:
    return any(link.link.collisions for link in entity.links.values())


def _unperceived(
    settings: ScenarioSettings, perception: PerceptionModels, sensors: Collection[SensorSettings]
) -> Iterator[Problem]:
    """Signatures, light handlers and line-of-sight targets that no sensor uses."""
    is_marked = any(e.signatures or e.states or e.los_targets for e in settings.entities.values())
    if not (is_marked or settings.signature_domains or settings.light_handlers):
        return  # without importing these types of sensor
    from bm_sensors.sensors.perception.light_detector import LightDetectorSettings
    from bm_sensors.sensors.perception.line_of_sight import LineOfSightSettings
    from bm_sensors.sensors.perception.signature import SignatureSensorSettings

    domains = {s.domain for s in sensors if isinstance(s, SignatureSensorSettings)}
    handlers = {s.handler for s in sensors if isinstance(s, LightDetectorSettings)}
    for name in sorted(set(settings.signature_domains) - domains):
        yield Problem("no sensor uses this domain", key=("signature_domains", name))
    for name in sorted(set(settings.light_handlers) - handlers):
        yield Problem("no detector uses this handler", key=("light_handlers", name))
    # One warning of each kind is enough, however many entities share the cause.
    first_keys: dict[str, Key] = {}
    has_line_of_sight = any(isinstance(s, LineOfSightSettings) for s in sensors)
    for name, entity in settings.entities.items():
        key = ("entities", name)
        for domain in sorted(set(entity.signatures) - domains - set(settings.signature_domains)):
            cause = f"no sensor uses the domain '{domain}'"
            first_keys.setdefault(cause, (*key, "signatures", domain))
        for state in sorted(set(entity.states) - perception.signatures.states_read[name]):
            first_keys.setdefault(f"no signature rule reads '{state}'", (*key, "states", state))
        if entity.los_targets and not has_line_of_sight:
            first_keys.setdefault("there is no line_of_sight sensor", (*key, "los_targets"))
    for cause, first_key in first_keys.items():
        yield Problem(cause, key=first_key)


def _unsensed(settings: ScenarioSettings, sensors: Collection[SensorSettings]) -> Iterator[Problem]:
    """Gases, magnets and lighting that no sensor would notice."""
    for name in sorted(set(settings.gases) - {getattr(s, "gas", None) for s in sensors}):
        yield Problem("no sensor measures this gas", key=("gases", name))
    magnetic = [name for name, entity in settings.entities.items() if entity.magnets]
    if magnetic and not any(sensor.type == "magnetometer" for sensor in sensors):
        yield Problem("there is no magnetometer", key=("entities", magnetic[0], "magnets"))
    has_colour_camera = any("color" in getattr(s, "outputs", ()) for s in sensors)
    if settings.given("lighting") and not has_colour_camera:
        yield Problem("there is no colour camera", key=("lighting",))


def _bad_starts(model: WorldModel) -> Iterator[Problem]:
    """Drives that start far from any ground, and moving bodies that start inside something."""
    dynamic = {name for name, entity in model.entities.items() if entity.dynamics}
    unreported = dynamic | {drive.entity for drive in model.drives()}
    if not unreported:
        return
    world = World(model, 1, 0, 0, dynamic, continuous=False)
    for drive in model.drives():
        z = float(model.entities[drive.entity].root.anchor.state(world.bodies).position[2])
        shift = z - drive.start.position[2]
        if abs(shift) > _USUAL_SETTLING:
            way = "higher" if shift > 0 else "lower"
            cause = f"the drive starts on the ground, {abs(shift):.3g} m {way}, at z = {z:.4g}"
            yield Problem(cause, key=("entities", drive.entity, "pose"))
    contacts = world.step().segments[0].contacts
    for name in world.falling:
        cause = "the drive starts beside the ground or over its edge, and falls"
        yield Problem(cause, key=("entities", name, "pose"))
    for contact in contacts:
        entity = contact.link.partition("/")[0]
        tolerated = _TOLERATED_DYNAMIC_DEPTH if entity in dynamic else _TOLERATED_DEPTH
        if entity in unreported and contact.depth > tolerated:
            unreported.remove(entity)
            where = ", ".join(f"{value:.3f}" for value in contact.point)
            cause = (
                f"it starts inside {contact.other}, near ({where}). "
                "If that is the floor, raise the pose until it stands on it"
            )
            yield Problem(cause, key=("entities", entity, "pose"))
