"""`truth/SHA256SUMS`: checksums of the text files beside the truth bag, as `sha256sum` lists them.

They are kept out of the manifest, where that of the scenario would give away its seed.
"""

from __future__ import annotations

import hashlib
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.recording.layout import CHECKSUMS, ENTITIES, MOUNTS, SCENARIO
from bm_sensors.recording.manifest import read_manifest

CHECKED = (SCENARIO, MOUNTS, ENTITIES)  # bags and `scene.npz` hold checksums of their own


def write_checksums(truth: Path) -> None:
    """List the files of a recording's truth folder as they are."""
    (truth / CHECKSUMS).write_bytes(b"".join(_line(truth / name) + b"\n" for name in CHECKED))


def verify_file(path: Path) -> None:
    """Refuse a file of a truth folder that differs from what was recorded."""
    truth = path.parent
    if read_manifest(truth.parent).ending is None:
        return  # recorded before there were checksums
    try:
        intact = _line(path) in (truth / CHECKSUMS).read_bytes().splitlines()
    except OSError as error:
        raise file_error(error.filename, f"cannot be read: {error.strerror}") from None
    if not intact:
        raise file_error(path, f"damaged or edited: it does not match its line in {CHECKSUMS}")


def _line(path: Path) -> bytes:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}".encode()
