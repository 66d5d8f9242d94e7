"""What a sweep varies, and the runs that follow from it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bm_sensors.core.errors import file_error, unknown
from bm_sensors.core.random import RandomKey
from bm_sensors.core.settings import listed
from bm_sensors.formats.yaml_file import parse_yaml
from bm_sensors.recording.sweep_folder import run_name
from bm_sensors.scenario.source import Override

_MAX_RUNS = 100_000
_FORMS = {
    "uniform": "uniform(low, high)",
    "loguniform": "loguniform(low, high), both above 0",
    "normal": "normal(mean, stddev) or normal(mean, stddev, low, high)",
    "integers": "integers(low, high), both whole",
    "choice": "choice(a, b, ...)",
}


@dataclass(frozen=True)
class Run:
    """One run of a sweep: its folder's name, its seed and the values that are varied."""

    name: str
    seed: int
    parameters: tuple[Override, ...]

    def values(self) -> dict[str, Any]:
        """Return the varied values by dotted key."""
        return {parameter.key: parameter.value for parameter in self.parameters}


@dataclass(frozen=True)
class Distribution:
    """The distribution of one key under `--random`.

    Numeric arguments may be lists of one length, which give a vector of independent draws.
    """

    key: str
    kind: str
    arguments: list[Any]
    origin: str

    def draw(self, seed: int) -> Override:
        """Draw a value from the seed and key alone, so that a grid's points share their draws."""
        generator = RandomKey((seed, "/sweep", self.key)).generator()
        if self.kind == "choice":
            value = self.arguments[int(generator.random() * len(self.arguments))]
            return Override(self.key, value, self.origin)
        a, b, *limits = np.broadcast_arrays(*(np.array(x, float) for x in self.arguments))
        share = generator.random(a.shape)
        if self.kind == "uniform":
            value = a + share * (b - a)
        elif self.kind == "loguniform":
            value = (a * (b / a) ** share).clip(a, b)
        elif self.kind == "integers":
            value = np.floor(a + share * (b - a + 1)).astype(int)
        else:
            from scipy.special import ndtr, ndtri

            low, high = limits or (-np.inf, np.inf)
            first, last = (ndtr((limit - a) / np.maximum(b, 1e-200)) for limit in (low, high))
            value = (a + b * ndtri(first + share * (last - first)).clip(-9, 9)).clip(low, high)
        return Override(self.key, value.tolist(), self.origin)


def parse_seeds(text: str) -> list[int]:
    """Parse `--seeds`, which is a count or a list of seeds and ranges: `100`, `5-5`, `0-9,20`."""
    origin, ranges = f"--seeds {text}", []
    if re.fullmatch(r"\s*\d{1,30}\s*", text):
        text = f"0-{int(text) - 1}"
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,30})\s*(?:(?:-|\.\.)\s*(\d{1,30})\s*)?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise file_error(origin, "should be a count such as 100, or seeds such as 0-9,20")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    _check_count(sum(seeds.stop - seeds.start for seeds in ranges), origin)
    seeds = list(itertools.chain(*ranges))
    if len(set(seeds)) < len(seeds):
        raise file_error(origin, "a seed is given twice")
    return seeds


def parse_grid(text: str) -> list[Override]:
    """Parse `--grid dotted.key=a,b,c`. The values are YAML, and may be in brackets."""
    key, written, origin = _split(text, "--grid", "dotted.key=a,b,c")
    values = parse_yaml(f"[{written}]", origin).data
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values:
        raise file_error(origin, "has no values")
    return [Override(key, value, origin) for value in values]


def parse_distribution(text: str) -> Distribution:
    """Parse `--random dotted.key=uniform(low, high)` and the other distributions."""
    key, written, origin = _split(text, "--random", "dotted.key=uniform(low, high)")
    call = re.fullmatch(r"(?s)(\w+)\s*\((.*)\)", written)
    if not call:
        raise file_error(origin, "should be one of " + "; ".join(_FORMS.values()))
    if call[1] not in _FORMS:
        raise file_error(origin, unknown("distribution", call[1], _FORMS))
    arguments = parse_yaml(f"[{call[2]}]", origin).data
    if not _usable(call[1], arguments):
        raise file_error(origin, f"should be {_FORMS[call[1]]}, with low no higher than high")
    return Distribution(key, call[1], arguments, origin)


def plan_runs(
    seeds: Sequence[int], grid: Sequence[list[Override]], random: Sequence[Distribution]
) -> list[Run]:
    """List every point of the grid for each seed in turn, so that more seeds only append runs."""
    _check_count(len(seeds) * math.prod(map(len, grid)), "--grid")
    runs: list[Run] = []
    for seed in seeds:
        drawn = [distribution.draw(seed) for distribution in random]
        for point in itertools.product(*grid):
            runs.append(Run(run_name(len(runs)), seed, (*point, *drawn)))
    return runs


def _split(text: str, flag: str, form: str) -> tuple[str, str, str]:
    key, _, value = map(str.strip, text.partition("="))
    if not (key and value):
        raise file_error(f"{flag} {text}", f"should be {form}")
    return key, value, f"{flag} {text}"


def _usable(kind: str, arguments: list[Any]) -> bool:
    """Whether a distribution has the right number of arguments, in the right order and range."""
    if kind == "choice":
        return bool(arguments)
    items = [item for argument in arguments for item in listed(argument)]
    lengths = {len(x) for x in arguments if isinstance(x, list)}
    types = (int,) if kind == "integers" else (int, float)
    is_truncated = kind == "normal" and len(arguments) == 4
    if not (len(arguments) == 2 or is_truncated) or len(lengths) > 1:
        return False
    if 0 in lengths or not all(type(item) in types and abs(item) <= 1e15 for item in items):
        return False
    a, b, *limits = np.broadcast_arrays(*(np.array(x, float) for x in arguments))
    if kind == "normal":
        return bool((b >= 0).all() and (not limits or (limits[0] <= limits[1]).all()))
    return bool((a <= b).all() and (kind != "loguniform" or (a > 1e-200).all()))


def _check_count(count: int, origin: str) -> None:
    if count > _MAX_RUNS:
        raise file_error(origin, f"that makes {count:,} runs; the limit is {_MAX_RUNS:,}")
