"""The `evaluate` command."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from bm_sensors.core.errors import InputError
from bm_sensors.recording.layout import JUNIT, is_own_junit
from bm_sensors.recording.manifest import MANIFEST


class EvaluateCommand(TyperCommand):
    """A command that leaves no earlier verdict behind when its arguments cannot be parsed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse as usual. On a mistake, delete the verdicts that the arguments point to."""
        named = [Path(argument.removeprefix("--junit=")) for argument in args]
        wants_help = "--help" in args
        try:
            return super().parse_args(ctx, args)
        except Exception:
            if wants_help:
                raise
            candidates = [*named, *(path / JUNIT for path in named)]
            for path in filter(is_own_junit, candidates):
                with suppress(OSError):
                    path.unlink()
            raise


def evaluate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a recording, a sweep or a test.")
    ],
    limits: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A YAML file whose `evaluate` key replaces the scenario's."
        ),
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a limit, such as evaluate.robot.no_contact=true.",
        ),
    ] = None,
    junit: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write JUnit XML. By default DIR/junit.xml."),
    ] = None,
) -> None:
    """Pass or fail a recorded run against its limits.

    \b
    Example:
      bm-sensors evaluate out --set evaluate.robot.no_contact=true

    The exit status is 0 if every check passes, 1 if one fails, and 2 for bad input.
    """
    from bm_sensors.tools.evaluate.verdict import (
        clear_junit,
        describe,
        write_junit,
        write_junit_error,
    )

    path = junit or folder / JUNIT
    clear_junit(path)  # first of all, so that not even a kill leaves an earlier verdict

    from bm_sensors.tools.evaluate.checks import evaluate_folder

    try:
        verdict = evaluate_folder(folder, limits, sets or [])
    except Exception as error:
        if junit or os.path.isfile(folder / MANIFEST):  # noqa: PTH113 (which raises nothing)
            with suppress(InputError):
                write_junit_error(str(error), path)
        raise
    for warning in verdict.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(describe(verdict), flush=True)
    write_junit(verdict, path)
    if verdict.failures:
        raise typer.Exit(1)
