"""How a command ends: signals become a request to stop, and errors an exit status."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bm_sensors.core.errors import OUT_OF_MEMORY, InputError, RunError


@dataclass
class Stop:
    requested: bool = False


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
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
