"""Expanding xacro without ROS, and keeping each element's file and line.

A description is trusted like code, so its expansion is not bounded. The xacro library finds
packages through ROS and forgets lines, and has hooks for neither. So two of its functions are
replaced, under a lock, during one expansion: the one behind `$(find)`, and `parse`, without which
a fault in a robot of many files could not name its file and line. `requirements.txt` pins xacro.
"""

from __future__ import annotations

import io
import re
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.dom import minidom

from bm_sensors.core.errors import InputError, Problem, file_error, unknown
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.xml.element import MAX_DEPTH, Element, read_xml

_LOCK = threading.Lock()
_PLACE = "place"
_SUBSTITUTION = re.compile(r"\$\{|\$\((arg|env|optenv|eval)\s")


@dataclass(frozen=True)
class Document:
    root: Element
    files: tuple[Path, ...]
    warnings: tuple[str, ...] = ()


def read_document(path: Path, locator: Locator, arguments: Mapping[str, str]) -> Document:
    """An XML file, expanded if it holds xacro. An argument that it has no use for is an error."""
    warnings: list[str] = []
    root = read_xml(path, warnings)
    tracked = _Arguments(arguments)
    document = _expand(root, locator, tracked) if _is_xacro(root) else Document(root, (path,))
    if unused := [name for name in arguments if name not in tracked.asked]:
        causes = (unknown("xacro argument", name, tracked.asked) for name in unused)
        raise file_error(path, "; ".join(causes))
    return replace(document, warnings=(*warnings, *document.warnings))


class _Arguments(dict[str, str]):
    """Notes the names that the file declares or reads."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _is_xacro(root: Element) -> bool:
    """Plug-ins of plain files have their own `${...}` templates, which xacro would reject."""

    def substitutes(element: Element) -> bool:
        if element.tag in ("plugin", "gazebo"):
            return False
        texts = (element.text, *element.attributes.values())
        return any(map(_SUBSTITUTION.search, texts)) or any(map(substitutes, element.children))

    tagged = any(element.tag.startswith("xacro:") for element in root.walk())
    return tagged or root.file.suffix.lower() == ".xacro" or substitutes(root)


def _expand(root: Element, locator: Locator, arguments: _Arguments) -> Document:
    import xacro
    from xacro import substitution_args

    def find(package: str) -> str:
        """A missing package stays as it is written, so that one attempt finds them all."""
        try:
            return str(locator.resolve(f"$(find {package})", Path(xacro.filestack[-1]).parent))
        except InputError as error:
            line = next((e.line for e in root.walk() if _mentions(e, package)), None)
            absent.setdefault(package, Problem(str(error), root.file, line))
            return f"$(find {package})"

    def parse(_: None, filename: str) -> minidom.Document:
        if "$(find " in filename:
            skipped.append(filename)
            return _to_dom(replace(root, attributes={}, children=()))
        if not Path(filename).exists():
            # An optional include expects this exception, and the file off the stack.
            xacro.filestack.pop()
            raise xacro.XacroException(f"cannot find {filename}", exc=FileNotFoundError())
        if xacro.filestack.count(filename) > 16:
            raise xacro.XacroException(f"{filename} includes itself")
        return _to_dom(read_xml(Path(filename), warnings))

    dom, printed = _to_dom(root), io.StringIO()
    absent: dict[str, Problem] = {}
    skipped: list[str] = []
    warnings: list[str] = []
    with _LOCK, ExitStack() as stack:
        stack.enter_context(redirect_stderr(printed))
        stack.enter_context(_replaced(vars(xacro), "parse", parse))
        stack.enter_context(_replaced(vars(substitution_args), "_eval_find", find))
        stack.enter_context(_replaced(substitution_args._eval_dict, "find", find))
        xacro.all_includes.clear()
        xacro.init_stacks(str(root.file.absolute()))
        try:
            xacro.process_doc(dom, mappings=arguments)
        except Exception as error:  # Expressions are Python, and can raise anything.
            explained = () if skipped else _explain(error, root).problems
            raise InputError(*absent.values(), *explained) from error
        if skipped:
            raise InputError(*absent.values())
        included = [Path(name) for name in xacro.all_includes if Path(name).is_file()]
    remarks = re.sub(r"\x1b\[[\d;]*m", "", printed.getvalue()).splitlines()
    trail = ("when ", "in file:", "included from:", "instantiated from:")
    warnings += [f"{root.file}: xacro: {r}" for r in remarks if r and not r.startswith(trail)]
    warnings += map(str, absent.values())
    return Document(_from_dom(dom.documentElement), (root.file, *included), tuple(warnings))


def _mentions(element: Element, package: str) -> bool:
    return any(f"find {package})" in text for text in (element.text, *element.attributes.values()))


@contextmanager
def _replaced(namespace: dict[str, Any], name: str, value: object) -> Iterator[None]:
    original, namespace[name] = namespace[name], value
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
        return inner if inner.problems[0].file else file_error(place[0], str(inner), place[1])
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
