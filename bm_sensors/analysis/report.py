"""Writes a recording's `report.html`."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from bm_sensors.analysis.page import page
from bm_sensors.analysis.reading import read_recording
from bm_sensors.core.errors import file_error
from bm_sensors.recording.recorder import REPORT


def write_report(folder: Path) -> Path:
    """One self-contained page. If it holds truth, only its owner may read it, like `truth/`."""
    recording = read_recording(folder)
    content = page(recording).encode("utf-8", errors="replace")
    mode = 0o666 if recording.scenery is None else 0o600
    path, temporary = folder / REPORT, folder / f".{REPORT}.{os.getpid()}"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
        temporary.replace(path)
    except OSError as error:
        raise file_error(path, f"cannot write the report: {error.strerror}") from None
    finally:
        with suppress(OSError):
            temporary.unlink()
    return path
