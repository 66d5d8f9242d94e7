"""What a test prints: progress, each run's verdict, and the pass rate."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from bm_sensors.recording.testing.results import Results, RunResult
from bm_sensors.tools.evaluate.verdict import Verdict, describe, describe_check
from bm_sensors.tools.testing.logs import SIMULATOR_LOG, STACK_LOG, last_lines

_TAIL = 20  # lines of the stack's log
_MAX_WARNINGS = 5
_WARNING = re.compile(r"\[(?:WARN|ERROR)\] \[[\d.]+\] \[[^\]]*\]: (.*)")


class Summary:
    """Prints the course of a test whose folder is `output`."""

    def __init__(self, output: Path) -> None:
        self._output = output

    def note(self, run: str, text: str) -> None:
        """Show a line of progress."""
        _print(text if run == "." else f"{run}: {text}", sys.stderr)

    def ended(self, result: RunResult) -> None:
        """Show a run's verdict: all of it for the only run, and otherwise its failures."""
        if not result.passed:
            self._show_logs(self._output / result.folder)
        if result.folder == ".":
            _print(describe(Verdict("", result.checks)), sys.stdout)
            return
        lines = [f"{'pass' if result.passed else 'FAIL'}  seed {result.seed}, in {result.folder}"]
        lines += ["  " + describe_check(check) for check in result.checks if not check.passed]
        _print("\n".join(lines), sys.stdout)

    def conclude(self, results: Results) -> None:
        """Show how to repeat each failure and, for several seeds, the pass rate."""
        lines = []
        for run in results.runs:
            if run.checks and not run.passed:
                lines += [f"To repeat seed {run.seed}:", f"  {run.repeat}"]
        if results.runs[0].folder != ".":
            passed = sum(run.passed for run in results.runs)
            lines.append(
                f"Passed {passed} of {len(results.runs)} seeds ({100 * results.pass_rate:.3g} %)."
            )
            if left := sum(not run.checks for run in results.runs):
                lines[-1] += f" {left} did not run."
        if lines:
            _print("\n".join(lines), sys.stdout)

    def _show_logs(self, folder: Path) -> None:
        path = folder / STACK_LOG
        tail = last_lines(path)[-_TAIL:]
        lines = [f"The end of {path}:" if tail else f"The stack wrote nothing to {path}."]
        lines += [f"  | {line}" for line in tail]
        found = map(_WARNING.match, last_lines(folder / SIMULATOR_LOG))
        warnings = list(dict.fromkeys(match[1] for match in found if match))
        lines += [f"The simulator warned: {text}" for text in warnings[:_MAX_WARNINGS]]
        _print("\n".join(lines), sys.stdout)


def _print(text: str, stream: TextIO) -> None:
    """A closed terminal or pipe must not keep the test from cleaning up and writing its verdict."""
    with suppress(OSError):
        encoding = stream.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
