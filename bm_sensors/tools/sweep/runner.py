"""Records the runs of a sweep on a dask cluster.

A worker records into a staging folder, and renames the result into place. The scheduler gives a
lost worker's run to another, whose bytes are the same. Workers stop when the staging folder goes.
"""

from __future__ import annotations

import gc
import shutil
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from bm_sensors.core.errors import InputError, RunError
from bm_sensors.core.resources import package_version
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording import offline
from bm_sensors.scenario.compiler import Scenario, compile_scenario
from bm_sensors.scenario.source import Override
from bm_sensors.tools.sweep.cluster import connect
from bm_sensors.tools.sweep.index import Index
from bm_sensors.tools.sweep.plan import Run

STAGING = ".unfinished"
_POLL = 0.1  # s
_ONE_AT_A_TIME = threading.Lock()  # xacro keeps its state in globals


class Watcher(Protocol):
    def ended(self, run: Run, failure: str | None) -> None: ...

    def note(self, text: str) -> None: ...


@dataclass(frozen=True)
class Job:
    """What all runs share. Paths are absolute."""

    scenario: Path
    fixed: tuple[Override, ...]
    threads: int
    ideal: bool

    def compile(self, run: Run) -> Scenario:
        overrides = (*self.fixed, *run.parameters, Override("seed", run.seed, "--seeds"))
        return compile_scenario(self.scenario, overrides, self.threads)


def run_sweep(
    job: Job,
    index: Index,
    scheduler: str | None,
    workers: int,
    watcher: Watcher,
    go_on: Callable[[], bool],
) -> None:
    """Record what `index` lacks, and keep it up to date."""
    waiting = deque(run for run in index.runs if run.name not in index.finished)
    staging = index.folder.absolute() / STAGING / uuid.uuid4().hex
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, staging.parent, ignore_errors=True)  # once workers have ended
        if waiting:
            # An earlier sweep is replaced only once there is a cluster to record on.
            client = stack.enter_context(connect(scheduler, min(workers, len(waiting))))
            if not go_on():
                return
            index.make_room()
        index.write()
        stack.callback(index.write)
        with _staged(staging):
            if waiting:
                _Dispatcher(client, job, index, staging, watcher).run(waiting, go_on)


@contextmanager
def _staged(staging: Path) -> Iterator[None]:
    shutil.rmtree(staging.parent, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield
    finally:
        shutil.rmtree(staging.parent, ignore_errors=True)


class _Dispatcher:
    """Hands out one run for each worker. A run that was queued on a worker when another killed it
    would share the blame, and the scheduler gives up on a run that is blamed four times."""

    def __init__(self, client: Any, job: Job, index: Index, staging: Path, watch: Watcher) -> None:
        self._client, self._job, self._index = client, job, index
        self._staging, self._watcher = staging, watch
        self._running: dict[Any, Run] = {}
        self._workers: set[str] | None = None
        self._next_write = 0.0

    def run(self, waiting: deque[Run], go_on: Callable[[], bool]) -> None:
        software, news = _software(), threading.Event()
        while (waiting or self._running) and go_on():
            room = max(self._count_workers(), 1) - len(self._running)
            for _ in range(min(room, len(waiting))):
                run = waiting.popleft()
                order = _Order(self._job, run, self._staging, software)
                key = f"{run.name}-{self._staging.name}"
                future = self._client.submit(_record_run, order, key=key)
                future.add_done_callback(lambda _: news.set())
                self._running[future] = run
            news.wait(_POLL)
            news.clear()
            for future in [future for future in self._running if future.done() and go_on()]:
                self._collect(future)

    def _count_workers(self) -> int:
        try:
            workers = set(self._client.nthreads()) if self._client.status == "running" else None
        except (OSError, RuntimeError):
            workers = None
        if workers is None:
            raise RunError("the scheduler is gone; repeat the command to resume")
        if self._workers is None and not workers:
            self._watcher.note("the scheduler has no workers yet; waiting for one")
        elif self._workers and self._workers - workers:
            self._watcher.note("a worker was lost; its run starts again")
        self._workers = workers
        return len(workers)

    def _collect(self, future: Any) -> None:
        import distributed

        try:
            failure: str | None = future.result(timeout=10 * _POLL)
        except distributed.TimeoutError:
            return  # its worker went with the result, so it runs again
        except distributed.CancelledError:
            raise RunError("the scheduler is gone; repeat the command to resume") from None
        except distributed.KilledWorker:
            failure = "every worker that took it died, perhaps for lack of memory"
        except Exception as error:  # whatever a worker raised, where the other runs can go on
            failure = f"{type(error).__name__}: {error}"
        run = self._running.pop(future)
        future.release()
        if failure is None:
            self._index.accept(run.name)
        else:
            self._index.failures[run.name] = failure
        if (began := time.monotonic()) > self._next_write:
            self._index.write()
            self._next_write = began + 20 * (time.monotonic() - began)  # a long index is slow
        self._watcher.ended(run, failure)


@dataclass(frozen=True)
class _Order:
    job: Job
    run: Run
    staging: Path
    software: str


def _software() -> str:
    return f"bm_sensors {package_version()} with the messages of {codec_in_use().distribution}"


def _record_run(order: _Order) -> str | None:
    """On a worker. Returns the cause, if it fails."""
    staging, target = order.staging, order.staging.parents[1] / order.run.name
    attempt = staging / f"{order.run.name}.{uuid.uuid4().hex}"
    if order.software != _software():
        return f"the worker has {_software()}, not {order.software}"
    if not staging.is_dir():
        return f"the worker does not see {target.parent}, which must be shared under that path"
    with _ONE_AT_A_TIME:
        try:
            if target.exists():
                return None
            for abandoned in staging.glob(f"{order.run.name}.*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            scenario = order.job.compile(order.run)
            attempt.mkdir()
            if not offline.record(scenario, attempt, ideal=order.job.ideal, go_on=_while(attempt)):
                return "stopped"
            attempt.rename(target)
        except (InputError, RunError, OSError) as error:
            cause = error.__cause__ or error
            return f"cannot write: {cause.strerror}" if isinstance(cause, OSError) else str(error)
        finally:
            shutil.rmtree(attempt, ignore_errors=True)
            gc.collect()  # the last run's scene, which Python does not know to be large
    return None


def _while(folder: Path) -> Callable[[int], bool]:
    """Whether it still exists, looked up now and then."""
    next_look = 0.0

    def go_on(_: int) -> bool:
        nonlocal next_look
        if time.monotonic() < next_look:
            return True
        next_look = time.monotonic() + _POLL
        return folder.is_dir()

    return go_on
