"""Spares Python's garbage collector a search among objects that are made to stay."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """Collect no cycles during a block that builds much and drops little, as start-up does."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """Pause for a block of imports, and then count all objects as old, without a search."""
    with collection_paused():
        yield
        if not gc.get_freeze_count():  # or this would undo the caller's own `freeze`
            gc.freeze()
            gc.unfreeze()
