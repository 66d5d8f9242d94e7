"""Addresses of models on a Fuel server, and where Gazebo's cache keeps its copies of them."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

_ADDRESS = re.compile(
    r"(?P<scheme>https?)://(?P<host>[^/\s]+)/+(?:(?P<api>\d+\.\d+)/+)?(?P<owner>[^/]+)/+models/+"
    r"(?P<name>[^/]+)(?:/+(?P<version>\d+|tip))?(?:/+files/+(?P<file>.*))?/*"
)
# The public server was renamed, and worlds use both names.
_PUBLIC_HOSTS = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org")


@dataclass(frozen=True)
class FuelModel:
    """A model on a Fuel server or, with `file`, a file inside it."""

    server: str  # such as `https://host:port`
    api_version: str
    owner: str
    name: str
    version: str = "tip"  # or a number
    file: str = ""

    @property
    def address(self) -> str:
        """The address of the model itself."""
        model = f"{self.server}/{self.api_version}/{quote(self.owner)}/models/{quote(self.name)}"
        if self.version == "tip":
            return model
        return f"{model}/{self.version}"

    @property
    def host(self) -> str:
        """The server's name, with its port if one is given."""
        return self.server.partition("://")[2]

    def cache_folder(self, home: Path) -> Path:
        """Return the folder in the cache `home` that holds the numbered versions."""
        host = self.host.replace(":", "%3A").replace("@", "%40")
        return home / host / self.owner.lower() / "models" / self.name.lower()

    def copies_in(self, home: Path) -> list[Path]:
        """List the versions in the cache `home` that this address may mean, newest first."""
        own = self.cache_folder(home)
        folders = [own, own.with_name(quote(self.name).lower())]
        hosts = _PUBLIC_HOSTS if self.host in _PUBLIC_HOSTS else [self.host]
        for host in hosts:
            folders.append(home / host / self.owner.lower() / "models" / own.name)
        copies = [copy for folder in dict.fromkeys(folders) for copy in _versions(folder)]
        return [copy for copy in copies if self.version in ("tip", copy.name)]


def parse_fuel_address(uri: str) -> FuelModel | None:
    """Parse the address of a model on Fuel. Any other URI gives None."""
    match = _ADDRESS.fullmatch(uri.strip())
    if match is None:
        return None
    owner, name = unquote(match["owner"]), unquote(match["name"])
    # Each of these becomes one folder of the cache.
    if any(
        part in (".", "..") or set(part) & set("/\\\0") for part in (match["host"], owner, name)
    ):
        return None
    server = f"{match['scheme']}://{match['host']}"
    version = match["version"] or "tip"
    return FuelModel(server, match["api"] or "1.0", owner, name, version, match["file"] or "")


def cache_homes() -> list[Path]:
    """List the caches to look in. Gazebo downloads into the first."""
    variables = (os.environ.get(name, "") for name in ("GZ_FUEL_CACHE_PATH", "IGN_FUEL_CACHE_PATH"))
    named = [entry for value in variables for entry in value.split(os.pathsep) if entry]
    usual = [os.path.expanduser(f"~/{name}/fuel") for name in (".gz", ".ignition")]  # noqa: PTH111
    return [Path(home).absolute() for home in (*named, *usual)]


def cached_models_named(name: str) -> list[Path]:
    """List the cached models of this name, of any owner.

    Fuel's models name each other as `model://NAME`, which gives no owner.
    """
    pattern = f"*/*/models/{glob.escape(name.lower())}"
    folders = [folder for home in cache_homes() for folder in sorted(home.glob(pattern))]
    return [copy for folder in folders for copy in _versions(folder)]


def _versions(folder: Path) -> list[Path]:
    try:
        numbered = [path for path in folder.iterdir() if path.name.isdecimal()]
    except OSError:
        return []
    return sorted(numbered, key=lambda path: -int(path.name))
