"""Parses XML as leniently as TinyXML2, which Gazebo and rviz use, and loses none of it.

lxml's recovery finds the errors, but its result is not always whole: it drops a bare `&`, every
`&lt;` after the first error, and all that follows a comment that ends in `--->`. So a document with
errors has those characters escaped and is parsed again. An error that remains, such as a missing or
mismatched end tag, is an error.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from lxml import etree

from bm_sensors.core.errors import file_error
from bm_sensors.formats.text import decode

# Comments, instructions, and any other `<!...>`, which is mostly a mistyped comment.
_NOT_CONTENT = r"<!--.*?-->|<\?.*?\?>|<!(?!--|\[CDATA\[|ENTITY|DOCTYPE[^>]*\[)[^<>]*>"
# What is never closed matches up to the end, so that the search stays linear.
_VERBATIM = r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*|<\?.*"
_TAG = r"""<[ \t]*/?[^\W\d][^<>"']*(?:(?:"[^"]*"|'[^']*')[^<>"']*)*>"""
_MARKUP = re.compile(
    rf"(?P<dropped>{_NOT_CONTENT})|(?P<verbatim>{_VERBATIM})|(?P<tag>{_TAG})|(?P<text>[^<]+)",
    re.DOTALL,
)
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_NARROW_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<[^\0]")  # in no UTF-16 or UTF-32
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_ENTITY = re.compile(r"<!ENTITY\s+%?\s*([^\s>]{0,40})")
# The errors that concern an element's content. Others lie in comments or in the declaration.
_IN_CONTENT = ("ERR_LT_IN_ATTRIBUTE", "ERR_NAME_REQUIRED", "ERR_ENTITYREF", "ERR_UNDECLARED_ENTITY")


def parse_xml(
    data: bytes, path: Path, warnings: list[str] | None = None, *, huge: bool = True
) -> Any:
    """Parse the document `data`, read from `path`, and return its lxml root. Nothing is fetched.

    `warnings` gains a line if the content is not well-formed. Without `huge`, lxml's limits on the
    depth of elements and the length of texts apply.
    """
    root, errors = _parse(data, huge)
    if root is not None and not errors and root.getroottree().docinfo.internalDTD is None:
        return root

    if _NARROW_XML.match(data):
        data = _CONTROL.sub(b" ", data)
    text = decode(data, path)
    if not text.strip():
        raise file_error(path, "the file is empty")
    text = _escaped(text)
    if "<" not in text:
        raise file_error(path, "not an XML file")
    declared = _ENTITY.search(text)
    if declared:
        line = text.count("\n", 0, declared.start()) + 1
        raise file_error(path, f"XML entities such as &{declared[1]}; are not supported", line)
    root, remaining = _parse(text.encode(), huge)
    remarks = [
        f"{path}:{error.line}: not well-formed XML, read as Gazebo would: {error.message.strip()}"
        for error in errors
        if error.type_name.startswith(_IN_CONTENT)
    ][:1]
    for error in remaining:
        if error.type_name != "ERR_DOCUMENT_END":
            raise file_error(path, f"not well-formed XML: {_cause(error)}", error.line)
        remarks.append(f"{path}:{error.line}: what follows the root element is left out")
    if root is None:
        raise file_error(path, "not an XML file")
    if warnings is not None:
        warnings += remarks
    return root


def _parse(data: bytes, huge: bool) -> tuple[Any, list[Any]]:
    """The root, if any, and the errors. Undeclared prefixes such as `gz:` are no error."""
    # Editors change a file's encoding and leave its declaration, so that is not believed.
    parser = etree.XMLParser(
        encoding="utf-8",
        recover=True,
        resolve_entities=False,
        no_network=True,
        huge_tree=huge,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError:
        root = None
    errors = [
        error
        for error in parser.error_log.filter_from_errors()
        if error.domain_name != "NAMESPACE" and error.type_name != "WAR_NS_URI"
    ]
    return root, errors


def _cause(error: Any) -> str:
    """libxml2's message, less its advice to programmers."""
    return str(error.message).partition(", use XML_PARSE")[0].strip()


def _escaped(text: str) -> str:
    """The same document with the same line numbers, in strict XML."""
    prologue, bracket, rest = _MARKUP.sub(_escaped_piece, text).partition("<")
    return "\n" * prologue.count("\n") + bracket + rest


def _escaped_piece(piece: re.Match[str]) -> str:
    if piece.lastgroup == "dropped":
        return "\n" * piece[0].count("\n")
    if piece.lastgroup == "verbatim":
        return piece[0]
    escaped = _BARE_AMPERSAND.sub("&amp;", piece[0])
    if piece.lastgroup == "text":
        return escaped.replace("]]>", "]]&gt;")
    escaped = "<" + escaped[1:].lstrip(" \t")
    # The space parts attributes that were written with none between them.
    return _QUOTED.sub(lambda value: value[0].replace("<", "&lt;") + " ", escaped)
