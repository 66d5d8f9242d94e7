"""The `export` command."""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from bm_sensors.core.errors import file_error


class Format(str, Enum):
    coco = "coco"
    kitti = "kitti"
    euroc = "euroc"
    tum = "tum"


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A recording, or a sweep.")],
    layout: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="The dataset's.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A new or empty folder.")
    ],
    sensor: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Export only these sensors.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Label only these classes.")
    ] = None,
) -> None:
    """Write a recording or a sweep as a COCO, KITTI, EuRoC or TUM dataset."""
    from bm_sensors.tools.export import dataset
    from bm_sensors.tools.export.output import new_output

    if classes and layout in (Format.euroc, Format.tum):
        raise file_error("--class", f"{layout.value} holds no labels")
    with new_output(output) as written:
        frames = dataset.export(folder, layout.value, written, sensor or [], classes or [])
    for note in dict.fromkeys(written.notes):
        print(f"note: {note}", file=sys.stderr)
    print(f"Exported {frames:,} frames as {layout.value} in {output}")
