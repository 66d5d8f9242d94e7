"""Builds MuJoCo's model of the part of the world that needs it.

What dynamics moves is always there, with its tree, and comes first. The rest are *guests* and
scenery, which a `Selection` names. A drive or a loose model is then one free body. A scripted body
is a free one too heavy to be disturbed, so that friction sees its velocity.
"""

from __future__ import annotations

from collections import defaultdict
from copy import copy
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import IDENTITY
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.inertia import Mass, body_masses, drive_mass, payload, total
from bm_sensors.world.joints import JointModel
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.physics.bodies import moving_bodies
from bm_sensors.world.physics.geoms import SOLREF, Geom, Piece, Role, add_geom, wxyz
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.physics.scenery import is_scenery
from bm_sensors.world.physics.selection import Selection

HEAVY = 1e7  # kg, and kg·m²
MIN_FRICTION = 1e-12  # keeps the constraint that a joint's motor borrows
JOINT_SOLIMP = (0.9999, 0.9999, 0.001, 0.5, 2)  # MuJoCo's impedance curve
_IMMOVABLE = Mass(HEAVY, np.zeros(3), HEAVY * np.eye(3))
# kg·m² or kg, of a joint that moves no mass. MuJoCo's limits and contacts are as stiff as what they
# hold is heavy, so without it they would hold nothing.
_BARE_INERTIA = 0.01
_KEPT_MODELS = 16
_MEMORY = 16_000_000  # bytes for contacts and constraints
_MEMORY_PER_GEOM = 20_000


class CompiledModel(NamedTuple):
    """An `MjModel`, and what each of its geoms stands for."""

    model: Any
    geoms: tuple[Geom, ...]
    masses: dict[int, Mass]  # of its guests
    parts: tuple[tuple[int, int, int], ...]  # of drives: the root, the body, and MuJoCo's body


def mujoco_model(world: WorldModel, bodies: Floats) -> MujocoModel:
    """Return a world's MuJoCo model, which all runs share. `bodies` has the initial states."""
    return world.derived(MujocoModel, lambda: MujocoModel(world, bodies))


class _Draft:
    """An `MjSpec`, with what its geoms stand for and which of its bodies must not collide."""

    def __init__(self, world: WorldModel, spec: Any) -> None:
        self.world, self.spec = world, spec
        self.geoms: list[Geom] = []  # each named by its index
        self.robots: dict[str, dict[str, None]] = defaultdict(dict)  # MuJoCo's bodies, by entity

    def copy(self) -> _Draft:
        other = _Draft(self.world, self.spec.copy())
        other.geoms += self.geoms
        other.robots |= {name: dict(nodes) for name, nodes in self.robots.items()}
        return other

    def add(self, node: Any, piece: Piece, role: Role, tree: int = STATIC) -> None:
        geom = Geom(piece, role, tree)
        add_geom(self.spec, node, str(len(self.geoms)), geom)
        self.geoms.append(geom)
        # A robot does not collide with itself or with what is attached to it.
        entities = self.world.entities
        moving = [up.entity for up in piece.link.ancestry() if entities[up.entity].settings.motion]
        if moving and role is not Role.FLOOR:
            self.robots[moving[-1]][node.name] = None


class MujocoModel:
    """The description of a world for MuJoCo. It holds no state of a run.

    MuJoCo's bodies and joints are named by the numbers of the world's bodies.
    """

    def __init__(self, model: WorldModel, bodies: Floats) -> None:
        import mujoco

        self._mujoco = mujoco
        self._world = model
        self._bodies = moving_bodies(model)
        self._start = bodies
        self._draft = _Draft(model, mujoco.MjSpec())
        self.trees: dict[int, int] = {}  # by body with dynamics, the first such body above it
        self.carriers: list[int] = []  # the other bodies that those are mounted on
        self.masses: dict[int, Mass] = {}  # of the bodies with dynamics
        self._nodes: dict[int, Any] = {}
        self._add_trees()
        for link in model.links():
            self._add_shapes(link)
        self._compiled = lru_cache(_KEPT_MODELS)(self._compile)

    def compile(self, selection: Selection) -> CompiledModel:
        """Return a run's own model. The addresses of what dynamics moves never vary."""
        compiled = self._compiled(selection)
        # A run changes gravity and its motors' force bounds.
        return compiled._replace(model=copy(compiled.model))

    def _compile(self, selection: Selection) -> CompiledModel:
        draft = self._draft.copy()
        lifts, masses = dict(selection.lifts), {}
        for body, role in selection.guests:
            masses[body] = self._add_guest(draft, body, role, lifts.get(body, 0.0))
        for pieces, role in ((selection.scenery, Role.FIXED), (selection.floors, Role.FLOOR)):
            for piece in pieces:
                draft.add(draft.spec.worldbody, piece, role)
        for nodes in draft.robots.values():
            for first, second in combinations(nodes, 2):
                draft.spec.add_exclude(bodyname1=first, bodyname2=second)
        model = self._compile_spec(draft.spec, len(draft.geoms))
        geoms = tuple(draft.geoms[int(model.geom(i).name)] for i in range(model.ngeom))
        names = (model.body(i).name.partition(":") for i in range(model.nbody))
        parts = tuple((int(root), int(body), i) for i, (root, _, body) in enumerate(names) if body)
        return CompiledModel(model, geoms, masses, parts)

    def _compile_spec(self, spec: Any, geoms: int) -> Any:
        mujoco, option = self._mujoco, spec.option
        spec.memory = _MEMORY + _MEMORY_PER_GEOM * geoms
        spec.compiler.degree = False
        spec.compiler.balanceinertia = True
        spec.compiler.boundmass = 1e-6
        spec.compiler.boundinertia = 1e-10
        spec.compiler.usethread = False
        option.timestep = SUBSTEP / 1e9
        option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        option.impratio = 10
        option.tolerance = 1e-12
        option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
        try:
            compiled = spec.compile()
        except ValueError as error:
            raise setting_error(f"MuJoCo cannot build the world: {error}", "entities") from None
        # The solver's tolerance follows the mean inertia, which the scripted bodies would swamp.
        light = compiled.dof_M0[compiled.dof_M0 < HEAVY / 2]
        compiled.stat.meaninertia = light.mean() if len(light) else HEAVY
        return compiled

    def _add_guest(self, draft: _Draft, body: int, role: Role, lift: float) -> Mass:
        if body not in self.carriers:
            _free_body(draft.spec, body)
        node = draft.spec.body(str(body))
        links = self._bodies.links[body]
        if role is Role.SCRIPTED:
            mass = _set_mass(node, _IMMOVABLE)
            for link in links:
                for piece in self._bodies.pieces(link, role, self._seen_from(body)):
                    draft.add(node, piece, role)
        elif role is Role.LOOSE:
            mass = self._weigh(node, body)
            for link in links:
                for piece in self._bodies.pieces(link, role):
                    draft.add(node, piece, role, body)
        else:
            mass = self._add_drive(draft, node, body, role, lift)
        return mass

    def _add_drive(self, draft: _Draft, node: Any, root: int, role: Role, lift: float) -> Mass:
        """Its other bodies are children without joints, which a run moves as the real ones move."""
        world, kinds = self._world, self._bodies
        entity = world.entities[world.bodies[root].entity]
        load = (link for link in payload(world, entity) if not kinds.dynamic[link.anchor.body])
        node.gravcomp = float(role is Role.STANDING)
        children = {root: node}
        for body, piece in kinds.drive_pieces(root, role, lift):
            if body not in children:
                children[body] = node.add_body(name=f"{root}:{body}")
            draft.add(children[body], piece, Role.LIMB if kinds.limb[body] else role, root)
        return _set_mass(node, drive_mass(world, entity, load))

    def _add_trees(self) -> None:
        model = self._world
        for index, body in enumerate(model.bodies):
            if not (body.entity and model.entities[body.entity].dynamics):
                continue
            above = body.mount.body
            if body.joint is None:
                node = _free_body(self._draft.spec, index)
            else:
                node = self._node(above).add_body(name=str(index))
                node.pos, node.quat = body.mount.offset.position, wxyz(body.mount.offset.rotation)
                if not model.is_rotor(index):
                    self._add_joint(node, body.joint)
            self._nodes[index] = node
            self.masses[index] = self._weigh(node, index)
            self.trees[index] = self.trees.get(above, index)
        carried = {index: mass.mass for index, mass in self.masses.items()}
        for index in reversed(carried):
            above = model.bodies[index].mount.body
            if above in carried:
                carried[above] += carried[index]
            if model.bodies[index].joint and not (carried[index] or model.is_rotor(index)):
                self._draft.spec.joint(str(index)).armature = _BARE_INERTIA

    def _weigh(self, node: Any, body: int) -> Mass:
        """Give one of MuJoCo's bodies the mass of one of the world's, and return that."""
        links = self._bodies.links[body]
        mass = body_masses(self._world, links).get(body) or total([])
        weightless = body_masses(self._world, (link for link in links if link.link.weightless))
        if weightless:
            node.gravcomp = weightless[body].mass / mass.mass
        return _set_mass(node, mass)

    def _node(self, body: int) -> Any:
        """Return MuJoCo's body for one that something with dynamics is mounted on."""
        if body == STATIC:
            return self._draft.spec.worldbody
        if body not in self._nodes:
            self._nodes[body] = _free_body(self._draft.spec, body)
            _set_mass(self._nodes[body], _IMMOVABLE)
            self.carriers.append(body)
        return self._nodes[body]

    def _add_joint(self, node: Any, model: JointModel) -> None:
        mujoco, joint = self._mujoco, model.joint
        kinds = mujoco.mjtJoint
        added = node.add_joint(
            name=node.name,
            type=kinds.mjJNT_SLIDE if joint.kind == "prismatic" else kinds.mjJNT_HINGE,
            axis=joint.axis,
            damping=joint.damping,
            frictionloss=max(joint.friction, MIN_FRICTION),
            solimp_friction=JOINT_SOLIMP,
            solref_friction=SOLREF,
            solimp_limit=JOINT_SOLIMP,
            solref_limit=SOLREF,
        )
        if joint.limits:
            added.range = (joint.limits[0], max(joint.limits[1], joint.limits[0] + 1e-9))
        if joint.mimic:
            entity = self._world.entities[model.entity]
            leader = entity.links[entity.joints[joint.mimic.joint].joint.child]
            coupling = self._draft.spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT,
                name1=node.name,
                name2=str(leader.anchor.body),
                solimp=JOINT_SOLIMP,
                solref=SOLREF,
            )
            coupling.data[:5] = (joint.mimic.offset, joint.mimic.multiplier, 0, 0, 0)

    def _add_shapes(self, link: PlacedLink) -> None:
        """Add a link's shapes if dynamics moves it, or if it is a robot's fixed part."""
        body, draft = link.anchor.body, self._draft
        if body in self.trees:
            for piece in self._bodies.pieces(link, Role.DYNAMIC):
                draft.add(self._nodes[body], piece, Role.DYNAMIC, self.trees[body])
        elif body == STATIC and link.link.collisions and not is_scenery(self._world, link):
            node = draft.spec.worldbody.add_body(name=f"/{len(draft.geoms)}")
            for piece in self._bodies.pieces(link, Role.FIXED, self._seen_from(STATIC)):
                draft.add(node, piece, Role.FIXED)

    def _seen_from(self, body: int) -> Floats:
        """Where the bodies with dynamics begin, in a body's frame."""
        X_WB = Anchor(body, IDENTITY).state(self._start).pose
        return X_WB.inverse().apply(self._start[list(self.trees), :3])


def _free_body(spec: Any, body: int) -> Any:
    node = spec.worldbody.add_body(name=str(body))
    node.add_freejoint(name=str(body))
    return node


def _set_mass(node: Any, mass: Mass) -> Mass:
    moments, axes = np.linalg.eigh(mass.tensor)
    node.explicitinertial = True
    node.mass, node.ipos = mass.mass, mass.centre
    node.iquat = wxyz(axes * np.sign(np.linalg.det(axes)))
    node.inertia = np.maximum(moments, mass.mass * 1e-6)
    return mass
