"""The tf tree: names for frames, and who publishes each edge.

Nothing here carries truth that a real robot would lack. Mounts are nominal, and a moving entity
joins `world` only when truth is open.

A frame has one parent, and a robot's top frame gets its own from SLAM, a localiser or odometry.
So `world` hangs *below* the first robot, which gives the same lookups. Further robots cannot also
be its parent, so their true poses go to frames of their own, under `truth/`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.model import Entity, PlacedLink, WorldModel


@dataclass(frozen=True)
class Edge:
    parent: str
    child: str
    pose: Pose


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

    def at(self, X_WF: Pose) -> tuple[str, str, Pose]:
        """The parent, the child, and the child's pose in the parent."""
        if self.above_world:
            return self.frame, WORLD, X_WF.inverse()
        return WORLD, self.frame, X_WF


class FrameTree:
    """Holds whatever moves or carries a sensor. Scenery has no frames.

    `measured` holds the columns of the joints that a sensor reads.
    Their edges follow that sensor even while they rest, as a true position would be truth.
    """

    def __init__(
        self, model: WorldModel, carriers: Iterable[PlacedLink], measured: Collection[int]
    ) -> None:
        self._model, self._measured = model, measured
        described = [e for e in model.entities.values() if e.robot or e.drive]
        robots = [entity for entity in described if entity.joints or entity.root.moves]
        # Furniture that happens to be a URDF must not rename the frames of the only robot.
        only = [] if len(robots) > 1 else robots or described[: len(described) == 1]
        self._prefixed = {entity.name for entity in described} - {entity.name for entity in only}
        self.static: list[Edge] = []
        self.joints: list[JointEdge] = []
        # With open truth: edges that follow an anchor, and by entity those that correct odometry.
        self.true_edges: list[tuple[TrueEdge, Anchor]] = []
        self.through_odom: dict[str, TrueEdge] = {}
        self._true_frames: dict[int, str] = {}  # by body, for robots that do not join `world`
        self._owners = {WORLD: "the world"}
        self._mounts: dict[str, Edge] = {}

        moving = [link for link in model.links() if link.anchor.body != STATIC]
        sensing = {above for link in carriers for above in link.ancestry()}
        needed = sensing | {above for link in moving for above in link.ancestry()}
        for entity in model.entities.values():
            if entity.root in needed:
                whole = entity.robot is not None
                self._add(
                    entity, [link for link in entity.links.values() if whole or link in needed]
                )
        self._join_world(sensing)

    def name(self, link: PlacedLink) -> str:
        entity = self._model.entities[link.entity]
        name = link.link.name
        is_world = link.parent is None and not link.moves and link.origin.close_to(IDENTITY)
        if name == WORLD:
            return name if is_world else f"{entity.name}/{name}"
        named_by_file = link is not entity.root or name != entity.name or bool(entity.settings.urdf)
        return f"{entity.name}/{name}" if named_by_file and entity.name in self._prefixed else name

    def odom(self, entity: Entity) -> str:
        named = entity.drive.settings.odometry.frame if entity.drive else None
        return named if named and "/" in named else self.prefix(entity) + (named or "odom")

    def prefix(self, entity: Entity) -> str:
        return f"{entity.name}/" if entity.name in self._prefixed else ""

    def true_frame(self, link: PlacedLink) -> tuple[str, Pose]:
        """A frame that open truth joins to `world`, and the link's pose in it."""
        if link.anchor.body == STATIC:
            return WORLD, link.anchor.offset
        if link.anchor.body in self._true_frames:
            return self._true_frames[link.anchor.body], link.anchor.offset
        return self.name(link), IDENTITY

    def holds(self, entity: Entity) -> bool:
        return self.name(entity.root) in self._owners

    def mount(self, sensor: str, settings: SensorSettings, link: PlacedLink) -> str:
        """Add a sensor's frame, and return its name."""
        frame, parent = settings.frame or f"{sensor}_link", self.name(link)
        edge = Edge(parent, frame, settings.pose.resolve())
        if frame in (parent, link.link.name):
            if not edge.pose.close_to(IDENTITY):
                cause = f"the frame '{frame}' is the parent link's, so it cannot have a pose there"
                raise setting_error(cause + "; give the sensor another frame", "pose")
            return parent
        shared = self._mounts.get(frame)
        if shared and shared.parent == parent and shared.pose.close_to(edge.pose):
            return frame
        if frame in self._owners:
            cause = f"the frame '{frame}' already belongs to {self._owners[frame]}"
            raise setting_error(
                cause + "; mount the sensor there or give it another frame", "frame"
            )
        self._owners[frame], self._mounts[frame] = f"the sensor '{sensor}'", edge
        self.static.append(edge)
        return frame

    def add_child(self, sensor: str, edge: Edge) -> None:
        """A further frame of a sensor, such as a camera's optical one."""
        if edge.child in self._owners:
            cause = f"the frame '{edge.child}' already belongs to {self._owners[edge.child]}"
            raise setting_error(cause, "frame")
        self._owners[edge.child] = f"the sensor '{sensor}'"
        self.static.append(edge)

    def _add(self, entity: Entity, links: list[PlacedLink]) -> None:
        switches = entity.settings.tf
        joints = {joint.joint.child: joint for joint in entity.joints.values()}
        if entity.drive:
            self._claim(self.odom(entity), f"the odometry of '{entity.name}'", entity)
        for link in links:
            frame, parent = self.name(link), self.name(link.parent) if link.parent else WORLD
            if frame == WORLD:
                continue
            self._claim(frame, f"the link {link.path}", entity)
            joint = joints.get(link.link.name)
            follows = joint is not None and (joint.moves or joint.column in self._measured)
            if link is entity.root and link.moves:
                continue  # only truth or odometry knows where it is
            if link is entity.root or (switches.links and not follows):
                self.static.append(Edge(parent, frame, link.origin))
            elif switches.links and joint:
                self.joints.append(JointEdge(parent, frame, joint))

    def _join_world(self, sensing: Collection[PlacedLink]) -> None:
        """`sensing` holds the links that carry a sensor, themselves or further down."""
        moving = [entity for entity in self._model.entities.values() if entity.root.moves]
        world_has_parent = False
        for entity in sorted(moving, key=lambda entity: entity.drive is None):
            switches = entity.settings.tf
            # An entity that follows tf already has this edge, and would hear its own echo.
            if not switches.true_pose or (entity.external and entity.external.settings.tf):
                continue
            is_robot = entity.drive is not None or entity.root in sensing
            if not is_robot or switches.given("true_pose"):
                self._join(entity, above_world=False)
            elif not world_has_parent:
                self._join(entity, above_world=True)
                world_has_parent = True
            else:
                self._shadow(entity)

    def _join(self, entity: Entity, above_world: bool) -> None:
        if entity.drive and entity.settings.tf.odometry:
            self.through_odom[entity.name] = TrueEdge(self.odom(entity), above_world)
        else:
            edge = TrueEdge(self.name(entity.root), above_world)
            self.true_edges.append((edge, entity.root.anchor))

    def _shadow(self, entity: Entity) -> None:
        """Give each body of a robot, and of what is attached to it, a frame under `truth/`."""
        for link in self._model.links():
            body = link.anchor.body
            if body not in self._true_frames and entity.root in link.ancestry():
                self._true_frames[body] = frame = f"truth/{self._model.bodies[body].name}"
                self.true_edges.append((TrueEdge(frame), Anchor(body, IDENTITY)))

    def _claim(self, frame: str, owner: str, entity: Entity) -> None:
        if frame in self._owners:
            cause = f"the frame '{frame}' would belong to both {self._owners[frame]} and {owner}"
            raise setting_error(cause, "entities", entity.name)
        self._owners[frame] = owner
