"""Downloads a model from a Fuel server into Gazebo's cache. Only `bm-sensors fetch` uses it."""

from __future__ import annotations

import shutil
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from bm_sensors.core.errors import RunError
from bm_sensors.core.outputs import staging_folder
from bm_sensors.formats.fuel.cache import FuelModel

_TIMEOUT = 60  # seconds without an answer
_MAX_UNPACKED_BYTES = 8 * 2**30


def download(model: FuelModel, cache: Path) -> Path:
    """Store `model` in the folder `cache`, whole or not at all, and return its own folder."""
    versions = model.cache_folder(cache)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with staging_folder(cache, model.name) as staging:
            version = _save_archive(model, staging / "model.zip")
            _unpack(staging / "model.zip", staging / "model")
            versions.mkdir(parents=True, exist_ok=True)
            if not (versions / version).exists():
                (staging / "model").rename(versions / version)
    except HTTPError as error:
        raise RunError(f"{model.address}: the server says {error.code} {error.reason}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise RunError(f"{model.address}: the download is not a whole archive: {error}") from None
    # zipfile raises RuntimeError for a password, and for a compression that it lacks.
    except (OSError, HTTPException, ValueError, RuntimeError) as error:
        raise RunError(f"{model.address}: {getattr(error, 'reason', error)}") from None
    return versions / version


def _save_archive(model: FuelModel, archive: Path) -> str:
    """Return the version's number, which the server gives when it is asked for the newest."""
    owner, name = quote(model.owner), quote(model.name)
    route = f"{model.api_version}/{owner}/models/{name}/{model.version}/{name}.zip"
    with urlopen(f"{model.server}/{route}", timeout=_TIMEOUT) as reply, archive.open("wb") as file:
        shutil.copyfileobj(reply, file)
        version: str = reply.headers.get("X-Ign-Resource-Version", "").strip()
        is_link = reply.headers.get_content_type() == "text/plain"
    # A server may answer with the address at which the archive is stored.
    if is_link and not zipfile.is_zipfile(archive):
        link = archive.read_text(encoding="utf-8").strip()
        if not link.startswith(("http://", "https://")):
            raise ValueError("the server sent neither an archive nor a web address")
        with urlopen(link, timeout=_TIMEOUT) as reply, archive.open("wb") as file:
            shutil.copyfileobj(reply, file)
    if model.version != "tip":
        return model.version
    if version.isdecimal():
        return version
    return "1"


def _unpack(archive: Path, folder: Path) -> None:
    """zipfile keeps every member inside `folder`, and makes no links."""
    with zipfile.ZipFile(archive) as members:
        if sum(member.file_size for member in members.infolist()) > _MAX_UNPACKED_BYTES:
            raise ValueError(f"the archive unpacks to more than {_MAX_UNPACKED_BYTES >> 30} GiB")
        members.extractall(folder)
    if not any((folder / name).is_file() for name in ("model.config", "model.sdf")):
        raise ValueError("the archive has no model.config")
