"""`bm-sensors sweep`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.cli.options import Duration, Ideal, ScenarioFile, Sets
from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.process import stop_on_signals

if TYPE_CHECKING:
    from rich.progress import Progress

    from bm_sensors.tools.sweep.folder import SweepFolder
    from bm_sensors.tools.sweep.plan import Run


def sweep(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder for the runs and their index."
        ),
    ],
    scenario: ScenarioFile = None,
    seeds: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="A count of seeds, or seeds such as 0-9,20. By default the scenario's seed.",
        ),
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="Run each of these values of a key, for each seed."),
    ] = None,
    random: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=uniform(A,B)",
            help="Draw a value for each seed. Also normal, loguniform, integers and choice.",
        ),
    ] = None,
    duration: Duration = None,
    sets: Sets = None,
    ideal: Ideal = False,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=1024, help="Local worker processes. By default one for each core."),
    ] = None,
    threads: Annotated[
        int, typer.Option(min=1, max=1024, help="Threads for each run's ray casting.")
    ] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The scheduler of your own dask cluster.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier sweep, rather than resume it.")
    ] = False,
) -> None:
    """Record a scenario over many seeds and parameters.

    \b
    Example:
      bm-sensors sweep robot.yaml -o runs --seeds 10 --grid sensors.imu.rate=100,400

    The runs are recorded in parallel. To resume an interrupted sweep, repeat the command.
    """
    from bm_sensors.core.resources import demo_scenario
    from bm_sensors.recording.sweep_folder import INDEX
    from bm_sensors.scenario.source import Override, parse_override
    from bm_sensors.tools.sweep.cluster import require_dask
    from bm_sensors.tools.sweep.folder import SweepFolder
    from bm_sensors.tools.sweep.job import Job
    from bm_sensors.tools.sweep.runner import run_sweep

    if scheduler is not None and workers is not None:
        raise file_error("--workers", "applies only to the local cluster, not with --scheduler")
    require_dask()
    fixed = [parse_override(text) for text in sets or ()]
    if duration is not None:
        fixed.append(Override("duration", duration, "--duration"))
    path = Path(os.path.abspath(scenario or demo_scenario()))  # noqa: PTH100 (links stay)
    job = Job(path, tuple(fixed), threads, ideal)
    plan = job.plan(seeds, grid or [], random or [])
    for warning in plan.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    folder = SweepFolder(output, path, fixed, ideal, plan.runs)
    workers = workers or max(len(os.sched_getaffinity(0)) // threads, 1)
    with folder.opened(force, plan.inputs), stop_on_signals() as stop, _progress_bar() as bar:
        progress = _SweepProgress(folder, bar)
        run_sweep(job, folder, scheduler, workers, progress, lambda: not stop.requested)

    done, total = len(folder.finished), len(folder.runs)
    if done + len(folder.failures) < total:
        raise RunError(f"interrupted with {done:,} of {total:,} runs; repeat the command to resume")
    if folder.failures:
        raise RunError(f"{total - done:,} of {total:,} runs failed; {output / INDEX} says why")
    print(f"Recorded {total:,} {'run' if total == 1 else 'runs'} in {output}")


def _progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


class _SweepProgress:
    """Shows a sweep's progress: a bar on a terminal, and otherwise a line for each run."""

    def __init__(self, folder: "SweepFolder", bar: "Progress") -> None:
        self._folder = folder
        self._bar = bar
        done, total = len(folder.finished), len(folder.runs)
        self._task = bar.add_task("Recording", total=total, completed=done)
        if done:
            self.note(f"Resuming: {done:,} of {total:,} runs are finished")

    def ended(self, run: "Run", failure: str | None) -> None:
        self._bar.advance(self._task)
        if failure or self._bar.disable:
            count = len(self._folder.finished) + len(self._folder.failures)
            values = "".join(
                f" {key}={json.dumps(value, default=str)}" for key, value in run.values().items()
            )
            outcome = f" failed: {failure}" if failure else ""
            self.note(
                f"[{count}/{len(self._folder.runs)}] {run.name} seed={run.seed}{values}{outcome}"
            )

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
