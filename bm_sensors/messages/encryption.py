"""Encrypts privileged messages with AES-256-GCM, and keeps the run's key in a private file."""

from __future__ import annotations

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from rosbags.serde import SerdeError

from bm_sensors.core.errors import file_error
from bm_sensors.core.resources import own_ros_folder
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.template import Template

SEALED = "bm_sensors/msg/Sealed"
_NONCE = 12  # bytes
_KEY_TEXT = re.compile(rb"\s*[0-9a-fA-F]{64}\s*")


def default_key_file(namespace: str) -> Path:
    """Return the usual key file, which differs for each ROS domain and namespace.

    Runs that cannot meet therefore never share one.
    """
    parts = ("truth", os.environ.get("ROS_DOMAIN_ID") or "0", *filter(None, namespace.split("/")))
    return own_ros_folder() / ("-".join(parts) + ".key")


@contextmanager
def fresh_key(path: Path) -> Iterator[bytes]:
    """Write a key, and lock it against other runs. It replaces an old key, but no other file."""
    key = AESGCM.generate_key(256)
    with ExitStack() as held:
        try:
            if path.exists():
                if not path.is_file() or (path.stat().st_size and not _holds_key(path)):
                    raise file_error(path, "exists and is not a key file, so it is not overwritten")
                fcntl.flock(held.enter_context(path.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, temporary = tempfile.mkstemp(dir=path.parent)  # with mode 0600
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.write(descriptor, f"{key.hex()}\n".encode())
            Path(temporary).replace(path)  # so that a reader never sees half of it
        except BlockingIOError:
            cause = "another run is using this key; end it, or give this run its own ROS_DOMAIN_ID"
            raise file_error(path, cause + " and key file") from None
        except OSError as error:
            raise file_error(path, f"cannot write the key: {error.strerror}") from error
        yield key


def read_key(path: Path) -> bytes:
    """Return the key in a key file, or raise an `InputError` that names the file."""
    try:
        if not _holds_key(path):
            raise file_error(path, "not a key file, which holds 64 hexadecimal digits")
        return bytes.fromhex(path.read_text().strip())
    except OSError as error:
        raise file_error(path, f"cannot read the key: {error.strerror}") from error


def _holds_key(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_KEY_TEXT.fullmatch(file.read(128)))


@dataclass(frozen=True)
class Decrypted:
    """The contents of a `Sealed` message. `data` holds padded messages of the given type."""

    run: str
    step: int
    type: str
    data: bytes


class Cipher:
    """Turns bytes into `Sealed` messages and back, with one key.

    The topic, run, step and type are authenticated with the data. `topic` is the name before
    namespaces and remapping, such as `truth/state`.
    """

    def __init__(self, key: bytes, codec: Codec) -> None:
        self._aes = AESGCM(key)
        self._codec = codec
        self._template = lru_cache(1024)(partial(_sealed_template, codec))

    def encrypt(self, topic: str, run: str, step: int, type_name: str, data: bytes) -> bytes:
        """Return a serialised `Sealed` message that holds `data`."""
        nonce = os.urandom(_NONCE)
        ciphertext = self._aes.encrypt(nonce, data, _associated_data(topic, run, step, type_name))
        empty = self._template(run, type_name).fill(step.to_bytes(8, "little"), nonce)
        # The message ends with the ciphertext's length, and then its bytes.
        return b"".join((empty[:-4], len(ciphertext).to_bytes(4, "little"), ciphertext))

    def decrypt(self, topic: str, sealed: bytes) -> Decrypted | None:
        """Return the contents, or None unless they were encrypted for this topic with this key."""
        try:
            message = self._codec.deserialize(sealed, SEALED)
            associated = _associated_data(topic, message.run, message.step, message.type)
            nonce = message.nonce.tobytes()
            data = self._aes.decrypt(nonce, message.ciphertext.tobytes(), associated)
        except (InvalidTag, SerdeError, ValueError):
            return None
        return Decrypted(message.run, message.step, message.type, data)


def _sealed_template(codec: Codec, run: str, type_name: str) -> Template:
    message = codec.blank(SEALED, run=run, type=type_name, nonce=np.zeros(_NONCE))
    return Template(codec, message, "step", "nonce")


def _associated_data(topic: str, run: str, step: int, type_name: str) -> bytes:
    return f"{topic}\n{run}\n{step}\n{type_name}".encode()
