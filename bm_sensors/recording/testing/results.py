"""`test.json`: the results of `bm-sensors test`, for scripts and for the pytest fixture."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import write_atomically
from bm_sensors.recording.layout import RESULTS, RESULTS_PRODUCER, is_own_results
from bm_sensors.recording.sweep_folder import run_name

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Check:
    """The outcome of one check. `finding` says what was measured, or why it failed."""

    subject: str  # an entity, or the run
    name: str
    passed: bool
    finding: str


@dataclass(frozen=True)
class RunResult:
    """One run of a test. Until it has ended it has no checks, and no seed, which is truth."""

    folder: str  # within the test's, or "." for the only run of a test without `--seeds`
    seed: int | None = None
    domain: int | None = None
    checks: list[Check] = field(default_factory=list)
    repeat: str = ""  # the shell command that runs it again

    @property
    def passed(self) -> bool:
        """Whether it has been judged, and no check failed."""
        return bool(self.checks) and all(check.passed for check in self.checks)


@dataclass(frozen=True)
class Results:
    """All the runs that a test was to make."""

    scenario: str  # the file's name
    runs: list[RunResult]

    @property
    def passed(self) -> bool:
        """Whether every run passed."""
        return all(run.passed for run in self.runs)

    @property
    def pass_rate(self) -> float:
        """The share of the runs that passed."""
        return sum(run.passed for run in self.runs) / len(self.runs)

    def write(self, folder: Path) -> None:
        """Replace the file in `folder`, in one step."""
        data = {
            "producer": RESULTS_PRODUCER,
            "format_version": _FORMAT_VERSION,
            "scenario": self.scenario,
            "passed": self.passed,
            "pass_rate": self.pass_rate,
            "runs": [{"passed": run.passed} | asdict(run) for run in self.runs],
        }
        write_atomically(folder / RESULTS, json.dumps(data, indent=1).encode() + b"\n")


def read_results(folder: Path) -> Results | None:
    """Read the results in a test's folder. Returns None if it has none."""
    path = folder / RESULTS
    if not is_own_results(path):
        return None
    try:
        data = json.loads(path.read_bytes())
        if data["format_version"] != _FORMAT_VERSION:
            raise file_error(path, "this format needs a newer bm_sensors")
        runs = [
            RunResult(
                # From its position, so that an edited file cannot name another path.
                "." if row["folder"] == "." else run_name(number),
                row["seed"],
                row["domain"],
                [Check(**check) for check in row["checks"]],
                row["repeat"],
            )
            for number, row in enumerate(data["runs"])
        ]
        if not runs:
            raise ValueError("it lists no run")
        return Results(str(data["scenario"]), runs)
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise file_error(path, f"damaged: {error}") from None
