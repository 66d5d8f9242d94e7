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
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

COMMAND = [sys.executable, "-m", "bm_sensors.cli"]
TIMEOUT = 200

# These start ROS or worker processes, and their tests should also see an interpreter end.
_NEEDS_A_NEW_INTERPRETER = {"run", "sweep", "truth"}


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
    process = _fork("main", arguments, cwd, os.environ, (stdout, stderr))
    try:
        yield process
    finally:
        process.kill()
        process.join()


class ForkedCommand:
    """A running command in a session of its own, with the methods of `subprocess.Popen`.

    `entry` names a function of `bm_sensors.cli.start`.
    It ends without the interpreter's clean-up, so a test of that needs a real `Popen`.
    """

    def __init__(self, entry, arguments, cwd, environment, log):
        self._process = _fork(entry, arguments, cwd, environment, (log, log), new_session=True)
        self.pid = self._process.pid
        self.terminate = self._process.terminate
        self.kill = self._process.kill

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("bm-sensors", timeout)
        return self.returncode


@cache
def _server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["preloaded"])
    folders = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(folders)):
        forkserver.ensure_running()
    return context


def _fork(entry, arguments, cwd, environment, outputs, new_session=False):
    words = [str(argument) for argument in arguments]
    job = (entry, words, cwd, dict(environment), outputs, new_session)
    process = _server().Process(target=_main, args=job)
    process.start()
    return process


def _main(entry, words, cwd, environment, outputs, new_session):
    from bm_sensors.cli import start

    if new_session:
        os.setsid()
    for stream, output in zip((sys.stdout, sys.stderr), outputs, strict=True):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream.fileno())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["bm-sensors", *words]
    getattr(start, entry)()
