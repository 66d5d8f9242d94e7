"""Builds the world's model from the settings of its entities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bm_sensors.core.errors import Problem, Problems, setting_error, under, unknown
from bm_sensors.core.frames import IDENTITY, Pose, rotation_about
from bm_sensors.formats.description import Description, Robot
from bm_sensors.formats.locate import Files
from bm_sensors.geometry.links import Joint
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.drive.wheels import attach_drive, wheel_joints
from bm_sensors.world.entity import EntitySettings, describe
from bm_sensors.world.environment.atmosphere import Atmosphere, at_altitude
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.environment.timeline import Environment, EnvironmentSettings
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.model import (
    Body,
    BodyMover,
    ClockModel,
    Entity,
    PlacedLink,
    WorldModel,
)
from bm_sensors.world.motion.external_messages import attach_external
from bm_sensors.world.motion.external_settings import ExternalSettings
from bm_sensors.world.motion.scripted import (
    Constant,
    ConstantSettings,
    Waypoints,
    WaypointsSettings,
)
from bm_sensors.world.motion.trajectory import Trajectory, TrajectorySettings
from bm_sensors.world.physics.model import attach_dynamics
from bm_sensors.world.physics.settings import DynamicsSettings
from bm_sensors.world.power.meter import attach_electrics
from bm_sensors.world.switches import switch_timelines


def describe_all(entities: Mapping[str, EntitySettings], files: Files) -> dict[str, Description]:
    """Read every entity's files. Parents come first."""
    problems, descriptions = Problems(), {}
    for name in _parents_first(entities):
        with problems.under("entities", name):
            descriptions[name] = describe(name, entities[name], files.locator, files.base)
    problems.raise_any()
    return descriptions


def assemble(
    entities: Mapping[str, EntitySettings],
    descriptions: Mapping[str, Description],
    environment: EnvironmentSettings,
    files: Files,
    place: Georeference | None = None,
) -> WorldModel:
    model = WorldModel(
        Environment(at_altitude(environment, place)),
        switches=switch_timelines(entities),
        atmosphere=Atmosphere(place.altitude if place else 0.0),
    )
    for name, description in descriptions.items():
        if clock := entities[name].clock:
            model.clocks[name] = ClockModel(name, clock, len(model.clocks))
        model.files += description.files
        model.warnings += [Problem(text, key=("entities", name)) for text in description.warnings]
        with under("entities", name):
            model.entities[name] = _place(model, name, entities[name], description, files)
    # A load may depend on what an entity carries, so all are placed first.
    for name, entity in model.entities.items():
        with under("entities", name):
            attach_electrics(entity, model)
    return model


def joint_pose(joint: Joint, position: float) -> Pose:
    """The child link's pose in its parent."""
    along = np.array(joint.axis) * position
    if joint.kind == "prismatic":
        return joint.origin @ Pose(along)
    return joint.origin @ Pose(rotation=rotation_about(along))


def _parents_first(entities: Mapping[str, EntitySettings]) -> list[str]:
    """Otherwise by name, so that the order in the file changes nothing."""
    graph: dict[str, list[str]] = {}
    for name, settings in sorted(entities.items()):
        graph[name] = [] if settings.parent is None else [settings.parent.partition("/")[0]]
        if graph[name] and graph[name][0] not in entities:
            cause = unknown("entity", graph[name][0], entities)
            raise setting_error(cause, "entities", name, "parent")
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = "the parents form a cycle: " + " -> ".join(cycle)
        raise setting_error(cause, "entities", cycle[0], "parent") from None


def _place(
    model: WorldModel, name: str, settings: EntitySettings, read: Description, files: Files
) -> Entity:
    with under("parent"):
        parent = None if settings.parent is None else model.find(settings.parent)
    pose = settings.pose.resolve()
    anchor = (parent.anchor if parent else Anchor(STATIC, IDENTITY)).at(pose)
    joints = _joints(name, settings, read, len(model.joints))

    drive = dynamics = external = None
    source: BodyMover | None = None
    with under("motion"):
        match settings.motion:
            case ConstantSettings():
                source = Constant(settings.motion)
            case WaypointsSettings():
                source = Waypoints(settings.motion)
            case TrajectorySettings():
                source = path = Trajectory(settings.motion, files)
                key = ("entities", name, "motion")
                model.warnings += [Problem(text, key=key) for text in path.warnings]
            case DriveSettings():
                if anchor.body != STATIC:
                    raise setting_error("a drive cannot ride on a moving parent")
                mass = settings.mass or sum(link.mass for link in read.links) or 1.0
                source = drive = attach_drive(
                    name, settings.motion, read, joints, anchor.offset, mass
                )
            case DynamicsSettings():
                dynamics = attach_dynamics(settings.motion, read, joints, anchor)
                if dynamics.start is not None:
                    source, anchor = dynamics, Anchor(STATIC, IDENTITY)
            case ExternalSettings():
                external = attach_external(name, settings.motion, joints, files)
                key = ("entities", name, "motion")
                model.warnings += [Problem(text, key=key) for text in external.warnings]
                source = external if settings.motion.moves_root else None
    _follow_mimics(joints)
    model.joints += joints.values()

    def new_body(link: str, mount: Anchor, mover: BodyMover) -> Anchor:
        model.bodies.append(Body(f"{name}/{link}", mount, mover))
        return Anchor(len(model.bodies) - 1, IDENTITY)

    root = read.links[0]
    if source is not None:
        anchor = new_body(root.name, anchor, source)
    links = {root.name: PlacedLink(name, root, anchor, parent, pose, source is not None)}
    by_name = {link.name: link for link in read.links}
    for joint in read.joints:
        above, movable = links[joint.parent], joints.get(joint.name)
        origin = joint_pose(joint, movable.position) if movable else joint.origin
        if movable and movable.moves:
            anchor = new_body(joint.child, above.anchor.at(joint.origin), movable)
        else:
            anchor = above.anchor.at(origin)
        moves = movable is not None and movable.moves
        links[joint.child] = PlacedLink(name, by_name[joint.child], anchor, above, origin, moves)
    robot = read if isinstance(read, Robot) else None
    return Entity(name, settings, links, joints, drive, robot, dynamics, external)


def _joints(
    name: str, settings: EntitySettings, read: Description, first: int
) -> dict[str, JointModel]:
    movable = {joint.name: joint for joint in read.joints if joint.kind != "fixed"}
    wheels: dict[str, Joint] = {}
    if isinstance(settings.motion, DriveSettings):
        wheels = wheel_joints(settings.motion, read)
        # A base that slides in any direction may have three wheels, a ball, or none described.
        # One that has a `scrub` may run on tracks, which have no joints either.
        stated = settings.motion.wheels
        unnamed = stated.left is None and (settings.motion.kind == "omni" or bool(stated.scrub))
        if (settings.urdf is None and not movable) or (unnamed and not movable.keys() & wheels):
            movable |= wheels

    joints = {}
    for column, joint in enumerate(movable.values(), first):
        low, high = joint.limits or (0.0, 0.0)
        joints[joint.name] = JointModel(name, joint, column, min(max(0.0, low), high))
    for key, given in settings.joints.items():
        with under("joints", key):
            if key not in joints:
                raise setting_error(unknown("movable joint", key, joints))
            joint = joints[key].joint
            if key in wheels or joint.mimic:
                raise setting_error("this joint follows the drive or another joint")
            if joint.limits and not joint.limits[0] <= given.position <= joint.limits[1]:
                raise setting_error(f"{given.position:g} is outside its limits, {joint.limits}")
            if joint.limits and given.velocity:
                raise setting_error("a constant velocity would pass the joint's limits", "velocity")
        joints[key] = replace(joints[key], position=given.position, velocity=given.velocity)
    return joints


def _follow_mimics(joints: dict[str, JointModel]) -> None:
    def resolve(name: str, seen: tuple[str, ...]) -> JointModel:
        model = joints[name]
        mimic = model.joint.mimic
        if mimic is None:
            return model
        if mimic.joint not in joints or mimic.joint in seen:
            cause = f"joint '{name}' mimics '{mimic.joint}', which is fixed, missing or follows it"
            raise setting_error(cause, "urdf")
        leader = resolve(mimic.joint, (*seen, mimic.joint))
        return replace(
            model,
            position=leader.position * mimic.multiplier + mimic.offset,
            velocity=leader.velocity * mimic.multiplier,
            wheel=leader.wheel,
            gain=leader.gain * mimic.multiplier,
        )

    joints.update({name: resolve(name, (name,)) for name in joints})
