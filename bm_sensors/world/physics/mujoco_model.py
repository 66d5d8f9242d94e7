"""Builds MuJoCo's model of the world.

What dynamics moves keeps its tree. Whatever else moves is a free body too heavy to be disturbed,
so that friction sees its velocity. Fixed things are welded to the world, and of fixed meshes it
holds only the pieces that it is given.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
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
from bm_sensors.world.joints import JointModel
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.physics.convex import convex_pieces
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.physics.scenery import PieceId, Scenery
from bm_sensors.world.rotors.model import swept_disc

HEAVY = 1e7  # kg, and kg·m²
MIN_FRICTION = 1e-12  # keeps the constraint that a joint's motor borrows
_MAX_PIECES = 50_000  # besides the scenery's
_SOLREF = (0.005, 1.0)  # of contacts and limits: time constant in seconds, and damping ratio
_CONTACT_SOLIMP = (0.99, 0.999, 0.001, 0.5, 2)  # MuJoCo's impedance curves
_JOINT_SOLIMP = (0.9999, 0.9999, 0.001, 0.5, 2)
_PLANE_MARGIN = 1e-9  # metres: what starts exactly on a plane rests there from the first instant
_TERRAIN_BASE = 1.0  # metres of solid under a heightmap
_MAX_FRICTION = 10.0  # files say 100000 for "no slip", which the solver does not bear
_MAX_MOVING_TRIANGLES = 2000  # of a scripted mover that stays concave

GeomShape = tuple[Pose, dict[str, Any]]  # a geom's pose, and the arguments that give its shape


class Geom(NamedTuple):
    """What one of MuJoCo's geoms stands for."""

    link: PlacedLink
    name: str
    tree: int  # the first simulated body above it, or STATIC if dynamics does not move it
    friction: float


def wxyz(rotation: Floats) -> tuple[float, float, float, float]:
    """Return a rotation matrix as a quaternion in MuJoCo's order."""
    x, y, z, w = quaternion(rotation)
    return w, x, y, z


class CompiledModel(NamedTuple):
    """An `MjModel`, and what each of its geoms stands for."""

    model: Any
    geoms: tuple[Geom, ...]


def mujoco_model(world: WorldModel, bodies: Floats) -> MujocoModel:
    """Return a world's MuJoCo model, which all runs share. `bodies` has the initial states."""
    return world.derived(MujocoModel, lambda: MujocoModel(world, bodies))


class MujocoModel:
    """The description of a world for MuJoCo. It holds no state of a run.

    MuJoCo's bodies and joints are named by the numbers of the world's bodies.
    """

    def __init__(self, model: WorldModel, bodies: Floats) -> None:
        import mujoco

        self._mujoco = mujoco
        self._world = model
        self._spec = mujoco.MjSpec()
        self._start = bodies
        self.trees: dict[int, int] = {}  # by simulated body, the first simulated body above it
        self.movers: list[int] = []  # the bodies that other motions move
        self._nodes: dict[object, Any] = {}
        self._exclusion_groups: dict[str, dict[str, None]] = defaultdict(dict)
        self._geoms: dict[str, Geom] = {}
        self._meshes: list[tuple[PlacedLink, Shape]] = []
        moving = [link for link in model.links() if link.anchor.body != STATIC]
        self.masses = body_masses(model, moving)
        self._weightless = body_masses(model, (link for link in moving if link.link.weightless))
        self._add_bodies()
        self._centres = State.unpack(bodies).position[list(self.trees)]
        for link in model.links():
            self._add_shapes(link)
        for group in self._exclusion_groups.values():
            for first, second in combinations(group, 2):
                self._spec.add_exclude(bodyname1=first, bodyname2=second)
        self.scenery = Scenery(self._meshes, self._centres)
        self._compiled: dict[tuple[PieceId, ...], CompiledModel] = {(): self._with_scenery(())}

    def compile(self, pieces: tuple[PieceId, ...] = ()) -> CompiledModel:
        """Return a run's own model, with these pieces of scenery. Bodies and joints never vary."""
        compiled = self._compiled.get(pieces) or self._with_scenery(pieces)
        if len(self._compiled) < 2:  # every run begins with no scenery, and then the same choice
            self._compiled[pieces] = compiled
        # A run changes gravity and its motors' force bounds.
        return CompiledModel(copy(compiled.model), compiled.geoms)

    def is_rotor(self, body: int) -> bool:
        """Tell whether one of the world's bodies is a rotor, which is a fixed disc to MuJoCo."""
        if body == STATIC:
            return False
        dynamics = self._world.entities[self._world.bodies[body].entity].dynamics
        return dynamics is not None and dynamics.spins(self._world.bodies[body].joint)

    def _with_scenery(self, pieces: Iterable[PieceId]) -> CompiledModel:
        spec = self._spec.copy()
        geoms = dict(self._geoms)
        for tile, index in pieces:
            link, shape, corners = self.scenery.pieces(tile)[0][index]
            name = str(len(geoms))
            geoms[name] = self._geom(link, shape)
            pose, arguments = self._convex(spec, name, corners)
            _add_geom(spec.worldbody, name, geoms[name], pose, **arguments)
        model = self._compile(spec)
        return CompiledModel(model, tuple(geoms[model.geom(i).name] for i in range(model.ngeom)))

    def _compile(self, spec: Any) -> Any:
        mujoco, option = self._mujoco, spec.option
        spec.compiler.degree = False
        spec.compiler.balanceinertia = True
        spec.compiler.boundmass = 1e-6
        spec.compiler.boundinertia = 1e-10
        option.timestep = SUBSTEP / 1e9
        option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        option.impratio = 10
        option.tolerance = 1e-12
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
            if not (body.entity and model.entities[body.entity].dynamics):
                continue
            above = body.mount.body
            if body.joint is None:
                node = self._add_body(index, self._spec.worldbody, self._mass(index))
                node.add_freejoint(name=str(index))
            else:
                node = self._add_body(index, self._node(above), self._mass(index))
                node.pos, node.quat = body.mount.offset.position, wxyz(body.mount.offset.rotation)
                if not self.is_rotor(index):
                    self._add_joint(node, body.joint)
            if index in self._weightless:
                node.gravcomp = self._weightless[index].mass / self._mass(index).mass
            self.trees[index] = self.trees.get(above, index)

    def _mass(self, body: int) -> Mass:
        return self.masses.get(body) or total([])

    def _node(self, body: int) -> Any:
        """Return MuJoCo's body for one of the world's. One that is not simulated is a mover."""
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
            frictionloss=max(joint.friction, MIN_FRICTION),
            solimp_friction=_JOINT_SOLIMP,
            solref_friction=_SOLREF,
            solimp_limit=_JOINT_SOLIMP,
            solref_limit=_SOLREF,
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
                solimp=_JOINT_SOLIMP,
                solref=_SOLREF,
            )
            coupling.data[:5] = (joint.mimic.offset, joint.mimic.multiplier, 0, 0, 0)

    def _add_shapes(self, link: PlacedLink) -> None:
        if not link.link.collisions:
            return
        body, entities = link.anchor.body, self._world.entities
        if body != STATIC:
            node = self._node(body)
        else:
            if link.entity not in self._nodes:
                self._nodes[link.entity] = self._spec.worldbody.add_body(name=f"/{link.entity}")
            node = self._nodes[link.entity]
        # A robot does not collide with itself or with what is attached to it.
        moving = [up.entity for up in link.ancestry() if entities[up.entity].settings.motion]
        if moving:
            self._exclusion_groups[moving[-1]][node.name] = None
        shapes = link.link.collisions
        if link.moves and self.is_rotor(body):
            shapes = tuple(map(swept_disc, shapes))
        for shape in shapes:
            solid = isinstance(shape.geometry, Box | Sphere | Cylinder | Heightmap | Plane)
            if body == STATIC and not moving and not solid:
                self._meshes.append((link, shape))
                continue
            for pose, arguments in self._geom_shapes(link, shape):
                if len(self._geoms) >= _MAX_PIECES:
                    cause = f"dynamics needs more than {_MAX_PIECES:,} convex pieces"
                    raise setting_error(
                        f"{cause}; simplify its collisions", "entities", link.entity
                    )
                name = str(len(self._geoms))
                self._geoms[name] = geom = self._geom(link, shape)
                _add_geom(node, name, geom, link.anchor.offset @ shape.pose @ pose, **arguments)

    def _geom(self, link: PlacedLink, shape: Shape) -> Geom:
        material = self._world.entities[link.entity].settings.material
        friction = material.friction
        if shape.friction is not None and not material.given("friction"):
            friction = min(shape.friction, _MAX_FRICTION)
        return Geom(link, shape.name, self.trees.get(link.anchor.body, STATIC), friction)

    def _geom_shapes(self, link: PlacedLink, shape: Shape) -> Iterator[GeomShape]:
        """Yield MuJoCo's geoms for a shape, posed in the shape's frame."""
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
                arguments = {"type": kinds.mjGEOM_PLANE, "size": (0, 0, 1), "margin": _PLANE_MARGIN}
                yield Pose(corners.mean(0), axes), arguments
            case Mesh(_, triangles):
                small = len(triangles) <= _MAX_MOVING_TRIANGLES
                concave = body == STATIC or (small and body not in self.trees)
                X_WM = link.anchor.state(self._start).pose @ shape.pose
                inside = X_WM.inverse().apply(self._centres)
                for corners in convex_pieces(shape.geometry, concave, inside):
                    yield self._convex(self._spec, str(len(self._geoms)), corners)

    def _terrain(self, terrain: Heightmap) -> GeomShape:
        kinds = self._mujoco.mjtGeom
        name = str(len(self._geoms))
        heights = terrain.heights
        half = np.array(terrain.extent) / 2
        rise = np.ptp(heights)
        base = np.array((0, 0, heights.min()))
        if not rise:
            slab = {"type": kinds.mjGEOM_BOX, "size": (*half, _TERRAIN_BASE / 2)}
            return Pose(base - (0, 0, _TERRAIN_BASE / 2)), slab
        # MuJoCo keeps single precision, which an elevation would use up.
        grid = {"nrow": len(heights), "ncol": heights.shape[1]}
        levels = (heights - heights.min()).astype(np.float32).ravel()
        self._spec.add_hfield(name=name, size=(*half, rise, _TERRAIN_BASE), userdata=levels, **grid)
        return Pose(base), {"type": kinds.mjGEOM_HFIELD, "hfieldname": name}

    def _convex(self, spec: Any, name: str, corners: Floats) -> GeomShape:
        centre = corners.mean(0)
        mesh = spec.add_mesh(name=name, uservert=(corners - centre).ravel())
        mesh.inertia = self._mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        return Pose(centre), {"type": self._mujoco.mjtGeom.mjGEOM_MESH, "meshname": name}


def _add_geom(node: Any, name: str, geom: Geom, pose: Pose, **arguments: Any) -> None:
    node.add_geom(
        name=name,
        pos=pose.position,
        quat=wxyz(pose.rotation),
        density=0,
        conaffinity=int(geom.tree != STATIC),
        friction=(max(geom.friction, 1e-4), 0, 0),
        solref=_SOLREF,
        solimp=_CONTACT_SOLIMP,
        **arguments,
    )
