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
from bm_sensors.tools.sweep.cluster import connect
from bm_sensors.tools.sweep.folder import SweepFolder
from bm_sensors.tools.sweep.job import Job
from bm_sensors.tools.sweep.plan import Run

STAGING = ".unfinished"
_POLL = 0.1  # s
_ONE_AT_A_TIME = threading.Lock()  # xacro keeps its state in globals


class ProgressListener(Protocol):
    """Whatever shows a sweep's progress to the user."""

    def ended(self, run: Run, failure: str | None) -> None:
        """Report that a run has finished, or has failed for the given cause."""

    def note(self, text: str) -> None:
        """Report an event on the cluster, such as a lost worker."""


def run_sweep(
    job: Job,
    folder: SweepFolder,
    scheduler: str | None,
    workers: int,
    progress: ProgressListener,
    go_on: Callable[[], bool],
) -> None:
    """Record the runs that `folder` lacks, for as long as `go_on` returns true.

    Without the address of a `scheduler`, a local cluster of `workers` processes is started.
    """
    waiting = deque(run for run in folder.runs if run.name not in folder.finished)
    staging = folder.path.absolute() / STAGING / uuid.uuid4().hex
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, staging.parent, ignore_errors=True)  # once workers have ended
        if waiting:
            # An earlier sweep is replaced only once there is a cluster to record on.
            client = stack.enter_context(connect(scheduler, min(workers, len(waiting))))
            if not go_on():
                return
            folder.delete_replaced()
        folder.write_index()
        stack.callback(folder.write_index)
        with _staged(staging):
            if waiting:
                _Dispatcher(client, job, folder, staging, progress).run(waiting, go_on)


@contextmanager
def _staged(staging: Path) -> Iterator[None]:
    shutil.rmtree(staging.parent, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield
    finally:
        shutil.rmtree(staging.parent, ignore_errors=True)


class _Dispatcher:
    """Submits runs to the cluster, at most one for each worker.

    A run that was queued on a worker when another run killed it would share the blame, and the
    scheduler gives up on a run that is blamed four times.
    """

    def __init__(
        self, client: Any, job: Job, folder: SweepFolder, staging: Path, progress: ProgressListener
    ) -> None:
        self._client = client
        self._job = job
        self._folder = folder
        self._staging = staging
        self._progress = progress
        self._running: dict[Any, Run] = {}
        self._workers: set[str] | None = None
        self._next_write = 0.0

    def run(self, waiting: deque[Run], go_on: Callable[[], bool]) -> None:
        software, any_done = _software(), threading.Event()
        while (waiting or self._running) and go_on():
            room = max(self._count_workers(), 1) - len(self._running)
            for _ in range(min(room, len(waiting))):
                run = waiting.popleft()
                task = _Task(self._job, run, self._staging, software)
                key = f"{run.name}-{self._staging.name}"
                future = self._client.submit(_record_run, task, key=key)
                future.add_done_callback(lambda _: any_done.set())
                self._running[future] = run
            any_done.wait(_POLL)
            any_done.clear()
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
            self._progress.note("the scheduler has no workers yet; waiting for one")
        elif self._workers and self._workers - workers:
            self._progress.note("a worker was lost; its run starts again")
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
            self._folder.accept(run.name)
        else:
            self._folder.failures[run.name] = failure
        began = time.monotonic()
        if began > self._next_write:
            self._folder.write_index()
            self._next_write = began + 20 * (time.monotonic() - began)  # a long index is slow
        self._progress.ended(run, failure)


@dataclass(frozen=True)
class _Task:
    job: Job
    run: Run
    staging: Path
    software: str


def _software() -> str:
    return f"bm_sensors {package_version()} with the messages of {codec_in_use().distribution}"


def _record_run(task: _Task) -> str | None:
    """Record one run on a worker. Returns the cause if it fails."""
    staging, target = task.staging, task.staging.parents[1] / task.run.name
    attempt = staging / f"{task.run.name}.{uuid.uuid4().hex}"
    if task.software != _software():
        return f"the worker has {_software()}, not {task.software}"
    if not staging.is_dir():
        return f"the worker does not see {target.parent}, which must be shared under that path"
    with _ONE_AT_A_TIME:
        try:
            if target.exists():
                return None
            for abandoned in staging.glob(f"{task.run.name}.*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            scenario = task.job.compile(task.run)
            attempt.mkdir()
            if not offline.record(
                scenario, attempt, ideal=task.job.ideal, go_on=_while_exists(attempt)
            ):
                return "stopped"
            attempt.rename(target)
        except (InputError, RunError, OSError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, OSError):
                return f"cannot write: {cause.strerror}"
            return str(error)
        finally:
            shutil.rmtree(attempt, ignore_errors=True)
            gc.collect()  # the last run's scene, which Python does not know to be large
    return None


def _while_exists(folder: Path) -> Callable[[int], bool]:
    """Return a `go_on` callback that stops a recording once `folder` has been deleted."""
    next_look = 0.0

    def go_on(_: int) -> bool:
        nonlocal next_look
        if time.monotonic() < next_look:
            return True
        next_look = time.monotonic() + _POLL
        return folder.is_dir()

    return go_on
