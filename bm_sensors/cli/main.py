"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bm_sensors.cli.devices import devices
from bm_sensors.cli.evaluate import EvaluateCommand, evaluate
from bm_sensors.cli.export import export
from bm_sensors.cli.fetch import fetch
from bm_sensors.cli.fit import fit
from bm_sensors.cli.init import init
from bm_sensors.cli.live import run, truth
from bm_sensors.cli.map import export_map
from bm_sensors.cli.options import (
    Duration,
    Force,
    Ideal,
    ScenarioFile,
    Seed,
    Sets,
    Threads,
    compile_with_flags,
)
from bm_sensors.cli.recover import recover
from bm_sensors.cli.sweep import sweep
from bm_sensors.core.errors import RunError
from bm_sensors.core.process import exit_status, stop_on_signals
from bm_sensors.core.time import SECOND

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="""Simulated robot sensors for ROS 2. With no scenario, commands use the demo.

    \b
      bm-sensors run --duration 5
      bm-sensors record robot.yaml -o out --seed 3 --set sensors.imu.rate=400
      bm-sensors report out
    """,
)

app.command()(run)
app.command()(truth)
app.command(cls=EvaluateCommand)(evaluate)
for command in (devices, fit, export):
    app.command()(command)


@app.command()
def record(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to.")],
    scenario: ScenarioFile = None,
    seed: Seed = None,
    duration: Duration = None,
    threads: Threads = None,
    sets: Sets = None,
    ideal: Ideal = False,
    force: Force = False,
) -> None:
    """Record into bags, unpaced and without ROS."""
    from rich.console import Console
    from rich.progress import Progress

    from bm_sensors.recording import offline

    compiled = compile_with_flags(scenario, sets, threads, {"seed": seed, "duration": duration})
    compiled.check_sources(live=False)
    console = Console(stderr=True)
    with (
        stop_on_signals() as stop,
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("Recording", total=compiled.duration)

        def go_on(time: int) -> bool:
            bar.update(task, completed=time)
            return not stop.requested

        finished = offline.record(compiled, output, ideal=ideal, force=force, go_on=go_on)
        bar.update(task, completed=compiled.duration if finished else None)
    if not finished:
        raise RunError(f"interrupted; {output} holds what was recorded until then")
    count = sum(device.pipeline.delivered for device in compiled.sensors.values())
    print(f"Recorded {(compiled.duration or 0) / SECOND:g} s, {count:,} measurements, in {output}")


app.command()(init)


@app.command()
def check(
    scenario: ScenarioFile = None,
    seed: Seed = None,
    duration: Duration = None,
    threads: Threads = None,
    sets: Sets = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the reports as JSON.")] = False,
) -> None:
    """Compile a scenario, and print each sensor's capability report."""
    from bm_sensors.cli.capability_text import describe
    from bm_sensors.engine.sensor_outputs import SensorOutputs
    from bm_sensors.messages.codec import codec_in_use

    compiled = compile_with_flags(scenario, sets, threads, {"seed": seed, "duration": duration})
    reports = {
        name: SensorOutputs(compiled, device, codec_in_use()).capability()
        for name, device in compiled.sensors.items()
    }
    if as_json:
        print(json.dumps({"fidelity": compiled.profile.name, "sensors": reports}, indent=2))
    else:
        verdict = f"{compiled.path} is valid, at fidelity {compiled.profile.name}."
        print(*map(describe, reports.values()), verdict, sep="\n\n")


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A recording.")]) -> None:
    """Write DIR/report.html, with a map and each sensor's plots."""
    from bm_sensors.tools.report.writer import write_report

    print(f"Wrote {write_report(folder)}")


@app.command()
def schema() -> None:
    """Print the scenario file's JSON Schema, for editors."""
    from bm_sensors.scenario.schema import json_schema
    from bm_sensors.sensors.registry import SENSOR_TYPES

    print(json.dumps(json_schema(SENSOR_TYPES.names()), indent=2))


app.command("map")(export_map)
app.command()(sweep)
app.command()(recover)
app.command()(fetch)


def main() -> None:
    with exit_status():
        app(prog_name="bm-sensors")
