"""Finding the files that URIs name, on this machine only."""

# Unlike pathlib, os.path does not raise at an unreadable folder or an unknown `~user`.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from bm_sensors.core.errors import InputError, setting_error
from bm_sensors.formats.fuel.cache import cache_homes, cached_models_named, parse_fuel_address
from bm_sensors.formats.text import read_text

_GAZEBO_VARIABLES = (
    "GZ_SIM_RESOURCE_PATH",
    "IGN_GAZEBO_RESOURCE_PATH",
    "GAZEBO_MODEL_PATH",
    "GAZEBO_RESOURCE_PATH",
    "SDF_PATH",
    "GZ_FILE_PATH",
    "IGN_FILE_PATH",
)
_IGNORE_MARKERS = {"COLCON_IGNORE", "AMENT_IGNORE", "CATKIN_IGNORE"}
_FIND = re.compile(r"(?:file://)?\$\(\s*find(?:-pkg-share)?\s+([^)]+?)\s*\)(.*)")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)")


class Locator:
    """Finds the file that a path or URI names.

    It looks in the ROS and Gazebo paths, then in `search_paths`, then around the referring file.
    Without `expand_xacro`, readers refuse every file that holds xacro, which can run any code.
    """

    def __init__(
        self,
        search_paths: Sequence[Path] = (),
        skip_missing: bool = False,
        expand_xacro: bool = True,
    ) -> None:
        self.expand_xacro = expand_xacro
        self.skip_missing = skip_missing  # whether readers leave out what cannot be found
        self._search_paths = [Path(os.path.abspath(path)) for path in search_paths]
        self._shares = [prefix / "share" for prefix in _paths_in_variable("AMENT_PREFIX_PATH")]
        self._workspaces = _paths_in_variable("ROS_PACKAGE_PATH")
        self._resources = [path for name in _GAZEBO_VARIABLES for path in _paths_in_variable(name)]

    def resolve(self, uri: str, base: Path) -> Path:
        """Find the file or folder that `uri` names, from a file in the folder `base`."""
        uri, base = uri.strip(), Path(os.path.abspath(base))
        if not uri:
            raise setting_error("the file name is empty")
        tried = []
        for spelling in _spellings(uri):
            for candidate in self._candidates(spelling, base):
                if os.path.exists(candidate):
                    return _tidy(candidate)
                tried.append(candidate)
        for candidate in dict.fromkeys(tried):
            found = in_any_case(candidate)
            if found:
                return _tidy(found)
        raise setting_error(self._not_found_message(uri, base))

    def _candidates(self, uri: str, base: Path) -> Iterator[Path]:
        find = _FIND.fullmatch(uri)
        if find:
            uri = f"package://{find[1]}/{find[2]}"
        fuel = parse_fuel_address(uri)
        if fuel:
            copies = [copy for home in cache_homes() for copy in fuel.copies_in(home)]
            for folder in (*copies, *self._folders(fuel.name, base)):
                # A local model may do no more than include its namesake on Fuel.
                if fuel.file or (folder != base and _is_model(folder)):
                    yield folder / fuel.file
            return
        scheme, path = _split(uri)
        name, _, rest = path.lstrip("/").partition("/")
        if scheme in ("package", "model") and name:
            for folder in self._folders(name, base):
                # A world's folder often has the name of the model that it includes.
                if rest or scheme == "package" or _is_model(folder):
                    yield folder / rest.lstrip("/")
        elif scheme == "file":
            path = re.sub("^localhost/", "/", path)
            yield from (folder / path for folder in (base, *self._resources, *self._search_paths))
            if not path.startswith("/"):
                yield from (folder / rest for folder in self._searched.get(name.lower(), ()))
                yield from (folder / path for folder in _ancestors(base))
        elif not scheme:
            yield base / os.path.expanduser(path)
            # Exporters write `meshes/arm.stl` in `urdf/arm.urdf`, meaning the package's folder.
            if path.startswith("meshes/"):
                yield base.parent / path

    def _folders(self, name: str, base: Path) -> Iterator[Path]:
        """Where the package or model may be. Gazebo treats the two alike, so users mix them."""
        yield from (share / name for share in self._shares)
        yield from _folders_named(self._in_workspaces, name)
        yield from (folder / name for folder in self._resources)
        yield from _folders_named(self._searched, name)
        for folder in _ancestors(base):
            if name.lower() in _own_names(folder):
                yield folder
            yield folder / "models" / name
            if folder == base or _is_package_or_model(folder):
                yield folder / name
            if _is_package_or_model(folder):
                yield folder.parent / name
        yield Path(os.path.expanduser("~/.gazebo/models")) / name
        yield from cached_models_named(name)

    @cached_property
    def _in_workspaces(self) -> dict[str, list[Path]]:
        return _index(self._workspaces)

    @cached_property
    def _searched(self) -> dict[str, list[Path]]:
        return _index(self._search_paths)

    def _not_found_message(self, uri: str, base: Path) -> str:
        scheme, path = _split(uri)
        find = _FIND.fullmatch(uri)
        if find:
            scheme, path = "package", find[1]
        if not scheme or (scheme == "file" and path.startswith("/")):
            return f"cannot find '{uri}': there is no {_tidy(base / os.path.expanduser(path))}"
        roots = [*self._shares, *self._workspaces, *self._resources, *self._search_paths]
        searched = "searched " + ", ".join([*map(str, dict.fromkeys(roots)), f"around {base}"])
        if scheme not in ("package", "model", "file"):
            return f"cannot find '{uri}': nothing is downloaded unless you ask; {searched}"
        name = unquote(path).lstrip("/").partition("/")[0]
        if scheme != "file" and name:
            for folder in self._folders(name, base):
                if os.path.isdir(folder):
                    return f"cannot find '{uri}': it is not in {folder}; {searched}"
        return f"cannot find '{uri}': {searched}; add the folder that holds it to search_paths"


class Files:
    """Finds the files that one scenario names, from its folder `base`.

    `read` lists each file that was found, for the manifest.
    """

    def __init__(self, locator: Locator, base: Path) -> None:
        self.locator = locator
        self.base = base
        self.read: list[Path] = []
        self._found: dict[str, Path] = {}

    def find(self, text: str) -> Path:
        """Find the file at a path or URI. Asking again does not touch the disk."""
        if text not in self._found:
            path = self.locator.resolve(text, self.base)
            self._found[text] = path
            if path not in self.read:
                self.read.append(path)
        return self._found[text]


def in_any_case(path: Path) -> Path | None:
    """Find the one existing path that differs from `path` at most in letter case.

    Files that were made on Windows or macOS often name each other so.
    """
    if os.path.exists(path):
        return path
    folder = in_any_case(path.parent) if path.parent != path else None
    if folder is None:
        return None
    if os.path.exists(folder / path.name):
        return folder / path.name
    try:
        names = [entry.name for entry in folder.iterdir()]
    except (OSError, ValueError):
        return None
    alike = [name for name in names if name.lower() == path.name.lower()]
    if len(alike) == 1 and os.path.exists(folder / alike[0]):
        return folder / alike[0]
    return None


def _folders_named(index: dict[str, list[Path]], name: str) -> list[Path]:
    """The indexed folders of that name, and after them those that differ from it in case."""
    folders = index.get(name.lower(), [])
    return sorted(folders, key=lambda path: path.name != name and path.name.lower() == name.lower())


def _own_names(folder: Path) -> list[str]:
    """The names that a folder answers to, in lower case.

    Fuel's cache keeps a model in `NAME/VERSION`.
    """
    names = [folder.name, _package_name(folder) or ""]
    if folder.name.isdecimal() and _is_model(folder):
        names.append(unquote(folder.parent.name))
    return [name.lower() for name in names]


def _paths_in_variable(name: str) -> list[Path]:
    entries = os.environ.get(name, "").split(os.pathsep)
    return [Path(os.path.abspath(entry)) for entry in entries if entry]


def _split(uri: str) -> tuple[str, str]:
    match = _SCHEME.fullmatch(uri)
    if match:
        return (match[1].lower(), match[2])
    return ("", uri)


def _spellings(uri: str) -> Iterable[str]:
    """The ways to read a URI, with the literal one first since `%` may be part of a name.

    macOS stores accents as separate marks.
    """
    plain = (uri, unquote(uri), unquote(uri).replace("\\", "/"))
    accents = [unicodedata.normalize(form, text) for text in plain for form in ("NFC", "NFD")]
    return dict.fromkeys([*plain, *accents])


def _tidy(path: Path) -> Path:
    """Remove `..` from a path. Links stay where possible, as a link's name gives the format."""
    if ".." in path.parts[:-1]:
        return Path(os.path.realpath(path.parent)) / path.name
    return path


def _is_package_or_model(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in ("package.xml", "model.config"))


def _is_model(folder: Path) -> bool:
    return any(in_any_case(folder / name) for name in ("model.config", "model.sdf"))


def _ancestors(base: Path) -> Iterator[Path]:
    """From `base` up to the package that holds it, if there is one."""
    for folder in (base, *base.parents):
        yield folder
        if os.path.isfile(folder / "package.xml"):
            return


def _package_name(folder: Path) -> str | None:
    """The name in a folder's `package.xml`.

    It is found by a pattern, so that a malformed manifest of some unrelated package stops nothing.
    """
    try:
        manifest = re.sub(r"<!--.*?-->", "", read_text(folder / "package.xml"), flags=re.DOTALL)
    except InputError:
        return None
    match = re.search(r"<name>\s*(.*?)\s*</name>", manifest, re.DOTALL)
    if not match:
        return None
    return match[1]


def _index(roots: Sequence[Path]) -> dict[str, list[Path]]:
    """Folders by lower-case name: packages and models first, then by root, depth and alphabet."""
    found: list[tuple[bool, int, int, Path, str]] = []
    seen: set[str] = set()
    for order, root in enumerate(roots):
        for top, folders, files in os.walk(root, followlinks=True):
            folder = Path(top)
            real = os.path.realpath(top)
            # A colcon workspace's build folder has an empty namesake of every package.
            ignored = folder != root and not _IGNORE_MARKERS.isdisjoint(files)
            if ignored or real in seen:
                folders.clear()
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            if ignored:
                continue
            seen.add(real)
            package = _package_name(folder) if "package.xml" in files else None
            for name in {package or folder.name, folder.name}:
                declared = name == package or "model.config" in files
                found.append((not declared, order, len(folder.parts), folder, name))
    index: dict[str, list[Path]] = {}
    for *_, folder, name in sorted(found):
        index.setdefault(name.lower(), []).append(folder)
    return index
