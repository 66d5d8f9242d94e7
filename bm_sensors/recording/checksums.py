"""`truth/SHA256SUMS`: checksums of the text files beside the truth bag, as `sha256sum` lists them.

They are kept out of the manifest, where that of the scenario would give away its seed.
"""

from __future__ import annotations

import hashlib
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.recording.layout import CHECKSUMS, ENTITIES, MOUNTS, SCENARIO

CHECKED = (SCENARIO, MOUNTS, ENTITIES)  # bags and `scene.npz` hold checksums of their own


def write_checksums(truth: Path) -> None:
    """Write the checksums of the text files in a recording's truth folder."""
    (truth / CHECKSUMS).write_bytes(b"".join(_line(truth / name) + b"\n" for name in CHECKED))


def verify_file(path: Path) -> None:
    """Raise `InputError` if a file of a truth folder differs from what was recorded."""
    truth = path.parent
    try:
        intact = _line(path) in (truth / CHECKSUMS).read_bytes().splitlines()
    except OSError as error:
        raise file_error(error.filename, f"cannot be read: {error.strerror}") from None
    if not intact:
        raise file_error(path, f"damaged or edited: it does not match its line in {CHECKSUMS}")


def _line(path: Path) -> bytes:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}".encode()
