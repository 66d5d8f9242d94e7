"""The executables' entry points. They import nothing slow until Ctrl-C has been made quiet."""

from __future__ import annotations

import gc
import os
import signal
import sys
from importlib import import_module
from types import FrameType


def main() -> None:
    """Start the `bm-sensors` command."""
    _start("bm_sensors.cli.main", "main")


def world_node() -> None:
    """Start the world node, as a launch file does."""
    _start("bm_sensors.cli.world_node", "main")


def sensor_node() -> None:
    """Start one isolated sensor's node, as a launch file does."""
    _start("bm_sensors.ros.entry", "sensor_main")


def _start(module: str, function: str) -> None:
    """Import a module and call its function, so that Ctrl-C never prints a traceback."""
    # Full collections would take a tenth of the start-up, scanning modules that stay to the end.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would look through every package
    interrupted = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame:
            # An extension module would turn the exception into a crash or a false error.
            _exit_by_sigint()
        raise KeyboardInterrupt

    def unraisable(failure: sys.UnraisableHookArgs) -> None:
        if failure.exc_type is KeyboardInterrupt:
            _exit_by_sigint()  # raised in a finaliser, where Python would print it and carry on
        sys.__unraisablehook__(failure)

    # A shell starts background jobs with the signal ignored, and they should stay that way.
    handled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if handled:
        signal.signal(signal.SIGINT, interrupt)
        sys.unraisablehook = unraisable
    try:
        getattr(import_module(module), function)()
    except (Exception, KeyboardInterrupt):
        if not interrupted:
            raise
        sys.exit(130)
    finally:
        if handled:
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def _exit_by_sigint() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)
