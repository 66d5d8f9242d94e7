"""How commands write: outputs appear whole, and never replace an input or a foreign file."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bm_sensors.core.errors import file_error

_STAGING_SUFFIX = ".bm-sensors-partial"


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise an error if one of `outputs` is one of `inputs`, under any name or link."""
    read = {_identity(path) for path in inputs} - {None}
    for path in outputs:
        if _identity(path) in read:
            cause = "is an input of this command, so it will not be replaced; choose another output"
            raise file_error(path, cause)


def check_replaceable(
    path: Path, force: bool, kind: str, is_own: Callable[[Path], bool], inputs: Iterable[Path] = ()
) -> None:
    """Refuse an output file that exists, unless `force` is set and it is an earlier result.

    `kind` names such a result, as in "a map", and `is_own` recognises one by its contents.
    """
    if not os.path.lexists(path):
        return
    protect_inputs([path], inputs)
    if not force:
        raise file_error(path, "exists; choose another name, or pass --force")
    if not (path.is_file() and is_own(path)):
        raise file_error(path, f"is not {kind}, so it will not be replaced; choose another name")


def header_contains(path: Path, *marks: bytes) -> bool:
    """Tell whether `path` is a file that has one of `marks` within its first kilobyte."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(1024)
    except OSError:
        return False
    return any(mark in start for mark in marks)


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write a file so that it holds either all of `data` or what it held before.

    Missing folders are created. `mode` gives the permissions, before the umask.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}{_STAGING_SUFFIX}")
    with _termination_as_exception():
        try:
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # a pipe or a device, such as /dev/stdout, must stay one
                return
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary.touch(mode, exist_ok=False)
            temporary.write_bytes(data)
            temporary.replace(target)
        except OSError as error:
            raise file_error(path, f"cannot be written: {error.strerror}") from None
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def staging_folder(parent: Path, name: str) -> Iterator[Path]:
    """Provide an empty hidden folder in `parent`, in which to prepare the output `name`.

    It is removed afterwards. One that a killed process left is cleared by the next attempt.
    """
    staging = parent / f".{name[:50]}{_STAGING_SUFFIX}"
    with _termination_as_exception():
        staging.mkdir(exist_ok=True)
        with lock_folder(staging):
            try:
                _clear(staging)
                yield staging
            finally:
                shutil.rmtree(staging, ignore_errors=True)


def is_staging(path: Path) -> bool:
    """Tell whether a path is a temporary file or folder of this module, as a kill may leave."""
    return path.name.endswith(_STAGING_SUFFIX)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Keep other writers out of a folder. The lock ends with its process, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise file_error(folder, "another process is still writing here") from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        yield
    finally:
        os.close(descriptor)


def _clear(folder: Path) -> None:
    if folder.is_symlink():
        raise file_error(folder, "is a link, where a temporary folder is needed; remove it")
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _termination_as_exception() -> Iterator[None]:
    """Let `finally` clauses run on SIGTERM and SIGHUP, unless the program handles them itself."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    numbers = []
    if threading.current_thread() is threading.main_thread():
        fatal = (signal.SIGTERM, signal.SIGHUP)
        numbers = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
