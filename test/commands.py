"""Runs the `bm-sensors` command in a process of its own, without importing everything again.

Importing the libraries takes longer than most commands. So one server imports them, and each
command is a fork of that server.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

COMMAND = [sys.executable, "-m", "bm_sensors.cli"]
TIMEOUT = 200

# These start ROS or worker processes, which a fork must not.
_NEEDS_A_NEW_INTERPRETER = {"run", "sweep", "truth"}
_PRELOADED = [
    "bm_sensors.cli.main",
    "bm_sensors.recording.recorder",
    "bm_sensors.simulation",
    "matplotlib.figure",
    "open3d",
    "pytest",
    "scipy.interpolate",
    "scipy.signal",
    "trimesh",
]


def run_command(arguments, cwd, **options):
    """The finished command. With `options` for `subprocess.run`, it gets a new interpreter."""
    words = [str(argument) for argument in arguments]
    if options or _NEEDS_A_NEW_INTERPRETER.intersection(words[:1]):
        return subprocess.run(
            [*COMMAND, *words], capture_output=True, text=True, cwd=cwd, timeout=TIMEOUT, **options
        )
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        with started_command(words, cwd, *outputs) as process:
            process.join(TIMEOUT)
        texts = [output.read_text() for output in outputs]
    return subprocess.CompletedProcess(words, process.exitcode, *texts)


@contextmanager
def started_command(arguments, cwd, stdout=os.devnull, stderr=os.devnull):
    """The running command, as a `multiprocessing.Process`. It is killed at the end."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    words = [str(argument) for argument in arguments]
    process = context.Process(target=_main, args=(words, cwd, dict(os.environ), (stdout, stderr)))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _main(words, cwd, environment, outputs):
    from bm_sensors.cli.start import main

    for stream, output in zip((sys.stdout, sys.stderr), outputs, strict=True):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), stream.fileno())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["bm-sensors", *words]
    main()
