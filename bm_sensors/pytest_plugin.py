"""The pytest fixture `bm_sensors_test`, which runs `bm-sensors test`.

pytest loads this module for every session, so it imports the rest only when the fixture is used.
"""

from __future__ import annotations

import itertools
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from bm_sensors.recording.testing.results import RunResult

_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    """What a test gave. `folder` holds its recordings and logs, and `text` is what it printed."""

    folder: Path
    runs: list[RunResult]
    passed: bool
    pass_rate: float
    text: str


class StackTester:
    """The value of the fixture. Call it once for each test of a stack."""

    def __init__(self, folder: Path) -> None:
        self._folders = (folder / f"bm_sensors_{number}" for number in itertools.count())

    def __call__(
        self,
        scenario: str | os.PathLike[str],
        command: Sequence[str | os.PathLike[str]],
        *,
        min_pass_rate: float = 1.0,
        output: str | os.PathLike[str] | None = None,
        **options: object,
    ) -> Outcome:
        """Run `bm-sensors test`, and fail the calling test if too few of its runs pass.

        `options` are the command's, such as `seeds=5`, `ready_timeout=120` or `force=True`. A list
        repeats an option, and `set` takes a mapping of dotted keys. Bad input always fails.
        """
        __tracebackhide__ = True
        from bm_sensors.recording.testing.results import read_results

        if isinstance(command, str):
            raise TypeError("give the command as a list of arguments, as no shell reads it")
        if not 0 <= min_pass_rate <= 1:
            raise ValueError(f"min_pass_rate should be from 0 to 1, not {min_pass_rate}")
        folder = Path(output or next(self._folders)).absolute()
        arguments = [str(Path(scenario).absolute()), "-o", str(folder), *_flags(options)]
        status, text = _run(["test", *arguments, "--", *map(str, command)])
        results = read_results(folder) if status in (0, 1) else None
        if results and results.passed != (status == 0):
            results = None  # an earlier test's, or the command broke after it wrote them
        if results is None or not all(run.checks for run in results.runs):
            pytest.fail(f"bm-sensors test reached no verdict:\n{text}", pytrace=False)
        if results.pass_rate < min_pass_rate:
            pytest.fail(text, pytrace=False)
        print(text)
        return Outcome(folder, results.runs, results.passed, results.pass_rate, text)


@pytest.fixture
def bm_sensors_test(tmp_path: Path) -> StackTester:
    """Test a stack against a scenario: `bm_sensors_test("robot.yaml", ["ros2", "launch", ...])`."""
    return StackTester(tmp_path)


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield f"{flag}={key}={json.dumps(item, default=os.fspath)}"
        elif name == "seeds" and isinstance(value, list | tuple | range):
            yield f"{flag}=" + ",".join(f"{seed}-{seed}" for seed in value)
        elif isinstance(value, list | tuple):
            yield from (f"{flag}={item}" for item in value)
        elif value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def _run(arguments: Sequence[str]) -> tuple[int, str]:
    """Return the command's status and output. It ends its stack even if pytest is cut short."""
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    with subprocess.Popen(
        [sys.executable, "-m", "bm_sensors.cli", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,  # so that Ctrl-C reaches it once, through us
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM)),
    ) as process:
        try:
            text = process.communicate()[0]
        except BaseException:
            process.terminate()
            print(process.communicate()[0])
            raise
    return process.returncode, text
