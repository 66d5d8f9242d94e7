from hypothesis import example, given
from hypothesis import strategies as st

from bm_sensors.formats.yaml_file import parse_yaml
from bm_sensors.formats.yaml_writer import yaml_text

TEXT = st.text("019e.-+_xo:?#, é\n\xa0", max_size=5) | st.text(max_size=5)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(DATA, st.booleans())
@example({"1e3": ["08", "0o7", "-.5", "1_0", "no", "null", "<<", "2026-01-01", 1e-5, 1e22]}, True)
@example({"file": "caf\udce9.urdf", "a": "b:\xa0c"}, True)
def test_what_is_written_is_read_back(data, compact):
    assert repr(parse_yaml(yaml_text(data, compact=compact), "f").data) == repr(data)
