"""Makes the stages of a recording: from the scenario's files where it can, or else from its own.

A recording holds the shapes with which it began, in one colour each. Textures, people's gaits and
the shapes of what was spawned are only in the files that the scenario names.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError, file_error
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.xml.element import xml_of
from bm_sensors.formats.xml.xacro_file import only_shipped_xacro
from bm_sensors.geometry.appearance import Material, MaterialMesh, parse_color
from bm_sensors.recording.lifetimes import Lifetime
from bm_sensors.recording.reader import Recording
from bm_sensors.scenario.changes.editing import changed
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.viewer.assets import Assets, Look
from bm_sensors.tools.viewer.scenario_stage import UNIT_BOX
from bm_sensors.tools.viewer.stage import Prop, Stage, StageEntity, StageSensor, scaled
from bm_sensors.truth.records import STATIC, Anchor, Truth

_GREY = (0.4, 0.4, 0.4)
_PLAIN = "Drawn without textures and gaits, and with boxes for what was spawned, as "


class Recompiler:
    """Compiles a recording's scenario again, and takes it through the recorded changes.

    `scenario` is None once that has failed, and `note` says why. Without `trust`, no xacro is
    expanded but the package's own, as a recording from someone else must not run code. A robot's
    is replaced by its plain URDF, if that is among the recorded `descriptions`.
    """

    def __init__(self, recording: Recording, descriptions: Collection[str], trust: bool) -> None:
        self.scenario: Scenario | None = None
        self.note = ""
        self._recording = recording
        self._descriptions = descriptions
        self._trust = trust
        self._arguments: dict[Path, Mapping[str, str]] = {}  # with which each file was first read
        self._initial: Scenario | None = None

    def follow(self, truth: Truth, is_start: bool) -> None:
        """Take a step that has changes, or that starts the run or an episode."""
        if self.note:
            return
        try:
            with nullcontext() if self._trust else only_shipped_xacro(self._recorded_urdf):
                self._initial = self._initial or self._compile()
                scenario = self._initial if is_start else self.scenario
                assert scenario is not None
                for change in truth.changes:
                    scenario = changed(scenario, change, truth.segments[0].start).scenario
            names = scenario.model.layout
            if (names.bodies, names.joints) != (truth.layout.bodies, truth.layout.joints):
                raise file_error(scenario.path, "this version makes other bodies of it")
            self.scenario = scenario
        except InputError as error:
            self.scenario = None
            problem = error.problems[0]
            self.note = _PLAIN + f"its scenario's files cannot be used: {problem.cause}"
            if any(each.kind == "xacro_forbidden" for each in error.problems):
                self.note = (
                    _PLAIN + "its xacro files could run code. If they are yours, add --trust."
                )

    def _recorded_urdf(self, file: Path, arguments: Mapping[str, str]) -> str | None:
        """The one description that has the links of the first entities from a xacro file."""
        if self._arguments.setdefault(file, arguments) != arguments:
            return None
        recording = self._recording
        links = [
            set(recording.entities[name].links or ())
            for name, stored in recording.settings.entities.items()
            if name in recording.entities and Path(stored.urdf or "").name == file.name
        ]
        fitting = {
            text
            for text in self._descriptions
            if {link.get("name") for link in xml_of(text.encode(), file).all("link")} in links
        }
        return fitting.pop() if len(fitting) == 1 else None

    def _compile(self) -> Scenario:
        scenario = compile_scenario(self._recording.scenario_file, threads=1)
        recorded = set(self._recording.manifest.inputs.values())
        for file in scenario.model.files:
            if hashlib.sha256(file.read_bytes()).hexdigest() not in recorded:
                raise file_error(file, f"{file.name} has changed")
        return scenario


class PlainStages:
    """Makes stages from a recording alone. `first` is its first step."""

    def __init__(self, recording: Recording, first: Truth, assets: Assets) -> None:
        self._recording = recording
        self._first = first
        self._assets = assets

    def stage(
        self, title: str, stamp: int, bodies: Sequence[str], sensors: Sequence[StageSensor]
    ) -> Stage:
        """Return the stage of the step that begins at a stamp, given the names of its bodies."""
        present = self.present(stamp)
        entities: list[StageEntity] = []
        props: list[Prop] = []
        numbers = {name: number for number, name in enumerate(present)}
        for number, (name, lifetime) in enumerate(present.items()):
            body = self.root_body(name, present, bodies)
            put = [pose for time, pose in lifetime.poses.items() if time <= stamp]
            X_BR = put[-1] if put and body == STATIC else IDENTITY
            if name in self._shapes:
                X_WR = self._first_pose(name)
                moved = X_BR @ X_WR.inverse() if put and body == STATIC else IDENTITY
                X_BR = X_BR if put or body != STATIC else X_WR
                props += self._original_props(number, name, moved, bodies)
            elif lifetime.added and lifetime.added.bounds:
                low, high = np.array(lifetime.added.bounds)
                placement = scaled(X_BR @ Pose((low + high) / 2), high - low)
                props.append(
                    Prop(number, body, self._assets.number(Look(UNIT_BOX)), placement, _GREY)
                )
            rides = body != STATIC and not bodies[body].startswith(f"{name}/")
            handle = numbers.get(bodies[body].partition("/")[0], number) if rides else number
            entities.append(StageEntity(name, Anchor(body, X_BR), handle))
        return Stage(title, entities, props, sensors)

    def present(self, stamp: int) -> dict[str, Lifetime]:
        """Return the entities of the step that begins at a stamp."""
        lifetimes = self._recording.lifetimes
        return {each.name: each for each in lifetimes if each.start <= stamp < each.end}

    def root_body(self, name: str, present: Mapping[str, Lifetime], bodies: Sequence[str]) -> int:
        """Return the body to which an entity's root is fixed."""
        holder: str | None = name
        for _ in present:  # which bounds the climb
            if holder not in present:
                break
            assert holder is not None
            added, settings = present[holder].added, self._recording.settings.entities.get(holder)
            if added:
                return added.body
            if settings is None or settings.motion.type not in (None, "static"):
                rows = (row for row, body in enumerate(bodies) if body.startswith(f"{holder}/"))
                if (row := next(rows, None)) is not None:
                    return row
            holder = present[holder].entity.parent
        return STATIC

    def _original_props(
        self, number: int, name: str, moved: Pose, bodies: Sequence[str]
    ) -> Iterator[Prop]:
        for body_name, (mesh, X_BW) in self._shapes[name].items():
            look = self._assets.number(Look(mesh))
            if not body_name:
                yield Prop(number, STATIC, look, scaled(moved), _GREY)
            elif body_name in bodies:
                yield Prop(number, bodies.index(body_name), look, scaled(X_BW), _GREY)

    def _first_pose(self, name: str) -> Pose:
        """Where the scenario puts an entity that is fixed to the world."""
        entities = self._recording.settings.entities
        pose = IDENTITY
        for _ in entities:  # which bounds the climb
            if name not in entities:
                break
            pose = entities[name].pose.resolve() @ pose
            name = (entities[name].parent or "").partition("/")[0]
        return pose

    @cached_property
    def _shapes(self) -> dict[str, dict[str, tuple[MaterialMesh, Pose]]]:
        """By entity and by the name of a body, a mesh in the world, and the world in that body."""
        scenery, names = self._recording.scenery, self._first.layout.bodies
        starts: Floats = self._first.segments[0].bodies[0]
        at_start = {each.name: each for each in self._recording.lifetimes if not each.added}
        groups: dict[tuple[str, str], list[int]] = defaultdict(list)
        for shape, entity in enumerate(scenery.entity.tolist()):
            body = str(scenery.body[shape] or scenery.loose[shape])
            if scenery.moves[shape] and not body:  # an older recording, whose joints stay rigid
                row = self.root_body(entity, at_start, names)
                body = "" if row == STATIC else names[row]
            groups[entity, body].append(shape)

        firsts = scenery.shape.searchsorted(np.arange(len(scenery.entity) + 1))
        meshes: dict[str, dict[str, tuple[MaterialMesh, Pose]]] = defaultdict(dict)
        for (entity, body), shapes in groups.items():
            rows = np.concatenate([np.arange(firsts[each], firsts[each + 1]) for each in shapes])
            used, triangles = np.unique(scenery.triangles[rows], return_inverse=True)
            colors, color_of = np.unique(scenery.color[shapes], axis=0, return_inverse=True)
            mesh = MaterialMesh(
                scenery.vertices[used],
                triangles.reshape(-1, 3),
                materials=tuple(Material(parse_color(color)) for color in colors),
                material_indices=color_of.ravel().repeat(np.diff(firsts)[shapes]),
            )
            anchor = Anchor(names.index(body) if body in names else STATIC, IDENTITY)
            meshes[entity][body] = (mesh, anchor.state(starts).pose.inverse())
        return dict(meshes)
