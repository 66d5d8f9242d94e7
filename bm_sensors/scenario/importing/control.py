"""The controllers in ros2_control's parameter files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import InputError
from bm_sensors.formats.files import Files
from bm_sensors.formats.xml_file import Element
from bm_sensors.formats.yaml_file import Document, read_yaml
from bm_sensors.scenario.importing.plugins import Node
from bm_sensors.scenario.importing.tags import Tags

_MANAGER_RATE = 100.0  # Hz, controller_manager's default
_WILDCARDS = ("**", "*")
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
    is_ros1: bool


@dataclass(frozen=True)
class _Section:
    """The parameters under one node's name, in one file."""

    path: tuple[str, ...]  # its namespaces, and then its name
    place: Element
    parameters: _Parameters
    is_ros1: bool = False


def parameter_files(plugin: Tags, files: Files) -> list[Path]:
    """The files that a ros2_control plug-in names."""
    paths = []
    for parameters in plugin.all("parameters"):
        if not (written := parameters.take()):
            continue
        try:
            paths.append(files.locator.resolve(written, plugin.element.file.parent))
        except InputError as error:
            if not files.locator.skip_missing:
                raise parameters.element.error(str(error)) from None
            plugin.remark(f"its parameter file {written} was not found")
    return paths


def read_controllers(paths: Sequence[Path], plugin: Tags, files: Files) -> list[Controller]:
    """Every controller that has a type. Later files override earlier ones, as in ROS."""
    sections: list[_Section] = []
    for path in paths:
        files.read.append(path)
        document = read_yaml(path)
        sections += _sections(document, document.data, ())
    namespace = Node(plugin).namespace
    manager_name = plugin.text("controller_manager_name") or "controller_manager"
    manager = _parameters_of(manager_name, namespace, sections, plugin.element)
    manager_rate = manager.number("update_rate") or _MANAGER_RATE

    declared = [e.tag.removesuffix(".type") for e in manager.element.children]
    named = [section.path[-1] for section in sections if section.path[-1] not in _WILDCARDS]
    controllers = []
    for name in dict.fromkeys(declared + named):
        tags = _parameters_of(name, namespace, sections, plugin.element)
        kinds = [manager.text(f"{name}.type"), tags.text("type")]
        if name != manager_name and any(kinds):
            rate = min(tags.number("update_rate") or manager_rate, manager_rate)
            is_ros1 = any(section.is_ros1 for section in sections)
            kind = kinds[1] or kinds[0]
            controllers.append(Controller(name, kind, tags, Node(plugin, name), rate, is_ros1))
    if not controllers:
        plugin.remark("its parameter files give no controller a type")
    if unread := manager.unread():
        plugin.remark(f"left out {manager_name}'s " + ", ".join(unread))
    known = {manager_name, *(controller.name for controller in controllers)}
    if others := [name for name in dict.fromkeys(named) if name not in known]:
        plugin.remark("left out the parameters of " + ", ".join(others))
    return controllers


def _parameters_of(name: str, namespace: str, sections: list[_Section], absent: Element) -> Tags:
    """All that the files give one node.

    Launch files often rewrite the namespace, so another one counts if the node's own is absent.
    """
    own = [section for section in sections if section.path[-1] == name]
    here = [s for s in own if "/".join(s.path[:-1]) in (namespace, *_WILDCARDS)]
    own = here or own
    merged: _Parameters = {}
    for section in sections:
        if section in own or section.path[-1] in _WILDCARDS:
            merged |= section.parameters
    place = own[0].place if own else absent
    children = tuple(element for elements in merged.values() for element in elements)
    tags = Tags(Element(name, {}, "", children, place.file, place.line), exact=True)
    # What is given to every node may be meant for another.
    shared = [key for key in merged if not any(key in section.parameters for section in own)]
    tags.ignore("use_sim_time", *shared)
    return tags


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
    items = data if isinstance(data, list) else [data]
    texts = [str(item) for item in items if item is not None and str(item).lower() not in _NO_LIMIT]
    return {name: [_element(document, key, name, text) for text in texts]}


def _element(document: Document, key: tuple[str, ...], tag: str, text: str) -> Element:
    file, line = document.places.get(key, (document.file, 1))
    return Element(tag, {}, text, (), Path(file), line or 1)
