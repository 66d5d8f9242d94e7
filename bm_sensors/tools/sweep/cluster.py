"""The dask.distributed cluster of a sweep: the user's, or a local one on loopback."""

from __future__ import annotations

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory
from typing import Any

from bm_sensors.core.errors import RunError, file_error

_CONNECT_TIMEOUT = 10  # s
_LOCAL = {
    # Dask always opens an HTTP port in each process. Without routes it serves nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Workers fork from one process that has done the imports, which take seconds.
    "distributed.worker.multiprocessing-method": "forkserver",
    # Its default makes every large array a fresh request to the kernel.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


def require_dask() -> None:
    """Raise `RunError` if the optional dask.distributed package is not installed."""
    if find_spec("distributed") is None:
        raise RunError("a sweep needs dask.distributed: pip install distributed")


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Any]:
    """Yield a `distributed.Client` of the given scheduler, or else of a new local cluster."""
    import dask
    from distributed import Client

    with ExitStack() as stack:
        # It logs each stopped worker with a traceback. What matters reaches the runs' results.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        if scheduler is not None:
            try:
                client = Client(scheduler, timeout=_CONNECT_TIMEOUT, set_as_default=False)
            except (ValueError, TypeError) as error:
                raise file_error(f"--scheduler {scheduler}", f"cannot be used: {error}") from None
            except OSError:
                cause = f"no dask scheduler answers at {scheduler} within {_CONNECT_TIMEOUT} s"
                raise RunError(cause) from None
        else:
            scratch = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            stack.enter_context(dask.config.set(_LOCAL | {"temporary-directory": scratch}))
            client = Client(stack.enter_context(_local_cluster(workers)), set_as_default=False)
        yield stack.enter_context(client)


def _local_cluster(workers: int) -> Any:
    """Start the workers with SIGINT blocked, since Ctrl-C reaches the whole process group."""
    from distributed import LocalCluster
    from distributed.utils import get_mp_context

    get_mp_context().set_forkserver_preload(["distributed", "bm_sensors.tools.sweep.runner"])
    resource_tracker.ensure_running()  # which clears the mask when it starts
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            # A scheduler runs any code that it is sent, and loopback is open to every user.
            security=True,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
