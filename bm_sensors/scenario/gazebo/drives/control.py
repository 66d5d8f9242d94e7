"""The controllers in ros2_control's parameter files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import InputError
from bm_sensors.core.resources import distribution
from bm_sensors.core.settings import listed
from bm_sensors.formats.locate import Files
from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.yaml_file import Document, read_yaml
from bm_sensors.scenario.gazebo.plugins import Node
from bm_sensors.scenario.gazebo.tags import Tags

BEFORE_JAZZY = ("humble", "iron")
MANAGER_RATE = 100.0  # Hz, controller_manager's default
_WILDCARDS = {"**": "(/[^/]+)*", "*": "/[^/]+"}  # with what each stands for in a node's name
_PARAMETERS = "ros__parameters"
_NO_LIMIT = ("nan", "inf", "-inf")  # the ways to leave a limit unset

# A node's parameters by their dotted names. A list has an element for each of its items.
_Parameters = dict[str, list[Element]]


@dataclass(frozen=True)
class Controller:
    """One controller. `tags` holds its parameters, under names such as `linear.x.max_velocity`."""

    name: str
    type: str
    tags: Tags
    node: Node
    rate: float  # of its updates, Hz
    manager_rate: float
    is_limited: bool  # whether the manager holds its commands to their interfaces' min and max
    is_ros1: bool
    shared: Sequence[str]  # the parameters that every node is given, so may be meant for another

    @property
    def class_name(self) -> str:
        """Its type without the package, such as `DiffDriveController`."""
        return self.type.rpartition("/")[2]


@dataclass(frozen=True)
class _Section:
    """The parameters under one node's name, in one file."""

    path: tuple[str, ...]  # its namespaces, and then its name
    place: Element
    parameters: _Parameters
    is_ros1: bool = False

    def applies_to(self, node: Sequence[str]) -> bool:
        """Return whether it is for `node`, given as its namespaces and then its name."""
        pattern = "".join(_WILDCARDS.get(part, "/" + re.escape(part)) for part in self.path)
        return bool(re.fullmatch(pattern, "/" + "/".join(node)))


def parameter_files(plugin: Tags, files: Files) -> list[Path]:
    """Return the files that a ros2_control plug-in names."""
    paths = []
    for parameters in plugin.all("parameters"):
        written = parameters.take()
        if not written:
            continue
        try:
            paths.append(files.locator.resolve(written, plugin.element.file.parent))
        except InputError as error:
            if not files.locator.skip_missing:
                raise parameters.element.error(str(error)) from None
            plugin.remark(f"its parameter file {written} was not found")
    return paths


def read_controllers(
    paths: Sequence[Path], plugin: Tags, files: Files, prefix: str
) -> list[Controller]:
    """Return every controller that has a type, for a robot whose topics have this `prefix`.

    Later files override earlier ones, as in ROS.
    """
    sections: list[_Section] = []
    for path in paths:
        files.read.append(path)
        document = read_yaml(path)
        sections += _sections(document, document.data, ())
    namespace = Node(plugin).namespace
    manager_name = plugin.text("controller_manager_name") or "controller_manager"

    def parameters_of(name: str) -> tuple[Tags, list[str]]:
        return _parameters_of(name, _sections_of(name, namespace, sections), plugin.element)

    manager, for_all = parameters_of(manager_name)
    manager_rate = manager.number("update_rate") or MANAGER_RATE
    is_limited = False
    if distribution() not in BEFORE_JAZZY:
        is_limited = manager.flag("enforce_command_limits", default=distribution() != "jazzy")

    given = [element.tag for element in manager.element.children]
    declared = [key.removesuffix(".type") for key in given if key.endswith(".type")]
    named = [section.path[-1] for section in sections if section.path[-1] not in _WILDCARDS]
    controllers = []
    for name in dict.fromkeys(declared + named):
        tags, shared = parameters_of(name)
        tags.ignore(*(key for key in shared if key.endswith(".type")))  # the manager's
        declared_kind = manager.text(f"{name}.type")
        kind = tags.text("type") or declared_kind
        if name != manager_name and kind:
            rate = min(tags.number("update_rate") or manager_rate, manager_rate)
            is_ros1 = any(section.is_ros1 for section in sections)
            node = Node(plugin, name, prefix)
            controllers.append(
                Controller(name, kind, tags, node, rate, manager_rate, is_limited, is_ros1, shared)
            )
    if not controllers:
        plugin.remark("its parameter files give no controller a type")
    manager.ignore(*for_all)
    unread = manager.unread()
    if unread:
        plugin.remark(f"left out {manager_name}'s " + ", ".join(unread))
    known = {manager_name, *(controller.name for controller in controllers)}
    others = [name for name in dict.fromkeys(named) if name not in known]
    if others:
        plugin.remark("left out the parameters of " + ", ".join(others))
    return controllers


def unused_shared(controllers: Sequence[Controller]) -> list[str]:
    """Return the parameters for every node that no controller read. Call it once they all have."""
    offered: list[str] = []
    used: set[str] = set()
    for controller in controllers:
        offered += controller.shared
        used |= set(controller.shared) - set(controller.tags.unread())
    return [name for name in dict.fromkeys(offered) if name not in used]


def _sections_of(name: str, namespace: str, sections: list[_Section]) -> list[_Section]:
    """Those that apply to one node.

    Launch files often rewrite the namespace, so where the node's own has nothing for it, the first
    other one counts.
    """
    own = [section for section in sections if section.path[-1] == name]
    candidates = own or [section for section in sections if section.path[-1] in _WILDCARDS]
    node = (*filter(None, namespace.split("/")), name)
    if candidates and not any(section.applies_to(node) for section in candidates):
        node = (*candidates[0].path[:-1], name)
    return [section for section in sections if section.applies_to(node)]


def _parameters_of(name: str, sections: list[_Section], absent: Element) -> tuple[Tags, list[str]]:
    """A node's parameters, and the names of those among them that are given to every node."""
    own = [section for section in sections if section.path[-1] == name]
    merged: _Parameters = {}
    for section in sections:
        merged |= section.parameters
    place = next((section.place for section in own + sections), absent)
    children = tuple(element for elements in merged.values() for element in elements)
    tags = Tags(Element(name, {}, "", children, place.file, place.line), exact=True)
    tags.ignore("use_sim_time")
    return tags, [key for key in merged if not any(key in section.parameters for section in own)]


def _sections(document: Document, data: object, key: tuple[str, ...]) -> Iterator[_Section]:
    """Each node's parameters, under whatever namespaces. ROS 1 has no `ros__parameters`."""
    if not isinstance(data, dict):
        return
    path = tuple(part for name in key for part in str(name).split("/") if part)
    if path and _PARAMETERS in data:
        parameters = _flattened(document, data[_PARAMETERS], (*key, _PARAMETERS), "")
        yield _Section(path, _element(document, key, "", ""), parameters)
    elif path and isinstance(data.get("type"), str):
        parameters = _flattened(document, data, key, "")
        yield _Section(path, _element(document, key, "", ""), parameters, is_ros1=True)
    else:
        for name, value in data.items():
            yield from _sections(document, value, (*key, name))


def _flattened(document: Document, data: object, key: tuple[str, ...], name: str) -> _Parameters:
    if isinstance(data, dict):
        parameters: _Parameters = {}
        for inner, value in data.items():
            dotted = f"{name}.{inner}".removeprefix(".")
            parameters |= _flattened(document, value, (*key, inner), dotted)
        return parameters
    if data is None and name:
        raise _element(document, key, name, "").error(f"the parameter '{name}' has no value")
    items = listed(data)
    texts = [str(item) for item in items if item is not None and str(item).lower() not in _NO_LIMIT]
    return {name: [_element(document, key, name, text) for text in texts]}


def _element(document: Document, key: tuple[str, ...], tag: str, text: str) -> Element:
    file, line = document.places.get(key, (document.file, 1))
    return Element(tag, {}, text, (), Path(file), line or 1)
