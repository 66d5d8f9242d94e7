import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.encryption import SEALED, Cipher, fresh_key, read_key

pytestmark = pytest.mark.requirement("SENSOR-002")
CODEC = codec_in_use()
CIPHER = Cipher(os.urandom(32), CODEC)
SECRET = b"the robot is at the door"
ENCRYPTED = CIPHER.encrypt("truth/state", "run", 7, "a/msg/B", SECRET)


def test_only_the_same_key_and_topic_open_it():
    opened = CIPHER.decrypt("truth/state", ENCRYPTED)
    assert (opened.run, opened.step, opened.type, opened.data) == ("run", 7, "a/msg/B", SECRET)
    assert SECRET not in ENCRYPTED
    assert CIPHER.encrypt("truth/state", "run", 7, "a/msg/B", SECRET) != ENCRYPTED
    assert CIPHER.decrypt("truth/other", ENCRYPTED) is None
    assert Cipher(os.urandom(32), CODEC).decrypt("truth/state", ENCRYPTED) is None


@pytest.mark.parametrize("change", [{"run": "other"}, {"step": 8}, {"type": "a/msg/C"}])
def test_the_labels_are_authenticated(change):
    relabelled = replace(CODEC.deserialize(ENCRYPTED, SEALED), **change)
    assert CIPHER.decrypt("truth/state", CODEC.serialize(relabelled)) is None


@given(st.binary(max_size=80), st.integers(0, len(ENCRYPTED) - 1))
def test_damaged_bytes_are_refused_without_an_error(junk, cut):
    assert CIPHER.decrypt("truth/state", junk) is None
    assert CIPHER.decrypt("truth/state", ENCRYPTED[:cut]) is None


def test_a_key_is_fresh_private_and_locked_and_never_replaces_another_file(tmp_path):
    path = tmp_path / "keys" / "run.key"
    with fresh_key(path) as first:
        with pytest.raises(InputError, match="another run"), fresh_key(path):
            pass
        assert read_key(path) == first
    path.chmod(0o644)
    with fresh_key(path) as second:
        assert second == read_key(path) != first
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("my notes")
    with pytest.raises(InputError, match="not a key file"), fresh_key(path):
        pass
    assert path.read_text() == "my notes"
