"""Writes a recording's `report.html`."""

from __future__ import annotations

import os
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import write_atomically
from bm_sensors.recording.layout import REPORT, is_own_report
from bm_sensors.recording.manifest import read_manifest
from bm_sensors.tools.report.page import page
from bm_sensors.tools.report.reading import read_recording


def write_report(folder: Path) -> Path:
    """Write one self-contained page. If it holds truth, only its owner may read it."""
    read_manifest(folder)
    path = folder / REPORT
    if os.path.lexists(path) and not is_own_report(path):
        cause = "cannot write the report over this, which is not an earlier one; move it away"
        raise file_error(path, cause)
    recording = read_recording(folder)
    content = page(recording).encode("utf-8", errors="replace")
    write_atomically(path, content, mode=0o666 if recording.scenery is None else 0o600)
    return path
