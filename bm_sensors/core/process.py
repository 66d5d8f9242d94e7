"""How a command ends: signals become a request to stop, and errors an exit status."""

from __future__ import annotations

import ctypes
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from bm_sensors.core.errors import OUT_OF_MEMORY, InputError, RunError

_SIGEV_THREAD = 2


@dataclass
class Stop:
    """A flag that a signal handler sets, and that a loop reads between its steps."""

    requested: bool = False


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Make SIGINT and SIGTERM set the yielded flag, in place of ending the process."""
    stop = Stop()

    def request(number: int, frame: object) -> None:
        stop.requested = True

    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def exit_status() -> Iterator[None]:
    """End the process with a plain message: 2 for bad input and 1 for a failed run."""
    try:
        yield
    except InputError as error:
        print(*(f"error: {problem}" for problem in error.problems), sep="\n", file=sys.stderr)
        raise SystemExit(2) from None
    except RunError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except MemoryError:
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


class _TimerEvent(ctypes.Structure):
    """Linux's `struct sigevent`. The padding is at least what is left of its 64 bytes."""

    _fields_ = (
        ("argument", ctypes.c_int),
        ("rest_of_argument", ctypes.c_char * (ctypes.sizeof(ctypes.c_void_p) - 4)),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("function", ctypes.c_void_p),
        ("padding", ctypes.c_char * 48),
    )


def exit_within(seconds: int, status: int) -> None:
    """End the process with `status` if it is still there after `seconds`. Only on Linux.

    A timer of the C library calls `_exit`. No Python thread or signal handler would run while
    native code hangs with the interpreter's lock, or once the interpreter has shut down.
    """
    if sys.platform != "linux":
        return
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):  # its reader is gone, or it is closed
            stream.flush()
    library = ctypes.CDLL(None)
    if not hasattr(library, "timer_create"):  # before glibc 2.34
        library = ctypes.CDLL("librt.so.1")
    end = ctypes.cast(library._exit, ctypes.c_void_p)
    event = _TimerEvent(argument=status, notify=_SIGEV_THREAD, function=end)
    timer = ctypes.c_void_p()
    if library.timer_create(time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(timer)) == 0:
        once = (ctypes.c_long * 4)(0, 0, seconds, 0)  # no interval, then the delay; each s and ns
        library.timer_settime(timer, 0, once, None)


@contextmanager
def exit_afterwards(grace: int) -> Iterator[None]:
    """Run a process's last block, and report how it ended.

    The process then has `grace` seconds to clean up and exit.
    """
    status = 0
    try:
        with exit_status():
            yield
    except SystemExit as ending:
        if isinstance(ending.code, int):
            status = ending.code
        elif ending.code is not None:  # a message
            status = 1
        raise
    except Exception:
        status = 1
        traceback.print_exc()  # now, as the clean-up may never let it reach the interpreter
        raise SystemExit(status) from None
    finally:
        exit_within(grace, status)
