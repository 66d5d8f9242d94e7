"""Reads the docstrings of attributes, which Python drops, from the source."""

from __future__ import annotations

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def attribute_docstring(cls: type, name: str) -> str | None:
    """Return the text below the annotation of `name`, in `cls` or the base that it comes from."""
    for base in cls.__mro__:
        if name in inspect.get_annotations(base):
            return _docstrings(base.__module__).get((base.__name__, name))
    return None


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """A module's docstrings of attributes, by class and attribute."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # it has no source
        return {}
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[node.name, name] = inspect.cleandoc(text)
    return found
