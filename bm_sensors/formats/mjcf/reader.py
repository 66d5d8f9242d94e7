"""An MJCF file as a robot, or as a world that holds robots.

A file with one top-level body and no geom outside it is that body. Any other is a world, in which
the top-level bodies with actuators or sensors are robots, and plain free bodies can be pushed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bm_sensors.core.errors import file_error, setting_error, unknown
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import (
    MAX_LINKS,
    Description,
    EmbeddedRobot,
    MjcfEquipment,
    Robot,
    WorldProperties,
)
from bm_sensors.formats.mjcf import unused
from bm_sensors.formats.mjcf.bodies import BodyTree, is_free, mounts_of, shapes_of
from bm_sensors.formats.mjcf.compiling import compile_mjcf
from bm_sensors.formats.mjcf.geoms import Geoms
from bm_sensors.formats.mjcf.joints import actuated_joints, couplings
from bm_sensors.formats.mjcf.sensors import cameras_on, scan_sites, sensors_on
from bm_sensors.geometry.links import Joint, Link

_USUAL_KEYFRAME, _NO_KEYFRAME = "home", "qpos0"
_USUAL_GRAVITY = [0, 0, -9.81]  # MuJoCo's default, which says nothing of the world


class MjcfFile:
    """A compiled file in one keyframe, from which its world and its robots are taken."""

    def __init__(self, path: Path, keyframe: str | int | None, *, skip_missing: bool) -> None:
        self._compiled = compile_mjcf(path, skip_missing=skip_missing)
        self._path = path
        self._model = model = self._compiled.model
        self._keyframe = self._find_keyframe(keyframe)
        qpos = model.qpos0 if self._keyframe is None else model.key_qpos[self._keyframe]
        self._geoms = Geoms(self._compiled)
        self._actuated = actuated_joints(model)
        self._couplings = couplings(model)
        self._trees: dict[str, BodyTree] = {}
        scanning = scan_sites(model)
        for top in np.flatnonzero(model.body_parentid == 0)[1:].tolist():
            tree = BodyTree(model, self._geoms, top, qpos, scanning)
            self._trees[tree.links["body", top]] = tree
        self._sensors = {name: sensors_on(model, tree) for name, tree in self._trees.items()}
        if not (self._trees or model.ngeom):
            raise file_error(path, "the model has no body and no geom")

    def read(self, body: str | None, without: Collection[str]) -> Description:
        """Return the whole file less the bodies `without`, or only the top-level `body`."""
        for name in (*without, *([] if body is None else [body])):
            if name not in self._trees:
                raise file_error(self._path, unknown("top-level body", name, self._trees))
        if body is not None:
            taken = self._embedded(body)
            return replace(taken.robot, robots=(taken,), world=self._properties())
        notes = (*self._compiled.warnings, *self._unused_notes())
        if len(self._trees) == 1 and not (self._model.body_geomnum[0] or without):
            robot = self._embedded(next(iter(self._trees))).robot
            return replace(robot, warnings=(*robot.warnings, *notes), world=self._properties())
        world = self._world([name for name in self._trees if name not in without])
        return replace(world, warnings=(*world.warnings, *notes))

    def _find_keyframe(self, wanted: str | int | None) -> int | None:
        names = [self._model.key(number).name for number in range(self._model.nkey)]
        if wanted is None and _USUAL_KEYFRAME in names:
            wanted = _USUAL_KEYFRAME
        if wanted in names:
            return names.index(wanted)
        if wanted in (None, _NO_KEYFRAME):
            return None
        if isinstance(wanted, int) and wanted < len(names):
            return wanted
        raise setting_error(unknown("keyframe", str(wanted), [*filter(None, names), _NO_KEYFRAME]))

    def _properties(self) -> WorldProperties | None:
        x, y, z = self._model.opt.gravity.tolist()
        return None if [x, y, z] == _USUAL_GRAVITY else WorldProperties(gravity=(x, y, z))

    def _unused_notes(self) -> list[str]:
        used = {number for sensors in self._sensors.values() for number in sensors}
        lost = unused.of_file(self._compiled, used, self._keyframe)
        return [f"{self._path}: not used: " + "; ".join(lost)] if lost else []

    def _joints_of(self, name: str) -> list[int]:
        """A tree's joints, but for a free one."""
        tree = self._trees[name]
        return tree.joints[1:] if is_free(self._model, tree.bodies[0]) else tree.joints

    def _embedded(self, name: str) -> EmbeddedRobot:
        model, tree = self._model, self._trees[name]
        if len(tree.tree.links) > MAX_LINKS:
            raise file_error(self._path, f"'{name}' has more than {MAX_LINKS} links")
        joints = self._joints_of(name)
        actuated = [joint for joint in joints if joint in self._actuated]
        # A joint that a spring, a tendon or a closed loop would hold must not hang here.
        is_tied = model.ntendon or model.neq > len(self._couplings)
        passive = [j for j in joints if not (is_tied or j in actuated or model.jnt_stiffness[j])]
        equipment = MjcfEquipment(
            self._path,
            is_free(model, tree.bodies[0]),
            tuple(self._sensors[name].values()),
            tuple(cameras_on(model, tree)),
            tuple(axis for joint in actuated for axis in tree.axes[joint]),
            tuple(axis for joint in passive for axis in tree.axes[joint]),
        )
        lost = unused.of_robot(model, tree.bodies[0])
        robot = Robot(
            tree.tree.links,
            tree.tree.joints,
            files=self._compiled.files,
            warnings=(f"{self._path}: not used of '{name}': {'; '.join(lost)}",) if lost else (),
            mesh_files=self._geoms.mesh_files,
            mjcf=equipment,
        )
        return EmbeddedRobot(name, robot, tree.pose, is_loose=False)

    def _robot_names(self) -> list[str]:
        """The bodies with actuators or sensors, or in a file that has none, those with joints."""
        equipped = [
            name
            for name, tree in self._trees.items()
            if self._sensors[name]
            or self._actuated.intersection(self._joints_of(name))
            or (is_free(self._model, tree.bodies[0]) and any(cameras_on(self._model, tree)))
        ]
        return equipped or [name for name in self._trees if self._joints_of(name)]

    def _world(self, names: list[str]) -> Description:
        """Every link is fixed to the root, where the keyframe has it."""
        root, *placed = self._scenery()
        robots = [name for name in self._robot_names() if name in names]
        loose, frozen = [], []
        for name in names:
            tree = self._trees[name]
            poses = tree.tree.start_poses()
            links = [replace(link, name=f"{name}::{link.name}") for link in tree.tree.links]
            placed += zip(links, (tree.pose @ poses[k.name] for k in tree.tree.links), strict=True)
            if name in robots:
                continue
            if is_free(self._model, tree.bodies[0]) and any(link.collisions for link in links):
                loose.append(tuple(link.name for link in links))
            if self._joints_of(name):
                frozen.append(name)
        note = f"{self._path}: the joints of {unused.listing(frozen)} are held; `model` takes one"
        return Description(
            (root[0], *(link for link, _ in placed)),
            tuple(Joint(link.name, "fixed", "", link.name, pose) for link, pose in placed),
            files=self._compiled.files,
            warnings=(f"{note} as a robot",) if frozen else (),
            world=self._properties(),
            is_world=True,
            robots=tuple(map(self._embedded, robots)),
            loose=tuple(loose),
        )

    def _scenery(self) -> Iterator[tuple[Link, Pose]]:
        """The root, with the world body's nameless geoms, and then its other geoms and mounts."""
        model = self._model
        names = [model.geom(geom).name for geom in range(model.body_geomnum[0])]
        nameless = [geom for geom, name in enumerate(names) if not name]
        visuals, collisions = shapes_of(self._geoms, nameless)
        yield Link("", visuals, collisions), IDENTITY
        for geom, name in enumerate(names):
            if name:
                visuals, collisions = shapes_of(self._geoms, [geom])
                yield Link(f"{name.replace('/', '_')}::geom", visuals, collisions), IDENTITY
        taken = set()
        for name, kind, _, pose in mounts_of(model, 0):
            yield Link((f"{name}_{kind}" if name in taken else name).replace("/", "_")), pose
            taken.add(name)
