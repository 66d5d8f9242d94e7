import pytest

from bm_sensors.core.errors import InputError
from bm_sensors.formats.yaml_file import parse_yaml, read_yaml


def test_scalars_follow_yaml_1_2_and_dates_stay_text():
    data = parse_yaml("a: 1e-3\nb: no\nc: 2026-01-01\nd: 010\n7: x", "f").data
    assert data == {"a": 0.001, "b": "no", "c": "2026-01-01", "d": 10, "7": "x"}


def test_merged_keys_keep_the_line_where_they_were_written():
    document = parse_yaml("base: &b\n  x: 1\n  y: 2\nother:\n  <<: *b\n  y: 3\n", "f")
    assert document.data["other"] == {"x": 1, "y": 3}
    assert document.places["other", "x"] == ("f", 2)
    assert document.places["other", "y"] == ("f", 6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_load_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("name: café  # 5°\r\nrate: 2\r\n".encode(encoding))
    assert read_yaml(tmp_path / "a.yaml").data == {"name": "café", "rate": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: a: duplicate key, first given on line 1"),
        ("a:\n\tb: 1", "f:2: .*spaces, not tabs"),
        ("a: [1, 2\nb: 3", "f:2: not valid YAML"),
        ("a: !!python/name:os.getcwd ''", "f:1: a: not valid YAML"),
        ("a: &x [*x]", "nested more than"),
        ("a: 1\n---\nb: 2", "f:2: not valid YAML"),
        ("[1]: 2", "f:1: .*a key must be a plain name"),
    ],
)
def test_faults_name_the_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "f")


def test_text_pasted_with_no_break_spaces_loads():
    assert parse_yaml("a:\n\xa0\xa0b:\xa0[1,\xa02]", "f").data == {"a": {"b": [1, 2]}}


@pytest.mark.parametrize("start", ["%YAML:1.0\n---", "%YAML:1.0\n", "# lab\n%YAML 1.0"])
def test_opencv_files_load_with_their_lines(tmp_path, start):
    matrix = "K: !!opencv-matrix\n   rows: 1\n   cols: 2\n   dt: d\n   data: [ 4.5e+02, 0. ]\n"
    (tmp_path / "a.yaml").write_text(f"{start}\n{matrix}Camera.fps:20\n")
    document = read_yaml(tmp_path / "a.yaml")
    K = {"rows": 1, "cols": 2, "dt": "d", "data": [450, 0]}
    assert document.data == {"K": K, "Camera.fps": 20}
    assert document.places["Camera.fps",][1] == 8


def test_folded_text_and_numeric_keys_stay_as_typed():
    data = parse_yaml("007: >\n  a\n  b\ntrue: &t true\n1.50: *t", "f").data
    assert data == {"007": "a b\n", "true": True, "1.50": True}
    assert data["1.50"] is True


def test_merged_keys_come_first_and_the_earliest_source_wins():
    text = "a: &a {x: 1}\nb: &b {x: 2, y: 2}\nc:\n  z: 3\n  <<: *a\n  <<: *b"
    assert list(parse_yaml(text, "f").data["c"].items()) == [("x", 1), ("y", 2), ("z", 3)]


@pytest.mark.slow
def test_aliases_cannot_expand_without_bound():
    levels = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)]
    with pytest.raises(InputError, match="through aliases"):
        parse_yaml("\n".join(["a0: &a0 [1]", *levels]), "f")
