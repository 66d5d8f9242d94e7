"""The state of reading one robot or world: its files, warnings and problems."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import InputError, Problem
from bm_sensors.formats.description import Description, GazeboElement, MeshFile, Robot
from bm_sensors.formats.geometry_files import (
    GeometryFiles,
    MeshPart,
    MissingFileError,
    UnreadableFileError,
)
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes.reader import is_placeholder
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.formats.xml.unread import remarks_in, unread_in
from bm_sensors.formats.xml.xacro_expansion import ExpandedXml
from bm_sensors.formats.xml.xacro_file import read_expanded
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Geometry, Mesh, Shape

_MAX_PROBLEMS = 300
_STAND_IN = "rays see the collision shapes in their place"


class UnknownFrameError(InputError):
    """A reference to a frame or link that the file does not have."""


class ReadContext:
    """What the readers share while they read the file `path`, or one of its models.

    Problems are collected and not raised at once, so that one attempt names all that is wrong.
    """

    def __init__(self, locator: Locator, path: Path, *, gltf_y_up: bool) -> None:
        self.locator = locator
        self.path = path
        self.geometry = GeometryFiles(locator, gltf_y_up=gltf_y_up)
        self.files: list[Path] = []
        self.warnings: list[str] = []
        self.checked_for_unread: list[
            Element
        ] = []  # within which every element must be accounted for
        self.has_missing_models = False  # whether an included model cannot be found
        self._problems: dict[Problem, None] = {}
        self._missing: dict[str, MissingFileError] = {}
        self._replaced: dict[str, MissingFileError] = {}
        self._dangling: list[Problem] = []  # references that may be to a model that is absent

    def for_model(self) -> ReadContext:
        """Make a context for one model of the same file, which shares this one's meshes."""
        part = ReadContext(self.locator, self.path, gltf_y_up=False)
        part.geometry = self.geometry
        return part

    def merge(self, part: ReadContext) -> None:
        """Take over all that another context collected."""
        self.files += part.files
        self.warnings += part.warnings
        self.checked_for_unread += part.checked_for_unread
        self.has_missing_models |= part.has_missing_models
        self._problems |= part._problems
        for uri, absence in part._missing.items():
            self._missing.setdefault(uri, absence)
        for uri, absence in part._replaced.items():
            self._replaced.setdefault(uri, absence)
        self._dangling += part._dangling

    def document(self, path: Path, xacro_args: Mapping[str, str]) -> Element:
        """Read an XML file, expand any xacro, and return its root."""
        return self.adopt(read_expanded(path, self.locator, xacro_args))

    def adopt(self, document: ExpandedXml) -> Element:
        """Note the files and warnings of a document that has been read, and return its root."""
        self.files += document.files
        self.warnings += document.warnings
        return document.root

    def mesh(
        self, element: Element, uri: str, base: Path, scale: Vector, part: MeshPart | None = None
    ) -> Mesh | None:
        """Read the mesh that `element` names, from a file in the folder `base`.

        An exporter's empty placeholder gives None and a warning.
        """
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
        """Find the file that a `<uri>` names, and list it among those that were read."""
        self.files.append(self.geometry.find(uri, uri.text, base))
        return self.files[-1]

    def texture(self, element: Element, uri: str, base: Path) -> Path:
        """Find an image. One that is missing keeps its name, for a camera to warn of."""
        try:
            return self.geometry.find(element, uri, base)
        except MissingFileError:
            return Path(uri.strip())

    def shapes(
        self,
        link: Element,
        geometry_of: Callable[[Element], Geometry | None],
        shape_of: Callable[[Element, Geometry], Shape],
    ) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
        """Read a link's visuals and collisions, with the two functions that know its format.

        If the mesh of a visual is missing, the link's collision shapes stand in for it.
        """
        found: dict[str, list[Shape]] = {"visual": [], "collision": []}
        missing: dict[Element, MissingFileError] = {}
        for item in link.all(*found):
            with self.collect_problems():
                geometry = None
                try:
                    geometry = geometry_of(item)
                except MissingFileError as error:
                    missing[item] = error
                if geometry is None:
                    item.accept()
                else:
                    found[item.tag].append(shape_of(item, geometry))
        visuals, collisions = found["visual"], found["collision"]

        lost_visuals = [item for item in missing if item.tag == "visual"]
        stand_ins = _not_yet_visible(collisions, visuals) if lost_visuals else []
        for collision in stand_ins:
            with self.collect_problems():
                visual = shape_of(lost_visuals[0], collision.geometry)
                visuals.append(
                    replace(visual, name=collision.name, pose=collision.pose, texture=None)
                )
        for item, absence in missing.items():
            if item.tag == "visual" and stand_ins:
                self._replaced.setdefault(absence.uri, absence)
            else:
                self._missing.setdefault(absence.uri, absence)
        return tuple(visuals), tuple(collisions)

    def has_size(self, element: Element, *sizes: float) -> bool:
        """Tell whether a shape has any extent, and warn if it has none.

        Sizes of zero are common placeholders. Negative ones are errors.
        """
        if min(sizes) < 0:
            raise element.error(f"the size of a <{element.tag}> cannot be negative")
        # A box that is flat in one direction still has a face to hit.
        allowed_zeros = 1 if element.tag == "box" else 0
        visible = sizes.count(0) <= allowed_zeros
        if not visible:
            self.warn(element, f"a <{element.tag}> of zero size is left out")
        return visible

    def warn(self, element: Element, remark: str) -> None:
        """Note something that is not carried over as written."""
        self.warnings.append(element.note(remark))

    @contextmanager
    def collect_problems(self) -> Iterator[None]:
        """Keep the problems that the block raises for later, and carry on."""
        try:
            yield
        except MissingFileError as error:
            self._missing.setdefault(error.uri, error)
        except InputError as error:
            if isinstance(error, UnknownFrameError) and self.has_missing_models:
                self._dangling += error.problems
                return
            self._problems |= dict.fromkeys(error.problems)
            if len(self._problems) > _MAX_PROBLEMS:
                self.raise_any()

    def raise_if_invalid(self) -> None:
        """As `raise_any`, but carry on if files are merely missing, to name them all."""
        if self._problems:
            self.raise_any()

    def raise_any(self) -> None:
        """Raise the problems so far. Missing files count, unless they are to be skipped."""
        problems = list(self._problems)
        if self._missing and not self.locator.skip_missing:
            absences = list(self._missing.values())[:_MAX_PROBLEMS]
            *others, last = (error.problems[0] for error in absences)
            remedies = (
                "`skip_missing: true` in the scenario leaves out what cannot be found, and "
                f"`bm-sensors fetch {shlex.quote(str(self.path))}` downloads Fuel models"
            )
            problems += [*others, replace(last, cause=f"{last.cause}\n  {remedies}")]
        elif not self.locator.skip_missing:
            problems += self._dangling
        if problems:
            raise InputError(*sorted(problems, key=lambda p: (str(p.file), p.line or 0)))

    def description(self, links: Sequence[Link], joints: Sequence[Joint]) -> Description:
        """Finish the read as a `Description`, or raise its problems."""
        self.raise_any()
        warnings = [
            *self.warnings,
            *remarks_in(self.checked_for_unread),
            *self._missing_file_warnings(),
        ]
        return Description(
            tuple(links),
            tuple(joints),
            tuple(dict.fromkeys(self.files)),
            tuple(dict.fromkeys(warnings)),
            unread=unread_in(self.checked_for_unread),
        )

    def robot(
        self,
        links: Sequence[Link],
        joints: Sequence[Joint],
        gazebo_elements: Sequence[GazeboElement],
        hardware: Sequence[GazeboElement],
        urdf: Element | None = None,
    ) -> Robot:
        """Finish the read as a `Robot`, or raise its problems.

        Its sensors and plug-ins count as read, because their importer reports what it leaves out.
        """
        for gazebo_element in (*gazebo_elements, *hardware):
            gazebo_element.element.accept()
        common = vars(self.description(links, joints))
        return Robot(
            **common,
            gazebo_elements=tuple(gazebo_elements),
            hardware=tuple(hardware),
            mesh_files=self.geometry.mesh_files,
            urdf=urdf,
        )

    def _missing_file_warnings(self) -> Iterator[str]:
        unreadable = set()
        for absences, outcome in ((self._replaced, _STAND_IN), (self._missing, "it is left out")):
            for error in absences.values():
                if isinstance(error, UnreadableFileError):
                    unreadable.add(error.uri)
                    yield f"{error}; {outcome}"
        replaced = [error for uri, error in self._replaced.items() if uri not in unreadable]
        if replaced:
            first, *others = replaced
            also = "".join(f"; nor '{error.uri}'" for error in others)
            yield f"{first}{also}; {_STAND_IN}"
        names = ", ".join(f"'{uri}'" for uri in self._missing if uri not in unreadable)
        if names:
            yield f"{self.path}: left out, because they cannot be found: {names}"
        if self._dangling:
            first_problem, *rest = dict.fromkeys(self._dangling)
            places = "".join(f"; likewise {problem.file}:{problem.line}" for problem in rest)
            yield f"{first_problem} (left out, as it may refer to a missing model){places}"


def _not_yet_visible(collisions: Sequence[Shape], visuals: Sequence[Shape]) -> list[Shape]:
    """The collision shapes that no visual shows already."""
    return [
        collision
        for collision in collisions
        if not any(
            visual.geometry == collision.geometry and visual.pose.close_to(collision.pose)
            for visual in visuals
        )
    ]
