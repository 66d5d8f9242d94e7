import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.formats.text import decode, open_text, read_text

TEXT = "name: café – 5 µs\nrate: 10\n"
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("cp1252", ""), *((name, mark) for name in ["utf-8", *WIDE] for mark in ("", "\ufeff"))],
)
def test_every_way_of_saving_gives_the_same_text(tmp_path, encoding, mark, newline):
    path = tmp_path / "a.txt"
    path.write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(64), TEXT.encode("utf-16")[:-1]]
)
def test_binary_data_is_refused(tmp_path, data):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.txt: not a text file"):
        read_text(tmp_path / "a.txt")


def test_paths_that_cannot_be_read_say_why(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in [("absent", "no such file"), (".", "folder"), ("loop", "cannot be read")]:
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / name)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["é", "ü", "ß", "°", "µ", "²", "€", "\xa0", "\n", "1"]), max_size=9),
    st.sampled_from(["cp1252", "utf-8", "utf-8-sig", "utf-16"]),
)
def test_short_files_with_a_few_accents_come_out_right(letters, encoding):
    text = "a: " + " ".join(letters)
    assert decode(text.encode(encoding), "a.txt") == text


def test_a_log_of_zero_bytes_is_refused_from_its_start(tmp_path):
    (tmp_path / "log.csv").write_bytes(bytes(4096))
    with pytest.raises(InputError, match="zero bytes"), open_text(tmp_path / "log.csv"):
        pass
