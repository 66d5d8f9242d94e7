"""The process that starts an isolated run's sensors.

Importing the libraries takes longer than all else that a sensor does to start. So the starter
imports them once, forks for each sensor, and ends. The world then adopts the forks. This module
must not import rclpy, whose threads a fork would lack.
"""

from __future__ import annotations

import ctypes
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from setproctitle import setproctitle

from bm_sensors.messages.codec import codec_in_use

_SHARED_IMPORTS = (
    "bm_sensors.engine.sensor_runner",
    "bm_sensors.scenario.compiler",
    "open3d",
    "scipy.spatial",
)
_PR_SET_PDEATHSIG = 1


def fork_sensors(names: Sequence[str], ids_pipe: int) -> str:
    """Fork for each sensor, write the forks' ids to the pipe, and exit. A fork returns its name."""
    for module in _SHARED_IMPORTS:
        import_module(module)
    codec_in_use()
    starter = os.getpid()
    for name in names:
        process_id = os.fork()
        if process_id == 0:
            os.close(ids_pipe)
            os.setsid()
            setproctitle(f"bm-sensors sensor:={name}")
            while os.getppid() == starter:
                time.sleep(0.01)
            # Be woken when the world ends. A frozen process would otherwise never notice.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGCONT))
            return name
        with suppress(BrokenPipeError):  # each fork says that the world is gone
            os.write(ids_pipe, f"{process_id}\n".encode())
    os._exit(0)
