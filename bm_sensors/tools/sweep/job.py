"""A sweep's job: what its runs share, and the checks that are made before any is recorded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.recording.offline import require_end
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override, load
from bm_sensors.tools.sweep.plan import Run, parse_distribution, parse_grid, parse_seeds, plan_runs

_MAX_TRIALS = 8  # runs compiled before anything is written


@dataclass(frozen=True)
class SweepPlan:
    """The runs of a sweep, the files that they read, and the compiler's warnings about them."""

    runs: list[Run]
    inputs: set[Path]
    warnings: list[str]


@dataclass(frozen=True)
class Job:
    """The settings that all runs of a sweep share. `scenario` is an absolute path."""

    scenario: Path
    fixed: tuple[Override, ...]
    threads: int
    ideal: bool

    def compile(self, run: Run) -> Scenario:
        """Compile the scenario with one run's seed and parameters."""
        overrides = (*self.fixed, *run.parameters, Override("seed", run.seed, "--seeds"))
        return compile_scenario(self.scenario, overrides, self.threads)

    def plan(self, seeds: str | None, grid: Sequence[str], random: Sequence[str]) -> SweepPlan:
        """List the runs for the values of `--seeds`, `--grid` and `--random`.

        A few runs are compiled, which finds most bad input before anything is written.
        """
        axes = [parse_grid(text) for text in grid]
        distributions = [parse_distribution(text) for text in random]
        varied = [axis[0] for axis in axes] + [each.draw(0) for each in distributions]
        _check_no_conflict(self.fixed, varied, has_seeds=seeds is not None)
        if seeds is None:
            seed = load(self.scenario, self.fixed).data.get("seed", 0)
            if not isinstance(seed, int):
                distributions = []  # nothing can be drawn, and the compiler reports the bad seed
            runs = plan_runs([seed], axes, distributions)
        else:
            runs = plan_runs(parse_seeds(seeds), axes, distributions)
        inputs = _named_files(runs, self.scenario.parent)
        warnings: list[str] = []
        for run in _trial_runs(runs, axes):
            compiled = self.compile(run)
            require_end(compiled)
            inputs.update(compiled.input_files())
            warnings.extend(map(str, compiled.warnings))
        return SweepPlan(runs, inputs, list(dict.fromkeys(warnings)))


def _check_no_conflict(fixed: Sequence[Override], varied: list[Override], has_seeds: bool) -> None:
    """Refuse an override that would silently undo an earlier one."""
    must_not_seed = list(varied)
    if has_seeds:
        must_not_seed += fixed
    for override in must_not_seed:
        if override.key == "seed":
            raise file_error(override.origin, "give seeds with --seeds")
    for number, later in enumerate(varied):
        for earlier in (*fixed, *varied[:number]):
            if f"{earlier.key}.".startswith(f"{later.key}."):
                raise file_error(later.origin, f"would undo {earlier.origin}")


def _trial_runs(runs: list[Run], axes: list[list[Override]]) -> Iterator[Run]:
    """A few runs that between them have as many of the grid's values as they can."""
    untried = {id(value) for axis in axes for value in axis}
    for _ in range(_MAX_TRIALS):
        run = max(runs, key=lambda run: len(untried.intersection(map(id, run.parameters))))
        yield run
        untried -= set(map(id, run.parameters))
        if not untried:
            return


def _named_files(runs: list[Run], base: Path) -> set[Path]:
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
