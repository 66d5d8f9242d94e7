"""Reads all of YAML 1.2 with ruamel.yaml, and words the errors in it."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from bm_sensors.core.errors import InputError, Key, Problem, file_error

_MAX_REPEATED = 200_000  # values; aliases let a small file expand without bound
_VALUE_LENGTH = 100  # characters of text that count as one value
_MAX_DEPTH = 40
_TAG = "tag:yaml.org,2002:"
_DUPLICATE = "!bm_sensors/duplicate"  # marks a repeated key until its whole path is known


def read_full(text: str, file: Path | str) -> tuple[Any, dict[Key, int]]:
    """Return a text's data and the line of each key. Errors are attributed to `file`."""
    yaml = YAML(typ="rt")
    yaml.Constructor = _Constructor
    yaml.max_depth = _MAX_DEPTH + 1
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", YAMLWarning)  # such as for a redefined anchor
            loaded = yaml.load(text)
        return _with_lines(loaded, file, len(text) + _MAX_REPEATED)
    except MarkedYAMLError as error:
        raise _syntax_error(error, file) from None
    except (YAMLError, AssertionError, ValueError, OverflowError, TypeError) as error:
        # ruamel raises the built-in ones for an unknown version, a bad escape or a wrong tag.
        raise file_error(file, "not valid YAML: " + str(error).partition("\n")[0]) from None
    except RecursionError:
        raise file_error(file, f"nested more than {_MAX_DEPTH} deep") from None


def _syntax_error(error: MarkedYAMLError, file: Path | str) -> InputError:
    cause = f"not valid YAML: {error.problem}"
    if "maximum depth" in cause:
        cause = f"nested more than {_MAX_DEPTH} deep"
    elif "'\\t'" in cause:
        cause += "; indent with spaces, not tabs"
    elif error.context and error.context_mark:
        cause += f" ({error.context}, line {error.context_mark.line + 1})"
    return file_error(file, cause, error.problem_mark.line + 1 if error.problem_mark else None)


class _Constructor(RoundTripConstructor):
    """The round-trip loader's constructor, except that keys and dates stay as typed.

    ruamel.yaml has no options for that, nor for the lines of merged keys. So this overrides two of
    its methods and reads its `recursive_objects`, and `requirements.txt` bounds its version.
    """

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node in self.recursive_objects:
            raise RecursionError  # ruamel would put None in place of an alias to its own parent
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise _node_error(f"cannot read this as {node.tag}", node) from None

    def flatten_mapping(self, node: Any) -> list[Any]:
        """Puts the entries that `<<` merges in front of the mapping's own, each with its line."""
        if not isinstance(node, MappingNode):
            raise _node_error("only mappings can be merged with <<", node)
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for name, value in node.value:
            if not isinstance(name, ScalarNode):
                raise _node_error("a key must be a plain name", name)
            if name.tag == _TAG + "merge":
                sources = value.value if isinstance(value, SequenceNode) else [value]
                for source in sources:
                    self.flatten_mapping(source)
                    merged = {entry[0].value: entry for entry in source.value} | merged
                continue
            if name.value in own:
                first = own[name.value][0].start_mark.line + 1
                value = ScalarNode(_DUPLICATE, str(first), name.start_mark)
            own[name.value] = (ScalarNode(_TAG + "str", name.value, name.start_mark), value)
        node.value = list((merged | own).values())
        return []

    def construct_text(self, node: Any) -> str:
        """Plain text. The round-trip scanner marks the folds of a `>` block with a bell."""
        text: str = SafeConstructor.construct_scalar(self, node)
        if node.style == ">":
            return text.replace("\a", "")
        return text


_Constructor.add_constructor(
    _DUPLICATE, lambda _, node: Problem(f"duplicate key, first given on line {node.value}")
)
_Constructor.add_constructor(_TAG + "str", _Constructor.construct_text)
_Constructor.add_constructor(_TAG + "timestamp", _Constructor.construct_text)
_Constructor.add_constructor(_TAG + "bool", SafeConstructor.construct_yaml_bool)
_Constructor.add_constructor(_TAG + "int", SafeConstructor.construct_yaml_int)
_Constructor.add_constructor(_TAG + "float", SafeConstructor.construct_yaml_float)


def _node_error(cause: str, node: Node) -> ConstructorError:
    return ConstructorError(problem=cause, problem_mark=node.start_mark)


def _with_lines(loaded: Any, file: Path | str, budget: int) -> tuple[Any, dict[Key, int]]:
    """Copies the loader's containers into plain ones, of `budget` values at most."""
    key_lines: dict[Key, int] = {}

    def plain(value: Any, key: Key, line: int) -> Any:
        nonlocal budget
        budget -= 1
        if isinstance(value, str):
            budget -= len(value) // _VALUE_LENGTH
        if budget < 0:
            cause = f"through aliases it expands to more than {_MAX_REPEATED:,} values"
            raise file_error(file, cause, line)
        if len(key) > _MAX_DEPTH:
            raise file_error(file, f"nested more than {_MAX_DEPTH} deep", line)
        if key:
            key_lines[key] = line
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Problem):
            raise InputError(replace(value, file=file, line=line, key=key))
        if not (isinstance(value, dict | list) and hasattr(value, "lc")):
            raise InputError(Problem("not valid YAML: this tag is not supported", file, line, key))
        lines = {part: mark[0] + 1 for part, mark in (value.lc.data or {}).items()}
        if isinstance(value, list):
            return [plain(item, (*key, i), lines.get(i, line)) for i, item in enumerate(value)]
        return {k: plain(item, (*key, k), lines.get(k, line)) for k, item in value.items()}

    return plain(loaded, (), 1), key_lines
