"""The `devices` command."""

from __future__ import annotations

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bm_sensors.scenario.catalogue import Entry


def devices(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="A device's name or file. Without it, all are listed."
        ),
    ] = None,
) -> None:
    """List the ready-made sensor devices, or describe one.

    \b
    Examples:
      bm-sensors devices
      bm-sensors devices vlp16

    A description gives each figure with its source.
    """
    from bm_sensors.scenario.catalogue import find_device, read_device, shipped_devices

    if name is not None:
        print(_describe(read_device(find_device(name, Path))))
        return
    entries = {name: read_device(file) for name, file in shipped_devices().items()}
    kinds = {name: str(entry.keys.data["type"]) for name, entry in entries.items()}
    name_width = max(map(len, kinds), default=0)
    type_width = max(map(len, kinds.values()), default=0)
    for name in sorted(entries, key=kinds.__getitem__):
        print(f"{name:{name_width}}  {kinds[name]:{type_width}}  {entries[name].description}")
    print("\nUse one with `device: NAME`. `bm-sensors devices NAME` gives its figures and sources.")


def _describe(entry: Entry) -> str:
    from bm_sensors.scenario.catalogue import is_estimate

    by_source: dict[str, list[str]] = {}
    for key, value, source in entry.figures():
        text = textwrap.shorten(json.dumps(value, ensure_ascii=False), 200, placeholder=" ...")
        by_source.setdefault(source or "No source given", []).append(f"  {key}: {text}")
    title = f"{entry.file.stem} ({entry.keys.data['type']}): {entry.description}"
    lines = [title.removesuffix(": "), str(entry.file)]
    for source in sorted(by_source, key=is_estimate):
        lines += ["", textwrap.fill(source, 100), *by_source[source]]
    return "\n".join(lines)
