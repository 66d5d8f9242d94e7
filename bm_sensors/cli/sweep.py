"""`bm-sensors sweep`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.cli.options import Duration, Ideal, ScenarioFile, Sets
from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.outputs import lock_folder
from bm_sensors.core.process import stop_on_signals

if TYPE_CHECKING:
    from rich.progress import Progress

    from bm_sensors.scenario.source import Override
    from bm_sensors.tools.sweep.index import Index
    from bm_sensors.tools.sweep.plan import Run
    from bm_sensors.tools.sweep.runner import Job

_MAX_TRIALS = 8  # runs compiled before anything is written


def sweep(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to.")],
    scenario: ScenarioFile = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="N", help="A count, or seeds such as 0-9,20.")
    ] = None,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Run each of these values.")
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
        int | None, typer.Option(min=1, max=1024, help="Local ones. By default one a core.")
    ] = None,
    threads: Annotated[int, typer.Option(min=1, max=1024, help="For each run's rays.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Of your own dask cluster.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier sweep, rather than resume it.")
    ] = False,
) -> None:
    """Record a scenario over seeds, grids and random values. Repeat the command to resume."""
    from bm_sensors.core.resources import demo_scenario
    from bm_sensors.scenario.source import Override, parse_override
    from bm_sensors.tools.sweep.cluster import require_dask
    from bm_sensors.tools.sweep.index import INDEX, Index
    from bm_sensors.tools.sweep.runner import Job

    if scheduler is not None and workers is not None:
        raise file_error("--workers", "applies only to the local cluster, not with --scheduler")
    require_dask()
    fixed = [parse_override(text) for text in sets or ()]
    fixed += [] if duration is None else [Override("duration", duration, "--duration")]
    path = Path(os.path.abspath(scenario or demo_scenario()))  # noqa: PTH100 (links stay)
    job = Job(path, tuple(fixed), threads, ideal)
    runs, inputs = _plan(job, seeds, grid or [], random or [])
    index = Index(output, path, fixed, ideal, runs)
    workers = workers or max(len(os.sched_getaffinity(0)) // threads, 1)
    _record(job, index, scheduler, workers, force, inputs)

    done, total = len(index.finished), len(index.runs)
    if done + len(index.failures) < total:
        raise RunError(f"interrupted with {done:,} of {total:,} runs; repeat the command to resume")
    if index.failures:
        raise RunError(f"{total - done:,} of {total:,} runs failed; {output / INDEX} says why")
    print(f"Recorded {total:,} run{'s' * (total != 1)} in {output}")


def _plan(
    job: "Job", seeds: str | None, grid: list[str], random: list[str]
) -> tuple[list["Run"], set[Path]]:
    """The runs, and the files that they read.

    Some are compiled, to find most bad input before anything is written.
    """
    from bm_sensors.recording.offline import require_end
    from bm_sensors.scenario.source import load
    from bm_sensors.tools.sweep.plan import (
        parse_distribution,
        parse_grid,
        parse_seeds,
        plan_runs,
    )

    axes, distributions = list(map(parse_grid, grid)), list(map(parse_distribution, random))
    varied = [axis[0] for axis in axes] + [distribution.draw(0) for distribution in distributions]
    _check_apart(job.fixed, varied, seeds is not None)
    if seeds is None:
        own = load(job.scenario, job.fixed).data.get("seed", 0)
        runs = plan_runs([own], axes, distributions if isinstance(own, int) else [])
    else:
        runs = plan_runs(parse_seeds(seeds), axes, distributions)
    inputs: set[Path] = set()
    warnings: dict[str, None] = {}
    for run in _trial_runs(runs, axes):
        compiled = job.compile(run)
        require_end(compiled)
        inputs.update(compiled.input_files())
        warnings |= dict.fromkeys(map(str, compiled.warnings))
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    return runs, inputs | _named_files(runs, job.scenario.parent)


def _trial_runs(runs: list["Run"], axes: list[list["Override"]]) -> Iterator["Run"]:
    """A few runs that between them have as many of the grid's values as they can."""
    untried = {id(value) for axis in axes for value in axis}
    for _ in range(_MAX_TRIALS):
        run = max(runs, key=lambda run: len(untried.intersection(map(id, run.parameters))))
        yield run
        untried -= set(map(id, run.parameters))
        if not untried:
            return


def _named_files(runs: list["Run"], base: Path) -> set[Path]:
    """The files, and the contents of folders such as bags, that the varied values may name."""
    from bm_sensors.core.resources import expand_home

    texts: set[str] = set()
    values: list[object] = [parameter.value for run in runs for parameter in run.parameters]
    while values:
        value = values.pop()
        if isinstance(value, str):
            texts.add(value)
        elif isinstance(value, dict):
            values += value.values()
        elif isinstance(value, list):
            values += value
    files = {folder / expand_home(text) for text in texts for folder in (base, Path.cwd())}
    for path in list(files):
        with suppress(OSError, ValueError):
            files.update(path.iterdir())
    return files


def _check_apart(fixed: tuple["Override", ...], varied: list["Override"], seeded: bool) -> None:
    """A later setting would silently undo an earlier one."""
    for override in (*varied, *fixed * seeded):
        if override.key == "seed":
            raise file_error(override.origin, "give seeds with --seeds")
    for number, later in enumerate(varied):
        for earlier in (*fixed, *varied[:number]):
            if f"{earlier.key}.".startswith(f"{later.key}."):
                raise file_error(later.origin, f"would undo {earlier.origin}")


def _record(
    job: "Job", index: "Index", scheduler: str | None, workers: int, force: bool, inputs: set[Path]
) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from bm_sensors.tools.sweep.runner import run_sweep

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    try:
        index.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise file_error(index.folder, f"cannot write a sweep: {error.strerror}") from None
    try:
        with lock_folder(index.folder), stop_on_signals() as stop, bar:
            index.take_up(force, inputs)
            run_sweep(
                job, index, scheduler, workers, _Lines(index, bar), lambda: not stop.requested
            )
    except OSError as error:
        raise RunError(f"{index.folder}: the sweep stopped: {error.strerror or error}") from None


class _Lines:
    """Progress: a bar on a terminal, and otherwise a line for each run."""

    def __init__(self, index: "Index", bar: "Progress") -> None:
        self._index, self._bar = index, bar
        done, total = len(index.finished), len(index.runs)
        self._task = bar.add_task("Recording", total=total, completed=done)
        if done:
            self.note(f"Resuming: {done:,} of {total:,} runs are finished")

    def ended(self, run: "Run", failure: str | None) -> None:
        self._bar.advance(self._task)
        if failure or self._bar.disable:
            count = len(self._index.finished) + len(self._index.failures)
            values = "".join(
                f" {key}={json.dumps(value, default=str)}" for key, value in run.values().items()
            )
            outcome = f" failed: {failure}" if failure else ""
            self.note(
                f"[{count}/{len(self._index.runs)}] {run.name} seed={run.seed}{values}{outcome}"
            )

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
