"""Builds the world's model from the settings of its entities."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import MappingProxyType

import numpy as np

from bm_sensors.core.errors import Key, Problem, under
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.settings import PoseSettings, Settings
from bm_sensors.core.time import SECOND
from bm_sensors.formats.description import Description, Robot
from bm_sensors.formats.locate import Files
from bm_sensors.geometry.animation import animation_of
from bm_sensors.geometry.links import KinematicTree
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.control.model import with_controllers
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.drive.wheels import implied_joints
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.environment.atmosphere import Atmosphere, at_altitude
from bm_sensors.world.environment.gases import OUTDOOR_PPM, Background, Gas, GasSettings, GasSource
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.environment.timeline import Environment, EnvironmentSettings
from bm_sensors.world.joints import (
    ANIMATION_CLOCK,
    JointModel,
    compile_joints,
    resolve_mimics,
)
from bm_sensors.world.meters import MeterModel
from bm_sensors.world.model import (
    VACANT_BODY,
    Body,
    ClockModel,
    Entity,
    PlacedLink,
    WorldModel,
    find_link,
    vacant_joint,
)
from bm_sensors.world.motion.base import MotionContext, freeze
from bm_sensors.world.motions import COMPILERS, implied_motion
from bm_sensors.world.physics.efforts import EffortMeter
from bm_sensors.world.power.meter import compile_electrics
from bm_sensors.world.switches import Timelines


def assemble(
    entities: Mapping[str, EntitySettings],
    descriptions: Mapping[str, Description],
    environment: EnvironmentSettings,
    files: Files,
    place: Georeference | None = None,
    gases: Mapping[str, GasSettings] | None = None,
) -> WorldModel:
    """Build the model of a world. In `descriptions`, parents come before their children."""
    builder = WorldBuilder(files, gravity=Environment.from_settings(environment).steady("gravity"))
    for name, description in descriptions.items():
        builder.add_entity(name, entities[name], description)
    return builder.build(environment, place, gases or {})


class WorldBuilder:
    """Collects entities, and builds an immutable `WorldModel` from them.

    It begins with the entities of the model `start`, if one is given. A body or a joint keeps its
    number for as long as its entity is there, and a new one takes the lowest that is vacant.
    """

    def __init__(
        self, files: Files, start: WorldModel | None = None, gravity: float | None = None
    ) -> None:
        self._files = files
        self._gravity = start.environment.steady("gravity") if start else gravity
        self._entities: dict[str, Entity] = {}
        self._bodies: list[Body] = []
        self._joints: list[JointModel] = []
        self._next_id = 0
        self._layers: set[str] = set()
        self._paths: list[Path] = []
        self._warnings: list[Problem] = []
        self._first_of_kind: dict[Hashable, Mapping[str, PlacedLink]] = {}
        if start is not None:
            self._entities |= start.entities
            self._bodies += start.bodies
            self._joints += start.joints
            self._next_id = start.next_id
            self._layers |= start.layers

    def add_entity(
        self,
        name: str,
        settings: EntitySettings,
        description: Description,
        since: int | None = None,
    ) -> None:
        """Add an entity, whose parent must be there already. `since` is when a run spawns it."""
        self._layers.add(settings.layer)
        self._paths += description.files
        self._warnings += [Problem(text, key=("entities", name)) for text in description.warnings]
        with under("entities", name):
            entity = self._compile_entity(name, settings, description, since or 0)
        self._entities[name] = replace(entity, is_original=since is None)
        self._next_id += 1

    def remove_entities(self, names: Collection[str]) -> None:
        """Remove entities, from which no others may hang."""
        for name in names:
            del self._entities[name]
        self._bodies = [VACANT_BODY if body.entity in names else body for body in self._bodies]
        self._joints = [vacant_joint(j.column) if j.entity in names else j for j in self._joints]
        for rows in (self._bodies, self._joints):
            while rows and not rows[-1].entity:
                rows.pop()

    def place_again(self, name: str, pose: PoseSettings | None = None) -> None:
        """Compile an entity at another `pose`, or on its parent's new place, with its numbers."""
        old = self._entities[name]
        settings = old.settings.model_copy(update={"pose": pose or old.settings.pose})
        with under("entities", name):
            entity = self._compile_entity(name, settings, old.description, old.since)
        self._entities[name] = replace(entity, id=old.id, is_original=False)

    def build(
        self,
        environment: EnvironmentSettings,
        place: Georeference | None,
        gases: Mapping[str, GasSettings],
    ) -> WorldModel:
        """Return the model of the entities that have been added, in this environment."""
        mechanics = WorldModel(
            environment=Environment.from_settings(at_altitude(environment, place)),
            atmosphere=Atmosphere(place.altitude if place else 0.0),
            entities=MappingProxyType(dict(self._entities)),
            bodies=tuple(self._bodies),
            joints=tuple(self._joints),
            clocks=_clocks(self._entities),
            switches=_switch_timelines(self._entities),
            meters=(),
            gauges={},
            gases={},
            used=frozenset(),
            files=tuple(self._paths),
            warnings=tuple(self._warnings),
            next_id=self._next_id,
            layers=frozenset(self._layers),
        )
        # A load may depend on what an entity carries, so these need all entities in place.
        return _with_gases(_with_electrics(_with_efforts(mechanics)), gases)

    def _compile_entity(
        self, name: str, settings: EntitySettings, tree: Description, since: int
    ) -> Entity:
        parent = None
        anchor = Anchor(STATIC, IDENTITY)
        if settings.parent is not None:
            with under("parent"):
                parent = find_link(self._entities, settings.parent)
            anchor = parent.anchor
        pose = settings.pose.resolve()
        anchor = anchor.at(pose)
        joints: Mapping[str, JointModel] = self._compile_joints(name, settings, tree)

        context = MotionContext(
            name, tree, joints, anchor, settings.mass, self._files, since, self._gravity
        )
        motion = None if settings.motion else implied_motion(settings, context)
        if settings.motion:
            with under("motion"):
                motion = COMPILERS[settings.motion.type](_delayed(settings.motion, since), context)
            key = ("entities", name, "motion")
            self._warnings += [Problem(text, key=key) for text in motion.warnings]
        if motion:
            joints, anchor = motion.joints, motion.mount
        joints = resolve_mimics(joints)
        joints = with_controllers(
            settings.joint_controllers, motion.model if motion else None, joints
        )
        for joint in joints.values():
            self._joints[joint.column : joint.column + 1] = [joint]
        if animation_of(tree.links[0]):
            column = self._first_column(name, len(joints) + 1) + len(joints)
            self._joints[column : column + 1] = [JointModel(name, ANIMATION_CLOCK, column)]

        moves = motion is not None and motion.moves_root
        if moves:
            anchor = self._add_body(name, tree.links[0].name, anchor, None)
        # Moving entities are of one kind if they have one tree, and their joints start alike.
        starts = tuple((key, joint.position, joint.moves) for key, joint in joints.items())
        kind = (tree.links, tree.joints, starts) if moves else None
        twins = self._first_of_kind.get(kind, {})
        first = tree.links[0]
        root = PlacedLink(name, first, anchor, parent, pose, moves, twins.get(first.name))
        links = self._place_links(root, tree, joints, twins)
        if kind and not twins:
            self._first_of_kind[kind] = links
        if anchor.body == STATIC and not (motion or settings.static):
            for names in tree.loose:
                links |= self._let_loose([links[each] for each in names])
        return Entity(
            name=name,
            settings=settings,
            links=MappingProxyType(links),
            joints=MappingProxyType(joints),
            motion=motion.model if motion else None,
            chassis=motion.chassis if motion else None,
            robot=tree if isinstance(tree, Robot) else None,
            description=tree,
            id=self._next_id,
            since=since,
        )

    def _compile_joints(
        self, name: str, settings: EntitySettings, tree: KinematicTree
    ) -> dict[str, JointModel]:
        movable = {joint.name: joint for joint in tree.joints if joint.kind != "fixed"}
        reserved = []
        if isinstance(settings.motion, DriveSettings):
            reserved = settings.motion.joints()
            movable |= implied_joints(settings.motion, tree, from_urdf=settings.urdf is not None)
        first = self._first_column(name, len(movable) + bool(animation_of(tree.links[0])))
        return compile_joints(name, movable.values(), settings.joints, reserved, first)

    def _first_column(self, entity: str, length: int) -> int:
        """Where an entity's joints are already, or else the first place with room for them."""
        owners = [joint.entity for joint in self._joints]
        if entity in owners:
            return owners.index(entity)
        return next(first for first in count() if not any(owners[first : first + length]))

    def _place_links(
        self,
        root: PlacedLink,
        tree: KinematicTree,
        joints: Mapping[str, JointModel],
        twins: Mapping[str, PlacedLink],
    ) -> dict[str, PlacedLink]:
        links = {root.link.name: root}
        by_name = {link.name: link for link in tree.links}
        for joint in tree.joints:
            parent, twin = links[joint.parent], twins.get(joint.child)
            movable = joints.get(joint.name)
            origin = joint.origin
            if movable:
                origin = twin.origin if twin else joint.pose_at(movable.position)
            moves = movable is not None and movable.moves
            if moves:
                mount = parent.anchor.at(joint.origin)
                anchor = self._add_body(root.entity, joint.child, mount, movable)
            elif twin:
                anchor = Anchor(parent.anchor.body, twin.anchor.offset)
            else:
                anchor = parent.anchor.at(origin)
            child = by_name[joint.child]
            links[joint.child] = PlacedLink(root.entity, child, anchor, parent, origin, moves, twin)
        for link in links.values():
            freeze(link.anchor.offset)
            freeze(link.origin)
        return links

    def _let_loose(self, links: list[PlacedLink]) -> dict[str, PlacedLink]:
        """Return a fixed model's links, put on one body of their own."""
        first = links[0]
        on_body = self._add_body(first.entity, first.link.name, first.anchor, None, is_loose=True)
        X_BW = first.anchor.offset.inverse()
        anchors = [Anchor(on_body.body, freeze(X_BW @ link.anchor.offset)) for link in links[1:]]
        placed = zip(links, (on_body, *anchors), strict=True)
        return {link.link.name: replace(link, anchor=at, moves=True) for link, at in placed}

    def _add_body(
        self,
        entity: str,
        link: str,
        mount: Anchor,
        joint: JointModel | None,
        is_loose: bool = False,
    ) -> Anchor:
        freeze(mount.offset)
        body = Body(f"{entity}/{link}", entity, mount, joint, is_loose)
        names = [*(other.name for other in self._bodies), ""]
        row = names.index(body.name if body.name in names else "", mount.body + 1)
        self._bodies[row : row + 1] = [body]
        return Anchor(row, IDENTITY)


def _delayed(motion: Settings, since: int) -> Settings:
    """A motion's settings, with the times of its `commands` counted from `since`."""
    commands = getattr(motion, "commands", None)
    if not (since and commands):
        return motion
    later = [entry.model_copy(update={"t": entry.t + since / SECOND}) for entry in commands]
    return motion.model_copy(update={"commands": later})


def _clocks(entities: Mapping[str, Entity]) -> Mapping[str, ClockModel]:
    clocks: dict[str, ClockModel] = {}
    for name, entity in entities.items():
        if entity.settings.clock:
            clocks[name] = ClockModel(name, entity.settings.clock, len(clocks))
    return MappingProxyType(clocks)


def _switch_timelines(entities: Mapping[str, Entity]) -> Timelines:
    timelines = {}
    for name, entity in entities.items():
        since = entity.since / SECOND
        for state, changes in entity.settings.states.items():
            timelines[f"{name}/{state}"] = tuple((since + t, on) for t, on in changes)
        for lamp, emitter in entity.settings.light_emitters.items():
            for coding, changes in emitter.codings.items():
                timelines[f"{name}/{lamp}/{coding}"] = tuple((since + t, on) for t, on in changes)
    return MappingProxyType(dict(sorted(timelines.items())))


def _with_meters(model: WorldModel, meters: list[MeterModel], used: set[Key]) -> WorldModel:
    names = [*model.gauges, *(name for meter in meters for name in meter.gauges)]
    gauges = MappingProxyType({name: column for column, name in enumerate(names)})
    return replace(model, meters=(*model.meters, *meters), gauges=gauges, used=model.used | used)


def _with_efforts(model: WorldModel) -> WorldModel:
    simulated = (entity for entity in model.entities.values() if entity.dynamics and entity.joints)
    return _with_meters(model, [EffortMeter(tuple(e.joints.values())) for e in simulated], set())


def _with_electrics(model: WorldModel) -> WorldModel:
    meters: list[MeterModel] = []
    used: set[Key] = set()
    for name, entity in model.entities.items():
        with under("entities", name):
            electrics = compile_electrics(entity, model)
        if electrics.gauges:
            meters.append(electrics)
            used |= electrics.used
    return _with_meters(model, meters, used)


def _with_gases(model: WorldModel, given: Mapping[str, GasSettings]) -> WorldModel:
    gases = {}
    meters: list[MeterModel] = []
    used: set[Key] = set()
    knots = model.environment.knots
    for name in sorted({*given, *OUTDOOR_PPM}):
        settings = given.get(name, GasSettings())
        sources = []
        for index, source in enumerate(settings.sources):
            with under("gases", name, "sources", index):
                with under("parent"):
                    link = model.find(source.parent)
                switch = model.switch_column(link.entity, source.state)
            anchor = link.anchor.at(Pose(np.array(source.xyz, float)))
            freeze(anchor.offset)
            sources.append(GasSource(anchor, source.flow, switch))
            if source.state is not None:
                used.add(("entities", link.entity, "states", source.state))
        background = Background.from_settings(name, settings)
        column = None
        if len(background.ppm.times) > 1:
            column = len(model.gauges) + len(meters)
            meters.append(background)
            knots += background.ppm.times
        gases[name] = Gas(settings, background, column, tuple(sources))
    environment = replace(model.environment, knots=knots)
    model = replace(model, environment=environment, gases=MappingProxyType(gases))
    return _with_meters(model, meters, used)
