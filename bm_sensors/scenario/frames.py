"""The tf tree: names for frames, and who publishes each edge.

Nothing here carries truth that a real robot would lack. Mounts are nominal, and a moving entity
joins `world` only when truth is open.

A frame has one parent, and a robot's top frame gets its own from SLAM, a localiser or odometry.
So `world` hangs *below* the first robot, which gives the same lookups. Further robots cannot also
be its parent, so their true poses go to frames of their own, under `truth/`. So do those of a
world's loose models.

With `tf_trees: per_robot`, each robot that has a namespace has a *tree* of its own, as Nav2
expects: plain frame names, on `NAMESPACE/tf`. That namespace names the tree, and "" the shared one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.formats.sdf.actor_script import Actor
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.floor.placement import Standing
from bm_sensors.world.joints import JointModel
from bm_sensors.world.loose import is_loose, loose_bodies, scenery_pose
from bm_sensors.world.model import Entity, PlacedLink, WorldModel
from bm_sensors.world.rotors.settings import MultirotorSettings


def tf_topic(tree: str) -> str:
    """Return the topic of a tree's moving edges. That of its static ones adds `_static`."""
    return f"{tree}/tf"


@dataclass(frozen=True)
class Edge:
    """A static tf edge, with the child's pose in the parent."""

    parent: str
    child: str
    pose: Pose
    tree: str = ""


@dataclass(frozen=True)
class JointEdge:
    """An edge that follows a joint's measured position."""

    parent: str
    child: str
    joint: JointModel


@dataclass(frozen=True)
class TrueEdge:
    """An edge between `world` and a frame, at that frame's true pose."""

    frame: str
    above_world: bool = False
    tree: str = ""

    def at(self, X_WF: Pose) -> tuple[str, str, Pose]:
        """Return the parent, the child, and the child's pose in the parent."""
        if self.above_world:
            return self.frame, WORLD, X_WF.inverse()
        return WORLD, self.frame, X_WF


@dataclass(frozen=True, eq=False)
class FrameNames:
    """The tf names of links. An entity in `namespaces` has its own in front of them.

    The robots in `tree_owners` do not, as each has a tree to itself.
    """

    model: WorldModel
    namespaces: Mapping[str, str]
    tree_owners: frozenset[str]

    def name(self, link: PlacedLink) -> str:
        """Return the frame of a link."""
        entity = self.model.entities[link.entity]
        name = link.link.name
        if name == WORLD:
            origin = self.first_origin(link)
            is_world = not (link.parent or link.moves) and origin and origin.close_to(IDENTITY)
            return name if is_world else f"{entity.name}/{name}"
        if link is entity.root and name == entity.name and not entity.settings.urdf:
            return name  # no file names this link, so it has its entity's name
        return self.plain(entity, self.prefix(entity) + name)

    def odom(self, entity: Entity) -> str:
        """Return the frame in which a drive's odometry is given."""
        frame = "odom"
        if entity.drive:
            frame = entity.drive.settings.odometry.frame or frame
        if "/" not in frame:  # otherwise it has a namespace of its own
            frame = self.prefix(entity) + frame
        return self.plain(entity, frame)

    def plain(self, entity: Entity, frame: str) -> str:
        """Return an entity's frame without its namespace, if it has a tree to itself."""
        if entity.name in self.tree_owners:
            return frame.removeprefix(self.prefix(entity))
        return frame

    def tree_of(self, entity: Entity) -> str:
        """Return the tree of an entity's frames. What a robot carries is in that robot's."""
        if self.tree_owners:
            for link in entity.root.ancestry():
                if link.entity in self.tree_owners:
                    return self.namespaces[link.entity]
        return ""

    def prefix(self, entity: Entity) -> str:
        """Return `NAMESPACE/` for one of several robots, and otherwise nothing."""
        namespace = self.namespaces.get(entity.name)
        return f"{namespace}/" if namespace else ""

    def first_origin(self, link: PlacedLink) -> Pose | None:
        """Return where the scenario's file puts a link on its parent, or None if it was spawned."""
        if link.entity in self.model.namespaces:
            return None
        return self.model.first.entities[link.entity].links[link.link.name].origin


@dataclass(frozen=True, eq=False)
class FrameTree(FrameNames):
    """The frames of everything that moves or carries a sensor. Scenery has none."""

    frames: frozenset[str]  # of the shared tree
    static: tuple[Edge, ...]
    joints: tuple[JointEdge, ...]
    # The rest is published only while truth is open.
    true_edges: tuple[tuple[TrueEdge, Anchor], ...]
    loose_frames: Mapping[int, str]  # by body; they are sent only now and then while they rest
    through_odom: Mapping[str, TrueEdge]  # by entity, the edges that correct odometry
    truth_frames: Mapping[int, str]  # by body, for the robots that do not join `world`
    above_world: str | None  # the robot that `world` hangs below

    def true_frame(self, link: PlacedLink) -> tuple[str, Pose]:
        """Return a frame that open truth joins to `world`, and the link's pose in it."""
        if link.anchor.body in self.loose_frames:
            return self.loose_frames[link.anchor.body], link.anchor.offset
        fixed = scenery_pose(self.model, link)
        if fixed is not None:
            return WORLD, fixed
        if link.anchor.body in self.truth_frames:
            return self.truth_frames[link.anchor.body], link.anchor.offset
        return self.name(link), IDENTITY

    def holds(self, entity: Entity) -> bool:
        """Return whether the entity has frames."""
        return bool(self.tree_of(entity)) or self.name(entity.root) in self.frames


class FrameTreeBuilder:
    """Lays out the frames of the entities, and then takes those of the sensors one by one.

    `carriers` are the links that carry a sensor. `measured` holds the columns of the joints that
    a sensor reads. Their edges follow that sensor even at rest, as a true position would be truth.
    `before` is the tree before a change, whose entities keep their places in this one.
    """

    def __init__(
        self,
        names: FrameNames,
        carriers: Iterable[PlacedLink],
        measured: Collection[int],
        sealed: bool,
        before: FrameTree | None = None,
    ) -> None:
        self._model = model = names.model
        self._measured = measured
        self._sealed = sealed
        self._names = names
        self._above_world: str | None = None
        self._static: list[Edge] = []
        self._joints: list[JointEdge] = []
        self._true_edges: list[tuple[TrueEdge, Anchor]] = []
        self._through_odom: dict[str, TrueEdge] = {}
        self._truth_frames: dict[int, str] = {}
        self._owners = {("", WORLD): "the world"}  # by tree and frame, as an error names them
        self._mounts: dict[tuple[str, str], Edge] = {}

        moving = [link for link in model.links() if scenery_pose(model, link) is None]
        sensing = {above for link in carriers for above in link.ancestry()}
        needed = sensing | {above for link in moving for above in link.ancestry()}
        for entity in model.entities.values():
            if entity.root in needed:
                self._add_entity(entity, needed)
        self._join_world(sensing, before)

    def mount(self, sensor: str, settings: SensorSettings, link: PlacedLink) -> str:
        """Add a sensor's frame, and return its name. Sensors at one pose may share a frame."""
        entity = self._model.entities[link.entity]
        tree = self._names.tree_of(entity)
        frame = self._names.plain(entity, settings.frame or f"{sensor}_link")
        parent = self._names.name(link)
        edge = Edge(parent, frame, settings.pose.resolve(), tree)
        if frame in (parent, link.link.name):
            if not edge.pose.close_to(IDENTITY):
                cause = f"the frame '{frame}' is the parent link's, so it cannot have a pose there"
                raise setting_error(cause + "; give the sensor another frame", "pose")
            return parent
        shared = self._mounts.get((tree, frame))
        if shared and shared.parent == parent and shared.pose.close_to(edge.pose):
            return frame
        self.add_sensor_edge(sensor, edge, "; mount the sensor there or give it another frame")
        self._mounts[tree, frame] = edge
        return frame

    def add_sensor_edge(self, sensor: str, edge: Edge, remedy: str = "") -> None:
        """Add a frame of a sensor, such as a camera's optical one. `remedy` ends the error."""
        owner = self._owners.get((edge.tree, edge.child))
        if owner:
            cause = f"the frame '{edge.child}' already belongs to {owner}"
            raise setting_error(cause + remedy, "frame")
        self._owners[edge.tree, edge.child] = f"the sensor '{sensor}'"
        self._static.append(edge)

    def tree(self) -> FrameTree:
        """Return the tree as it now stands."""
        bodies = self._model.bodies
        loose = {body: f"truth/{bodies[body].name}" for body in sorted(loose_bodies(self._model))}
        return FrameTree(
            model=self._model,
            namespaces=self._names.namespaces,
            tree_owners=self._names.tree_owners,
            frames=frozenset(frame for tree, frame in self._owners if not tree),
            static=tuple(self._static),
            joints=tuple(self._joints),
            true_edges=tuple(self._true_edges),
            loose_frames=MappingProxyType(loose),
            through_odom=MappingProxyType(dict(self._through_odom)),
            truth_frames=MappingProxyType(dict(self._truth_frames)),
            above_world=self._above_world,
        )

    def _add_entity(self, entity: Entity, needed: Collection[PlacedLink]) -> None:
        """A robot gets all its frames, and any other entity those of the `needed` links."""
        joints = {joint.joint.child: joint for joint in entity.joints.values()}
        if entity.drive:
            self._claim(self._names.odom(entity), f"the odometry of '{entity.name}'", entity)
        for link in entity.links.values():
            if entity.robot is not None or link in needed:
                self._add_link(entity, link, joints.get(link.link.name))

    def _add_link(self, entity: Entity, link: PlacedLink, joint: JointModel | None) -> None:
        frame = self._names.name(link)
        if frame == WORLD:
            return
        self._claim(frame, f"the link {link.path}", entity)
        parent = self._names.name(link.parent) if link.parent else WORLD
        tree = self._names.tree_of(entity)
        if link is entity.root:
            # Only truth or odometry knows where a moving root is.
            origin: Pose | None = link.origin
            if self._sealed and link.anchor.body == STATIC:
                origin = self._names.first_origin(link)  # as where a run puts it is truth too
            if origin and not link.moves:
                self._static.append(Edge(parent, frame, origin, tree))
        elif link.moves and is_loose(self._model, link) and not self._sealed:
            self._true_edges.append((TrueEdge(frame), link.anchor))  # it carries a sensor
        elif entity.settings.tf.links:
            if joint is not None and (joint.moves or joint.column in self._measured):
                self._joints.append(JointEdge(parent, frame, joint))
            else:
                self._static.append(Edge(parent, frame, link.origin, tree))

    def _join_world(self, sensing: Collection[PlacedLink], before: FrameTree | None) -> None:
        """`sensing` holds the links that carry a sensor, themselves or further down."""
        moving = [entity for entity in self._model.entities.values() if entity.root.moves]
        candidates = {entity.name for entity in moving}
        if before is not None:
            candidates -= before.model.entities.keys()
            if before.above_world and before.above_world in self._model.entities:
                candidates = {before.above_world}
        for entity in sorted(moving, key=lambda entity: entity.drive is None):
            tf = entity.settings.tf
            # An entity that follows tf already has this edge, and would hear its own echo.
            if not tf.true_pose or (entity.external and entity.external.settings.tf):
                continue
            is_robot = entity.drive is not None or entity.root in sensing
            if self._names.tree_of(entity):
                self._join(entity, above_world=not tf.given("true_pose"))
            elif not is_robot or tf.given("true_pose"):
                self._join(entity, above_world=False)
            elif self._above_world is None and entity.name in candidates:
                self._join(entity, above_world=True)
                self._above_world = entity.name
            else:
                self._add_truth_frames(entity)
        for name, entity in self._model.entities.items():
            if name in self._names.tree_owners and entity.settings.tf.true_pose:
                self._add_truth_frames(entity)  # so that the shared tree shows every robot

    def _join(self, entity: Entity, above_world: bool) -> None:
        tree = self._names.tree_of(entity)
        if entity.drive and entity.settings.tf.odometry:
            self._through_odom[entity.name] = TrueEdge(self._names.odom(entity), above_world, tree)
        else:
            edge = TrueEdge(self._names.name(entity.root), above_world, tree)
            self._true_edges.append((edge, entity.root.anchor))

    def _add_truth_frames(self, entity: Entity) -> None:
        """Give each body of a robot, and of what is attached to it, a frame under `truth/`."""
        attached = (self._model.entities[name] for name in self._model.attached_to(entity.name))
        for link in (link for each in attached for link in each.links.values()):
            body = link.anchor.body
            if body != STATIC and body not in self._truth_frames:
                frame = f"truth/{self._model.bodies[body].name}"
                self._truth_frames[body] = frame
                self._true_edges.append((TrueEdge(frame), Anchor(body, IDENTITY)))

    def _claim(self, frame: str, owner: str, entity: Entity) -> None:
        place = (self._names.tree_of(entity), frame)
        if place in self._owners:
            cause = f"the frame '{frame}' would belong to both {self._owners[place]} and {owner}"
            raise setting_error(cause, "entities", entity.name)
        self._owners[place] = owner


def frame_names(model: WorldModel, tree_per_robot: bool) -> FrameNames:
    """Name a model's frames. The scenario's own entities keep the namespaces of the start."""
    namespaces = {name: name for name in _prefixed_entities(model.first)} | dict(model.namespaces)
    owners = frozenset(
        name
        for name, entity in model.entities.items()
        if tree_per_robot and namespaces.get(name) and _runs_own_stack(entity)
    )
    return FrameNames(model, namespaces, owners)


def _runs_own_stack(entity: Entity) -> bool:
    """Whether it drives, flies or has joints, and does not ride on something that moves."""
    parent = entity.root.parent
    if is_extra(entity) or (parent and parent.anchor.body != STATIC):
        return False
    flies = isinstance(entity.settings.motion, MultirotorSettings)
    return bool(entity.drive or flies or (entity.robot and entity.joints))


def is_extra(entity: Entity) -> bool:
    """Return whether an entity has a body only as an actor, or as a prop that is put somewhere."""
    if isinstance(entity.description, Actor):
        return True
    return isinstance(entity.motion, Standing) and not entity.joints


def _prefixed_entities(model: WorldModel) -> frozenset[str]:
    """All entities with a description or a drive, except the scenario's only robot.

    Actors and scattered props are among them too, as many have links of the same names.
    """
    extras = frozenset(name for name, entity in model.entities.items() if is_extra(entity))
    described = [
        entity
        for name, entity in model.entities.items()
        if (entity.robot or entity.drive) and name not in extras
    ]
    # Furniture that happens to be a URDF must not rename the frames of the only robot.
    robots = [entity for entity in described if entity.joints or entity.root.moves] or described
    names = frozenset(entity.name for entity in described) | extras
    if len(robots) == 1:
        return names - {robots[0].name}
    return names
