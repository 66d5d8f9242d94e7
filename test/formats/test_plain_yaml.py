"""libyaml's reading of everyday YAML, against ruamel.yaml's."""

from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import ROOT

from bm_sensors.formats.full_yaml import read_full
from bm_sensors.formats.plain_yaml import read_plain

SAMPLE = "a: 1  # why?\nb:\n  - x y\n  - {c: 2.5e3, d: [true, 'q', ~]}\ne: >-\n  f\n  g\nh:\n"
PIECES = [*":,\n -[]{}'\"#?|>=%&*!.\t\\0é\x85", ": ", "\n  ", "- ", "---", "<<", "null", "0x1"]


def test_the_demo_and_a_sample_are_everyday_yaml():
    for text in (SAMPLE, (ROOT / "config" / "demo.yaml").read_text()):
        assert repr(read_plain(text)) == repr(read_full(text, "f"))


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.sampled_from(PIECES)), max_size=3))
def test_after_any_edit_it_reads_the_same_or_declines(edits):
    text = SAMPLE
    for place, piece in edits:
        text = text[:place] + piece + text[place:]
    read = read_plain(text)
    assert read is None or repr(read) == repr(read_full(text, "f"))
