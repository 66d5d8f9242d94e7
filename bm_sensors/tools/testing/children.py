"""The processes that a test forks: the stack's keeper, and the simulator."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1


def fork(work: Callable[[Connection], None]) -> tuple[BaseProcess, Connection]:
    """Run `work` in a fork, and return that with a pipe to it.

    The fork has a session of its own, so that only this process hears Ctrl-C and can end things in
    order. It gets SIGTERM if this process dies, however that happens.
    """
    parent = os.getpid()
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def main() -> None:
        ours.close()
        os.setsid()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        if os.getppid() == parent:
            work(theirs)

    process = context.Process(target=main)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until it has its own handlers
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    theirs.close()
    return process, ours


def how_it_ended(status: int) -> str:
    """Put an exit status in words. A negative one is a signal."""
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
