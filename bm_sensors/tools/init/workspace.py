"""Finds the packages that a robot needs in repositories that were cloned beside its own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_MISSING_PACKAGE = re.compile(r"cannot find '(?:\$\(find |package://)([\w-]+)")
_DEPTHS = ("", "*/", "*/*/")  # a package may be a repository, or up to two folders inside one


def neighbours_needed(messages: Iterable[str], robot: Path, searched: Sequence[Path]) -> list[Path]:
    """Return the folders beside the robot's repository that hold the packages that were missed.

    `messages` are errors and warnings. The user must choose where several folders have a package.
    """
    workspace = _workspace(robot.absolute())
    if workspace is None:
        return []
    found: list[Path] = []
    for package in dict.fromkeys(_MISSING_PACKAGE.findall("\n".join(messages))):
        holders = {
            workspace / manifest.relative_to(workspace).parts[0]
            for depth in _DEPTHS
            for manifest in workspace.glob(f"{depth}{package}/package.xml")
        }
        if len(holders) == 1:
            found += holders
    return [
        path
        for path in dict.fromkeys(found)
        if path not in searched and path not in robot.absolute().parents
    ]


def _workspace(file: Path) -> Path | None:
    """The `src` folder above a package's file, or else the folder that holds its repository."""
    packages = [folder for folder in file.parents if (folder / "package.xml").is_file()]
    if not packages:
        return None
    for folder in (packages[0], *packages[0].parents[:3]):
        if folder.name == "src":
            return folder
        if (folder / ".git").exists():
            return folder.parent
    return None
