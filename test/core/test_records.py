"""A dataclass with the quick constructor behaves as one without it."""

import pickle
from dataclasses import FrozenInstanceError, astuple, dataclass, replace

import pytest

from bm_sensors.core.records import quick_init


@quick_init
@dataclass(frozen=True)
class Span:
    start: int
    end: int = 10

    def __post_init__(self):
        if self.end < self.start:
            raise ValueError("backwards")


def test_it_keeps_defaults_keywords_checks_and_copies():
    assert astuple(Span(1)) == (1, 10)
    assert replace(Span(end=3, start=2), end=4) == pickle.loads(pickle.dumps(Span(2, 4)))
    with pytest.raises(ValueError, match="backwards"):
        Span(11)
    with pytest.raises(TypeError, match="start"):
        Span()


def test_it_stays_frozen():
    with pytest.raises(FrozenInstanceError):
        Span(1).start = 2
