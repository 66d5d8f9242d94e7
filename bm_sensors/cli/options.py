"""The arguments that several commands share, and the scenario that they describe."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.core.errors import file_error

if TYPE_CHECKING:
    from bm_sensors.scenario.compiled import Scenario

ScenarioFile = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO]", help="The scenario file. By default the demo."),
]
Seed = Annotated[int | None, typer.Option(help="Use this seed in place of the scenario's.")]
Duration = Annotated[
    float | None, typer.Option(help="Use this duration, in seconds, in place of the scenario's.")
]
Threads = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Threads for ray casting. By default one for each core."),
]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a dotted key of the scenario. The value is YAML, and null removes the key.",
    ),
]
Ideal = Annotated[
    bool, typer.Option("--ideal", help="Also record each sensor's error-free values.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier recording in the folder.")]
Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="The viewer's port on 127.0.0.1. By default a free one."),
]


def xacro_arguments(texts: list[str]) -> dict[str, str]:
    """Parse the values of `--xacro-arg`: `NAME=VALUE`, or `NAME:=VALUE` as xacro takes it."""
    arguments = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (equals and name.removesuffix(":")):
            raise file_error(f"--xacro-arg {text}", "should be NAME=VALUE")
        arguments[name.removesuffix(":")] = value
    return arguments


def compile_with_flags(
    path: Path | None, sets: list[str] | None, threads: int | None, flags: dict[str, object]
) -> Scenario:
    """Compile a scenario with the command line's changes, and print its warnings.

    `flags` holds the values of flags such as `--seed` by dotted key, with None if not given.
    """
    from bm_sensors.scenario.compiler import compile_scenario
    from bm_sensors.scenario.source import Override, parse_override

    overrides = [parse_override(text) for text in sets or ()]
    for key, value in flags.items():
        if value is not None:
            overrides.append(Override(key, value, f"--{key.partition('.')[0]}"))
    scenario = compile_scenario(path, overrides, threads)
    for warning in scenario.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    return scenario
