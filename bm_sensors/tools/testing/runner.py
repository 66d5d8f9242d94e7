"""Runs a test's trials, one after another or several at once, and judges each as it ends."""

from __future__ import annotations

import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from bm_sensors.core.errors import InputError
from bm_sensors.recording.manifest import MANIFEST
from bm_sensors.recording.testing.results import Check, Results, RunResult
from bm_sensors.ros.options import RunOptions
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.tools.testing.children import STOP_SIGNALS
from bm_sensors.tools.testing.domains import free_domains
from bm_sensors.tools.testing.trial import StackOptions, Trial

_POLL = 0.05  # s


@dataclass(frozen=True)
class Plan:
    """What a test is to run. `runs` has each run's folder within `output`, and its seed."""

    scenario: Scenario
    options: RunOptions
    stack: StackOptions
    output: Path
    runs: Sequence[tuple[str, int]]
    jobs: int
    domain: int | None
    repeat: Callable[[int], str]  # gives the command that repeats a seed


class Progress(Protocol):
    """Is told how the runs are getting on."""

    def note(self, run: str, text: str) -> None:
        """Show a line about the run with this folder."""

    def ended(self, result: RunResult) -> None:
        """Show a run's result."""


@contextmanager
def collecting_signals() -> Iterator[list[int]]:
    """Put the signals that would end this process into the yielded list instead."""
    received: list[int] = []
    numbers = list(STOP_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        numbers.remove(signal.SIGHUP)
    before = {n: signal.signal(n, lambda number, frame: received.append(number)) for n in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run_trials(plan: Plan, progress: Progress, signals: list[int]) -> Results:
    """Make the runs, and keep `test.json` up to date. When it returns or raises, none is left.

    One entry in `signals` ends the runs in order, and a second kills the stacks.
    """
    results = Results(plan.scenario.path.name, [RunResult(name) for name, _ in plan.runs])
    results.write(plan.output)
    waiting = deque(range(len(plan.runs)))
    domains = free_domains(plan.domain)
    running: dict[int, tuple[Trial, int, ExitStack]] = {}
    with ExitStack() as unfinished:
        while running or (waiting and not signals):
            if waiting and not signals and len(running) < plan.jobs:
                index = waiting.popleft()
                name, seed = plan.runs[index]
                held = unfinished.enter_context(ExitStack())
                domain, lock = next(domains)
                held.enter_context(lock)
                note = partial(progress.note, name)
                note(f"Starting the stack, with ROS_DOMAIN_ID={domain}.")
                scenario = plan.scenario.with_seed(seed)
                trial = Trial(scenario, plan.options, plan.stack, plan.output / name, domain, note)
                held.callback(trial.close)
                running[index] = trial, domain, held
            time.sleep(_POLL)
            for index, (trial, domain, held) in list(running.items()):
                if signals:
                    trial.stop(f"it was interrupted by {signal.Signals(signals[0]).name}")
                if len(signals) > 1:
                    trial.hurry()
                trial.poll()
                if trial.over:
                    held.close()
                    del running[index]
                    name, seed = plan.runs[index]
                    checks = _judge(trial, plan.output / name)
                    results.runs[index] = RunResult(name, seed, domain, checks, plan.repeat(seed))
                    results.write(plan.output)
                    progress.ended(results.runs[index])
    return results


def _judge(trial: Trial, folder: Path) -> list[Check]:
    from bm_sensors.tools.evaluate.checks import evaluate_recording

    if trial.bad_input:
        raise trial.bad_input
    failed = Check("run", "finished", False, trial.failure or "nothing was recorded")
    if not (folder / MANIFEST).exists():
        return [failed]
    try:
        checks = evaluate_recording(folder, None, []).checks
    except InputError:
        if not trial.failure:
            raise
        return [failed]  # which is why the recording cannot be judged
    if trial.failure and not any(trial.failure in check.finding for check in checks):
        checks[0] = failed  # the simulator died, and could not record the cause
    return checks
