"""Applies the `<experimental:params>` of an `<include>` to the model that it includes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from bm_sensors.core.errors import unknown
from bm_sensors.formats.xml.element import Element, Usage

PARAMS = "experimental:params"
_ACTIONS = ("add", "modify", "remove", "replace")
_DIRECTIVES = ("element_id", "action")
# Gives the model that an <include> stands for, or None if it cannot be found.
Opener = Callable[[Element], "Element | None"]


def with_params(model: Element, include: Element, open_model: Opener) -> Element:
    """Copy a model with the changes that `include` makes to it."""
    for params in include.all(PARAMS):
        params.accept()
        for change in params.children:
            if "element_id" not in change.attributes:
                raise change.error(f"<{change.tag}> needs the attribute 'element_id'")
            changed = _changed(model, change.get("element_id"), change, open_model)
            if changed is None:
                target = change.get("element_id")
                raise change.error(f"the included model has no element '{target}' to change")
            model = changed
    return model


def _changed(holder: Element, target: str, change: Element, open_model: Opener) -> Element | None:
    """`holder` with `change` made at the scoped name `target`, or None if there is none such."""
    adds = _action(change) == "add"
    if adds and not target:
        return replace(holder, children=(*holder.children, _without_directives(change)))
    for index, child in enumerate(holder.children):
        name = child.attributes.get("name")
        new: tuple[Element, ...] | None = None
        if child.tag == "include":
            new = _forward_to_include(child, target, change, open_model)
        elif name == target and child.tag == change.tag and not adds:
            new = _apply_action(child, change)
        elif name and (target.startswith(f"{name}::") or (adds and name == target)):
            inside = _changed(child, target[len(name) + 2 :], change, open_model)
            new = (inside,) if inside else None
        if new is not None:
            return _spliced(holder, index, new)
    return None


def _forward_to_include(
    include: Element, target: str, change: Element, open_model: Opener
) -> tuple[Element, ...] | None:
    """A change within a further included model becomes a parameter of that `<include>`."""
    model = open_model(include)
    if model is None:
        return None
    if include.get("merge").lower() not in ("true", "1"):
        name = include.text_of("name") or model.get("name")
        if target == name and _action(change) == "remove" and not change.children:
            return ()
        if not f"{target}::".startswith(f"{name}::"):
            return None
        target = target[len(name) + 2 :]
    if _changed(model, target, change, open_model) is None:
        return None
    change = replace(change, attributes={**change.attributes, "element_id": target})
    params = Element(PARAMS, {}, "", (change,), change.file, change.line)
    return (replace(include, children=(*include.children, params)),)


def _apply_action(element: Element, change: Element) -> tuple[Element, ...]:
    """What takes the place of `element`."""
    action = _action(change)
    if action == "replace":
        return (_without_directives(change),)
    if action == "remove" and not change.children:
        return ()
    if action == "modify":
        attributes = {**element.attributes, **_without_directives(change).attributes}
        element = replace(element, attributes=attributes, usage=Usage())
        # No text at all asks for the default value.
        if not (change.children or element.children):
            return (replace(element, text=change.text, file=change.file, line=change.line),)
    for part in change.children:
        attributes = {**part.attributes, "action": action or part.get("action")}
        element = _with_child_changed(element, replace(part, attributes=attributes))
    return (element,)


def _with_child_changed(element: Element, change: Element) -> Element:
    action = _action(change)
    if not action:
        raise change.error(f"<{change.tag}> needs the attribute 'action'")
    same_tag = [i for i, child in enumerate(element.children) if child.tag == change.tag]
    named = [i for i in same_tag if element.children[i].get("name") == change.get("name")]
    if action == "modify" or not change.get("name"):
        named = named or same_tag  # a modification may be the renaming
    if named and action != "add":
        return _spliced(element, named[0], _apply_action(element.children[named[0]], change))
    if action == "remove" or (action == "replace" and change.get("name")):
        raise change.error(f"<{element.tag}> has no such <{change.tag}> to {action}")
    # An element that the file leaves out still exists, with its default.
    return replace(element, children=(*element.children, _without_directives(change)))


def _spliced(holder: Element, index: int, new: tuple[Element, ...]) -> Element:
    children = (*holder.children[:index], *new, *holder.children[index + 1 :])
    return replace(holder, children=children)


def _action(change: Element) -> str:
    action = change.get("action")
    if action and action not in _ACTIONS:
        raise change.error(unknown("action", action, _ACTIONS))
    return action


def _without_directives(change: Element) -> Element:
    attributes = {key: value for key, value in change.attributes.items() if key not in _DIRECTIVES}
    return replace(change, attributes=attributes)
