"""What one read of a robot or world gathers: its files, warnings and faults."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import InputError, Problem
from bm_sensors.formats.description import Description, GazeboElement, MeshFile, Robot
from bm_sensors.formats.geometry_files import (
    AbsentFileError,
    GeometryFiles,
    MeshPart,
    UnreadableFileError,
)
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes.reader import is_placeholder
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.formats.xml.unread import remarks_in, unread_in
from bm_sensors.formats.xml.xacro_file import read_document
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Geometry, Mesh, Shape

_MAX_PROBLEMS = 300
_STAND_IN = "rays see the collision shapes in their place"


class UnknownFrameError(InputError):
    """A reference to a frame or link that the file does not have."""


class Reading:
    """The state of reading the file `path`, or one of its models."""

    def __init__(self, locator: Locator, path: Path, *, gltf_y_up: bool) -> None:
        self.locator = locator
        self.path = path
        self.geometry = GeometryFiles(locator, gltf_y_up=gltf_y_up)
        self.files: list[Path] = []
        self.warnings: list[str] = []
        self.tracked: list[Element] = []  # within which every element must be accounted for
        self.lacks_models = False  # whether an included model cannot be found
        self._problems: dict[Problem, None] = {}
        self._absent: dict[str, AbsentFileError] = {}
        self._replaced: dict[str, AbsentFileError] = {}
        self._stranded: list[Problem] = []  # references that may be to a model that is absent

    def part(self) -> Reading:
        """A new reading, for one model of the same file, that shares this one's meshes."""
        part = Reading(self.locator, self.path, gltf_y_up=False)
        part.geometry = self.geometry
        return part

    def absorb(self, part: Reading) -> None:
        """Take over all that another reading gathered."""
        self.files += part.files
        self.warnings += part.warnings
        self.tracked += part.tracked
        self.lacks_models |= part.lacks_models
        self._problems |= part._problems
        for uri, absence in part._absent.items():
            self._absent.setdefault(uri, absence)
        for uri, absence in part._replaced.items():
            self._replaced.setdefault(uri, absence)
        self._stranded += part._stranded

    def document(self, path: Path, xacro_args: Mapping[str, str]) -> Element:
        """The root of an XML file, with any xacro expanded."""
        document = read_document(path, self.locator, xacro_args)
        self.files += document.files
        self.warnings += document.warnings
        return document.root

    def mesh(
        self, element: Element, uri: str, base: Path, scale: Vector, part: MeshPart | None = None
    ) -> Mesh | None:
        """The mesh that `element` names, from a file in the folder `base`, unless it is blank."""
        if 0 in scale:
            raise element.error("a mesh's scale must not be zero")
        path = self.geometry.find(element, uri, base)
        if is_placeholder(path):
            self.warn(element, f"{path} has no triangles, so it is left out")
            self.files.append(path)
            return None
        mesh = self.geometry.mesh(element, MeshFile(uri.strip(), path, scale), part)
        self.files += self.geometry.sources(path)
        return mesh

    def file(self, uri: Element, base: Path) -> Path:
        """The file that a `<uri>` names, which is about to be read."""
        self.files.append(self.geometry.find(uri, uri.text, base))
        return self.files[-1]

    def texture(self, element: Element, uri: str, base: Path) -> Path:
        """An image's path. One that is not found keeps its name, for a camera to warn of."""
        try:
            return self.geometry.find(element, uri, base)
        except AbsentFileError:
            return Path(uri.strip())

    def shapes(
        self,
        link: Element,
        geometry_of: Callable[[Element], Geometry | None],
        shape_of: Callable[[Element, Geometry], Shape],
    ) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
        """A link's visuals and collisions. Its collision shapes stand in for absent visuals."""
        found: dict[str, list[Shape]] = {"visual": [], "collision": []}
        absent: dict[Element, AbsentFileError] = {}
        for item in link.all(*found):
            with self.collecting():
                try:
                    geometry = geometry_of(item)
                except AbsentFileError as error:
                    absent[item], geometry = error, None
                if geometry is None:
                    item.accept()
                else:
                    found[item.tag].append(shape_of(item, geometry))
        visuals, collisions = found.values()
        unseen = [item for item in absent if item.tag == "visual"]
        stand_ins = _without_likeness(collisions, visuals) if unseen else []
        for collision in stand_ins:
            with self.collecting():
                looks = shape_of(unseen[0], collision.geometry)
                visuals.append(
                    replace(looks, name=collision.name, pose=collision.pose, texture=None)
                )
        for item, absence in absent.items():
            replaced = item.tag == "visual" and stand_ins
            (self._replaced if replaced else self._absent).setdefault(absence.uri, absence)
        return tuple(visuals), tuple(collisions)

    def has_size(self, element: Element, *sizes: float) -> bool:
        """Zero sizes are common placeholders, so they warn. Negative ones are errors."""
        if min(sizes) < 0:
            raise element.error(f"the size of a <{element.tag}> cannot be negative")
        # A box that is flat in one direction still has a face to hit.
        visible = sizes.count(0) <= (element.tag == "box")
        if not visible:
            self.warn(element, f"a <{element.tag}> of zero size is left out")
        return visible

    def warn(self, element: Element, remark: str) -> None:
        """Note something that is not carried over as written."""
        self.warnings.append(element.note(remark))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep a fault for later and carry on, so that one attempt names every missing file."""
        try:
            yield
        except AbsentFileError as error:
            self._absent.setdefault(error.uri, error)
        except InputError as error:
            if isinstance(error, UnknownFrameError) and self.lacks_models:
                self._stranded += error.problems
                return
            self._problems |= dict.fromkeys(error.problems)
            if len(self._problems) > _MAX_PROBLEMS:
                self.raise_any()

    def raise_faults(self) -> None:
        """As `raise_any`, but carry on if files are merely absent, so that all can be named."""
        if self._problems:
            self.raise_any()

    def raise_any(self) -> None:
        """Raise the faults so far. Absent files are among them, unless they are to be skipped."""
        problems = list(self._problems)
        if self._absent and not self.locator.skip_missing:
            absences = list(self._absent.values())[:_MAX_PROBLEMS]
            *others, last = (error.problems[0] for error in absences)
            remedies = (
                "`skip_missing: true` in the scenario leaves out what cannot be found, and "
                f"`bm-sensors fetch {shlex.quote(str(self.path))}` downloads Fuel models"
            )
            problems += [*others, replace(last, cause=f"{last.cause}\n  {remedies}")]
        elif not self.locator.skip_missing:
            problems += self._stranded
        if problems:
            raise InputError(*sorted(problems, key=lambda p: (str(p.file), p.line or 0)))

    def description(self, links: Sequence[Link], joints: Sequence[Joint]) -> Description:
        """The finished read, or its faults."""
        self.raise_any()
        warnings = [*self.warnings, *remarks_in(self.tracked), *self._on_absent_files()]
        return Description(
            tuple(links),
            tuple(joints),
            tuple(dict.fromkeys(self.files)),
            tuple(dict.fromkeys(warnings)),
            unread=unread_in(self.tracked),
        )

    def robot(
        self,
        links: Sequence[Link],
        joints: Sequence[Joint],
        fittings: Sequence[GazeboElement],
        hardware: Sequence[GazeboElement],
        urdf: Element | None = None,
    ) -> Robot:
        """As `description`, with sensors and plug-ins, which whoever imports them accounts for."""
        for fitting in (*fittings, *hardware):
            fitting.element.accept()
        common = vars(self.description(links, joints))
        return Robot(
            **common,
            gazebo_elements=tuple(fittings),
            hardware=tuple(hardware),
            mesh_files=self.geometry.mesh_files,
            urdf=urdf,
        )

    def _on_absent_files(self) -> Iterator[str]:
        unreadable = set()
        for absences, outcome in ((self._replaced, _STAND_IN), (self._absent, "it is left out")):
            for error in absences.values():
                if isinstance(error, UnreadableFileError):
                    unreadable.add(error.uri)
                    yield f"{error}; {outcome}"
        if replaced := [error for uri, error in self._replaced.items() if uri not in unreadable]:
            first, *others = replaced
            also = "".join(f"; nor '{error.uri}'" for error in others)
            yield f"{first}{also}; {_STAND_IN}"
        if names := ", ".join(f"'{uri}'" for uri in self._absent if uri not in unreadable):
            yield f"{self.path}: left out, because they cannot be found: {names}"
        if self._stranded:
            first_fault, *rest = dict.fromkeys(self._stranded)
            places = "".join(f"; likewise {problem.file}:{problem.line}" for problem in rest)
            yield f"{first_fault} (left out, as it may refer to a missing model){places}"


def _without_likeness(collisions: Sequence[Shape], visuals: Sequence[Shape]) -> list[Shape]:
    """The collision shapes that no visual shows already."""
    return [
        collision
        for collision in collisions
        if not any(
            visual.geometry == collision.geometry and visual.pose.close_to(collision.pose)
            for visual in visuals
        )
    ]
