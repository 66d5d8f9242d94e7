"""Runs the xacro library without ROS, and keeps each element's file and line.

This is the only module that relies on xacro's internals, and `requirements.txt` bounds its version.
xacro finds packages through ROS and forgets lines, and it has a hook for neither. So:

- `substitution_args._eval_find` and its entry in `_eval_dict` are replaced, to find packages.
- `parse` is replaced, to read included files with their lines.
- `filestack`, `all_includes` and `init_stacks` tell which files are being read, and were read.
- The locals `node` and `elt` of a traceback's frames tell which element an error arose in.

Those are global, so one expansion runs at a time. A description is trusted like code, and its
expansion is not bounded.
"""

from __future__ import annotations

import io
import re
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.dom import minidom

from bm_sensors.core.errors import InputError, Problem, file_error
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.xml.element import MAX_DEPTH, Element, read_xml

_LOCK = threading.Lock()
_PLACE = "place"
_MAX_SELF_INCLUDES = 16
# How the lines begin in which xacro prints its stack after a warning.
_STACK_LINES = ("when ", "in file:", "included from:", "instantiated from:")
_UNUSED_INCLUDES = (
    "it uses no macro of those packages; `skip_missing: true` in the scenario goes on without "
    "the files that it includes from them"
)


@dataclass(frozen=True)
class ExpandedXml:
    """An XML file with any xacro expanded, and all the files that were read for it."""

    root: Element
    files: tuple[Path, ...]
    warnings: tuple[str, ...] = ()


def expand(root: Element, locator: Locator, arguments: dict[str, str]) -> ExpandedXml:
    """Expand the macros, includes and substitutions in a file's root element."""
    import xacro
    from xacro import substitution_args

    hooks = _Hooks(root, locator)
    dom = _to_dom(root)
    printed = io.StringIO()
    with (
        _LOCK,
        redirect_stderr(printed),
        _replaced(vars(xacro), "parse", hooks.parse),
        _replaced(vars(substitution_args), "_eval_find", hooks.find),
        _replaced(substitution_args._eval_dict, "find", hooks.find),
    ):
        xacro.all_includes.clear()
        xacro.init_stacks(str(root.file.absolute()))
        try:
            xacro.process_doc(dom, mappings=arguments)
        except Exception as error:  # Expressions are Python, and can raise anything.
            problems = list(hooks.missing_packages.values())
            if not hooks.skipped_include:  # which would be the likely cause
                problems += _explain(error, root).problems
            raise InputError(*problems) from error
        if hooks.skipped_include and not locator.skip_missing:
            raise InputError(*hooks.missing_packages.values(), Problem(_UNUSED_INCLUDES, root.file))
        included = [Path(name) for name in xacro.all_includes if Path(name).is_file()]

    warnings = hooks.warnings
    for line in re.sub(r"\x1b\[[\d;]*m", "", printed.getvalue()).splitlines():
        if line and not line.startswith(_STACK_LINES):
            warnings.append(f"{root.file}: xacro: {line}")
    warnings += map(str, hooks.missing_packages.values())
    return ExpandedXml(_from_dom(dom.documentElement), (root.file, *included), tuple(warnings))


class _Hooks:
    """The functions that stand in for xacro's during one expansion, and what they met."""

    def __init__(self, root: Element, locator: Locator) -> None:
        self._root = root
        self._locator = locator
        self.missing_packages: dict[str, Problem] = {}
        self.skipped_include = False  # whether a file of a missing package was to be included
        self.warnings: list[str] = []

    def find(self, package: str) -> str:
        """Find a package. A missing one stays as written, so that one attempt names them all."""
        import xacro

        written = f"$(find {package})"
        try:
            return str(self._locator.resolve(written, Path(xacro.filestack[-1]).parent))
        except InputError as error:
            line = next((e.line for e in self._root.walk() if _mentions(e, package)), None)
            self.missing_packages.setdefault(package, Problem(str(error), self._root.file, line))
            return written

    def parse(self, _: None, filename: str) -> minidom.Document:
        """Read an included file."""
        import xacro

        if "$(find " in filename:
            self.skipped_include = True
            return _to_dom(replace(self._root, attributes={}, children=()))
        if not Path(filename).exists():
            # An optional include expects this exception, and the file off the stack.
            xacro.filestack.pop()
            raise xacro.XacroException(f"cannot find {filename}", exc=FileNotFoundError())
        if xacro.filestack.count(filename) > _MAX_SELF_INCLUDES:
            raise xacro.XacroException(f"{filename} includes itself")
        return _to_dom(read_xml(Path(filename), self.warnings))


def _mentions(element: Element, package: str) -> bool:
    return any(f"find {package})" in text for text in (element.text, *element.attributes.values()))


@contextmanager
def _replaced(namespace: dict[str, Any], name: str, value: object) -> Iterator[None]:
    original = namespace[name]
    namespace[name] = value
    try:
        yield
    finally:
        namespace[name] = original


def _explain(error: Exception, root: Element) -> InputError:
    """xacro's errors have no line, but its innermost call holds the element it was expanding."""
    place = root.file, root.line
    for frame, _ in traceback.walk_tb(error.__traceback__):
        node = frame.f_locals.get("node", frame.f_locals.get("elt"))
        if isinstance(node, minidom.Text):
            node = node.parentNode
        if isinstance(node, minidom.Element):
            place = _place(node) or place
    inner: BaseException | None = error
    while inner is not None and not isinstance(inner, InputError):
        inner = getattr(inner, "exc", None)
    if inner is not None:
        if inner.problems[0].file:
            return inner
        return file_error(place[0], str(inner), place[1])
    cause = " ".join(str(error).split()) or type(error).__name__
    if isinstance(error, RecursionError) or "recursion depth" in cause:
        cause = "a macro or include calls itself without end"
    elif "Undefined substitution argument" in cause:
        cause += "; give it in xacro_args"
    return file_error(place[0], f"xacro: {cause}", place[1])


def _to_dom(root: Element) -> minidom.Document:
    """Each element opens with its place, as an instruction, which xacro copies and ignores."""
    dom = minidom.getDOMImplementation().createDocument(None, None, None)

    def convert(element: Element) -> minidom.Element:
        node = dom.createElement(element.tag)
        for name, value in element.attributes.items():
            node.setAttribute(name, value)
        node.appendChild(dom.createProcessingInstruction(_PLACE, f"{element.line} {element.file}"))
        if element.text.strip():
            node.appendChild(dom.createTextNode(element.text))
        for child in element.children:
            node.appendChild(convert(child))
        return node

    dom.appendChild(convert(root))
    return dom


def _place(node: minidom.Element) -> tuple[Path, int] | None:
    if not isinstance(node.firstChild, minidom.ProcessingInstruction):
        return None
    line, _, file = node.firstChild.data.partition(" ")
    return Path(file), int(line)


def _from_dom(node: Any, depth: int = 1) -> Element:
    place = _place(node)
    assert place is not None
    if depth > MAX_DEPTH:
        raise file_error(place[0], f"elements are nested more than {MAX_DEPTH} deep", place[1])
    return Element(
        node.tagName,
        dict(node.attributes.items()),
        "".join(child.data for child in node.childNodes if isinstance(child, minidom.Text)),
        tuple(_from_dom(c, depth + 1) for c in node.childNodes if isinstance(c, minidom.Element)),
        *place,
    )
