"""Builds MuJoCo's model of the world.

What dynamics moves keeps its tree. Whatever else moves is a free body too heavy to be disturbed,
so that friction sees its velocity. Fixed things are welded to the world, and of fixed meshes it
holds only the pieces that it is given.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import IDENTITY, Pose, quaternion
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.shapes import Box, Cylinder, Mesh, Plane, Shape, Sphere
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import State
from bm_sensors.world.contacts.collision import normal_of
from bm_sensors.world.inertia import Mass, body_masses, total
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.physics.convex import convex_pieces
from bm_sensors.world.physics.model import DynamicsModel
from bm_sensors.world.physics.scenery import Piece, Scenery

SUBSTEP = 1_000_000  # nanoseconds
HEAVY = 1e7  # kg, and kg·m²
LEAST_FRICTION = 1e-12  # keeps the constraint that a joint's motor borrows
MAX_PIECES = 50_000  # besides the scenery's
_RESPONSE = (0.005, 1.0)  # of contacts and limits: time constant in seconds, and damping ratio
_FIRM = (0.99, 0.999, 0.001, 0.5, 2)  # MuJoCo's impedance curves
_RIGID = (0.9999, 0.9999, 0.001, 0.5, 2)
_TOUCHING = 1e-9  # metres: what starts exactly on a plane rests there from the first instant
_BEDROCK = 1.0  # metres of solid under a heightmap
_MAX_FRICTION = 10.0  # files say 100000 for "no slip", which the solver does not bear
_MAX_MOVING_TRIANGLES = 2000  # of a scripted mover that stays concave

Form = tuple[Pose, dict[str, Any]]  # a geom's pose, and the arguments that give its shape


class Geom(NamedTuple):
    link: PlacedLink
    name: str
    tree: int  # the first simulated body above it, or STATIC if dynamics does not move it
    friction: float


def wxyz(rotation: Floats) -> tuple[float, float, float, float]:
    x, y, z, w = quaternion(rotation)
    return w, x, y, z


class MujocoModel:
    """`bodies` holds every body's state at the start."""

    def __init__(self, model: WorldModel, bodies: Floats) -> None:
        import mujoco

        self._mujoco, self._world, self._spec = mujoco, model, mujoco.MjSpec()
        self._start = bodies
        self.trees: dict[int, int] = {}  # by simulated body
        self.movers: list[int] = []
        self._nodes: dict[object, Any] = {}
        self._families: dict[str, dict[str, None]] = defaultdict(dict)
        self._geoms: dict[str, Geom] = {}
        self._meshes: list[tuple[PlacedLink, Shape]] = []
        moving = [link for link in model.links() if link.anchor.body != STATIC]
        self.masses = body_masses(model, moving)
        self._weightless = body_masses(model, (link for link in moving if link.link.weightless))
        self._add_bodies()
        self._centres = State.unpack(bodies).position[list(self.trees)]
        for link in model.links():
            self._add_shapes(link)
        for family in self._families.values():
            for first, second in combinations(family, 2):
                self._spec.add_exclude(bodyname1=first, bodyname2=second)
        self.scenery = Scenery(self._meshes, self._centres)
        self.load(())

    def load(self, pieces: Iterable[Piece]) -> None:
        """Compile `model` with these pieces of scenery. Its bodies and joints stay as they are."""
        spec, geoms = self._spec.copy(), dict(self._geoms)
        for link, shape, corners in pieces:
            name = str(len(geoms))
            geoms[name] = self._geom(link, shape)
            pose, form = self._convex(spec, name, corners)
            _add_geom(spec.worldbody, name, geoms[name], pose, **form)
        self.model = self._compile(spec)
        self.geoms = [geoms[self.model.geom(i).name] for i in range(self.model.ngeom)]

    def joint(self, body: int) -> Any:
        """MuJoCo's joint for a simulated body or a mover."""
        return self.model.joint(str(body))

    def _compile(self, spec: Any) -> Any:
        mujoco, option = self._mujoco, spec.option
        spec.compiler.degree, spec.compiler.balanceinertia = False, True
        spec.compiler.boundmass, spec.compiler.boundinertia = 1e-6, 1e-10
        option.timestep, option.cone = SUBSTEP / 1e9, mujoco.mjtCone.mjCONE_ELLIPTIC
        option.impratio, option.tolerance = 10, 1e-12
        option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
        try:
            compiled = spec.compile()
        except ValueError as error:
            raise setting_error(f"MuJoCo cannot build the world: {error}", "entities") from None
        # The solver's tolerance follows the mean inertia, which the movers would swamp.
        light = compiled.dof_M0[compiled.dof_M0 < HEAVY / 2]
        compiled.stat.meaninertia = light.mean() if len(light) else HEAVY
        return compiled

    def _add_bodies(self) -> None:
        model = self._world
        for index, body in enumerate(model.bodies):
            source, above = body.source, body.mount.body
            if isinstance(source, DynamicsModel):
                node = self._add_body(index, self._spec.worldbody, self._mass(index))
                node.add_freejoint(name=str(index))
            elif isinstance(source, JointModel) and model.entities[source.entity].dynamics:
                node = self._add_body(index, self._node(above), self._mass(index))
                node.pos, node.quat = body.mount.offset.position, wxyz(body.mount.offset.rotation)
                self._add_joint(node, source)
            else:
                continue
            if index in self._weightless:
                node.gravcomp = self._weightless[index].mass / self._mass(index).mass
            self.trees[index] = self.trees.get(above, index)

    def _mass(self, body: int) -> Mass:
        return self.masses.get(body) or total([])

    def _node(self, body: int) -> Any:
        if body == STATIC:
            return self._spec.worldbody
        if body not in self._nodes:
            heavy = Mass(HEAVY, np.zeros(3), HEAVY * np.eye(3))
            self._add_body(body, self._spec.worldbody, heavy).add_freejoint(name=str(body))
            self.movers.append(body)
        return self._nodes[body]

    def _add_body(self, index: int, parent: Any, mass: Mass) -> Any:
        moments, axes = np.linalg.eigh(mass.tensor)
        self._nodes[index] = parent.add_body(
            name=str(index),
            explicitinertial=True,
            mass=mass.mass,
            ipos=mass.centre,
            iquat=wxyz(axes * np.sign(np.linalg.det(axes))),
            inertia=np.maximum(moments, mass.mass * 1e-6),
        )
        return self._nodes[index]

    def _add_joint(self, node: Any, model: JointModel) -> None:
        mujoco, joint = self._mujoco, model.joint
        kinds = mujoco.mjtJoint
        added = node.add_joint(
            name=node.name,
            type=kinds.mjJNT_SLIDE if joint.kind == "prismatic" else kinds.mjJNT_HINGE,
            axis=joint.axis,
            damping=joint.damping,
            frictionloss=max(joint.friction, LEAST_FRICTION),
            solimp_friction=_RIGID,
            solref_friction=_RESPONSE,
            solimp_limit=_RIGID,
            solref_limit=_RESPONSE,
        )
        if joint.limits:
            added.range = (joint.limits[0], max(joint.limits[1], joint.limits[0] + 1e-9))
        if joint.mimic:
            entity = self._world.entities[model.entity]
            leader = entity.links[entity.joints[joint.mimic.joint].joint.child]
            coupling = self._spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT,
                name1=node.name,
                name2=str(leader.anchor.body),
                solimp=_RIGID,
                solref=_RESPONSE,
            )
            coupling.data[:5] = (joint.mimic.offset, joint.mimic.multiplier, 0, 0, 0)

    def _add_shapes(self, link: PlacedLink) -> None:
        if not link.link.collisions:
            return
        body, entities = link.anchor.body, self._world.entities
        if body != STATIC:
            node = self._node(body)
        elif (node := self._nodes.get(link.entity)) is None:
            node = self._nodes[link.entity] = self._spec.worldbody.add_body(name=f"/{link.entity}")
        # A robot does not collide with itself or with what is attached to it.
        moving = [up.entity for up in link.ancestry() if entities[up.entity].settings.motion]
        if moving:
            self._families[moving[-1]][node.name] = None
        for shape in link.link.collisions:
            solid = isinstance(shape.geometry, Box | Sphere | Cylinder | Heightmap | Plane)
            if body == STATIC and not moving and not solid:
                self._meshes.append((link, shape))
                continue
            for pose, form in self._forms(link, shape):
                if len(self._geoms) >= MAX_PIECES:
                    cause = f"dynamics needs more than {MAX_PIECES:,} convex pieces"
                    raise setting_error(
                        f"{cause}; simplify its collisions", "entities", link.entity
                    )
                name = str(len(self._geoms))
                self._geoms[name] = geom = self._geom(link, shape)
                _add_geom(node, name, geom, link.anchor.offset @ shape.pose @ pose, **form)

    def _geom(self, link: PlacedLink, shape: Shape) -> Geom:
        material = self._world.entities[link.entity].settings.material
        from_file = None if material.given("friction") else shape.friction
        friction = material.friction if from_file is None else min(from_file, _MAX_FRICTION)
        return Geom(link, shape.name, self.trees.get(link.anchor.body, STATIC), friction)

    def _forms(self, link: PlacedLink, shape: Shape) -> Iterator[Form]:
        """MuJoCo's geoms for a shape, posed in its frame."""
        kinds, body = self._mujoco.mjtGeom, link.anchor.body
        match shape.geometry:
            case Box(size):
                yield IDENTITY, {"type": kinds.mjGEOM_BOX, "size": np.array(size) / 2}
            case Sphere(radius):
                yield IDENTITY, {"type": kinds.mjGEOM_SPHERE, "size": (radius, 0, 0)}
            case Cylinder(radius, length):
                yield IDENTITY, {"type": kinds.mjGEOM_CYLINDER, "size": (radius, length / 2, 0)}
            case Heightmap() as terrain if body == STATIC:
                yield self._terrain(terrain)
            case Plane(corners, _) as plane if body == STATIC:
                normal = normal_of(plane)
                along = (corners[1] - corners[0]) / np.linalg.norm(corners[1] - corners[0])
                axes = np.column_stack((along, np.cross(normal, along), normal))
                form = {"type": kinds.mjGEOM_PLANE, "size": (0, 0, 1), "margin": _TOUCHING}
                yield Pose(corners.mean(0), axes), form
            case Mesh(_, triangles):
                small = len(triangles) <= _MAX_MOVING_TRIANGLES
                concave = body == STATIC or (small and body not in self.trees)
                X_WM = link.anchor.state(self._start).pose @ shape.pose
                inside = X_WM.inverse().apply(self._centres)
                for corners in convex_pieces(shape.geometry, concave, inside):
                    yield self._convex(self._spec, str(len(self._geoms)), corners)

    def _terrain(self, terrain: Heightmap) -> Form:
        kinds, heights, name = self._mujoco.mjtGeom, terrain.heights, str(len(self._geoms))
        half, rise = np.array(terrain.extent) / 2, np.ptp(heights)
        base = np.array((0, 0, heights.min()))
        if not rise:
            slab = {"type": kinds.mjGEOM_BOX, "size": (*half, _BEDROCK / 2)}
            return Pose(base - (0, 0, _BEDROCK / 2)), slab
        # MuJoCo keeps single precision, which an elevation would use up.
        grid = {"nrow": len(heights), "ncol": heights.shape[1]}
        levels = (heights - heights.min()).astype(np.float32).ravel()
        self._spec.add_hfield(name=name, size=(*half, rise, _BEDROCK), userdata=levels, **grid)
        return Pose(base), {"type": kinds.mjGEOM_HFIELD, "hfieldname": name}

    def _convex(self, spec: Any, name: str, corners: Floats) -> Form:
        centre = corners.mean(0)
        mesh = spec.add_mesh(name=name, uservert=(corners - centre).ravel())
        mesh.inertia = self._mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        return Pose(centre), {"type": self._mujoco.mjtGeom.mjGEOM_MESH, "meshname": name}


def _add_geom(node: Any, name: str, geom: Geom, pose: Pose, **form: Any) -> None:
    node.add_geom(
        name=name,
        pos=pose.position,
        quat=wxyz(pose.rotation),
        density=0,
        conaffinity=int(geom.tree != STATIC),
        friction=(max(geom.friction, 1e-4), 0, 0),
        solref=_RESPONSE,
        solimp=_FIRM,
        **form,
    )
