"""The errors that users see, and the places they point to."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

Key = tuple[str | int, ...]
ProblemKind = Literal["missing_asset", "unreadable_asset", "xacro_forbidden"]

OUT_OF_MEMORY = (
    "out of memory; use meshes and maps with less detail, smaller images, or a machine with more"
)
_MAX_CHOICES = 24  # valid names that one message lists


@dataclass(frozen=True)
class Problem:
    """One mistake in the input, with its place. `file` may also be a flag, such as `--set`."""

    cause: str
    file: Path | str | None = None
    line: int | None = None
    key: Key = ()
    kind: ProblemKind | None = None  # for the few that a caller must tell from the others

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        return ": ".join(part for part in (place, key.removeprefix("."), self.cause) if part)


class InputError(Exception):
    """Bad input, with every problem that was found. Commands exit with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    def of_kind(self, kind: ProblemKind) -> InputError:
        """The same error, with each of its problems marked as being of this kind."""
        return InputError(*(replace(problem, kind=kind) for problem in self.problems))


class RunError(Exception):
    """A run that failed after it began. Commands exit with status 1."""


def file_error(file: Path | str, cause: str, line: int | None = None) -> InputError:
    """Make the error for a problem in a file, or in the value of a command's flag."""
    return InputError(Problem(cause, file, line))


def setting_error(cause: str, *key: str | int) -> InputError:
    """Make the error for a problem in a setting.

    Callers add the outer keys with `under`, and the compiler adds the file and line.
    """
    return InputError(Problem(cause, key=key))


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Put `key` in front of the keys of the problems that the block raises.

    A problem that lies in another file keeps that file and line in its text.
    """
    try:
        yield
    except InputError as error:
        raise InputError(*(_nested(problem, key) for problem in error.problems)) from None


def _nested(problem: Problem, key: Key) -> Problem:
    if problem.file is None:
        return replace(problem, line=None, key=key + problem.key)
    return Problem(str(problem), key=key, kind=problem.kind)


class Problems:
    """Collects the problems of independent parts, so that one attempt reports them all."""

    def __init__(self) -> None:
        self._found: list[Problem] = []

    @contextmanager
    def under(self, *key: str | int) -> Iterator[None]:
        """Keep the problems that the block raises, with `key` in front, and carry on."""
        try:
            with under(*key):
                yield
        except InputError as error:
            self._found.extend(error.problems)

    def raise_any(self) -> None:
        """Raise one `InputError` with all the problems so far, if there are any."""
        if self._found:
            raise InputError(*self._found)


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest valid name or else all of them."""
    names = sorted(valid)
    plain = unicodedata.normalize("NFKC", str(name)).lower()
    nearest = [choice for choice in names if choice.lower() == plain]
    nearest = nearest or difflib.get_close_matches(plain, names, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} '{name}'; did you mean '{nearest[0]}'?"
    if not names:
        return f"unknown {kind} '{name}'; there are none"
    choices = ", ".join(names[:_MAX_CHOICES])
    if len(names) > _MAX_CHOICES:
        choices += ", ..."
    return f"unknown {kind} '{name}'; choose from {choices}"
