"""A record from a quick constructor behaves as one from the usual constructor."""

import pickle
from dataclasses import FrozenInstanceError, astuple, dataclass, replace

import pytest

from bm_sensors.core.records import quick_constructor, quick_init


def check(span):
    if span.end < span.start:
        raise ValueError("backwards")


@quick_init
@dataclass(frozen=True)
class Span:
    start: int
    end: int = 10
    __post_init__ = check


@dataclass(frozen=True, slots=True)
class SlottedSpan:
    start: int
    end: int = 10
    __post_init__ = check


@pytest.mark.parametrize(
    ("cls", "make"), [(Span, Span), (SlottedSpan, quick_constructor(SlottedSpan))]
)
def test_it_keeps_its_class_defaults_checks_and_copies_and_stays_frozen(cls, make):
    assert type(make(1)) is cls
    assert astuple(make(1)) == (1, 10)
    assert replace(make(end=3, start=2), end=4) == pickle.loads(pickle.dumps(make(2, 4)))
    with pytest.raises(ValueError, match="backwards"):
        make(11)
    with pytest.raises(TypeError, match="start"):
        make()
    with pytest.raises(FrozenInstanceError):
        make(1).start = 2
