"""Has MuJoCo compile an MJCF file, and puts its errors as ours."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
from transforms3d.quaternions import quat2mat

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import InputError, file_error
from bm_sensors.core.frames import Pose
from bm_sensors.formats.text import decode, read_bytes
from bm_sensors.formats.xml.element import Element, read_xml

_MAX_MEGABYTES = 32
_STAND_IN = [0, 0, 0, 0.01, 0, 0, 0, 0.01, 0, 0, 0, 0.01]  # the corners of a mesh that is missing
_CUBE_FACES = 6


@dataclass(frozen=True)
class CompiledMjcf:
    """MuJoCo's model of a file, with the files that went into it."""

    path: Path
    model: Any  # an MjModel
    files: tuple[Path, ...]
    mesh_files: dict[str, Path]  # by name, the meshes that are a file as it stands
    missing_meshes: frozenset[str]
    warnings: tuple[str, ...]
    sections: frozenset[str]  # the tags of the files' top-level elements


def pose_of(position: Floats, wxyz: Floats) -> Pose:
    """Return the pose of one of MuJoCo's positions and quaternions."""
    return Pose(position.astype(float), quat2mat(wxyz))


def compile_mjcf(path: Path, *, skip_missing: bool) -> CompiledMjcf:
    """Compile a file. Missing textures are left out, and with `skip_missing` so are meshes."""
    roots = _documents(path)
    documents = [root.file for root in roots]
    warnings: list[str] = []
    # MuJoCo would print its warnings, and write them to a log file in the working folder.
    earlier = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda text: warnings.append(f"{path}: MuJoCo warns: {text}"))
    try:
        spec = _parsed(path)
        spec.compiler.fusestatic = spec.compiler.discardvisual = False
        assets = _Assets(documents, spec, skip_missing)
        model = _compiled(spec)
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise _compiler_error(path, str(error), len(documents) == 1) from None
    finally:
        mujoco.set_mju_user_warning(earlier)
    return CompiledMjcf(
        path,
        model,
        tuple(dict.fromkeys((*documents, *assets.files))),
        assets.mesh_files,
        frozenset(assets.missing_meshes),
        tuple(dict.fromkeys(warnings + assets.warnings)),
        frozenset(child.tag for root in roots for child in root.children),
    )


def _documents(path: Path) -> list[Element]:
    """The file and all that it includes. Reading them first gives syntax errors their place."""
    found, roots = [path], []
    for file in found:
        root = read_xml(file)
        roots.append(root)
        if file is path and root.tag != "mujoco":
            raise root.error(f"an MJCF model starts with <mujoco>, not <{root.tag}>")
        for element in root.walk():
            if element.tag == "include" or (element.tag == "model" and _is_xml(element)):
                included = _included(element, path)
                if included not in found:
                    found.append(included)
    return roots


def _is_xml(asset: Element) -> bool:
    return asset.get("file").lower().endswith(".xml")


def _included(element: Element, main: Path) -> Path:
    name = element.require("file").replace("\\", "/")
    for folder in (main.parent, element.file.parent):
        if (folder / name).is_file():
            return (folder / name).resolve()
    raise element.error(f"there is no file {main.parent / name} to include")


def _parsed(path: Path) -> Any:
    """MuJoCo reads only UTF-8, and only from a name that ends in `.xml`."""
    name = path.name if path.suffix == ".xml" else f"{path.name}.xml"
    text = decode(read_bytes(path, _MAX_MEGABYTES), path)
    main = str(path.absolute().with_name(name))
    return mujoco.MjSpec.from_file(main, {main: text.encode()})


def _compiled(spec: Any) -> Any:
    """Older versions of MuJoCo had `shellinertia` on a mesh's geom, and took flat meshes."""
    shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    for geom in spec.geoms:
        is_shell = geom.typeinertia == mujoco.mjtGeomInertia.mjINERTIA_SHELL
        if is_shell and geom.meshname and spec.mesh(geom.meshname):
            geom.typeinertia = mujoco.mjtGeomInertia.mjINERTIA_VOLUME
            spec.mesh(geom.meshname).inertia = shell
    while True:
        try:
            return spec.compile()
        except ValueError as error:
            flat = re.search(r"mesh volume is too small: (.+?) ?\. Try", str(error))
            if not flat or spec.mesh(flat[1]).inertia == shell:
                raise
            spec.mesh(flat[1]).inertia = shell


def _compiler_error(path: Path, message: str, has_lines: bool) -> InputError:
    """MuJoCo gives a line, but does not say of which file."""
    cause = "; ".join(filter(None, map(str.strip, message.splitlines())))
    cause = re.sub(r"^(XML )?Error: ", "", cause)
    line = re.search(r", line (\d+)", cause)
    if line and has_lines:
        return file_error(path, f"MuJoCo refuses it: {cause.replace(line[0], '')}", int(line[1]))
    return file_error(path, f"MuJoCo refuses it, or a file that it includes: {cause}")


class _Assets:
    """Finds the files of a specification's assets, and puts stand-ins for those it can spare."""

    def __init__(self, documents: list[Path], spec: Any, skip_missing: bool) -> None:
        self.files: list[Path] = []
        self.mesh_files: dict[str, Path] = {}
        self.missing_meshes: set[str] = set()
        self.warnings: list[str] = []
        self._path = documents[0]
        self._folders = list(dict.fromkeys(document.parent for document in documents))
        self._skip_missing = skip_missing
        for mesh in spec.meshes:
            if mesh.file:
                self._add_mesh(mesh, self._find(mesh, mesh.file, spec, "meshdir"))
        for terrain in spec.hfields:
            file = self._find(terrain, terrain.file, spec, "meshdir")
            self.files += [file] if file.is_file() else []
        for texture in spec.textures:
            for name in filter(None, (texture.file, *texture.cubefiles)):
                self._add_texture(texture, self._find(texture, name, spec, "texturedir"))

    def _find(self, asset: Any, name: str, spec: Any, setting: str) -> Path:
        """An asset of an attached or included model may lie in that model's folder."""
        folder: str = getattr(getattr(asset, "compiler", spec), setting, "")
        name = name.replace("\\", "/")
        if spec.strippath:
            name = Path(name).name
        places = [base / folder / name for base in self._folders]
        return next(filter(Path.is_file, places), places[0])

    def _add_mesh(self, mesh: Any, file: Path) -> None:
        mesh.name = mesh.name or file.stem
        if file.is_file():
            self.files.append(file)
            if not any(mesh.refpos) and list(mesh.refquat) == [1, 0, 0, 0]:
                self.mesh_files[mesh.name] = file.absolute()
        elif not self._skip_missing:
            cause = f"there is no mesh {file} (`skip_missing: true` in the scenario skips it)"
            raise file_error(self._path, cause).of_kind("missing_asset")
        else:
            mesh.file, mesh.content_type, mesh.uservert, mesh.scale = "", "", _STAND_IN, (1, 1, 1)
            self.missing_meshes.add(mesh.name)
            self.warnings.append(f"{self._path}: the mesh {file} is missing, and left out")

    def _add_texture(self, texture: Any, file: Path) -> None:
        if file.is_file():
            self.files.append(file)
        else:
            texture.name = texture.name or file.stem
            texture.file, texture.content_type, texture.cubefiles = "", "", [""] * _CUBE_FACES
            texture.builtin = mujoco.mjtBuiltin.mjBUILTIN_FLAT
            texture.width = texture.height = 1
            self.warnings.append(f"{self._path}: the texture {file} is missing, so it is plain")
